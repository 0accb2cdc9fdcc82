"""Arrays that are all zeros but for a few marks. They may be far larger than the memory that they take."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np

from .guard import guarded_pages


def marked_array(dtype: str, shape: list[int], marks: list[list[int]]) -> Any:
    """It ends at an inaccessible page. Before it are more, as far as an offset that wraps at 32 bits reaches."""
    itemsize = np.dtype(dtype).itemsize
    pages = guarded_pages(math.prod(shape) * itemsize, gap=itemsize << 31)
    # MADV_HUGEPAGE, with which reading the zeros takes far fewer faults.
    ctypes.CDLL(None).madvise(ctypes.c_void_p(pages.ctypes.data), ctypes.c_size_t(pages.size), 14)
    array = np.ndarray(math.prod(shape), dtype, pages, pages.size - math.prod(shape) * itemsize)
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
