"""Casts and quantization."""

import numpy as np
from onnx import TensorProto

from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .registry import VALUES, operator
from .types import TYPE_NAMES


def element_type(c: Call, code: int) -> numeric.Dtype:
    c.unspecified(code == TensorProto.UNDEFINED or code not in TensorProto.DataType.values(), "there is no such type")
    c.undecided(TYPE_NAMES.get(code, "string") == "string", "no oracle for this element type")
    return np.dtype(TYPE_NAMES[code])


@operator("Cast", classes=f"empty scalar out-of-range {VALUES}")
def cast(c: Call, x: Array, to: int, saturate: int = 1, round_mode: str = "up") -> Array | Inexact:
    dtype = element_type(c, to)
    c.may_refuse(saturate != 1 or round_mode != "up", "these attributes are only for float8")
    c.undecided(x.dtype.kind not in "biuf", "no oracle for this element type")
    c.note_values(x)
    result = x.astype(dtype)
    if dtype.kind == "b" or x.dtype.kind == "b":
        return result
    if dtype.kind == "f":
        c.note("out-of-range", (np.isinf(result) & np.isfinite(x)).any())
        info, size = np.finfo(dtype), abs(x.astype(np.float64))
        # Rounding may go through float32, so one step either way is allowed. Far out of range is infinite for sure.
        sure = np.asarray(result.astype(object) == x.astype(object), bool) | ~(size < 2 * float(info.max))
        slack = np.where(size < float(info.max), size * float(info.eps) + float(info.tiny), np.inf)
        return numeric.within(result, np.where(sure, 0.0, slack))
    if x.dtype.kind != "f":
        c.note("out-of-range", (result.astype(object) != x.astype(object)).any())
        return result
    whole, info = np.trunc(x.astype(np.float64)), np.iinfo(dtype)
    fits = (x >= info.min if info.min == 0 else whole >= float(info.min)) & (whole < float(info.max + 1))
    c.note("out-of-range", not fits.all())
    return numeric.opened(np.where(fits, whole, 0).astype(dtype), ~fits)


_RULES = "axis-out-of-range scale-shape zero-point-shape block-size"
_CLASSES = f"empty scalar negative-axis per-axis blocked {VALUES}"


def _parameters(c: Call, x: Array, scale: Array, zero: Array | None, axis: int, block: int) -> tuple[Array, Array]:
    """The scale and the zero point as float64, ready to broadcast against `x`."""
    zero = np.zeros(scale.shape) if zero is None else zero
    c.undecided(any(each.dtype.kind not in "iuf" for each in (x, scale, zero)), "no oracle for this element type")
    c.require(block >= 0, "block-size")
    c.note_values(x)
    both = scale.astype(np.float64), zero.astype(np.float64)
    if not block and scale.size == 1 == zero.size and max(scale.ndim, zero.ndim) <= 1:
        c.may_refuse(scale.ndim or zero.ndim, "one element in place of a scalar")
        return both[0].reshape(()), both[1].reshape(())
    c.require(zero.shape == scale.shape, "zero-point-shape")
    c.unspecified(c.opset < 13 or (x.ndim == 1 and not block), "only one scale is defined here")
    c.unspecified(block and scale.size == 1 and scale.ndim <= 1, "a block size beside one scale for the whole tensor")
    axis = c.axis(axis, x.ndim)
    if not block:
        c.require(scale.shape == (x.shape[axis],), "scale-shape")
        c.note("per-axis")
        shape = [-1 if each == axis else 1 for each in range(x.ndim)]
        return both[0].reshape(shape), both[1].reshape(shape)
    c.require(scale.ndim == x.ndim and (np.delete(scale.shape, axis) == np.delete(x.shape, axis)).all(), "scale-shape")
    c.require(scale.shape[axis] == -(-x.shape[axis] // block), "block-size")
    c.note("blocked")
    c.may_refuse(block > 2**31, "a huge block")
    index = np.arange(x.shape[axis]) // block
    return both[0].take(index, axis), both[1].take(index, axis)


@operator("QuantizeLinear", rules=_RULES, classes=_CLASSES)
def quantize(
    c: Call,
    x: Array,
    scale: Array,
    zero: Array | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
    precision: int = 0,
) -> Array | Inexact:
    dtype = element_type(c, output_dtype) if output_dtype else np.dtype(np.uint8) if zero is None else zero.dtype
    c.undecided(dtype.kind not in "iu" or scale.dtype.kind != "f" or precision, "no oracle for this element type")
    factor, offset = _parameters(c, x, scale, zero, axis, block_size)
    c.unspecified(not ((factor > 0) & np.isfinite(factor)).all(), "a scale is not a positive number")
    quotient, info = x.astype(np.float64) / factor, np.iinfo(dtype)
    exact = (np.frexp(factor)[0] == 0.5) & (x.astype(scale.dtype) == x)
    error = np.where(exact | np.isinf(quotient), 0, abs(quotient) * 4 * float(np.finfo(scale.dtype).eps))
    low, value, high = (np.clip(np.rint(quotient + e) + offset, info.min, info.max) for e in (-error, 0, error))
    beyond = (abs(quotient) > np.finfo(scale.dtype).max) & (np.finfo(scale.dtype).max < info.max)
    result = numeric.within(np.asarray(np.nan_to_num(value)).astype(dtype), np.nan_to_num(high - low))
    return numeric.opened(result, np.isnan(quotient) | beyond)


@operator("DequantizeLinear", rules=_RULES, classes="empty scalar negative-axis per-axis blocked large-values")
def dequantize(
    c: Call,
    x: Array,
    scale: Array,
    zero: Array | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array | Inexact:
    dtype = element_type(c, output_dtype) if output_dtype else scale.dtype
    c.undecided(x.dtype.kind not in "iu" or dtype.kind != "f", "no oracle for this element type")
    factor, offset = _parameters(c, x, scale, zero, axis, block_size)
    c.unspecified(x.dtype == np.int32 and offset.any(), "int32 has no zero point")
    steps = abs(x.astype(np.float64)) + abs(offset)
    result = numeric.floats((x - offset) * factor, steps * abs(factor), dtype, steps=3, unit=numeric.quantum(scale))
    return numeric.opened(result, steps > np.finfo(dtype).max)
