"""`fencepost replay`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import targets
from ..errors import BadInput
from ..findings import corpus, finding
from ..findings.corpus import Entry
from ..findings.finding import NEWS, Finding
from ..runner.client import Workers
from ..triage.classifier import Standing
from ..triage.rerun import decoded, replay_stored
from .events import Found, Listener, Note, Summary, TargetState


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
    standing: Standing,
    workers: Workers,
    summary: Summary,
    listen: Listener,
    *,
    record: bool = False,
) -> None:
    """With `record`, each corpus file is updated with what this release did."""
    cases = {path: decoded(path, item) for path, item in stored.items()}
    for path, item in stored.items():
        before = workers.cpu_seconds()
        result = replay_stored(item, workers, standing.options)
        if result.skipped or result.release is None:
            listen(Note(f"skipped  {item.id}: {result.skipped}"))
            continue
        state = summary.targets.setdefault(item.target, TargetState(item.target, result.release))
        state.tally.cases += 1
        for verdict in result.verdicts:
            state.tally.count(verdict)
        expected = isinstance(item, Entry) and item.expected_to_fail(result.release)
        if failure := result.failure:
            target = targets.every()[item.target]
            case = target.configure(cases[path], standing.options)
            if isinstance(item, Entry):
                status = standing.settle(item.id, target, case, "known" if expected or record else "regressed")
            else:
                status = standing.status(item.id, target, case, workers.get(target.system))
            found = Found(item.id, item.target, failure.kind, tuple(item.subject), status, path, item.private)
            summary.findings[str(path)] = found
            summary.defect_fails |= status != "preexisting" if isinstance(item, Finding) else status in NEWS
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
