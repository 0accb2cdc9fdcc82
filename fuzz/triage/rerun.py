"""Running one stored case again. This runs the Case, never `repro.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import targets
from ..errors import BadInput, explain
from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..runner.client import Unavailable, Worker, Workers
from ..target import Target
from ..verdicts import Failure, Verdict, worst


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
    return rerun(target, target.configure(target.decode(stored.case), options or {}), worker)


def rerun(target: Target[Any], case: Any, worker: Worker) -> Replayed:
    release = worker.facts["release"]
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
