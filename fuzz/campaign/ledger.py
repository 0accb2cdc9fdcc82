"""What the jobs of one run must agree on."""

import mmap
import struct
from collections import Counter

from ..verdicts import KINDS, Kind

_FILTER_BITS = 1 << 27
_CAPACITY = 1 << 22  # With 4 probes, at most 1 new digest in 5,000 is then mistaken for a repeat.
_FULL_SHRINKS = 2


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

    def __init__(self) -> None:
        self._hits: Counter[object] = Counter()
        self._shrinks: Counter[tuple[str, int]] = Counter()
        self._best: dict[str, Rank] = {}
        self._saved: dict[str, Rank] = {}

    def due(self, bucket: object) -> bool:
        """True at a bucket's 1st, 2nd, 4th, ... hit: a frequent defect costs little, yet cannot hide a rare one."""
        self._hits[bucket] += 1
        return self._hits[bucket].bit_count() == 1

    def wants_full_shrink(self, signature: str, found: Rank) -> bool:
        self._shrinks[signature, found[0]] += 1
        best = self._best.get(signature)
        return best is None or (found[0] <= best[0] and self._shrinks[signature, found[0]] <= _FULL_SHRINKS)

    def claim(self, signature: str, found: Rank) -> bool:
        """Whether this beats what any job has saved or is saving."""
        if signature in self._best and self._best[signature] <= found:
            return False
        self._best[signature] = found
        return True

    def settle(self, signature: str, found: Rank, confirmed: bool) -> None:
        if confirmed:
            self._saved[signature] = min(found, self._saved.get(signature, found))
        elif self._best.get(signature) == found:
            del self._best[signature]
            if signature in self._saved:
                self._best[signature] = self._saved[signature]
