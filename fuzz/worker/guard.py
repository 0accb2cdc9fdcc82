"""Arrays that touch an inaccessible page, so that reading one element too far faults at once."""

from __future__ import annotations

import ctypes
import mmap
from typing import Any

import numpy as np

_LIBC = ctypes.CDLL(None, use_errno=True)
_PAGE = mmap.PAGESIZE
_GUARD = 1 << 20  # Wide enough that an access some rows away still lands in it.


class GuardedBuffers:
    """One reusable map for each slot: making a map costs several times more than filling one."""

    def __init__(self) -> None:
        self._maps: dict[object, mmap.mmap] = {}

    def place(self, slot: object, array: np.ndarray[Any, Any], side: str) -> np.ndarray[Any, Any]:
        """A copy of `array` whose `side`, "start" or "end", touches the guard. Valid until the slot is used again."""
        if array.dtype.kind == "U":  # Systems copy strings out of the array, so a guard would see nothing.
            return array.astype(object)
        memory = self._maps.get(slot)
        if memory is None or len(memory) - 2 * _GUARD < array.nbytes:
            memory = self._maps[slot] = _guarded_map((array.nbytes // _PAGE + 1) * _PAGE)
        offset = _GUARD if side == "start" else len(memory) - _GUARD - array.nbytes
        placed = np.ndarray(array.shape, array.dtype, memory, offset)
        placed[...] = array
        return placed


def _guarded_map(size: int) -> mmap.mmap:
    memory = mmap.mmap(-1, size + 2 * _GUARD, flags=mmap.MAP_PRIVATE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for start in (base, base + _GUARD + size):
        if _LIBC.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(_GUARD), 0):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    return memory
