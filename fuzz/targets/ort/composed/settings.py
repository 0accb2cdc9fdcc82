"""How a composed graph is run."""

import re

from .....oracles.tensor import Case
from ....worker.calls.ort_types import OrtBuild
from ...tensor.options import Choices
from ..base import LEVELS, build
from .liberties import precise_config

CHOICES = Choices(
    {
        "optimize": tuple(LEVELS),
        "execution": ("sequential", "parallel"),
        "reuse": ("on", "off"),  # of buffers, within a run and by the memory pattern of an earlier one
        "guard": ("end", "start"),
        "dimensions": ("free", "fixed"),  # whether the session is told the extents of the symbols that never vary
    },
    others=("provider", "config"),
)
option = CHOICES.of
_ENTRY = re.compile(r"[\w.]+=[\w.,:;-]*", re.ASCII)


def entries(case: Case) -> list[str]:
    """Of the session's configuration, each as "key=value"."""
    return case.options.get("config", "").split()


def _steady_symbols(case: Case) -> dict[str, int]:
    extents: dict[str, set[int]] = {}
    for declared in case.program.inputs:
        for feed in case.feeds:
            for dim, extent in zip(declared.dims or (), feed[declared.name].shape, strict=False):
                if isinstance(dim, str):
                    extents.setdefault(dim, set()).add(extent)
    return {symbol: min(seen) for symbol, seen in extents.items() if len(seen) == 1}


def _config(case: Case) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in entries(case))


def fault(case: Case) -> str | None:
    if odd := next((entry for entry in entries(case) if not _ENTRY.fullmatch(entry)), None):
        return f"option config must be entries of the form key=value, and {odd!r} is not"
    if not case.options.get("provider", "CPU").isalnum():
        return "option provider must be a provider's name"
    return CHOICES.fault(case)


def reference_build(case: Case) -> OrtBuild:
    """Unoptimized, one node after the other, each result in a buffer of its own."""
    return {**build("off", case.options), "without": None, "reuse": False, "config": _config(case)}


def usual_build(case: Case) -> OrtBuild:
    return {
        **build(option(case, "optimize"), case.options),
        "dimensions": _steady_symbols(case) if option(case, "dimensions") == "fixed" else {},
        "parallel": option(case, "execution") == "parallel",
        "reuse": option(case, "reuse") == "on",
        "config": _config(case) | precise_config(case.program),
    }
