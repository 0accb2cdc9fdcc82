"""Expressions of a wanted type."""

import math

import numpy as np

from ...oracles.kernel.language import FLOATS, INTEGERS, Expr, Type, const, var
from ...oracles.kernel.operations import COMPARISONS
from ..integers import boundary
from .builder import Builder, cast, op
from .indices import read_offsets, tile_of_indices
from .masks import mask

DTYPES = ("int32",) * 8 + ("float32",) * 6 + INTEGERS + FLOATS
REDUCIBLE = ("int32", "float32", "int32", "float32", "int64", "uint32", "float64")
_MOST_ELEMENTS = 2048


def constant(g: Builder, dtype: str, shape: tuple[int, ...] = ()) -> Expr:
    if dtype in FLOATS:
        return const(g.pick((1, 2, 0, -1, 0.5, 3, -0.25)), dtype, shape)
    info = np.iinfo(dtype)
    value = boundary(g.choose, info.min, info.max) if g.one_in(6) else g.pick((1, 2, 0, 3, 7, 16, -1, -4))
    return const(max(value, info.min), dtype, shape)


def load(g: Builder, dtype: str, shape: tuple[int, ...], *, plain: bool = False, depth: int = 0) -> Expr:
    """`plain` offsets are dense, and a plain load has no undefined lanes."""
    args = [read_offsets(g, shape, plain=plain)]
    if g.one_in(4 if plain else 2):
        args.append(mask(g, shape))
        style = g.integer(1 if plain else 0, 4)
        if style:
            args.append(constant(g, dtype) if style < 3 or plain else value(g, dtype, shape, depth=0, loads=depth > 0))
    return Expr("load", tuple(args), (g.buffer(dtype),))


def _leaf(g: Builder, dtype: str, shape: tuple[int, ...], loads: bool, depth: int) -> Expr:
    names = [name for name, type_ in g.names.items() if type_ == Type(dtype, shape)]
    style = g.pick(("load",) * 3 * loads + ("index",) * 2 + ("name",) * 3 * bool(names))
    if style == "name":
        return var(g.pick(names))
    if style == "load":
        return load(g, dtype, shape, plain=g.one_in(3), depth=depth)
    x = tile_of_indices(g, shape).expr if shape else g.pick([*g.counters, g.size(4)]).expr
    return x if dtype == "int32" else cast(x, dtype)


def _smaller(g: Builder, dtype: str, shape: tuple[int, ...], depth: int) -> Expr:
    """Something that broadcasts to `shape`."""
    style = g.integer(0, 4)
    if style < 2:
        return constant(g, dtype)
    if style == 2 and len(shape) == 2:
        axis = g.integer(0, 1)
        return Expr("expand", (value(g, dtype, (shape[axis],), depth),), (1 - axis,))
    return value(g, dtype, shape if style > 2 else (), depth)


def _binary(g: Builder, dtype: str, shape: tuple[int, ...], depth: int) -> Expr:
    a = value(g, dtype, shape, depth)
    name = g.pick(
        ("+", "*", "-", "minimum", "maximum")
        + ("//", "%", "//", "%", "&", "|", "^", "<<", ">>") * (dtype not in FLOATS)
    )
    if name in ("<<", ">>"):
        amount = (
            op("&", _smaller(g, dtype, shape, depth), const(7, dtype)) if g.one_in(3) else const(g.integer(1, 7), dtype)
        )
        return op(name, a, amount)
    if name in ("//", "%"):
        if g.one_in(4):  # Between 1 and 8, and with no undefined lane.
            varying = load(g, dtype, shape, plain=True)
            return op(name, a, op("+", op("&", varying, const(7, dtype)), const(1, dtype)))
        return op(name, a, const(g.pick((2, 4, 16, 32, 3, 7, -4 if dtype.startswith("i") else 64)), dtype))
    return op(name, *g.shuffled([a, _smaller(g, dtype, shape, depth)]))


