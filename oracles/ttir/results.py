"""Whether the buffers that compiled code has left are among those that a concrete run allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from . import intervals
from .execution import Run
from .memory import Buffer
from .syntax import Type
from .trace import Event


def written_as(events: Sequence[Event], buffer: str) -> str:
    """The type that tells what an interval in this buffer means. In an i64, only exact bits count."""
    written = {each.element for each in events if each.buffer == buffer and each.kind != "load"}
    return written.pop() if len(written) == 1 else "i64"


@dataclass(frozen=True)
class Mismatch:
    """The first wrong element of a launch's buffers. `expected` and `observed` are for people."""

    buffer: str
    element: int
    expected: str
    observed: str


def mismatch(run: Run, results: Mapping[str, np.ndarray]) -> tuple[str, str] | None:
    """What a run allows and what `results` hold, at the first element of the buffers where they disagree."""
    found = first_mismatch(run, results)
    return (found.expected, found.observed) if found else None


def first_mismatch(run: Run, results: Mapping[str, np.ndarray]) -> Mismatch | None:
    for buffer in run.buffers:
        type_ = Type(written_as(run.events, buffer.name))
        given = Buffer(buffer.name, results[buffer.name])
        (low, high), got = buffer.ends.view(f"i{type_.bytes}"), given.ends[0].view(f"i{type_.bytes}")
        wrong = (low == high) & (got != low)
        if type_.element in intervals.FORMATS:
            with np.errstate(invalid="ignore"):
                low, high, got = (intervals.decode(each, type_.element) for each in (low, high, got))
            wrong = (low <= high) & ~((low <= got) & (got <= high))
        if wrong.any():
            at = int(wrong.argmax())
            allowed = f"= {low[at]}" if low[at] == high[at] else f"between {low[at]} and {high[at]}"
            return Mismatch(
                buffer.name,
                at,
                expected=f"{buffer.name}[{at}] {allowed}",
                observed=f"{buffer.name}[{at}] = {got[at]}; {wrong.sum()} elements differ",
            )
    return None
