"""What a run has reached: native blocks, Python branches, the oracles' rules and classes, and errors."""

import mmap
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..observation import Observation
from ..runner.client import Worker
from ..verdicts import plain_words
from ..worker.branches import SITES
from .choices import Trait

_MOST_CODE = 1 << 31  # bytes in one library. Only the pages that are touched take memory.
_CLASS_SLOTS = 1 << 22
_ERROR_WORDS = 8


class _SharedSet:
    """A set of integers in memory that forked jobs share. Two jobs may both take one for new, which does no harm."""

    def __init__(self, size: int) -> None:
        self._map = mmap.mmap(-1, size // 8)
        self._bytes = np.frombuffer(self._map, np.uint8)

    def take_all(self, arrays: list[Any]) -> int:
        """How many were new. The list is emptied."""
        if not arrays:
            return 0
        members = np.unique(np.concatenate(arrays))
        arrays.clear()
        indices = members >> 3
        bits = (1 << (members & 7)).astype(np.uint8)
        new = int(np.count_nonzero((self._bytes[indices] & bits) == 0))
        np.bitwise_or.at(self._bytes, indices, bits)
        return new

    def add(self, member: int) -> bool:
        """Whether it was new."""
        index = member >> 3
        bit = 1 << (member & 7)
        was_there = self._map[index] & bit
        self._map[index] |= bit
        return not was_there


def error_classes(traits: Sequence[Trait], observation: Observation) -> list[str]:
    """Each way of refusing, under the case's first trait, such as its operator. A check has little code of its own."""
    refusals = {run.message for build in observation for run in build.outcomes if run.status == "refused"}
    return [" ".join([*(traits[0] if traits else ()), *plain_words(message)[-_ERROR_WORDS:]]) for message in refusals]


class NewCode(NamedTuple):
    blocks: int
    branches: int


class Coverage:
    """Code is new once for each system, so it counts for the target that reached it first."""

    def __init__(self, systems: Collection[str]) -> None:
        self._blocks = {name: _SharedSet(_MOST_CODE) for name in systems}
        self._branches = {name: _SharedSet(SITES) for name in systems}
        self._classes = _SharedSet(_CLASS_SLOTS)

    def take_code(self, worker: Worker) -> NewCode:
        """Of what the worker has reached since the last call, how much no job had."""
        name = worker.system.name
        return NewCode(self._blocks[name].take_all(worker.blocks), self._branches[name].take_all(worker.branches))

    def add_classes(self, target: str, names: Iterable[str]) -> int:
        """How many were new."""
        return sum(self._classes.add(zlib.crc32(f"{target} {name}".encode()) % _CLASS_SLOTS) for name in names)
