"""What is known of each allocation of the script: which bytes nothing has written, and which a GPU would not hold."""

from __future__ import annotations

import functools
import hashlib
import itertools
import weakref
from typing import Any, Callable, NamedTuple

import numpy as np

from . import launch_pages, launch_spans
from .launch_spans import NOTHING, Spans

LARGE = 4 << 20  # From this size on, untouched pages are looked for, and stand in for the pattern.

_WORD = 8
_SMALLEST_MARKED = 4  # Fewer bytes might match the pattern by chance.
_PATTERN_STARTS = 1 << 16
_serials = itertools.count()


@functools.cache
def _pattern() -> np.ndarray:
    """Random bytes, which are small, finite and not zero as floats of 16 bits or more: 48 random bits a word."""
    size = LARGE + _WORD * _PATTERN_STARTS
    pattern = np.frombuffer(hashlib.shake_128(b"unwritten").digest(size), np.uint8).copy()
    pattern[1::2] = pattern[1::2] % 16 + 8
    return pattern


class Contents(NamedTuple):
    """An allocation at one moment. The bytes outside `touched` are zero."""

    touched: Spans
    unwritten: Spans
    digest: bytes  # Allocations that a kernel cannot tell apart have the same.


class Allocation:
    """The whole of the memory that an array or tensor is a view of. It ends with its `owner`."""

    def __init__(self, owner: Any, bounds: Callable[[Any], tuple[int, int]], *, on_device: bool = False) -> None:
        self.owner = weakref.ref(owner)
        self._bounds = bounds
        self.on_device = on_device
        self.is_watched = on_device  # Whatever may read or write it calls `read` or `change` first.
        self.unknown: Spans = NOTHING  # A GPU would have other bytes there.
        self._never_written: Spans = NOTHING  # by a kernel. What the host has written shows in the bytes.
        self._pattern_start = 0
        self._is_fresh = False
        self._contents: Contents | None = None
        self._put_off: Callable[[], None] | None = None
        self._waiting: weakref.WeakSet[Allocation] | None = None  # those whose work, put off, reads this one

    @property
    def bounds(self) -> tuple[int, int]:
        """Its address and size."""
        return self._bounds(self.owner())

    @property
    def data(self) -> np.ndarray:
        return launch_pages.bytes_at(*self.bounds)

    def leave_unwritten(self) -> None:
        """It comes from `empty`. Each has its own stretch of the pattern, so that a copy counts as written."""
        address, size = self.bounds
        if size < _SMALLEST_MARKED:
            return
        self._never_written = launch_spans.whole(size)
        self._pattern_start = next(_serials) % _PATTERN_STARTS * _WORD
        self._is_fresh = self.is_watched
        if size >= LARGE:
            launch_pages.release(address, size)
        for start, end in self._patterned():
            self.data[start:end] = self._pattern_for(start, end)

    def _patterned(self) -> list[tuple[int, int]]:
        address, size = self.bounds
        if size < LARGE:
            return [(0, size)]
        start, end = launch_pages.inner_pages(address, size)
        return [(0, start), (end, size)]

    def _pattern_for(self, start: int, end: int) -> np.ndarray:
        return _pattern()[self._pattern_start + start % launch_pages.PAGE :][: end - start]

    def _still_patterned(self, start: int, end: int) -> Spans:
        """By whole words, since a single byte matches too often. The last word takes in what is left over."""
        differs = self.data[start:end] != self._pattern_for(start, end)
        if len(differs) < _SMALLEST_MARKED:
            return NOTHING
        edges = np.append(np.arange(max(1, len(differs) // _WORD)) * _WORD, len(differs))
        words = launch_spans.runs(~np.logical_or.reduceat(differs, edges[:-1]))
        return edges[words] + start

    def _unwritten(self, untouched: Spans) -> Spans:
        if not len(self._never_written):
            return NOTHING
        unchanged = untouched
        for start, end in self._patterned():
            unchanged = launch_spans.union(unchanged, self._still_patterned(start, end))
        return launch_spans.common(self._never_written, unchanged)

    def contents(self, *, unchanged: bool) -> Contents:
        """`unchanged`: nothing can have changed a watched allocation behind its back, so it need not be read again."""
        self.read()
        trusted = unchanged and self.is_watched
        if trusted and self._contents:
            return self._contents
        address, size = self.bounds
        if trusted and self._is_fresh:
            touched = NOTHING
            unwritten = self._never_written
        else:
            untouched = launch_pages.untouched(address, size) if size >= LARGE else NOTHING
            unwritten = self._unwritten(untouched)
            touched = launch_spans.without(launch_spans.whole(size), untouched)
        digest = hashlib.sha256(repr((size, len(unwritten), len(self.unknown))).encode())
        digest.update(unwritten.tobytes() + self.unknown.tobytes())
        written = launch_spans.without(touched, unwritten) if len(touched) else NOTHING
        digest.update(written.tobytes())
        for start, end in written.tolist():
            digest.update(self.data[start:end].data)
        contents = Contents(touched, unwritten, digest.digest())
        self._contents = contents if trusted else None
        return contents

    def written_by_kernel(self, spans: Spans) -> None:
        if len(self._never_written):
            self._never_written = launch_spans.without(self._never_written, spans)

    def read(self) -> None:
        """Call this before its bytes are read."""
        if self._put_off:
            work = self._put_off
            self._put_off = None
            work()

    def change(self) -> None:
        """Call this before its bytes may change."""
        self.read()
        while self._waiting:
            self._waiting.pop().read()
        self._contents = None
        self._is_fresh = False

    def put_off(self, work: Callable[[Allocation], None], *inputs: Allocation) -> None:
        """Do work that writes it only if it is ever read. A benchmark throws most of its results away."""
        self.change()
        weakly = weakref.proxy(self)
        self._put_off = lambda: work(weakly)
        for allocation in inputs:
            if allocation._waiting is None:
                allocation._waiting = weakref.WeakSet()
            allocation._waiting.add(self)

    def forget(self) -> None:
        """Every byte is now unknown."""
        self.unknown = launch_spans.whole(self.bounds[1])
        self._contents = None


class Leaks:
    """How the bytes that a GPU would not hold may have spread, where they cannot be followed."""

    def __init__(self) -> None:
        self.any_unknown = False
        self.into_numbers = False  # of Python, and so into any argument, size or grid

    def reset(self) -> None:
        self.any_unknown = False
        self.into_numbers = False


LEAKS = Leaks()
