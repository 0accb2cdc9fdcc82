"""Expressions of a wanted type. Any function that can give that type may be used, on any operands that it takes."""

import math
from collections.abc import Callable, Iterator

from ...oracles.kernel.dtypes import FLOAT8S, NUMBERS, is_float, kind, numpy_dtype
from ...oracles.kernel.language import Expr, Type, const, var
from ...oracles.kernel.library import elementwise
from ...oracles.kernel.operations import BINARY, COMPARISONS, UNARY
from ...oracles.kernel.rules import can_update
from ...oracles.kernel.shapes import MAX_RANK
from . import across, dots, moves, stores
from .builder import Builder
from .indices import placed, tile_of_indices, write_offsets
from .leaves import Inner, converted, index_value, leaf, load, reduced
from .loads import constant
from .masks import mask
from .spans import op
from .tensors import pointer
from .types import any_dtype

Producer = Callable[[Builder, Type, Inner], Expr]


def smaller(g: Builder, type_: Type, depth: int) -> Expr:
    """Something that broadcasts to this type."""
    dtype, shape = type_
    match g.weighted((("constant", 3), ("row", 3 if len(shape) > 1 else 0), ("scalar", 1), ("whole", 4))):
        case "constant":
            return constant(g, dtype)
        case "row":
            axis = g.integer(0, len(shape) - 1)
            return placed(value(g, Type(dtype, (shape[axis],)), depth), axis, len(shape))
        case "scalar":
            return value(g, Type(dtype), depth)
        case _:
            return value(g, type_, depth)


def operators_for(dtype: str) -> list[str]:
    """Those of two operands that give this type, and are defined on all values."""
    names = ("+", "+", "+", "*", "-", "minimum", "maximum", "&", "|", "^")
    return [name for name in names if kind(dtype) in BINARY[name][1]]


def _leaf(g: Builder, type_: Type, inner: Inner) -> Expr:
    return leaf(g, type_)


def _binary(g: Builder, type_: Type, inner: Inner) -> Expr:
    dtype = type_.dtype
    a = inner.value(type_)
    name = g.pick(operators_for(dtype) + ([] if is_float(dtype) else ["//", "%", "//", "%", "<<", ">>"]))
    if name in ("<<", ">>"):
        varies = g.one_in(3)
        return op(
            name,
            a,
            op("&", smaller(g, type_, inner.depth), const(7, dtype)) if varies else const(g.integer(1, 7), dtype),
        )
    if name in ("//", "%"):
        if g.one_in(4):  # Between 1 and 8, and with no undefined lane.
            return op(name, a, op("+", op("&", load(g, type_, plain=True), const(7, dtype)), const(1, dtype)))
        return op(name, a, const(g.pick((2, 4, 16, 32, 3, 7, -4 if kind(dtype) == "i" else 64)), dtype))
    return op(name, *g.shuffled([a, smaller(g, type_, inner.depth)]))


def _unary(g: Builder, type_: Type, inner: Inner) -> Expr:
    return op(g.pick([name for name, (_, kinds) in UNARY.items() if kind(type_.dtype) in kinds]), inner.value(type_))


def condition(g: Builder, shape: tuple[int, ...], inner: Inner) -> Expr:
    """A comparison of values."""
    dtype = any_dtype(g)
    type_ = Type("float32" if dtype in FLOAT8S else dtype, shape)
    return op(g.pick(list(COMPARISONS)), inner.value(type_), smaller(g, type_, inner.depth))


def _cast(g: Builder, type_: Type, inner: Inner) -> Expr:
    if g.one_in(5):
        return converted(g, condition(g, type_.shape, inner), "bool", type_.dtype)
    source = g.pick(("float32", any_dtype(g)))
    return converted(g, inner.value(Type(source, type_.shape)), source, type_.dtype)


def _bitcast(g: Builder, type_: Type, inner: Inner) -> Expr:
    size = numpy_dtype(type_.dtype).itemsize
    alike = [dtype for dtype in NUMBERS if numpy_dtype(dtype).itemsize == size and dtype not in (type_.dtype, *FLOAT8S)]
    return Expr("bitcast", (inner.value(Type(g.pick(alike), type_.shape)),), (type_.dtype,))


def _where(g: Builder, type_: Type, inner: Inner) -> Expr:
    chooser = condition(g, type_.shape, inner) if g.one_in(3) else mask(g, () if g.one_in(5) else type_.shape)
    return op("where", chooser, *g.shuffled([inner.value(type_), smaller(g, type_, inner.depth)]))


