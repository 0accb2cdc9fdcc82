"""A job's work on a failure: is it due, is it a repeat, and if not, shrink it and save it."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

from hypothesis.strategies import SearchStrategy

from ..campaign.events import Found
from ..campaign.plan import Clock
from ..identity import Signature, bucket_of
from ..runner.client import Worker
from ..search.choices import Tape
from ..target import Target
from ..verdicts import Failure, Verdict
from .claims import rank
from .publishing import Triage
from .shrinking import Shrinker

Drawn: TypeAlias = tuple[SearchStrategy[Any], Tape]


@dataclass(frozen=True)
class Ask:
    """A call of a `Ledger` method."""

    method: str
    arguments: tuple[object, ...]


class Pursuit:
    """`spent` gives the CPU time of the slice so far."""

    def __init__(self, triage: Triage, clock: Clock, line: Connection, spent: Callable[[], float]) -> None:
        self._triage, self._clock, self._line, self._spent = triage, clock, line, spent
        self._pursuing = False
        self.seconds, self.signatures = 0.0, 0  # its CPU time, and the signatures that it was the first to confirm

    def give_up(self) -> bool:
        return self._clock.all_over() if self._pursuing else self._clock.search_over()

    def _ask(self, method: str, *arguments: object) -> Any:
        self._line.send(Ask(method, arguments))
        return self._line.recv()

    @contextlib.contextmanager
    def _finishing(self) -> Iterator[None]:
        """Work on a failure goes on for a while after the search has ended."""
        self._pursuing, start = True, self._spent()
        try:
            yield
        finally:
            self.seconds += max(0.0, self._spent() - start)
            self._pursuing = False

    def pursue(
        self, target: Target[Any], worker: Worker, case: Any, verdict: Verdict, drawn: Drawn | None = None
    ) -> Verdict:
        """The verdict to count: a failure that does not hold up is no finding."""
        if verdict.failure is None or not self._ask("due", bucket_of(verdict.failure)):
            return verdict
        with self._finishing():
            worker.refresh()
            shrinker = Shrinker(target, worker, case, verdict.failure, self._clock.shrinking_over)
            if not shrinker.check(case):
                return Verdict("inconclusive", f"{verdict.failure.kind} that a fresh worker did not repeat")
            if target.signs_early and self._ask("is_claimed", shrinker.signature().id):
                return verdict
            cores, repeats = self._ask("cores", bucket_of(verdict.failure)), []

            def is_repeat() -> bool:
                """Asked once, when no more is left than of an earlier failure. Most of the work would come after."""
                failure = shrinker.failure
                if not repeats and any(set(failure.subject) <= core <= bucket_of(failure)[1] for core in cores):
                    repeats.append(self._ask("is_claimed", shrinker.signature().id, failure.kind))
                return any(repeats)

            shrinker.by_structure(is_repeat)
            if any(repeats):
                return verdict
            found = rank(shrinker.failure.kind, target.size(shrinker.case))
            if (
                drawn
                and not target.is_tiny(shrinker.case)
                and self._ask("wants_full_shrink", shrinker.signature().id, found)
            ):
                shrinker.by_choices(drawn[0], drawn[1].seed.values)
            # Under its first name too: shrinking may have swapped the subject for one of its kin.
            how, core = bucket_of(shrinker.failure)
            self._ask(
                "shrank_to", (how, core if core <= bucket_of(verdict.failure)[1] else bucket_of(verdict.failure)[1])
            )
            if not self._save(target, worker, shrinker.case, shrinker.failure, shrinker.signature()):
                return Verdict("inconclusive", f"{verdict.failure.kind} that its reproducer did not show")
        return verdict

    def known(self, target: Target[Any], worker: Worker, case: Any, failure: Failure, signature: Signature) -> None:
        """A case of the corpus, which is shrunk and named already."""
        with self._finishing():
            self._ask("shrank_to", bucket_of(failure))
            self._save(target, worker, case, failure, signature)

    def _save(self, target: Target[Any], worker: Worker, case: Any, failure: Failure, signature: Signature) -> bool:
        place = rank(failure.kind, target.size(case))
        if not self._ask("claim", signature.id, place):
            return True
        found: Found | None = self._triage.save(target, worker, case, failure, signature)
        if found:
            self._line.send(replace(found, cpu_seconds=self._spent()))
        self.signatures += self._ask("settle", signature.id, place, found is not None)
        return found is not None
