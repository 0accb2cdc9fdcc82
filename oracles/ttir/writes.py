"""What a store and an atomic do to the cells of a buffer. Each array of two rows has both ends of each lane's bits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import integers
from .arrays import BITS, atomic_sum, from_bits, to_bits
from .intervals import Array
from .memory import UNDEFINED
from .syntax import Op, Type

_INTEGER_ATOMICS = {"and": "andi", "or": "ori", "xor": "xori", "add": "addi"}
_INTEGER_ATOMICS |= {"max": "maxsi", "min": "minsi", "umax": "maxui", "umin": "minui"}
_REPLACING = ("cas", "exch", "store")


class Stored(NamedTuple):
    changed: Array  # for each lane, whether it alters memory
    clash: int | None = None  # a lane whose value certainly differs from that of another with the same address


class Updated(NamedTuple):
    found: Array
    changed: Array


def store(cells: Array, places: Array, new: Array) -> Stored:
    changed = (cells.take(places, axis=1) != new).any(0)
    cells[0, places] = new[0]
    cells[1, places] = new[1]
    kept = cells.take(places, axis=1)
    lost = (kept != new).any(0)
    if not lost.any():
        return Stored(changed)
    cells[:, places[lost]] = UNDEFINED
    certain = lost & (new[0] == new[1]) & (kept[0] == kept[1])
    return Stored(changed, int(certain.argmax()) if certain.any() else None)


def _combined(op: Op, operation: str, element: str, present: Array, given: list[Array], terms: int) -> Array:
    new = given[0]
    if operation == "fadd":
        flat = Type(element, (new.shape[1],))
        a, b = from_bits(op, flat, present), from_bits(op, flat, new)
        return to_bits(op, atomic_sum(op, a, b, terms))
    if operation == "cas":
        expected = given[1]
        unsure = (present[0] != present[1]) | (expected[0] != expected[1])
        return np.where(unsure, UNDEFINED, np.where(present[0] == expected[0], new, present))
    if operation in _REPLACING:
        return new
    unsure = (present[0] != present[1]) | (new[0] != new[1])
    return np.where(unsure, UNDEFINED, integers.BINARY[_INTEGER_ATOMICS[operation]].value(BITS, present[0], new[0]))


def update(
    op: Op,
    operation: str,
    element: str,
    cells: Array,
    places: Array,
    given: list[Array],
    spend: Callable[[Op, int], None],
) -> Updated:
    """An atomic. `given` are its value and what it compares with. Lanes that meet go in an unknown order."""
    _, group, counts = np.unique(places, return_inverse=True, return_counts=True)
    crowded = counts[group] > 1
    old = cells[:, places]
    waiting = np.arange(len(places))
    while len(waiting):
        spend(op, len(waiting))
        now = waiting[np.unique(places[waiting], return_index=True)[1]]
        operands = [each[:, now] for each in given]
        cells[:, places[now]] = _combined(op, operation, element, cells[:, places[now]], operands, int(counts.max()))
        waiting = np.setdiff1d(waiting, now, assume_unique=True)
    if operation in _REPLACING:
        cells[:, places[crowded]] = UNDEFINED
    changed = (cells[:, places] != old).any(0)
    old[:, crowded] = UNDEFINED
    return Updated(old, changed)
