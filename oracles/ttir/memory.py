"""Global memory for concrete runs. Each byte is kept twice, for the two ends of a value's interval.

An undefined element has all ones at the low end and zeros at the high end: unequal as an integer, and NaN as a float.
A run pays only for the pages that it writes. What it merely reads comes straight from the caller's array.
"""

import mmap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from . import intervals, spans
from .intervals import Array
from .spans import Span
from .syntax import Type

REGION_BITS = 48  # Buffers lie this far apart, so that every stray address can be traced to one.
UNDEFINED = np.array([[-1], [0]], np.int8)
_COPIED_WHOLE = 1 << 20
_MAPPED = 1 << 28
_MAP_NORESERVE = 0x4000  # or Linux would refuse a map that is larger than its memory
_ENDLESS_PAGES = 1 << 16


def address_of(number: int) -> int:
    return number + 1 << REGION_BITS


def blank(size: int) -> Array:
    """So many zero bytes, which take neither memory nor address space. They can only be read."""
    return np.broadcast_to(np.uint8(0), size)


def zeros(size: int) -> Array:
    """So many zero bytes, of which only the pages that are written take memory."""
    if size <= _MAPPED:
        return np.zeros(size, np.uint8)
    try:
        return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE), np.uint8)
    except OSError as error:
        raise MemoryError(f"no address space for {size} bytes") from error


def is_blank(data: Array) -> bool:
    return data.dtype == np.uint8 and data.strides == (0,) and len(data) > 1 and data[0] == 0


def gathered(data: Array, wanted: Sequence[Span]) -> Array:
    """The bytes of these spans, one after the other."""
    return np.concatenate([np.zeros(0, np.uint8), *(data[start:end] for start, end in wanted)])


def assembled(size: int, filled: Sequence[Span], contents: Array) -> Array:
    """The inverse of `gathered`: so many bytes, which are zero outside the spans. Untouched pages take no memory."""
    if size > _MAPPED and not contents.any():
        return blank(size)
    data = zeros(size)
    position = 0
    for start, end in filled:
        data[start:end] = contents[position : position + end - start]
        position += end - start
    return data


