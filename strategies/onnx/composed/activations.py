"""Activations that exporters spell out, and the biases before them."""

import math

import numpy as np

from ..graphs.builder import Value
from .composer import Composer
from .family import family, since


def _same(g: Composer, x: Value) -> Value:
    """`x` where the pattern uses it again. A near miss uses another value."""
    return g.data(x.shapes, x.dtype) if g.misses() else x


def _biased(g: Composer, x: Value) -> Value:
    return g.either("Add", x, g.along(x))


def activation(g: Composer, x: Value) -> Value:
    """One of those that a product or a convolution can take in. A near miss is one that neither can."""
    op = g.usually(g.pick(("Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid")), "Erf", "Abs")
    if op == "Clip":
        low, high = (g.pick(bounds) for bounds in ((0, -1, 0.5, None), (6, 1, -0.5, None)))
        return g.add(op, x, *(None if bound is None else g.stored(np.array(bound, x.dtype)) for bound in (low, high)))
    attributes = {name: g.pick((None, 0.25, -0.5, 1.5)) for name in ("alpha", "beta") if g.has(op, name)}
    return g.add(op, x, **attributes)


def _gated(g: Composer, x: Value, curve: Value) -> Value:
    """`0.5 * x * (1 + curve)`, in each order of multiplication."""
    gate = g.either("Add", curve, g.about(x, 1))
    half = g.about(x, 0.5)
    x = _same(g, x)
    first, second, third = g.usually(g.pick(((x, half, gate), (x, gate, half))), (gate, half, x))
    return g.either("Mul", g.either("Mul", first, second), third)


@family("GeluFusionL1 GeluFusionL2", "Div Erf Mul", weight=2)
def gelu(g: Composer, x: Value) -> Value:
    if g.misses():
        return _gated(g, x, g.add("Erf", g.either("Mul", x, g.about(x, math.sqrt(0.5)))))
    return _gated(g, x, g.add("Erf", g.ordered("Div", x, g.about(x, math.sqrt(2)))))


@family("FastGeluFusion", "Tanh Pow Mul", weight=2)
def tanh_gelu(g: Composer, x: Value) -> Value:
    """The approximation by tanh, with its cubic as a power or factored."""
    slope = g.about(x, math.sqrt(2 / math.pi))
    if g.one_in(2):
        cube = g.either("Mul", g.add("Pow", x, g.number(x, g.usually(3, 2, 1))), g.about(x, 0.044715))
        inner = g.either("Mul", g.either("Add", _same(g, x), cube), slope)
    else:
        square = g.either("Mul", g.either("Mul", x, g.about(x, 0.044715)), _same(g, x))
        inner = g.either("Mul", g.either("Add", square, g.about(x, 1)), g.either("Mul", _same(g, x), slope))
    y = _gated(g, x, g.add("Tanh", inner))
    return y if g.one_in(3) else _biased(g, y)  # The matcher leaves a graph's output alone.


@family("BiasGeluFusion", "Add Gelu", weight=2)
def bias_gelu(g: Composer, x: Value) -> Value | None:
    x = _biased(g, x)
    if g.opset >= 20 and not g.one_in(3):
        return g.add("Gelu", x, approximate=g.pick((None, "tanh", "none")))
    return g.pick((gelu, gelu, tanh_gelu))(g, x)


@family("QuickGeluFusion", "Sigmoid Mul")
def quick_gelu(g: Composer, x: Value) -> Value:
    scaled = x if g.one_in(3) else g.either("Mul", x, g.number(x, g.pick((1.702, 1, -0.5, 3))))
    return g.either("Mul", _same(g, x), g.add("Sigmoid", scaled))


@family("SwiGluFusion", "Sigmoid Mul")
def swiglu(g: Composer, x: Value) -> Value:
    other = g.along(x) if g.misses() else g.like(x)
    return g.either("Mul", g.either("Mul", _same(g, x), g.add("Sigmoid", x)), other)


@family("BiasDropoutFusion EliminateDropout", "Dropout", opsets=since(12))
def bias_dropout(g: Composer, x: Value) -> Value:
    """In training the ratio is 0, so that nothing is random."""
    training = g.pick((None, False, True))
    ratio = g.stored(np.array(0 if training else g.pick((0.5, 0)), np.float32)) if training or g.one_in(2) else None
    mode = None if training is None else g.stored(np.array(training))
    y = g.add_many("Dropout", g.usually(1, 2), _biased(g, x), ratio, mode)[0]
    return g.either("Add", y, g.like(y))


@family("BiasSoftmaxFusion", "Add Softmax")
def bias_softmax(g: Composer, x: Value) -> Value:
    """The bias broadcasts over the inner or the outer axes of the batch."""
    cut = g.integer(0, x.rank - 1)
    units = g.pick((range(cut), range(cut, x.rank - 1)))
    shapes = [[1 if axis in units else extent for axis, extent in enumerate(shape)] for shape in x.shapes]
    axis = g.pick((-1, None, g.integer(0, x.rank - 1)))
    return g.add(g.usually("Softmax", "LogSoftmax"), g.either("Add", x, g.data(shapes, x.dtype)), axis=axis)
