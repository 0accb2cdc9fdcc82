"""Softmax and the normalizations."""

import math

import numpy as np

from .. import numeric
from ..bounded import Bounded, bounded, coarsest, growth, where
from ..case import Array
from ..operator import Call, broadcasts_to
from ..values import Inexact
from .registry import NAN, VALUES, operator

Result = Array | Inexact
_FLOAT32 = np.dtype(np.float32)
_UNDERFLOW = -1000.0  # The exponential of this is zero in every type.


def _softmax_axes(c: Call, x: Array, axis: int | None) -> tuple[int, ...]:
    """Before opset 13 the input is a matrix, whose rows are all the axes from `axis` on."""
    if c.opset < 13:
        c.unspecified(axis is None and x.ndim < 2, "the default axis does not exist")
        return tuple(range(c.axis(1 if axis is None else axis, x.ndim), x.ndim))
    c.unspecified(axis is None and x.ndim == 0, "the default axis does not exist")
    return (x.ndim - 1 if axis is None else c.axis(axis, x.ndim),)


@operator("Softmax LogSoftmax", rules="axis-out-of-range", classes=f"empty negative-axis {VALUES}")
def softmax(c: Call, x: Array, axis: int | None = None) -> Result:
    axes = _softmax_axes(c, x, axis)
    c.note_values(x)
    if x.size == 0:
        return x
    v = bounded(x)
    top = v.value.max(axes, keepdims=True)
    # Both terms may be scaled before they are subtracted, for an exponential to base 2.
    rounding = abs(top) * growth(2, x.dtype)
    # A masked element, at minus infinity or the lowest number, has weight zero and spoils nothing.
    weights = v.rounded(np.maximum(v.value - top, _UNDERFLOW), rounding, steps=2).exp()
    if c.operator.name == "Softmax":
        return (weights / weights.sum(axes)).result()
    return (v.rounded(v.value - top, rounding, steps=2) - weights.sum(axes).through(np.log)).result()


@operator("Hardmax", rules="axis-out-of-range", classes=f"empty negative-axis {VALUES}")
def hardmax(c: Call, x: Array, axis: int | None = None) -> Array:
    axes = _softmax_axes(c, x, axis)
    c.note_values(x)
    c.unspecified(numeric.has_nan(x), NAN)
    if x.size == 0:
        return x
    rows = x.reshape(math.prod(x.shape[: axes[0]]), -1, math.prod(x.shape[axes[-1] + 1 :]))
    is_first_maximum = np.arange(rows.shape[1])[:, None] == rows.argmax(1, keepdims=True)
    return is_first_maximum.astype(x.dtype).reshape(x.shape)


@operator("LpNormalization", rules="axis-out-of-range unknown-order", classes=f"empty negative-axis {VALUES}")
def lp_normalization(c: Call, x: Array, axis: int = -1, p: int = 2) -> Result:
    axis = c.axis(axis, x.ndim)
    c.require(p in (1, 2), "unknown-order")
    c.note_values(x)
    norm = bounded(abs(x)).sum(axis) if p == 1 else (bounded(x) * x).sum(axis).sqrt()
    quotient = bounded(x) / norm
    return where(np.asarray(x.any(axis, keepdims=True)), quotient, bounded(np.zeros_like(x))).result()


def _moments(x: Bounded, axes: tuple[int, ...]) -> tuple[Bounded, Bounded]:
    """The mean and the variance. The bound is that of E[x^2] - E[x]^2, which is above that of two passes."""
    mean = x.mean(axes)
    error = ((x * x).mean(axes) - mean * mean).error
    deviations = x.value - mean.value
    variance = (deviations * deviations).sum(axes, keepdims=True) / math.prod(x.value.shape[axis] for axis in axes)
    return mean, Bounded(variance, 2 * error, x.dtype)


def _inverse_deviation(variance: Bounded, epsilon: float) -> Bounded:
    return bounded(1.0, variance.dtype) / (variance + epsilon).sqrt()


def _standardized(x: Bounded, mean: Bounded, factor: Bounded) -> Bounded:
    """(x - mean) * factor, which may be multiplied out so that the two products are rounded before they cancel."""
    product = (x - mean) * factor
    apart = x.rounded((x.peak + mean.peak) * factor.peak, 0.0, steps=3)
    return x.rounded(product.value, product.error + apart.error)


def _per_channel(c: Call, x: Array, dtype: numeric.Dtype, *operands: Array) -> list[Bounded]:
    """Operands with one value for each channel, ready to broadcast against `x`."""
    channels = x.shape[1] if x.ndim > 1 else 1
    c.require(all(operand.size == channels for operand in operands), "channel-mismatch")
    c.may_refuse(any(operand.ndim != 1 for operand in operands), "an operand has the right size and the wrong rank")
    c.note_values(x, *operands)
    return [bounded(operand.reshape(channels, *[1] * (x.ndim - 2)), dtype) for operand in operands]


