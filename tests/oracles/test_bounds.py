"""The bounds on a graph's values hold its result in exact arithmetic, and are narrow enough to be of use."""

import decimal
import itertools
from fractions import Fraction

import numpy as np
import onnx.parser
import pytest

from fencepost.oracles.tensor.onnx import ONNX
from fencepost.oracles.tensor.onnx.bounds import bounds, says_nothing
from fencepost.oracles.tensor.onnx.protos import read_program
from fencepost.oracles.tensor.values import Inexact, compare

TYPES = {"float16": "float16", "float32": "float", "float64": "double"}
SHAPE = (3, 3)
DIGITS = decimal.Context(prec=50)
exact = np.vectorize(lambda number: Fraction(float(number)), otypes=[object])


def to_50_digits(function):
    return np.vectorize(lambda q: Fraction(function(DIGITS.divide(q.numerator, q.denominator))), otypes=[object])


exp, log, sqrt = map(to_50_digits, (DIGITS.exp, DIGITS.ln, DIGITS.sqrt))


def mean(x):
    return x.sum(-1, keepdims=True) / x.shape[-1]


def softmax(x):
    return exp(x) / exp(x).sum(-1, keepdims=True)


def normalized(x):
    return (x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + Fraction(1, 4))


# Graphs from a, b and c to y, each with its meaning in rationals. Only c is positive.
GRAPHS = {
    "s = Add(a, b) t = Sub(s, a) y = Mul(t, c)": lambda a, b, c: b * c,
    "s = Mul(a, b) t = Div(s, c) y = Sub(t, a)": lambda a, b, c: a * b / c - a,
    "s = MatMul(a, b) t = Neg(s) y = MatMul(t, c)": lambda a, b, c: -(a @ b @ c),
    "s = Add(a, c) y = Gemm<alpha = -0.375, transB = 1>(s, b, c)": lambda a, b, c: (a + c) @ b.T * Fraction(-3, 8) + c,
    "s = Mul(a, b) t = Transpose(s) y = ReduceMean<axes = [1]>(t)": lambda a, b, c: mean((a * b).T),
    "s = Mul(a, b) t = Relu(s) u = Abs(a) y = Max(t, u)": lambda a, b, c: np.maximum(a * b, abs(a)),
    "s = Mul(a, b) y = ReduceL2<axes = [1]>(s)": lambda a, b, c: sqrt(((a * b) ** 2).sum(-1, keepdims=True)),
    "s = Mul(a, b) t = Sigmoid(s) y = Mul(t, a)": lambda a, b, c: a / (1 + exp(-a * b)),
    "s = Mul(a, b) y = Tanh(s)": lambda a, b, c: 1 - 2 / (exp(2 * a * b) + 1),
    "s = Exp(a) t = Add(s, c) u = Sqrt(t) y = Log(u)": lambda a, b, c: log(exp(a) + c) / 2,
    "s = MatMul(a, b) t = Softmax(s) y = MatMul(t, c)": lambda a, b, c: softmax(a @ b) @ c,
    "s = Mul(a, b) y = LogSoftmax(s)": lambda a, b, c: log(softmax(a * b)),
    "s = Add(a, b) y = LayerNormalization<epsilon = 0.25>(s, c, b)": lambda a, b, c: normalized(a + b) * c + b,
}


def bound_of(nodes, inputs, dtype="float32"):
    declared = ", ".join(f"{TYPES[dtype]}[] {name}" for name in inputs)
    text = f'<ir_version: 9, opset_import: ["": 17]> g ({declared}) => ({TYPES[dtype]}[] y) {{ {nodes} }}'
    return bounds(read_program(onnx.parser.parse_model(text)), inputs, ONNX)["y"]


def drawn(rng, dtype):
    arrays = rng.uniform(-2, 2, SHAPE), rng.uniform(-2, 2, SHAPE), rng.uniform(0.5, 2, SHAPE)
    return {name: array.astype(dtype) for name, array in zip("abc", arrays, strict=True)}


def holds(bound, value):
    """An open element does not count as held."""
    center, slack = (bound.array, bound.slack) if isinstance(bound, Inexact) else (bound, np.zeros(()))
    return np.isfinite(slack).all() and (abs(exact(center) - value) <= exact(slack)).all()


@pytest.mark.parametrize("nodes", GRAPHS)
def test_a_bound_holds_the_exact_result(nodes):
    rng = np.random.default_rng(0)
    for dtype, _ in itertools.product(TYPES, range(3)):
        inputs = drawn(rng, dtype)
        assert holds(bound_of(nodes, inputs, dtype), GRAPHS[nodes](*map(exact, inputs.values()))), dtype


@pytest.mark.parametrize("nodes", GRAPHS)
def test_a_bound_holds_the_results_at_the_corners_of_uncertain_inputs(nodes):
    rng = np.random.default_rng(1)
    inputs = drawn(rng, "float32")
    slacks = {name: rng.uniform(0, 1 / 64, SHAPE) for name in inputs}
    bound = bound_of(nodes, {name: Inexact(array, slacks[name]) for name, array in inputs.items()})
    for _ in range(16):
        corner = [exact(array) + exact(rng.choice((-1, 1), SHAPE) * slacks[name]) for name, array in inputs.items()]
        assert holds(bound, GRAPHS[nodes](*corner))


@pytest.mark.parametrize("nodes", GRAPHS)
def test_an_error_of_a_thousandth_is_outside_the_bound(nodes):
    bound = bound_of(nodes, drawn(np.random.default_rng(2), "float32"))
    center = bound.array if isinstance(bound, Inexact) else bound
    assert compare(bound, center * np.float32(1.001))


@pytest.mark.parametrize("dtype", TYPES)
def test_a_bound_holds_what_a_rewrite_computes_in_another_order(dtype):
    rng = np.random.default_rng(3)
    for _ in range(10):
        inputs = drawn(rng, dtype)
        inputs["c"] *= 100
        inputs["b"] *= 100
        a, b, c = inputs.values()
        assert not compare(bound_of("s = Sub(b, c) y = Add(s, a)", inputs, dtype), (a - c) + b)
        assert not compare(bound_of("s = Sub(b, c) y = Mul(s, a)", inputs, dtype), b * a - c * a)


def test_a_quantized_value_is_uncertain_only_near_a_tie():
    a = np.array([0.2, 0.5, 0.8] * 3, np.float32).reshape(SHAPE)
    inputs = {"a": Inexact(a, np.full(SHAPE, 1e-3)), "step": np.array(1, np.float32)}
    bound = bound_of("y = QuantizeLinear(a, step)", inputs)
    assert bound.slack[0].tolist() == [0, 1, 0]


def test_a_divisor_that_may_be_zero_leaves_no_bound():
    a = np.full(SHAPE, 0.01, np.float32)
    assert says_nothing(bound_of("y = Div(b, a)", {"a": Inexact(a, np.full(SHAPE, 0.02)), "b": a}))
    assert not says_nothing(bound_of("y = Div(b, a)", {"a": Inexact(a, np.full(SHAPE, 0.001)), "b": a}))
