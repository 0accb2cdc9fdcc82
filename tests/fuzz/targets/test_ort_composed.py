"""`ort-composed` on the real ONNX Runtime, and on one with planted faults."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx.parser
import pytest

from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.ort.composed import COMPOSED
from fencepost.fuzz.targets.ort.optimizers import TRANSFORMERS
from fencepost.fuzz.targets.tensor.literals import ending
from fencepost.fuzz.triage.describing import reproduction
from fencepost.fuzz.triage.shrinking import Shrinker, failures
from fencepost.oracles.expectation import Returns
from fencepost.oracles.tensor import Case, Tensor
from fencepost.oracles.tensor.onnx.protos import read_program
from fencepost.oracles.tensor.values import Inexact
from helpers import PATIENCE, PATIENT, PLANTED, fencepost

FAULTY = {"PYTHONPATH": str(PLANTED / "faulty_graphs"), "PLANTED_FAULT": "node fusion parallel reuse initializer state"}
X = np.array([0.3, -1.1, 0.7, 1.9, -0.2], np.float32)


def graph(nodes, constants="", opset=20, **options):
    text = f'<ir_version: 9, opset_import: ["": {opset}]> g (float[5] x) => (float[] y) <{constants}> {{ {nodes} }}'
    return Case(read_program(onnx.parser.parse_model(text)), ({"x": Tensor(X)},), {"optimize": "all", **options})


def gelu(opset=20):
    nodes = "t = Tanh(x) a = Div(t, root) b = Erf(a) c = Add(b, one) d = Mul(t, c) y = Mul(d, half)"
    return graph(nodes, "float root = {1.4142135}, float one = {1}, float half = {0.5}", opset)


# For each planted fault: a graph that shows it, the ID, and the operators that shrinking must leave.
PLANTS = {
    "node": (graph("a = Tanh(x) b = Exp(a) y = Sqrt(b)"), "ort-exp-wrong-result", {"Exp"}),
    "fusion": (gelu(), "ort-gelufusion-wrong-result", {"Erf"}),
    "parallel": (
        graph("a = Tanh(x) b = Tanh(a) y = Sub(a, b)", execution="parallel"),
        "ort-parallelexecution-wrong-result",
        {"Sub"},
    ),
    "reuse": (
        graph("a = Tanh(x) b = Sigmoid(a) y = Add(a, b)", optimize="off"),
        "ort-bufferreuse-wrong-result",
        {"Sigmoid", "Add"},
    ),
    "initializer": (
        graph("a = Tanh(x) y = Add(a, bias)", "float[5] bias = {1, 2, 3, 4, 5}"),
        "ort-add-out-of-bounds",
        {"Add"},
    ),
}


@pytest.fixture(scope="module")
def honest():
    with Worker(COMPOSED.system, Environment(timeout=PATIENCE)) as worker:
        yield worker


@pytest.fixture(scope="module")
def faulty():
    with Worker(COMPOSED.system, Environment(timeout=PATIENCE, variables=FAULTY)) as worker:
        yield worker


def verdict_of(worker, case):
    (verdict,) = COMPOSED.judge(case, worker.observe(COMPOSED.render(case)))
    return verdict


@pytest.mark.parametrize("fault", PLANTS)
def test_without_the_fault_its_graph_passes(honest, fault):
    verdict = verdict_of(honest, PLANTS[fault][0])
    assert (verdict.result, verdict.counts) == ("pass", {"strength: exact"})


@pytest.mark.parametrize("fault", PLANTS)
def test_a_planted_fault_is_named_shrunk_and_reproduced(faulty, tmp_path, fault):
    case, name, operators = PLANTS[fault]
    (failure,) = failures(COMPOSED, faulty, case)
    shrinker = Shrinker(COMPOSED, faulty, case, failure, lambda: False)
    shrinker.by_structure()
    signature = shrinker.signature()
    assert signature.id == name
    assert {node.op for node in shrinker.case.program.nodes} == operators

    script = tmp_path / "repro.py"
    script.write_bytes(
        COMPOSED.reproducer(shrinker.case, reproduction(faulty, signature, shrinker.failure))["repro.py"]
    )
    assert subprocess.run([sys.executable, script], env=os.environ | FAULTY).returncode == 1
    if fault == "fusion":
        assert subprocess.run([sys.executable, script]).returncode == 0


def test_the_wrong_node_is_blamed_and_not_those_that_follow(faulty):
    failure = verdict_of(faulty, PLANTS["node"][0]).failure
    assert (failure.subject, failure.place.name) == (("Exp",), "b")


def test_a_fusion_s_fault_has_its_id_before_shrinking(faulty):
    case, name, _ = PLANTS["fusion"]
    (failure,) = failures(COMPOSED, faulty, case)
    signature = Shrinker(COMPOSED, faulty, case, failure, lambda: False).signature()
    assert signature.id == name
    assert "GeluFusionL1" in signature.subject


def test_a_fault_that_needs_an_earlier_run_is_shrunk_too(faulty):
    case = graph("a = Tanh(x) b = Abs(a) y = Reciprocal(b)")
    case = replace(case, feeds=(*case.feeds, {"x": Tensor(X * 2)}))
    (failure,) = failures(COMPOSED, faulty, case)
    shrinker = Shrinker(COMPOSED, faulty, case, failure, lambda: False)
    shrinker.by_structure()
    assert (len(shrinker.case.feeds), [node.op for node in shrinker.case.program.nodes]) == (2, ["Reciprocal"])


def test_a_reproducer_calls_a_lost_result_wrong():
    lines, _ = ending(Returns((Inexact(X, np.full(X.shape, 0.5)),)))
    scope = {"np": np}
    exec("def judged(results):\n    " + "\n    ".join(lines), scope)
    assert [scope["judged"]([result]) for result in (X, X + 1, None)] == ["right", "wrong", "wrong"]


def test_a_verdict_names_the_transformers_that_changed_its_graph(honest):
    def modified(case):
        return {name for name in verdict_of(honest, case).exercised if name.endswith(": modified")}

    assert modified(gelu(20)) == {"GeluFusionL1: modified"}
    assert modified(gelu(13)) == {"GeluFusionL2: modified"}
    assert modified(PLANTS["node"][0]) == set()


@pytest.mark.slow
def test_a_run_s_summary_counts_transformers_and_strengths(tmp_path):
    flags = ("--cases", 15, "--seed", 1, "--jobs", 1, "--no-corpus", "--no-coverage", *PATIENT)
    (target,) = fencepost(tmp_path, "run", "ort-composed", *flags).json["targets"]
    assert target["exercised"].keys() == set(TRANSFORMERS)
    assert sum(counts["modified"] > 0 for counts in target["exercised"].values()) >= 5
    assert sum(target["counts"].values()) == target["verdicts"]["pass"] + target["verdicts"]["finding"] > 0
