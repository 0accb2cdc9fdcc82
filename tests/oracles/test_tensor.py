import json

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from fencepost.oracles.expectation import Rejects, Returns, Unspecified
from fencepost.oracles.tensor import Node, Program, Tensor, codec, evaluate
from fencepost.oracles.tensor.case import DTYPES
from fencepost.oracles.tensor.onnx import ONNX, text
from fencepost.oracles.tensor.onnx.schema import program_fault
from fencepost.oracles.tensor.values import Inexact, compare
from fencepost.strategies.tensors import limits
from helpers import floats, one_node


def expectation(case):
    return evaluate(case.program, case.feeds[0], ONNX).expectation


@pytest.mark.parametrize(
    ("case", "lengths"),
    [
        (one_node("Split", floats(4), [1, 0, 3], outputs=3), [1, 0, 3]),
        (one_node("Split", floats(4), opset=11, outputs=2, split=(3, 1)), [3, 1]),
        (one_node("Split", floats(6), opset=13, outputs=3), [2, 2, 2]),
        (one_node("Split", floats(7), outputs=3, num_outputs=3), [3, 3, 1]),
    ],
)
def test_split_forms(case, lengths):
    parts = expectation(case).values
    assert [len(part) for part in parts] == lengths
    assert np.array_equal(np.concatenate(parts), case.feeds[0]["x0"].array)


def test_split_rules():
    assert expectation(one_node("Split", floats(5), opset=13, outputs=2)) == Rejects("uneven-split")
    assert expectation(one_node("Split", floats(5), [5], axis=1)) == Rejects("axis-out-of-range")
    assert expectation(one_node("SplitToSequence", floats(5), 0)) == Rejects("chunk-not-positive")
    assert isinstance(expectation(one_node("Split", floats(5), outputs=4, num_outputs=4)), Unspecified)
    zeros = expectation(one_node("SplitToSequence", floats(2), [2, 0]))
    assert isinstance(zeros, Returns) and zeros.may_refuse


def test_keepdims_counts_only_without_sizes():
    assert [p.shape for p in expectation(one_node("SplitToSequence", floats(2, 3), keepdims=0)).values[0]] == [(3,)] * 2
    assert [p.shape for p in expectation(one_node("SplitToSequence", floats(2), 1, keepdims=0)).values[0]] == [(1,)] * 2


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_at_the_limits_survive_json_and_program_text(dtype):
    array = np.append(limits(dtype), np.array(np.nan, dtype)) if "float" in dtype else limits(dtype)
    case = one_node("Split", array, num_outputs=1)
    assert codec.decode(json.loads(json.dumps(codec.encode(case), allow_nan=False))) == case
    program = Program(18, (), {"c": Tensor(array)}, (Node("Identity", ("c",), ("y",)),), ("y",))
    parsed = numpy_helper.to_array(onnx.parser.parse_model(text.render(program)).graph.initializer[0])
    assert Tensor(parsed) == Tensor(array)


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: d["feeds"][0]["x0"]["values"].pop(),
        lambda d: d["feeds"][0]["x1"].update(values=[2**63]),
        lambda d: d["feeds"][0]["x1"].update(values=[1.5]),
        lambda d: d["feeds"][0].pop("x1"),
        lambda d: d["inputs"][0].update(dims=[3]),
        lambda d: d["nodes"][0].update(inputs=["nothing"]),
        lambda d: d["nodes"][0].update(op='"""; import os'),
        lambda d: d.update(outputs=["nothing"]),
    ],
)
def test_a_damaged_case_is_refused(damage):
    data = codec.encode(one_node("Split", floats(2), [2]))
    damage(data)
    with pytest.raises(ValueError):
        codec.decode(data)


def test_departures_from_the_schema_are_named():
    assert program_fault(one_node("Split", floats(2), [2]).program) is None
    assert "float32" in program_fault(one_node("Split", floats(2), floats(1)).program)
    assert "num_outputs" in program_fault(one_node("Split", floats(2), opset=13, num_outputs=1).program)


def test_comparison_is_exact():
    big = np.array([2**53 + 1])
    assert compare(big, big - 1).aspect == "values"
    assert compare(big, big.astype(np.uint64)).aspect == "type"
    assert compare(big, big[0:0]).aspect == "shape"
    assert compare([big], [big, big]).aspect == "shape"
    assert compare(floats(1), np.nextafter(floats(1), 2)).aspect == "values"
    assert compare(np.array([np.nan, 0.0]), np.array([-np.nan, -0.0])) is None


def test_slack_is_per_element():
    want = Inexact(np.array([2**60, 5, 7]), np.array([1.0, 0.0, np.inf]))
    assert compare(want, np.array([2**60 + 1, 5, -9])) is None
    assert compare(want, np.array([2**60 + 2, 5, 7]))
    assert compare(want, np.array([2**60, 6, 7]))


def test_a_flag_that_is_neither_0_nor_1_has_no_meaning():
    """Shrinking tries such values, and must not slip from a real defect to one of them."""
    for keepdims, kind in ((0, Returns), (1, Returns), (-1, Unspecified), (2, Unspecified)):
        case = one_node("ReduceSum", floats(2), keepdims=keepdims)
        assert isinstance(evaluate(case.program, case.feeds[0], ONNX).expectation, kind)
