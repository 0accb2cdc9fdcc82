"""Which pages of the script's memory nothing has touched. Linux keeps no memory for those, and they read as zero."""

from __future__ import annotations

import ctypes
import mmap
from pathlib import Path

import numpy as np

from . import launch_spans
from .launch_spans import NOTHING, Spans

PAGE = mmap.PAGESIZE

_PRESENT_OR_SWAPPED = 62  # the top two bits of an entry of `pagemap`
_LIBC = ctypes.CDLL(None)


class _Borrowed:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 3}


def bytes_at(address: int, size: int) -> np.ndarray:
    if not size:
        return np.zeros(0, np.uint8)
    return np.asarray(_Borrowed(address, size))


def is_our_view(array: np.ndarray) -> bool:
    """Such a view keeps nothing alive, and is no sign that its memory is."""
    base = array
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, _Borrowed)


def _inner_pages(address: int, size: int) -> tuple[int, int]:
    """The offsets at which an allocation's whole pages start and end."""
    start = min(-address % PAGE, size)
    return start, start + (size - start) // PAGE * PAGE


def part_pages(address: int, spans: Spans) -> Spans:
    """Of some ranges of an allocation, the ends that do not fill a page."""
    starts = spans[:, 0] + -(address + spans[:, 0]) % PAGE
    ends = spans[:, 1] - (address + spans[:, 1]) % PAGE
    return launch_spans.without(spans, np.stack([starts, ends], 1)[starts < ends])


def private_memory() -> Spans:
    """The addresses behind which there is no file and no other process."""
    try:
        lines = Path("/proc/self/maps").read_bytes().splitlines()
    except OSError:
        return NOTHING
    ranges: list[list[int]] = []
    for line in lines:
        addresses, permissions, _, _, inode, *_ = line.split()
        if inode == b"0" and permissions == b"rw-p":
            start, end = (int(address, 16) for address in addresses.split(b"-"))
            if ranges and ranges[-1][1] == start:
                ranges[-1][1] = end
            else:
                ranges.append([start, end])
    return launch_spans.spans_of(ranges)


def untouched(address: int, size: int) -> Spans:
    """Of an allocation. Where the system does not say, every page counts as touched."""
    start, end = _inner_pages(address, size)
    count = (end - start) // PAGE
    try:
        with Path("/proc/self/pagemap").open("rb") as pagemap:
            pagemap.seek((address + start) // PAGE * 8)
            entries = np.frombuffer(pagemap.read(8 * count), np.uint64)
    except OSError:
        return NOTHING
    absent = launch_spans.runs(entries >> np.uint64(_PRESENT_OR_SWAPPED) == 0) * PAGE + start
    if not len(absent):
        return NOTHING
    return launch_spans.common(absent, private_memory() - address)  # An absent page of a file has contents.


def release(address: int, size: int) -> None:
    """Make the whole pages of a fresh allocation untouched. The allocator may have used them before."""
    start, end = _inner_pages(address, size)
    _LIBC.madvise(ctypes.c_void_p(address + start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
    # With huge pages, one write would touch two megabytes.
    _LIBC.madvise(ctypes.c_void_p(address + start), ctypes.c_size_t(end - start), mmap.MADV_NOHUGEPAGE)
