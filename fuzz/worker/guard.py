"""Guarded arrays for a worker, which makes thousands of them a second."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .calls.guard import guarded, guarded_pages

_CUSHION = 1 << 20


class GuardedBuffers:
    """One reusable map for each slot: making a map costs several times more than filling one."""

    def __init__(self) -> None:
        self._pages: dict[object, np.ndarray[Any, Any]] = {}

    def place(self, slot: object, array: np.ndarray[Any, Any], side: str) -> np.ndarray[Any, Any]:
        """A copy of `array` whose `side`, "start" or "end", touches the guard. Valid until the slot is used again."""
        if array.dtype.kind == "U":  # Systems copy strings out of the array, so a guard would see nothing.
            return array.astype(object)
        return guarded(array, side, functools.partial(self._pages_of, slot))

    def bytes_of(self, slot: object, count: int, side: str) -> np.ndarray[Any, Any]:
        """As `place`, with whatever bytes the slot holds."""
        pages = self._pages_of(slot, count or 1)
        return pages[:count] if side == "start" else pages[pages.size - count :]

    def cushion(self, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """A copy with zeros on both sides, as wide as a guard is."""
        pages = guarded_pages(array.nbytes + 2 * _CUSHION)
        return guarded(array, "start", lambda _: pages[_CUSHION:])

    def _pages_of(self, slot: object, nbytes: int) -> np.ndarray[Any, Any]:
        if slot not in self._pages or self._pages[slot].size < nbytes:
            self._pages[slot] = guarded_pages(nbytes)
        return self._pages[slot]
