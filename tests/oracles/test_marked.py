"""The oracle for huge tensors, at sizes where the reference evaluator of the onnx package can check it."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from fencepost.fuzz.targets.ort.base import serialized
from fencepost.fuzz.targets.ort.huge import program_of
from fencepost.oracles.tensor.onnx import marked
from fencepost.strategies.onnx.huge import MOST_RESULT_BYTES, OPERATORS, byte_size, huge_calls
from helpers import sample


def dense(tensor):
    array = np.zeros(tensor.size, tensor.dtype)
    for place, value in tensor.marks:
        array[place] = value
    return array.reshape(tensor.shape)


def reference(call):
    inputs = [dense(x) for x in call.tensors]
    if call.op == "GlobalMaxPool":  # The evaluator knows only rank 4.
        return [inputs[0].max(tuple(range(2, inputs[0].ndim)), keepdims=True)]
    model = onnx.load_from_string(serialized(program_of(call)))
    return ReferenceEvaluator(model).run(None, {f"x{number}": x for number, x in enumerate(inputs)})


@pytest.mark.parametrize("op", OPERATORS)
def test_the_marks_are_the_whole_result(op):
    for call in sample(huge_calls([op], sizes=(24, 100)), 12):
        for ours, theirs in zip(marked.results(call), reference(call), strict=True):
            np.testing.assert_array_equal(dense(ours), theirs, strict=True)


def test_every_call_has_a_huge_tensor_and_results_that_fit():
    assert set(OPERATORS) == set(marked.MEANINGS)
    for call in sample(huge_calls(), 300):
        results = marked.results(call)
        assert max(tensor.size for tensor in (*call.tensors, *results)) > 2**31
        assert sum(map(byte_size, results)) <= MOST_RESULT_BYTES
