"""Pointers, block pointers and descriptors as values.

A pointer is its buffer's number times `BUFFER_SPAN`, plus the index of an element. A block pointer or a descriptor is
a table with a column for each axis, and the rows of `_Region`. A window is three tiles: each lane's pointer, whether
it is inside the tensor, and the pointer to the tensor's last element.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..dtypes import BLOCK, DESCRIPTOR, POINTER, WINDOW, element, numpy_dtype
from ..language import Type
from ..operations import Array, Lanes, Undefined, defined
from ..shapes import broadcast, require, tile
from .operation import Operation

BUFFER_SPAN = 1 << 48
TMA_ALIGNMENT = 16  # bytes, of a descriptor's base, its strides, and the rows of its windows
WINDOWS = ("block_window", "descriptor_window", "descriptor_rows")
_FARTHEST = 1 << 40


class _Region(NamedTuple):
    base: Array  # the same in each column
    shape: Array
    strides: Array
    corner: Array
    box: Array


def _numbers(operands: Sequence[Lanes]) -> Array:
    return np.array([defined(each, "a tensor's base, shape, stride or offset") for each in operands], np.int64)


def _are_scalars(operands: Sequence[Type], count: int) -> bool:
    return list(operands) == [Type("int32")] * count


def _offset_rule(operands: list[Type]) -> Type:
    pointer, offset = operands
    require(pointer.dtype.startswith(POINTER) and offset.dtype in ("int32", "int64"), "a pointer moves by an integer")
    return Type(pointer.dtype, broadcast(pointer.shape, offset.shape))


def _offset(operands: list[Lanes]) -> Lanes:
    (pointer, unknown), (offset, unsure) = operands
    steps = offset.astype(np.int64)
    return pointer + steps, unknown | unsure | (steps > _FARTHEST) | (steps < -_FARTHEST)


def _base_of(operands: list[Type], count: int, box: Sequence[int]) -> str:
    base, *numbers = operands
    require(base.dtype.startswith(POINTER) and not base.shape and box, "a tensor starts at one pointer")
    require(_are_scalars(numbers, count), "a tensor's shape, strides and offsets are int32")
    return element(base.dtype)


def _block_rule(operands: list[Type], order: str, *box: int) -> Type:
    """The operands are the base, the shape, the strides and the corner. `order` is the axes' digits, fastest first."""
    require(sorted(order) == [str(axis) for axis in range(len(box))], "an order has each axis once")
    return Type(BLOCK + _base_of(operands, 3 * len(box), box), tile(box))


def _block(operands: list[Lanes], order: str, *box: int) -> Lanes:
    base, *numbers = _numbers(operands)
    return np.vstack([np.full(len(box), base), np.reshape(numbers, (3, -1)), box]), False


def _lists(words: Sequence[str], length: int) -> str:
    return ", ".join(f"[{', '.join(words[start : start + length])}]" for start in range(0, len(words), length))


def _block_spelling(x: list[str], order: str, *box: int) -> str:
    return f"tl.make_block_ptr({x[0]}, {_lists([*x[1:], *map(str, box), *order], len(box))})"


def _advance_rule(operands: list[Type]) -> Type:
    block, *steps = operands
    require(block.dtype.startswith(BLOCK) and _are_scalars(steps, len(block.shape)), "a block moves along each axis")
    return block


def _advance(operands: list[Lanes]) -> Lanes:
    region = _Region(*operands[0][0])
    return np.vstack(region._replace(corner=region.corner + _numbers(operands[1:]))), False


def _descriptor_rule(operands: list[Type], *box: int) -> Type:
    """The operands are the base, the shape, and the strides but for the last, which is 1."""
    dtype = _base_of(operands, 2 * len(box) - 1, box)
    require(tile(box)[-1] * numpy_dtype(dtype).itemsize >= TMA_ALIGNMENT, "a descriptor's rows have 16 bytes or more")
    return Type(DESCRIPTOR + dtype, box)


def _descriptor(operands: list[Lanes], *box: int) -> Lanes:
    base, *numbers = _numbers(operands)
    rank = len(box)
    return np.vstack([np.full(rank, base), np.reshape([*numbers, 1], (2, -1)), np.zeros(rank, int), box]), False


def _descriptor_spelling(x: list[str], *box: int) -> str:
    return f"tl.make_tensor_descriptor({x[0]}, {_lists([*x[1:], '1', *map(str, box)], len(box))})"


