"""What a run is asked to do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..findings.corpus import Entry
from ..findings.defect import Defect
from ..runner.environment import Environment
from ..target import Engine, Target
from ..verdicts import Kind
from .subjects import Picked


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
    private: Collection[str] = ()  # IDs
    all_triggers: bool = False
    baseline: Environment | None = None
    is_shard: bool = False  # It is part of a larger run, which is the one to say whether enough was tested.
    claimed: Mapping[str, Kind] = field(default_factory=dict)  # the IDs that other shards have saved
    only: tuple[str, ...] = ()  # operators and passes, as the user spelled them
    picked: Mapping[str, Picked] = field(default_factory=dict)  # by target, once the systems have said what they have

    def replays(self, stored: Defect) -> bool:
        """Whether this entry of the corpus, or earlier finding, is about what the run is to test."""
        return stored.target not in self.picked or self.picked[stored.target].is_among(stored.subject)

    def engine_of(self, target: Target[Any]) -> Engine:
        """A run of so many cases is unguided unless told otherwise, so that its seed repeats it."""
        return self.engine or ("hypothesis" if self.cases else target.engine)
