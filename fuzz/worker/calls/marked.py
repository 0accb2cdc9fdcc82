"""Arrays that are all zeros but for a few marks. They may be far larger than the memory that they take."""

from __future__ import annotations

import ctypes
import math
import mmap
from typing import Any

import numpy as np

_MAP_NORESERVE = 0x4000  # or Linux would refuse a map that is larger than its memory
_MADV_HUGEPAGE = 14  # Reading the zeros then takes far fewer faults.


def marked_array(dtype: str, shape: list[int], marks: list[list[int]]) -> Any:
    """It ends at an inaccessible page. The guards are as wide as an index that wraps at 32 bits reaches."""
    nbytes, gap = math.prod(shape) * np.dtype(dtype).itemsize, np.dtype(dtype).itemsize << 31
    size = nbytes + -nbytes % mmap.PAGESIZE + 2 * gap
    memory = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE), np.uint8)
    libc = ctypes.CDLL(None)
    libc.madvise(ctypes.c_void_p(memory.ctypes.data), ctypes.c_size_t(size), _MADV_HUGEPAGE)
    for guard in (memory[:gap], memory[-gap:]):
        if libc.mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(gap), 0):
            raise MemoryError("mprotect failed")
    array = memory[-gap - nbytes : -gap].view(dtype)
    for place, value in marks:
        array[place] = value
    return array.reshape(shape)


def marks_of(array: Any, most: int) -> dict[str, Any]:
    """Its type, its shape, and the first `most` of its elements that are not zero."""
    flat, marks = array.reshape(-1), []
    for start in range(0, flat.size, 1 << 20):
        part = flat[start : start + (1 << 20)]
        if len(marks) < most and np.count_nonzero(part):
            marks += [[start + int(place), part[place].item()] for place in np.flatnonzero(part)[:most]]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "marks": marks[:most]}
