"""From settings to a finished run, on this machine or on a cluster."""

import contextlib
import os
import secrets
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from .. import targets
from ..campaign.events import Listener, Note, Summary
from ..campaign.history import Recorder
from ..campaign.plan import Plan
from ..campaign.run import run
from ..config import options
from ..config.settings import Settings
from ..errors import BadInput, HarnessError
from ..findings import corpus
from ..findings.store import Store
from ..verdicts import Kind

DEFAULT_TIME = "1m"


def seconds_of(settings: Settings) -> float | None:
    return (
        None if settings.cases else options.duration(DEFAULT_TIME if settings.time is None else settings.time, "--time")
    )


def search_folder(settings: Settings) -> Path | None:
    return None if settings.no_corpus else Path(settings.search or Path(settings.out) / ".search")


def _cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_here(settings: Settings, summary: Summary, listen: Listener, claimed: Mapping[str, Kind] = {}) -> None:
    def say(text: str) -> None:
        listen(Note(text))

    covered = not settings.no_coverage and (not settings.cases or settings.engine == "atheris")
    plan = Plan(
        targets=targets.select(settings.targets),
        seconds=seconds_of(settings),
        corpus=corpus.overlay(settings.corpora),
        environment=replace(settings.started(say), coverage=covered),
        baseline=settings.started_baseline(say),
        out=Path(settings.out),
        seed=summary.seed or 0,
        cases=settings.cases,
        jobs=settings.jobs or _cpus(),
        blind=settings.no_corpus,
        options=settings.options,
        skip_missing=not settings.targets,
        engine=settings.engine,
        search=search_folder(settings),
        shares=settings.shares,
        muted=settings.mute,
        claimed=claimed,
    )
    run(plan, summary, listen)


def launch(settings: Settings, summary: Summary, listen: Listener) -> None:
    """However it ends, a run that got as far as its targets leaves its summary in the output folder."""
    summary.seed = secrets.randbelow(2**32) if settings.seed is None else settings.seed
    recorder = Recorder(Path(settings.out), summary, listen)
    try:
        if settings.cluster is None:
            run_here(settings, summary, recorder)
        else:
            _run_on_cluster(settings, summary, recorder)
    except HarnessError as error:
        summary.error = str(error)
        with contextlib.suppress(HarnessError):
            recorder.save()
        raise
    try:
        recorder.save()
    except HarnessError as error:
        summary.error, summary.complete = summary.error or str(error), False


def _run_on_cluster(settings: Settings, summary: Summary, listen: Listener) -> None:
    if (seconds := seconds_of(settings)) is None:
        raise BadInput("--cluster sends shards of so much time, so give --time and not --cases")
    try:
        from ..cluster.driver import Driver
    except ImportError as error:
        raise BadInput(f"--cluster needs Dask: install fencepost[cluster] ({error})") from None
    targets.select(settings.targets)
    (store := Store(Path(settings.out))).open()
    Driver(settings, seconds, store, search_folder(settings), summary, listen).run()
