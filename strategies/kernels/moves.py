"""Values that are another with its lanes in other places."""

import math

from ...oracles.kernel.language import Expr, Type
from ...oracles.kernel.shapes import with_extent
from .builder import Builder
from .leaves import Inner, leaf
from .spans import op


def permuted(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype, shape = type_
    if len(shape) == 2:
        return op("trans", inner.value(Type(dtype, shape[::-1])))
    order = g.shuffled(range(len(shape)))
    source = tuple(shape[order.index(axis)] for axis in range(len(shape)))
    return Expr("permute", (inner.value(Type(dtype, source)),), tuple(order))


def broadcast(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype, shape = type_
    axis = g.integer(0, len(shape) - 1)
    return Expr("broadcast", (Expr("expand", (inner.value(Type(dtype, with_extent(shape, axis))),), (axis,)),), shape)


def reshaped(g: Builder, type_: Type, inner: Inner) -> Expr:
    left = math.prod(type_.shape)
    source = []
    for _ in range(g.pick((1, 0, 2, 1))):
        source.append(min(left, g.pick((*g.extents, 2, 4))))
        left //= source[-1]
    return Expr("reshape", (inner.value(Type(type_.dtype, (*source, left))),), type_.shape)


def flipped(g: Builder, type_: Type, inner: Inner) -> Expr:
    return Expr("flip", (inner.value(type_),), (len(type_.shape) - 1,))


def split(g: Builder, type_: Type, inner: Inner) -> Expr:
    """From pairs that are loaded so, or that are the halves of a row."""
    dtype, shape = type_
    if g.one_in(2):
        pairs = inner.value(Type(dtype, (*shape, 2)))
    else:
        whole = inner.value(Type(dtype, (*shape[:-1], 2 * shape[-1])))
        rank = len(shape)
        halves = Expr("reshape", (whole,), (*shape[:-1], 2, shape[-1]))
        pairs = Expr("permute", (halves,), (*range(rank - 1), rank, rank - 1))
    return Expr("split", (pairs,), (g.integer(0, 1),))


def joined(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype, shape = type_
    axis = len(shape) - 1
    half = Type(dtype, with_extent(shape, axis, shape[axis] // 2))
    if shape[axis] == 2 and axis:
        return op("join", inner.value(Type(dtype, shape[:-1])), inner.shallow().value(Type(dtype, shape[:-1])))
    halves = (inner.value(half), leaf(g, half))
    return Expr("cat", halves, (axis,)) if g.has("cat.dim") and g.one_in(2) else Expr("interleave", halves)
