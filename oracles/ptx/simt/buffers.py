"""The machine's private copy of a caller's array. A large one is copied a page at a time, as the kernel touches it."""

from typing import NamedTuple

import numpy as np

from .steps import Array

PAGE = 4096
VECTOR = 32  # the widest access, in bytes
_PAGE_BITS = 12
_COPIED_WHOLE = 1 << 20  # up to this many bytes, a copy costs less than a table of pages


class Span(NamedTuple):
    """The bytes of a buffer from the offset `start` on."""

    start: int
    data: Array


class Buffer:
    """`storage` holds the copy, and `positions` says where in it a byte is. Both keep the alignment of addresses."""

    def __init__(
        self, name: str, array: Array, address: int, *, constant: bool = False, is_scratch: bool = False
    ) -> None:
        self.name = name
        self.address = address
        self.size = array.nbytes
        self.constant = constant
        self.is_private = constant or is_scratch  # The caller has not given it, and does not hear of it.
        self.written = False
        self._array = array
        is_bytes = array.ndim == 1 and array.dtype == np.uint8
        self._original = array if is_bytes else np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        self._skew = address % VECTOR
        self._slots: Array | None = None  # for each page, its number in `storage`; 0 until it is touched
        self._pages: list[int] = []  # the touched ones, in the order of their slots
        if self.size <= _COPIED_WHOLE or self._skew:
            self.storage = np.zeros((self._skew + self.size) // VECTOR * VECTOR + VECTOR, np.uint8)
            self.storage[self._skew : self._skew + self.size] = self._original
        else:
            self.storage = np.zeros(PAGE, np.uint8)
            self._slots = np.zeros(self.size // PAGE + 1, np.int32)

    def positions(self, offsets: Array) -> Array:
        """The offsets must be in bounds. This may replace `storage` by a larger array."""
        if self._slots is None:
            return offsets + self._skew if self._skew else offsets
        pages = offsets >> _PAGE_BITS
        slots = self._slots.take(pages)
        if not slots.all():
            self._fetch(np.unique(pages[slots == 0]).tolist(), self._slots)
            slots = self._slots.take(pages)
        return slots.astype(np.int64) << _PAGE_BITS | offsets & PAGE - 1

    def _fetch(self, pages: list[int], slots: Array) -> None:
        needed = (1 + len(self._pages) + len(pages)) * PAGE
        if needed > len(self.storage):
            grown = np.zeros(2 * needed, np.uint8)
            grown[: len(self.storage)] = self.storage
            self.storage = grown
        for page in pages:
            self._pages.append(page)
            slot = len(self._pages)
            slots[page] = slot
            data = self._original[page * PAGE : (page + 1) * PAGE]
            self.storage[slot * PAGE : slot * PAGE + len(data)] = data

    def changes(self) -> list[Span]:
        """The pages that differ from the caller's array, in order, with neighbours joined."""
        if not self.written or self.is_private:
            return []
        if self._slots is None:
            places = [(start, self._skew + start) for start in range(0, self.size, PAGE)]
        else:
            places = sorted((page * PAGE, slot * PAGE) for slot, page in enumerate(self._pages, 1))
        runs: list[tuple[int, list[Array]]] = []
        end = -1
        for start, position in places:
            before = self._original[start : start + PAGE]
            after = self.storage[position : position + len(before)]
            if after.tobytes() != before.tobytes():
                if start != end:
                    runs.append((start, []))
                runs[-1][1].append(after)
                end = start + PAGE
        return [Span(start, np.concatenate(pages)) for start, pages in runs]

    def write_back(self, changes: list[Span]) -> None:
        for start, data in changes:
            self._original[start : start + len(data)] = data
        if self._original is not self._array and not self._array.flags.c_contiguous:
            self._array[...] = self._original.view(self._array.dtype).reshape(self._array.shape)
