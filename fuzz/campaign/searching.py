"""One slice of a search: draw cases, run them, judge them, learn from them, and hand each failure to triage."""

import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..observation import Observation, Request, adapter_traceback
from ..runner.batching import observe_together
from ..runner.client import Worker
from ..search.choices import ChoiceSource, Replay, Seed
from ..search.coverage import Coverage, error_classes
from ..search.draws import DRY_DRAWS
from ..search.engine import Search
from ..search.promises import DEFECT_WORTH, Lesson
from ..search.seen import Seen
from ..target import Target
from ..triage.describing import Failing
from ..triage.harness_errors import UNJUDGED, HarnessErrors
from ..triage.pipeline import Drawn
from ..verdicts import Failure, Verdict
from .slices import Done
from .summary import Tally


class _Draw(NamedTuple):
    case: Any
    request: Request
    source: ChoiceSource


class _Observed(NamedTuple):
    draw: _Draw
    observation: Observation
    new_code: int
    seconds: float


def take_coverage(coverage: Coverage, worker: Worker, tally: Tally) -> int:
    """Count the code that the worker has been the first to reach since the last call, and return how much it is."""
    new = coverage.take_code(worker)
    tally.blocks += new.blocks
    tally.branches += new.branches
    return new.blocks + new.branches


@dataclass
class SearchSlice:
    """It fills `done`. `triage` gives the verdict to count in place of a failure that does not hold up."""

    target: Target[Any]
    worker: Worker
    search: Search[Any]
    done: Done
    seen: Seen
    coverage: Coverage
    errors: HarnessErrors
    triage: Callable[[Failing[Any], Drawn | None], Verdict | None]
    first_findings: Callable[[], int]
    is_over: Callable[[], bool]

    def run(self) -> None:
        work = self.done.work
        if self.search.guide:
            for seed in work.shared:
                self.search.guide.keep(seed.values, 1)
        draws = itertools.islice(self._stored_draws(work.stored) if work.stored else self._fresh_draws(), work.count)
        while True:
            start = time.monotonic()
            some = list(itertools.islice(draws, max(self.target.group, self.target.stride)))
            if not some:
                break
            seconds_to_draw = (time.monotonic() - start) / len(some)
            take_coverage(self.coverage, self.worker, self.done.tally)  # Shrinking has reached that.
            for observed in self._observe(some):
                if self.target.group > 1 and self.is_over():  # Judging a whole group can take long.
                    return
                self._judge(observed, seconds_to_draw)
        self.done.tried = work.stored

    def _stored_draws(self, seeds: Sequence[Seed]) -> Iterator[_Draw]:
        for seed in seeds:
            source = Replay(seed.values)
            case = self._draw(source)
            if case is None or source.seed != seed:
                self.done.unfit += 1
            elif draw := self._if_unseen(case, source):
                yield draw

    def _fresh_draws(self) -> Iterator[_Draw]:
        rng = random.Random(self.done.work.seed)
        misses = 0
        while misses < DRY_DRAWS and not self.is_over():
            source = self.search.next_source(rng, self.done.work.promises)
            case = self._draw(source)
            if case is not None and (draw := self._if_unseen(case, source)):
                misses = 0
                yield draw
            else:
                misses += 1

    def _draw(self, source: ChoiceSource) -> Any:
        """None if there is no case."""
        with self.errors.guard(self.target, source=source):
            return self.search.drawer.draw(source)
        self.done.tally.count(UNJUDGED)
        return None

    def _if_unseen(self, case: Any, source: ChoiceSource) -> _Draw | None:
        with self.errors.guard(self.target, case, source):
            request = self.target.render(case)
            return _Draw(case, request, source) if self.seen.add(request.digest) else None
        self.done.tally.count(UNJUDGED)
        return None

    def _observe(self, draws: Sequence[_Draw]) -> list[_Observed]:
        observed = []
        for first in range(0, len(draws), self.target.group):
            group = draws[first : first + self.target.group]
            start = time.monotonic()
            observations = observe_together(self.worker, [draw.request for draw in group])
            new_code = take_coverage(self.coverage, self.worker, self.done.tally)
            if len(group) > 1:
                new_code = 0  # Coverage from a batched request cannot be credited to one case.
            seconds = (time.monotonic() - start) / len(group)
            for draw, observation in zip(group, observations, strict=True):
                observed.append(_Observed(draw, observation, new_code, seconds))
        return observed

    def _judge(self, observed: _Observed, seconds_to_draw: float) -> None:
        case, request, source = observed.draw
        self.done.tally.cases += 1
        first_findings = self.first_findings()
        start = time.monotonic()
        discoveries = 0
        with self.errors.guard(self.target, case, source) as guard:
            raised = adapter_traceback(observed.observation)
            guard.check_adapter(raised)
            verdicts = self.target.judge(case, observed.observation)
            # The mutants of a failing case would fail alike, and a private one must not reach a shared cache.
            keep = not raised and not any(verdict.failure for verdict in verdicts)
            discoveries = self._take_feedback(observed, verdicts, keep=keep)
            for verdict in self._unseen(verdicts, request):
                if verdict.failure:
                    self._follow_suggestions(case, verdict.failure)
                self._count(case, verdict, Drawn(self.search.drawer.strategy, source))
        if guard.tripped:
            self.done.tally.count(UNJUDGED)
        if self.search.guide and not isinstance(source, Replay):
            defects = self.first_findings() - first_findings
            seconds = seconds_to_draw + observed.seconds
            if not defects:  # The triage of a defect is well spent, and that of a repeat is not.
                seconds += time.monotonic() - start
            gain = bool(discoveries) + DEFECT_WORTH * defects
            self.search.credit(source.origin, bool(discoveries), seconds)
            self.done.lessons.append(Lesson(set(source.traits), gain, seconds))

    def _follow_suggestions(self, case: Any, failure: Failure) -> None:
        with self.errors.guard(self.target, case):
            for suggestion in self.target.suggested(case, failure):
                with self.errors.guard(self.target, suggestion) as guard:
                    request = self.target.render(suggestion)
                    for verdict in self._unseen(guard.judged(self.worker, request), request):
                        self._count(suggestion, replace(verdict, counts=frozenset()), None)

    def _unseen(self, verdicts: Sequence[Verdict], request: Request) -> Iterator[Verdict]:
        """Those on executions that no job has counted."""
        return (verdict for verdict, digest in zip(verdicts, request.digests, strict=True) if self.seen.add(digest))

    def _count(self, case: Any, verdict: Verdict, drawn: Drawn | None) -> None:
        if verdict.failure:
            verdict = self.triage(Failing(self.target, self.worker, case, verdict.failure), drawn) or verdict
        self.done.tally.count(verdict)

    def _take_feedback(self, observed: _Observed, verdicts: Sequence[Verdict], *, keep: bool) -> int:
        """How much the case was the first to reach. Only with `keep` may it become a parent."""
        source = observed.draw.source
        names = {name for verdict in verdicts for name in verdict.exercised}
        if self.search.guide:
            names.update(error_classes(source.traits, observed.observation))
        discoveries = self.coverage.add_classes(self.target.name, names) + observed.new_code
        if discoveries:
            self.done.tally.discoveries += 1
            if keep and self.search.guide:
                self.search.guide.keep(source.values, discoveries)
                self.done.kept.append(source.seed)
        return discoveries
