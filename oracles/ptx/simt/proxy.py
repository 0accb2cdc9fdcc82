"""The asynchronous proxy: the hardware that reads and writes shared memory for `wgmma` and for bulk copies.

An access that follows one of its operations must be ordered after a warp that has seen that operation complete. One of
its operations that follows an ordinary access must be ordered after it by way of a proxy fence. Both hold across
barriers, and within one warp.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from .history import Clocks
from .steps import Array

UNIT = 16  # bytes. Every operation of the proxy covers whole ones.


class Conflict(NamedTuple):
    where: Array  # which of the accesses
    what: str
    rule: str


class AsyncProxy:
    """Operations have numbers, from 1. `units` and `warps` have an entry for each access."""

    def __init__(self, size: int, clocks: Clocks) -> None:
        self._clocks = clocks
        count = size // UNIT
        warps = len(clocks.seen)
        # For each unit and warp, the time of the last ordinary access.
        self._ordinary = {verb: np.zeros((count, warps), np.uint32) for verb in ("wrote", "read")}
        self._writer = np.zeros(count, np.int32)  # the last operation that wrote each unit
        self._readers: dict[Hashable, Array] = {}  # the last that read it, of each queue. A queue completes in order.
        self._names = [""]
        self._completed = np.zeros((64, warps), np.uint32)  # when each warp saw each operation complete; 0 if not yet

    def _unfinished(self, table: Array, units: Array, warps: Array, verb: str) -> Conflict | None:
        operations = table.take(units)
        if not np.count_nonzero(operations):
            return None
        completed = self._completed.take(operations, 0)
        is_ordered = ((completed != 0) & (completed <= self._clocks.seen.take(warps, 0))).any(1)
        where = (operations != 0) & ~is_ordered
        if not where.any():
            return None
        name = self._names[operations[where][0]]
        return Conflict(where, f"what {name} may still {verb}", f"no wait for {name.removeprefix('a ')} to {verb}")

    def against_writes(self, units: Array, warps: Array) -> Conflict | None:
        return self._unfinished(self._writer, units, warps, "write")

    def against_reads(self, units: Array, warps: Array) -> Conflict | None:
        conflicts = (self._unfinished(table, units, warps, "read") for table in self._readers.values())
        return next(filter(None, conflicts), None)

    def unfenced(self, name: str, verb: str, units: Array, warps: Array) -> Conflict | None:
        where = np.logical_or.reduce(self._ordinary[verb].take(units, 0) > self._clocks.fenced.take(warps, 0), 1)
        if not where.any():
            return None
        return Conflict(
            where,
            f"what a thread {verb}, with no proxy fence between,",
            f"no proxy fence before {name.removeprefix('a ')}",
        )

    def note(self, verb: str, units: Array, warps: Array) -> None:
        """An ordinary access."""
        self._ordinary[verb][units, warps] = self._clocks.present(warps)

    def _start(self, name: str) -> int:
        self._names.append(name)
        if len(self._names) > len(self._completed):
            self._completed = np.concatenate([self._completed, np.zeros_like(self._completed)])
        return len(self._names) - 1

    def start_read(self, name: str, queue: Hashable, units: Array) -> int:
        if queue not in self._readers:
            self._readers[queue] = np.zeros_like(self._writer)
        operation = self._readers[queue][units] = self._start(name)
        return operation

    def start_write(self, name: str, units: Array) -> int:
        """All earlier accesses are ordered before it, so whatever is ordered after it need not look at them."""
        for table in (*self._ordinary.values(), *self._readers.values()):
            table[units] = 0
        operation = self._writer[units] = self._start(name)
        return operation

    def complete(self, operations: Sequence[int], warps: Sequence[int]) -> None:
        """These warps have waited for them."""
        cells = np.ix_(operations, warps)
        earlier = self._completed[cells]
        self._completed[cells] = np.where(earlier, earlier, self._clocks.present(warps))
