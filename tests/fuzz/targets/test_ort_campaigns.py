"""`ort-ops`, `ort-graphs` and providers, on real releases."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.config import options
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.triage.shrinking import Shrinker, failures
from fencepost.oracles.tensor import Node
from helpers import ROOT, fencepost, floats, one_node, python_with


def test_a_blind_run_blames_optimizers_and_reports_its_coverage(tmp_path):
    ran = fencepost(tmp_path, "run", "ort-ops", "ort-graphs", "--no-corpus", "--cases", 400, "--seed", 1)
    assert ran.status == 1 and ran.json["complete"]
    assert any(each["subject"][-1].endswith(("Fusion", "Clip")) for each in ran.findings.values())
    assert set(ran.json["targets"][0]["exercised"]["Tile"]) >= {"valid", "negative-repeats", "size-overflow", "empty"}
    assert all(each["verdicts"]["inconclusive"] < 0.02 * each["executions"] for each in ran.json["targets"])


def test_a_graph_that_shrinks_to_one_operator_is_that_operators_finding():
    alone = one_node("ReduceSum", np.array([[2**53, 1], [2, 4]]), opset=13)
    nodes = (Node("Transpose", ("x0",), ("a",)), Node("ReduceSum", ("a",), ("b",)), Node("Neg", ("b",), ("y0",)))
    graph = replace(alone, program=replace(alone.program, nodes=nodes), options={"optimize": "every"})
    ids = []
    for name, case in (("ort-ops", alone), ("ort-graphs", graph)):
        target = targets.every()[name]
        with Worker(target.system, Environment(python_with("onnxruntime==1.29.0"))) as worker:
            shrinker = Shrinker(target, worker, case, failures(target, worker, case)[0], lambda: False)
            shrinker.by_structure()
            ids.append(shrinker.signature().id)
    assert ids == ["ort-reducesum-large-values"] * 2


def test_a_provider_that_is_not_installed(tmp_path):
    ran = fencepost(tmp_path, "run", "ort-ops", "--provider", "nosuch")
    assert ran.status == 3 and "provider nosuch is not installed" in ran.err


def test_webgpu_on_software_vulkan():
    if not (ROOT / "build" / "vulkan" / "lib").exists():
        pytest.skip("run scripts/software-vulkan first")
    flags = subprocess.check_output([ROOT / "scripts" / "software-vulkan", ROOT / "build" / "vulkan"], text=True)
    environment = options.environment(
        requirements=["onnxruntime==1.32.0", "onnxruntime-ep-webgpu==0.4.0"],
        env=[line.removeprefix("--env=") for line in flags.splitlines()],
    )
    target = targets.every()["ort-ops"]

    def on_webgpu(case):
        return target.configure(case, {"provider": "webgpu"})

    with Worker(target.system, environment) as worker:
        assert target.lacks(worker.facts, {"provider": "WebGPU"}) is None
        for dtype, result in (("float32", "pass"), ("float64", "unsupported")):  # With fallback, both would pass.
            case = on_webgpu(one_node("MatMul", floats(2, 3).astype(dtype), floats(3, 2).astype(dtype)))
            assert [each.result for each in target.judge(case, worker.observe(target.render(case)))] == [result]
        case = on_webgpu(one_node("Conv", floats(0, 1, 1), floats(1, 1, 1)))
        shrinker = Shrinker(target, worker, case, failures(target, worker, case)[0], lambda: False)
        shrinker.by_structure()
        assert shrinker.signature().backend == "WebGpu"