def _window(region: _Region, indices: Sequence[Array], checked: Sequence[int]) -> Lanes:
    if (region.shape < 1).any() or (region.strides < 0).any():
        raise Undefined("a tensor is empty, or has a negative stride")
    pointers = region.base[0]
    inside = np.True_
    for axis, index in enumerate(np.ix_(*indices)):
        pointers = pointers + index * region.strides[axis]
        is_inside = (index >= 0) & (index < region.shape[axis])
        if axis not in checked and not is_inside.all():
            raise Undefined("a block leaves its tensor along an axis that is not checked")
        inside = inside & is_inside
    last = region.base[0] + (region.shape - 1) @ region.strides
    return np.stack(np.broadcast_arrays(pointers, inside, last)), False


def _indices(corner: Array, box: Array) -> list[Array]:
    return [np.arange(start, start + extent) for start, extent in zip(corner, box, strict=True)]


def _block_window_rule(operands: list[Type], *checked: int) -> Type:
    (block,) = operands
    axes = range(len(block.shape))
    require(
        block.dtype.startswith(BLOCK) and checked == tuple(axis for axis in axes if axis in checked), "checked axes"
    )
    return Type(WINDOW + element(block.dtype), block.shape)


def _block_window(operands: list[Lanes], *checked: int) -> Lanes:
    region = _Region(*operands[0][0])
    return _window(region, _indices(region.corner, region.box), checked)


def _described(region: _Region, indices: Sequence[Array], size: int) -> Lanes:
    """What the hardware asks of a tensor map holds on every target."""
    aligned = np.array([region.base[0] % BUFFER_SPAN, *region.strides[:-1], indices[-1][0]]) * size % TMA_ALIGNMENT == 0
    if not aligned.all() or (region.strides[:-1] < (region.shape * region.strides)[1:]).any():
        raise Undefined("a descriptor's rows are not aligned, or overlap")
    return _window(region, indices, range(len(indices)))


def _element_of_descriptor(descriptor: Type, size: int) -> str:
    require(descriptor.dtype.startswith(DESCRIPTOR), "a window is that of a descriptor")
    require(size == numpy_dtype(element(descriptor.dtype)).itemsize, "a window knows the size of its elements")
    return element(descriptor.dtype)


def _descriptor_window_rule(operands: list[Type], size: int) -> Type:
    descriptor, *corner = operands
    require(_are_scalars(corner, len(descriptor.shape)), "a window has an offset along each axis")
    return Type(WINDOW + _element_of_descriptor(descriptor, size), descriptor.shape)


def _descriptor_window(operands: list[Lanes], size: int) -> Lanes:
    region = _Region(*operands[0][0])
    return _described(region, _indices(_numbers(operands[1:]), region.box), size)


def _rows_rule(operands: list[Type], size: int) -> Type:
    descriptor, rows, column = operands
    (count,), (height, width) = rows.shape, descriptor.shape
    require(rows.dtype == "int32" and column == Type("int32"), "rows are picked by int32")
    require(size <= 4, "rows of up to 32-bit elements are picked")
    require(height == 1 and count >= 8 and width * size >= 32, "at least 8 single rows of 32 bytes are picked")
    return Type(WINDOW + _element_of_descriptor(descriptor, size), tile((count, width)))


def _rows(operands: list[Lanes], size: int) -> Lanes:
    region = _Region(*operands[0][0])
    rows = defined(operands[1], "a row's number").astype(np.int64)
    return _described(region, [rows, *_indices(_numbers(operands[2:]), region.box[1:])], size)


def _not_alone(x: list[str], *attributes: object) -> str:
    raise ValueError("a window is spelled as part of its access")


TABLE = {
    "offset": Operation(_offset_rule, _offset, " + ".join),
    "block": Operation(_block_rule, _block, _block_spelling, takes_numbers=True, first_extent=1),
    "advance": Operation(
        _advance_rule, _advance, lambda x: f"tl.advance({x[0]}, {_lists(x[1:], len(x) - 1)})", takes_numbers=True
    ),
    "descriptor": Operation(_descriptor_rule, _descriptor, _descriptor_spelling, takes_numbers=True, first_extent=0),
    "block_window": Operation(_block_window_rule, _block_window, _not_alone),
    "descriptor_window": Operation(_descriptor_window_rule, _descriptor_window, _not_alone),
    "descriptor_rows": Operation(_rows_rule, _rows, _not_alone),
}
