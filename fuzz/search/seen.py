"""Which cases and executions the jobs of one run have had already."""

import mmap
import struct

_FILTER_BITS = 1 << 27
_CAPACITY = 1 << 22  # With 4 probes, at most 1 new digest in 5,000 is then mistaken for a repeat.


class Seen:
    """A Bloom filter of digests, in memory that forked jobs share. When full it starts afresh, so it never grows."""

    def __init__(self) -> None:
        self._bits = mmap.mmap(-1, _FILTER_BITS // 8)
        self._count = memoryview(mmap.mmap(-1, 8)).cast("Q")

    def add(self, digest: bytes) -> bool:
        """Whether the digest is new."""
        is_new = False
        for word in struct.unpack("<4I", digest):
            index = (word % _FILTER_BITS) >> 3
            bit = 1 << (word & 7)
            if not self._bits[index] & bit:
                self._bits[index] |= bit
                is_new = True
        if is_new:
            self._count[0] += 1
        if self._count[0] > _CAPACITY:
            self._count[0] = 0
            self._bits[:] = bytes(len(self._bits))
        return is_new
