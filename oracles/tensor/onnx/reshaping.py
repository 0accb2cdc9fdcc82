"""Operators that move elements, or only relabel them."""

import math
from collections.abc import Sequence

import numpy as np

from ...checked import INT32, INT64
from ..case import Array
from ..operator import Call
from .registry import operator


@operator("Identity", classes="empty scalar")
def identity(c: Call, x: Array) -> Array:
    return x


@operator("Shape", classes="empty scalar clamped")
def shape(c: Call, x: Array, start: int = 0, end: int | None = None) -> Array:
    c.note("clamped", max(abs(start), abs(end or 0)) > x.ndim)
    return np.array(x.shape[start:end], np.int64)


@operator("Size", classes="empty scalar")
def size(c: Call, x: Array) -> Array:
    return np.array(x.size, np.int64)


@operator(
    "Reshape",
    rules="below-minus-one two-inferred zero-and-inferred no-extent-to-copy element-count count-wraps",
    classes="empty scalar huge inferred copied allowzero",
)
def reshape(c: Call, x: Array, shape: Array, allowzero: int = 0) -> Array:
    extents = c.ints(shape)
    c.require(all(each >= -1 for each in extents), "below-minus-one")
    c.require(extents.count(-1) <= 1, "two-inferred")
    c.note("inferred", -1 in extents)
    c.note("allowzero" if allowzero else "copied", 0 in extents)
    if allowzero:
        c.require(0 not in extents or -1 not in extents, "zero-and-inferred")
    else:
        c.require(0 not in extents[x.ndim :], "no-extent-to-copy")
        extents = [each or x.shape[axis] for axis, each in enumerate(extents)]
    known = math.prod(each for each in extents if each != -1)
    if -1 in extents:
        c.unspecified(known == 0 == x.size, "any extent would do for the -1")
        extents[extents.index(-1)] = x.size // known if known else 1
    if math.prod(extents) != x.size:
        c.reject("count-wraps" if x.size in (INT64.wrap(known), INT32.wrap(known)) else "element-count")
    return x.reshape(c.sized(extents, x.dtype) if x.size == 0 else extents)


@operator("Flatten", rules="axis-out-of-range", classes="empty scalar negative-axis")
def flatten(c: Call, x: Array, axis: int = 1) -> Array:
    axis = axis if axis == x.ndim else c.axis(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@operator("Squeeze", rules="axis-out-of-range extent-not-one", classes="empty scalar negative-axis")
def squeeze(c: Call, x: Array, axes: Array | Sequence[int] | None = None) -> Array:
    if axes is None:
        return x.squeeze()
    chosen = c.axes(axes, x.ndim)
    c.unspecified(not chosen and 1 in x.shape, "an empty list of axes may stand for an omitted one")
    c.require(all(x.shape[axis] == 1 for axis in chosen), "extent-not-one")
    return x.squeeze(tuple(chosen))


@operator("Unsqueeze", rules="axis-out-of-range repeated-axis", classes="empty scalar negative-axis")
def unsqueeze(c: Call, x: Array, axes: Array | Sequence[int]) -> Array:
    count = len(c.ints(axes))
    c.may_refuse(count == 0, "an empty list may stand for a missing one")
    return np.expand_dims(x, c.axes(axes, x.ndim + count, repeats="repeated-axis"))


@operator("Transpose", rules="perm-length not-a-permutation", classes="empty scalar")
def transpose(c: Call, x: Array, perm: Sequence[int] | None = None) -> Array:
    if perm is not None:
        c.unspecified(not perm, "an empty list may stand for an omitted one")
        c.require(len(perm) == x.ndim, "perm-length")
        c.require(sorted(perm) == list(range(x.ndim)), "not-a-permutation")
    return x.transpose(perm)


@operator(
    "Concat", rules="axis-out-of-range rank-mismatch shape-mismatch empty-input-mismatch", classes="empty negative-axis"
)
def concat(c: Call, *parts: Array, axis: int) -> Array:
    def mismatch(group: Sequence[Array]) -> str | None:
        if len({part.ndim for part in group}) > 1:
            return "rank-mismatch"
        others = {tuple(np.delete(part.shape, axis)) for part in group if -part.ndim <= axis < part.ndim}
        return "shape-mismatch" if len(others) > 1 else None

    if mismatch(parts):
        c.reject(mismatch([part for part in parts if part.size]) or "empty-input-mismatch")
    c.note("empty", any(part.size == 0 for part in parts))
    return np.concatenate(parts, c.axis(axis, parts[0].ndim))


@operator("Tile", rules="repeats-length negative-repeats size-overflow", classes="empty scalar huge")
def tile(c: Call, x: Array, repeats: Array) -> Array:
    counts = c.ints(repeats)
    c.require(len(counts) == x.ndim, "repeats-length")
    c.require(all(count >= 0 for count in counts), "negative-repeats")
    result = c.sized((extent * count for extent, count in zip(x.shape, counts, strict=True)), x.dtype)
    return np.empty(result, x.dtype) if 0 in result else np.tile(x, counts)


@operator("Expand", rules="negative-extent not-broadcastable size-overflow", classes="empty scalar huge")
def expand(c: Call, x: Array, shape: Array) -> Array:
    extents = c.ints(shape)
    c.require(all(extent >= 0 for extent in extents), "negative-extent")
    return np.broadcast_to(x, c.sized(c.broadcast(x.shape, extents), x.dtype))


_BLOCK_RULES = "rank-not-four blocksize-not-positive not-divisible size-overflow"


def _blocked(c: Call, x: Array, blocksize: int) -> tuple[int, ...]:
    c.require(x.ndim == 4, "rank-not-four")
    c.require(blocksize > 0, "blocksize-not-positive")
    c.may_refuse(not INT32.fits(blocksize**2), "a huge block")
    return x.shape


@operator("DepthToSpace", rules=f"{_BLOCK_RULES} unknown-mode", classes="empty huge")
def depth_to_space(c: Call, x: Array, blocksize: int, mode: str = "DCR") -> Array:
    (n, depth, h, w), b = _blocked(c, x, blocksize), blocksize
    c.require(mode in ("DCR", "CRD"), "unknown-mode")
    c.require(depth % (b * b) == 0, "not-divisible")
    result = c.sized((n, depth // (b * b), h * b, w * b), x.dtype)
    if 0 in result:
        return np.empty(result, x.dtype)
    if mode == "DCR":
        return x.reshape(n, b, b, -1, h, w).transpose(0, 3, 4, 1, 5, 2).reshape(result)
    return x.reshape(n, -1, b, b, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(result)


@operator("SpaceToDepth", rules=_BLOCK_RULES, classes="empty huge")
def space_to_depth(c: Call, x: Array, blocksize: int, mode: str = "DCR") -> Array:
    (n, depth, h, w), b = _blocked(c, x, blocksize), blocksize
    c.require(h % b == 0 == w % b, "not-divisible")
    result = c.sized((n, depth * b * b, h // b, w // b), x.dtype)
    if 0 in result:
        return np.empty(result, x.dtype)
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return x.reshape(n, depth, h // b, b, w // b, b).transpose(order).reshape(result)
