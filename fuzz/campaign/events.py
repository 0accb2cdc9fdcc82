"""What a campaign tells its consumers."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..findings.finding import NEWS, Status
from ..verdicts import KINDS, Kind, Verdict

NOTHING_JUDGED = "judged nothing"


@dataclass
class Tally:
    """Work done on one target. Shrinking counts only as CPU time."""

    cases: int = 0
    cpu_seconds: float = 0.0
    system_seconds: float = 0.0  # the workers' part of `cpu_seconds`
    triage_seconds: float = 0.0  # the part spent in shrinking and confirming, by driver and workers
    blocks: int = 0  # of the system's native code, that this target was the first to reach
    branches: int = 0  # the same for its Python
    discoveries: int = 0  # cases that reached new code or a new class
    verdicts: Counter[str] = field(default_factory=Counter)
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)  # of `unsupported` and `inconclusive`
    exercised: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def executions(self) -> int:
        return self.verdicts.total()

    def count(self, verdict: Verdict) -> None:
        self.verdicts[verdict.result] += 1
        self.counts.update(verdict.counts)
        if verdict.result in ("unsupported", "inconclusive"):
            self.reasons[verdict.result, verdict.reason] += 1
        else:
            self.exercised.update(verdict.exercised)

    def add(self, other: "Tally") -> None:
        self.cases += other.cases
        self.cpu_seconds += other.cpu_seconds
        self.system_seconds += other.system_seconds
        self.triage_seconds += other.triage_seconds
        self.blocks += other.blocks
        self.branches += other.branches
        self.discoveries += other.discoveries
        self.verdicts.update(other.verdicts)
        self.reasons.update(other.reasons)
        self.exercised.update(other.exercised)
        self.counts.update(other.counts)


@dataclass
class TargetState:
    name: str
    release: str | None = None
    error: str | None = None
    inventory: frozenset[str] = frozenset()
    tally: Tally = field(default_factory=Tally)
    must_count: str | None = None
    engine: str | None = None

    def require_judgement(self) -> None:
        """A target that judged nothing must not look like one that found nothing."""
        if not self.error and not self.tally.verdicts["pass"] + self.tally.verdicts["finding"]:
            reasons = [f" ({reason})" for (_, reason), _ in self.tally.reasons.most_common(1)]
            self.error = f"{NOTHING_JUDGED}{reasons[0] if reasons else ' in the time given'}"


@dataclass(frozen=True)
class Found:
    """A confirmed finding. It is sent again if a worse symptom of the same defect replaces it."""

    id: str
    target: str
    kind: Kind
    subject: tuple[str, ...]
    status: Status
    path: Path
    private: bool = False
    cpu_seconds: float | None = None  # that the run had taken when this was first confirmed


class Sample(NamedTuple):
    """A run's totals at one moment."""

    seconds: float
    cpu_seconds: float
    cases: int
    blocks: int
    branches: int
    findings: int


@dataclass
class Summary:
    """The state of a command so far, and at the end its result."""

    seed: int | None = None
    targets: dict[str, TargetState] = field(default_factory=dict)
    findings: dict[str, Found] = field(default_factory=dict)
    complete: bool = False
    error: str | None = None  # the harness failed
    interrupted_by: int | None = None
    defect_fails: bool = False  # whether a finding that fails the command was made
    rechecked: dict[str, bool] = field(default_factory=dict)  # Does each earlier or known defect still show?
    withheld: Counter[str] = field(default_factory=Counter)  # private findings that an export left out, by status
    started: float = field(default_factory=time.time)
    timeline: list[Sample] = field(default_factory=list)

    def total(self, name: str) -> Any:
        """One of `Tally`'s numbers, over all targets."""
        return sum(getattr(state.tally, name) for state in self.targets.values())

    def record(self, found: Found) -> bool:
        """Whether it is news, or a worse symptom than was known. It keeps the time of the first."""
        before = self.findings.get(found.id)
        if before and KINDS.index(before.kind) <= KINDS.index(found.kind):
            return False
        self.findings[found.id] = replace(found, cpu_seconds=before.cpu_seconds) if before else found
        self.defect_fails |= found.status in NEWS
        return True

    def absorb(self, other: "Summary") -> None:
        """Add a shard's work, but not its findings. Shards reach much the same code, so the best one's counts."""
        for name, theirs in other.targets.items():
            ours = self.targets.setdefault(name, replace(theirs, tally=Tally()))
            reached = max(ours.tally.blocks, theirs.tally.blocks), max(ours.tally.branches, theirs.tally.branches)
            ours.tally.add(theirs.tally)
            ours.tally.blocks, ours.tally.branches = reached
            ours.release, ours.error = theirs.release or ours.release, ours.error or theirs.error
        self.recheck(other.rechecked)
        self.withheld += other.withheld

    def recheck(self, results: Mapping[str, bool]) -> None:
        """An ID may have several cases, and one that fails speaks for it."""
        self.rechecked |= {name: failed or self.rechecked.get(name, False) for name, failed in results.items()}

    def gone(self) -> list[str]:
        return sorted(name for name, failed in self.rechecked.items() if not failed and name not in self.findings)

    def sample(self, seconds: float, *, last: bool = False) -> None:
        """Ever further apart, so that a long run's timeline stays short."""
        if last or not self.timeline or seconds >= 1.03 * self.timeline[-1].seconds + 0.2:
            cpu, cases, blocks, branches = map(self.total, ("cpu_seconds", "cases", "blocks", "branches"))
            self.timeline.append(Sample(round(seconds, 2), round(cpu, 2), cases, blocks, branches, len(self.findings)))

    @property
    def exit_status(self) -> int:
        if self.interrupted_by:
            return 128 + self.interrupted_by
        if self.error or any(target.error for target in self.targets.values()):
            return 3
        return int(self.defect_fails)


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Progress:
    summary: Summary
    elapsed: float
    fraction: float


Event: TypeAlias = Note | Progress | Found
Listener: TypeAlias = Callable[[Event], None]
