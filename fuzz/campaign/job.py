"""One job: a process that takes slices of work, with its own workers and its own pipeline."""

import contextlib
import gc
import signal
import zlib
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from ..errors import FatalError, FencepostError
from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..findings.status import Found
from ..findings.store import Store
from ..runner.client import Abandoned, Worker, Workers
from ..search import draws
from ..search.coverage import Coverage
from ..search.engine import Search
from ..search.libfuzzer import LibFuzzer
from ..search.seen import Seen
from ..target import Target
from ..triage.claims import RemoteClaims
from ..triage.classifier import Classifier
from ..triage.describing import Failing
from ..triage.harness_errors import HarnessErrors, internal_error
from ..triage.pipeline import Drawn, Pipeline
from ..triage.recognition import Recogniser, recogniser_of
from ..triage.rerun import replay_trigger, rerun
from ..verdicts import Verdict
from ..worker.process import die_with
from .clock import STOP_SIGNALS, Clock
from .events import Note
from .plan import Plan
from .searching import SearchSlice, take_coverage
from .slices import Done, Slice

_YOUNG_OBJECTS = 20_000  # Python's 700 would walk the cases of a slice again and again, and they hold few cycles.


class Job:
    def __init__(self, plan: Plan, clock: Clock, seen: Seen, coverage: Coverage, coordinator: Connection) -> None:
        self._plan = plan
        self._clock = clock
        self._seen = seen
        self._coverage = coverage
        self._coordinator = coordinator
        self._targets = {target.name: target for target in plan.targets}
        self._searches: dict[str, Search[Any]] = {}
        self._workers = Workers(
            plan.environment,
            self._should_give_up,
            self._say,
            lambda text: coordinator.send(Note(text, is_warning=True)),
        )
        self._errors = HarnessErrors(plan.out, coordinator.send)
        store = Store(plan.out, all_triggers=plan.all_triggers)
        classifier = Classifier(
            plan.corpus.values(),
            blind=plan.blind,
            options=plan.options,
            muted=plan.muted,
            private=plan.private,
            baseline=self._workers.enter_context(Workers(plan.baseline)) if plan.baseline else None,
            say=self._say,
        )
        self._pipeline = Pipeline(
            store,
            classifier,
            self._errors,
            self._announce,
            RemoteClaims(coordinator),
            clock.shrinking_is_over,
            clock.all_is_over,
            Recogniser() if plan.blind else recogniser_of(classifier.catalogue, store, plan.options),
        )
        self._is_triaging = False
        self._triage_seconds = 0.0  # in the slice in hand
        self._cpu_before_slice = 0.0
        self._system_cpu_before_slice = 0.0

    def serve(self, coordinator_pid: int) -> None:
        die_with(coordinator_pid)
        gc.set_threshold(_YOUNG_OBJECTS)
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: self._clock.stop())  # Not SIG_IGN, which child processes would inherit.
        with self._workers, draws.keep_working_folder_clean(), contextlib.suppress(EOFError, BrokenPipeError):
            while work := self._coordinator.recv():
                self._coordinator.send(self._work_on(work))

    def _work_on(self, work: Slice) -> Done:
        done = Done(work)
        self._triage_seconds = 0.0
        self._pipeline.first_findings = 0
        try:
            self._fill(done)
        except Abandoned:
            done.was_cut_short = True
        except FencepostError as error:
            done.error = str(error)
            done.fatal = isinstance(error, FatalError)
        except Exception as error:  # Outside any one case, as in making the strategy.
            done.error = internal_error(error)
        done.first_findings = self._pipeline.first_findings
        done.tally.triage_seconds = self._triage_seconds
        self._charge_cpu(done)
        return done

    def _fill(self, done: Done) -> None:
        target = self._targets[done.work.target]
        worker = self._workers.get(target.system)
        try:
            if done.work.entry:
                self._recheck(target, worker, done.work.entry, done)
            else:
                SearchSlice(
                    target=target,
                    worker=worker,
                    search=self._search_of(target, worker, done.work),
                    done=done,
                    seen=self._seen,
                    coverage=self._coverage,
                    errors=self._errors,
                    triage=self._triage,
                    first_findings=lambda: self._pipeline.first_findings,
                    is_over=self._clock.search_is_over,
                ).run()
        finally:
            take_coverage(self._coverage, worker, done.tally)

    def _search_of(self, target: Target[Any], worker: Worker, work: Slice) -> Search[Any]:
        if target.name not in self._searches:
            guide = None
            if self._plan.engine_of(target) == "atheris":
                guide = LibFuzzer(zlib.crc32(work.seed.encode()))
                self._workers.callback(guide.close)
            facts = worker.facts_for(target)
            if picked := self._plan.picked.get(target.name):
                strategy = target.strategy_for(picked.names, facts, self._plan.options)
            else:
                strategy = target.strategy(facts, self._plan.options)
            self._searches[target.name] = Search(strategy, guide)
            gc.freeze()  # A strategy may hold a whole survey, which every full collection would walk.
        return self._searches[target.name]

    def _recheck(self, target: Target[Any], worker: Worker, stored: Entry | Finding, done: Done) -> None:
        """Like shrinking, this is not counted among the cases."""
        try:
            case = target.configure(target.decode(stored.case), self._plan.options)
        except (ValueError, RecursionError):  # A finding that someone has edited. The corpus was checked at the start.
            return
        with self._errors.guard(target, case) as guard:
            result = rerun(target, case, worker, stored.vector_bits)
            guard.check_adapter(result.adapter_traceback)
            passes = result.verdict.result == "pass"
            if result.failure:
                done.rechecked[stored.id] = True
                with self._triaging():
                    self._pipeline.from_stored(Failing(target, worker, case, result.failure), stored)
            elif isinstance(stored, Finding):
                # One that showed only sometimes may pass by chance.
                if passes and stored.evidence.reproduced == stored.evidence.attempts:
                    done.rechecked[stored.id] = False
                self._try_triggers(stored)
            elif not result.skipped:
                if passes and stored.expected_to_fail(worker.release):
                    done.rechecked[stored.id] = False
                self._try_neighbours(target, worker, case)

    def _try_triggers(self, record: Finding) -> None:
        """A fix may have missed one. It is triaged afresh, since a case that is not shrunk may show another defect."""
        for trigger in record.triggers:
            target = self._targets.get(trigger.target)
            if target is None:
                continue
            with self._errors.guard(target, description=f"a trigger of {record.id}"):
                result = replay_trigger(record, trigger, self._workers, self._plan.options)
                if result.failure:
                    with self._triaging():
                        worker = self._workers.get(target.system)
                        self._pipeline.from_search(Failing(target, worker, result.case, result.failure))

    def _try_neighbours(self, target: Target[Any], worker: Worker, case: Any) -> None:
        for neighbour in target.neighbours(case):
            with self._errors.guard(target, neighbour) as guard:
                for verdict in guard.judged(worker, target.render(neighbour)):
                    if verdict.failure:
                        self._triage(Failing(target, worker, neighbour, verdict.failure), None)

    def _triage(self, failing: Failing[Any], drawn: Drawn | None) -> Verdict | None:
        if not self._pipeline.is_due(failing.failure):
            return None
        with self._triaging():
            return self._pipeline.from_search(failing, drawn)

    @contextlib.contextmanager
    def _triaging(self) -> Iterator[None]:
        """Its time is counted apart, and it goes on for a while after the search has ended."""
        self._is_triaging = True
        start = self._cpu_seconds()
        try:
            yield
        finally:
            self._triage_seconds += max(0.0, self._cpu_seconds() - start)
            self._is_triaging = False

    def _should_give_up(self) -> bool:
        return self._clock.all_is_over() if self._is_triaging else self._clock.search_is_over()

    def _cpu_seconds(self) -> float:
        guides = [search.guide for search in self._searches.values() if search.guide]
        return self._workers.cpu_seconds() + sum(guide.cpu_seconds() for guide in guides)

    def _charge_cpu(self, done: Done) -> None:
        cpu = self._cpu_seconds()
        system_cpu = self._workers.system_seconds()
        # A worker that was restarted begins again at zero.
        done.tally.cpu_seconds = max(0.0, cpu - self._cpu_before_slice)
        done.tally.system_seconds = max(0.0, system_cpu - self._system_cpu_before_slice)
        self._cpu_before_slice = cpu
        self._system_cpu_before_slice = system_cpu

    def _say(self, text: str) -> None:
        self._coordinator.send(Note(text))

    def _announce(self, found: Found) -> None:
        """With the CPU time of this slice, to which the coordinator adds that of the finished ones."""
        self._coordinator.send(replace(found, cpu_seconds=self._cpu_seconds() - self._cpu_before_slice))