def reduction(g: Builder, dtype: str, shape: tuple[int, ...], depth: int, names: tuple[str, ...] = ()) -> Expr:
    """A tile with one axis more than `shape`, reduced along it."""
    length = min(g.pick((32, 64, 128, 256, 256, 16, 4, 2)), _MOST_ELEMENTS // math.prod(shape))
    axis = len(shape) - g.one_in(3) * len(shape)
    larger = (*shape[:axis], length, *shape[axis:])
    name = g.pick(
        names
        or ("sum", "sum", "max", "min")
        + ("xor_sum",) * (dtype not in FLOATS)
        + ("argmax", "argmin") * (dtype == "int32")
    )
    inner = g.pick(REDUCIBLE) if name.startswith("arg") else dtype
    return Expr(
        name,
        (value(g, inner, larger, depth) if depth and g.one_in(2) else load(g, inner, larger, plain=True),),
        (axis,),
    )


def dot(g: Builder, dtype: str, shape: tuple[int, ...]) -> Expr:
    inner = g.pick(("float16", "float16", "float32")) if dtype == "float32" else "int8"
    depth = 32 if inner == "int8" else g.pick((16, 32))

    def operand(rows: int, columns: int) -> Expr:
        if g.one_in(4):
            return op("trans", load(g, inner, (columns, rows), plain=True))
        return load(g, inner, (rows, columns), plain=True)

    return op("dot", operand(shape[0], depth), operand(depth, shape[1]))


def can_dot(dtype: str, shape: tuple[int, ...]) -> bool:
    return dtype in ("float32", "int32") and len(shape) == 2 and min(shape) >= 16 and max(shape) <= 32


def value(g: Builder, dtype: str, shape: tuple[int, ...], depth: int, *, loads: bool = True) -> Expr:
    styles = ["leaf"] * 3 + ["binary"] * 5 + ["cast", "cast", "where", "unary"]
    if dtype in REDUCIBLE:
        styles += ["reduce"] * 2 * (len(shape) < 2 and math.prod(shape) <= 64) + ["scan"] * 2 * bool(shape)
    styles += (
        ["trans", "broadcast"] * (len(shape) == 2)
        + ["reshape"] * (math.prod(shape) >= 4)
        + ["dot"] * 4 * can_dot(dtype, shape)
    )
    depth -= 1
    match g.pick(styles) if depth >= 0 else "leaf":
        case "binary":
            return _binary(g, dtype, shape, depth)
        case "cast":
            source = g.pick(DTYPES)
            if g.one_in(4):
                return cast(
                    op(g.pick(list(COMPARISONS)), value(g, source, shape, depth), _smaller(g, source, shape, depth)),
                    dtype,
                )
            return cast(value(g, source, shape, depth), dtype)
        case "where":
            return op(
                "where", mask(g, shape), *g.shuffled([value(g, dtype, shape, depth), _smaller(g, dtype, shape, depth)])
            )
        case "unary":
            names = {"f": ("neg", "abs"), "i": ("neg", "abs", "not"), "u": ("not",)}[dtype[0]]
            return op(g.pick(names), value(g, dtype, shape, depth))
        case "reduce":
            return reduction(g, dtype, shape, depth)
        case "scan":
            return Expr("cumsum", (value(g, dtype, shape, depth),), (g.integer(0, len(shape) - 1), g.integer(0, 1)))
        case "trans":
            return op("trans", value(g, dtype, shape[::-1], depth))
        case "broadcast":
            axis = g.integer(0, 1)
            return Expr("broadcast", (Expr("expand", (value(g, dtype, (shape[axis],), depth),), (1 - axis,)),), shape)
        case "reshape":
            size, rows = math.prod(shape), g.pick((2, 4))
            return Expr(
                "reshape", (value(g, dtype, (size,) if len(shape) == 2 else (rows, size // rows), depth),), shape
            )
        case "dot":
            return dot(g, dtype, shape)
        case _:
            return _leaf(g, dtype, shape, loads, depth + 1)
