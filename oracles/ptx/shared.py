"""Shared memory, with its bounds, its asynchronous copies and its races.

Races are looked for between warps. Each warp has a vector clock, which barriers advance. Storing the value that is
there already counts as a read, since compilers let several warps store copies of one value.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .buffers import VECTOR
from .errors import Fault, Unknown
from .memory import Cells, Kind, check_alignment, put, rows_of
from .values import BITS, Array

UNSET = 0xCD  # every byte that nothing has written
_MOST_DEFERRED = 256


class Rows(NamedTuple):
    """Accesses of one size: the row of each, and its lane."""

    size: int
    rows: Array
    lanes: Array

    def where(self, chosen: Array) -> "Rows":
        return Rows(self.size, self.rows[chosen], self.lanes[chosen])


class _History:
    """For each place and warp, the time of its last access of one kind since the whole block last met; 0 for none.

    Most accesses meet a barrier before any that could conflict with them, so they enter the table only on demand.
    A place is as large as the smallest access so far.
    """

    def __init__(self, size: int, warp_of: Array, warps: int) -> None:
        self._size = size
        self._warp_of = warp_of
        self._warps = warps
        self._deferred: list[Rows] = []
        self._table: Array | None = None
        self._grain = VECTOR
        self.times: Array | None = None  # each warp's present; 1 until part of the block has met
        self.used = False

    def clear(self) -> None:
        self._deferred.clear()
        self._table = None
        self._grain = VECTOR
        self.used = False

    def add(self, accesses: Rows) -> None:
        self.used = True
        self._deferred.append(accesses)
        if len(self._deferred) > _MOST_DEFERRED:
            self._by_row(accesses.size)

    def advance(self, times: Array) -> None:
        if self.used:
            self._by_row(VECTOR)
        self.times = times

    def _by_row(self, size: int) -> Array:
        """The table, up to date, as (rows of `size` bytes, places in a row, warps)."""
        grain = min(self._grain, size, *(accesses.size for accesses in self._deferred))
        dtype = np.uint8 if self.times is None else self.times.dtype
        if self._table is None:
            table = np.zeros((self._size // grain, self._warps), dtype)
        else:
            table = self._table if grain == self._grain else self._table.repeat(self._grain // grain, 0)
            table = table.astype(dtype, copy=False)
        self._table = table
        self._grain = grain
        for width, rows, lanes in self._deferred:
            warps = self._warp_of.take(lanes)
            places = width // grain
            first = rows * (places * self._warps) + warps
            for place in range(places):
                table.ravel()[place * self._warps :][first] = 1 if self.times is None else self.times[warps]
        self._deferred.clear()
        return table.reshape(-1, size // grain, self._warps)

    def at(self, accesses: Rows) -> Array | None:
        """The times for these rows, or None if all are 0."""
        if not self.used:
            return None
        times = self._by_row(accesses.size).take(accesses.rows, 0)
        return times if np.count_nonzero(times) else None

    def forget(self, accesses: Rows) -> None:
        self._by_row(accesses.size)[accesses.rows] = 0


def _by_access(flags: Array) -> Array:
    """Whether any is set, along every axis but the first."""
    return np.logical_or.reduce(flags.reshape(len(flags), -1), 1)


def _differ(left: Array, right: Array) -> Array:
    """For each row of bytes."""
    word = BITS[8 * min(left.shape[1], 8)]
    unequal = left.view(word) != right.view(word)
    return unequal.ravel() if unequal.shape[1] == 1 else unequal.view(BITS[8 * unequal.shape[1]]).ravel() != 0


class SharedMemory:
    """That of one or more blocks, whose threads are numbered on from one block to the next as lanes."""

    def __init__(self, size: int, threads: int, lanes: Array) -> None:
        self._size = size
        self._stride = size // VECTOR * VECTOR + VECTOR
        total = len(lanes) // threads * self._stride
        self._bytes = np.full(total, UNSET, np.uint8)
        self._start_of = lanes // threads * self._stride if len(lanes) > threads else None
        self._warps = threads // 32
        self._warp_of = lanes % threads >> 5
        self._reads = _History(total, self._warp_of, self._warps)
        self._writes = _History(total, self._warp_of, self._warps)  # by the warps that stored the present value
        self._atomics = _History(total, self._warp_of, self._warps)
        self._clocks = np.eye(self._warps, dtype=np.uint8)  # [w, v]: up to what time of v's all is ordered before w
        self._in_flight: Array | None = None  # for each byte, whether an asynchronous copy may still write it
        self.has_own_ordering = False  # whether the code acquires or releases here, which the clocks do not follow

    def barrier(self) -> None:
        """All threads that have not exited meet."""
        for history in (self._reads, self._writes, self._atomics):
            if history.used:
                history.clear()

    def release(self, warp: int) -> Array:
        """The clock that a warp hands to those who wait for it. What it does from now on is later than that."""
        self._clocks = self._clocks.astype(np.uint32)
        clock = self._clocks[warp].copy()
        self._clocks[warp, warp] += 1
        for history in (self._reads, self._writes, self._atomics):
            history.advance(self._clocks.diagonal().copy())
        return clock

    def acquire(self, warps: Sequence[int], clocks: Sequence[Array]) -> None:
        self._clocks[warps] = np.maximum(self._clocks[warps], np.max(clocks, 0))

    def _rows(self, addresses: Array, size: int, lanes: Array, kind: Kind) -> Rows:
        highest = int(np.maximum.reduce(addresses))
        if highest + size > self._size:
            raise Fault("out-of-bounds", f"{kind} at byte {highest} of shared memory, which has {self._size}")
        check_alignment("shared memory", addresses, size)
        positions = addresses.astype(np.intp)
        if self._start_of is not None:
            positions += self._start_of if len(lanes) == len(self._start_of) else self._start_of.take(lanes)
        return Rows(size, rows_of(positions, size), lanes)

    def _race(self, accesses: Rows, where: Array, what: str) -> None:
        if where.any():
            if self.has_own_ordering:
                raise Unknown("ordering by acquire and release in shared memory")
            place = int(accesses.rows[where][0]) * accesses.size % self._stride
            raise Fault("race", f"{what} at byte {place} of shared memory")

    def _unordered(self, accesses: Rows, times: Array) -> Array:
        return times > self._clocks[self._warp_of[accesses.lanes], None]

    def _check_against(self, history: _History, accesses: Rows, what: str) -> None:
        times = history.at(accesses)
        if times is not None:
            self._race(
                accesses, _by_access(self._unordered(accesses, times)), f"with no barrier between, a warp {what}"
            )

    def _check_landed(self, accesses: Rows, verb: str) -> None:
        if self._in_flight is not None:
            flags = self._in_flight.reshape(-1, accesses.size).take(accesses.rows, 0)
            if np.count_nonzero(flags):
                self._race(accesses, _by_access(flags), f"a thread {verb} what an asynchronous copy may still write")

    def _check_visible(self, accesses: Rows) -> None:
        """One of the warps that stored the present value must be ordered before the reader."""
        self._check_landed(accesses, "reads")
        times = self._writes.at(accesses)
        if times is not None:
            unordered = self._unordered(accesses, times)
            stale = unordered.any(2) & ~((times != 0) & ~unordered).any(2)
            self._race(accesses, _by_access(stale), "with no barrier between, a warp reads what another wrote")

    def load(self, addresses: Array, size: int, lanes: Array) -> Array:
        accesses = self._rows(addresses, size, lanes, "a load")
        self._check_visible(accesses)
        if self._warps > 1:
            self._check_against(self._atomics, accesses, "reads what another updates")
            self._reads.add(accesses)
        return self._bytes.reshape(-1, size).take(accesses.rows, 0)

    def update(self, addresses: Array, size: int, lanes: Array, used: int | None = None) -> Iterator[Cells]:
        """For an atomic, which changes the cells in place. Atomics do not race with each other."""
        accesses = self._rows(addresses, size, lanes, "an atomic")
        self._check_visible(accesses)
        if self._warps > 1:
            self._check_against(self._reads, accesses, "updates what another uses")
            self._atomics.add(accesses)
        yield Cells(slice(None), self._bytes.reshape(-1, size), accesses.rows)

    def _write(self, accesses: Rows, data: Array) -> Array:
        """Returns which accesses found another value than they left."""
        table = self._bytes.reshape(-1, accesses.size)
        before = table.take(accesses.rows, 0)
        put(table, accesses.rows, data)
        after = table.take(accesses.rows, 0)
        changed = _differ(before, after)
        changing = accesses if changed.all() else accesses.where(changed)
        self._check_landed(changing, "overwrites")
        if self._warps > 1:
            for history in (self._reads, self._writes, self._atomics):
                self._check_against(history, changing, "overwrites what another uses")
            if after.tobytes() != data.tobytes():
                self._check_rivals(accesses, data, _differ(after, data))
        return changed

    def _check_rivals(self, accesses: Rows, data: Array, lost: Array) -> None:
        """One instruction has stored several values to one place.

        Lanes that hold copies of one sum may have rounded it differently, and then all store it. Warps that are copies
        of each other offer the same set of values, so their order adds no outcome. Any other disagreement is a race.
        """
        contested = np.isin(accesses.rows, accesses.rows[lost])
        rows = accesses.rows[contested].tolist()
        warps = self._warp_of[accesses.lanes[contested]].tolist()
        values = data[contested].view(f"V{accesses.size}").ravel().tolist()
        offers: defaultdict[tuple[int, int], set[bytes]] = defaultdict(set)
        for row, warp, value in set(zip(rows, warps, values, strict=True)):
            offers[row, warp].add(value)
        first_offer: dict[int, set[bytes]] = {}
        disputed = [row for (row, _), offer in offers.items() if first_offer.setdefault(row, offer) != offer]
        what = "with no barrier between, a warp writes another value than another does"
        self._race(accesses, np.isin(accesses.rows, disputed), what)

    def _record(self, accesses: Rows, changed: Array) -> None:
        if self._warps == 1:
            return
        if self._writes.times is not None:
            self._writes.forget(accesses.where(changed))
        if changed.all():
            self._writes.add(accesses)
            return
        same = accesses.where(~changed)
        self._reads.add(same)
        self._writes.add(accesses.where(changed))
        times = self._writes.at(same)
        if times is not None:
            self._writes.add(same.where(_by_access(times)))

    def store(self, addresses: Array, data: Array, lanes: Array) -> None:
        accesses = self._rows(addresses, data.shape[1], lanes, "a store")
        self._record(accesses, self._write(accesses, data))

    def start_copy(self, addresses: Array, data: Array, lanes: Array) -> tuple[Rows, Array]:
        """The bytes are written at once, since nothing may use them until `land` is called with what this returns."""
        accesses = self._rows(addresses, data.shape[1], lanes, "a store")
        changed = self._write(accesses, data)
        self._flag(accesses, 1)
        return accesses, changed

    def land(self, accesses: Rows, changed: Array) -> None:
        self._flag(accesses, 0)
        self._record(accesses, changed)

    def _flag(self, accesses: Rows, flag: int) -> None:
        if self._in_flight is None:
            self._in_flight = np.zeros_like(self._bytes)
        put(self._in_flight.reshape(-1, accesses.size), accesses.rows, np.full((1, accesses.size), flag, np.uint8))


class _Copy(NamedTuple):
    accesses: Rows
    changed: Array
    group: Array | int


class Copies:
    """The `cp.async` that have not been waited for. Each thread numbers its own groups; an int stands for all."""

    def __init__(self, shared: SharedMemory) -> None:
        self._shared = shared
        self._pending: list[_Copy] = []
        self._committed: Array | int = 0

    def start(self, addresses: Array, data: Array, lanes: Array) -> None:
        self._pending.append(_Copy(*self._shared.start_copy(addresses, data, lanes), self._committed))

    def commit(self, mask: Array | None) -> None:
        self._committed = self._committed + (1 if mask is None else mask.astype(np.int64))

    def wait(self, keep: int, mask: Array | None) -> None:
        """Until no more than the latest `keep` groups are pending."""
        pending = []
        for copy in self._pending:
            due = copy.group < self._committed - keep
            if mask is not None:
                due = due & mask
            if isinstance(due, np.ndarray):
                due = due[copy.accesses.lanes]
                if due.any():
                    self._shared.land(copy.accesses.where(due), copy.changed[due])
                if not due.all():
                    pending.append(_Copy(copy.accesses.where(~due), copy.changed[~due], copy.group))
            elif due:
                self._shared.land(copy.accesses, copy.changed)
            else:
                pending.append(copy)
        self._pending = pending
