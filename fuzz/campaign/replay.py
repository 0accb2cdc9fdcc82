"""`fencepost replay`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import targets
from ..errors import BadInput, FencepostError
from ..findings import corpus, finding, kept
from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..findings.kept import KeptCase
from ..findings.store import Store
from ..runner.client import Workers
from ..triage.describing import Failing
from ..triage.harness_errors import CaseError, internal_error, worker_error
from ..triage.pipeline import Pipeline
from ..triage.rerun import Rerun, StoredCase, decoded, replay_stored, replay_trigger
from ..verdicts import Failure
from .events import Reporter
from .summary import TargetState


def gather(paths: Sequence[Path]) -> dict[Path, StoredCase]:
    """The findings, corpus files and kept cases that these paths are, or hold. All are read before any is run."""
    stored: dict[Path, StoredCase] = {}
    for path in map(finding.renamed, paths):
        if not path.exists():
            raise BadInput(f"{path}: no such finding or corpus file")
        if record := finding.locate(path):
            stored[record.parent] = finding.load(record)
        elif path.is_dir():
            inside = Store(path).folders() or corpus.files_in(path)
            if not inside:
                raise BadInput(f"{path}: holds no finding and no corpus file")
            stored |= gather(inside)
        elif kept.is_kept_case(path):
            stored[path] = kept.load(path)
        else:
            stored[path] = corpus.load(path)
    return stored


@dataclass
class Replay:
    """With `record`, each corpus file is updated with what this release did."""

    workers: Workers
    pipeline: Pipeline
    options: Mapping[str, str]
    reporter: Reporter
    record: bool = False

    def run(self, cases: Mapping[Path, StoredCase]) -> None:
        summary = self.reporter.summary
        runnable = {}
        for path, stored in cases.items():
            if isinstance(stored, KeptCase) and stored.case is None:
                self.reporter.say(f"skipped  {stored.id}: it has only a traceback, and no case to run")
            else:
                decoded(path, stored)
                runnable[path] = stored
        for path, stored in runnable.items():
            try:
                self._replay(path, stored)
            except FencepostError:
                raise
            except Exception as error:  # The case is on disk already, so there is nothing to keep.
                self.reporter.case_error(CaseError(stored.target, f"{internal_error(error)}, on {path}"))
        if not summary.targets:
            summary.fail("every case was skipped" if cases else "the corpus is empty")
        summary.complete = True

    def _replay(self, path: Path, stored: StoredCase) -> None:
        start = self.workers.cpu_seconds()
        result = replay_stored(stored, self.workers, self.options)
        if isinstance(stored, Finding) and result.verdict.result == "pass":
            stored, result = self._failing_trigger(path, stored) or (stored, result)
        if result.skipped or result.release is None:
            self.reporter.say(f"skipped  {stored.id}: {result.skipped}")
            return
        state = self.reporter.summary.targets.setdefault(stored.target, TargetState(stored.target))
        state.release = result.release
        state.tally.cases += 1
        for verdict in result.verdicts:
            state.tally.count(verdict)
        if result.adapter_traceback:
            self.reporter.case_error(CaseError(stored.target, f"{worker_error(result.adapter_traceback)}, on {path}"))
        if self.record and isinstance(stored, Entry) and result.verdict.is_judged:
            if result.failure:
                updated = stored.showing(result.failure.kind, result.release)
            else:
                updated = stored.recording(result.release, failed=False)
            corpus.save(path, updated)
            if result.failure:
                stored = updated
        if result.failure:
            self._report_failure(path, stored, result, result.failure)
        elif result.verdict.result != "pass":
            self.reporter.say(f"{result.verdict.result}  {stored.id}: {result.verdict.reason}")
        elif isinstance(stored, Entry) and stored.expected_to_fail(result.release):
            self.reporter.say(f"passes   {stored.id}, though the corpus expects it to fail here")
        else:
            self.reporter.say(f"passes   {stored.id}")
        state.tally.cpu_seconds += self.workers.cpu_seconds() - start

    def _failing_trigger(self, path: Path, record: Finding) -> tuple[Finding, Rerun] | None:
        """A fix for a finding's own case may miss another of its triggers."""
        for trigger in record.triggers:
            variant = record.with_case_of(trigger)
            decoded(path, variant)
            result = replay_trigger(record, trigger, self.workers, self.options)
            if result.failure:
                self.reporter.say(f"{record.id}: its own case passes, but another of its triggers does not")
                return variant, result
        return None

    def _report_failure(self, path: Path, stored: StoredCase, result: Rerun, failure: Failure) -> None:
        summary = self.reporter.summary
        if isinstance(stored, KeptCase):  # It was never signed, so it has no status.
            summary.defect_fails = True
        else:
            target = targets.every()[stored.target]
            failing = Failing(target, self.workers.get(target.system), result.case, failure)
            found = self.pipeline.from_replay(failing, stored, path)
            summary.findings[str(path)] = found  # By path, since several files may have one ID.
            summary.weigh(found, any_defect=isinstance(stored, Finding))
        self.reporter.say(f"fails    {stored.id}: expected {failure.expected}; observed {failure.observed}")
