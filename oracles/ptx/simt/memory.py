"""Global memory. Every access is checked for bounds and alignment.

All spaces take the same arguments: an address for each access, the lane that makes it, and its bytes as a row of uint8.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .buffers import VECTOR, Buffer, Span
from .errors import Fault, Unknown
from .steps import Array

Kind = Literal["a load", "a store", "an atomic"]

REGION_BITS = 48  # Buffers lie this far apart, so that every stray address can be traced to one.
_FIRST_TABLE = 1 << 15  # the region of the module's first `.global` variable
_LONGEST_TEXT = 1 << 12


class Constant(Protocol):
    """A variable of the module, in global memory."""

    @property
    def name(self) -> str: ...
    def contents(self) -> Array: ...


class Cells(NamedTuple):
    """Where some of an instruction's accesses go. `table` has a row of bytes for each aligned address."""

    chosen: Any  # an index into the accesses
    table: Array
    rows: Array


class Access(NamedTuple):
    """What one instruction did to one buffer. Unless it only read, `before` has the bytes that were there."""

    buffer: Buffer
    size: int
    offsets: Array
    rows: Array
    lanes: Array
    before: Array | None

    def table(self) -> Array:
        return self.buffer.storage.reshape(-1, self.size)


def table_address(number: int) -> int:
    return (_FIRST_TABLE + number) << REGION_BITS


def rows_of(positions: Array, size: int) -> Array:
    return positions >> size.bit_length() - 1 if size > 1 else positions


@functools.cache
def _opaque(size: int) -> np.dtype[Any]:
    return np.dtype(f"u{size}" if size <= 8 else f"V{size}")


def put(table: Array, rows: Array, data: Array) -> None:
    """`table[rows] = data`, several times faster. Of several values for one row, the last stays."""
    whole = _opaque(table.shape[1])
    table.view(whole).ravel()[rows] = data.view(whole).ravel()


def rounds(rows: Array) -> list[Array]:
    """The accesses in groups that hold no row twice. Those to one row keep their order."""
    order = rows.argsort(kind="stable")
    ordered = rows[order]
    rank = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    if not rank.any():
        return [order]
    return np.split(order[rank.argsort(kind="stable")], np.bincount(rank).cumsum()[:-1])


def check_alignment(space: str, offsets: Array, size: int) -> None:
    if size > 1 and int(np.bitwise_or.reduce(offsets)) & (size - 1):
        raise Fault("misaligned", f"a {size}-byte access to {space} at byte {int(offsets[(offsets % size).argmax()])}")


def _outside(buffer: Buffer, kind: Kind, size: int, offset: int) -> Fault:
    detail = f"{kind} of {size} bytes at byte {offset} of {buffer.name}, which has {buffer.size}"
    return Fault("out-of-bounds", detail, buffer.name, offset)


