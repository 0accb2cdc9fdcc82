"""Shared memory, with its bounds, its asynchronous copies and its races.

Races are looked for between warps. Each warp has a vector clock, which barriers advance. Storing the value that is
there already counts as a read, since compilers let several warps store copies of one value.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from .buffers import VECTOR
from .errors import Fault, Unknown
from .history import Clocks, History, Rows
from .memory import Cells, Kind, check_alignment, put, rows_of
from .proxy import UNIT, AsyncProxy, Conflict
from .steps import Array

UNSET = 0xCD  # every byte that nothing has written


def _by_access(flags: Array) -> Array:
    """Whether any is set, along every axis but the first."""
    return np.logical_or.reduce(flags.reshape(len(flags), -1), 1)


def _differ(left: Array, right: Array) -> Array:
    """For each row of bytes."""
    word = f"u{min(left.shape[1], 8)}"
    unequal = left.view(word) != right.view(word)
    return unequal.ravel() if unequal.shape[1] == 1 else unequal.view(f"u{unequal.shape[1]}").ravel() != 0


class SharedMemory:
    """That of one or more blocks, whose threads are numbered on from one block to the next as lanes."""

    def __init__(self, size: int, threads: int, warp: int, lanes: Array, *, has_proxy: bool = False) -> None:
        self._size = size
        self._stride = size // VECTOR * VECTOR + VECTOR
        total = len(lanes) // threads * self._stride
        self._bytes = np.full(total, UNSET, np.uint8)
        self._start_of = lanes // threads * self._stride if len(lanes) > threads else None
        self._warps = threads // warp
        self._warp_of = lanes % threads // warp
        self.clocks = Clocks(self._warps)
        self._reads = History(total, self._warp_of, self.clocks)
        self._writes = History(total, self._warp_of, self.clocks)  # by the warps that stored the present value
        self._atomics = History(total, self._warp_of, self.clocks)
        self._proxy = AsyncProxy(total, self.clocks) if has_proxy else None
        self._in_flight: Array | None = None  # for each byte, whether an asynchronous copy may still write it
        self.has_own_ordering = False  # whether the code acquires or releases here, which the clocks do not follow

    def barrier(self) -> None:
        """All threads that have not exited meet."""
        for history in (self._reads, self._writes, self._atomics):
            if history.used:
                history.clear()
        if self._proxy:
            self.clocks.meet()

    @property
    def proxy(self) -> AsyncProxy:
        assert self._proxy, "the code was not known to use it"
        return self._proxy

    def _rows(self, addresses: Array, size: int, lanes: Array, kind: Kind) -> Rows:
        highest = int(np.maximum.reduce(addresses))
        if highest + size > self._size:
            raise Fault("out-of-bounds", f"{kind} at byte {highest} of shared memory, which has {self._size}")
        check_alignment("shared memory", addresses, size)
        positions = addresses.astype(np.intp)
        if self._start_of is not None:
            positions += self._start_of.take(lanes)
        return Rows(size, rows_of(positions, size), lanes)

    def _race(self, accesses: Rows, where: Array, what: str, rule: str = "") -> None:
        if where.any():
            if self.has_own_ordering:
                raise Unknown("ordering by acquire and release in shared memory")
            place = int(accesses.rows[where][0]) * accesses.size % self._stride
            raise Fault("race", f"{what} at byte {place} of shared memory", rule=rule)

    def _unordered(self, accesses: Rows, times: Array) -> Array:
        return times > self.clocks.seen[self._warp_of[accesses.lanes], None]

    def _check_against(self, history: History, accesses: Rows, what: str) -> None:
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

    def _units(self, accesses: Rows) -> tuple[Array, Array]:
        """As the proxy takes them."""
        return accesses.rows * accesses.size // UNIT, self._warp_of.take(accesses.lanes)

    def _refuse(self, accesses: Rows, action: str, conflict: Conflict | None) -> None:
        if conflict:
            self._race(accesses, conflict.where, f"{action} {conflict.what}", conflict.rule)

    def _check_visible(self, accesses: Rows, reader: str = "a thread") -> None:
        """One of the warps that stored the present value must be ordered before the reader."""
        self._check_landed(accesses, "reads")
        if self._proxy:
            self._refuse(accesses, f"{reader} reads", self._proxy.against_writes(*self._units(accesses)))
        times = self._writes.at(accesses)
        if times is not None:
            unordered = self._unordered(accesses, times)
            stale = unordered.any(2) & ~((times != 0) & ~unordered).any(2)
            self._race(accesses, _by_access(stale), "with no barrier between, a warp reads what another wrote")

    def load(self, addresses: Array, size: int, lanes: Array, *, is_data: bool = True) -> Array:
        """What is not data, such as a barrier's state, needs no proxy fence before its place is used again."""
        accesses = self._rows(addresses, size, lanes, "a load")
        self._check_visible(accesses)
        if self._proxy and is_data:
            self._proxy.note("read", *self._units(accesses))
        if self._warps > 1:
            self._check_against(self._atomics, accesses, "reads what another updates")
            self._reads.add(accesses)
        return self._bytes.reshape(-1, size).take(accesses.rows, 0)

    def update(self, addresses: Array, size: int, lanes: Array, used: int | None = None) -> Iterator[Cells]:
        """For an atomic, which changes the cells in place. Atomics do not race with each other."""
        accesses = self._rows(addresses, size, lanes, "an atomic")
        self._check_visible(accesses)
        if self._proxy:
            self._refuse(accesses, "a thread updates", self._proxy.against_reads(*self._units(accesses)))
            self._proxy.note("wrote", *self._units(accesses))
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
        self._check_unused(changing, "a thread")
        if self._warps > 1 and after.tobytes() != data.tobytes():
            self._check_rivals(accesses, data, _differ(after, data))
        return changed

    def _check_unused(self, accesses: Rows, writer: str) -> None:
        """Every earlier access must be ordered before the writer."""
        self._check_landed(accesses, "overwrites")
        if self._proxy:
            places = self._units(accesses)
            conflict = self._proxy.against_writes(*places) or self._proxy.against_reads(*places)
            self._refuse(accesses, f"{writer} overwrites", conflict)
        if self._warps > 1:
            for history in (self._reads, self._writes, self._atomics):
                self._check_against(history, accesses, "overwrites what another uses")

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

    def record(self, accesses: Rows, changed: Array, *, is_data: bool = True) -> None:
        """These stores take effect for other warps now."""
        if self._proxy and is_data:
            self._proxy.note("wrote", *self._units(accesses.where(changed)))
        if self._warps == 1:
            return
        if self.clocks.now is not None:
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

    def store(self, addresses: Array, data: Array, lanes: Array, *, is_data: bool = True) -> tuple[Rows, Array]:
        """Returns what it gave to `record`."""
        accesses = self._rows(addresses, data.shape[1], lanes, "a store")
        changed = self._write(accesses, data)
        self.record(accesses, changed, is_data=is_data)
        return accesses, changed

    def proxy_load(self, name: str, queue: Hashable, addresses: Array, lanes: Array) -> tuple[Array, int]:
        """The units at these addresses, and the number of the operation, which reads them until it is complete."""
        accesses = self._rows(addresses, UNIT, lanes, "a load")
        self._check_visible(accesses, name)
        self._check_against(self._atomics, accesses, "reads what another updates")
        self._refuse(accesses, f"{name} reads", self.proxy.unfenced(name, "wrote", *self._units(accesses)))
        return self._bytes.reshape(-1, UNIT).take(accesses.rows, 0), self.proxy.start_read(name, queue, accesses.rows)

    def proxy_store(self, name: str, addresses: Array, data: Array, lanes: Array) -> int:
        """The units are written at once, since nothing may use them until the operation is complete."""
        accesses = self._rows(addresses, UNIT, lanes, "a store")
        self._check_unused(accesses, name)
        for verb in ("wrote", "read"):
            self._refuse(accesses, f"{name} overwrites", self.proxy.unfenced(name, verb, *self._units(accesses)))
        put(self._bytes.reshape(-1, UNIT), accesses.rows, data)
        self._writes.forget(accesses)
        return self.proxy.start_write(name, accesses.rows)

    def start_copy(self, addresses: Array, data: Array, lanes: Array) -> tuple[Rows, Array]:
        """The bytes are written at once, since nothing may use them until `land` is called with what this returns."""
        accesses = self._rows(addresses, data.shape[1], lanes, "a store")
        changed = self._write(accesses, data)
        self._flag(accesses, 1)
        return accesses, changed

    def land(self, accesses: Rows, changed: Array) -> None:
        self._flag(accesses, 0)
        self.record(accesses, changed)

    def _flag(self, accesses: Rows, flag: int) -> None:
        if self._in_flight is None:
            self._in_flight = np.zeros_like(self._bytes)
        put(self._in_flight.reshape(-1, accesses.size), accesses.rows, np.full((1, accesses.size), flag, np.uint8))
