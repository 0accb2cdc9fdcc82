"""The PyTorch targets on the real thing."""

import json
from dataclasses import replace

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.oracles.expectation import Rejects, Returns
from fencepost.oracles.indices import Index, IndexCase
from fencepost.oracles.tensor import evaluate
from fencepost.oracles.tensor.torch import TORCH as DIALECT
from fencepost.strategies.torch import call_cases
from fencepost.strategies.torch.calls import GENERATORS
from helpers import TORCH, floats, one_node, python_with, sample

OPS, RANGES, COMPILE = (targets.every()[f"torch-{name}"] for name in ("ops", "ranges", "compile"))


@pytest.fixture(scope="module")
def worker():
    with Worker(OPS.system, Environment(python_with(TORCH))) as started:
        yield started


def judged(target, worker, case):
    return target.judge(case, worker.observe(target.render(case)))


def test_every_operator_is_drawn_both_valid_and_invalid():
    cases = sample(call_cases(), 2500)
    seen = {(x.program.nodes[0].op, type(evaluate(x.program, x.feeds[0], DIALECT).expectation)) for x in cases}
    assert seen >= {(op, kind) for op in GENERATORS for kind in (Returns, Rejects)}


@pytest.mark.parametrize("target", [OPS, RANGES], ids=lambda each: each.name)
def test_pytorch_and_the_oracle_nearly_always_agree(worker, target):
    cases = sample(target.strategy(worker.facts, {}), 300)
    assert all(target.decode(json.loads(json.dumps(target.encode(case)))) == case for case in cases)
    results = [judged(target, worker, case)[0].result for case in cases]
    assert results.count("pass") > 0.93 * len(results)


def test_a_planted_range_and_a_planted_simplification_are_caught(worker):
    case = IndexCase(Index("mod", (Index("symbol"), Index("constant", number=4))), ((0, 7),))
    (build,) = worker.observe(RANGES.render(case))
    assert RANGES.judge(case, (build,))[0].result == "pass"
    for stage, planted in (("range", [0, 2]), ("simplified", ["symbol", [], 0])):
        run = replace(build.runs[0], value=build.runs[0].value | {stage: planted})
        assert RANGES.judge(case, (replace(build, runs=(run,)),))[0].failure.detail == stage


def test_a_meta_tensor_is_held_to_its_shape_and_not_to_data(worker):
    case = replace(one_node("gather", floats(3), [5], dim=0), options={"device": "every"})
    assert judged(OPS, worker, case)[0].result == "pass"
    case = replace(one_node("repeat", floats(3), counts=(2,)), options={"device": "meta"})
    (build,) = worker.observe(OPS.render(case))
    planted = replace(build, runs=(replace(build.runs[0], value=[{"shape": [7]}]),))
    assert [OPS.judge(case, (each,))[0].result for each in (build, planted)] == ["pass", "finding"]


@pytest.mark.parametrize("how", [{"backend": "triton"}, {"backend": "triton", "executor": "ttir"}, {"backend": "cpp"}])
def test_a_compiled_index_is_right_or_refused(worker, how):
    valid, beyond = (one_node("gather", floats(5), np.array([4, at]), dim=0) for at in (1, 5))
    case = replace(valid, feeds=(*valid.feeds, *beyond.feeds), options=how)
    if problem := COMPILE.lacks(worker.facts, how):
        pytest.skip(problem)
    (build,) = worker.observe(COMPILE.render(case))
    assert [each.result for each in COMPILE.judge(case, (build,))] == ["pass", "pass"]
    assert COMPILE.judge(case, (replace(build, runs=build.runs[:1] * 2),))[1].failure.kind == "accepted-invalid"


@pytest.mark.parametrize("damage", [{"op": "exec"}, {"attributes": {"dim": "x"}}, {"attributes": {}}])
def test_a_damaged_case_is_refused(damage):
    stored = OPS.encode(one_node("flip", floats(3), dim=0))
    with pytest.raises(ValueError):
        OPS.decode(stored | {"nodes": [stored["nodes"][0] | damage]})
