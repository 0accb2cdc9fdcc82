"""Making memory errors show: arrays that touch an inaccessible page, and fresh memory with known bytes."""

from __future__ import annotations

import ctypes
import mmap
from typing import Any, Callable

import numpy as np

LIBC = ctypes.CDLL(None)  # Opening it for each call would cost more than the call.


def guarded_pages(nbytes: int, gap: int = 1 << 20) -> np.ndarray[Any, Any]:
    # The size is rounded up to whole pages. The gaps are wide enough for an access some rows away to land in one.
    memory = np.frombuffer(mmap.mmap(-1, nbytes + -nbytes % mmap.PAGESIZE + 2 * gap, mmap.MAP_PRIVATE), np.uint8)
    for guard in (memory[:gap], memory[-gap:]):
        if ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(gap), 0):
            raise MemoryError("mprotect failed")
    return memory[gap:-gap]


def guarded(array: Any, side: str, allocate: Callable[[int], Any] = guarded_pages) -> np.ndarray[Any, Any]:
    """A copy whose start or end touches an inaccessible page."""
    pages = allocate(array.nbytes or 1)
    copy = np.ndarray(array.shape, array.dtype, pages, 0 if side == "start" else pages.size - array.nbytes)
    copy[...] = array
    return copy


def fill_fresh_memory(byte: int | None) -> None:
    """By glibc's M_PERTURB, whose low bits are the complement of the byte. None turns it off, as the value 0."""
    LIBC.mallopt(-6, 0 if byte is None else 0x100 | byte ^ 0xFF)
