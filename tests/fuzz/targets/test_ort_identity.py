"""Which failures of the real ONNX Runtime are one defect, and which are two."""

from dataclasses import replace

import numpy as np
import onnx
import onnx.parser
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.findings import corpus
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.identity import marks
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.ort.errors import error_template
from fencepost.fuzz.targets.ort.optimizers import guilty_optimizer
from fencepost.fuzz.triage.classifier import Classifier
from fencepost.fuzz.triage.describing import Failing
from fencepost.fuzz.triage.harness_errors import HarnessErrors
from fencepost.fuzz.triage.pipeline import Pipeline
from fencepost.fuzz.triage.shrinking import Shrinker, failures
from helpers import LESS_PATIENT, PATIENCE, PATIENT, fencepost, floats, one_node, python_with

GRAPHS = targets.every()["ort-graphs"]
OLD = "onnxruntime==1.24.1"


@pytest.fixture(scope="module")
def worker():
    with Worker(GRAPHS.system, Environment(timeout=PATIENCE)) as started:
        yield started


def shrunk(worker, case):
    shrinker = Shrinker(GRAPHS, worker, case, failures(GRAPHS, worker, case)[0], lambda: False)
    shrinker.by_structure()
    return shrinker


def shipped(name):
    return corpus.load(corpus.SHIPPED / f"{name}.json")


def check(folder, graph, feed, *flags, opset=13):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {graph}'), folder / "model.onnx")
    np.savez(folder / "inputs.npz", **feed)
    return fencepost(folder, "check", "model.onnx", "--inputs=inputs.npz", *PATIENT, *flags)


@pytest.mark.parametrize(
    ("message", "template"),
    [
        ("[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Invalid model. Node input 'up' is", "invalid model node input"),
        ("1 : FAIL : Node (a) Op (Pad) [ShapeInferenceError] Pads has 3 values.", "pads has values"),
        ("Status Message: /a/b.h:21 T* ns::f(int) [with T = int] g(x) was false. Type mismatch.", "type mismatch"),
        ("Exception during initialization: /a/b.cc:8 virtual S ns::F::Apply(G&) const Bad type 7", "bad type"),
    ],
)
def test_an_error_s_template_leaves_out_its_preamble(message, template):
    assert error_template(message) == template


def test_the_guilty_optimizer_is_found_in_a_few_runs_or_else_one_by_one():
    runs = []
    assert guilty_optimizer(lambda names: runs.append(names) or "ConvBNFusion" in names) == "ConvBNFusion"
    assert len(runs) < 10
    assert guilty_optimizer(lambda names: names == ["ConvBNFusion"]) == "ConvBNFusion"
    assert guilty_optimizer(lambda names: len(names) > 1) == "optimizer"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "ort-add-div-mul-divmulfusion-rejected-valid",  # another neighbour
        "ort-cumsum-not-a-scalar",  # another rule that an empty input skips
        "ort-gather-range-gathertoslicefusion-rejected-valid",  # a consumer of the wrong result
        "ort-maxpool-non-finite-padded",  # an attribute that only served another
        "ort-maxpool-quantizelinear-transpose-qdqpropagationtransformer-wrong-result",  # a node in between
        "ort-resize-negative-size",  # another symptom of a negative axis
    ],
)
def test_a_duplicate_of_the_first_release_is_signed_as_its_defect(worker, name):
    entry = shipped(name)
    assert shrunk(worker, GRAPHS.decode(entry.case)).signature().id == entry.id != name


def test_one_error_of_one_operator_is_one_defect(worker):
    first, second = (
        shrunk(worker, GRAPHS.decode(shipped(f"ort-matmul-empty-inner{end}").case)) for end in ("", "-vector")
    )
    assert marks(first.signature(), first.failure) == marks(second.signature(), second.failure) != []


@pytest.mark.slow
def test_deaths_in_one_instruction_and_a_failure_that_needs_an_empty_tensor_stay_apart():
    with Worker(GRAPHS.system, Environment(python_with(OLD), timeout=PATIENCE)) as old:
        deaths = [shrunk(old, one_node("Mod", *operands)) for operands in (([1], [0]), ([-(2**63)], [-1]))]
        assert set(marks(deaths[0].signature(), deaths[0].failure)).isdisjoint(
            marks(deaths[1].signature(), deaths[1].failure)
        )
        no_op = shrunk(old, one_node("ReduceSum", floats(0), opset=13, noop_with_empty_axes=1))
        assert no_op.signature().id == "ort-reducesum-empty-no-op"


def test_a_size_that_no_real_model_has_is_a_defect_apart_and_far_fetched(worker):
    extreme = shrunk(worker, GRAPHS.decode(shipped("ort-maxpool-dilated").case)).signature()
    ordinary = shrunk(worker, GRAPHS.decode(shipped("ort-maxpool-auto-pad-dilated").case)).signature()
    assert extreme.clues.far_fetched and "extreme" in extreme.id and not ordinary.clues.far_fetched


