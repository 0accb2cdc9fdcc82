"""Expressions of a wanted type. Any function that can give that type may be used, on any operands that it takes."""

import math
from collections.abc import Callable, Iterator

from ...oracles.kernel.dtypes import FLOAT8S, NUMBERS, is_float, kind, numpy_dtype
from ...oracles.kernel.language import Expr, Type, const, var
from ...oracles.kernel.library import collectives, elementwise, products
from ...oracles.kernel.operations import BINARY, COMPARISONS, UNARY
from ...oracles.kernel.rules import can_update
from ...oracles.kernel.shapes import MAX_RANK, with_extent
from . import loads, stores
from .builder import Builder
from .indices import placed, read_offsets, tile_of_indices, write_offsets
from .loads import constant
from .masks import mask
from .spans import cast, op
from .tensors import pointer
from .types import any_dtype, with_axis

Producer = Callable[[Builder, Type, int], Expr]
"""It takes the type, and the depth that its operands may have."""

_TAME = 4  # Every float type holds the integers up to here.


def load(g: Builder, type_: Type, *, plain: bool = False, small: bool = False) -> Expr:
    return loads.load(g, type_, lambda: _indices(g, type_), plain=plain, small=small)


def _indices(g: Builder, type_: Type) -> Expr:
    x = tile_of_indices(g, type_.shape).expr if type_.shape else g.pick([*g.counters, g.size(4)]).expr
    return converted(g, x, "int32", type_.dtype)


def _clamped(x: Expr, dtype: str) -> Expr:
    if kind(dtype) not in "iuf":
        return x
    below = op("minimum", x, const(_TAME, dtype))
    return below if kind(dtype) == "u" else op("maximum", below, const(-_TAME, dtype))


def converted(g: Builder, x: Expr, source: str, target: str) -> Expr:
    """A value that may not fit a narrow float is most often clamped first, or few of its lanes could be compared."""
    if source == target:
        return x
    is_narrow = is_float(target) and numpy_dtype(target).itemsize < 4
    if is_narrow and x.op not in ("load", "read", "where") and not g.one_in(4):
        x = _clamped(x, source)
    if any(
        one in FLOAT8S and other not in elementwise.BESIDE_FLOAT8 for one, other in ((source, target), (target, source))
    ):
        x, source = cast(x, "float32"), "float32"
    if source == "float32" and target in ("float16", "bfloat16") and g.one_in(8):
        return Expr("cast", (x,), (target, "rtz"))
    return cast(x, target)


def _fitted(g: Builder, x: Expr, have: Type, shape: tuple[int, ...]) -> Expr | None:
    """In another shape, if one step leads there."""
    if have.shape == shape:
        return x
    if sorted(have.shape) == sorted(shape):
        axes = list(range(len(shape)))
        order = [axes.pop([have.shape[axis] for axis in axes].index(extent)) for extent in shape]
        return op("trans", x) if len(shape) == 2 else Expr("permute", (x,), tuple(order))
    if have.shape and shape and math.prod(have.shape) == math.prod(shape):
        return Expr("reshape", (x,), shape)
    for axis in g.shuffled(range(len(have.shape))):
        if with_extent(have.shape, axis) == shape and kind(have.dtype) != "8":
            return _reduced(g, x, have.dtype, axis)
    for axis in g.shuffled(range(len(shape))):
        if with_extent(shape, axis) == have.shape and have.shape:
            return Expr("broadcast", (Expr("expand", (x,), (axis,)),), shape)
    return None


def reused(g: Builder, type_: Type) -> Expr | None:
    """A value with several uses needs several layouts."""
    names = list(g.names.items())
    for _ in range(min(3, len(names))):
        name, have = g.pick(names)
        if fitted := _fitted(g, var(name), have, type_.shape):
            return converted(g, fitted, have.dtype, type_.dtype)
    return None


def _leaf(g: Builder, type_: Type, depth: int = 0) -> Expr:
    if g.names and g.one_in(3) and (variable := reused(g, type_)):
        return variable
    if g.one_in(8 if g.has_matrices else 4):
        return _indices(g, type_)
    return load(g, type_, plain=g.one_in(2) or (g.has_matrices and not g.one_in(3)))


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


