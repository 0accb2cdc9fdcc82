"""What a run is asked to do."""

import mmap
import struct
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..runner.environment import Environment
from ..search.choices import Seed
from ..target import Engine, Target
from ..verdicts import Kind


@dataclass(frozen=True)
class Plan:
    targets: tuple[Target[Any], ...]
    environment: Environment
    out: Path
    seed: int
    seconds: float | None = None
    cases: int | None = None  # for each target
    jobs: int = 1
    corpus: Mapping[Path, Entry] = field(default_factory=dict)
    blind: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    skip_missing: bool = False  # The user named no target, so one that cannot run here is no error.
    engine: Engine | None = None  # None: each target's own
    search: Path | None = None  # the folder of the search corpus
    cpu_seconds: float | None = None  # A further limit, for comparisons on a busy machine.
    shares: Mapping[str, float] = field(default_factory=dict)  # in place of the targets' own
    muted: Mapping[str, str] = field(default_factory=dict)
    baseline: Environment | None = None
    claimed: Mapping[str, Kind] = field(default_factory=dict)  # signatures that other machines have saved

    def engine_of(self, target: Target[Any]) -> Engine:
        """A run of so many cases is unguided unless told otherwise, so that its seed repeats it."""
        return self.engine or ("hypothesis" if self.cases else target.engine)


@dataclass(frozen=True)
class Slice:
    """One piece of work for a job: a corpus entry with its neighbours, an earlier finding, or `count` cases."""

    target: str
    seed: str = ""
    count: int = 0
    entry: Entry | Finding | None = None
    stored: tuple[Seed, ...] = ()  # the cases, if they come from the search corpus
    shared: tuple[Seed, ...] = ()  # what other jobs have found, to be mutated here too


class Clock:
    """The end of the search, in memory that forked jobs share. What was found by then gets a little longer."""

    _SHRINK_GRACE = 3.0
    _CONFIRM_GRACE = 20.0

    def __init__(self, seconds: float | None) -> None:
        self._shared = mmap.mmap(-1, 16)
        self.started = time.monotonic()
        struct.pack_into("dd", self._shared, 0, self.started + (seconds or float("inf")), 1.0)

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def postpone(self, seconds: float) -> None:
        """Leave time out of the count, unless the search has been stopped."""
        end, scale = struct.unpack_from("dd", self._shared)
        self.started += seconds
        struct.pack_into("dd", self._shared, 0, end + seconds * (scale == 1), scale)

    def stop(self) -> None:
        """End the search now, with half the usual grace."""
        end = struct.unpack_from("d", self._shared)[0]
        struct.pack_into("dd", self._shared, 0, min(end, time.monotonic()), 0.5)

    def _past(self, grace: float) -> bool:
        end, scale = struct.unpack_from("dd", self._shared)
        return time.monotonic() >= end + grace * scale

    def search_over(self) -> bool:
        return self._past(0)

    def shrinking_over(self) -> bool:
        return self._past(self._SHRINK_GRACE)

    def all_over(self) -> bool:
        return self._past(self._CONFIRM_GRACE)
