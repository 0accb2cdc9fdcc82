"""Which slice of work comes next."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from ..target import Target
from .events import Summary, Tally
from .plan import Plan, Slice


class Schedule:
    """The search goes to the target that has had the least of its share of CPU time.

    The corpus is replayed in between, in up to half of the time, so that a short run still searches.
    """

    def __init__(self, plan: Plan, targets: Sequence[Target[Any]], summary: Summary) -> None:
        self._plan, self._states = plan, summary.targets
        self._open = {target.name: target for target in targets}
        entries = [] if plan.blind else plan.corpus.values()
        self._replays = deque(Slice(entry.target, entry=entry) for entry in entries if entry.target in self._open)
        self._granted: Counter[str] = Counter()
        self._searched = dict.fromkeys(self._open, 0.0)
        self._replayed = 0.0

    def next(self) -> Slice | None:
        limit = self._plan.cases
        names = [name for name in self._open if limit is None or self._granted[name] < limit]
        all_begun = all(self._granted[name] for name in names)
        if self._replays and (limit or not names or (all_begun and self._replayed <= sum(self._searched.values()))):
            return self._replays.popleft()
        if not names:
            return None
        name = min(names, key=lambda name: (self._searched[name] / self._open[name].share, self._granted[name]))
        start, batch = self._granted[name], self._open[name].batch
        count = batch if limit is None else min(batch, limit - start)
        self._granted[name] += count
        return Slice(name, f"{self._plan.seed} {name} {start}", count)

    def finish(self, work: Slice, tally: Tally, error: str | None) -> None:
        """A target that failed, or that ran out of new cases, gets no more work."""
        state = self._states[work.target]
        state.tally.add(tally)
        state.error = state.error or error
        if work.entry:
            self._replayed += tally.cpu_seconds
        else:
            self._searched[work.target] += tally.cpu_seconds
        if error or (work.count and not tally.cases):
            self._open.pop(work.target, None)
        if error:
            self._replays = deque(each for each in self._replays if each.target != work.target)
