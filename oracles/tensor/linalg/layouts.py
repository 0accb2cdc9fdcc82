"""Operations that move elements or their bits, and compute nothing."""

from collections.abc import Sequence

import numpy as np

from ..case import Array
from ..operator import Call
from .registry import element_type, expect, operator

_LARGEST_TILE = 64


def _expect_tiling(c: Call, rank: int, axes: Sequence[int], order: Sequence[int]) -> None:
    expect(c, axes and len(set(axes)) == len(axes) and set(axes) <= set(range(rank)), "distinct axes to tile")
    expect(c, sorted(order) == list(range(rank)), "an order of the outer axes")


@operator("pack")
def pack(
    c: Call, x: Array, axes: tuple[int, ...], tiles: tuple[int, ...], order: tuple[int, ...], padding: int | None = None
) -> Array:
    """Each of `axes` is cut into tiles, which become the innermost axes. The outer ones are put in `order`."""
    _expect_tiling(c, x.ndim, axes, order)
    expect(c, len(tiles) == len(axes) and all(0 < tile <= _LARGEST_TILE for tile in tiles), "a tile for each axis")
    expect(c, padding is None or abs(padding) < 128, "a small padding")
    rank = x.ndim
    for axis, tile in zip(axes, tiles, strict=True):
        missing = -x.shape[axis] % tile
        expect(c, padding is not None or not missing, "whole tiles, or a padding")
        x = np.pad(x, [(0, missing if other == axis else 0) for other in range(x.ndim)], constant_values=padding or 0)
        x = np.moveaxis(x.reshape(*x.shape[:axis], x.shape[axis] // tile, tile, *x.shape[axis + 1 :]), axis + 1, -1)
    return x.transpose(*order, *range(rank, x.ndim))


@operator("unpack")
def unpack(c: Call, x: Array, axes: tuple[int, ...], order: tuple[int, ...], trims: tuple[int, ...]) -> Array:
    """The inverse of `pack`. `trims` are the elements of padding that each tiled axis loses."""
    rank = x.ndim - len(axes)
    _expect_tiling(c, rank, axes, order)
    expect(c, len(trims) == len(axes), "a trim for each axis")
    x = x.transpose(*np.argsort(order), *range(rank, x.ndim))
    for axis, trim in zip(axes[::-1], trims[::-1], strict=True):
        tile = x.shape[-1]
        extent = x.shape[axis] * tile
        expect(c, 0 <= trim < tile and trim <= extent, "less than a tile of padding")
        x = np.moveaxis(x, -1, axis + 1).reshape(*x.shape[:axis], extent, *x.shape[axis + 1 : -1])
        x = x.take(range(extent - trim), axis)
    return x


@operator("collapse")
def collapse(c: Call, x: Array, axis: int) -> Array:
    """An axis and the next become one."""
    expect(c, 0 <= axis < x.ndim - 1, "two axes")
    return x.reshape(*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :])


@operator("expand")
def expand(c: Call, x: Array, axis: int, factor: int, outer: int) -> Array:
    """An axis becomes two, of which the outer or else the inner has the extent `factor`."""
    expect(c, 0 <= axis < x.ndim and 0 < factor <= _LARGEST_TILE and x.shape[axis] % factor == 0, "a factor of an axis")
    rest = x.shape[axis] // factor
    return x.reshape(*x.shape[:axis], *((factor, rest) if outer else (rest, factor)), *x.shape[axis + 1 :])


@operator("insert")
def insert(c: Call, x: Array, part: Array, offsets: tuple[int, ...], steps: tuple[int, ...]) -> Array:
    expect(c, x.ndim == part.ndim == len(offsets) == len(steps) > 0 and x.dtype == part.dtype, "a part like the whole")
    places = []
    for whole, extent, offset, step in zip(x.shape, part.shape, offsets, steps, strict=True):
        expect(c, offset >= 0 and step > 0 and offset + max(0, extent - 1) * step < whole, "a part that fits")
        places.append(slice(offset, offset + extent * step, step))
    result = x.copy()
    result[tuple(places)] = part
    return result


@operator("barrier")
def barrier(c: Call, x: Array) -> Array:
    """The compiler must not look through it."""
    return x


@operator("bitcast")
def bitcast(c: Call, x: Array, to: int) -> Array:
    """The last axis grows or shrinks with the width. Floats are left out, since they have two zeros."""
    dtype = element_type(c, to)
    expect(c, dtype.kind == x.dtype.kind == "i" and dtype != x.dtype and x.ndim, "another type of integer")
    count, rest = divmod(x.shape[-1] * x.itemsize, dtype.itemsize)
    expect(c, rest == 0, "whole elements")
    return np.frombuffer(x.tobytes(), dtype).reshape(*x.shape[:-1], count)


def _low_bits(x: Array, bits: int, signed: int) -> Array:
    low = x.astype(np.int64) & ((1 << bits) - 1)
    return low - ((low >> (bits - 1)) << bits) if signed else low


@operator("unpack_bits")
def unpack_bits(c: Call, x: Array, bits: int, signed: int, to: int) -> Array:
    """Each byte is read as several narrow integers, the lowest first, and those are widened."""
    expect(c, x.dtype == np.int8 and x.ndim and bits in (2, 4), "bytes, and a width of 2 or 4")
    fields = _low_bits(x[..., None] >> np.arange(0, 8, bits), bits, signed)
    return fields.reshape(*x.shape[:-1], x.shape[-1] * 8 // bits).astype(element_type(c, to))


@operator("pack_bits")
def pack_bits(c: Call, x: Array, bits: int) -> Array:
    """The inverse: each element is cut to its low bits, and neighbours share a byte."""
    expect(c, x.dtype == np.int8 and x.ndim and bits in (2, 4), "bytes, and a width of 2 or 4")
    count, rest = divmod(x.shape[-1] * bits, 8)
    expect(c, rest == 0, "whole bytes")
    fields = _low_bits(x, bits, 0).reshape(*x.shape[:-1], count, 8 // bits)
    return (fields << np.arange(0, 8, bits)).sum(-1).astype(np.int8)


@operator("narrow")
def narrow(c: Call, x: Array, bits: int, signed: int) -> Array:
    """Each element is stored in a tensor of narrow integers, and widened again."""
    expect(c, x.dtype.kind == "i" and bits in (1, 2, 4), "integers, and a width of 1, 2 or 4")
    return _low_bits(x, bits, signed).astype(x.dtype)
