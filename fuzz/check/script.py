"""`fencepost check script.py`: as a command, and as a function for tests."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..campaign.events import Reporter
from ..campaign.summary import TargetState
from ..config import options
from ..config.assembly import classifier_of, pipeline_of
from ..config.settings import Settings
from ..errors import BadInput, HarnessError
from ..runner.client import Unavailable, Worker, Workers
from ..targets.triton.launches.target import LAUNCH_TARGET
from ..verdicts import Failure
from ..worker.launch_devices import DEVICES
from .launched import Launched
from .session import Session
from .up_to import MOST_ELEMENTS, Grown, UpTo

ARCHITECTURES = tuple(DEVICES)


@dataclass(frozen=True)
class ScriptReport:
    """Each failure has a `kind`, a `blame` ("input" for the kernel's own, or "system"), `expected` and `observed`."""

    launches: tuple[Launched, ...]
    failures: tuple[Failure, ...]
    grown: tuple[Grown, ...] = ()  # one for each compiled kernel, if `up_to` was given

    @property
    def clean(self) -> bool:
        """Whether every launch was judged, and passed, and all that `up_to` asks was proved."""
        has_passed = all(launch.verdict.result == "pass" for launch in self.launches)
        return has_passed and all(kernel.verdict.result == "pass" for kernel in self.grown)


def check_script(
    script: str | os.PathLike[str],
    arguments: Sequence[str] = (),
    *,
    python: str | None = None,
    requirements: Sequence[str] = (),
    arch: int | str = 80,
    blocks: int | None = None,
    up_to: int | None = None,
) -> ScriptReport:
    """Run a script, or a file of tests, with no GPU and judge each launch. Nothing is saved.

    Raises `BadInput` if the script fails by itself, and `HarnessError` if it launches nothing or Triton is missing.
    """
    if arch not in ARCHITECTURES or (blocks is not None and blocks < 1):
        raise BadInput(f"arch must be one of {ARCHITECTURES}, and blocks positive")
    if up_to is not None and not 1 <= up_to <= MOST_ELEMENTS:
        raise BadInput(f"up_to must be from 1 to {MOST_ELEMENTS:,}")
    path = Path(script)
    _require_file(path)
    with Workers(options.environment(python=python, requirements=requirements)) as workers:
        session = Session(_worker(workers), lambda text: None, arch=arch, blocks=blocks)
        larger = UpTo(session, up_to) if up_to else None
        session.run(path, arguments)
    _require_good_ending(path, session)
    return ScriptReport(
        tuple(session.launches), tuple(session.failures.values()), tuple(larger.answers if larger else ())
    )


def saving_session(
    arch: int | str, blocks: int | None, settings: Settings, workers: Workers, reporter: Reporter
) -> Session:
    """One that confirms and stores its findings, and enters them in the reporter's summary."""
    worker = _worker(workers)
    pipeline = pipeline_of(settings, classifier_of(settings, workers, reporter), reporter)
    # The line on each launch already says what was found.
    pipeline.announce = replace(reporter, listen=lambda event: None).found
    return Session(worker, reporter.say, pipeline, arch, blocks)


def check_and_save(
    script: Path,
    arguments: Sequence[str],
    arch: int | str,
    blocks: int | None,
    up_to: int | None,
    settings: Settings,
    reporter: Reporter,
) -> list[str]:
    """The same for the command, which stores its findings. Returns what was not judged."""
    _require_file(script)
    with Workers(settings.installed(reporter.say)) as workers:
        session = saving_session(arch, blocks, settings, workers, reporter)
        assert session.pipeline is not None
        session.pipeline.store.open()
        state = TargetState(LAUNCH_TARGET.name, session.worker.release)
        reporter.summary.targets[state.name] = state
        larger = UpTo(session, up_to) if up_to else None
        start = workers.cpu_seconds()
        try:
            session.run(script, arguments)
        finally:
            state.tally.cpu_seconds = workers.cpu_seconds() - start
            state.tally.cases = len(session.launches)
            state.tally.counts.update(session.extent.counts)
            for launch in session.launches:
                state.tally.count(launch.verdict)
            for answer in larger.answers if larger else ():
                state.tally.count(answer.verdict)
            if session.launches:
                reporter.summary.extent = f"{session.extent}; {larger}" if larger else str(session.extent)
    _require_good_ending(script, session)
    reporter.summary.conclude()
    return [*session.extent.gaps, *(larger.gaps if larger else ())]


def _require_file(script: Path) -> None:
    if not script.is_file():
        raise BadInput(f"{script}: no such file")


def _worker(workers: Workers) -> Worker:
    try:
        return workers.get(LAUNCH_TARGET.system)
    except Unavailable as error:
        raise HarnessError(f"{error}; {LAUNCH_TARGET.system.install}") from None


def _require_good_ending(script: Path, session: Session) -> None:
    """A script may well fail after a launch that was wrong, and the finding is then the news."""
    if session.failures:
        return
    if session.ending and session.incomplete:
        raise HarnessError(f"{script} ended with {session.ending}, perhaps because a launch left incomplete outputs")
    if session.missing_module:
        raise BadInput(f"{script} cannot import {session.missing_module}: name a Python that has it with --python")
    if session.ending:
        raise BadInput(f"{script} ended with {session.ending}")
    if not session.launches:
        raise HarnessError(f"{script} launched no Triton kernel")
