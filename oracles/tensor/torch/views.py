"""Operators that cut a tensor, or look at it another way."""

import math
from collections.abc import Sequence

import numpy as np

from ...partitions import Violation, partition
from ..case import Array
from ..operator import Call
from .registry import along, note_extremes, operator

_AXIS, _CLASSES = "axis-out-of-range", "empty extreme negative-axis"
_MAX_PARTS = 4096
_NO_STORAGE = np.dtype(np.int8)  # A view takes no bytes of its own, so only its number of elements must fit.


def _chunks(x: Array, axis: int, size: int) -> list[Array]:
    return [along(x, axis, slice(start, start + size)) for start in range(0, max(x.shape[axis], 1), max(size, 1))]


@operator("split", "torch.split({0}, {size}, {dim})", f"{_AXIS} size-not-positive", _CLASSES)
def split(c: Call, x: Array, size: int, dim: int) -> list[Array]:
    axis = c.axis(dim, x.ndim)
    c.require(size > 0 or size == x.shape[axis] == 0, "size-not-positive")
    note_extremes(c, size)
    return _chunks(x, axis, size)


@operator(
    "split_with_sizes",
    "{0}.split_with_sizes({sizes}, {dim})",
    f"{_AXIS} negative-size exceeds-remaining sum-wraps-to-extent axis-not-covered",
    "empty negative-axis",
)
def split_with_sizes(c: Call, x: Array, sizes: Sequence[int], dim: int) -> list[Array]:
    axis = c.axis(dim, x.ndim)
    if isinstance(segments := partition(x.shape[axis], sizes), Violation):
        c.reject(segments.rule)
    return [along(x, axis, slice(each.start, each.stop)) for each in segments]


