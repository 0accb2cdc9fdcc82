"""Nodes that follow no pattern: inexact operators, and the moves of `graph_cases`."""

import numpy as np

from ..graphs import moves_for
from ..graphs.builder import Value
from ..graphs.layout import any_axis
from .activations import activation
from .composer import Composer, Pattern
from .convolutions import IMAGES, batch_normalized, convolved, pooled
from .family import REALS, family
from .grids import draw_grid
from .normalization import normalized
from .products import projected


def _function(g: Composer, x: Value) -> Value:
    op = g.pick(("Tanh", "Exp", "Erf", "Gelu", "Sqrt", "Log", "Reciprocal", "Pow"))
    if op in ("Sqrt", "Log", "Reciprocal"):
        x = _positive(g, x)
    return g.add(op, x, g.number(x, g.pick((2, 3)))) if op == "Pow" else g.add(op, x)


def _positive(g: Composer, x: Value) -> Value:
    return g.either("Add", g.add("Abs", x), g.number(x, 0.75))


def _arithmetic(g: Composer, x: Value) -> Value:
    op = g.pick(("Add", "Mul", "Sub", "Div", "Max", "Sum"))
    other = g.along(x, g.integer(0, x.rank - 1)) if g.one_in(3) else g.like(x)
    return g.add(op, x, _positive(g, other)) if op == "Div" else g.either(op, x, other)


def _over_an_axis(g: Composer, x: Value) -> Value:
    op = g.pick(("Softmax", "LogSoftmax", "ReduceMean", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare"))
    axis, _ = any_axis(g, x)
    return g.add(op, x, axes=[axis], keepdims=g.pick((None, 0))) if op.startswith("Reduce") else g.add(op, x, axis=axis)


def _normalization(g: Composer, x: Value) -> Value:
    if x.rank < 3 or not x.static(1) or g.one_in(3):
        return normalized(g, x)
    if g.one_in(2):
        return batch_normalized(g, x)
    scale, bias = (g.parameter([x.least(1)], x.dtype) for _ in range(2))
    return g.add("InstanceNormalization", x, scale, bias, epsilon=g.pick((None, 0.25)))


def _rounded(g: Composer, x: Value) -> Value:
    if x.dtype == "float32" and not g.one_in(3):
        return draw_grid(g).rounded(g, x)
    return g.cast(x, g.pick([dtype for dtype in ("float32", "float16", "float64") if dtype != x.dtype]))


def _to_reals(g: Composer, x: Value) -> Value:
    return g.add("Mul", g.cast(x, "float32"), g.constant(np.float32(0.1)))


_OF_REALS: tuple[Pattern, ...] = (activation, _function, _arithmetic, _arithmetic, _over_an_axis, _rounded)
_OF_FEATURES: tuple[Pattern, ...] = (projected, _normalization)
_OF_IMAGES: tuple[Pattern, ...] = (convolved, pooled)


def step(g: Composer) -> None:
    """At least one more node. It mostly builds on the last result, and otherwise starts a branch."""
    x = g.pick(g.pool) if g.one_in(5) else g.pool[-1]
    if x.rank == 0 or g.one_in(3):
        g.attempt(g.pick(moves_for(x)), x)
    elif x.dtype.startswith("float"):
        options = list(_OF_REALS)
        if REALS.fits(x):
            options += _OF_FEATURES
        if IMAGES.fits(x):
            options += _OF_IMAGES
        g.compose(g.pick(options), x)
    else:
        g.compose(_to_reals, x)


@family("", "", weight=10)
def free(g: Composer, x: Value) -> None:
    for _ in range(g.integer(2, 5)):
        step(g)
