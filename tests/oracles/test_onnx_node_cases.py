"""The oracles against the node tests that the onnx package generates."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from fencepost.oracles.expectation import Returns, Undecided
from fencepost.oracles.tensor.case import DTYPES, dtype_name
from fencepost.oracles.tensor.evaluate import apply
from fencepost.oracles.tensor.onnx import ONNX
from fencepost.oracles.tensor.onnx.protos import read_node
from fencepost.oracles.tensor.values import Inexact, compare

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = {
        case.name: case
        for case in collect_testcases(None)
        if len(nodes := case.model.graph.node) == 1 and nodes[0].op_type in ONNX.operators and not nodes[0].domain
    }


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    array = np.asarray(value)
    return array.astype(str) if array.dtype.kind == "O" else array


def exclusion(case):
    """Why a case is outside the oracles. docs/onnxruntime.md lists these."""
    (node,), (inputs, outputs) = case.model.graph.node, case.data_sets[0]
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if any(not each.type.HasField("tensor_type") for each in case.model.graph.input):
        return "sequence or optional input"
    tensors = [each for value in (*inputs, *outputs) for each in (value if isinstance(value, list) else [value])]
    if any(dtype_name(as_array(each)) not in DTYPES for each in tensors):
        return "bfloat16, float8 or sub-byte type"
    if node.op_type == "Resize" and (attributes.get("mode") == b"cubic" or attributes.get("antialias")):
        return "cubic or antialiased Resize"
    return "a scatter's mean, which came with opset 29" if attributes.get("reduction") == b"mean" else None


def assert_agrees(name, ours, wanted):
    value = ours.array if isinstance(ours, Inexact) else ours
    op = CASES[name].model.graph.node[0].op_type
    assert (dtype_name(value), value.shape) == (dtype_name(wanted), wanted.shape)
    if ONNX.operators[op].strength == "shape" or name.startswith("test_training_dropout"):
        assert compare(ours, wanted) is None
    elif value.dtype.kind == "f":
        # The value itself, not just its slack, must agree. The published floats are themselves rounded.
        np.testing.assert_allclose(value, wanted, rtol=CASES[name].rtol, atol=1e-5)
    elif isinstance(ours, Inexact) and op == "DynamicQuantizeLinear":  # A quotient is within rounding of a tie.
        assert compare(ours, wanted) is None and ours.slack.max() == 1
    else:
        np.testing.assert_array_equal(value, wanted)


def test_every_operator_has_published_cases():
    covered = {case.model.graph.node[0].op_type for case in CASES.values() if not exclusion(case)}
    assert set(ONNX.operators) - covered <= {"GlobalLpPool"}


def results(case):
    """Each of the oracle's tensors, with the published one."""
    graph, opset = case.model.graph, case.model.opset_import[0].version
    node = read_node(graph.node[0])
    for inputs, outputs in case.data_sets:
        given = dict(zip((each.name for each in graph.input), map(as_array, inputs), strict=True))
        expectation, _ = apply(ONNX, opset, node, [given.get(each) for each in node.inputs])
        assert isinstance(expectation, Returns), expectation
        named = [value for output, value in zip(node.outputs, expectation.values, strict=True) if output]
        for ours, published in zip(named, outputs, strict=True):
            pairs = zip(ours, published, strict=True) if isinstance(ours, list) else [(ours, published)]
            yield from ((value, as_array(wanted)) for value, wanted in pairs)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not exclusion(case)])
def test_the_published_values(name):
    for ours, wanted in results(CASES[name]):
        assert_agrees(name, ours, wanted)


def test_every_exact_oracle_notices_floats_that_are_two_percent_off():
    tried, noticed = set(), set()
    for case in CASES.values():
        op = case.model.graph.node[0].op_type
        if op in noticed or exclusion(case) or ONNX.operators[op].strength == "shape":
            continue
        ours, wanted = next(results(case), (None, np.zeros(0)))
        if wanted.dtype in (np.float32, np.float64) and wanted[np.isfinite(wanted)].any():
            tried.add(op)
            if compare(ours, wanted) is None and compare(ours, np.asarray(wanted * np.float32(1.02))):
                noticed.add(op)
    assert noticed == tried >= {"LSTM", "Einsum", "Tan"}


def test_an_excluded_resize_is_undecided_and_not_guessed():
    node = read_node(CASES["test_resize_upsample_scales_cubic"].model.graph.node[0])
    x, scales = CASES["test_resize_upsample_scales_cubic"].data_sets[0][0]
    assert isinstance(apply(ONNX, 19, node, [x, None, scales])[0], Undecided)
