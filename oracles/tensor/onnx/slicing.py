"""Operators that keep, drop or add elements by their position."""

import numpy as np

from ...checked import INT32, INT64
from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .registry import operator


@operator(
    "Slice",
    rules="length-mismatch axis-out-of-range zero-step",
    classes="empty negative-axis backwards clamped huge-step backwards-to-max",
)
def slice_(
    c: Call, x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Array:
    firsts, lasts = c.ints(starts), c.ints(ends)
    chosen = range(len(firsts)) if axes is None else c.ints(axes)
    strides = [1] * len(firsts) if steps is None else c.ints(steps)
    c.unspecified(firsts and not (chosen and strides), "an empty list may stand for an omitted one")
    c.require(len(firsts) == len(lasts) == len(chosen) == len(strides), "length-mismatch")
    c.require(0 not in strides, "zero-step")
    c.may_refuse(not firsts or (axes is None and len(firsts) < x.ndim), "the lists do not cover the axes")
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(c.axes(chosen, x.ndim), firsts, lasts, strides, strict=True):
        extent, back = x.shape[axis], step < 0
        c.note("backwards", back)
        c.note("clamped", max(abs(start), abs(end)) > extent + 1)
        c.note("huge-step", abs(step) > INT32.max // 2)
        c.note("backwards-to-max", back and end in (INT32.max, INT64.max))
        c.unspecified(c.opset < 13 and back and start < -extent, "opset 11 does not say how a start is clamped")
        start = min(max(start + extent * (start < 0), 0), extent - back)
        end = min(max(end + extent * (end < 0), -back), extent - back)
        index[axis] = slice(start, None if end < 0 else end, step) if extent else slice(None)
    return x[(*index, ...)]


def _sources(mode: str, positions: Array, extent: int) -> Array:
    """Which element of an axis each position, inside it or not, takes its value from."""
    if mode == "edge" or extent == 1:
        return positions.clip(0, extent - 1)
    if mode == "wrap":
        return positions % extent
    return extent - 1 - abs(positions % (2 * extent - 2) - (extent - 1))


@operator(
    "Pad",
    rules="unknown-mode pads-length axis-out-of-range negative-extent not-a-scalar nothing-to-copy size-overflow",
    classes="empty scalar huge negative-axis reflect edge wrap cropped cropped-away beyond-the-axis",
)
def pad(
    c: Call, x: Array, pads: Array, value: Array | None = None, axes: Array | None = None, mode: str = "constant"
) -> Array | Inexact:
    c.unspecified(mode == "wrap" and c.opset < 19, "wrap came with opset 19")
    c.require(mode in ("constant", "reflect", "edge", "wrap"), "unknown-mode")
    amounts, chosen = c.ints(pads), range(x.ndim) if axes is None else c.axes(axes, x.ndim)
    c.unspecified(axes is not None and not chosen, "an empty list may stand for an omitted one")
    c.require(len(amounts) == 2 * len(chosen), "pads-length")
    c.may_refuse(x.ndim == 0, "a scalar has no axis to pad")
    sides = [(0, 0)] * x.ndim
    for position, axis in enumerate(chosen):
        sides[axis] = amounts[position], amounts[position + len(chosen)]
    extents = [extent + before + after for extent, (before, after) in zip(x.shape, sides, strict=True)]
    kept = [extent + min(before, 0) + min(after, 0) for extent, (before, after) in zip(x.shape, sides, strict=True)]
    c.require(all(extent >= 0 for extent in extents), "negative-extent")
    c.note(
        "cropped-away" if any(k <= 0 < n for k, n in zip(kept, x.shape, strict=True)) else "cropped",
        kept != list(x.shape),
    )
    c.may_refuse(min(kept, default=0) < 0, "more is cropped from one side than the axis has")
    if mode == "constant":
        fill = x.dtype.type() if value is None else c.scalar(value)
        result = np.full(c.sized(extents, x.dtype), fill, x.dtype if value is None else np.result_type(x, value))
        if min(kept, default=1) > 0:
            target = [slice(max(before, 0), max(before, 0) + k) for (before, _), k in zip(sides, kept, strict=True)]
            source = [slice(max(-before, 0), max(-before, 0) + k) for (before, _), k in zip(sides, kept, strict=True)]
            result[(*target, ...)] = x[(*source, ...)]
        return result
    c.note(mode)
    c.require(x.size or 0 in extents, "nothing-to-copy")
    result_shape = c.sized(extents, x.dtype)
    if 0 in result_shape:
        c.may_refuse(True, "there is nothing to copy from")
        return np.empty(result_shape, x.dtype)
    unsure = np.zeros((), bool)
    for axis, (before, after) in enumerate(sides):
        c.unspecified(kept[axis] <= 0, "an axis is cropped away, and then copied from")
        beyond = mode != "edge" and max(before, after) > kept[axis] - (mode == "reflect")
        c.note("beyond-the-axis", beyond)
        c.may_refuse(beyond, "the spec does not say that a pad may be longer than its axis")
        positions, cropped = np.arange(extents[axis]) - before, max(-before, 0)
        # The published tests crop first. The spec's text does not say so, so elements that depend on it stay open.
        sources = _sources(mode, positions - cropped, kept[axis]) + cropped
        differs = sources != _sources(mode, positions, x.shape[axis])
        x, unsure = x.take(sources, axis), unsure | differs.reshape(-1, *[1] * (x.ndim - axis - 1))
    c.unspecified(x.dtype.kind not in "iuf" and unsure.any(), "the order of cropping and padding matters")
    return numeric.opened(x, unsure)


@operator("Trilu", rules="rank-below-two not-a-scalar", classes="empty huge-diagonal")
def trilu(c: Call, x: Array, k: Array | None = None, upper: int = 1) -> Array:
    c.require(x.ndim >= 2, "rank-below-two")
    diagonal = 0 if k is None else c.scalar(k)
    c.note("huge-diagonal", abs(diagonal) >= INT32.max // 2)
    offsets = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
    return np.where(offsets >= diagonal if upper else offsets <= diagonal, x, x.dtype.type())


@operator("Compress", rules="axis-out-of-range", classes="empty negative-axis short-condition")
def compress(c: Call, x: Array, condition: Array, axis: int | None = None) -> Array:
    x, axis = (x.reshape(-1), 0) if axis is None else (x, c.axis(axis, x.ndim))
    keep = c.ints(condition)
    c.unspecified(any(keep[x.shape[axis] :]), "the condition selects beyond the axis")
    c.may_refuse(len(keep) > x.shape[axis], "the condition is longer than the axis")
    c.note("short-condition", len(keep) < x.shape[axis])
    return x.take(np.flatnonzero(keep), axis)


@operator("Where", rules="not-broadcastable", classes="empty scalar")
def where(c: Call, condition: Array, x: Array, y: Array) -> Array:
    c.broadcast(condition.shape, x.shape, y.shape)
    return np.where(condition, x, y)
