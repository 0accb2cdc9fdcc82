"""Products and convolutions of 8-bit integers, and the quantization that feeds them."""

from typing import Any

import numpy as np

from .. import numeric
from ..bounded import Bounded, bounded, coarsest
from ..case import Array
from ..operator import Call, broadcasts_to
from ..values import Inexact
from . import convolution, linear
from .registry import VALUES, operator

Result = Array | Inexact
_INT32 = np.dtype(np.int32)


def _whole(c: Call, parameter: Array) -> Array:
    """A scale or a zero point for the whole tensor."""
    return np.asarray(c.scalar(parameter), parameter.dtype)


def _per_line(c: Call, parameter: Array, matrix: Array, inner: int, rule: str) -> Array:
    """A scale or a zero point for the whole `matrix`, or for each of its lines along the axis `inner`, -1 or -2."""
    if parameter.size <= 1:
        return _whole(c, parameter)
    c.unspecified(matrix.ndim < 2, "a vector has neither rows nor columns")
    c.note("per-row" if inner == -1 else "per-column")
    lines = list(matrix.shape)
    lines[inner] = 1
    if parameter.ndim == 1:
        c.require(parameter.size == lines[-1] * lines[-2], rule)
        c.may_refuse(matrix.ndim > 2, "one vector for a batch of matrices")
        return parameter.reshape(lines[-2:])
    c.unspecified(list(parameter.shape) != lines and broadcasts_to(parameter.shape, matrix.shape), "it may broadcast")
    c.require(list(parameter.shape) == lines, rule)
    c.may_refuse(matrix.ndim == 2, "a matrix in place of a vector")
    return parameter


def _per_map(c: Call, parameter: Array, w: Array, rule: str) -> Array:
    """A scale or a zero point for the whole filter, or for each output channel."""
    if parameter.size <= 1:
        return _whole(c, parameter)
    c.require(w.ndim and parameter.size == len(w), rule)
    c.note("per-channel")
    c.may_refuse(parameter.ndim != 1, "an operand has the right size and the wrong rank")
    return parameter.reshape(-1, *[1] * (w.ndim - 1))


def _peak(*arrays: Array) -> int:
    return max(int(abs(array.astype(np.int16)).max(initial=0)) for array in arrays)


def _centred(c: Call, a: Array, a_zero: Array, b: Array, b_zero: Array) -> tuple[Array, Array]:
    """Both factors less their zero points, as float64, in which their sums of products are exact."""
    c.note("mixed-signs-past-16-bits", a.dtype != b.dtype and 2 * _peak(a, a_zero) * _peak(b, b_zero) >= 2**15)
    return a.astype(np.float64) - a_zero, b.astype(np.float64) - b_zero


def _accumulated(total: Result) -> Result:
    """A sum in 32 bits. Wrapping partial sums do no harm, so only a total that does not fit is open."""
    values = total.array if isinstance(total, Inexact) else total
    fits = abs(values) < 2**31
    return numeric.opened(np.where(fits, values, 0).astype(_INT32), ~fits)


_PRODUCT_RULES = f"{linear.MATMUL_RULES} not-a-scalar zero-point-shape"
_PRODUCT_CLASSES = f"{linear.MATMUL_CLASSES} per-row per-column mixed-signs-past-16-bits"


