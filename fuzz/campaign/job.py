"""One job: a process that draws cases, judges them, and sees each failure through to a finding."""

import contextlib
import itertools
import random
import signal
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

from hypothesis.strategies import SearchStrategy

from ..client import Abandoned, Worker, Workers
from ..errors import FencepostError, explain
from ..findings.signature import Signature
from ..findings.store import Store
from ..observation import Request
from ..target import Target
from ..verdicts import Failure, Verdict, last_line
from ..worker.process import die_with
from . import draws
from .batching import observe_together
from .events import Found, Tally
from .ledger import Seen, rank
from .plan import Clock, Plan, Slice
from .shrinking import Shrinker
from .triage import Triage

_DRY_DRAWS = 2000  # So many repeats in a row mean that the strategy has nothing more to give.


@dataclass(frozen=True)
class Ask:
    """A call of a `Ledger` method."""

    method: str
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Done:
    """The end of a slice, and the request for the next."""

    work: Slice
    tally: Tally
    error: str | None = None
    fatal: bool = False  # The error is not this target's alone.


class Job:
    def __init__(self, plan: Plan, clock: Clock, seen: Seen, line: Connection) -> None:
        self._plan, self._clock, self._seen, self._line = plan, clock, seen, line
        self._targets = {target.name: target for target in plan.targets}
        self._give_up = clock.search_over
        self._workers = Workers(plan.environment, lambda: self._give_up())
        self._triage = Triage(Store(plan.out), list(plan.corpus.values()), plan.blind, clock.all_over, plan.options)
        self._sources: dict[str, tuple[SearchStrategy[Any], draws.Drawer[Any]]] = {}

    def serve(self, coordinator: int) -> None:
        die_with(coordinator)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._clock.stop())  # Not SIG_IGN, which child processes would inherit.
        with self._workers, draws.keep_working_folder_clean(), contextlib.suppress(EOFError, BrokenPipeError):
            while work := self._line.recv():
                self._line.send(self._attempt(work))

    def _attempt(self, work: Slice) -> Done:
        tally, before, error, fatal = Tally(), self._workers.cpu_seconds(), None, False
        try:
            target = self._targets[work.target]
            worker = self._workers.get(target.system)
            (self._replay if work.entry else self._search)(target, worker, work, tally)
        except Abandoned:
            pass
        except FencepostError as problem:
            error = str(problem)
        except OSError as problem:
            error, fatal = f"cannot save to {self._plan.out}: {explain(problem)}", True
        except Exception as problem:
            where = traceback.extract_tb(problem.__traceback__)[-1]
            error = f"internal error: {last_line(repr(problem))} at {where.filename}:{where.lineno}"
        tally.cpu_seconds = max(0.0, self._workers.cpu_seconds() - before)
        return Done(work, tally, error, fatal)

    def _ask(self, method: str, *arguments: object) -> Any:
        self._line.send(Ask(method, arguments))
        return self._line.recv()

    def _source(self, target: Target[Any], worker: Worker) -> tuple[SearchStrategy[Any], draws.Drawer[Any]]:
        if target.name not in self._sources:
            strategy = target.strategy(worker.facts, self._plan.options)
            self._sources[target.name] = strategy, draws.Drawer(strategy)
        return self._sources[target.name]

    def _fresh(self, target: Target[Any], worker: Worker, work: Slice) -> Iterator[tuple[Any, Request, bytes]]:
        """Cases that no job has seen, each with its request and the bytes that it was drawn from."""
        drawer, source, dry = self._source(target, worker)[1], random.Random(work.seed), 0
        while dry < _DRY_DRAWS and not self._clock.search_over():
            buffer = source.randbytes(draws.BUFFER_BYTES)
            case = drawer.draw(buffer)
            if case is None or not self._seen.add((request := target.render(case)).digest):
                dry += 1
                continue
            dry = 0
            yield case, request, buffer

    def _search(self, target: Target[Any], worker: Worker, work: Slice, tally: Tally) -> None:
        fresh = itertools.islice(self._fresh(target, worker, work), work.count)
        while group := list(itertools.islice(fresh, target.group)):
            observations = observe_together(worker, [request for _, request, _ in group])
            for (case, request, buffer), observation in zip(group, observations, strict=True):
                if len(group) > 1 and self._clock.search_over():
                    return
                verdicts = target.judge(case, observation)
                tally.cases += 1
                for verdict, digest in zip(verdicts, request.digests, strict=True):
                    if self._seen.add(digest):
                        for suggestion in target.suggested(case, verdict.failure) if verdict.failure else ():
                            self._follow(target, worker, suggestion, tally)
                        tally.count(self._pursue(target, worker, case, verdict, buffer))

    def _follow(self, target: Target[Any], worker: Worker, case: Any, tally: Tally) -> None:
        request = target.render(case)
        for verdict, digest in zip(target.judge(case, worker.observe(request)), request.digests, strict=True):
            if self._seen.add(digest):
                tally.count(self._pursue(target, worker, case, replace(verdict, counts=frozenset()), None))

    def _replay(self, target: Target[Any], worker: Worker, work: Slice, tally: Tally) -> None:
        """Like shrinking, this is not counted among the cases."""
        assert work.entry is not None
        entry, case = work.entry, target.configure(target.decode(work.entry.case), self._plan.options)
        if target.lacks(worker.facts, target.settings(case)):
            return
        for each in (case, *target.neighbours(case)):
            for verdict in target.judge(each, worker.observe(target.render(each))):
                if verdict.failure and each is case:
                    with self._finishing():  # Shrunk and named already.
                        self._ask("shrank_to", verdict.failure.bucket)
                        self._save(target, worker, case, verdict.failure, entry.signature)
                    return
                self._pursue(target, worker, each, verdict, None)

    @contextlib.contextmanager
    def _finishing(self) -> Iterator[None]:
        """Work on a failure goes on for a while after the search has ended."""
        self._give_up = self._clock.all_over
        try:
            yield
        finally:
            self._give_up = self._clock.search_over

    def _pursue(
        self, target: Target[Any], worker: Worker, case: Any, verdict: Verdict, buffer: bytes | None
    ) -> Verdict:
        """The verdict to count: a failure that does not hold up is no finding."""
        if verdict.failure is None or not self._ask("due", verdict.failure.bucket):
            return verdict
        with self._finishing():
            worker.refresh()
            shrinker = Shrinker(target, worker, case, verdict.failure, self._clock.shrinking_over)
            if not shrinker.check(case):
                return Verdict("inconclusive", f"{verdict.failure.kind} that a fresh worker did not repeat")
            if target.signs_early and self._ask("is_claimed", shrinker.signature().id):
                return verdict
            shrinker.by_structure()
            found = rank(shrinker.failure.kind, target.size(shrinker.case))
            if (
                buffer
                and not target.is_tiny(shrinker.case)
                and self._ask("wants_full_shrink", shrinker.signature().id, found)
            ):
                shrinker.by_choices(self._source(target, worker)[0], buffer)
            # Under its first name too: shrinking may have swapped the subject for one of its kin.
            how, core = shrinker.failure.bucket
            self._ask("shrank_to", (how, core if core <= verdict.failure.bucket[1] else verdict.failure.bucket[1]))
            if not self._save(target, worker, shrinker.case, shrinker.failure, shrinker.signature()):
                return Verdict("inconclusive", f"{verdict.failure.kind} that its reproducer did not show")
        return verdict

    def _save(self, target: Target[Any], worker: Worker, case: Any, failure: Failure, signature: Signature) -> bool:
        place = rank(failure.kind, target.size(case))
        if not self._ask("claim", signature.id, place):
            return True
        found: Found | None = self._triage.save(target, worker, case, failure, signature)
        if found:
            self._line.send(found)
        self._ask("settle", signature.id, place, found is not None)
        return found is not None
