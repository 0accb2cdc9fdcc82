"""Happens-before between the warps of a block: their vector clocks, and when each last used a place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .buffers import VECTOR
from .steps import Array

_MOST_DEFERRED = 256


class Rows(NamedTuple):
    """Accesses of one size: the row of each, and its lane."""

    size: int
    rows: Array
    lanes: Array

    def where(self, chosen: Array) -> "Rows":
        return Rows(self.size, self.rows[chosen], self.lanes[chosen])


class Clocks:
    """`seen[w, v]` is the time up to which all that warp v did is ordered before what warp w does next.

    `fenced[w, v]` is the same, by way of a proxy fence.
    """

    def __init__(self, warps: int) -> None:
        self._both = np.zeros((2, warps, warps), np.uint32)
        self.seen, self.fenced = self._both
        np.fill_diagonal(self.seen, 1)
        self.now: Array | None = None  # each warp's present, or None while that is 1 for all. Never changed in place.

    def present(self, warps: Array | Sequence[int]) -> Array:
        return self.seen.diagonal()[warps]

    def _tick(self, warps: Sequence[int]) -> None:
        self.seen[warps, warps] += 1
        self.now = self.seen.diagonal().copy()

    def release(self, warps: Sequence[int]) -> Array:
        """What these warps hand to those who wait for them. What they do from now on is later than that."""
        clock = self._both[:, warps].max(1)
        self._tick(warps)
        return clock

    def acquire(self, warps: Sequence[int], clock: Array) -> None:
        self._both[:, warps] = np.maximum(self._both[:, warps], clock[:, None])

    def meet(self) -> None:
        everyone = list(range(len(self.seen)))
        self.acquire(everyone, self.release(everyone))

    def fence(self, warps: Sequence[int]) -> None:
        self.fenced[warps] = self.seen[warps]
        self._tick(warps)


class History:
    """For each place and warp, the time of its last access of one kind since the whole block last met; 0 for none.

    Most accesses meet a barrier before any that could conflict with them, so they enter the table only on demand.
    A place is as large as the smallest access so far.
    """

    def __init__(self, size: int, warp_of: Array, clocks: Clocks) -> None:
        self._size = size
        self._warp_of = warp_of
        self._clocks = clocks
        self._warps = len(clocks.seen)
        self._deferred: list[tuple[Rows, Array | None]] = []  # each with the warps' times
        self._table: Array | None = None
        self._grain = VECTOR
        self.used = False

    def clear(self) -> None:
        self._deferred.clear()
        self._table = None
        self._grain = VECTOR
        self.used = False

    def add(self, accesses: Rows) -> None:
        self.used = True
        self._deferred.append((accesses, self._clocks.now))
        if len(self._deferred) > _MOST_DEFERRED:
            self._by_row(accesses.size)

    def _by_row(self, size: int) -> Array:
        """The table, up to date, as (rows of `size` bytes, places in a row, warps)."""
        grain = min(self._grain, size, *(accesses.size for accesses, _ in self._deferred))
        dtype = np.uint8 if self._clocks.now is None else np.uint32
        if self._table is None:
            table = np.zeros((self._size // grain, self._warps), dtype)
        else:
            table = self._table if grain == self._grain else self._table.repeat(self._grain // grain, 0)
            table = table.astype(dtype, copy=False)
        self._table = table
        self._grain = grain
        for (width, rows, lanes), times in self._deferred:
            warps = self._warp_of.take(lanes)
            places = width // grain
            first = rows * (places * self._warps) + warps
            for place in range(places):
                table.ravel()[place * self._warps :][first] = 1 if times is None else times[warps]
        self._deferred.clear()
        return table.reshape(-1, size // grain, self._warps)

    def at(self, accesses: Rows) -> Array | None:
        """The times for these rows, or None if all are 0."""
        if not self.used:
            return None
        times = self._by_row(accesses.size).take(accesses.rows, 0)
        return times if np.count_nonzero(times) else None

    def forget(self, accesses: Rows) -> None:
        if self.used:
            self._by_row(accesses.size)[accesses.rows] = 0
