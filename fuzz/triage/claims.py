"""What the jobs of one run must agree on."""

import mmap
import struct
from collections import Counter, defaultdict
from collections.abc import Mapping

from ..identity import Bucket
from ..verdicts import KINDS, Kind

_FILTER_BITS = 1 << 27
_CAPACITY = 1 << 22  # With 4 probes, at most 1 new digest in 5,000 is then mistaken for a repeat.


class Seen:
    """A Bloom filter of digests, in memory that forked jobs share. When full it starts afresh, so it never grows."""

    def __init__(self) -> None:
        self._bits = mmap.mmap(-1, _FILTER_BITS // 8)
        self._added = memoryview(mmap.mmap(-1, 8)).cast("Q")

    def add(self, digest: bytes) -> bool:
        """Whether the digest is new."""
        new = False
        for word in struct.unpack("<4I", digest):
            index, bit = word % _FILTER_BITS >> 3, 1 << (word & 7)
            if not self._bits[index] & bit:
                self._bits[index] |= bit
                new = True
        self._added[0] += new
        if self._added[0] > _CAPACITY:
            self._added[0] = 0
            self._bits[:] = bytes(len(self._bits))
        return new


Rank = tuple[int, tuple[int, ...]]


def rank(kind: Kind, size: tuple[int, ...]) -> Rank:
    """The lower of two findings with one signature is the one to keep: the worse kind, then the simpler case."""
    return KINDS.index(kind), size


class Ledger:
    """Decides which failures are worth the cost of shrinking and confirming. Jobs call it through the coordinator."""

    def __init__(self, claimed: Mapping[str, Kind] = {}) -> None:
        self._hits: Counter[object] = Counter()
        self._cores: defaultdict[object, list[frozenset[str]]] = defaultdict(list)
        self._shrunk = {signature: KINDS.index(kind) for signature, kind in claimed.items()}
        self._best = {signature: rank(kind, ()) for signature, kind in claimed.items()}
        self._saved = dict(self._best)

    def due(self, bucket: Bucket) -> bool:
        """True at a bucket's 1st, 2nd, 4th, ... hit: a frequent defect costs little, yet cannot hide a rare one.

        A failure that involves all that an earlier one shrank to falls into that one's bucket.
        """
        how, involved = bucket
        key = how, next((core for core in self._cores[how] if core <= involved), involved)
        self._hits[key] += 1
        return self._hits[key].bit_count() == 1

    def shrank_to(self, bucket: Bucket) -> None:
        how, core = bucket
        if core not in self._cores[how]:
            self._cores[how].append(core)
            self._hits[bucket] = max(self._hits[bucket], 1)

    def wants_full_shrink(self, signature: str, found: Rank) -> bool:
        """Once for each defect, and again if a worse symptom turns up."""
        first = found[0] < self._shrunk.get(signature, len(KINDS))
        if first:
            self._shrunk[signature] = found[0]
        return first

    def is_claimed(self, signature: str, kind: Kind = KINDS[-1]) -> bool:
        """Whether a job has it, with a symptom at least as bad."""
        return signature in self._best and self._best[signature][0] <= KINDS.index(kind)

    def cores(self, bucket: Bucket) -> list[frozenset[str]]:
        """What earlier failures with this symptom shrank to."""
        return self._cores[bucket[0]]

    def claim(self, signature: str, found: Rank) -> bool:
        """Whether this beats what any job has saved or is saving."""
        if signature in self._best and self._best[signature] <= found:
            return False
        self._best[signature] = found
        return True

    def settle(self, signature: str, found: Rank, confirmed: bool) -> bool:
        """Whether this is the run's first finding with that signature."""
        first = confirmed and signature not in self._saved
        if confirmed:
            self._saved[signature] = min(found, self._saved.get(signature, found))
        elif self._best.get(signature) == found:
            del self._best[signature]
            if signature in self._saved:
                self._best[signature] = self._saved[signature]
        return first
