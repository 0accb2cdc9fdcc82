"""`report --export`: an output folder with what the report shows, and one run that stands for the latest ones."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..campaign import history
from ..campaign.summary import Summary, TargetState
from ..findings.status import Found
from ..findings.store import Store, contents_of
from .digest import Digest
from .retraction import exported_runs, retract_private


def export(digest: Digest, folder: Path, say: Callable[[str], None]) -> None:
    store = Store(folder)
    store.open()
    if not digest.include_private:
        retract_private(digest, folder, say)
    findings: dict[str, Found] = {}
    gone = list(digest.fixed)
    for item in digest.items:
        record = store.adopt(contents_of(item.folder))
        if item.status == "gone":
            gone.append(record.id)
            continue
        findings[record.id] = Found(
            id=record.id,
            target=record.target,
            kind=record.kind,
            subject=tuple(record.subject),
            status="muted" if item.status == "withdrawn" else item.status,  # Neither is ever red.
            path=folder / record.id,
            private=record.private or item.private,
            severity=item.severity,
            aliases=tuple(record.aliases),
        )
    run = _run_of(digest, findings, gone)
    superseded = [path for path, earlier in exported_runs(folder).items() if _supersedes(run, earlier)]
    if digest.runs or digest.problems:
        history.Recorder(folder, run).save()
    for path in superseded:
        path.unlink(missing_ok=True)


def _run_of(digest: Digest, findings: dict[str, Found], gone: list[str]) -> Summary:
    latest = digest.latest
    of_targets = [f"{state.name}: {state.error}" for state in latest.targets.values() if state.error]
    error = "; ".join(problem for problem in digest.problems if problem not in of_targets)
    is_telling = digest.private and any(run.only for run in digest.latest_runs)
    return replace(
        latest,
        targets={name: _without_subjects(state) if is_telling else state for name, state in latest.targets.items()},
        started=latest.started if digest.runs else time.time(),
        asked=sorted({name for run in digest.latest_runs for name in run.asked}),
        error=error or None,
        complete=latest.complete and not error,
        warnings=digest.warnings,
        findings=findings,
        rechecked=dict.fromkeys(gone, False),
        withheld=digest.private,
        withheld_news=digest.private_news_by_severity,
        timeline=max((run.timeline for run in digest.latest_runs), key=len, default=[]),
    )


def _without_subjects(state: TargetState) -> TargetState:
    """What a run of a few operators has exercised, or could not judge, would say where its private findings are."""
    return replace(state, inventory=frozenset(), tally=replace(state.tally, exercised=Counter(), reasons=Counter()))


def _supersedes(run: Summary, earlier: Summary) -> bool:
    """An earlier export of the same runs would tie with this one, and one of no run has only its errors to tell."""
    if not earlier.targets:
        return True
    return earlier.started == run.started and earlier.targets.keys() <= run.targets.keys()
