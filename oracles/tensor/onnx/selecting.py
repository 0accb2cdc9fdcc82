"""Operators that pick elements by their values, or move them by a length or a position for each member of a batch."""

import numpy as np

from .. import numeric
from ..case import Array
from ..operator import Call
from .registry import NAN, VALUES, operator


@operator("NonZero", classes=f"empty scalar {VALUES}")
def non_zero(c: Call, x: Array) -> Array:
    c.unspecified(x.dtype.kind not in "biuf", "a string is neither zero nor anything else")
    c.note_values(x)
    return np.argwhere(x).T.astype(np.int64)


@operator("Unique", rules="axis-out-of-range", classes=f"empty scalar negative-axis {VALUES}")
def unique(c: Call, x: Array, axis: int | None = None, sorted: int = 1) -> tuple[Array, ...]:
    x, axis = (x.reshape(-1), 0) if axis is None else (x, c.axis(axis, x.ndim))
    c.note_values(x)
    c.unspecified(numeric.has_nan(x), NAN)
    c.unspecified(x.size == 0 and x.ndim > 1, "the slices are empty, or there are none")
    slices = [tuple(np.ravel(each).tolist()) for each in np.moveaxis(x, axis, 0)]
    places: dict[tuple[object, ...], list[int]] = {}
    for place, key in enumerate(slices):
        places.setdefault(key, []).append(place)
    keys = list(places)
    if sorted:
        keys.sort()
    numbers = {key: number for number, key in enumerate(keys)}
    firsts = np.array([places[key][0] for key in keys], np.int64)
    inverse = np.array([numbers[key] for key in slices], np.int64)
    return x.take(firsts, axis), firsts, inverse, np.array([len(places[key]) for key in keys], np.int64)


@operator(
    "ReverseSequence", rules="rank-below-two axis-out-of-range batch-mismatch length-out-of-range", classes="empty"
)
def reverse_sequence(c: Call, x: Array, lengths: Array, batch_axis: int = 1, time_axis: int = 0) -> Array:
    c.require(x.ndim >= 2, "rank-below-two")
    c.require({batch_axis, time_axis} == {0, 1}, "axis-out-of-range")
    c.require(len(c.ints(lengths)) == x.shape[batch_axis], "batch-mismatch")
    c.unspecified(x.size == 0 and lengths.any(), "there is nothing to reverse")
    c.require(((lengths >= 0) & (lengths <= x.shape[time_axis])).all(), "length-out-of-range")
    result = np.moveaxis(x, batch_axis, 0).copy()
    for member, length in zip(result, lengths, strict=True):
        member[:length] = member[:length][::-1].copy()
    return np.moveaxis(result, 0, batch_axis)


@operator(
    "TensorScatter",
    rules="axis-out-of-range updates-shape batch-mismatch index-out-of-range",
    classes="empty negative-axis circular",
)
def tensor_scatter(
    c: Call, cache: Array, update: Array, starts: Array | None = None, axis: int = -2, mode: str = "linear"
) -> Array:
    c.unspecified(mode not in ("linear", "circular"), "an unknown mode")
    c.note("circular", mode == "circular")
    axis = c.axis(axis, cache.ndim)
    c.require(axis > 0, "axis-out-of-range")
    c.require(update.ndim == cache.ndim, "updates-shape")
    length, room = update.shape[axis], cache.shape[axis]
    c.require(
        length <= room and update.shape == (*cache.shape[:axis], length, *cache.shape[axis + 1 :]), "updates-shape"
    )
    firsts = [0] * len(cache) if starts is None else c.ints(starts)
    c.require(len(firsts) == len(cache), "batch-mismatch")
    c.unspecified(min(firsts, default=0) < 0, "a negative position")
    c.unspecified(update.size == 0 and any(firsts), "nothing is written at the positions")
    c.require(mode == "circular" or max(firsts, default=0) + length <= room, "index-out-of-range")
    result = cache.astype(np.result_type(cache, update))
    for target, source, first in zip(np.moveaxis(result, axis, 1), np.moveaxis(update, axis, 1), firsts, strict=True):
        target[[(first + step) % room for step in range(length)]] = source
    return result
