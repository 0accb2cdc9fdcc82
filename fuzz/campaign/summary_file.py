"""The `--json` file. A run also leaves one in its output folder, for `report`."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from ..findings import files
from ..findings.status import Found, Status
from ..severity import Severity, severity_of
from ..verdicts import RESULTS, UNJUDGED_RESULTS, Kind
from .summary import Reason, Sample, Summary, Tally, TargetState


class _Target(BaseModel):
    name: str
    release: str | None
    error: str | None
    cases: int
    executions: int
    cpu_seconds: float
    system_cpu_seconds: float = 0
    triage_cpu_seconds: float = 0
    engine: str | None = None
    blocks: int = 0
    branches: int = 0
    verdicts: dict[str, int]
    reasons: dict[str, dict[str, int]] = {}
    exercised: dict[str, dict[str, int]] = {}  # for each subject, how many executions reached each rule and class
    counts: dict[str, int] = {}


class _Found(BaseModel):
    id: files.Id
    target: str
    kind: Kind
    subject: list[str]
    status: Status
    path: str
    private: bool = False
    severity: Severity | None = None  # None in the first release
    aliases: list[files.Id] = []


class _Sample(BaseModel):
    seconds: float
    cpu_seconds: float
    cases: int
    blocks: int
    branches: int
    findings: int


class _Document(files.Stored):
    seed: int | None
    complete: bool
    error: str | None
    warnings: list[str] = []
    unreplayed: int = 0
    asked: list[str] = []
    only: list[str] = []
    started: datetime = datetime.fromtimestamp(0, UTC)
    targets: list[_Target]
    findings: list[_Found]
    rechecked: dict[str, bool] = {}
    withheld: dict[str, int] = {}
    withheld_news: dict[Severity, int] = {}
    timeline: list[_Sample] = []


def _target(state: TargetState) -> _Target:
    tally = state.tally
    exercised: dict[str, dict[str, int]] = {}
    for entry in sorted(state.inventory):
        subject, _, name = entry.partition(": ")
        exercised.setdefault(subject, {})[name] = tally.exercised[entry]
    return _Target(
        name=state.name,
        release=state.release,
        error=state.error,
        cases=tally.cases,
        executions=tally.executions,
        cpu_seconds=round(tally.cpu_seconds, 3),
        system_cpu_seconds=round(tally.system_seconds, 3),
        triage_cpu_seconds=round(tally.triage_seconds, 3),
        engine=state.engine,
        blocks=tally.blocks,
        branches=tally.branches,
        verdicts={result: tally.verdicts[result] for result in RESULTS},
        reasons={result: tally.reasons_for(result) for result in UNJUDGED_RESULTS},
        exercised=exercised,
        counts=dict(tally.counts),
    )


def _state(stored: _Target) -> TargetState:
    exercised: Counter[str] = Counter()
    for subject, counts in stored.exercised.items():
        exercised.update({f"{subject}: {name}": count for name, count in counts.items()})
    reasons: Counter[Reason] = Counter()
    for result, counts in stored.reasons.items():
        reasons.update({Reason(result, text): count for text, count in counts.items()})
    tally = Tally(
        cases=stored.cases,
        cpu_seconds=stored.cpu_seconds,
        system_seconds=stored.system_cpu_seconds,
        triage_seconds=stored.triage_cpu_seconds,
        blocks=stored.blocks,
        branches=stored.branches,
        verdicts=Counter(stored.verdicts),
        reasons=reasons,
        exercised=+exercised,  # without the zeros
        counts=Counter(stored.counts),
    )
    return TargetState(stored.name, stored.release, stored.error, frozenset(exercised), tally, engine=stored.engine)


def _stored_found(found: Found) -> _Found:
    return _Found(
        id=found.id,
        target=found.target,
        kind=found.kind,
        subject=list(found.subject),
        status=found.status,
        path=str(found.path),
        private=found.private,
        severity=found.severity,
        aliases=list(found.aliases),
    )


def _found(stored: _Found) -> Found:
    return Found(
        id=stored.id,
        target=stored.target,
        kind=stored.kind,
        subject=tuple(stored.subject),
        status=stored.status,
        path=Path(stored.path),
        private=stored.private,
        severity=stored.severity or severity_of(stored.kind),
        aliases=tuple(stored.aliases),
    )


def write(path: Path, summary: Summary) -> None:
    document = _Document(
        seed=summary.seed,
        complete=summary.complete,
        error=summary.error,
        warnings=summary.warnings,
        unreplayed=summary.unreplayed,
        asked=summary.asked,
        only=summary.only,
        started=datetime.fromtimestamp(summary.started, UTC),
        targets=[_target(state) for state in summary.targets.values()],
        findings=[_stored_found(found) for found in sorted(summary.findings.values(), key=lambda found: found.id)],
        rechecked=summary.rechecked,
        withheld=summary.withheld,
        withheld_news=summary.withheld_news,
        timeline=[_Sample(**sample._asdict()) for sample in summary.timeline],
    )
    files.replace(path, files.to_json(document.model_dump() | {"started": document.started.isoformat()}))


def read(path: Path) -> Summary:
    document = files.read(path, _Document, "run summary")
    return Summary(
        seed=document.seed,
        complete=document.complete,
        error=document.error,
        warnings=document.warnings,
        unreplayed=document.unreplayed,
        asked=document.asked,
        only=document.only,
        rechecked=document.rechecked,
        started=document.started.timestamp(),
        withheld=Counter(document.withheld),
        withheld_news=Counter(document.withheld_news),
        targets={target.name: _state(target) for target in document.targets},
        findings={found.id: _found(found) for found in document.findings},
        timeline=[Sample(**sample.model_dump()) for sample in document.timeline],
    )
