"""Running stored cases again. This runs the Case, never `repro.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import targets
from ..client import Unavailable, Worker, Workers
from ..errors import BadInput, explain
from ..findings import corpus, finding
from ..findings.corpus import Entry
from ..findings.finding import Finding, Status
from ..verdicts import Failure, Verdict, worst
from .events import Found, Listener, Note, Summary, TargetState


@dataclass(frozen=True)
class Replayed:
    verdicts: Sequence[Verdict] = ()
    release: str | None = None
    skipped: str | None = None  # why it could not run

    @property
    def verdict(self) -> Verdict:
        return worst(self.verdicts) if self.verdicts else Verdict("inconclusive", self.skipped or "")

    @property
    def failure(self) -> Failure | None:
        return self.verdict.failure


def decoded(path: Path, stored: Entry | Finding) -> Any:
    """The stored case; None if its target is not installed."""
    target = targets.every().get(stored.target)
    try:
        return target and target.decode(stored.case)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not a valid case for {stored.target}: {explain(error)}") from None


def replay_case(stored: Entry | Finding, worker: Worker, options: Mapping[str, str] | None = None) -> Replayed:
    target = targets.every().get(stored.target)
    if target is None:
        return Replayed(skipped=f"no target named {stored.target} is installed")
    case, release = target.configure(target.decode(stored.case), options or {}), worker.facts["release"]
    if reason := target.lacks(worker.facts, target.settings(case)):
        return Replayed(release=release, skipped=reason)
    worker.refresh()
    return Replayed(target.judge(case, worker.observe(target.render(case))), release)


def replay_stored(stored: Entry | Finding, workers: Workers, options: Mapping[str, str]) -> Replayed:
    """As `replay_case`, but a missing system or target is a reason to skip."""
    if stored.target not in targets.every():
        return Replayed(skipped=f"no target named {stored.target} is installed")
    system = targets.every()[stored.target].system
    try:
        return replay_case(stored, workers.get(system), options)
    except Unavailable as error:
        return Replayed(skipped=f"{error}; {system.install}")


def status_of(entries: Sequence[Entry], worker: Worker, options: Mapping[str, str]) -> Status:
    """The status of a finding, given the corpus entries that have its id."""

    def still_fails(entry: Entry) -> bool:
        """As it is stored, unless it needs something that only the options give, such as the user's own pass."""
        result = replay_case(entry, worker)
        return bool((replay_case(entry, worker, options) if result.skipped else result).failure)

    expected = [entry for entry in entries if entry.expected_to_fail(worker.facts["release"])]
    if any(map(still_fails, expected)):
        return "known"
    return "regressed" if entries and not expected else "new"


def gather(paths: Sequence[Path]) -> dict[Path, Entry | Finding]:
    """The findings and corpus files that these paths are, or hold. All are read before any is run."""
    stored: dict[Path, Entry | Finding] = {}
    for path in paths:
        if not path.exists():
            raise BadInput(f"{path}: no such finding or corpus file")
        if record := finding.locate(path):
            stored[record.parent] = finding.load(record)
        elif path.is_dir():
            folders = [
                each for each in sorted(path.iterdir()) if not each.name.startswith(".") and finding.locate(each)
            ]
            inside = [each for each in folders if ".kept-" not in each.name] or corpus.files_in(path)
            if not inside:
                raise BadInput(f"{path}: holds no finding and no corpus file")
            stored |= gather(inside)
        else:
            stored[path] = corpus.load(path)
    return stored


def replay(
    stored: Mapping[Path, Entry | Finding],
    known: Sequence[Entry],
    workers: Workers,
    summary: Summary,
    listen: Listener,
    *,
    options: Mapping[str, str],
    record: bool = False,
) -> None:
    """With `record`, each corpus file is updated with what this release did."""
    for path, item in stored.items():
        decoded(path, item)
    for path, item in stored.items():
        before = workers.cpu_seconds()
        result = replay_stored(item, workers, options)
        if result.skipped or result.release is None:
            listen(Note(f"skipped  {item.id}: {result.skipped}"))
            continue
        state = summary.targets.setdefault(item.target, TargetState(item.target, result.release))
        state.tally.cases += 1
        for verdict in result.verdicts:
            state.tally.count(verdict)
        expected = isinstance(item, Entry) and item.expected_to_fail(result.release)
        if failure := result.failure:
            if isinstance(item, Entry):
                status = "known" if expected or record else "regressed"
            else:
                worker = workers.get(targets.every()[item.target].system)
                status = status_of([entry for entry in known if entry.id == item.id], worker, options)
            found = Found(item.id, item.target, failure.kind, tuple(item.subject), status, path, item.private)
            summary.findings[str(path)] = found
            summary.defect_fails |= isinstance(item, Finding) or status != "known"
            listen(Note(f"fails    {item.id}: expected {failure.expected}; observed {failure.observed}"))
        elif result.verdict.result == "pass":
            listen(Note(f"passes   {item.id}" + ", though the corpus expects it to fail here" * expected))
        else:
            listen(Note(f"{result.verdict.result}  {item.id}: {result.verdict.reason}"))
        if record and isinstance(item, Entry) and result.verdict.result in ("pass", "finding"):
            corpus.save(path, item.recording(result.release, failed=failure is not None))
        state.tally.cpu_seconds += workers.cpu_seconds() - before
    if not summary.targets:
        summary.error = "every case was skipped" if stored else "the corpus is empty"
    summary.complete = True
