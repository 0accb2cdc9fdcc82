"""The state of a command so far, and at the end its result."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..findings.status import NEWS, Found, fails_command
from ..severity import SEVERITIES, Severity, is_at_least
from ..verdicts import Verdict, is_worse


class Reason(NamedTuple):
    result: str  # "unsupported" or "inconclusive"
    text: str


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
    reasons: Counter[Reason] = field(default_factory=Counter)
    exercised: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def executions(self) -> int:
        return self.verdicts.total()

    def reasons_for(self, result: str) -> dict[str, int]:
        """The most frequent first."""
        return {reason.text: count for reason, count in self.reasons.most_common() if reason.result == result}

    def count(self, verdict: Verdict) -> None:
        self.verdicts[verdict.result] += 1
        self.counts.update(verdict.counts)
        if verdict.is_judged:
            self.exercised.update(verdict.exercised)
        else:
            self.reasons[Reason(verdict.result, verdict.reason)] += 1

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
        if self.error or self.tally.verdicts["pass"] or self.tally.verdicts["finding"]:
            return
        if self.tally.reasons:
            commonest, _ = self.tally.reasons.most_common(1)[0]
            self.error = f"judged nothing ({commonest.text})"
        else:
            self.error = "judged nothing in the time given"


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
    seed: int | None = None
    asked: list[str] = field(default_factory=list)  # the targets that a run was told to test, if it was told any
    only: list[str] = field(default_factory=list)  # the operators and passes to which it was told to keep
    targets: dict[str, TargetState] = field(default_factory=dict)
    findings: dict[str, Found] = field(default_factory=dict)
    complete: bool = False
    error: str | None = None  # the harness failed
    warnings: list[str] = field(default_factory=list)  # It tested less, or less well, than it was asked to.
    extent: str = ""  # for the last line: how much was compared, and what could not be judged
    unreplayed: int = 0  # cases of the corpus and earlier findings for which the time did not last
    interrupted_by: int | None = None
    fail_on: Severity = "low"  # A milder finding does not fail the command.
    defect_fails: bool = False  # whether a finding that fails the command was made
    rechecked: dict[str, bool] = field(default_factory=dict)  # Does each earlier or known defect still show?
    withheld: Counter[str] = field(default_factory=Counter)  # private findings that an export left out, by status
    withheld_news: Counter[Severity] = field(default_factory=Counter)  # the new and regressed of those
    started: float = field(default_factory=time.time)
    timeline: list[Sample] = field(default_factory=list)

    @property
    def total(self) -> Tally:
        """Over all targets."""
        total = Tally()
        for state in self.targets.values():
            total.add(state.tally)
        return total

    @property
    def exit_status(self) -> int:
        if self.interrupted_by:
            return 128 + self.interrupted_by
        if self.error or any(state.error for state in self.targets.values()):
            return 3
        return 1 if self.defect_fails else 0

    def fail(self, error: str, target: str | None = None) -> None:
        """Note that the harness failed, on one target or altogether. The first error is the one to report."""
        if target is None:
            self.error = self.error or error
        else:
            state = self.targets.setdefault(target, TargetState(target))
            state.error = state.error or error

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def record(self, found: Found, *, any_defect: bool = False) -> bool:
        """Whether it is worth telling: the first with its ID, the first that is news, or worse than the earlier."""
        earlier = self.findings.get(found.id)
        self.findings[found.id] = _merged(earlier, found) if earlier else found
        self.weigh(self.findings[found.id], any_defect=any_defect)
        return earlier is None or _says_more(found, earlier)

    def weigh(self, found: Found, *, any_defect: bool = False) -> None:
        """Let it fail the command, if its status and its severity both call for that."""
        if fails_command(found.status, any_defect=any_defect) and is_at_least(found.severity, self.fail_on):
            self.defect_fails = True

    def absorb(self, other: "Summary") -> None:
        """Add a shard's work, but not its findings. Shards reach much the same code, so the best one's counts."""
        for name, theirs in other.targets.items():
            ours = self.targets.setdefault(name, replace(theirs, tally=Tally()))
            blocks = max(ours.tally.blocks, theirs.tally.blocks)
            branches = max(ours.tally.branches, theirs.tally.branches)
            ours.tally.add(theirs.tally)
            ours.tally.blocks = blocks
            ours.tally.branches = branches
            ours.release = theirs.release or ours.release
            ours.error = ours.error or theirs.error
        self.recheck(other.rechecked)
        self.withheld += other.withheld
        self.withheld_news += other.withheld_news
        for warning in other.warnings:
            self.warn(warning)

    def recheck(self, still_shows: Mapping[str, bool]) -> None:
        """An ID may have several cases, and one that fails speaks for it."""
        for id_, shows in still_shows.items():
            self.rechecked[id_] = shows or self.rechecked.get(id_, False)

    def gone(self) -> list[str]:
        showing = {name for found in self.findings.values() for name in (found.id, *found.aliases)}
        return sorted(id_ for id_, shows in self.rechecked.items() if not shows and id_ not in showing)

    def sample(self, seconds: float, *, last: bool = False) -> None:
        """Ever further apart, so that a long run's timeline stays short."""
        if not last and self.timeline and seconds < 1.03 * self.timeline[-1].seconds + 0.2:
            return
        total = self.total
        cpu_seconds = round(total.cpu_seconds, 2)
        self.timeline.append(
            Sample(round(seconds, 2), cpu_seconds, total.cases, total.blocks, total.branches, len(self.findings))
        )

    def conclude(self) -> None:
        """At the end of a whole run: has it tested what it was asked to?"""
        if self.interrupted_by:
            return
        if self.unreplayed:
            self.warn(f"the time ended with {self.unreplayed} stored cases not replayed")
        if not self.error:
            for state in self.targets.values():
                state.require_judgement()
        counts = self.total.counts
        for state in self.targets.values():
            if state.must_count and not counts[state.must_count]:
                self.fail(f"there were no {state.must_count}, so nothing was learned about it")
        self.complete = not self.error


def _says_more(later: Found, earlier: Found) -> bool:
    is_first_news = later.status in NEWS and earlier.status not in NEWS
    is_more_severe = SEVERITIES.index(later.severity) < SEVERITIES.index(earlier.severity)
    return is_first_news or is_more_severe or is_worse(later.kind, earlier.kind)


def _merged(earlier: Found, later: Found) -> Found:
    """Two announcements of one ID. News stays news, what is private stays so, and the time is that of the first."""
    chosen = later if _says_more(later, earlier) else earlier
    return replace(
        chosen,
        status=earlier.status if earlier.status in NEWS and chosen.status not in NEWS else chosen.status,
        private=earlier.private or later.private,
        aliases=tuple(dict.fromkeys(earlier.aliases + later.aliases)),
        cpu_seconds=earlier.cpu_seconds,
    )