def _binary(g: Builder, type_: Type, depth: int) -> Expr:
    dtype = type_.dtype
    a = value(g, type_, depth)
    name = g.pick(operators_for(dtype) + ([] if is_float(dtype) else ["//", "%", "//", "%", "<<", ">>"]))
    if name in ("<<", ">>"):
        varies = g.one_in(3)
        return op(
            name, a, op("&", smaller(g, type_, depth), const(7, dtype)) if varies else const(g.integer(1, 7), dtype)
        )
    if name in ("//", "%"):
        if g.one_in(4):  # Between 1 and 8, and with no undefined lane.
            return op(name, a, op("+", op("&", load(g, type_, plain=True), const(7, dtype)), const(1, dtype)))
        return op(name, a, const(g.pick((2, 4, 16, 32, 3, 7, -4 if kind(dtype) == "i" else 64)), dtype))
    return op(name, *g.shuffled([a, smaller(g, type_, depth)]))


def _unary(g: Builder, type_: Type, depth: int) -> Expr:
    return op(
        g.pick([name for name, (_, kinds) in UNARY.items() if kind(type_.dtype) in kinds]), value(g, type_, depth)
    )


def condition(g: Builder, shape: tuple[int, ...], depth: int) -> Expr:
    """A comparison of values."""
    dtype = any_dtype(g)
    type_ = Type("float32" if dtype in FLOAT8S else dtype, shape)
    return op(g.pick(list(COMPARISONS)), value(g, type_, depth), smaller(g, type_, depth))


def _cast(g: Builder, type_: Type, depth: int) -> Expr:
    if g.one_in(5):
        return converted(g, condition(g, type_.shape, depth), "bool", type_.dtype)
    source = g.pick(("float32", any_dtype(g)))
    return converted(g, value(g, Type(source, type_.shape), depth), source, type_.dtype)


def _bitcast(g: Builder, type_: Type, depth: int) -> Expr:
    size = numpy_dtype(type_.dtype).itemsize
    alike = [dtype for dtype in NUMBERS if numpy_dtype(dtype).itemsize == size and dtype not in (type_.dtype, *FLOAT8S)]
    return Expr("bitcast", (value(g, Type(g.pick(alike), type_.shape), depth),), (type_.dtype,))


def _where(g: Builder, type_: Type, depth: int) -> Expr:
    chooser = condition(g, type_.shape, depth) if g.one_in(3) else mask(g, () if g.one_in(5) else type_.shape)
    return op("where", chooser, *g.shuffled([value(g, type_, depth), smaller(g, type_, depth)]))


def _of(name: str, count: int) -> Producer:
    """A function of so many operands of its own type."""
    return lambda g, type_, depth: op(name, *(value(g, type_, depth if not each else 0) for each in range(count)))


def _clamp(g: Builder, type_: Type, depth: int) -> Expr:
    limit = g.pick((2, 1, 3))
    return op("clamp", value(g, type_, depth), const(g.pick((-limit, 0)), type_.dtype), const(limit, type_.dtype))


def _approximate(g: Builder, type_: Type, depth: int) -> Expr:
    name = g.pick([name for name in elementwise.APPROXIMATE if name != "tl.softmax" or len(type_.shape) == 1])
    operands = [value(g, type_, depth), load(g, type_, plain=True)] if name in elementwise.OF_TWO else []
    return Expr("approximate", tuple(operands or [value(g, type_, depth)]), (name,))


def _random(g: Builder, type_: Type, depth: int) -> Expr:
    return op("randint", g.size(4).expr, tile_of_indices(g, type_.shape).expr)


def _exchange(g: Builder, type_: Type, depth: int) -> Expr:
    """An atomic whose result is used."""
    offsets = write_offsets(g, type_.shape)
    if offsets is None:
        return _leaf(g, type_)
    swaps = ["xchg", "cas"] if can_update("cas", type_.dtype) else []
    name: str = g.pick([*stores.atomics_for(g, type_.dtype), *swaps])
    operands = [op("offset", pointer(g.buffer(type_.dtype, written=True)), offsets), value(g, type_, depth)]
    if name == "cas":
        operands.append(_indices(g, type_))
    return g.named(Expr("exchange", tuple(operands), (name,)))


def _combiner(g: Builder, dtype: str) -> str:
    return g.pick([name for name, (_, kinds, _) in collectives.COMBINERS.items() if kind(dtype) in kinds])


