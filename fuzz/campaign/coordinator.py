"""The process that starts a run's jobs, hands out work, holds the claims and gathers the results."""

import multiprocessing
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from ..errors import explain
from ..findings.status import Found
from ..search.coverage import Coverage
from ..search.seen import Seen
from ..target import Target
from ..triage.claims import Claims, ClaimsCall
from ..triage.harness_errors import CaseError
from .clock import Clock
from .events import Note, Progress, Reporter
from .job import Job
from .plan import Plan
from .schedule import Schedule
from .slices import Done

_TICK = 0.2
_SAVE_SECONDS = 60
_EXIT_SECONDS = 5  # for a job that has been told that there is no more work


class Coordinator:
    def __init__(self, plan: Plan, targets: Sequence[Target[Any]], clock: Clock, reporter: Reporter) -> None:
        self._plan = plan
        self._clock = clock
        self._reporter = reporter
        self._summary = reporter.summary
        self._schedule = Schedule(plan, targets, reporter.say)
        self._claims = Claims(plan.claimed)
        self._systems = {target.system.name for target in targets}
        self._jobs: dict[Connection, BaseProcess] = {}
        self._busy: list[Connection] = []

    def run(self) -> None:
        try:
            self._start_jobs()
            self._serve_jobs()
        finally:
            for line, job in self._jobs.items():
                job.join(0 if line in self._busy else _EXIT_SECONDS)
                job.kill()
                job.join()
                line.close()
        self._summary.unreplayed = self._schedule.unreplayed
        self._summary.sample(self._clock.elapsed(), last=True)
        self._save_search_corpus()
        for name, pool in self._schedule.pools.items():
            if pool.unfit:
                self._reporter.say(f"{name}: dropped {pool.unfit} cases of the search corpus that it no longer draws")

    def _start_jobs(self) -> None:
        context = multiprocessing.get_context("fork")
        seen = Seen()
        coverage = Coverage(self._systems)
        for _ in range(self._plan.jobs):
            ours, theirs = context.Pipe()
            job = Job(self._plan, self._clock, seen, coverage, theirs)
            process = context.Process(target=job.serve, args=(os.getpid(),))
            process.start()
            theirs.close()
            self._jobs[ours] = process
            self._busy.append(ours)
            self._assign(ours)

    def _serve_jobs(self) -> None:
        next_tick = 0.0
        next_save = time.monotonic() + _SAVE_SECONDS
        while self._busy:
            for line in wait(self._busy, _TICK):
                assert isinstance(line, Connection)
                try:
                    self._handle(line.recv(), line)
                except (EOFError, ConnectionError):
                    self._lose(line)
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + _TICK
                self._reporter.listen(self._progress())
            if time.monotonic() >= next_save:
                next_save = time.monotonic() + _SAVE_SECONDS
                self._save_search_corpus()

    def _handle(self, message: ClaimsCall | Found | CaseError | Note | Done, line: Connection) -> None:
        match message:
            case ClaimsCall(method, arguments):
                line.send(method(self._claims, *arguments))
            case Found():
                cpu_seconds = self._summary.total.cpu_seconds + (message.cpu_seconds or 0)
                self._reporter.found(replace(message, cpu_seconds=round(cpu_seconds, 2)))
            case CaseError():
                self._reporter.case_error(message)
            case Note(text, is_warning=True):
                self._reporter.warn(text)
            case Note(text):
                self._reporter.say(text)
            case Done():
                self._finish(message, line)

    def _finish(self, done: Done, line: Connection) -> None:
        self._summary.targets[done.work.target].tally.add(done.tally)
        self._summary.recheck(done.rechecked)
        if done.tally.cases:
            self._claims.searched()
        self._summary.sample(self._clock.elapsed())
        if done.error and done.fatal:
            self._stop(done.error)
        elif done.error:
            # It takes the place of a harness error on one case, which has been told already and stopped nothing.
            self._summary.targets[done.work.target].error = done.error
        self._schedule.finish(done, line.fileno())
        self._assign(line)

    def _assign(self, line: Connection) -> None:
        work = None if self._clock.search_is_over() else self._schedule.next(line.fileno())
        line.send(work)
        if work is None:
            self._busy.remove(line)

    def _lose(self, line: Connection) -> None:
        self._busy.remove(line)
        self._jobs[line].join(1)
        self._stop(f"a job ended unexpectedly, with status {self._jobs[line].exitcode}")

    def _stop(self, error: str) -> None:
        self._summary.fail(error)
        self._clock.stop()

    def _save_search_corpus(self) -> None:
        try:
            for pool in self._schedule.pools.values():
                pool.save()
        except OSError as error:
            self._stop(f"cannot save to {self._plan.search}: {explain(error)}")

    def _progress(self) -> Progress:
        elapsed = self._clock.elapsed()
        fraction = 0.0
        if self._plan.cases:
            states = self._summary.targets.values()
            fraction = sum(state.tally.cases for state in states) / (self._plan.cases * len(states))
        elif self._plan.seconds:
            fraction = elapsed / self._plan.seconds
        return Progress(self._summary, elapsed, min(fraction, 1.0))
