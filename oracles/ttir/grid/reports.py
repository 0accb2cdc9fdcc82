"""What a survey and a plain execution return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..intervals import Array

Program = tuple[int, ...]
Spans = Mapping[str, Sequence[tuple[int, int]]]
"""By buffer: sorted, disjoint ranges of its bytes, each as its start and its end."""

Suspicion = Literal["out-of-bounds", "misaligned", "wrap", "undefined", "false-hint", "unwritten", "race", "clash"]
"""A race is between two programs, and a clash between two lanes of one store."""


class Suspects(NamedTuple):
    """Programs that may have one kind of fault at one place. Only the careful interpreter can confirm it."""

    kind: Suspicion
    place: str
    programs: tuple[Program, ...]  # a few of them; for a race, two that meet
    total: int  # how many there are


class Behaviour(NamedTuple):
    """Programs that take the same branches and trips, and whose masks are alike full, partial or empty."""

    program: Program  # the first of them
    total: int
    work: int  # an estimate for one, in the units of the careful interpreter
    writes: bool


@dataclass(frozen=True)
class Survey:
    """With no `gaps`, a program that is not counted among the `suspects` has none of their kinds of fault."""

    suspects: Sequence[Suspects] = ()
    behaviours: Sequence[Behaviour] = ()
    written: Spans = field(default_factory=dict)  # No byte outside these is written, even if there are gaps.
    gaps: Sequence[str] = ()  # what was not checked, and why
    plain_work: int = 0  # an estimate for the whole grid, in the units of `compute`


@dataclass(frozen=True)
class Outputs:
    """What a launch leaves in memory. If it was `declined` there are no `changes`, and what is `written` is unknown."""

    written: Spans  # No byte outside these is written.
    changes: Sequence[tuple[str, int, Array]] = ()  # a buffer, an offset, and the bytes from there on
    declined: str = ""  # the reason
