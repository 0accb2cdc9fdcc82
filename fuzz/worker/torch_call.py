"""The part of PyTorch's adapter that runs a case of `torch-calls`."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import functools
import itertools
import signal
import warnings
from typing import Any, Callable

import numpy as np
import torch

from .answers import Unsupported
from .calls import torch_checks as checks
from .calls.torch_errors import answer_for
from .calls.torch_operands import Operand
from .calls.torch_types import CallProgram, CallReport
from .guard import GuardedBuffers

_BUFFERS = GuardedBuffers()
_HURRIED_SECONDS = 0.2  # of CPU time, after which the process dies of SIGPROF


@functools.cache
def overload_named(name: str) -> Any:
    packet, _, overload = name.partition(".")
    try:
        return getattr(getattr(torch.ops.aten, packet), overload or "default")
    except AttributeError:
        raise Unsupported(f"this release has no {name}") from None


def _named(name: str) -> Any:
    if not hasattr(torch, name):
        raise Unsupported(f"this release has no torch.{name}")
    return getattr(torch, name)


def argument_of(plain: Any) -> Any:
    if isinstance(plain, list):
        return list(map(argument_of, plain))
    if not isinstance(plain, dict):
        return plain
    if "values" in plain:
        return Operand(plain["values"], _named(plain["dtype"]), plain["layout"])
    return complex(*plain["complex"]) if "complex" in plain else _named(plain["torch"])


def _checked(program: CallProgram) -> CallReport:
    slots = itertools.count()
    trial = checks.Trial(
        overload_named(program["op"]),
        {name: argument_of(plain) for name, plain in program["arguments"].items()},
        lambda count: _BUFFERS.bytes_of(next(slots), count, program["guard"]),
        program["has_values"],
    )
    extras = [overload_named(program["twin"])] if program["twin"] else []
    extras += [program["layout"]] if program["layout"] else []
    try:
        difference = getattr(checks, f"check_{program['check'].replace('-', '_')}")(trial, *extras)
    except checks.Refusal as refusal:
        assert isinstance(refusal.__cause__, Exception)
        answer = answer_for(refusal.__cause__)
        if refusal.is_plain or isinstance(answer, (Unsupported, MemoryError)):
            raise answer from None
        return CallReport(aspect="refusal", description=str(answer))
    return CallReport(**difference._asdict()) if difference else CallReport()


def _run(program: CallProgram) -> CallReport:
    signal.setitimer(signal.ITIMER_PROF, _HURRIED_SECONDS if program["hurried"] else 0)
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return _checked(program)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        checks.fill_fresh_memory(None)


def load(_: object) -> Callable[[CallProgram], CallReport]:
    """Each input set is a whole call."""
    return _run
