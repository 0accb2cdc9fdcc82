"""The targets: ours, and those that other packages add through the entry-point group `fencepost.targets`."""

import difflib
import functools
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

from ..errors import BadInput, HarnessError, explain
from ..target import Option, System, Target
from . import clang, iree, ort, torch, triton

_BUILT_IN: tuple[Target[Any], ...] = (*ort.TARGETS, *triton.TARGETS, *clang.TARGETS, *iree.TARGETS, *torch.TARGETS)


@functools.cache
def every() -> dict[str, Target[Any]]:
    found = {target.name: target for target in _BUILT_IN}
    for point in entry_points(group="fencepost.targets"):
        try:
            target = point.load()
            found.setdefault(target.name, target)
        except Exception as error:
            raise HarnessError(f"the target plugin {point.value} does not load: {explain(error)}") from None
    return found


def systems() -> list[System]:
    return list(dict.fromkeys(target.system for target in every().values()))


def options() -> list[Option]:
    return list({option.name: option for system in systems() for option in system.options}.values())


def select(names: Sequence[str], *, with_opt_in: bool = False) -> tuple[Target[Any], ...]:
    """Targets by name or by their system's prefix. No names select all. One that is opt-in needs its own name."""
    targets = [target for target in every().values() if target.searches]
    usual = [target for target in targets if with_opt_in or not target.opt_in]
    chosen = [] if names else usual
    for name in names:
        matches = [target for target in targets if name == target.name]
        matches += [target for target in usual if name == target.system.name]
        if not matches:
            close = difflib.get_close_matches(name, [target.name for target in targets], 1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(t.name for t in targets)}"
            raise BadInput(f"unknown target {name!r}: {hint}")
        chosen += matches
    return tuple(dict.fromkeys(chosen))
