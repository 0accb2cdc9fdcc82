"""A campaign: the coordinator that starts the jobs, hands out work and gathers results."""

import contextlib
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from ..errors import BadInput, HarnessError, explain
from ..findings.store import Store
from ..runner.client import Abandoned, Unavailable, Worker, Workers
from ..runner.environment import Environment
from ..search import libfuzzer
from ..search.coverage import Coverage
from ..target import Target
from ..triage.claims import Ledger, Seen
from ..triage.pipeline import Ask
from ..triage.rerun import decoded
from .events import Event, Found, Listener, Note, Progress, Summary, TargetState
from .job import Done, Job
from .plan import Clock, Plan
from .schedule import Schedule

_TICK = 0.2
_SAVE_SECONDS = 60


def run(plan: Plan, summary: Summary, listen: Listener) -> None:
    """Fills `summary` as it goes, so that the caller has it however the run ends."""
    Store(plan.out).open()
    listen = _without_repeats(listen)
    names = {target.name for target in plan.targets}
    for path, entry in plan.corpus.items():
        if entry.target in names and not plan.blind:
            decoded(path, entry)
    plan, clock = _with_engines(plan, listen), Clock(plan.seconds)

    def interrupt(number: int) -> None:
        if summary.interrupted_by:
            raise KeyboardInterrupt  # The second one does not wait.
        summary.interrupted_by = number
        clock.stop()

    with on_signals(interrupt), contextlib.suppress(Abandoned, KeyboardInterrupt):
        targets = _load(plan, clock, summary, listen)
        if plan.baseline and targets:
            _require_baseline(plan.baseline, targets)
        _Coordinator(plan, targets, clock, summary, listen).run()
        for state in summary.targets.values() if not summary.interrupted_by and not summary.error else ():
            state.require_judgement()
        for label in {state.must_count for state in summary.targets.values()} if not summary.interrupted_by else ():
            if label and not any(state.tally.counts[label] for state in summary.targets.values()):
                summary.error = summary.error or f"there were no {label}, so nothing was learned about it"
        summary.complete = not summary.interrupted_by and not summary.error


def _without_repeats(listen: Listener) -> Listener:
    """Each job has its own workers, and they all have the same to say."""
    said: set[Note] = set()

    def once(event: Event) -> None:
        if isinstance(event, Note):
            if event in said:
                return
            said.add(event)
        listen(event)

    return once


