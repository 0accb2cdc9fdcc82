"""Which failures are worth the cost of shrinking and confirming. All the jobs of a run share one `Claims`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

from ..identity import Bucket, Manner, Rank, rank
from ..verdicts import KINDS, Kind, is_worse

R = TypeVar("R")

# Second looks get about a twentieth of the search's time. Counting slices, and not seconds, lets a seed repeat a run.
_SLICES_FOR_A_REPEAT = 16
_FIRST_REPEATS = 40.0


class Claims:
    """`elsewhere` has the IDs that other machines have saved, each with its kind."""

    def __init__(self, elsewhere: Mapping[str, Kind] = {}) -> None:
        self._hits: Counter[Bucket] = Counter()
        self._last_due: Counter[Bucket] = Counter()
        self._allowance = _FIRST_REPEATS
        self._cores: defaultdict[Manner, list[frozenset[str]]] = defaultdict(list)
        self._fully_shrunk: dict[str, Kind] = dict(elsewhere)
        self._saved = {id_: rank(kind, ()) for id_, kind in elsewhere.items()}
        self._best = dict(self._saved)  # of what is saved or being saved
        self._defects: dict[str, str] = {}
        self._sites: defaultdict[str, set[str]] = defaultdict(set)

    def is_due(self, bucket: Bucket) -> bool:
        """True at a bucket's first hit, and then each time that its hits have doubled, as far as the allowance goes.

        So a frequent defect costs little, yet cannot hide a rare one. A failure that involves all that an earlier one
        shrank to falls into that one's bucket.
        """
        core = next((core for core in self._cores[bucket.manner] if core <= bucket.involved), bucket.involved)
        gathered = Bucket(bucket.manner, core)
        self._hits[gathered] += 1
        last_due = self._last_due[gathered]
        if last_due:
            if self._hits[gathered] < 2 * last_due or self._allowance < 1:
                return False
            self._allowance -= 1
        self._last_due[gathered] = self._hits[gathered]
        return True

    def searched(self) -> None:
        """A slice of the search has ended, which earns part of a second look at a bucket."""
        self._allowance += 1 / _SLICES_FOR_A_REPEAT

    def add_core(self, core: Bucket) -> None:
        """A core is what a failure has shrunk to."""
        if core.involved not in self._cores[core.manner]:
            self._cores[core.manner].append(core.involved)
            self._hits[core] = max(self._hits[core], 1)
            self._last_due[core] = max(self._last_due[core], 1)

    def cores(self, manner: Manner) -> list[frozenset[str]]:
        return self._cores[manner]

    def link(self, clue: str, id_: str) -> None:
        """A mark, or the ID of a signature, has proved to be this defect's."""
        self._defects.setdefault(clue, id_)

    def linked(self, clues: Sequence[str]) -> str | None:
        """The defect of the first of these that has one."""
        return next((self._defects[clue] for clue in clues if clue in self._defects), None)

    def add_site(self, id_: str, site: str) -> None:
        self._sites[id_].add(site)

    def sites(self, id_: str) -> set[str]:
        """Where this defect has been seen to die."""
        return self._sites[id_]

    def claim_full_shrink(self, id_: str, kind: Kind) -> bool:
        """Granted once for each defect, and again if a worse symptom turns up."""
        if id_ in self._fully_shrunk and not is_worse(kind, self._fully_shrunk[id_]):
            return False
        self._fully_shrunk[id_] = kind
        return True

    def is_claimed(self, id_: str, kind: Kind = KINDS[-1]) -> bool:
        """Whether a job has it, with a symptom at least as bad."""
        return id_ in self._best and self._best[id_].mildness <= KINDS.index(kind)

    def claim(self, id_: str, candidate: Rank) -> bool:
        """Granted if it beats what any job has saved or is saving. `settle` must follow."""
        if id_ in self._best and self._best[id_] <= candidate:
            return False
        self._best[id_] = candidate
        return True

    def settle(self, id_: str, candidate: Rank, confirmed: bool) -> bool:
        """Returns whether this is the run's first finding with that ID."""
        if confirmed:
            is_first = id_ not in self._saved
            self._saved[id_] = min(candidate, self._saved.get(id_, candidate))
            return is_first
        if self._best.get(id_) == candidate:
            del self._best[id_]
            if id_ in self._saved:
                self._best[id_] = self._saved[id_]
        return False


class ClaimsCall(NamedTuple):
    method: Callable[..., Any]
    arguments: tuple[object, ...]


class RemoteClaims(Claims):
    """A job's view of the claims. It sends each call to the coordinator, which holds them, and waits for the result."""

    def __init__(self, coordinator: Connection) -> None:
        self._coordinator = coordinator

    def _call(self, method: Callable[..., R], *arguments: object) -> R:
        self._coordinator.send(ClaimsCall(method, arguments))
        return self._coordinator.recv()

    def is_due(self, bucket: Bucket) -> bool:
        return self._call(Claims.is_due, bucket)

    def searched(self) -> None:
        self._call(Claims.searched)

    def add_core(self, core: Bucket) -> None:
        self._call(Claims.add_core, core)

    def cores(self, manner: Manner) -> list[frozenset[str]]:
        return self._call(Claims.cores, manner)

    def link(self, clue: str, id_: str) -> None:
        self._call(Claims.link, clue, id_)

    def linked(self, clues: Sequence[str]) -> str | None:
        return self._call(Claims.linked, clues)

    def add_site(self, id_: str, site: str) -> None:
        self._call(Claims.add_site, id_, site)

    def sites(self, id_: str) -> set[str]:
        return self._call(Claims.sites, id_)

    def claim_full_shrink(self, id_: str, kind: Kind) -> bool:
        return self._call(Claims.claim_full_shrink, id_, kind)

    def is_claimed(self, id_: str, kind: Kind = KINDS[-1]) -> bool:
        return self._call(Claims.is_claimed, id_, kind)

    def claim(self, id_: str, candidate: Rank) -> bool:
        return self._call(Claims.claim, id_, candidate)

    def settle(self, id_: str, candidate: Rank, confirmed: bool) -> bool:
        return self._call(Claims.settle, id_, candidate, confirmed)
