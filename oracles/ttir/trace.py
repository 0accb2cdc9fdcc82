"""What a concrete run did, in the order in which it did it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .domain import Atomic
from .intervals import Array

_NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Event:
    """A fence, or those lanes of one access that go to one buffer."""

    kind: str  # "load", "store", "atomic" or "fence"
    program: tuple[int, ...]
    place: str
    buffer: str = ""
    size: int = 0
    offsets: Array = field(default_factory=_NOTHING.copy)  # in bytes
    lanes: Array = field(default_factory=_NOTHING.copy)  # as flat indices into `shape`
    changed: Array = field(default_factory=_NOTHING.copy)  # for each lane of a write, whether it alters memory
    shape: tuple[int, ...] = ()
    element: str = ""
    atomic: Atomic | None = None  # A volatile load counts as a relaxed one.
    trips: tuple[int, ...] = ()  # of the loops around it, from 0
    number: int = 0  # among the program's accesses
    deps: int = 0
    mixed: int = 0
    line: int | None = None  # of an access, in the kernel's source

    def witness(self, index: Any) -> str:
        """One of its lanes, for people."""
        lane = ", ".join(map(str, np.unravel_index(self.lanes[index], self.shape))) if self.shape else ""
        where = [f"program {list(self.program)}", *[f"trip {'.'.join(map(str, self.trips))}"] * bool(self.trips)]
        return f"the {self.kind} at {self.place}, {', '.join(where + [f'lane {lane}'] * bool(lane))}"

    def cell(self, index: Any) -> str:
        return f"{self.buffer}[{int(self.offsets[index]) // self.size}]"


@dataclass(frozen=True)
class Fault:
    """The kernel's own: "out-of-bounds" or "race"."""

    kind: str
    place: str
    description: str
    programs: tuple[tuple[int, ...], ...]  # that take part
    line: int | None = None  # of `place`, in the kernel's source
