"""Which slice of work comes next."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..findings.catalogue import Catalogue
from ..findings.finding import Finding
from ..findings.status import reason_to_mute
from ..findings.store import Store
from ..search.promises import Promises
from ..search.search_corpus import Pool
from ..severity import SEVERITIES
from ..target import Target
from .accounts import Account, charge
from .plan import Plan
from .slices import Done, Slice


class Schedule:
    """The search goes to the target that has had the least of its share of CPU time.

    See `accounts.py` for how a share changes. The search corpus gets every other slice of its target.

    Earlier findings that nobody has triaged are replayed first, so that a run stays red while one of them shows. The
    corpus and the other findings are replayed in between, in up to half of the time, so that a short run searches too.
    """

    def __init__(self, plan: Plan, targets: Sequence[Target[Any]], say: Callable[[str], None] = print) -> None:
        self._plan = plan
        self._open = {target.name: Account(target, plan.shares.get(target.name, target.share)) for target in targets}
        self._promises = {target.name: Promises() for target in targets}
        self._untriaged: deque[Slice] = deque()
        self._replays: deque[Slice] = deque()
        self._replays_cut_short = 0
        if not plan.blind:
            self._queue_replays(say)
        self.pools = {
            target.name: Pool(plan.search if plan.engine_of(target) == "atheris" else None, target.name, say)
            for target in targets
        }
        self._search_seconds = 0.0
        self._replay_seconds = 0.0

    def _queue_replays(self, say: Callable[[str], None]) -> None:
        plan = self._plan
        catalogue = Catalogue(plan.corpus.values())
        entries = [entry for entry in plan.corpus.values() if entry.target in self._open]
        self._replays += [Slice(entry.target, entry=entry) for entry in entries if plan.replays(entry)]
        earlier = [record for _, record in Store(plan.out).findings(say) if record.target in self._open]
        for record in sorted(filter(plan.replays, earlier), key=lambda record: SEVERITIES.index(record.severity)):
            queue = self._replays if _is_triaged(record, catalogue, plan.muted) else self._untriaged
            queue.append(Slice(record.target, entry=record))

    @property
    def unreplayed(self) -> int:
        return len(self._untriaged) + len(self._replays) + self._replays_cut_short

    def next(self, job: int = 0) -> Slice | None:
        plan = self._plan
        if plan.cpu_seconds and self._search_seconds + self._replay_seconds >= plan.cpu_seconds:
            return None
        if self._untriaged:
            return self._untriaged.popleft()
        wanting = [account for account in self._open.values() if plan.cases is None or account.cases < plan.cases]
        if self._replays and self._is_turn_of_replay(wanting):
            return self._replays.popleft()
        if not wanting:
            return None
        return self._grant(min(wanting, key=lambda account: (account.charged, account.cases)), job)

    def _is_turn_of_replay(self, wanting: Sequence[Account]) -> bool:
        if self._plan.cases or not wanting:
            return True
        return all(account.cases for account in wanting) and self._replay_seconds <= self._search_seconds

    def _grant(self, account: Account, job: int) -> Slice:
        name = account.target.name
        pool = self.pools[name]
        count = account.target.batch
        if self._plan.cases is not None:
            count = min(count, self._plan.cases - account.cases)
        stored = pool.take(count) if account.slices % 2 == 0 else ()
        seed = f"{self._plan.seed} {name} {account.cases}"
        promises = self._promises[name].by_trait
        work = Slice(
            name, seed, len(stored) or count, stored=stored, shared=pool.found_by_others(job), promises=promises
        )
        account.slices += 1
        account.cases += work.count
        return work

    def finish(self, done: Done, job: int = 0) -> None:
        """A target that cannot go on, or that has run out of new cases, gets no more work."""
        work = done.work
        self.pools[work.target].record(job, done.kept, done.tried, done.unfit)
        if work.entry:
            self._replay_seconds += done.tally.cpu_seconds
            if done.was_cut_short and not done.rechecked:
                self._replays_cut_short += 1
        elif work.target in self._open:
            self._search_seconds += done.tally.cpu_seconds
            self._promises[work.target].learn(done.lessons)
            charge(self._open, done, is_guided=self._plan.engine != "hypothesis")
        has_run_dry = work.count and not work.stored and not done.tally.cases
        if done.error or has_run_dry:
            self._open.pop(work.target, None)
        if done.error:
            self._replays = deque(replay for replay in self._replays if replay.target != work.target)
            self._untriaged = deque(replay for replay in self._untriaged if replay.target != work.target)


def _is_triaged(record: Finding, catalogue: Catalogue, muted: Mapping[str, str]) -> bool:
    """Whether it is known, withdrawn or muted. A regression has an entry in the corpus, and is news all the same."""
    entries = [entry for name in record.names for entry in catalogue.entries(name)]
    return (
        any(entry.expected_to_fail(record.environment.release) for entry in entries)
        or record.id in catalogue.withdrawn
        or bool(reason_to_mute(record.names, muted, known=bool(entries)))
    )
