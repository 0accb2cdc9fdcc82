"""Operators whose result has a size that they work out."""

import math
from collections.abc import Sequence

import numpy as np

from ...checked import INT64
from ..case import Array
from ..operator import Call
from .registry import along, note_extremes, operator

_F = "torch.nn.functional"
_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@operator("repeat", "{0}.repeat({counts})", "rank-too-low negative-size size-overflow", "empty huge")
def repeat(c: Call, x: Array, counts: Sequence[int]) -> Array:
    c.require(len(counts) >= x.ndim, "rank-too-low")
    c.unspecified(min(counts, default=0) < 0 and x.size == 0, "any number of empty tensors is empty")
    c.require(min(counts, default=0) >= 0, "negative-size")
    shape = c.sized((a * b for a, b in zip((1,) * (len(counts) - x.ndim) + x.shape, counts, strict=True)), x.dtype)
    c.may_refuse(max(counts, default=0) >= 2**31, "a huge count of an empty axis")
    return np.empty(shape, x.dtype) if 0 in shape else np.tile(x, counts)


@operator(
    "repeat_interleave",
    "{0}.repeat_interleave({count}, {dim})",
    "axis-out-of-range negative-size size-overflow",
    "empty huge negative-axis",
)
def repeat_interleave(c: Call, x: Array, count: int, dim: int) -> Array:
    axis = c.axis(dim, x.ndim)
    c.require(count >= 0, "negative-size")
    shape = c.sized((*x.shape[:axis], x.shape[axis] * count, *x.shape[axis + 1 :]), x.dtype)
    c.may_refuse(count >= 2**31, "a huge count of an empty axis")
    return np.empty(shape, x.dtype) if 0 in shape else x.repeat(count, axis)


@operator(
    "repeat_each",
    "{0}.repeat_interleave({1}, {dim}, output_size={total})",
    "axis-out-of-range length-mismatch negative-repeats wrong-output-size size-overflow",
    "empty huge negative-axis",
)
def repeat_each(c: Call, x: Array, counts: Array, dim: int, total: int) -> Array:
    axis, listed = c.axis(dim, x.ndim), c.ints(counts)
    c.unspecified(not listed or x.shape[axis] == 0, "there is nothing to repeat")
    c.require(len(listed) in (1, x.shape[axis]), "length-mismatch")
    listed *= x.shape[axis] // len(listed)
    c.require(min(listed) >= 0, "negative-repeats")
    c.require(sum(listed) == total, "wrong-output-size")
    shape = c.sized((*x.shape[:axis], total, *x.shape[axis + 1 :]), x.dtype)
    return np.empty(shape, x.dtype) if 0 in shape else x.repeat(listed, axis)


@operator(
    "pad",
    _F + ".pad({0}, {pads}, {mode})",
    "pads-length negative-size beyond-the-axis size-overflow",
    "empty huge cropped reflect replicate circular",
)
def pad(c: Call, x: Array, pads: Sequence[int], mode: str) -> Array:
    c.require(len(pads) % 2 == 0 and len(pads) <= 2 * x.ndim, "pads-length")
    count, copies = len(pads) // 2, mode != "constant"
    c.unspecified(
        copies and not (0 < count <= 3 and x.ndim - count in (1, 2) and x.size), "these modes take only some ranks"
    )
    sides = [(0, 0)] * (x.ndim - count) + list(zip(pads[-2::-2], pads[::-2], strict=True))
    extents = [extent + before + after for extent, (before, after) in zip(x.shape, sides, strict=True)]
    c.require(min(extents, default=0) >= 0, "negative-size")
    c.note("cropped", cropped := min(pads, default=0) < 0)
    kept = [extent + min(before, 0) + min(after, 0) for extent, (before, after) in zip(x.shape, sides, strict=True)]
    c.unspecified(cropped and (copies or min(kept) < 0), "the order of cropping and padding is not documented")
    if copies:
        c.note(mode)
        reach = {"reflect": -1, "circular": 0}.get(mode, INT64.max)
        c.unspecified(
            any(max(each) > n + reach for n, each in zip(x.shape, sides, strict=True)) and mode == "circular",
            "it wraps twice",
        )
        c.require(all(max(each) <= n + reach for n, each in zip(x.shape, sides, strict=True)), "beyond-the-axis")
    c.may_refuse(0 in (shape := c.sized(extents, x.dtype)), "an empty result")
    if 0 in shape:
        return np.empty(shape, x.dtype)
    for axis, (before, _) in enumerate(sides):
        x = along(x, axis, slice(max(-before, 0), max(-before, 0) + kept[axis]))
    return np.pad(x, [(max(a, 0), max(b, 0)) for a, b in sides], _MODES[mode]) if pads else x  # pyright: ignore


