"""Values that combine or pick the lanes along an axis."""

import math

from ...oracles.kernel.dtypes import kind
from ...oracles.kernel.language import Expr, Type
from ...oracles.kernel.library import collectives
from ...oracles.kernel.shapes import MAX_RANK, with_extent
from .builder import Builder
from .leaves import Inner, any_combiner, index_value, leaf, load, reduced
from .masks import mask
from .spans import op
from .types import with_axis


def _operand_to_sum(g: Builder, type_: Type, inner: Inner) -> Expr:
    return inner.value(type_) if inner.depth and g.one_in(2) else load(g, type_, plain=True, small=g.one_in(2))


def can_reduce(g: Builder, type_: Type) -> bool:
    has_room = len(type_.shape) < MAX_RANK and 2 * math.prod(type_.shape) <= g.most_elements
    return has_room and kind(type_.dtype) != "8"


def reduction(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype, shape = type_
    axis = g.integer(0, len(shape)) if g.one_in(2) else len(shape)
    larger = with_axis(g, shape, axis)
    if not shape and g.one_in(4):
        return reduced(g, _operand_to_sum(g, Type(dtype, with_axis(g, larger, 0)), inner), dtype, collectives.ALL)
    if dtype == "int32" and g.one_in(3):
        compared = Type(g.pick(("float32", "int32", "float16", "int8", "int64")), larger)
        return Expr(g.pick(("argmax", "argmin")), (_operand_to_sum(g, compared, inner),), (axis,))
    return reduced(g, _operand_to_sum(g, Type(dtype, larger), inner), dtype, axis)


def scan(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype, shape = type_
    where = (g.integer(0, len(shape) - 1), g.integer(0, 1))
    x = inner.value(type_)
    if dtype in ("uint32", "uint64") and not g.one_in(3):
        return Expr("cumprod", (x,), where) if g.one_in(2) else Expr("recurrence", (x, leaf(g, type_)), where)
    if dtype in collectives.WIDE and not g.one_in(4):
        return Expr("cumsum", (x,), where)
    return Expr("scan", (x,), (any_combiner(g, dtype), *where))


def sort(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype, shape = type_
    if g.has("topk") and dtype in collectives.WIDE and g.one_in(2):
        return Expr("topk", (inner.value(Type(dtype, (*shape[:-1], 2 * shape[-1]))),), (shape[-1],))
    return Expr("sort", (inner.value(type_),), (g.integer(0, 1),))


def _below(g: Builder, shape: tuple[int, ...], limit: int) -> Expr:
    """Indices under a power of two, with no undefined lane."""
    type_ = Type("int32", shape)
    return op("&", index_value(g, type_) if g.one_in(2) else load(g, type_, plain=True), limit - 1)


def histogram(g: Builder, type_: Type, inner: Inner) -> Expr:
    counted = (g.pick(g.extents),)
    guard = [Expr("broadcast", (mask(g, counted),), counted)] if g.has("histogram.mask") and g.one_in(3) else []
    return Expr("histogram", (_below(g, counted, type_.shape[0]), *guard), type_.shape)


def gather(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype, shape = type_
    axis = g.integer(0, len(shape) - 1)
    source = shape if g.one_in(2) else with_axis(g, with_extent(shape, axis), axis)
    return Expr("gather", (inner.value(Type(dtype, source)), _below(g, shape, source[axis])), (axis,))
