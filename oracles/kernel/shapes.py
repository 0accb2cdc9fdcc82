"""What the type rules of all operations share."""

import math
from collections.abc import Sequence

MAX_RANK = 3
_MAX_ELEMENTS = 1 << 14


class IllTyped(ValueError):
    pass


def require(holds: object, rule: str) -> None:
    if not holds:
        raise IllTyped(rule)


def tile(shape: Sequence[object]) -> tuple[int, ...]:
    extents = tuple(each for each in shape if type(each) is int and each > 0 and each.bit_count() == 1)
    require(
        len(extents) == len(shape) <= MAX_RANK and math.prod(extents) <= _MAX_ELEMENTS,
        f"a tile has up to {MAX_RANK} power-of-two extents, and up to {_MAX_ELEMENTS} elements",
    )
    return extents


def broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    require(len({len(shape) for shape in shapes if shape}) <= 1, "tiles of different ranks meet")
    columns = [set(each) - {1} for each in zip(*filter(None, shapes), strict=True)]
    require(all(len(each) <= 1 for each in columns), "tiles of different shapes meet")
    return tile([max(each, default=1) for each in columns])


def axis_of(shape: Sequence[int], axis: object) -> int:
    if type(axis) is not int or not 0 <= axis < len(shape):
        raise IllTyped("an axis is one of its tile's")
    return axis


def with_extent(shape: tuple[int, ...], axis: int, *extent: int) -> tuple[int, ...]:
    """With no extent, the axis is left out."""
    return (*shape[:axis], *extent, *shape[axis + 1 :])
