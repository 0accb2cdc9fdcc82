"""Global memory for concrete runs. Each byte is kept twice, for the two ends of a value's interval.

An undefined element has all ones at the low end and zeros at the high end: unequal as an integer, and NaN as a float.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from . import intervals
from .intervals import Array
from .syntax import Type

REGION_BITS = 48  # Buffers lie this far apart, so that every stray address can be traced to one.
_PAGE = 256
_MAX_PAGES = 1 << 16


def address_of(number: int) -> int:
    return number + 1 << REGION_BITS


class Buffer:
    """Exactly these bytes."""

    def __init__(self, name: str, data: Array) -> None:
        self.name, self.size = name, data.nbytes
        self.ends = np.zeros((2, -(-self.size // 8) * 8), np.uint8)
        self.ends[:, : self.size] = np.frombuffer(data.tobytes(), np.uint8)

    def holds(self, offsets: Array, size: int) -> Array:
        return (offsets >= 0) & (offsets <= self.size - size)

    def places(self, offsets: Array) -> Array:
        return offsets

    def cells(self, offsets: Array, size: int) -> tuple[Array, Array]:
        """Both ends of the buffer as integers of this size, and where these offsets are in them."""
        places = self.places(offsets) // size
        return self.ends.view(f"i{size}"), places


class Endless(Buffer):
    """Every offset is inside. An element that `given` does not name holds a small positive number."""

    def __init__(self, name: str, element: Type, given: Mapping[int, int], salt: int) -> None:
        super().__init__(name, np.zeros(0))
        self._element, self._salt, self._pages = element, salt, dict[int, int]()
        for offset, bits in given.items():
            cells, place = self.cells(np.array([offset]), element.bytes)
            cells[:, place] = np.array(bits % (1 << 8 * element.bytes), np.uint64).astype(cells.dtype)

    def holds(self, offsets: Array, size: int) -> Array:
        return np.ones(offsets.shape, bool)

    def places(self, offsets: Array) -> Array:
        pages, which = np.unique(offsets // _PAGE, return_inverse=True)
        if fresh := [page for page in pages.tolist() if page not in self._pages]:
            if len(self._pages) + len(fresh) > _MAX_PAGES:
                raise MemoryError
            self._pages |= {page: number for number, page in enumerate(fresh, len(self._pages))}
            size, element = self._element.bytes, self._element.element
            indices = (np.array(fresh)[:, None] * (_PAGE // size) + np.arange(_PAGE // size)).ravel()
            values = (indices * 7 + self._salt * 13) % (2 if element == "i1" else 61) + (element != "i1")
            bits = intervals.encode(values, element) if element in intervals.FORMATS else values.astype(f"i{size}")
            self.ends = np.concatenate([self.ends, np.tile(bits.view(np.uint8), (2, 1))], axis=1)
        return np.array([self._pages[page] for page in pages.tolist()], np.int64)[which] * _PAGE + offsets % _PAGE


def by_buffer(
    buffers: list[Buffer], addresses: Array, stray: Callable[[], Exception]
) -> Iterator[tuple[Buffer, Array, Array]]:
    """For each buffer that is addressed: which of the addresses go to it, and their byte offsets."""
    numbers = (addresses + (1 << REGION_BITS - 1) >> REGION_BITS) - 1
    for number in numbers[:1] if (numbers == numbers[:1]).all() else np.unique(numbers):
        if not 0 <= number < len(buffers):
            raise stray()
        chosen = np.flatnonzero(numbers == number)
        yield buffers[number], chosen, addresses[chosen] - address_of(int(number))
