import contextlib
import importlib
import itertools
import json
from collections import Counter

import pytest
from hypothesis import find

from fencepost.fuzz.search import draws
from fencepost.oracles.expectation import Returns
from fencepost.oracles.tensor import codec, evaluate
from fencepost.oracles.tensor.evaluate import apply
from fencepost.oracles.tensor.onnx import ONNX
from fencepost.oracles.tensor.onnx.schema import program_fault
from fencepost.oracles.tensor.stepwise import approximating, exposed
from fencepost.oracles.tensor.values import Inexact
from fencepost.strategies.onnx.composed import FAMILIES, composed_cases
from helpers import ROOT, sample

APPROXIMATE = approximating(ONNX)
# Their matchers take only nodes that were given to a GPU's provider.
NOT_ON_THE_CPU = {"SwiGluFusion", "BiasSoftmaxFusion", "BiasDropoutFusion", "MatMulActivationFusion"}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_familys_graphs_are_valid_and_have_its_operators(name):
    family, seen = FAMILIES[name], set()
    for count, case in enumerate(itertools.islice(draws.cases(composed_cases(families=[name]), 0), 200)):
        program = case.program
        assert program_fault(program) is None
        assert program.opset in family.opsets
        assert len(program.nodes) < 90
        for feed in case.feeds:
            expectation = evaluate(exposed(program), feed, APPROXIMATE).expectation
            assert isinstance(expectation, Returns)
            assert not expectation.may_refuse
        seen |= {node.op for node in program.nodes}
        if count >= 4 and seen >= set(family.operators):
            break
    assert seen >= set(family.operators)


def test_inexact_results_are_operands_of_exact_and_inexact_operators():
    pairs = Counter()
    for case in sample(composed_cases(families=["free"]), 60):
        program = case.program
        values = evaluate(exposed(program), case.feeds[0], APPROXIMATE).values
        inexact = set()
        for node in program.nodes:
            expectation, _ = apply(ONNX, program.opset, node, [values.get(name) for name in node.inputs])
            is_inexact = isinstance(expectation.values[0], Inexact)
            if is_inexact:
                inexact.add(node.outputs[0])
            if inexact.intersection(node.inputs):
                pairs[is_inexact] += 1
    assert min(pairs[True], pairs[False]) > 10


def test_near_misses_come_up():
    programs = [case.program for case in sample(composed_cases(families=["quick-gelu"]), 150)]
    found = set()
    for program in programs:
        for gate in (node for node in program.nodes if node.op == "Sigmoid"):
            consumers = [node.op for node in program.nodes if gate.outputs[0] in node.inputs]
            if consumers == ["Mul"]:
                found.add("an output too" if gate.outputs[0] in program.outputs else "plain")
            elif consumers:
                found.add("a second consumer" if len(consumers) > 1 else "a node between")
        if any(declared.dims == () for declared in program.inputs):
            found.add("a constant made an input")
    assert found == {"plain", "an output too", "a second consumer", "a node between", "a constant made an input"}


def test_cases_round_trip_and_keep_to_the_opset():
    for case in sample(composed_cases(max_opset=13), 40):
        assert case.program.opset <= 13
        assert codec.decode(json.loads(json.dumps(codec.encode(case)))) == case


def test_the_simplest_case_is_the_plain_pattern():
    case = find(composed_cases(families=["gelu"]), lambda _: True)
    assert [node.op for node in case.program.nodes] == ["Div", "Erf", "Add", "Mul", "Mul"]
    assert (len(case.feeds), len(case.program.inputs), case.options) == (1, 1, {})


def test_the_rule_that_drops_casts_is_on_only_where_no_cast_rounds():
    cases = [case for case in sample(composed_cases(families=["cast-chain"]), 80) if "config" in case.options]
    assert cases
    for case in cases:
        first, *rest = (node.attributes["to"] for node in case.program.nodes if node.op == "Cast")
        assert first == 11  # float64
        assert len(rest) == 1


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="no family is named 'gleu'"):
        composed_cases(families=["gleu"])
    with pytest.raises(ValueError, match="opset 13"):
        composed_cases(families=["blocked-weights"], max_opset=13)


@pytest.mark.slow
def test_each_family_makes_its_passes_change_a_graph(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    transformers = importlib.import_module("benchmarks.transformers")
    missed = {}
    with contextlib.closing(transformers.Loader()) as loader:
        for name, family in FAMILIES.items():
            waiting = set(family.passes) - NOT_ON_THE_CPU
            for case in transformers.drawn(300, 1, [name]):
                if not waiting:
                    break
                waiting -= {aim for aim, changed in (loader.load(case, sorted(waiting)) or {}).items() if changed}
            if waiting:
                missed[name] = waiting
    assert missed == {}
