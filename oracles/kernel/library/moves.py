"""Functions that put lanes in other places, and compute nothing."""

import math
from collections.abc import Callable

import numpy as np

from ..dtypes import DTYPES, POINTER
from ..language import Type
from ..operations import Array, Lanes, Undefined, defined, in_full
from ..shapes import axis_of, broadcast, require, tile, with_extent
from .operation import Operation, called, called_with_list


def _move(
    shape_rule: Callable[..., tuple[int, ...]],
    function: Callable[..., Array],
    spelling: Callable[..., str],
    *,
    count: int = 1,
    of_pointers: bool = True,
    first_extent: int | None = None,
) -> Operation:
    """Its operands have one type. What is undefined moves as the values do."""

    def rule(operands: list[Type], *attributes: int) -> Type:
        (x,) = set(operands)
        is_element = x.dtype in DTYPES or (of_pointers and x.dtype.startswith(POINTER))
        require(len(operands) == count and x.shape and is_element, "tiles of one type are moved")
        require(all(type(each) is int for each in attributes), "a move's attributes are integers")
        return Type(x.dtype, tile(shape_rule(x.shape, *attributes)))

    def meaning(operands: list[Lanes], *attributes: int) -> Lanes:
        values = function(*(each for each, _ in operands), *attributes)
        if all(undefined is False for _, undefined in operands):
            return values, False
        return values, function(*map(in_full, operands), *attributes)

    return Operation(rule, meaning, spelling, first_extent=first_extent)


def _expanded(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    require(0 <= axis <= len(shape), "a new axis lies beside the others")
    return (*shape[:axis], 1, *shape[axis:])


def _permuted(shape: tuple[int, ...], *order: int) -> tuple[int, ...]:
    require(sorted(order) == list(range(len(shape))), "a permutation has each axis once")
    return tuple(shape[axis] for axis in order)


def _broadcast(shape: tuple[int, ...], *wanted: int) -> tuple[int, ...]:
    require(broadcast(shape, wanted) == wanted, "only axes of 1 are broadcast")
    return wanted


def _reshaped(shape: tuple[int, ...], *wanted: int) -> tuple[int, ...]:
    require(wanted and math.prod(wanted) == math.prod(shape), "a reshape keeps the elements")
    return wanted


def _flipped(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    require(shape[axis_of(shape, axis)] > 1, "there is something to flip")
    return shape


def _split(shape: tuple[int, ...], half: int) -> tuple[int, ...]:
    require(shape[-1] == 2 and half in (0, 1), "a last axis of 2 is split")
    return shape[:-1]


def _doubled(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return with_extent(shape, axis_of(shape, axis), 2 * shape[axis])


def _gather_rule(operands: list[Type], axis: int) -> Type:
    x, indices = operands
    others = with_extent(x.shape, axis_of(x.shape, axis))
    require(x.dtype in DTYPES and indices.dtype == "int32", "elements are gathered by int32")
    require(len(x.shape) == len(indices.shape) and others == with_extent(indices.shape, axis), "the other axes agree")
    return Type(x.dtype, indices.shape)


def _gather(operands: list[Lanes], axis: int) -> Lanes:
    x = operands[0][0]
    indices = defined(operands[1], "an index")
    if indices.min() < 0 or indices.max() >= x.shape[axis]:
        raise Undefined("an index is outside its tile")
    return np.take_along_axis(x, indices, axis), np.take_along_axis(in_full(operands[0]), indices, axis)


def _positions_rule(operands: list[Type], *shape: int) -> Type:
    require(shape and not operands, "positions are those of a tile")
    return Type("int32", tile(shape))


def _positions_spelling(operands: list[str], *shape: int) -> str:
    terms = []
    for axis, extent in enumerate(shape):
        subscript = ", ".join(":" if each == axis else "None" for each in range(len(shape)))
        term = f"tl.arange(0, {extent})[{subscript}]" if len(shape) > 1 else f"tl.arange(0, {extent})"
        terms.append(f"{term} * {math.prod(shape[axis + 1 :])}" if axis < len(shape) - 1 else term)
    return f"({' + '.join(terms)})" if len(terms) > 1 else terms[0]


TABLE = {
    "positions": Operation(  # 0, 1, 2 and so on, over a tile. Shrinking prefers them as offsets.
        _positions_rule,
        lambda operands, *shape: (np.arange(math.prod(shape), dtype=np.int32).reshape(shape), False),
        _positions_spelling,
        first_extent=0,
    ),
    "expand": _move(_expanded, np.expand_dims, called("expand_dims")),
    "trans": _move(lambda shape: _permuted(shape, 1, 0), np.transpose, called("trans")),
    "permute": _move(_permuted, lambda x, *order: x.transpose(order), called_with_list("permute")),
    "broadcast": _move(
        _broadcast, lambda x, *shape: np.broadcast_to(x, shape), called_with_list("broadcast_to"), first_extent=0
    ),
    "reshape": _move(_reshaped, lambda x, *shape: x.reshape(shape), called_with_list("reshape"), first_extent=0),
    "flip": _move(_flipped, np.flip, called("flip"), of_pointers=False),
    "split": _move(_split, lambda x, half: x[..., half], lambda x, half: f"tl.split({x[0]})[{half}]"),
    "join": _move(lambda shape: (*shape, 2), lambda a, b: np.stack([a, b], -1), called("join"), count=2),
    "interleave": _move(
        lambda shape: _doubled(shape, len(shape) - 1),
        lambda a, b: np.stack([a, b], -1).reshape(*a.shape[:-1], -1),
        called("interleave"),
        count=2,
    ),
    "cat": _move(
        _doubled,
        lambda a, b, axis: np.concatenate([a, b], axis),
        lambda x, axis: f"tl.cat({x[0]}, {x[1]}, dim={axis})",
        count=2,
    ),
    "gather": Operation(_gather_rule, _gather, called("gather")),
}
