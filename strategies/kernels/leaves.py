"""Values that need no other to be drawn first: loads, indices, and the variables in scope, converted to fit."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ...oracles.kernel.dtypes import FLOAT8S, is_float, kind, numpy_dtype
from ...oracles.kernel.language import Expr, Type, const, var
from ...oracles.kernel.library import collectives, elementwise
from ...oracles.kernel.shapes import with_extent
from . import loads
from .builder import Builder
from .indices import tile_of_indices
from .spans import cast, op

_TAME = 4  # Every float type holds the integers up to here.


class Inner(NamedTuple):
    """How a function draws its operands, which may be any value of at most `depth` more functions."""

    g: Builder
    draw: Callable[[Builder, Type, int], Expr]
    depth: int

    def value(self, type_: Type) -> Expr:
        return self.draw(self.g, type_, self.depth)

    def shallow(self) -> "Inner":
        return self._replace(depth=0)


def load(g: Builder, type_: Type, *, plain: bool = False, small: bool = False) -> Expr:
    return loads.load(g, type_, lambda: index_value(g, type_), plain=plain, small=small)


def index_value(g: Builder, type_: Type) -> Expr:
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


def any_combiner(g: Builder, dtype: str) -> str:
    return g.pick([name for name, (_, kinds, _) in collectives.COMBINERS.items() if kind(dtype) in kinds])


def reduced(g: Builder, x: Expr, dtype: str, axis: int | str, *keeps: int) -> Expr:
    if dtype not in collectives.WIDE or g.one_in(8):
        return Expr("reduce", (x,), (any_combiner(g, dtype), axis, *keeps))
    names = ["sum", "sum", "sum", "max", "min"]
    if not is_float(dtype):
        names += ["xor_sum", "reduce_or"] if g.has("reduce_or") else ["xor_sum"]
    return Expr(g.pick(names), (x,), (axis, *keeps))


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
            return reduced(g, x, have.dtype, axis)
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


def leaf(g: Builder, type_: Type) -> Expr:
    if g.names and g.one_in(3) and (variable := reused(g, type_)):
        return variable
    if g.one_in(8 if g.has_matrices else 4):
        return index_value(g, type_)
    return load(g, type_, plain=g.one_in(2) or (g.has_matrices and not g.one_in(3)))