def _reduced(g: Builder, x: Expr, dtype: str, axis: int | str, *keeps: int) -> Expr:
    if dtype not in collectives.WIDE or g.one_in(8):
        return Expr("reduce", (x,), (_combiner(g, dtype), axis, *keeps))
    names = ["sum", "sum", "sum", "max", "min"]
    if not is_float(dtype):
        names += ["xor_sum", "reduce_or"] if g.has("reduce_or") else ["xor_sum"]
    return Expr(g.pick(names), (x,), (axis, *keeps))


def _operand_to_sum(g: Builder, type_: Type, depth: int) -> Expr:
    return value(g, type_, depth) if depth and g.one_in(2) else load(g, type_, plain=True, small=g.one_in(2))


def can_reduce(g: Builder, type_: Type) -> bool:
    has_room = len(type_.shape) < MAX_RANK and 2 * math.prod(type_.shape) <= g.most_elements
    return has_room and kind(type_.dtype) != "8"


def reduction(g: Builder, type_: Type, depth: int) -> Expr:
    dtype, shape = type_
    axis = g.integer(0, len(shape)) if g.one_in(2) else len(shape)
    larger = with_axis(g, shape, axis)
    if not shape and g.one_in(4):
        return _reduced(g, _operand_to_sum(g, Type(dtype, with_axis(g, larger, 0)), depth), dtype, collectives.ALL)
    if dtype == "int32" and g.one_in(3):
        compared = Type(g.pick(("float32", "int32", "float16", "int8", "int64")), larger)
        return Expr(g.pick(("argmax", "argmin")), (_operand_to_sum(g, compared, depth),), (axis,))
    return _reduced(g, _operand_to_sum(g, Type(dtype, larger), depth), dtype, axis)


def _with_own_reduction(g: Builder, type_: Type, depth: int) -> Expr:
    """Each lane, combined with a reduction of its row."""
    x = var(g.variable(value(g, type_, depth), type_))
    return op(g.pick(operators_for(type_.dtype)), x, _reduced(g, x, type_.dtype, g.integer(0, len(type_.shape) - 1), 1))


def _scan(g: Builder, type_: Type, depth: int) -> Expr:
    dtype, shape = type_
    where = (g.integer(0, len(shape) - 1), g.integer(0, 1))
    x = value(g, type_, depth)
    if dtype in ("uint32", "uint64") and not g.one_in(3):
        return Expr("cumprod", (x,), where) if g.one_in(2) else Expr("recurrence", (x, _leaf(g, type_)), where)
    if dtype in collectives.WIDE and not g.one_in(4):
        return Expr("cumsum", (x,), where)
    return Expr("scan", (x,), (_combiner(g, dtype), *where))


def _sorted(g: Builder, type_: Type, depth: int) -> Expr:
    dtype, shape = type_
    if g.has("topk") and g.one_in(2):
        return Expr("topk", (value(g, Type(dtype, (*shape[:-1], 2 * shape[-1])), depth),), (shape[-1],))
    return Expr("sort", (value(g, type_, depth),), (g.integer(0, 1),))


def _below(g: Builder, shape: tuple[int, ...], limit: int) -> Expr:
    """Indices under a power of two, with no undefined lane."""
    type_ = Type("int32", shape)
    return op("&", _indices(g, type_) if g.one_in(2) else load(g, type_, plain=True), limit - 1)


def _histogram(g: Builder, type_: Type, depth: int) -> Expr:
    counted = (g.pick(g.extents),)
    guard = [Expr("broadcast", (mask(g, counted),), counted)] if g.has("histogram.mask") and g.one_in(3) else []
    return Expr("histogram", (_below(g, counted, type_.shape[0]), *guard), type_.shape)


def _gather(g: Builder, type_: Type, depth: int) -> Expr:
    dtype, shape = type_
    axis = g.integer(0, len(shape) - 1)
    source = shape if g.one_in(2) else with_axis(g, with_extent(shape, axis), axis)
    return Expr("gather", (value(g, Type(dtype, source), depth), _below(g, shape, source[axis])), (axis,))


