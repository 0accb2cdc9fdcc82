"""The `--json` file. A run also leaves one in its output folder, for `report`."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from ..findings import files
from ..findings.finding import Status
from ..verdicts import RESULTS, Kind
from .events import Found, Sample, Summary, Tally, TargetState

_UNJUDGED = ("unsupported", "inconclusive")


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
    subject: tuple[str, ...]
    status: Status
    path: Path
    private: bool = False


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
    started: datetime = datetime.fromtimestamp(0, UTC)
    targets: list[_Target]
    findings: list[_Found]
    rechecked: dict[str, bool] = {}
    withheld: dict[str, int] = {}
    timeline: list[_Sample] = []


def _target(state: TargetState) -> _Target:
    tally, exercised = state.tally, dict[str, dict[str, int]]()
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
        reasons={x: {why: n for (kind, why), n in tally.reasons.most_common() if kind == x} for x in _UNJUDGED},
        exercised=exercised,
        counts=dict(tally.counts),
    )


def _state(stored: _Target) -> TargetState:
    exercised = {f"{subject}: {name}": n for subject, names in stored.exercised.items() for name, n in names.items()}
    tally = Tally(
        **stored.model_dump(include={"cases", "cpu_seconds", "blocks", "branches"}),
        system_seconds=stored.system_cpu_seconds,
        triage_seconds=stored.triage_cpu_seconds,
        verdicts=Counter(stored.verdicts),
        reasons=Counter({(kind, why): n for kind, reasons in stored.reasons.items() for why, n in reasons.items()}),
        exercised=+Counter(exercised),
        counts=Counter(stored.counts),
    )
    return TargetState(stored.name, stored.release, stored.error, frozenset(exercised), tally, engine=stored.engine)


def write(path: Path, summary: Summary) -> None:
    findings = sorted(summary.findings.values(), key=lambda found: found.id)
    document = _Document(
        seed=summary.seed,
        complete=summary.complete,
        error=summary.error,
        started=datetime.fromtimestamp(summary.started, UTC),
        targets=[_target(state) for state in summary.targets.values()],
        findings=[_Found.model_validate(each, from_attributes=True) for each in findings],
        rechecked=summary.rechecked,
        withheld=summary.withheld,
        timeline=[_Sample(**each._asdict()) for each in summary.timeline],
    )
    plain = document.model_dump()
    plain["started"] = document.started.isoformat()
    plain["findings"] = [
        each | {"path": str(each["path"]), "subject": list(each["subject"])} for each in plain["findings"]
    ]
    files.replace(path, files.to_json(plain))


def read(path: Path) -> Summary:
    document = files.read(path, _Document, "run summary")
    return Summary(
        **document.model_dump(include={"seed", "complete", "error", "rechecked"}),
        started=document.started.timestamp(),
        withheld=Counter(document.withheld),
        targets={each.name: _state(each) for each in document.targets},
        findings={each.id: Found(**each.model_dump()) for each in document.findings},
        timeline=[Sample(**each.model_dump()) for each in document.timeline],
    )
