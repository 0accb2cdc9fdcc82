"""Simpler launches that the run of a failing one suggests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .....oracles import ttir
from .....oracles.ttir import spans
from .....oracles.ttir.spans import Span
from .case import LARGE, LaunchCase, Program

_LINE = 256  # Of a large buffer, whole lines of so many bytes are kept, which makes for fewer spans.


def _touched(events: Sequence[ttir.Event], buffer: str, kinds: Sequence[str]) -> list[Span]:
    chosen = [event for event in events if event.buffer == buffer and event.kind in kinds]
    return spans.union(*(spans.covering(event.offsets, event.offsets + event.size) for event in chosen))


def trimmed(case: LaunchCase, run: ttir.Run) -> LaunchCase:
    """The same launch, whose large buffers have contents only where the run touches them."""
    kept = {}
    for name, buffer in case.buffers.items():
        if len(buffer) > LARGE:
            starts, ends = np.array(_touched(run.events, name, ("load", "store", "atomic")), np.int64).reshape(-1, 2).T
            kept[name] = spans.covering(starts - starts % _LINE, np.minimum(ends + -ends % _LINE, len(buffer)))
    return case.keeping(kept)


@dataclass(frozen=True)
class Reductions:
    """The witness of a failed launch. `involved` are the programs that take part in the failure, if that is known."""

    events: Sequence[ttir.Event]
    involved: Sequence[Program] = ()

    def of(self, case: LaunchCase) -> Iterator[LaunchCase]:
        """Boldest first: with only some programs, and without the contents that the launch does not read."""
        if self.involved:
            selections = [tuple(dict.fromkeys(self.involved))]
        elif case.programs:
            selections = [case.programs[:1], case.programs[-1:]]
        else:
            last = tuple(extent - 1 for extent in (*case.grid, 1, 1)[:3])
            selections = [((0, 0, 0),), (last,)]
        zeros = case.keeping(dict.fromkeys(case.buffers, ()))
        for programs in selections:
            yield replace(zeros, programs=programs)
        read = case.keeping({name: _touched(self.events, name, ("load", "atomic")) for name in case.buffers})
        for programs in selections:
            yield replace(read, programs=programs)
        yield read
