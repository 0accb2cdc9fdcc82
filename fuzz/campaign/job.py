"""One job: a process that draws cases, judges them, and hands each failure to its `Pursuit`."""

import contextlib
import itertools
import random
import signal
import time
import traceback
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from typing import Any

from ..errors import DiskFull, FencepostError, explain
from ..findings.finding import Finding
from ..findings.store import Store
from ..observation import Observation, Request
from ..runner.batching import observe_together
from ..runner.client import Abandoned, Worker, Workers
from ..search import draws
from ..search.choices import Replay, Seed, Tape
from ..search.coverage import Coverage
from ..search.engine import Search
from ..search.libfuzzer import LibFuzzer
from ..target import Target
from ..triage.claims import Seen
from ..triage.classifier import Standing
from ..triage.pipeline import Pursuit
from ..triage.publishing import Triage
from ..triage.rerun import rerun
from ..verdicts import Verdict, last_line
from ..worker.process import die_with
from .events import Note, Tally
from .plan import Clock, Plan, Slice

_DRY_DRAWS = 2000  # So many repeats in a row mean that the strategy has nothing more to give.


@dataclass
class Done:
    """The end of a slice, and the request for the next."""

    work: Slice
    tally: Tally = field(default_factory=Tally)
    error: str | None = None
    fatal: bool = False  # The error is not this target's alone.
    signatures: int = 0  # that were confirmed for the first time
    rechecked: dict[str, bool] = field(default_factory=dict)  # whether the slice's stored case still fails
    kept: list[Seed] = field(default_factory=list)  # for the search corpus
    tried: tuple[Seed, ...] = ()  # the slice's stored seeds, if it got through them
    unfit: int = 0  # how many of those the strategy no longer reads


