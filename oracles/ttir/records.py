"""What a symbolic run records."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import z3

from .domain import Access, Loop, Trip, Value
from .syntax import Op
from .terms import Term

Clocks = Mapping[str, Term]
"""By buffer, and for the two names below: how many effects there have been, since the start of the innermost trip."""

SYNC = "!sync"  # fences, atomics and volatile loads
REPORTS = "!reports"  # assertions and prints


class Point(NamedTuple):
    """Where a run is. `loops` are the numbers of the summarised loops around it, and `trips` their trips."""

    path: Term
    loops: tuple[int, ...]
    trips: tuple[Term, ...]
    clocks: Clocks

    def is_within(self, other: "Point") -> bool:
        """Whether each loop around the other is around this one too."""
        return self.loops[: len(other.loops)] == other.loops


def is_ordered(access: Access) -> bool:
    """Whether another thread's writes may change what it finds, so that it can be neither moved nor merged."""
    return access.atomic is not None or access.op.attrs.get("isVolatile") is True


class Step(NamedTuple):
    """An access, with what it finds; or a fence, with its address spaces."""

    op: Op
    at: Point
    block_path: tuple[int, ...]
    access: Access | None
    found: Value | None = None
    spaces: int = 0
    idle: bool = False  # a store that plainly writes nothing, and takes no tick

    @property
    def active(self) -> Term:
        return z3.And(self.at.path, self.access.mask.data) if self.access and self.access.mask else self.at.path


class Report(NamedTuple):
    """An assertion or a print."""

    op: Op
    at: Point
    operands: list[Value]


@dataclass
class Summary:
    """A loop as one arbitrary trip."""

    number: int
    loop: Loop
    at: Point
    inside: Point
    carried: list[Value]
    trip: Trip
    clocks: Clocks  # at the end of the trip
    results: list[Value]
    steps: range


class Opaque(NamedTuple):
    """An operation that is not lane for lane, whose results are unknown functions of the trips and the lane."""

    op: Op
    at: Point
    operands: list[Value]
    results: list[Value]


class Requirement(NamedTuple):
    op: Op
    what: str
    holds: Term
    fatal: bool


class Hint(NamedTuple):
    """One claim about one axis of a value. `false` looks only at the bits, also of lanes that are undefined."""

    op: Op
    at: Point
    claim: tuple[str, int, int]  # the attribute, the axis and the number
    value: Value
    false: Term


@dataclass
class Record:
    steps: list[Step] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    loops: list[Summary] = field(default_factory=list)
    opaque: list[Opaque] = field(default_factory=list)
    opaque_by_operands: dict[Hashable, list[Opaque]] = field(default_factory=dict)  # those that repeat no other
    requirements: list[Requirement] = field(default_factory=list)  # but for the hints
    hints: list[Hint] = field(default_factory=list)
    poison_divisors: list[tuple[Op, Term]] = field(default_factory=list)  # each division, and when it has one
    combining_fence: Op | None = None  # One in a combining region orders nothing, since it need not run.
    cuts: list[Term] = field(default_factory=list)  # that each unrolled loop has ended
    assumed_of_hints: list[Term] = field(default_factory=list)  # that each is true on the lanes that are defined