def _permuted(g: Builder, type_: Type, depth: int) -> Expr:
    dtype, shape = type_
    if len(shape) == 2:
        return op("trans", value(g, Type(dtype, shape[::-1]), depth))
    order = g.shuffled(range(len(shape)))
    source = tuple(shape[order.index(axis)] for axis in range(len(shape)))
    return Expr("permute", (value(g, Type(dtype, source), depth),), tuple(order))


def _broadcast(g: Builder, type_: Type, depth: int) -> Expr:
    dtype, shape = type_
    axis = g.integer(0, len(shape) - 1)
    return Expr(
        "broadcast", (Expr("expand", (value(g, Type(dtype, with_extent(shape, axis)), depth),), (axis,)),), shape
    )


def _reshaped(g: Builder, type_: Type, depth: int) -> Expr:
    left = math.prod(type_.shape)
    source = []
    for _ in range(g.pick((1, 0, 2, 1))):
        source.append(min(left, g.pick((*g.extents, 2, 4))))
        left //= source[-1]
    return Expr("reshape", (value(g, Type(type_.dtype, (*source, left)), depth),), type_.shape)


def _flipped(g: Builder, type_: Type, depth: int) -> Expr:
    return Expr("flip", (value(g, type_, depth),), (len(type_.shape) - 1,))


def _split(g: Builder, type_: Type, depth: int) -> Expr:
    """From pairs that are loaded so, or that are the halves of a row."""
    dtype, shape = type_
    if g.one_in(2):
        pairs = value(g, Type(dtype, (*shape, 2)), depth)
    else:
        whole = value(g, Type(dtype, (*shape[:-1], 2 * shape[-1])), depth)
        rank = len(shape)
        halves = Expr("reshape", (whole,), (*shape[:-1], 2, shape[-1]))
        pairs = Expr("permute", (halves,), (*range(rank - 1), rank, rank - 1))
    return Expr("split", (pairs,), (g.integer(0, 1),))


