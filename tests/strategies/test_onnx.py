import json
from collections import Counter

import pytest

from fencepost.oracles.expectation import Rejects, Returns
from fencepost.oracles.tensor import codec, evaluate
from fencepost.oracles.tensor.onnx import ONNX
from fencepost.oracles.tensor.onnx.schema import program_fault
from fencepost.strategies.onnx import graph_cases, operator_cases
from fencepost.strategies.onnx.draft import GENERATORS
from helpers import sample


@pytest.mark.parametrize("op", sorted(GENERATORS))
def test_cases_follow_the_schema_and_reach_every_rule(op):
    operator, reached = ONNX.operators[op], set()
    wanted = {"valid", *operator.rules, *operator.classes}
    for seed in range(30):
        for case in sample(operator_cases([op]), 100, seed):
            assert program_fault(case.program) is None
            assert codec.decode(json.loads(json.dumps(codec.encode(case)))) == case
            for feed in case.feeds:
                evaluation = evaluate(case.program, feed, ONNX)
                match evaluation.expectation:
                    case Rejects(rule):
                        reached.add(rule)
                    case other:
                        reached |= evaluation.classes[0] | ({"valid"} if isinstance(other, Returns) else set())
        if reached == wanted:
            break
    assert reached == wanted


def test_about_half_of_the_split_inputs_are_valid():
    cases = sample(operator_cases(["Split", "SplitToSequence"]), 600)
    kinds = Counter(type(evaluate(case.program, feed, ONNX).expectation) for case in cases for feed in case.feeds)
    assert 0.4 < kinds[Returns] / kinds.total() < 0.65


def test_every_operand_form_comes_up():
    programs = [case.program for case in sample(operator_cases(["Split"]), 400)]
    assert any("split" in each.nodes[0].attributes for each in programs)
    assert any("num_outputs" in each.nodes[0].attributes for each in programs)
    assert any("split" in each.constants for each in programs)
    assert any("split" in [i.name for i in each.inputs] for each in programs)
    declared = {i.dims and type(i.dims[0]) for each in programs for i in each.inputs}
    assert declared >= {None, int, str}


def test_graphs_are_valid_on_every_input_set():
    cases = sample(graph_cases(), 400)
    for case in cases:
        assert 2 <= len(case.program.nodes) <= 12 and program_fault(case.program) is None
        assert codec.decode(codec.encode(case)) == case
        for feed in case.feeds:
            expectation = evaluate(case.program, feed, ONNX).expectation
            assert isinstance(expectation, Returns) and not expectation.may_refuse
    assert any(
        len({feed[each.name].shape for feed in case.feeds}) > 2 for case in cases for each in case.program.inputs
    )
    pairs = {
        (a.op, b.op)
        for case in cases
        for a in case.program.nodes
        for b in case.program.nodes
        if a.outputs[0] in b.inputs
    }
    assert pairs >= {
        ("Pad", "Conv"),
        ("MatMul", "Add"),
        ("Relu", "Clip"),
        ("Range", "Gather"),
        ("Shape", "Gather"),
        ("Reshape", "Reshape"),
    }