@contextlib.contextmanager
def on_signals(handle: Callable[[int], None]) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda number, _: handle(number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def _with_engines(plan: Plan, listen: Listener) -> Plan:
    if (reason := libfuzzer.missing()) and any(plan.engine_of(each) == "atheris" for each in plan.targets):
        if plan.engine:
            raise BadInput(f"--engine atheris cannot run: {reason}")
        listen(Note(f"the search is unguided: {reason}"))
        return replace(plan, engine="hypothesis")
    return plan


def _load(plan: Plan, clock: Clock, summary: Summary, listen: Listener) -> list[Target[Any]]:
    """The targets whose system loads."""
    loaded, missing = [], []
    with Workers(plan.environment, lambda: bool(summary.interrupted_by), lambda text: listen(Note(text))) as workers:
        for target in plan.targets:
            state = TargetState(target.name, inventory=target.inventory(), must_count=target.must_count(plan.options))
            state.engine = plan.engine_of(target)
            try:
                worker = workers.get(target.system)
                state.release, state.error = worker.facts["release"], target.lacks(worker.facts, plan.options)
                clock.postpone(worker.server.scan_seconds)  # It is cached, like an install.
                worker.server.scan_seconds = 0.0
            except Unavailable as error:
                state.error = f"{error}; {target.system.install}"
            if state.error and plan.skip_missing:
                missing.append(state)
                continue
            summary.targets[target.name] = state
            loaded += [] if state.error else [target]
    if missing and not loaded:
        raise HarnessError(f"no target can run: {missing[0].error}")
    if missing:
        listen(Note(f"not available here: {', '.join(state.name for state in missing)} (see `fencepost targets`)"))
    if loaded:
        names = ", ".join(f"{target.name} {summary.targets[target.name].release}" for target in loaded)
        listen(Note(f"fuzzing {names} with seed {plan.seed} in {plan.jobs} job{'s' * (plan.jobs > 1)}"))
    return loaded


def _require_baseline(baseline: Environment, targets: list[Target[Any]]) -> None:
    """A baseline that has none of the systems is a mistake, and better told now than after the run."""
    problems = []
    for system in dict.fromkeys(each.system for each in targets):
        try:
            return Worker(system, baseline).close()
        except Unavailable as error:
            problems.append(error)
    raise HarnessError(f"the baseline is of no use: {problems[0]}")


class _Coordinator:
    def __init__(
        self, plan: Plan, targets: list[Target[Any]], clock: Clock, summary: Summary, listen: Listener
    ) -> None:
        self._plan, self._clock, self._summary, self._listen = plan, clock, summary, listen
        self._schedule, self._ledger = (
            Schedule(plan, targets, summary, lambda text: listen(Note(text))),
            Ledger(plan.claimed),
        )
        self._systems = [each.system.name for each in targets]
        self._jobs: dict[Connection, BaseProcess] = {}
        self._busy: list[Connection] = []

    def run(self) -> None:
        try:
            self._start_jobs()
            next_tick, next_save = 0.0, time.monotonic() + _SAVE_SECONDS
            while self._busy:
                for line in wait(self._busy, _TICK):
                    assert isinstance(line, Connection)
                    self._handle(line)
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + _TICK
                    self._listen(self._progress())
                if time.monotonic() >= next_save:
                    next_save = time.monotonic() + _SAVE_SECONDS
                    self._save_search()
        finally:
            for line, job in self._jobs.items():
                job.join(0 if line in self._busy else 5)
                job.kill()
                job.join()
                line.close()
        self._summary.sample(self._clock.elapsed(), last=True)
        self._save_search()
        for name, pool in self._schedule.pools.items():
            if pool.unfit:
                self._listen(Note(f"{name}: dropped {pool.unfit} cases of the search corpus that it no longer draws"))

    def _save_search(self) -> None:
        try:
            for pool in self._schedule.pools.values():
                pool.save()
        except OSError as error:
            self._fail(f"cannot save to {self._plan.search}: {explain(error)}")

    def _start_jobs(self) -> None:
        context, shared = multiprocessing.get_context("fork"), (Seen(), Coverage(self._systems))
        for _ in range(self._plan.jobs):
            ours, theirs = context.Pipe()
            job = context.Process(target=Job(self._plan, self._clock, *shared, theirs).serve, args=(os.getpid(),))
            job.start()
            theirs.close()
            self._jobs[ours] = job
            self._busy.append(ours)
            self._assign(ours)

    def _assign(self, line: Connection) -> None:
        work = None if self._clock.search_over() else self._schedule.next(line.fileno())
        line.send(work)
        if work is None:
            self._busy.remove(line)

    def _handle(self, line: Connection) -> None:
        try:
            match line.recv():
                case Ask(method, arguments):
                    line.send(getattr(self._ledger, method)(*arguments))
                case Found() as found:
                    spent = self._summary.total("cpu_seconds") + (found.cpu_seconds or 0)  # The job's is its slice's.
                    if self._summary.record(found := replace(found, cpu_seconds=round(spent, 2))):
                        self._listen(found)
                case Note() as note:
                    self._listen(note)
                case Done() as done:
                    self._schedule.finish(done, line.fileno())
                    self._summary.sample(self._clock.elapsed())
                    if done.fatal:
                        self._fail(done.error)
                    self._assign(line)
        except (EOFError, ConnectionError):
            self._busy.remove(line)
            self._jobs[line].join(1)
            self._fail(f"a job ended unexpectedly, with status {self._jobs[line].exitcode}")

    def _fail(self, error: str | None) -> None:
        self._summary.error = self._summary.error or error
        self._clock.stop()

    def _progress(self) -> Progress:
        plan, elapsed = self._plan, self._clock.elapsed()
        if plan.cases:
            states = self._summary.targets.values()
            fraction = sum(state.tally.cases for state in states) / (plan.cases * len(states))
        else:
            fraction = elapsed / plan.seconds if plan.seconds else 0.0
        return Progress(self._summary, elapsed, min(fraction, 1.0))
