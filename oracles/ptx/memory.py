"""Global and shared memory. Every access is checked for bounds and alignment, and shared ones for races."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .buffers import Buffer, Span
from .errors import Fault
from .values import Array

_REGION_BITS = 48  # Buffers lie this far apart, so that every stray address can be traced to one.
_VECTOR = 16


def _check_alignment(space: str, offsets: Array, size: int) -> None:
    if size > 1 and int(np.bitwise_or.reduce(offsets)) & (size - 1):
        raise Fault("misaligned", f"a {size}-byte access to {space} at byte {int(offsets[(offsets % size).argmax()])}")


class GlobalMemory:
    def __init__(self) -> None:
        self._buffers: list[Buffer] = []
        self.log: list[tuple[Buffer, Any, Array, Array]] | None = None  # what `locate` finds, with the bytes there

    def allocate(self, name: str, array: Array, skew: int) -> int:
        """The address of a copy of `array`, `skew` bytes past a 16-byte boundary."""
        self._buffers.append(Buffer(name, array, ((len(self._buffers) + 1) << _REGION_BITS) + skew))
        return self._buffers[-1].address

    def finish(self, in_place: bool) -> dict[str, list[Span]]:
        changes = {}
        for buffer in self._buffers:
            if spans := buffer.changes():
                changes[buffer.name] = spans
                if in_place:
                    buffer.write_back(spans)
        return changes

    def _buffer(self, address: int) -> Buffer:
        region = (address + (1 << _REGION_BITS - 1) >> _REGION_BITS) - 1
        if not 0 <= region < len(self._buffers):
            raise Fault("out-of-bounds", f"address {address:#x} is near no buffer")
        return self._buffers[region]

    def locate(
        self, addresses: Array, size: int, verb: str, used: Array | None = None
    ) -> Iterator[tuple[Any, Array, Array]]:
        """For each buffer touched: which of the accesses go to it, its bytes, and their offsets there.

        `used` is how many of the `size` bytes each access really touches.
        """
        first = self._buffer(int(addresses[0]))
        groups: list[tuple[Any, Buffer]] = [(slice(None), first)]
        if int((addresses - np.uint64(first.address)).max()) + size > first.size:
            regions = (addresses + np.uint64(1 << _REGION_BITS - 1)) >> _REGION_BITS
            groups = [
                (regions == each, self._buffer(int(addresses[regions == each][0]))) for each in np.unique(regions)
            ]
            for chosen, buffer in groups:
                offsets = (addresses[chosen] - np.uint64(buffer.address)).view(np.int64)
                outside = (offsets < 0) | (offsets + (size if used is None else used[chosen]) > buffer.size)
                if outside.any():
                    place, length = int(offsets[outside][0]), buffer.size
                    detail = f"{verb} {size} bytes at byte {place} of {buffer.name}, which has {length}"
                    raise Fault("out-of-bounds", detail, buffer.name, place)
        for chosen, buffer in groups:
            offsets = (addresses[chosen] - np.uint64(buffer.address)).view(np.int64)
            _check_alignment(buffer.name, offsets + buffer.address % _VECTOR, size)
            positions = buffer.positions(offsets)
            buffer.written |= verb != "a load of"
            if self.log is not None:
                self.log.append((buffer, chosen, offsets, buffer.storage.reshape(-1, size)[positions // size]))
            yield chosen, buffer.storage, positions

    def load(
        self, addresses: Array, dtype: np.dtype[Any], count: int, warps: Array, used: Array | None = None
    ) -> Array:
        result = np.empty((len(addresses), count), dtype)
        for chosen, storage, offsets in self.locate(addresses, dtype.itemsize * count, "a load of", used):
            result[chosen] = storage.view(dtype).reshape(-1, count)[offsets // (dtype.itemsize * count)]
        return result

    def store(self, addresses: Array, values: Array, warps: Array) -> None:
        size = values.itemsize * values.shape[1]
        for chosen, storage, offsets in self.locate(addresses, size, "a store of"):
            storage.view(values.dtype).reshape(-1, values.shape[1])[offsets // size] = values[chosen]


class SharedMemory:
    """One block's. For each byte it keeps which warps have read it, and which have changed it, since the last barrier.

    Races are looked for between warps only. Writing a value that is there already is no race: compilers let several
    warps write the same copy.
    """

    def __init__(self, size: int, warps: int) -> None:
        self.size, self._watch = size, warps > 1
        self._bytes = np.full(size // _VECTOR * _VECTOR + _VECTOR, 0xCD, np.uint8)
        self._readers, self._writers = np.zeros((2, len(self._bytes)), np.uint32)

    def barrier(self) -> None:
        if self._watch:
            self._readers[:] = self._writers[:] = 0

    def _rows(self, addresses: Array, size: int, verb: str) -> Array:
        if int(addresses.max()) + size > self.size:
            raise Fault(
                "out-of-bounds", f"{verb} at byte {int(addresses.max())} of shared memory, which has {self.size}"
            )
        _check_alignment("shared memory", addresses, size)
        return (addresses // size).astype(np.intp)

    def _mark(self, table: Array, rows: Array, warps: Array, where: Array | bool = True) -> None:
        marks = np.broadcast_to(warps[:, None] * where, (len(rows), table.shape[1]))
        np.bitwise_or.at(
            table.reshape(-1), (rows[:, None] * table.shape[1] + np.arange(table.shape[1])).ravel(), marks.ravel()
        )

    def load(self, addresses: Array, dtype: np.dtype[Any], count: int, warps: Array) -> Array:
        """`warps` has, for each access, the bit of its warp."""
        size = dtype.itemsize * count
        rows = self._rows(addresses, size, "a load")
        if self._watch:
            writers = self._writers.reshape(-1, size)[rows]
            if writers.any():
                _race(addresses, (writers != 0) & (writers & warps[:, None] == 0), "reads what another wrote")
            self._mark(self._readers.reshape(-1, size), rows, warps)
        return self._bytes.view(dtype).reshape(-1, count)[rows]

    def check_store(self, addresses: Array, values: Array, warps: Array) -> tuple[Array, Array, Array]:
        new = np.ascontiguousarray(values).view(np.uint8)
        size = new.shape[1]
        rows = self._rows(addresses, size, "a store")
        changed = self._bytes.reshape(-1, size)[rows] != new
        if self._watch:
            users = self._readers.reshape(-1, size)[rows] | self._writers.reshape(-1, size)[rows]
            _race(addresses, changed & (users & ~warps[:, None] != 0), "overwrites what another uses")
        return rows, new, changed

    def store(self, addresses: Array, values: Array, warps: Array) -> None:
        rows, new, changed = self.check_store(addresses, values, warps)
        table = self._bytes.reshape(-1, new.shape[1])
        table[rows] = new
        if self._watch:
            writers = self._writers.reshape(table.shape)
            self._mark(writers, rows, warps, changed | (writers[rows] != 0))
            lost = table[rows] != new
            if lost.any():
                _race(
                    addresses, lost & (writers[rows] & ~warps[:, None] != 0), "writes another value than another does"
                )


def _race(addresses: Array, where: Array, what: str) -> None:
    if where.any():
        place = int(addresses[where.any(-1)][0])
        raise Fault("race", f"with no barrier between, a warp {what} at byte {place} of shared memory")
