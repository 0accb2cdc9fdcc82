"""Running one stored case again. This runs the Case, never `repro.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from .. import targets
from ..errors import BadInput, explain
from ..findings.corpus import Entry
from ..findings.finding import Finding, Trigger
from ..findings.kept import KeptCase
from ..observation import Observation, Request, adapter_traceback
from ..reproducer import PATIENCE
from ..runner.client import Unavailable, Worker, Workers
from ..target import Target
from ..verdicts import Failure, Verdict, worst

StoredCase: TypeAlias = Entry | Finding | KeptCase


@dataclass(frozen=True)
class Rerun:
    verdicts: Sequence[Verdict] = ()
    release: str | None = None
    case: Any = None  # as it was run
    skipped: str | None = None  # why it says nothing here
    adapter_traceback: str | None = None

    @property
    def verdict(self) -> Verdict:
        return worst(self.verdicts) if self.verdicts else Verdict("inconclusive", self.skipped or "")

    @property
    def failure(self) -> Failure | None:
        return self.verdict.failure


def decoded(path: Path, stored: StoredCase) -> Any:
    """The stored case; None if its target is not installed."""
    target = targets.every().get(stored.target)
    if target is None:
        return None
    try:
        return target.decode(stored.case)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not a valid case for {stored.target}: {explain(error)}") from None


def rerun(target: Target[Any], case: Any, worker: Worker, vector_bits: int | None = None) -> Rerun:
    """In a fresh process. A case that needs another CPU's `vector_bits` may still fail here, but cannot pass."""
    if reason := target.lacks(worker.facts, target.settings(case)):
        return Rerun(release=worker.release, skipped=reason)
    fitted = case if vector_bits is None else target.with_vector_bits(case, vector_bits, worker.facts)
    if fitted is not None:
        case = fitted
    observation = _observe_patiently(worker, target.render(case))
    result = Rerun(target.judge(case, observation), worker.release, case, None, adapter_traceback(observation))
    if fitted is None and result.verdict.result == "pass":
        return Rerun(release=worker.release, skipped=f"not shown on this CPU: it needs {vector_bits}-bit vectors")
    return result


def _observe_patiently(worker: Worker, request: Request) -> Observation:
    """A step that runs out of time gets a second, longer try, since the machine may only have stalled."""
    worker.refresh()
    observation = worker.observe(request)
    if any(outcome.status == "timed-out" for build in observation for outcome in build.outcomes):
        worker.refresh()
        observation = worker.observe(request, haste=1 / PATIENCE)
    return observation


def replay_case(stored: StoredCase, worker: Worker, options: Mapping[str, str] = {}) -> Rerun:
    target = targets.every().get(stored.target)
    if target is None:
        return _without_target(stored)
    case = target.configure(target.decode(stored.case), options)
    return rerun(target, case, worker, None if isinstance(stored, KeptCase) else stored.vector_bits)


def replay_stored(stored: StoredCase, workers: Workers, options: Mapping[str, str]) -> Rerun:
    """As `replay_case`, but a missing system is a reason to skip."""
    target = targets.every().get(stored.target)
    if target is None:
        return _without_target(stored)
    try:
        return replay_case(stored, workers.get(target.system), options)
    except Unavailable as error:
        return Rerun(skipped=f"{error}; {target.system.install}")


def replay_trigger(record: Finding, trigger: Trigger, workers: Workers, options: Mapping[str, str]) -> Rerun:
    """Only the input set that failed counts. A trigger is not shrunk, so its others may show other defects."""
    result = replay_stored(record.with_case_of(trigger), workers, options)
    return replace(result, verdicts=result.verdicts[trigger.input_set :][:1])


def _without_target(stored: StoredCase) -> Rerun:
    return Rerun(skipped=f"no target named {stored.target} is installed")
