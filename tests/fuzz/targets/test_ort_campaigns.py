"""`ort-ops`, `ort-graphs` and providers, on real releases."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.config import options
from fencepost.fuzz.identity import Signature
from fencepost.fuzz.observation import Build, Outcome
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.triage.shrinking import Shrinker, failures
from fencepost.fuzz.verdicts import Place, Stage
from fencepost.fuzz.worker.answers import Refused
from fencepost.fuzz.worker.ort_errors import answer_for
from fencepost.oracles.tensor import Node
from helpers import LESS_PATIENT, ROOT, fencepost, floats, one_node, python_with

OPS = targets.every()["ort-ops"]


@pytest.fixture(scope="module")
def worker():
    with Worker(OPS.system, Environment(timeout=30)) as started:
        yield started


def stored_case(name):
    return OPS.decode(json.loads((ROOT / "corpus" / f"{name}.json").read_text())["case"])


@pytest.mark.slow
def test_a_blind_run_blames_optimizers_and_reports_its_coverage(tmp_path):
    ran = fencepost(tmp_path, "run", "ort-ops", "ort-graphs", "--no-corpus", "--cases", 400, "--seed", 1, *LESS_PATIENT)
    assert ran.status == 1 and ran.json["complete"]
    assert any(each["subject"][-1].endswith(("Fusion", "Clip")) for each in ran.findings.values())
    assert set(ran.json["targets"][0]["exercised"]["Tile"]) >= {"valid", "negative-repeats", "size-overflow", "empty"}
    assert all(each["verdicts"]["inconclusive"] < 0.02 * each["executions"] for each in ran.json["targets"])


@pytest.mark.slow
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


def test_the_vector_width_is_that_of_the_blocked_kernels(worker):
    """A pool dies of this defect only if its channels fill whole blocks."""
    bits = worker.facts["vector_bits"]
    if bits is None:
        pytest.skip("this build has no NCHWc kernels")
    results = []
    for channels in (bits // 32, bits // 64):
        case = one_node("MaxPool", floats(1, channels, 1, 2), opset=13, kernel_shape=(2, 1))
        case = replace(case, options={"optimize": "all"})
        results.append([failure.kind for failure in failures(OPS, worker, case)])
    assert results == [["crash"], []]


def test_only_the_blocked_layout_needs_a_vector_width_and_it_cannot_be_set():
    case = stored_case("ort-maxpool-nchwctransformer-crash")
    facts = {"vector_bits": 512}
    assert OPS.vector_bits(case, Signature.named("ort", ["MaxPool", "NchwcTransformer"], "crash"), facts) == 512
    assert OPS.vector_bits(case, Signature.named("ort", ["MaxPool", "Pad_Fusion"], "crash"), facts) is None
    assert OPS.with_vector_bits(case, 512, facts) == case
    assert OPS.with_vector_bits(case, 256, facts) is None


def test_a_failure_has_its_stage_and_the_first_wrong_output():
    case = one_node("Split", floats(2), [1, 1], outputs=2)
    refused = Outcome("refused", message="no")
    wrong = Outcome("returned", [floats(1), floats(1)])

    def judged(load, run):
        failure = OPS.judge(case, (Build(load, (run,)),))[0].failure
        return failure.stage, failure.place

    assert judged(refused, refused) == (Stage.LOAD, None)
    assert judged(Outcome("returned"), refused) == (Stage.RUN, None)
    assert judged(Outcome("returned"), wrong) == (Stage.RUN, Place(name="y1"))


def test_a_kernel_lost_by_the_optimizer_is_a_finding_that_its_reproducer_expects():
    case = replace(one_node("Identity", floats(1)), options={"optimize": "every"})
    plain = Build(Outcome("returned"), (Outcome("returned", [floats(1)]),))
    lacking = Outcome("unsupported", message="no kernel for Identity")
    failure = OPS.judge(case, (plain, plain, plain, Build(lacking, (lacking,))))[0].failure
    assert (failure.kind, failure.build, failure.stage) == ("rejected-valid", 3, Stage.LOAD)
    assert b'1 if seen in ["unsupported"]' in OPS.reproducer(case, Reproduction("", failure, 1, 1))["repro.py"]


@pytest.mark.parametrize(("message", "fatal"), [("CUDA error cudaErrorIllegalAddress", True), ("bad axis", False)])
def test_only_a_cuda_error_spoils_the_worker(message, fatal):
    answer = answer_for(RuntimeError(message))
    assert isinstance(answer, Refused) and answer.fatal == fatal


@pytest.mark.slow
def test_a_provider_that_is_not_installed(tmp_path):
    ran = fencepost(tmp_path, "run", "ort-ops", "--provider", "nosuch")
    assert ran.status == 3 and "provider nosuch is not installed" in ran.err


@pytest.mark.slow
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
