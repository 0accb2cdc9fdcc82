"""Which slice of work comes next."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

from ..findings.store import Store
from ..search.search_corpus import Pool
from ..target import Target
from .events import Summary
from .job import Done
from .plan import Plan, Slice

_LEAST_PROMISE = 0.25  # of its share, for a target that has long found nothing
_MEMORY = 0.9  # How much of its promise a target keeps after a slice that found nothing.


class Schedule:
    """The search goes to the target that has had the least of its share of CPU time.

    A share shrinks while the target reaches nothing new. The corpus and earlier findings are replayed in between, in
    up to half of the time, so that a short run still searches. The search corpus gets every other slice of its target.
    """

    def __init__(
        self, plan: Plan, targets: Sequence[Target[Any]], summary: Summary, say: Callable[[str], None] = print
    ) -> None:
        self._plan, self._summary = plan, summary
        self._open = {target.name: target for target in targets}
        earlier = (record for _, record in Store(plan.out).findings())
        entries = [] if plan.blind else [*plan.corpus.values(), *earlier]
        self._replays = deque(Slice(entry.target, entry=entry) for entry in entries if entry.target in self._open)
        guided = [each.name for each in targets if plan.engine_of(each) == "atheris"]
        self.pools = {name: Pool(plan.search if name in guided else None, name, say) for name in self._open}
        self._granted, self._turns = Counter[str](), Counter[str]()
        self._charged, self._promise = dict.fromkeys(self._open, 0.0), dict.fromkeys(self._open, 1.0)
        self._searched = self._replayed = 0.0

    def next(self, job: int = 0) -> Slice | None:
        limit = self._plan.cases
        if self._plan.cpu_seconds and self._searched + self._replayed >= self._plan.cpu_seconds:
            return None
        names = [name for name in self._open if limit is None or self._granted[name] < limit]
        all_begun = all(self._granted[name] for name in names)
        if self._replays and (limit or not names or (all_begun and self._replayed <= self._searched)):
            return self._replays.popleft()
        if not names:
            return None
        name = min(names, key=lambda name: (self._charged[name], self._granted[name]))
        start, batch, pool = self._granted[name], self._open[name].batch, self.pools[name]
        count = batch if limit is None else min(batch, limit - start)
        self._turns[name] += 1
        stored = pool.take(count) if self._turns[name] % 2 else ()
        self._granted[name] += len(stored) or count
        seed = f"{self._plan.seed} {name} {start}"
        return Slice(name, seed, len(stored) or count, stored=stored, shared=pool.news_for(job))

    def finish(self, done: Done, job: int = 0) -> None:
        """A target that failed, or that ran out of new cases, gets no more work."""
        work, tally, error = done.work, done.tally, None if done.fatal else done.error
        state = self._summary.targets[name := work.target]
        state.tally.add(tally)
        state.error = state.error or error
        self._summary.recheck(done.rechecked)
        self.pools[name].record(job, done.kept, done.tried, done.unfit)
        if work.entry:
            self._replayed += tally.cpu_seconds
        elif name in self._open:
            self._searched += tally.cpu_seconds
            promise = _MEMORY * self._promise[name] + (1 - _MEMORY) * bool(tally.discoveries)
            self._promise[name] = 1.0 if done.signatures else promise
            weight = _LEAST_PROMISE + (1 - _LEAST_PROMISE) * self._promise[name]
            self._charged[name] += tally.cpu_seconds / (self._plan.shares.get(name, self._open[name].share) * weight)
        if error or (work.count and not work.stored and not tally.cases):
            self._open.pop(name, None)
        if error:
            self._replays = deque(each for each in self._replays if each.target != name)
