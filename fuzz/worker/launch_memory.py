"""What is known of each allocation of the script: which bytes nothing has written, and which a GPU would not hold."""

from __future__ import annotations

import functools
import hashlib
import itertools
import weakref
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from . import launch_pages, launch_spans
from .launch_spans import NOTHING, Spans
from .launch_state import STATE

LARGE = 4 << 20  # From this size on, untouched pages are looked for, and stand in for the pattern.

_WORD = 8
_SMALLEST_MARKED = 4  # Fewer bytes might match the pattern by chance.
_PATTERN_STARTS = 1 << 16
_MOST_RANGES = 1024  # that are dealt with one by one
_serials = itertools.count()


@functools.cache
def _pattern() -> np.ndarray:
    """Random bytes, which are small, finite and not zero as floats of 16 bits or more: 48 random bits a word."""
    size = LARGE + 2 * launch_pages.PAGE + _WORD * _PATTERN_STARTS
    pattern = np.frombuffer(hashlib.shake_128(b"unwritten").digest(size), np.uint8).copy()
    pattern[1::2] = pattern[1::2] % 16 + 8
    return pattern


class Contents(NamedTuple):
    """An allocation at one moment. The bytes outside `touched` are zero."""

    touched: Spans
    unwritten: Spans
    digest: bytes  # Allocations that a kernel cannot tell apart have the same.


class Allocation:
    """The whole of the memory that an array or tensor is a view of. `bounds` gives its address and size."""

    def __init__(self, bounds: Callable[[], tuple[int, int]], *, on_device: bool = False) -> None:
        self.bounds = bounds
        self.on_device = on_device
        self.is_watched = on_device  # Whatever may read or write it calls `read` or `change` first.
        self.unknown: Spans = NOTHING  # A GPU would have other bytes there.
        self._never_written: Spans = NOTHING  # by a kernel. What the host has written shows in the bytes.
        self._patterned: Spans = NOTHING
        self._pattern_start = 0
        self._is_fresh = False
        self._contents: Contents | None = None
        self._put_off: Callable[[], None] | None = None
        self._waiting: weakref.WeakSet[Allocation] | None = None  # those whose work, put off, reads this one

    @property
    def size(self) -> int:
        return self.bounds()[1]

    @property
    def data(self) -> np.ndarray:
        return launch_pages.bytes_at(*self.bounds())

    def leave_unwritten(self) -> None:
        """It comes from `empty`. Each has its own stretch of the pattern, so that a copy counts as written."""
        address, size = self.bounds()
        if size < _SMALLEST_MARKED:
            return
        self._never_written = launch_spans.whole(size)
        self._pattern_start = next(_serials) % _PATTERN_STARTS * _WORD
        self._is_fresh = self.is_watched
        if size >= LARGE:
            launch_pages.release(address, size)
            self._fill(launch_pages.part_pages(address, self._never_written))
        else:
            self._fill(self._never_written)

    def _fill(self, spans: Spans) -> None:
        self._patterned = spans
        data = self.data
        for start, end in spans.tolist():
            data[start:end] = self._pattern_for(start, end)

    def _pattern_for(self, start: int, end: int) -> np.ndarray:
        return _pattern()[self._pattern_start + start % LARGE :][: end - start]

    def still_patterned(self) -> Spans:
        """By whole words, since a single byte matches too often. A range's last word takes in what is left over."""
        spans = self._patterned
        if self.size < LARGE and len(self._never_written) <= _MOST_RANGES:
            spans = self._never_written
        found = [NOTHING]
        data = self.data
        for start, end in spans.tolist():
            if end - start >= _SMALLEST_MARKED:
                differs = data[start:end] != self._pattern_for(start, end)
                edges = np.append(np.arange(max(1, len(differs) // _WORD)) * _WORD, len(differs))
                found.append(edges[launch_spans.runs(~np.logical_or.reduceat(differs, edges[:-1]))] + start)
        return np.concatenate(found)

    def _unwritten(self, untouched: Spans) -> Spans:
        if not len(self._never_written):
            return NOTHING
        return launch_spans.common(self._never_written, launch_spans.union(untouched, self.still_patterned()))

    def contents(self) -> Contents:
        """It is read again only if it may have changed."""
        self.read()
        trusted = self.is_watched and STATE.is_watching()
        if trusted and self._contents:
            return self._contents
        address, size = self.bounds()
        if trusted and self._is_fresh:
            touched = self._patterned
            unwritten = self._never_written
        else:
            untouched = launch_pages.untouched(address, size) if size >= LARGE else NOTHING
            unwritten = self._unwritten(untouched)
            touched = launch_spans.without(launch_spans.whole(size), untouched)
        digest = hashlib.sha256(repr((size, len(unwritten), len(self.unknown))).encode())
        digest.update(unwritten.tobytes() + self.unknown.tobytes())
        written = launch_spans.without(touched, unwritten)
        digest.update(written.tobytes())
        for start, end in written.tolist():
            digest.update(self.data[start:end].data)
        contents = Contents(touched, unwritten, digest.digest())
        self._contents = contents if trusted else None
        return contents

    def take(self, before: Contents, changes: Sequence[tuple[int, Any]], written: Spans, unknown: Spans) -> None:
        """What a launch has done to it: the `changes`, each from an offset on, lie in what it has `written`."""
        unwritten = launch_spans.without(before.unwritten, written)
        unknown = launch_spans.union(launch_spans.without(self.unknown, written), unknown)
        if not changes and np.array_equal(unwritten, before.unwritten) and np.array_equal(unknown, self.unknown):
            return

        def write(allocation: Allocation) -> None:
            data = allocation.data
            for start, content in changes:
                data[start : start + len(content)] = content
            if allocation.size >= LARGE:  # The rest of a page that is now touched can only be told by the pattern.
                allocation._fill(launch_pages.part_pages(allocation.bounds()[0], unwritten[:_MOST_RANGES]))

        self.put_off(write)
        self._never_written = unwritten
        self.unknown = unknown
        if self.size < LARGE or not (self.is_watched and STATE.may_put_off()):
            self.read()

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
        self.unknown = launch_spans.whole(self.size)
        self._contents = None
