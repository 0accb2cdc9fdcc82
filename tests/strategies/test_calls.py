"""Roles, and the calls that are made from them and from a build's schemas."""

import inspect
import re
from dataclasses import replace
from random import Random

import pytest

from fencepost.fuzz.search.choices import ChoiceSource
from fencepost.fuzz.search.draws import Drawer
from fencepost.fuzz.search.lowering import lower
from fencepost.oracles.expectation import Returns
from fencepost.oracles.tensor import evaluate
from fencepost.oracles.tensor.onnx import ONNX
from fencepost.oracles.tensor.onnx.schema import OPSETS
from fencepost.oracles.tensor.onnx.scope import has_oracles
from fencepost.strategies.chooser import chosen
from fencepost.strategies.onnx.calls import DECLARATIONS, call_cases, overloads_of, standard_overloads
from fencepost.strategies.roles import Axis, Indices, Partition
from helpers import ROOT, sample

OPEN_ENDED = 2**31 - 1
FUTURE = {
    "domain": "com.example",
    "op": "Future",
    "since": 1,
    "inputs": [("data", "T", "Single"), ("where", "tensor(int64)", "Optional")],
    "outputs": [("result", "T", "Single")],
    "attributes": [("width", "INT", True), ("mode", "STRING", False)],
    "types": {"T": "tensor(float) tensor(double) tensor(int8)"},
}


def kernel(first, last=OPEN_ENDED):
    types = {"T": "tensor(float) tensor(int8)"}
    return {"domain": "com.example", "op": "Future", "first": first, "last": last, "types": types}


def pairs(role):
    def generate(choose):
        valid = role.valid(choose, "int64")
        return valid, role.damaged(choose, valid)

    return sample(chosen(generate), 200)


def test_indices_are_in_range_until_they_are_damaged():
    for valid, damaged in pairs(Indices((2, 3), 5)):
        assert ((valid >= 0) & (valid < 5)).all()
        assert damaged.shape == valid.shape and ((damaged < 0) | (damaged >= 5)).any()


def test_an_axis_counts_from_either_end_and_is_damaged_past_both():
    valid, damaged = zip(*pairs(Axis(3)), strict=True)
    assert set(map(int, valid)) == set(range(-3, 3))
    assert {-4, 3} <= set(map(int, damaged))


def test_some_damage_to_a_partition_keeps_its_sum():
    damaged = [sizes for _, sizes in pairs(Partition([2, 3, 1]))]
    assert {bool(sizes.sum() == 6) for sizes in damaged if (sizes < 0).any()} == {True, False}


def test_an_undeclared_operator_gets_what_its_schema_and_kernels_allow():
    overloads = overloads_of([FUTURE], [kernel(1)], {})
    cases = sample(call_cases(overloads, changed=False), 100)
    assert list(overloads) == ["example-Future"]
    assert {case.program.nodes[0].inputs for case in cases} == {("data",), ("data", "where")}
    assert {case.feeds[0]["data"].dtype for case in cases if "data" in case.feeds[0]} == {"float32", "int8"}
    assert all("width" in case.program.nodes[0].attributes and case.changes is None for case in cases)


@pytest.mark.parametrize(("kernels", "versions"), [([kernel(1)], [1]), ([kernel(1, 5), kernel(9)], [1, 4, 9])])
def test_only_versions_with_a_kernel_are_drawn(kernels, versions):
    schemas = [FUTURE | {"since": since} for since in (1, 4, 9, 12)]
    assert [each.since for each in overloads_of(schemas, kernels, {})["example-Future"]] == versions


def test_a_call_has_none_one_or_two_changes_of_every_kind():
    overloads = standard_overloads({"": 21})
    cases = sample(call_cases({name: overloads[name] for name in ("RoiAlign", "LayerNormalization")}), 600)
    assert {len(case.changes) for case in cases} == {0, 1, 2}
    aspects = {change.aspect for case in cases for change in case.changes}
    assert aspects == {"value", "extent", "rank", "empty", "type", "omitted", "added", "count"}


def test_lowering_choices_keeps_only_what_the_failure_needs():
    strategy = chosen(lambda choose: [choose.integer(0, 99) for _ in range(30)])
    failing = []

    def fails(numbers):
        if numbers[7] >= 10:
            failing.append(numbers)
        return numbers[7] >= 10

    lower(strategy, [80] * 30, fails)
    assert failing[-1] == [0] * 7 + [10] + [0] * 22


@pytest.mark.parametrize("needed", [0, 1])
def test_lowering_leaves_only_the_change_that_the_failure_needs(needed):
    """Any other change than the two that were drawn has the call refused."""
    drawer = Drawer(call_cases({"RoiAlign": standard_overloads({"": 21})["RoiAlign"]}))
    sources = (ChoiceSource(Random(seed)) for seed in range(200))
    drawn = [(case, source) for source in sources if (case := drawer.draw(source))]
    drawn = [(case, source) for case, source in drawn if len({each.operand for each in case.changes}) == 2][:20]
    assert len(drawn) == 20
    for case, source in drawn:
        failing = [case.changes]

        def fails(other, case=case, failing=failing):
            if case.changes[needed] not in other.changes or not set(other.changes) <= set(case.changes):
                return False
            failing.append(other.changes)
            return True

        lower(drawer.strategy, source.values, fails)
        assert failing[-1] == (case.changes[needed],)


def test_lowering_goes_on_when_fewer_choices_are_left():
    strategy = chosen(lambda choose: [choose.integer(0, 9) for _ in range(choose.integer(0, 40))])
    seen = []
    lower(strategy, [40, *[9] * 40], lambda numbers: seen.append(numbers) is None)
    assert seen[-1] == []


def test_the_manual_shows_a_real_declaration():
    (shown,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "onnxruntime.md").read_text(), re.S)
    assert shown == inspect.getsource(DECLARATIONS["RoiAlign"])


def test_no_oracle_takes_an_unknown_mode_for_a_valid_one():
    overloads = standard_overloads({"": OPSETS[-1]})
    tried, accepted = set(), set()
    for op in ONNX.operators.keys() & overloads.keys():
        modes = [name for name, formal in overloads[op][-1].attributes.items() if formal.kind == "STRING"]
        for case in sample(call_cases({op: overloads[op][-1:]}, changed=False), 30) if modes else ():
            (node,) = case.program.nodes
            for mode in modes:
                program = replace(case.program, nodes=(replace(node, attributes={**node.attributes, mode: "?"}),))
                if program.opset in OPSETS and has_oracles(program):
                    tried.add((op, mode))
                    expectation = evaluate(program, case.feeds[0], ONNX).expectation
                    if isinstance(expectation, Returns) and not expectation.may_refuse:
                        accepted.add((op, mode))
    assert not accepted and len(tried) > 20