@operator("arange", "torch.arange({start}, {end}, {step})", "zero-step size-overflow", "empty huge extreme")
def arange(c: Call, start: int, end: int, step: int) -> Array:
    c.require(step != 0, "zero-step")
    c.may_refuse((end - start) * step < 0, "the bounds and the step point opposite ways")
    note_extremes(c, start, end, step)
    c.may_refuse(max(map(abs, (start, end, step))) >= 2**53, "the bounds may be compared as doubles")
    (count,) = c.sized([max(0, -((start - end) // step))], np.dtype(np.int64))
    return np.array([start + at * step for at in range(count)], np.int64)


def _factor(c: Call, x: Array, factor: int) -> None:
    c.require(x.ndim >= 3, "rank-too-low")
    c.require(factor > 0, "factor-not-positive")
    c.unspecified(x.size == 0, "an empty tensor is divisible by anything")


_SHUFFLE_RULES = "rank-too-low factor-not-positive not-divisible"


@operator("pixel_shuffle", "torch.pixel_shuffle({0}, {factor})", _SHUFFLE_RULES)
def pixel_shuffle(c: Call, x: Array, factor: int) -> Array:
    _factor(c, x, factor)
    *batch, channels, height, width = x.shape
    c.require(channels % factor**2 == 0, "not-divisible")
    blocks = x.reshape(-1, factor, factor, height, width).transpose(0, 3, 1, 4, 2)
    return blocks.reshape(*batch, channels // factor**2, height * factor, width * factor)


@operator("pixel_unshuffle", "torch.pixel_unshuffle({0}, {factor})", _SHUFFLE_RULES)
def pixel_unshuffle(c: Call, x: Array, factor: int) -> Array:
    _factor(c, x, factor)
    *batch, channels, height, width = x.shape
    c.require(height % factor == 0 == width % factor, "not-divisible")
    blocks = x.reshape(-1, height // factor, factor, width // factor, factor).transpose(0, 2, 4, 1, 3)
    return blocks.reshape(*batch, channels * factor**2, height // factor, width // factor)


@operator("channel_shuffle", "torch.channel_shuffle({0}, {factor})", _SHUFFLE_RULES)
def channel_shuffle(c: Call, x: Array, factor: int) -> Array:
    _factor(c, x, factor)
    c.require(x.shape[1] % factor == 0, "not-divisible")
    return x.reshape(len(x), factor, x.shape[1] // factor, -1).swapaxes(1, 2).reshape(x.shape)


_POOL_RULES, _POOL_CLASSES = "not-positive padding-too-large window-too-large size-overflow", "extreme ceil-mode huge"


def _windows(c: Call, extent: int, kernel: int, stride: int, padding: int, dilation: int, ceil: int) -> list[list[int]]:
    """The elements of each window along one axis, by the documented formula."""
    c.require(min(kernel, stride, dilation, padding + 1) > 0, "not-positive")
    c.require(2 * padding <= (span := dilation * (kernel - 1) + 1), "padding-too-large")
    c.may_refuse(2 * padding > kernel, "half of the undilated kernel is also a limit")
    note_extremes(c, kernel, stride, padding, dilation)
    c.may_refuse(max(kernel, stride, padding, dilation, span) >= 2**31 - 1, "the parameters are kept in 32 bits")
    c.note("ceil-mode", ceil)
    count = (extent + 2 * padding - span + (stride - 1) * ceil) // stride + 1
    count -= bool(ceil) and (count - 1) * stride >= extent + padding
    c.unspecified(count == 0, "the result would be empty")
    c.require(count > 0, "window-too-large")
    starts = (at * stride - padding for at in range(c.sized([count], np.dtype(np.float32))[0]))
    found = [
        [at for at in range(extent) if 0 <= at - start < span and (at - start) % dilation == 0] for start in starts
    ]
    c.unspecified(not all(found), "a window holds only padding")
    return found


def _pooled(c: Call, x: Array, axes: int, reduce: np.ufunc, *window: int) -> Array:
    c.unspecified(
        x.ndim - axes not in (1, 2) or x.size == 0 or x.dtype.kind != "f", "it takes only some ranks and types"
    )
    for axis in range(x.ndim - axes, x.ndim):
        x = np.stack([reduce.reduce(x.take(each, axis), axis) for each in _windows(c, x.shape[axis], *window)], axis)
    return x


_WINDOW = "({0}, {kernel}, {stride}, {padding}, "


@operator("max_pool1d", _F + ".max_pool1d" + _WINDOW + "{dilation}, bool({ceil}))", _POOL_RULES, _POOL_CLASSES)
@operator("max_pool2d", _F + ".max_pool2d" + _WINDOW + "{dilation}, bool({ceil}))", _POOL_RULES, _POOL_CLASSES)
def max_pool(c: Call, x: Array, kernel: int, stride: int, padding: int, dilation: int, ceil: int) -> Array:
    return _pooled(c, x, int(c.operator.name[-2]), np.maximum, kernel, stride, padding, dilation, ceil)


@operator("avg_pool2d", _F + ".avg_pool2d" + _WINDOW + "bool({ceil}), divisor_override=1)", _POOL_RULES, _POOL_CLASSES)
def sum_pool(c: Call, x: Array, kernel: int, stride: int, padding: int, ceil: int) -> Array:
    c.undecided(math.prod(x.shape[-2:]) * abs(x).max(initial=0) >= 2**11, "the sums may be rounded")
    return _pooled(c, x, 2, np.add, kernel, stride, padding, 1, ceil)
