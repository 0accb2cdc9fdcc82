"""Bounded shrinking of one failure."""

import contextlib
import itertools
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from ..identity import Signature, cause_of, stands_for
from ..observation import Observation, adapter_traceback
from ..runner.client import Abandoned, Worker
from ..search import draws
from ..search.choices import ChoiceSource
from ..search.lowering import lower
from ..target import Target
from ..verdicts import Failure, Stage, Verdict
from .harness_errors import UNJUDGED, Guard, HarnessErrors

C = TypeVar("C")

_PHASE_TIMEOUTS = 3  # A phase ends after this many time-outs' worth of waiting, however few runs it has made.
_PHASE_SECONDS = 10
_HANG_HASTE = 5.0  # A hang is shrunk with little patience. Its reproducer then has much more than the search had.


def failures(target: Target[C], worker: Worker, case: C) -> list[Failure]:
    verdicts = target.judge(case, worker.observe(target.render(case)))
    return [verdict.failure for verdict in verdicts if verdict.failure]


class Shrinker(Generic[C]):
    """Holds the simplest case seen so far that fails as the original did. No case is run twice.

    It is also the `Probe` with which a target looks for the guilty pass. With `errors`, a candidate on which our own
    code raises is kept there, and passed over.
    """

    def __init__(
        self,
        target: Target[C],
        worker: Worker,
        case: C,
        failure: Failure,
        hurry: Callable[[], bool],
        errors: HarnessErrors | None = None,
    ) -> None:
        self.case = case
        self.failure = failure
        self.size = target.size(case)
        self._target = target
        self._worker = worker
        self._original_case = case
        self._original = failure
        self._hurry = hurry
        self._errors = errors
        self._verdicts_by_digest: dict[bytes, list[Verdict]] = {}
        # If the original does not compile, a candidate that does cannot fail alike. Judging it may take seconds.
        self._never_compiles = False
        self._unjudged: dict[bytes, Observation] = {}

    def signature(self) -> Signature:
        with self._guard(self.case):
            return self._target.signature(self.case, self.failure, self)
        # A plain ID is better than no finding.
        return Signature.named(self._target.system.name, self.failure.subject, cause_of(self.failure))

    def fails(self, case: C) -> bool:
        return self._failure_like(self.failure, case) is not None

    def passes(self, case: C) -> bool:
        return all(verdict.result == "pass" for verdict in self._verdicts(case))

    def is_unsupported(self, case: C) -> bool:
        return all(verdict.result == "unsupported" for verdict in self._verdicts(case))

    def excuse(self) -> str | None:
        with self._guard(self.case):
            return self._target.excuse(self.case, self.failure, self)
        return None

    def by_structure(self, enough: Callable[[], bool] = lambda: False) -> None:
        """Take the target's own simplifications, greedily.

        After a success it goes on from the same position in the list, since those before have just failed. It ends
        when a whole list brings nothing, or when a success makes `enough` true.
        """
        is_spent = self._start_phase()
        start = 0
        with contextlib.suppress(Abandoned):
            while True:
                success = self._first_success(start, is_spent)
                if success is None and start == 0:
                    return
                if success is not None and enough():
                    return
                start = success or 0

    def by_choices(self, strategy: SearchStrategy[C], drawn: ChoiceSource) -> None:
        """Shrink the choices that drew the original, which keeps related operands in step."""
        is_spent = self._start_phase()
        draws_left = self._target.shrink_runs // 2

        def fails(case: C) -> bool:
            nonlocal draws_left
            draws_left -= 1
            with contextlib.suppress(Abandoned):
                if draws_left >= 0 and not is_spent():
                    return self._consider(case, like=self._original)
            raise draws.Enough

        shrink = draws.shrink if drawn.is_foreign else lower  # Only Hypothesis knows what is simple in its own choices.
        best_case, best_failure, best_size = self.case, self.failure, self.size
        self._keep(self._original_case, self._original)
        try:
            with contextlib.suppress(draws.Enough):
                shrink(strategy, drawn.values, fails)
            self.by_structure()
        finally:
            if best_size <= self.size:
                self._keep(best_case, best_failure)

    def _first_success(self, start: int, is_spent: Callable[[], bool]) -> int | None:
        """The position of the first candidate from `start` on that is simpler and still fails. It is kept."""
        candidates = itertools.islice(self._target.simplify(self.case, self.failure), start, None)
        for position, candidate in enumerate(candidates, start):
            if is_spent():
                break
            size = self._target.size(candidate)
            if size < self.size and (failure := self._failure_like(self.failure, candidate)):
                self.case, self.failure, self.size = candidate, failure, size
                return position
        return None

    def _consider(self, case: C, like: Failure) -> bool:
        """Whether it fails like that. If it is simpler too, it is kept."""
        failure = self._failure_like(like, case)
        if failure and self._target.size(case) < self.size:
            self._keep(case, failure)
        return failure is not None

    def _keep(self, case: C, failure: Failure) -> None:
        self.case = case
        self.failure = failure
        self.size = self._target.size(case)

    def _failure_like(self, like: Failure, case: C) -> Failure | None:
        for verdict in self._verdicts(case, unless_it_loads=self._never_compiles):
            if verdict.failure and stands_for(verdict.failure, like):
                return verdict.failure
        return None

    def _verdicts(self, case: C, *, unless_it_loads: bool = False) -> list[Verdict]:
        with self._guard(case) as guard:
            request = self._target.render(case)
            digest = request.digest
            if digest in self._verdicts_by_digest:
                return self._verdicts_by_digest[digest]
            if digest not in self._unjudged:
                haste = _HANG_HASTE if self._original.kind == "hang" else 1.0
                observation = self._worker.observe(request, haste)
                if guard:
                    guard.check_adapter(adapter_traceback(observation))
                self._unjudged[digest] = observation
            failed_loads = {build.load.status for build in self._unjudged[digest]} - {"returned"}
            if unless_it_loads and not failed_loads:
                return []
            verdicts = self._target.judge(case, self._unjudged.pop(digest))
            self._verdicts_by_digest[digest] = verdicts
            if case is self._original_case and self._original.outcome.status in failed_loads:
                self._never_compiles = self._original.stage is Stage.COMPILE and self._original.rule is None
            return verdicts
        return [UNJUDGED]

    def _guard(self, case: C) -> contextlib.AbstractContextManager[Guard | None]:
        return self._errors.guard(self._target, case) if self._errors else contextlib.nullcontext()

    def _start_phase(self) -> Callable[[], bool]:
        """A test of whether a phase that starts now has spent its budget."""
        most_runs = self._runs() + self._target.shrink_runs
        deadline = time.monotonic() + max(_PHASE_SECONDS, _PHASE_TIMEOUTS * self._worker.timeout)
        return lambda: self._runs() >= most_runs or time.monotonic() > deadline or self._hurry()

    def _runs(self) -> int:
        return len(self._verdicts_by_digest) + len(self._unjudged)
