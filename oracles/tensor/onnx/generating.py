"""Operators whose result's size is one of their operands."""

import math
from fractions import Fraction

import numpy as np

from ...checked import INT64
from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .conversion import element_type
from .registry import VALUES, operator


@operator("ConstantOfShape", rules="negative-extent not-a-scalar size-overflow", classes="empty huge")
def constant_of_shape(c: Call, shape: Array, value: Array | None = None) -> Array:
    extents, value = c.ints(shape), np.zeros(1, np.float32) if value is None else value
    c.require(value.size == 1, "not-a-scalar")
    c.may_refuse(value.ndim != 1, "the value is commonly required to have rank 1")
    c.require(all(extent >= 0 for extent in extents), "negative-extent")
    return np.full(c.sized(extents, value.dtype), value.reshape(()), value.dtype)


@operator("EyeLike", rules="rank-not-two", classes="empty")
def eye_like(c: Call, x: Array, dtype: int | None = None, k: int = 0) -> Array:
    c.require(x.ndim == 2, "rank-not-two")
    rows, columns = np.arange(len(x))[:, None], np.arange(x.shape[1])
    return (columns - rows == k).astype(x.dtype if dtype is None else element_type(c, dtype))


@operator("Range", rules="not-a-scalar zero-delta size-overflow", classes=f"empty huge backwards wide-span {VALUES}")
def range_(c: Call, start: Array, limit: Array, delta: Array, stash_type: int = 1) -> Array | Inexact:
    dtype, (first, last, step) = start.dtype, map(c.scalar, (start, limit, delta))
    c.require(step != 0, "zero-delta")
    c.note_values(start, limit, delta)
    c.note("backwards", step < 0)
    if dtype.kind != "f":
        wide = not np.iinfo(dtype).min <= last - first <= np.iinfo(dtype).max
        c.note("wide-span", wide)
        c.may_refuse(wide, "limit - start does not fit the type")
        (count,) = c.sized([max(-((first - last) // step), 0)], dtype)
        return np.array(range(first, last, step) if count else [], dtype)
    if not all(map(math.isfinite, (first, last, step))):
        c.require((last - first) / step != math.inf, "size-overflow")
        c.unspecified(True, "an operand is not finite")
    count = max(math.ceil((Fraction(last) - Fraction(first)) / Fraction(step)), 0)
    rounded = [np.ceil((kind(last) - kind(first)) / kind(step)).clip(0) for kind in (dtype.type, np.float64)]
    c.may_refuse(not np.isfinite((dtype.type(last) - dtype.type(first)) / dtype.type(step)), "the length overflows")
    c.undecided(count <= c.max_elements and any(each != count for each in rounded), "the length depends on rounding")
    offsets = np.arange(c.sized([count], dtype)[0]) * step
    unit = min(numeric.quantum(start), numeric.quantum(delta))
    return numeric.floats(first + offsets, abs(first) + abs(offsets), dtype, steps=count, unit=unit)


@operator(
    "OneHot",
    rules="axis-out-of-range not-a-scalar negative-depth not-two-values size-overflow",
    classes="empty scalar huge negative-axis negative-index index-beyond-depth fractional-index",
)
def one_hot(c: Call, indices: Array, depth: Array, values: Array, axis: int = -1) -> Array:
    position = indices.ndim if axis == -1 else c.axis(axis, indices.ndim + 1)
    c.require(depth.size == 1, "not-a-scalar")
    c.require(values.size == 2, "not-two-values")
    c.may_refuse(values.ndim != 1 or depth.ndim > 1, "an operand has the right size and the wrong rank")
    c.may_refuse(indices.ndim == 0, "ONNX's own shape inference wants indices of rank 1 or more")
    numbers = [depth.item(), *indices.reshape(-1).tolist()]
    c.unspecified(not all(INT64.min <= each <= INT64.max for each in numbers), "a number does not fit int64")
    c.note("fractional-index", any(each != int(each) for each in numbers[1:]))
    classes, hot = int(numbers[0]), indices.astype(np.int64)
    c.require(classes >= 0, "negative-depth")
    c.unspecified(classes == 0, "there are no classes")
    shape = c.sized((*indices.shape[:position], classes, *indices.shape[position:]), values.dtype)
    if 0 in shape:
        return np.empty(shape, values.dtype)
    c.note("negative-index", (hot < 0).any())
    c.note("index-beyond-depth", ((hot < -classes) | (hot >= classes)).any())
    on = np.where(hot < 0, hot + classes, hot)[..., None] == np.arange(classes)
    return values.reshape(-1)[np.moveaxis(on, -1, position).astype(np.intp)]