class Buffer:
    """Exactly these bytes. `initial` is what they were. Past 1 MiB it is the caller's array, which is only read."""

    page_bits = 12

    def __init__(self, name: str, data: Array) -> None:
        self.name = name
        self.size = data.nbytes
        self.initial = data if is_blank(data) else np.ascontiguousarray(data).reshape(-1).view(np.uint8)
        if self.size <= _COPIED_WHOLE:
            self.initial = self.initial.copy()
        self._pages = np.zeros(0, np.int64)  # the numbers of those that have been copied, sorted
        self._slots = np.zeros(0, np.int64)  # for each, its position among the pages of the two arrays below
        self._ends = np.zeros((2, 0), np.uint8)
        self._written = np.zeros(0, np.uint8)  # not zero for each byte that has been

    def holds(self, offsets: Array, size: int) -> Array:
        return (offsets >= 0) & (offsets <= self.size - size)

    def read(self, offsets: Array, size: int) -> Array:
        """Both ends of the elements of this size at these offsets, as integers."""
        if len(self._pages):
            cells, places = self.cells(offsets, size)
            return cells.take(places, axis=1)
        found = np.zeros((2, len(offsets)), f"i{size}")
        if not is_blank(self.initial):
            whole = self.initial[: self.size - self.size % size]
            found[:] = whole.view(found.dtype).take(offsets >> size.bit_length() - 1)
        return found

    def cells(self, offsets: Array, size: int) -> tuple[Array, Array]:
        """Both ends as integers of this size, and where these offsets are in them. They last until the next call."""
        places = self._places(offsets) >> size.bit_length() - 1
        return self._ends.view(f"i{size}"), places

    def marks(self, size: int) -> Array:
        """In the layout of `cells`: not zero for an element of which any byte is written. A writer sets it to -1."""
        return self._written.view(f"i{size}")

    def written(self) -> list[Span]:
        return [span for start, places in self._stretches() for span in spans.where(self._written[places] != 0, start)]

    def segments(self) -> Iterator[tuple[int, Array]]:
        """The start and both ends of each stretch of bytes that may no longer be as in `initial`."""
        for start, places in self._stretches():
            yield start, self._ends[:, places]

    @property
    def ends(self) -> Array:
        """A copy of both ends of all its bytes, filled up to a multiple of 8. Only for a small buffer."""
        ends = np.zeros((2, -(-self.size // 8) * 8), np.uint8)
        ends[:, : self.size] = self.initial
        for start, segment in self.segments():
            ends[:, start : start + segment.shape[1]] = segment
        return ends

    def _stretches(self) -> Iterator[tuple[int, slice]]:
        """Pages that are neighbours both in the buffer and in the copies: the first byte, and where the copy is."""
        breaks = 1 + np.flatnonzero((np.diff(self._pages) != 1) | (np.diff(self._slots) != 1))
        for pages, slots in zip(np.split(self._pages, breaks), np.split(self._slots, breaks), strict=True):
            if len(pages):
                start = int(pages[0]) << self.page_bits
                first = int(slots[0]) << self.page_bits
                yield start, slice(first, first + min(len(pages) << self.page_bits, self.size - start))

    def _places(self, offsets: Array) -> Array:
        pages = offsets >> self.page_bits
        found = np.searchsorted(self._pages, pages)
        missing = pages[self._pages.take(found, mode="clip") != pages] if len(self._pages) else pages
        if len(missing):
            self._copy(np.unique(missing))
            found = np.searchsorted(self._pages, pages)
        return (self._slots.take(found) << self.page_bits) + (offsets & (1 << self.page_bits) - 1)

    def _copy(self, pages: Array) -> None:
        count = len(self._pages)
        start = count << self.page_bits
        end = count + len(pages) << self.page_bits
        if end > len(self._written):
            ends = np.zeros((2, max(end, 2 * start)), np.uint8)
            written = np.zeros(ends.shape[1], np.uint8)
            ends[:, :start] = self._ends[:, :start]
            written[:start] = self._written[:start]
            self._ends = ends
            self._written = written
        self._ends[:, start:end] = self._contents(pages)
        positions = np.searchsorted(self._pages, pages)
        self._pages = np.insert(self._pages, positions, pages)
        self._slots = np.insert(self._slots, positions, np.arange(count, count + len(pages)))

    def _contents(self, pages: Array) -> Array:
        """The initial bytes of these pages, one after the other."""
        contents = np.zeros((len(pages), 1 << self.page_bits), np.uint8)
        for row, start in zip(contents, (pages << self.page_bits).tolist(), strict=True):
            part = self.initial[start : start + len(row)]
            row[: len(part)] = part
        return contents.ravel()


class Endless(Buffer):
    """Every offset is inside. An element that `given` does not name holds what `fresh` says."""

    page_bits = 8

    def __init__(self, name: str, element: Type, given: Mapping[int, int], salt: int) -> None:
        super().__init__(name, np.zeros(0))
        self._element = element
        self._salt = salt
        for offset, bits in given.items():
            cells, place = self.cells(np.array([offset]), element.bytes)
            cells[:, place] = np.array(bits % (1 << 8 * element.bytes), np.uint64).astype(cells.dtype)

    def fresh(self, indices: Array) -> Array:
        """The bits of these elements, as signed integers of their size: small positive numbers."""
        element = self._element.element
        values = indices * 7 + self._salt * 13
        values = values % 2 if element == "i1" else values % 61 + 1
        if element in intervals.FORMATS:
            return intervals.encode(values, element)
        return values.astype(f"i{self._element.bytes}")

    def holds(self, offsets: Array, size: int) -> Array:
        return np.ones(offsets.shape, bool)

    def read(self, offsets: Array, size: int) -> Array:
        cells, places = self.cells(offsets, size)
        return cells[:, places]

    def _contents(self, pages: Array) -> Array:
        if len(self._pages) + len(pages) > _ENDLESS_PAGES:
            raise MemoryError
        count = (1 << self.page_bits) // self._element.bytes
        return self.fresh((pages[:, None] * count + np.arange(count)).ravel()).view(np.uint8)


def by_buffer(buffers: list[Buffer], addresses: Array) -> Iterator[tuple[Buffer | None, Array | slice, Array]]:
    """For each buffer that is addressed: which of the addresses go to it, and their byte offsets.

    None stands for a region that has no buffer.
    """
    if not len(addresses):
        return
    numbers = (addresses + (1 << REGION_BITS - 1) >> REGION_BITS) - 1
    is_one = numbers.min() == numbers.max()
    for number in (numbers[:1] if is_one else np.unique(numbers)).tolist():
        chosen = slice(None) if is_one else np.flatnonzero(numbers == number)
        if 0 <= number < len(buffers):
            yield buffers[number], chosen, addresses[chosen] - address_of(number)
        else:
            yield None, chosen, addresses[chosen]
