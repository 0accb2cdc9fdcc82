"""What a campaign tells its consumers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..findings.finding import Status
from ..verdicts import Kind, Verdict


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
            self.error = f"judged nothing{reasons[0] if reasons else ' in the time given'}"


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
    timeline: list[Sample] = field(default_factory=list)

    def total(self, name: str) -> Any:
        """One of `Tally`'s numbers, over all targets."""
        return sum(getattr(state.tally, name) for state in self.targets.values())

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
