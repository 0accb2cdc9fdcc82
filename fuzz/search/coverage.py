"""What the jobs of one run have reached: native blocks, Python branches, and the oracles' rules and classes."""

import mmap
import zlib
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..campaign.events import Tally
from ..runner.client import Worker
from ..worker.branches import SITES
from .libfuzzer import CLASSES

_MOST_CODE = 1 << 31  # bytes in one library. Only the pages that are touched take memory.
_SLOTS = 1 << 20  # for classes


class _Bits:
    """A set of integers in memory that forked jobs share. Two jobs may both take one for new, which does no harm."""

    def __init__(self, size: int) -> None:
        self._map = mmap.mmap(-1, size // 8)
        self._bytes = np.frombuffer(self._map, np.uint8)

    def add_all(self, arrays: list[Any]) -> int:
        """How many were new. The list is emptied."""
        if not arrays:
            return 0
        members = np.unique(np.concatenate(arrays))
        arrays.clear()
        index, bit = members >> 3, (1 << (members & 7)).astype(np.uint8)
        new = int(np.count_nonzero(self._bytes[index] & bit == 0))
        np.bitwise_or.at(self._bytes, index, bit)
        return new

    def add(self, member: int) -> bool:
        new = not self._map[member >> 3] & 1 << (member & 7)
        self._map[member >> 3] |= 1 << (member & 7)
        return new


class Coverage:
    """Code is new once for each system, so it counts for the target that reached it first."""

    def __init__(self, systems: Iterable[str]) -> None:
        self._code = {name: (_Bits(_MOST_CODE), _Bits(SITES)) for name in set(systems)}
        self._classes = _Bits(_SLOTS)

    def collect(self, worker: Worker, tally: Tally) -> int:
        """Take what the worker has reached since the last call. Returns how much of it is new."""
        native, python = self._code[worker.system.name]
        blocks, branches = native.add_all(worker.blocks), python.add_all(worker.branches)
        tally.blocks += blocks
        tally.branches += branches
        return blocks + branches

    def classes(self, target: str, names: Collection[str]) -> tuple[list[int], int]:
        """These names as libFuzzer's features, and how many of them are new."""
        hashes = [zlib.crc32(f"{target} {name}".encode()) for name in names]
        return [each % CLASSES for each in hashes], sum(self._classes.add(each % _SLOTS) for each in hashes)
