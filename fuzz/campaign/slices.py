"""The pieces of work that the coordinator gives a job, and the job's answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..search.choices import Seed, Trait
from ..search.promises import Lesson
from .summary import Tally


@dataclass(frozen=True)
class Slice:
    """A corpus entry with its neighbours, an earlier finding, or `count` cases."""

    target: str
    seed: str = ""
    count: int = 0
    entry: Entry | Finding | None = None
    stored: tuple[Seed, ...] = ()  # the cases, if they come from the search corpus
    shared: tuple[Seed, ...] = ()  # what other jobs have found, to be mutated here too
    promises: Mapping[Trait, float] | None = None  # for a guided search


@dataclass
class Done:
    """The end of a slice, and the request for the next."""

    work: Slice
    tally: Tally = field(default_factory=Tally)
    error: str | None = None  # why the target cannot go on
    fatal: bool = False  # The error is not this target's alone.
    was_cut_short: bool = False  # by the end of the time
    first_findings: int = 0  # IDs that were confirmed for the first time
    rechecked: dict[str, bool] = field(default_factory=dict)  # whether the slice's stored case still fails
    kept: list[Seed] = field(default_factory=list)  # for the search corpus
    tried: tuple[Seed, ...] = ()  # the slice's stored seeds, if it got through them
    unfit: int = 0  # how many of those the strategy no longer reads
    lessons: list[Lesson] = field(default_factory=list)  # of a guided search