@operator("chunk", "{0}.chunk({chunks}, {dim})", f"{_AXIS} no-parts", _CLASSES)
def chunk(c: Call, x: Array, chunks: int, dim: int) -> list[Array]:
    axis = c.axis(dim, x.ndim)
    c.require(chunks > 0, "no-parts")
    c.undecided(x.shape[axis] == 0, "how many chunks an empty axis has is not documented")
    note_extremes(c, chunks)
    return _chunks(x, axis, -(-x.shape[axis] // chunks))


@operator("tensor_split", "{0}.tensor_split({at}, {dim})", f"{_AXIS} no-parts", _CLASSES)
def tensor_split(c: Call, x: Array, at: int | Sequence[int], dim: int) -> list[Array]:
    axis = c.axis(dim, x.ndim)
    if isinstance(at, int):
        c.require(at > 0, "no-parts")
        c.undecided(at > _MAX_PARTS, "too many parts")
        return np.array_split(x, at, axis)
    note_extremes(c, *at)
    return [along(x, axis, slice(*ends)) for ends in zip((0, *at), (*at, None), strict=True)]


@operator("narrow", "{0}.narrow({dim}, {start}, {length})", f"{_AXIS} negative-size exceeds-remaining", _CLASSES)
def narrow(c: Call, x: Array, dim: int, start: int, length: int) -> Array:
    extent = x.shape[axis := c.axis(dim, x.ndim)]
    c.require(length >= 0, "negative-size")
    first = start + extent * (start < 0)
    c.require(0 <= first <= extent - length, "exceeds-remaining")
    return along(x, axis, slice(first, first + length))


@operator(
    "slice",
    "torch.ops.aten.slice({0}, {dim}, {start}, {end}, {step})",
    f"{_AXIS} step-not-positive",
    f"{_CLASSES} huge-step",
)
def slice_(c: Call, x: Array, dim: int, start: int, end: int, step: int) -> Array:
    axis = c.axis(dim, x.ndim)
    c.require(step > 0, "step-not-positive")
    c.note("huge-step", step >= 2**31)
    c.may_refuse(step >= 2**31, "the stride of the result may not fit")
    return along(x, axis, slice(start, end, min(step, x.shape[axis] + 1)))


@operator("select", "{0}.select({dim}, {index})", f"{_AXIS} position-out-of-range", _CLASSES)
def select(c: Call, x: Array, dim: int, index: int) -> Array:
    extent = x.shape[axis := c.axis(dim, x.ndim)]
    c.require(-extent <= index < extent, "position-out-of-range")
    return along(x, axis, index)


@operator(
    "as_strided",
    "{0}.as_strided({size}, {stride}, {offset})",
    "length-mismatch negative-size outside-the-storage size-overflow",
    "empty extreme huge",
)
def as_strided(c: Call, x: Array, size: Sequence[int], stride: Sequence[int], offset: int) -> Array:
    """`x` is contiguous, and all of its storage."""
    c.require(len(size) == len(stride), "length-mismatch")
    c.require(min(size, default=0) >= 0, "negative-size")
    c.unspecified(min((offset, *stride)) < 0, "negative strides may come to be supported")
    c.unspecified(0 in size, "an empty view touches no storage")
    c.require(
        offset + sum((n - 1) * step for n, step in zip(size, stride, strict=True)) < x.size, "outside-the-storage"
    )
    note_extremes(c, *stride)
    c.may_refuse(max(stride, default=0) >= 2**31, "the stride of an axis of one element may not fit")
    indices = np.indices(c.sized(size, _NO_STORAGE), sparse=True)
    return x.reshape(-1)[
        sum((at * step * (n > 1) for at, n, step in zip(indices, size, stride, strict=True)), np.array(offset))
    ]


@operator(
    "unfold",
    "{0}.unfold({dim}, {size}, {step})",
    f"{_AXIS} negative-size exceeds-remaining step-not-positive",
    f"{_CLASSES} huge-step",
)
def unfold(c: Call, x: Array, dim: int, size: int, step: int) -> Array:
    extent = x.shape[axis := c.axis(dim, x.ndim)]
    c.require(size >= 0, "negative-size")
    c.require(size <= extent, "exceeds-remaining")
    c.require(step > 0, "step-not-positive")
    c.note("huge-step", step >= 2**31)
    c.may_refuse(step >= 2**31, "the stride of the result may not fit")
    windows = np.arange(0, extent - size + 1, min(step, extent + 1))[:, None] + np.arange(size)
    return np.moveaxis(
        x.take(windows, axis) if extent else np.empty((*x.shape[:axis], *windows.shape, *x.shape[axis + 1 :]), x.dtype),
        axis + 1,
        -1,
    )


@operator("view", "{0}.view({shape})", "negative-size count-mismatch size-overflow", "empty huge")
@operator("reshape", "{0}.reshape({shape})", "negative-size count-mismatch size-overflow", "empty huge")
def reshape(c: Call, x: Array, shape: Sequence[int]) -> Array:
    c.require(min(shape, default=0) >= -1 and list(shape).count(-1) < 2, "negative-size")
    known = math.prod(each for each in shape if each != -1)
    c.unspecified(-1 in shape and known == x.size == 0, "any extent would do")
    c.require(known > 0 and x.size % known == 0 if -1 in shape else known == x.size, "count-mismatch")
    return x.reshape(c.sized((x.size // known if each == -1 else each for each in shape), _NO_STORAGE))


@operator("expand", "{0}.expand({shape})", "rank-too-low negative-size not-broadcastable size-overflow", "empty huge")
def expand(c: Call, x: Array, shape: Sequence[int]) -> Array:
    c.require((added := len(shape) - x.ndim) >= 0, "rank-too-low")
    sizes = [x.shape[at - added] if size == -1 and at >= added else size for at, size in enumerate(shape)]
    c.require(min(sizes, default=0) >= 0, "negative-size")
    c.require(all(old in (1, new) for old, new in zip(x.shape, sizes[added:], strict=True)), "not-broadcastable")
    return np.broadcast_to(x, c.sized(sizes, _NO_STORAGE))


@operator("transpose", "{0}.transpose({a}, {b})", _AXIS, "negative-axis")
def transpose(c: Call, x: Array, a: int, b: int) -> Array:
    return x.swapaxes(c.axis(a, x.ndim), c.axis(b, x.ndim))


@operator("flip", "{0}.flip({dim})", _AXIS, "negative-axis")
def flip(c: Call, x: Array, dim: int) -> Array:
    return np.flip(x, c.axis(dim, x.ndim))


@operator("roll", "{0}.roll({shift}, {dim})", _AXIS, _CLASSES)
def roll(c: Call, x: Array, shift: int, dim: int) -> Array:
    c.unspecified(x.size == 0 and not -x.ndim <= dim < x.ndim, "an empty tensor is returned as it is")
    axis = c.axis(dim, x.ndim)
    note_extremes(c, shift)
    return np.roll(x, shift % (x.shape[axis] or 1), axis)