def _joined(g: Builder, type_: Type, depth: int) -> Expr:
    dtype, shape = type_
    axis = len(shape) - 1
    half = Type(dtype, with_extent(shape, axis, shape[axis] // 2))
    if shape[axis] == 2 and axis:
        return _of("join", 2)(g, Type(dtype, shape[:-1]), depth)
    halves = (value(g, half, depth), _leaf(g, half))
    return Expr("cat", halves, (axis,)) if g.has("cat.dim") and g.one_in(2) else Expr("interleave", halves)


def _factor_types(g: Builder, dtype: str) -> list[str]:
    """Those whose product may have this type."""
    names = ["float16"] * 6 + ["bfloat16"] * 2 + ["float32"] * 2 + ["int8"]
    names += [name for name in FLOAT8S if g.has(name)] + (["float64"] if g.has("dot.float64") else [])
    return [name for name in names if dtype in products.SUMS[name]]


def _widest(shape: tuple[int, ...]) -> int:
    """The elements of a product's larger factor, for each step of its depth."""
    return math.prod(shape[:-2]) * max(shape[-2:])


def can_dot(g: Builder, type_: Type) -> bool:
    """The factors, which are at least so deep, must not be far larger than a tile may be."""
    if len(type_.shape) < 2 or min(type_.shape[-2:]) < (1 if g.has("dot.small") else 16):
        return False
    return 32 * _widest(type_.shape) <= 2 * g.most_elements and bool(_factor_types(g, type_.dtype))


def _factor(g: Builder, type_: Type, depth: int) -> Expr:
    match g.weighted((("load", 8), ("transposed", 2), ("converted", 1), ("any", 5 if depth else 2))):
        case "load":
            return load(g, type_, plain=True, small=True)
        case "transposed" if len(type_.shape) == 2:
            return op("trans", load(g, Type(type_.dtype, type_.shape[::-1]), plain=True, small=True))
        case "converted":
            source = any_dtype(g)
            return converted(g, load(g, Type(source, type_.shape), plain=True, small=True), source, type_.dtype)
        case _:
            source = "float32" if is_float(type_.dtype) and g.one_in(2) else type_.dtype
            return converted(g, value(g, Type(source, type_.shape), depth), source, type_.dtype)


def _depth_of_product(g: Builder, shape: tuple[int, ...], least: int) -> int:
    return max(least, min(g.pick(g.extents), g.most_elements // _widest(shape)))


def _scaled_dot(g: Builder, type_: Type, depth: int, addend: list[Expr]) -> Expr:
    rows, columns = type_.shape
    inner = _depth_of_product(g, type_.shape, 2 * products.SCALED_RUN)
    dtypes = [g.pick([name for name in products.FORMATS if name not in FLOAT8S or g.has(name)]) for _ in "ab"]
    if set(dtypes) == {"float16", "bfloat16"}:
        dtypes[0] = "uint8"
    scaled = "".join(name for name, dtype in zip("ab", dtypes, strict=True) if numpy_dtype(dtype).itemsize == 1) or "a"
    a_depth, b_depth = (inner // 2 if dtype == "uint8" else inner for dtype in dtypes)
    a = load(g, Type(dtypes[0], (rows, a_depth)), plain=True, small=True)
    b = load(g, Type(dtypes[1], (b_depth, columns)), plain=True, small=True)
    scales = []
    for name in scaled:
        shape = (rows if name == "a" else columns, inner // products.SCALED_RUN)
        scales.append(Expr("load", (read_offsets(g, shape, plain=True),), (g.numbers_between(127, 128, "uint8"),)))
    return Expr("dot_scaled", (a, b, *scales, *addend), (*(products.FORMATS[dtype] for dtype in dtypes), scaled))


def dot(g: Builder, type_: Type, depth: int, addend: Expr | None = None) -> Expr:
    *batch, rows, columns = type_.shape
    addends = [addend] if addend else [_leaf(g, type_)] if g.one_in(8) else []
    can_scale = type_.dtype == "float32" and not batch and min(rows, columns) >= 32 and g.has("dot_scaled.fast_math")
    if can_scale and _widest(type_.shape) <= 128 and g.one_in(12):
        return _scaled_dot(g, type_, depth, addends)
    dtype = g.pick(_factor_types(g, type_.dtype))
    inner = _depth_of_product(g, type_.shape, products.least_depth(dtype))
    if dtype in ("float32", "float64") and math.prod(type_.shape) > 8 * g.threads:
        inner = products.least_depth(dtype)  # It may become one instruction for each product.
    a = _factor(g, Type(dtype, (*batch, rows, inner)), depth)
    b = _factor(g, Type(dtype, (*batch, inner, columns)), depth if g.one_in(2) else 0)
    attributes = [type_.dtype]
    if dtype == "float32" and g.one_in(2):
        attributes.append(g.pick([name for name in products.PRECISIONS if name == "ieee" or g.has(name)]))
    return Expr("dot", (a, b, *addends), tuple(attributes))


def _producers(g: Builder, type_: Type) -> Iterator[tuple[Producer, int]]:
    """Those that can give this type, each with its weight."""
    dtype, shape = type_
    size = math.prod(shape)
    has_room = len(shape) < MAX_RANK and 2 * size <= g.most_elements
    row = math.prod(shape[-1:])
    yield from ((_leaf, 10), (_cast, 7), (_where, 4))
    if len(shape) > 1:
        yield from ((_permuted, 4), (_broadcast, 2))
    if shape:
        yield from ((_reshaped, 3), (_split, 1 if has_room else 0), (_joined, 1 if row > 1 else 0))
        yield _gather, 1 if g.has("gather") else 0
    if kind(dtype) == "8":
        return
    yield from ((_binary, 16), (_unary, 2), (reduction, (14 if size <= 64 else 5) if can_reduce(g, type_) else 0))
    if shape:
        yield from ((_scan, 4 if size <= 16 * g.threads else 1), (_with_own_reduction, 3 if len(shape) > 1 else 1))
    if can_dot(g, type_):
        yield dot, 50 if min(shape[-2:]) >= 16 else 6
    if row > 1 and kind(dtype) in "iuf" and size <= 4 * g.threads:
        yield from ((_flipped, 1), (_sorted, 1 if row <= 32 else 0))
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
        yield _histogram, 2
    if dtype in ("int32", "float32") and shape and size <= 1024 and g.has("map_elementwise"):
        yield _of("map", 2), 1


def value(g: Builder, type_: Type, depth: int) -> Expr:
    """Now and then it gets a name, by which later values may use it again."""
    result = g.weighted(_producers(g, type_))(g, type_, depth - 1) if depth > 0 else _leaf(g, type_)
    return var(g.variable(result, type_)) if result.op != "var" and g.one_in(6) else result
