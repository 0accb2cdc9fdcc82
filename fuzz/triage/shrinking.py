"""Bounded shrinking of one failure."""

import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from ..identity import Signature, stands_for
from ..runner.client import Abandoned, Worker
from ..search import draws
from ..target import Target
from ..verdicts import Failure, Verdict

C = TypeVar("C")

_PHASE_TIMEOUTS = 3  # A phase ends after this many time-outs' worth of waiting, however few runs it has made.
_PHASE_SECONDS = 10
_HANG_HASTE = 5.0


def failures(target: Target[C], worker: Worker, case: C) -> list[Failure]:
    verdicts = target.judge(case, worker.observe(target.render(case)))
    return [verdict.failure for verdict in verdicts if verdict.failure]


class Shrinker(Generic[C]):
    """Holds the simplest case seen so far that fails as the original did. No case is run twice."""

    def __init__(self, target: Target[C], worker: Worker, case: C, failure: Failure, hurry: Callable[[], bool]) -> None:
        self.case, self.failure = case, failure
        self._target, self._worker, self._original, self._hurry = target, worker, failure, hurry
        self._start, self._size = case, target.size(case)
        self._memo: dict[bytes, list[Verdict]] = {}

    def _verdicts(self, case: C) -> list[Verdict]:
        digest = (request := self._target.render(case)).digest
        if digest not in self._memo:
            # A hang is shrunk with little patience. Its reproducer then has much more than the search had.
            haste = _HANG_HASTE if self._original.kind == "hang" else 1.0
            self._memo[digest] = self._target.judge(case, self._worker.observe(request, haste))
        return self._memo[digest]

    def check(self, case: C, like: Failure | None = None) -> Failure | None:
        """How `case` fails, if it does so like the original."""
        found = (verdict.failure for verdict in self._verdicts(case))
        return next((each for each in found if each and stands_for(each, like or self._original)), None)

    def signature(self) -> Signature:
        return self._target.signature(self.case, self.failure, self)

    def fails(self, case: C) -> bool:
        return self.check(case, self.failure) is not None

    def passes(self, case: C) -> bool:
        return all(verdict.result == "pass" for verdict in self._verdicts(case))

    def _consider(self, case: C, like: Failure | None = None) -> bool:
        failure = self.check(case, like)
        if failure and (size := self._target.size(case)) < self._size:
            self.case, self.failure, self._size = case, failure, size
        return failure is not None

    def _budget(self) -> Callable[[], bool]:
        """A test of whether a phase that starts now has spent its share."""
        runs = len(self._memo) + self._target.shrink_runs
        deadline = time.monotonic() + max(_PHASE_SECONDS, _PHASE_TIMEOUTS * self._worker.timeout)
        return lambda: len(self._memo) >= runs or time.monotonic() > deadline or self._hurry()

    def by_structure(self, enough: Callable[[], bool] = lambda: False) -> None:
        """Take the target's own simplifications, greedily.

        After a success it goes on from the same place in the list, since those before have just failed. It ends when
        a whole list brings nothing, or when a success makes `enough` true.
        """
        spent, start = self._budget(), 0

        def first_success() -> int | None:
            candidates = itertools.islice(self._target.simplify(self.case, self.failure), start, None)
            for place, candidate in enumerate(itertools.takewhile(lambda _: not spent(), candidates), start):
                if self._target.size(candidate) < self._size and self._consider(candidate, self.failure):
                    return place
            return None

        with contextlib.suppress(Abandoned):
            while (place := first_success()) is not None or start:
                if place is not None and enough():
                    return
                start = place or 0

    def by_choices(self, strategy: SearchStrategy[C], choices: Sequence[int]) -> None:
        """Let Hypothesis shrink the choices that drew the original, which keeps related operands in step."""
        spent = self._budget()
        before = self.case, self.failure, self._size
        self.case, self.failure = self._start, self._original
        self._size = self._target.size(self.case)

        draws_left = itertools.count(self._target.shrink_runs // 2, -1)  # Most of the cost is Hypothesis's own.

        def fails(case: C) -> bool:
            with contextlib.suppress(Abandoned):
                if next(draws_left) > 0 and not spent():
                    return self._consider(case)
            raise draws.Enough

        draws.shrink(strategy, choices, fails)
        self.by_structure()
        if before[2] <= self._size:
            self.case, self.failure, self._size = before