@pytest.mark.slow
def test_div_and_mod_of_the_least_integer_are_two_defects():
    operands = np.array([-(2**31)], np.int32), np.array([-1], np.int32)
    with Worker(GRAPHS.system, Environment(python_with(OLD), timeout=PATIENCE)) as old:
        ids = [shrunk(old, one_node(op, *operands)).signature().id for op in ("Div", "Mod")]
    assert ids == ["ort-div-min-by-minus-one", "ort-mod-min-by-minus-one"]


@pytest.mark.slow
def test_a_known_defect_of_a_pass_does_not_hide_its_other_one(tmp_path):
    graph = "g (int64[1] a, int64[1] b) => (int64[1] o) <int64 one = {1}> { d = Div(one, a)  o = Mul(d, b) }"
    (found,) = check(tmp_path, graph, {"a": np.array([2]), "b": np.array([10])}).findings.values()
    assert found["id"] == "ort-div-mul-divmulfusion-integer-wrong-result"
    assert found["id"] not in shipped("ort-div-mul-divmulfusion-wrong-result").names


NORMALIZATION = """g ({type}[3, {width}] x) => ({type}[3, 4] y, {type}[3, {width}] z)
<{type} two = {two}, {type} one = {one}, {type}[4] scale = {scale}> {{
  centre = Abs(x)
  square = Pow(centre, two)
  mean = ReduceMean <axes = [-1]> (square)
  sum = Add(mean, one)
  root = Sqrt(sum)
  normal = Div(centre, root)
  y = Mul(normal, scale)
  z = Pow(x, two)
}}"""


@pytest.mark.slow
def test_two_refusals_by_one_pass_of_the_same_operators_are_two_defects(tmp_path):
    """The fusion takes a scale that broadcasts; and in float16 it loses a value that a cast was inserted for."""
    ids = []
    for name, dtype, width, one, two in (("float", "f4", 1, 1, 2), ("float16", "f2", 4, 15360, 16384)):
        graph = NORMALIZATION.format(
            type=name, width=width, one=f"{{{one}}}", two=f"{{{two}}}", scale=f"{{{one}, {two}, {one}, {two}}}"
        )
        ids += check(tmp_path, graph, {"x": floats(3, width).astype(dtype)}, f"--with={OLD}").findings
    assert len(set(ids)) == 2 and all(id_.startswith("ort-simplifiedlayernormfusion-") for id_ in ids)


def test_the_false_alarms_of_the_first_release_pass(worker):
    withdrawn = [entry for entry in corpus.overlay([]).values() if entry.withdrawn]
    assert len(withdrawn) == 3
    assert not any(failures(GRAPHS, worker, GRAPHS.decode(entry.case)) for entry in withdrawn)


def test_an_axis_that_keeps_its_length_need_not_shift(worker):
    modes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "ceil"}
    case = one_node("Resize", floats(2), floats(0), np.array([1.25], "f"), opset=11, **modes)
    assert [verdict.result for verdict in GRAPHS.judge(case, worker.observe(GRAPHS.render(case)))] == ["pass"]


@pytest.mark.slow
def test_an_unchanged_release_has_no_news_but_what_is_private(tmp_path):
    valid_or_named = "ort-split", "ort-ops", "ort-graphs", "ort-composed"  # The others may draw an endless loop.
    for seed in range(4):
        ran = fencepost(tmp_path, "run", *valid_or_named, "--cases=75", f"--seed={seed}", "--jobs=1", *LESS_PATIENT)
        assert len(ran.findings) > 40
        assert [id_ for id_, found in ran.findings.items() if found["status"] != "known" and not found["private"]] == []


def test_a_refusal_is_no_finding_if_the_unoptimized_model_is_unsupported(worker):
    case = GRAPHS.decode(shipped("ort-clip-relu-fusereluclip-rejected-valid").case)
    (failure,) = failures(GRAPHS, worker, case)

    class WithoutKernel:
        def is_unsupported(self, variant):
            return variant.options["optimize"] == "off"

    assert GRAPHS.excuse(case, failure, WithoutKernel())
    assert not GRAPHS.excuse(case, replace(failure, kind="crash"), WithoutKernel())
    assert not shrunk(worker, case).excuse()


@pytest.mark.slow
def test_a_missing_check_that_the_corpus_does_not_know_is_not_exported(tmp_path, worker):
    """Its symptom here is mild. That of another run may be an access out of bounds."""
    case = GRAPHS.decode(shipped("ort-conv-attribute-length").case)
    announced = []
    store = Store(tmp_path / "crashes")
    pipeline = Pipeline(store, Classifier(), HarnessErrors(tmp_path, pytest.fail), announced.append)
    pipeline.from_search(Failing(GRAPHS, worker, case, failures(GRAPHS, worker, case)[0]))
    assert [(found.kind, found.private) for found in announced] == [("accepted-invalid", True)]
    assert "1 private" in fencepost(tmp_path, "report", "--export=export").out
    assert not Store(tmp_path / "export").folders() and announced[0].id not in (tmp_path / "report.html").read_text()