def _of(name: str, count: int) -> Producer:
    """A function of so many operands of its own type."""
    return lambda g, type_, inner: op(
        name, inner.value(type_), *(inner.shallow().value(type_) for _ in range(count - 1))
    )


def _clamp(g: Builder, type_: Type, inner: Inner) -> Expr:
    limit = g.pick((2, 1, 3))
    return op("clamp", inner.value(type_), const(g.pick((-limit, 0)), type_.dtype), const(limit, type_.dtype))


def _approximate(g: Builder, type_: Type, inner: Inner) -> Expr:
    name = g.pick([name for name in elementwise.APPROXIMATE if name != "tl.softmax" or len(type_.shape) == 1])
    operands = [inner.value(type_), load(g, type_, plain=True)] if name in elementwise.OF_TWO else []
    return Expr("approximate", tuple(operands or [inner.value(type_)]), (name,))


def _random(g: Builder, type_: Type, inner: Inner) -> Expr:
    return op("randint", g.size(4).expr, tile_of_indices(g, type_.shape).expr)


def _exchange(g: Builder, type_: Type, inner: Inner) -> Expr:
    """An atomic whose result is used."""
    offsets = write_offsets(g, type_.shape)
    if offsets is None:
        return leaf(g, type_)
    swaps = ["xchg", "cas"] if can_update("cas", type_.dtype) else []
    name: str = g.pick([*stores.atomics_for(g, type_.dtype), *swaps])
    operands = [op("offset", pointer(g.buffer(type_.dtype, written=True)), offsets), inner.value(type_)]
    if name == "cas":
        operands.append(index_value(g, type_))
    return g.named(Expr("exchange", tuple(operands), (name,)))


def _with_own_reduction(g: Builder, type_: Type, inner: Inner) -> Expr:
    """Each lane, combined with a reduction of its row."""
    x = var(g.variable(inner.value(type_), type_))
    return op(g.pick(operators_for(type_.dtype)), x, reduced(g, x, type_.dtype, g.integer(0, len(type_.shape) - 1), 1))


def _producers(g: Builder, type_: Type) -> Iterator[tuple[Producer, int]]:
    """Those that can give this type, each with its weight."""
    dtype, shape = type_
    size = math.prod(shape)
    has_room = len(shape) < MAX_RANK and 2 * size <= g.most_elements
    row = math.prod(shape[-1:])
    yield from ((_leaf, 10), (_cast, 7), (_where, 4))
    if len(shape) > 1:
        yield from ((moves.permuted, 4), (moves.broadcast, 2))
    if shape:
        yield from ((moves.reshaped, 3), (moves.split, 1 if has_room else 0), (moves.joined, 1 if row > 1 else 0))
        yield across.gather, 1 if g.has("gather") else 0
    if kind(dtype) == "8":
        return
    yield from (
        (_binary, 16),
        (_unary, 2),
        (across.reduction, (14 if size <= 64 else 5) if across.can_reduce(g, type_) else 0),
    )
    if shape:
        yield from (
            (across.scan, 4 if size <= 16 * g.threads else 1),
            (_with_own_reduction, 3 if len(shape) > 1 else 1),
        )
    if dots.can_dot(g, type_):
        yield dots.dot, 50 if min(shape[-2:]) >= 16 else 6
    if row > 1 and kind(dtype) in "iuf" and size <= 4 * g.threads:
        yield from ((moves.flipped, 1), (across.sort, 1 if row <= 32 else 0))
    if stores.atomics_for(g, dtype):
        yield _exchange, 1
    if not is_float(dtype):
        yield _bitcast, 1
    if kind(dtype) == "f":
        yield from ((_of("fma", 3), 1), (_clamp, 1))
    if dtype == "float32":
        yield from ((_approximate, 4 if size <= 16 * g.threads else 1), (_of(g.pick(("floor", "ceil")), 1), 1))
    if dtype == "uint32":
        yield from ((_of("umulhi", 2), 4), (_random, 4 if size <= 1024 else 0))
    if dtype == "int32" and len(shape) == 1:
        yield across.histogram, 2
    if dtype in ("int32", "float32") and shape and size <= 1024 and g.has("map_elementwise"):
        yield _of("map", 2), 1


def value(g: Builder, type_: Type, depth: int) -> Expr:
    """Now and then it gets a name, by which later values may use it again."""
    with g.choose.part("value"):
        result = g.weighted(_producers(g, type_))(g, type_, Inner(g, value, depth - 1)) if depth > 0 else leaf(g, type_)
    return var(g.variable(result, type_)) if result.op != "var" and g.one_in(6) else result
