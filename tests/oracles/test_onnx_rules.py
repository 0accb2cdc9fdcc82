"""Invalid calls of the operators that have declarations, and the declarations' own calls, before the oracles."""

import numpy as np
import pytest

from fencepost.oracles.expectation import Rejects, Returns, Unspecified
from fencepost.oracles.tensor.case import Node, Strings
from fencepost.oracles.tensor.evaluate import apply, evaluate
from fencepost.oracles.tensor.onnx import ONNX
from fencepost.oracles.tensor.onnx.schema import OPSETS
from fencepost.oracles.tensor.onnx.scope import has_oracles
from fencepost.oracles.tensor.values import compare
from fencepost.strategies.onnx.calls import DECLARATIONS, call_cases, standard_overloads
from helpers import sample

OVERLOADS = standard_overloads({"": OPSETS[-1]})


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def ints(*values):
    return np.array(values, np.int64)


def expected(op, operands, outputs=1, **attributes):
    return apply(ONNX, OPSETS[-1], Node(op, (), ("y",) * outputs, attributes), operands)[0]


X, W, R = ones(3, 2, 4), ones(1, 5, 4), ones(1, 5, 5)
IMAGE = ones(2, 2, 3, 3)
SCALE, ZERO, BYTES = ones(), ones(dtype="uint8"), ones(2, 2, dtype="uint8")
INVALID = [
    ("PRelu", [ones(3, 1), ones(3, 2)], {}, "not-broadcastable"),
    ("EyeLike", [ones(3)], {}, "rank-not-two"),
    ("Det", [ones(2, 3)], {}, "not-square"),
    ("LpNormalization", [ones(3)], {"p": 3}, "unknown-order"),
    ("Einsum", [ones(2)], {"equation": "i..->i"}, "malformed-equation"),
    ("Einsum", [ones(2)], {"equation": "i,i"}, "operand-count"),
    ("Einsum", [ones(2)], {"equation": "ij"}, "rank-mismatch"),
    ("Einsum", [ones(2)], {"equation": "i->ii"}, "result-labels"),
    ("Einsum", [ones(2), ones(3)], {"equation": "i,i"}, "not-broadcastable"),
    ("ReverseSequence", [ones(3, 2), ints(1, 4)], {}, "length-out-of-range"),
    ("ReverseSequence", [ones(3, 2), ints(1, 1, 1)], {}, "batch-mismatch"),
    ("TensorScatter", [ones(1, 3, 2), ones(1, 2, 2), ints(2)], {}, "index-out-of-range"),
    ("TensorScatter", [ones(1, 3, 2), ones(1, 2, 1)], {}, "updates-shape"),
    ("RotaryEmbedding", [ones(1, 1, 1, 4), ones(3, 2), ones(3, 2), ints(3)[None]], {}, "index-out-of-range"),
    ("RotaryEmbedding", [ones(1, 1, 1, 4), ones(1, 1, 4), ones(1, 1, 4)], {}, "cache-shape"),
    ("Col2Im", [ones(1, 4, 5), ints(3, 3), ints(2, 2)], {}, "block-mismatch"),
    ("QLinearMatMul", [BYTES, SCALE, ZERO, BYTES, ones(3), ZERO, SCALE, ZERO], {}, "scale-shape"),
    ("RNN", [X, W, R], {"hidden_size": 4}, "weights-shape"),
    ("GRU", [X, W, R], {}, "weights-shape"),
    ("RNN", [X, W, R, ones(1, 5)], {}, "bias-length"),
    ("RNN", [X, W, R, None, ints(3, 4)], {}, "length-out-of-range"),
    ("RNN", [X, W, R, None, None, ones(1, 3, 5)], {}, "state-shape"),
    ("RNN", [X, W, R], {"activations": Strings(("Tanh",) * 3)}, "activation-count"),
    ("GridSample", [IMAGE, ones(1, 3, 3, 2)], {}, "batch-mismatch"),
    ("GridSample", [IMAGE, ones(2, 3, 3, 3)], {}, "tuple-length"),
    ("AffineGrid", [ones(1, 2, 3), ints(2, 1, 3, 3)], {}, "matrix-shape"),
    ("AffineGrid", [ones(1, 2, 3), ints(1, 1, 2**31, 2**31)], {}, "size-overflow"),
    ("RoiAlign", [IMAGE, ones(1, 4), ints(2)], {}, "index-out-of-range"),
    ("RoiAlign", [IMAGE, ones(1, 5), ints(0)], {}, "regions-shape"),
    ("DeformConv", [IMAGE, ones(1, 2, 2, 2), ones(2, 4, 2, 2)], {}, "offset-shape"),
    ("DeformConv", [IMAGE, ones(1, 2, 2, 2), ones(2, 8, 2, 2), None, ones(2, 8, 2, 2)], {}, "mask-shape"),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "rule"), INVALID)
def test_an_invalid_call_breaks_its_rule(op, operands, attributes, rule):
    assert expected(op, operands, **attributes) == Rejects(rule)


@pytest.mark.parametrize("edge", [np.nan, np.inf, -1e308])
def test_a_region_that_is_not_finite_is_not_judged(edge):
    operands = [ones(3), np.float64([0, edge]), None, ints(4)]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    assert isinstance(expected("Resize", operands, **crop), Unspecified)


def test_a_reversed_layer_starts_at_each_sequences_own_end():
    x = np.float32([[[1], [10]], [[2], [20]]])
    operands = [x, ones(1, 1, 1), ones(1, 1, 1), None, ints(2, 1)]
    every, last = expected("RNN", operands, 2, direction="reverse", activations=Strings(("Relu",))).values
    assert compare(last, np.float32([[[3], [10]]])) is None
    assert compare(last, np.float32([[[3], [30]]]))
    assert np.isinf(every.slack).reshape(2, 2).tolist() == [[False, False], [False, True]]


@pytest.mark.parametrize("op", sorted(DECLARATIONS.keys() & ONNX.operators.keys() & OVERLOADS.keys()))
def test_a_declared_call_is_valid(op):
    cases = sample(call_cases({op: OVERLOADS[op]}, changed=False), 20)
    modelled = [case for case in cases if has_oracles(case.program)]
    expectations = [evaluate(case.program, case.feeds[0], ONNX).expectation for case in modelled]
    assert not [expectation for expectation in expectations if isinstance(expectation, Rejects)]
    assert any(isinstance(expectation, Returns) for expectation in expectations)