@operator("MatMulInteger", rules=f"{_PRODUCT_RULES} size-overflow", classes=f"{_PRODUCT_CLASSES} huge")
def matmul_integer(c: Call, a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Result:
    c.sized(linear.product_shape(c, a, b), _INT32)
    a_zero = np.zeros(()) if a_zero is None else _per_line(c, a_zero, a, -1, "zero-point-shape")
    b_zero = np.zeros(()) if b_zero is None else _per_line(c, b_zero, b, -2, "zero-point-shape")
    return _accumulated(np.asarray(np.matmul(*_centred(c, a, a_zero, b, b_zero))))


_CONV_RULES = f"{convolution.RULES.replace(' bias-length', '')} not-a-scalar zero-point-shape"
_CONV_CLASSES = f"{convolution.CLASSES} per-channel mixed-signs-past-16-bits"


@operator("ConvInteger", rules=_CONV_RULES, classes=_CONV_CLASSES)
def conv_integer(
    c: Call, x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None, **attributes: Any
) -> Result:
    x_zero = np.zeros(()) if x_zero is None else _whole(c, x_zero)
    w_zero = np.zeros(()) if w_zero is None else _per_map(c, w_zero, w, "zero-point-shape")
    return _accumulated(convolution.conv(c, *_centred(c, x, x_zero, w, w_zero), **attributes))


def _saturated(quotient: Bounded, zero: Array | Inexact, dtype: numeric.Dtype) -> Result:
    """`quotient` rounded to the nearest integer, moved by the zero point and saturated."""
    offset, doubt = (zero.array, zero.slack) if isinstance(zero, Inexact) else (zero, 0.0)
    info = np.iinfo(dtype)
    low, high = (
        np.clip(np.rint(quotient.value + side * quotient.error) + offset + side * doubt, info.min, info.max)
        for side in (-1, 1)
    )
    value = np.clip(np.rint(quotient.value) + offset, info.min, info.max)
    slack = np.nan_to_num(np.maximum(value - low, high - value), nan=np.inf)
    return numeric.opened(
        numeric.within(np.asarray(np.nan_to_num(value)).astype(dtype), slack), np.isinf(quotient.error)
    )


def _requantized(c: Call, total: Result, scales: tuple[Array, Array], y_scale: Array, y_zero: Array) -> Result:
    """The scales may be combined in any order, in float32 or in their own type."""
    y_scale, y_zero = _whole(c, y_scale), _whole(c, y_zero)
    positive = all(((scale > 0) & np.isfinite(scale)).all() for scale in (*scales, y_scale))
    c.unspecified(not positive, "a scale is not a positive number")
    dtype = coarsest(y_scale.dtype, np.dtype(np.float32))
    sums = _accumulated(total)
    values, doubt = (sums.array, sums.slack) if isinstance(sums, Inexact) else (sums, 0.0)
    first, second = (bounded(scale, dtype) for scale in scales)
    exact = bounded(values, dtype)
    early = exact * (first * second / y_scale)
    late = exact * first * second / y_scale
    quotient = Bounded(early.value, np.maximum(early.error, late.error) + doubt, dtype)
    return _saturated(quotient, y_zero, y_zero.dtype)


@operator("QLinearMatMul", rules=f"{_PRODUCT_RULES} scale-shape size-overflow", classes=f"{_PRODUCT_CLASSES} huge")
def qlinear_matmul(
    c: Call,
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    y_scale: Array,
    y_zero: Array,
) -> Result:
    c.unspecified(y_scale.size > 1 or y_zero.size > 1, "the spec gives the result neither rows nor columns of scales")
    total = matmul_integer(c, a, b, a_zero, b_zero)
    scales = _per_line(c, a_scale, a, -1, "scale-shape"), _per_line(c, b_scale, b, -2, "scale-shape")
    c.unspecified(1 in (a.ndim, b.ndim) and any(scale.ndim for scale in scales), "scales for lines, beside a vector")
    c.may_refuse((a_scale.shape, b_scale.shape) != (a_zero.shape, b_zero.shape), "a zero point of another shape")
    return _requantized(c, total, scales, y_scale, y_zero)


@operator("QLinearConv", rules=f"{_CONV_RULES} bias-length scale-shape", classes=_CONV_CLASSES)
def qlinear_conv(
    c: Call,
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    y_scale: Array,
    y_zero: Array,
    bias: Array | None = None,
    **attributes: Any,
) -> Result:
    factors = _centred(c, x, _whole(c, x_zero), w, _per_map(c, w_zero, w, "zero-point-shape"))
    total = convolution.conv(c, *factors, None if bias is None else bias.astype(np.float64), **attributes)
    w_scale = _per_map(c, w_scale, w, "scale-shape")
    c.may_refuse(len(np.unique(w_zero)) > 1, "runtimes commonly want one zero point for all filters")
    return _requantized(c, total, (_whole(c, x_scale), w_scale[..., 0] if w_scale.ndim else w_scale), y_scale, y_zero)


@operator("DynamicQuantizeLinear", classes=f"empty scalar all-zero {VALUES}")
def dynamic_quantize(c: Call, x: Array) -> tuple[Result, Result, Result]:
    c.note_values(x)
    uint8 = np.dtype(np.uint8)
    low = bounded(np.asarray(x.min(initial=0)))
    high = bounded(np.asarray(x.max(initial=0)))
    if not x.any():
        c.note("all-zero", x.size)
        scale, zero = (numeric.opened(y, x.size == 0) for y in (np.ones((), x.dtype), np.zeros((), uint8)))
        return np.zeros(x.shape, uint8), scale, zero
    scale = (high - low) / 255
    zero = _saturated(-low / scale, np.zeros(()), uint8)
    return _saturated(bounded(x) / scale, zero, uint8), scale.opened(scale.error >= scale.value).result(), zero
