"""Which slice of work comes next."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from ..target import Target
from .events import Summary, Tally
from .plan import Plan, Slice


class Schedule:
    """The corpus first. Then the target that has had the least of its share of CPU time."""

    def __init__(self, plan: Plan, targets: Sequence[Target[Any]], summary: Summary) -> None:
        self._plan, self._states = plan, summary.targets
        self._open = {target.name: target for target in targets}
        entries = [] if plan.blind else plan.corpus.values()
        self._replays = deque(Slice(entry.target, entry=entry) for entry in entries if entry.target in self._open)
        self._granted: Counter[str] = Counter()

    def next(self) -> Slice | None:
        if self._replays:
            return self._replays.popleft()
        limit = self._plan.cases
        names = [name for name in self._open if limit is None or self._granted[name] < limit]
        if not names:
            return None
        name = min(
            names, key=lambda name: (self._states[name].tally.cpu_seconds / self._open[name].share, self._granted[name])
        )
        start, batch = self._granted[name], self._open[name].batch
        count = batch if limit is None else min(batch, limit - start)
        self._granted[name] += count
        return Slice(name, f"{self._plan.seed} {name} {start}", count)

    def finish(self, work: Slice, tally: Tally, error: str | None) -> None:
        """A target that failed, or that ran out of new cases, gets no more work."""
        state = self._states[work.target]
        state.tally.add(tally)
        state.error = state.error or error
        if error or (work.count and not tally.cases):
            self._open.pop(work.target, None)
            self._replays = deque(each for each in self._replays if each.target != work.target)
