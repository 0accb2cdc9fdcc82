"""What a concrete run did, in the order in which it did it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import numpy as np

from .domain import Atomic
from .intervals import Array

NOTHING = np.zeros(0, np.int64)
NOTHING.flags.writeable = False


def whereabouts(program: tuple[int, ...], trips: tuple[int, ...], shape: tuple[int, ...] = (), lane: Any = 0) -> str:
    """For people. `lane` is a flat index into `shape`."""
    parts = [f"program {list(program)}"]
    if trips:
        parts.append(f"trip {'.'.join(map(str, trips))}")
    if shape:
        parts.append(f"lane {', '.join(map(str, np.unravel_index(lane, shape)))}")
    return ", ".join(parts)


@dataclass(frozen=True, eq=False)
class Event:
    """A fence, or those lanes of one access that go to one buffer."""

    kind: str  # "load", "store", "atomic" or "fence"
    program: tuple[int, ...]
    place: str
    buffer: str = ""
    size: int = 0
    offsets: Array = field(default_factory=NOTHING.view)  # in bytes
    lanes: Array = field(default_factory=NOTHING.view)  # as flat indices into `shape`
    changed: Array = field(default_factory=NOTHING.view)  # for each lane of a write, whether it alters memory
    shape: tuple[int, ...] = ()
    element: str = ""
    atomic: Atomic | None = None  # A volatile load counts as a relaxed one.
    trips: tuple[int, ...] = ()  # of the loops around it, from 0
    number: int = 0  # among the program's accesses
    deps: int = 0
    mixed: int = 0
    line: int | None = None  # of an access, in the kernel's source
    reductions: int = 0  # how many reductions and scans its program has made before it

    def witness(self, index: Any) -> str:
        """One of its lanes, for people."""
        return (
            f"the {self.kind} at {self.place}, {whereabouts(self.program, self.trips, self.shape, self.lanes[index])}"
        )

    def cell(self, index: Any) -> str:
        return f"{self.buffer}[{int(self.offsets[index]) // self.size}]"


Symptom = Literal["out-of-bounds", "race", "wrong-result", "crash"]
"""What a GPU would show of a fault."""


class Rule(StrEnum):
    """The kernel's own faults, beyond a plain access out of bounds and a race. Each value is part of an ID."""

    MASKED_OFF = "masked-off-value"
    UNINITIALISED = "uninitialised-value"
    DIVISION = "division-by-zero"
    HINT = "false-hint"
    ASSUMPTION = "false-assumption"
    ASSERTION = "failed-assertion"
    GRID = "grid-too-large"
    WRAP = "offset-wraps"
    ONE_BIT_SUM = "sum-in-one-bit"  # This one is the front end's doing: see `front_end`.


class Meeting(NamedTuple):
    """Where two accesses of a race meet."""

    buffer: str
    offset: int  # in bytes
    across_reduction: bool  # They are of one program, which makes a reduction or a scan between them.


@dataclass(frozen=True)
class Fault:
    """The kernel's own."""

    kind: Symptom
    place: str
    description: str
    programs: tuple[tuple[int, ...], ...]  # that take part
    line: int | None = None  # of `place`, in the kernel's source
    rule: Rule | None = None
    meeting: Meeting | None = None