class Job:
    def __init__(self, plan: Plan, clock: Clock, seen: Seen, coverage: Coverage, line: Connection) -> None:
        self._plan, self._clock, self._seen, self._coverage, self._line = plan, clock, seen, coverage, line
        self._targets = {target.name: target for target in plan.targets}
        self._workers = Workers(plan.environment, lambda: self._pursuit.give_up(), lambda text: line.send(Note(text)))
        standing = Standing(
            plan.corpus.values(),
            blind=plan.blind,
            options=plan.options,
            muted=plan.muted,
            baseline=plan.baseline and self._workers.enter_context(Workers(plan.baseline)),
            say=lambda text: line.send(Note(text)),
        )
        triage = Triage(Store(plan.out), standing, clock.all_over)
        self._pursuit: Pursuit = Pursuit(triage, clock, line, lambda: self._cpu_seconds() - self._spent[0])
        self._searches: dict[str, Search[Any]] = {}
        self._spent = 0.0, 0.0  # CPU time up to the slice in hand, and the workers' part of it

    def serve(self, coordinator: int) -> None:
        die_with(coordinator)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._clock.stop())  # Not SIG_IGN, which child processes would inherit.
        with self._workers, draws.keep_working_folder_clean(), contextlib.suppress(EOFError, BrokenPipeError):
            while work := self._line.recv():
                self._line.send(self._attempt(work))

    def _cpu_seconds(self) -> float:
        guides = (each.guide for each in self._searches.values())
        return self._workers.cpu_seconds() + sum(each.cpu_seconds() for each in guides if each)

    def _attempt(self, work: Slice) -> Done:
        done, self._pursuit.seconds, self._pursuit.signatures = Done(work), 0.0, 0
        try:
            target = self._targets[work.target]
            worker = self._workers.get(target.system)
            try:
                (self._replay if work.entry else self._search)(target, worker, done)
            finally:
                self._coverage.collect(worker, done.tally)
        except Abandoned:
            pass
        except FencepostError as problem:
            done.error, done.fatal = str(problem), isinstance(problem, DiskFull)
        except OSError as problem:
            done.error, done.fatal = f"cannot save to {self._plan.out}: {explain(problem)}", True
        except Exception as problem:
            where = traceback.extract_tb(problem.__traceback__)[-1]
            done.error = f"internal error: {last_line(repr(problem))} at {where.filename}:{where.lineno}"
        done.tally.triage_seconds, done.signatures = self._pursuit.seconds, self._pursuit.signatures
        before, self._spent = self._spent, (self._cpu_seconds(), self._workers.system_seconds())
        done.tally.cpu_seconds, done.tally.system_seconds = (
            max(0.0, now - then) for now, then in zip(self._spent, before, strict=True)
        )
        return done

    def _search_of(self, target: Target[Any], worker: Worker, work: Slice) -> Search[Any]:
        if target.name not in self._searches:
            guide = None
            if self._plan.engine_of(target) == "atheris":
                guide = LibFuzzer(zlib.crc32(work.seed.encode()))
                self._workers.callback(guide.close)
            self._searches[target.name] = Search(target.strategy(worker.facts, self._plan.options), guide)
        return self._searches[target.name]

    def _drawn(self, target: Target[Any], search: Search[Any], done: Done) -> Iterator[tuple[Any, Request, Tape]]:
        """Cases that no job has seen, each with its request and the choices that drew it."""
        for seed in done.work.stored:
            case = search.drawer.draw(tape := Replay(seed.values))
            if case is None or tape.seed != seed:
                done.unfit += 1
            elif self._seen.add((request := target.render(case)).digest):
                yield case, request, tape
        source, dry = random.Random(done.work.seed), 0
        while not done.work.stored and dry < _DRY_DRAWS and not self._clock.search_over():
            case = search.drawer.draw(tape := search.tape(source))
            if case is None or not self._seen.add((request := target.render(case)).digest):
                dry += 1
                continue
            dry = 0
            yield case, request, tape

    def _search(self, target: Target[Any], worker: Worker, done: Done) -> None:
        search, tally = self._search_of(target, worker, done.work), done.tally
        for seed in done.work.shared:
            search.adopt(seed)
        drawn, start = itertools.islice(self._drawn(target, search, done), done.work.count), time.monotonic()
        while some := list(itertools.islice(drawn, max(target.group, target.stride))):
            self._coverage.collect(worker, tally)  # Shrinking reached that.
            drawing = (time.monotonic() - start) / len(some)
            observed = list(self._observed(target, worker, [request for _, request, _ in some], tally))
            for (case, request, tape), (observation, code, seconds) in zip(some, observed, strict=True):
                if target.group > 1 and self._clock.search_over():
                    return
                verdicts, signatures = target.judge(case, observation), self._pursuit.signatures
                tally.cases += 1
                self._learn(target, tape, verdicts, code, drawing + seconds, done)
                for verdict, digest in zip(verdicts, request.digests, strict=True):
                    if self._seen.add(digest):
                        for suggestion in target.suggested(case, verdict.failure) if verdict.failure else ():
                            self._follow(target, worker, suggestion, tally)
                        tally.count(self._pursuit.pursue(target, worker, case, verdict, (search.drawer.strategy, tape)))
                if self._pursuit.signatures > signatures:
                    search.signed(tape)
            start = time.monotonic()
        done.tried = done.work.stored

    def _observed(
        self, target: Target[Any], worker: Worker, requests: list[Request], tally: Tally
    ) -> Iterator[tuple[Observation, int, float]]:
        """Each with the amount of new code that it reached, and its time. A group's code is nobody's."""
        for at in range(0, len(requests), target.group):
            start, group = time.monotonic(), requests[at : at + target.group]
            observations = observe_together(worker, group) if len(group) > 1 else [worker.observe(group[0])]
            code, seconds = self._coverage.collect(worker, tally), time.monotonic() - start
            yield from ((each, code * (len(group) == 1), seconds / len(group)) for each in observations)

    def _learn(
        self, target: Target[Any], tape: Tape, verdicts: list[Verdict], code: int, seconds: float, done: Done
    ) -> None:
        """A failing case is not kept: its mutants would fail alike, and a private one must not reach a shared cache."""
        search, keep = self._searches[target.name], not any(each.failure for each in verdicts)
        classes, news = self._coverage.classes(target.name, frozenset().union(*(x.exercised for x in verdicts)))
        search.learn(tape, classes, news := news + code, seconds, keep=keep)
        done.tally.discoveries += bool(news)
        done.kept += [tape.seed] if news and keep and search.guide else []

    def _follow(self, target: Target[Any], worker: Worker, case: Any, tally: Tally) -> None:
        request = target.render(case)
        for verdict, digest in zip(target.judge(case, worker.observe(request)), request.digests, strict=True):
            if self._seen.add(digest):
                tally.count(self._pursuit.pursue(target, worker, case, replace(verdict, counts=frozenset())))

    def _replay(self, target: Target[Any], worker: Worker, done: Done) -> None:
        """Like shrinking, this is not counted among the cases."""
        entry = done.work.entry
        assert entry is not None
        try:
            case = target.configure(target.decode(entry.case), self._plan.options)
        except (ValueError, RecursionError):  # A finding that someone has edited. The corpus was checked at the start.
            return
        result = rerun(target, case, worker)
        if isinstance(entry, Finding):  # One that showed only sometimes may pass by chance.
            if result.failure or (result.verdict.result == "pass" and entry.evidence.attempts == 1):
                done.rechecked[entry.id] = bool(result.failure)
        elif result.failure:
            done.rechecked[entry.id] = True
            self._pursuit.known(target, worker, case, result.failure, entry.signature)
        elif not result.skipped:
            if result.verdict.result == "pass" and entry.expected_to_fail(worker.facts["release"]):
                done.rechecked[entry.id] = False
            for each in target.neighbours(case):
                for verdict in target.judge(each, worker.observe(target.render(each))):
                    self._pursuit.pursue(target, worker, each, verdict)