@operator("BatchNormalization", rules="channel-mismatch", classes=f"empty vector training {VALUES}")
def batch_normalization(
    c: Call,
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> tuple[Result, ...]:
    c.unspecified(x.ndim == 0, "there is no batch axis")
    c.unspecified(c.outputs != (3 if training_mode else 1), "the outputs are not those of the mode")
    c.note("vector", x.ndim == 1)
    c.note("training", training_mode)
    dtype = coarsest(x.dtype, scale.dtype, mean.dtype)
    gain, offset, centre, spread = _per_channel(c, x, dtype, scale, bias, mean, variance)
    v, running = bounded(x, dtype), []
    if training_mode:
        c.unspecified(x.size == 0, "an empty batch has no statistics")
        current = _moments(v, (0, *range(2, x.ndim)))
        rest = bounded(1.0, coarsest(dtype, _FLOAT32)) - momentum
        for old, new in zip((centre, spread), current, strict=True):
            running.append((old * momentum + new * rest).moved(np.ravel).cast(mean.dtype).result())
        centre, spread = current
    y = _standardized(v, centre, _inverse_deviation(spread, epsilon) * gain) + offset
    return y.cast(x.dtype).result(), *running


@operator("InstanceNormalization", rules="channel-mismatch", classes=f"empty {VALUES}")
def instance_normalization(c: Call, x: Array, scale: Array, bias: Array, epsilon: float = 1e-5) -> Result:
    c.unspecified(x.ndim < 3, "there is no spatial axis")
    gain, offset = _per_channel(c, x, x.dtype, scale, bias)
    c.may_refuse(0 in x.shape[2:], "an empty instance has no statistics")
    v = bounded(x)
    mean, variance = _moments(v, tuple(range(2, x.ndim)))
    return (_standardized(v, mean, _inverse_deviation(variance, epsilon) * gain) + offset).result()


def _layer_axes(c: Call, x: Array, axis: int, stash_type: int, *operands: Array) -> tuple[int, ...]:
    """The normalized axes, once the scale and the bias are known to fit."""
    first = c.axis(axis, x.ndim)
    c.unspecified(stash_type != 1, "runtimes commonly compute the statistics in float32 whatever stash_type says")
    count = math.prod(x.shape[first:])
    c.unspecified(count == 0, "an empty layer has no statistics")
    for operand in operands:
        fits = broadcasts_to(operand.shape, x.shape)
        c.unspecified(not fits and operand.size == count, "runtimes commonly flatten the scale and the bias")
        c.require(fits, "not-broadcastable")
        c.note("broadcast", operand.shape != x.shape[first:])
    c.note_values(x, *operands)
    return tuple(range(first, x.ndim))


_LAYER_RULES = "axis-out-of-range not-broadcastable"
_LAYER_CLASSES = f"empty negative-axis broadcast {VALUES}"


@operator("LayerNormalization", rules=_LAYER_RULES, classes=_LAYER_CLASSES)
def layer_normalization(
    c: Call,
    x: Array,
    scale: Array,
    bias: Array | None = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Result, ...]:
    axes = _layer_axes(c, x, axis, stash_type, scale, *([] if bias is None else [bias]))
    v = bounded(x, _FLOAT32)
    mean, variance = _moments(v, axes)
    inverse = _inverse_deviation(variance, epsilon)
    y = _standardized(v, mean, inverse).cast(coarsest(x.dtype, _FLOAT32)) * scale
    if bias is not None:
        y = y + bias
    # The statistics may pass through the input's type on their way out.
    return y.cast(x.dtype).result(), *(saved.cast(x.dtype).cast(_FLOAT32).result() for saved in (mean, inverse))


@operator("RMSNormalization", rules=_LAYER_RULES, classes=_LAYER_CLASSES)
def rms_normalization(
    c: Call, x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Result:
    axes = _layer_axes(c, x, axis, stash_type, scale)
    c.may_refuse(scale.dtype != x.dtype, "the spec's own function body wants one type")
    v = bounded(x, _FLOAT32)
    normalized = v * _inverse_deviation((v * v).mean(axes), epsilon)
    return (normalized.cast(coarsest(x.dtype, scale.dtype, _FLOAT32)) * scale).cast(scale.dtype).result()


@operator("LRN", classes=f"empty huge {VALUES}")
def local_response(c: Call, x: Array, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Result:
    c.unspecified(x.ndim < 2 or size < 1, "there is no region")
    c.may_refuse(
        x.ndim != 4 or size % 2 == 0 or not (alpha > 0 and beta > 0), "runtimes commonly keep to AlexNet's form"
    )
    channels = x.shape[1]
    c.note("huge", size >= 2**16)
    c.may_refuse(size >= 2**16 or x.size == 0, "a huge region, or an empty input")
    c.note_values(x)
    v = bounded(x)
    terms = v * v * (bounded(alpha, x.dtype) / size)
    before, after = (min(reach, channels) for reach in ((size - 1) // 2, size // 2))
    regions = np.zeros(x.shape)
    for channel in range(channels):
        regions[:, channel] = terms.value[:, max(channel - before, 0) : channel + after + 1].sum(1)
    # A kernel may slide one sum along the channels, so that each term is added and then taken away again.
    sliding = v.rounded(terms.peak.sum(1, keepdims=True) + abs(bias), 0.0, steps=2 * channels).error
    base = v.rounded(regions, sliding + terms.error.sum(1, keepdims=True)) + bias
    return (v * base.power(-beta)).result()