class GlobalMemory:
    def __init__(self, tables: Sequence[Constant] = ()) -> None:
        self.log: list[Access] | None = None
        self._tables = tables
        self._regions: dict[int, Buffer] = {}

    def allocate(self, name: str, array: Array, skew: int, *, is_scratch: bool = False) -> int:
        """The address of a copy of `array`, `skew` bytes past an aligned boundary."""
        region = len(self._regions) + 1
        if region >= _FIRST_TABLE:
            raise Unknown(f"a launch with {region} buffers")
        self._regions[region] = Buffer(name, array, (region << REGION_BITS) + skew, is_scratch=is_scratch)
        return self._regions[region].address

    def placer(self, buffers: Mapping[str, Array], skews: Mapping[str, int]) -> Callable[[str, Any], Any]:
        """Allocates `buffers`. Returns what turns a named argument into its address, if it is a pointer."""
        starts = {name: self.allocate(name, array, 0) for name, array in buffers.items()}

        def place(name: str, value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return self.allocate(name, value, skews.get(name, 0))
            return starts[value[0]] + value[1] if isinstance(value, tuple) else value

        return place

    def finish(self, in_place: bool) -> dict[str, list[Span]]:
        changes = {}
        for buffer in self._regions.values():
            if spans := buffer.changes():
                changes[buffer.name] = spans
                if in_place:
                    buffer.write_back(spans)
        return changes

    def _buffer(self, address: int) -> Buffer:
        region = address + (1 << REGION_BITS - 1) >> REGION_BITS
        if region not in self._regions:
            number = region - _FIRST_TABLE
            if not 0 <= number < len(self._tables):
                raise Fault("out-of-bounds", f"address {address:#x} is near no buffer")
            table = self._tables[number]
            self._regions[region] = Buffer(table.name, table.contents(), table_address(number), constant=True)
        return self._regions[region]

    def _by_buffer(
        self, addresses: Array, size: int, kind: Kind, used: Array | int | None
    ) -> list[tuple[Any, Buffer, Array]]:
        """Which accesses go to each buffer, and their offsets in it."""
        first = self._buffer(int(addresses[0]))
        offsets = addresses - np.uint64(first.address)
        if int(np.maximum.reduce(offsets)) + size <= first.size:
            return [(slice(None), first, offsets.view(np.int64))]
        regions = (addresses + np.uint64(1 << REGION_BITS - 1)) >> REGION_BITS
        lengths = np.broadcast_to(size if used is None else used, addresses.shape)
        groups = []
        for region in np.unique(regions):
            chosen = regions == region
            buffer = self._buffer(int(addresses[chosen][0]))
            offsets = (addresses[chosen] - np.uint64(buffer.address)).view(np.int64)
            earliest = used - size if isinstance(used, int) else 0
            outside = (offsets < earliest) | (offsets + lengths[chosen] > buffer.size)
            if outside.any():
                raise _outside(buffer, kind, size, int(offsets[outside][0]))
            groups.append((chosen, buffer, offsets))
        return groups

    def _locate(self, addresses: Array, size: int, lanes: Array, kind: Kind, used: Array | int | None) -> list[Cells]:
        """`used` is how many of the `size` bytes must be in bounds, if not all.

        An array has the first so many of each access. One number is for any so many, at either end of a buffer.
        """
        found = []
        for chosen, buffer, offsets in self._by_buffer(addresses, size, kind, used):
            skew = buffer.address % VECTOR
            check_alignment(buffer.name, offsets + skew if skew else offsets, size)
            rows = rows_of(buffer.positions(offsets), size)
            table = buffer.storage.reshape(-1, size)
            if kind != "a load":
                if buffer.constant:
                    raise Unknown(f"{kind} to the module's variable {buffer.name}, which outlives a launch")
                buffer.written = True
            if self.log is not None:
                before = None if kind == "a load" else table.take(rows, 0)
                self.log.append(Access(buffer, size, offsets, rows, lanes[chosen], before))
            found.append(Cells(chosen, table, rows))
        return found

    def load(self, addresses: Array, size: int, lanes: Array, used: Array | int | None = None) -> Array:
        found = self._locate(addresses, size, lanes, "a load", used)
        if len(found) == 1:
            return found[0].table.take(found[0].rows, 0)
        data = np.empty((len(addresses), size), np.uint8)
        for chosen, table, rows in found:
            data[chosen] = table[rows]
        return data

    def store(self, addresses: Array, data: Array, lanes: Array) -> None:
        for chosen, table, rows in self._locate(addresses, data.shape[1], lanes, "a store", None):
            put(table, rows, data[chosen])

    def update(self, addresses: Array, size: int, lanes: Array, used: int | None = None) -> Iterator[Cells]:
        """For an atomic, which changes the cells in place. It must leave alone the bytes outside its buffer."""
        yield from self._locate(addresses, size, lanes, "an atomic", used)
        if used is not None:
            for _, buffer, offsets in self._by_buffer(addresses, size, "an atomic", used):
                first = int(offsets.min())
                if first < 0 and buffer.storage[: buffer.address % VECTOR].any():
                    raise _outside(buffer, "an atomic", size, first)
                last = int(offsets.max())
                if last + size > buffer.size:
                    position = int(buffer.positions(np.array([last]))[0])
                    if buffer.storage[position + buffer.size - last : position + size].any():
                        raise _outside(buffer, "an atomic", size, last)

    def text(self, address: int) -> str:
        """The C string at an address."""
        buffer = self._buffer(address)
        start = address - buffer.address
        if not 0 <= start < buffer.size:
            raise _outside(buffer, "a load", 1, start)
        positions = buffer.positions(np.arange(start, min(buffer.size, start + _LONGEST_TEXT)))
        return buffer.storage[positions].tobytes().partition(b"\0")[0].decode(errors="replace")
