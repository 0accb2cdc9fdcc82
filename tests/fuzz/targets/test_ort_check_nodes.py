"""How `check` judges one input set of a model. The failures that reach the pipeline are listed, and not stored."""

import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from fencepost.fuzz.campaign.events import Reporter
from fencepost.fuzz.campaign.summary import Summary
from fencepost.fuzz.check.model import runner
from fencepost.fuzz.check.model.checker import Checker
from fencepost.fuzz.check.model.graph import Graph, Scope
from fencepost.fuzz.check.model.rounding import measured_bounds
from fencepost.fuzz.check.model.walk import MOST_ITERATIONS
from fencepost.fuzz.errors import BadInput
from fencepost.fuzz.observation import Outcome
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.ort.system import ORT
from fencepost.fuzz.verdicts import Verdict
from helpers import PATIENCE, PLANTED, floats, python_with

IMPORTS = '<ir_version: 10, opset_import: ["": {}, "local": 1, "com.microsoft": 1, "ai.onnx.ml": 1]>'
FUNCTION = '<domain: "local", opset_import: ["": 17, "local": 1]>'


@dataclass
class Checked:
    """It stands in for the pipeline."""

    failing: list = field(default_factory=list)
    verdict: Verdict | None = None
    gaps: list = field(default_factory=list)
    counts: dict = field(default_factory=dict)

    def from_check(self, failing):
        self.failing.append(failing)
        return Verdict.of(failing.failure)

    @property
    def found(self):
        return [(each.target.name, each.failure.kind, *each.failure.subject) for each in self.failing]

    @property
    def is_all_judged(self):
        return self.verdict.result == "pass" and not self.gaps and self.counts["nodes judged"] == self.counts["nodes"]


def check(worker, text, opset=17, weights=None, imports=IMPORTS, **feed):
    model = onnx.parser.parse_model(imports.format(opset) + text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in (weights or {}).items())
    checked = Checked()
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph.of(model, Path(folder))
        checker = Checker(graph, runner.Runner(worker, graph.folder, {}), checked, Reporter(Summary(), print))
        checked.verdict = checker.check({name: np.asarray(value) for name, value in feed.items()})
    checked.gaps, checked.counts = checker.extent.gaps, checker.extent.counts
    return checked


@pytest.fixture(scope="module")
def worker():
    with Worker(ORT, Environment(sys.executable, timeout=PATIENCE)) as started:
        yield started


def faulty(fault):
    variables = {"PYTHONPATH": str(PLANTED / "faulty_ort"), "PLANTED_FAULT": fault}
    return Worker(ORT, Environment(sys.executable, timeout=PATIENCE, variables=variables))


@pytest.fixture(scope="module")
def wrong_on_three():
    with faulty("wrong-element") as started:
        yield started


def holding(inner):
    """Models in which these nodes make `r` of `v`, a vector, in each kind of body."""
    body = f"(float[] r) {{ {inner} }}"
    same = "else_branch = e () => (float[] s) { s = Identity(v) }"
    return {
        "If": f"g (float[n] v, bool go) => (float[] y) {{ y = If(go) <then_branch = t () => {body}, {same}> }}",
        "Loop": f"""g (float[n] v, bool go) => (float[] y) <int64 two = {{2}}> {{
          y = Loop(two, go) <body = b (int64 i, bool c) => (bool d, float[] r) {{ d = Identity(c) {inner} }}> }}""",
        "Scan": f"""g (float[n] v, bool go) => (float[] y) <float[2] steps = {{0, 1}}> {{
          y = Scan <num_scan_inputs = 1, body = b (float step) => {body}> (steps) }}""",
        "function": f"""g (float[n] v, bool go) => (float[] y) {{ y = local.F(v) }}
          {FUNCTION} F (v) => (r) {{ {inner} }}""",
    }


@pytest.mark.parametrize("kind", list(holding("")))
def test_a_wrong_node_is_found_inside_a_body(wrong_on_three, kind):
    """Only Neg gets three elements."""
    inner = "a = Concat <axis = 0> (v, v, v) b = Neg(a) r = Concat <axis = 0> (v, b)"
    checked = check(wrong_on_three, holding(inner)[kind], v=floats(1), go=True)
    assert checked.found == [("ort-ops", "wrong-result", "Neg")]


def test_an_optimizer_s_fault_is_reduced_to_the_nodes_of_a_body():
    inner = "a = Concat <axis = 0> (v, v, v) r = Neg(a)"
    text = holding(inner)["function"].replace("float[n] v, bool go", "float[3] v")
    with faulty("optimized-wrong") as started:
        (found,) = check(started, text, v=floats(3)).found
    assert found == ("ort-ops", "wrong-result", "Concat")


def test_a_branch_that_is_not_taken_is_named(worker):
    checked = check(worker, holding("r = Neg(v)")["If"], v=floats(4), go=False)
    assert checked.verdict.result == "pass" and checked.gaps == ["1 Neg (never reached)"]


LOOP = """g (float[2] x, int64 most, bool go) => (float[] last, float[] all) <float limit = {20}> {
  last, all = Loop(most, CONDITION, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
    f = Cast <to = 1> (i)
    t = Add(s, f)
    u = Mul(t, x)
    top = ReduceMax <keepdims = 0> (t)
    d = Less(top, limit)
  }>
}"""


@pytest.mark.parametrize("most", [3, 50])
def test_a_loop_ends_by_its_count_or_its_condition(worker, most):
    assert check(worker, LOOP.replace("CONDITION", "go"), x=floats(2), most=most, go=True).is_all_judged


def test_a_loop_that_cannot_be_followed_is_named(worker):
    checked = check(worker, LOOP.replace("CONDITION", '""'), x=floats(2), most=50, go=True)
    assert checked.gaps == ["1 Loop (the spec ignores its body's condition, and runtimes obey it)"]
    endless = f"""g (bool go) => (bool[] y) <int64 most = {{{MOST_ITERATIONS + 1}}}> {{
      y = Loop(most, go) <body = b (int64 i, bool c) => (bool c, bool d) {{ d = Not(c) }}> }}"""
    assert check(worker, endless, go=True).gaps == [f"1 Loop (past {MOST_ITERATIONS} iterations)"]


def test_a_scan_along_other_axes_and_backwards(worker):
    text = """g (float[2] s, float[2, 4] x) => (float[] t, float[] y) {
      t, y = Scan <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1], scan_output_axes = [1],
        scan_output_directions = [1], body = b (float[2] a, float[2] e) => (float[2] c, float[2] d) {
          c = Add(a, e) d = Mul(c, e) }> (s, x) }"""
    assert check(worker, text, s=floats(2), x=floats(2, 4)).is_all_judged


def test_functions_get_attributes_defaults_and_omitted_inputs(worker):
    text = f"""g (float[4] x, float top) => (float[] y) {{ a = local.F <slope = 0.5> (x, top) y = local.F(a) }}
      {FUNCTION} F <slope: float = 2.0> (v, top) => (r) {{
        n = Neg(v) l = LeakyRelu <alpha: float = @slope> (n) r = Clip(l, "", top) }}"""
    checked = check(worker, text, x=floats(4) - 2, top=np.float32(0.25))
    assert checked.is_all_judged and checked.counts["nodes"] == 8


def test_a_function_that_calls_itself_is_bad_input(worker):
    with pytest.raises(BadInput, match="calls itself"):
        check(worker, holding("r = local.F(v)")["function"])


@pytest.mark.slow
def test_a_sequence_survives_a_release_that_borrows_its_members():
    text = """g (float[64] x) => (float[] y) <int64 most = {12}, bool go = {1}> {
      e = SequenceEmpty()
      s = Loop(most, go, e) <body = b (int64 i, bool c, seq(float[]) a) => (bool c, seq(float[]) z) {
        z = SequenceInsert(a, x) }>
      y = ConcatFromSequence <axis = 0> (s)
    }"""
    with Worker(ORT, Environment(python_with("onnxruntime==1.20.1"), timeout=PATIENCE)) as old:
        checked = check(old, text, x=floats(64))
    assert checked.verdict.result == "pass" and not any("Loop" in gap for gap in checked.gaps)


def test_empty_sequences_maps_and_narrow_types_pass_between_nodes(worker):
    text = """g (float[2, 2] x) => (float[] y, seq(map(int64, float)) z) {
      e = SequenceEmpty()
      s = SequenceInsert(e, x)
      c = ConcatFromSequence <axis = 0> (s)
      eight = Cast <to = 17> (c)
      brain = Cast <to = 16> (eight)
      y = Cast <to = 1> (brain)
      z = ai.onnx.ml.ZipMap <classlabels_int64s = [4, 7]> (y)
    }"""
    checked = check(worker, text, opset=21, x=floats(2, 2) / 3)
    assert checked.verdict.result == "pass" and checked.counts["input sets compared across levels"] == 1
    assert not any("never reached" in gap or "its nodes" in gap for gap in checked.gaps)


OLD_NODES = [
    (9, "Clip <min = 2.5, max = 7.0> (x)"),
    (9, 'Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], mode = "reflect"> (x)'),
    (7, "Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5> (x)"),
    (9, "Slice <starts = [1], ends = [-1], axes = [3]> (x)"),
    (7, "Upsample <scales = [1.0, 1.0, 2.0, 4.0]> (x)"),
    (7, "Softmax <axis = 2> (x)"),
    (8, "Sum(x, x, x)"),
    (10, "AveragePool <kernel_shape = [2, 2], pads = [1, 0, 0, 1]> (x)"),
    (9, "Dropout <ratio = 0.5> (x)"),
]


@pytest.mark.parametrize(("opset", "node"), OLD_NODES)
def test_a_node_of_an_old_opset_is_judged(worker, opset, node):
    checked = check(worker, f"g (float[1, 2, 3, 4] x) => (float[] y) {{ y = {node} }}", opset, x=floats(1, 2, 3, 4))
    assert checked.is_all_judged and checked.counts["elements compared"] >= 12


@pytest.mark.parametrize(("opset", "node"), [(7, "y = Sum(x, one)"), (9, "b = Equal(x, x) y = Cast <to = 1> (b)")])
def test_what_an_old_opset_did_not_allow_is_no_finding(worker, opset, node):
    checked = check(worker, f"g (float[2] x) => (float[] y) <float one = {{1}}> {{ {node} }}", opset, x=floats(2))
    assert checked.verdict.result == "inconclusive" and not checked.found


def test_a_defect_is_the_same_at_an_old_opset(worker):
    text = """g (float[1, 1, 5] x) => (float[] y) {
      y = MaxPool <auto_pad = "SAME_UPPER", dilations = [2], kernel_shape = [2]> (x) }"""
    old, new = (check(worker, text, opset, x=floats(1, 1, 5)) for opset in (10, 11))
    assert old.found == [("ort-ops", "wrong-result", "MaxPool")] and old.failing[0].case == new.failing[0].case


def test_a_clean_refusal_of_what_the_spec_leaves_open_passes(worker):
    checked = check(worker, "g (int64[2] a, int64[2] b) => (int64[] y) { y = Mod(a, b) }", a=[5, 6], b=[2, 0])
    assert checked.verdict.result == "pass" and "cleanly refused" in checked.verdict.reason
    assert checked.gaps == ["the optimized model on 1 input set (the unoptimized one gave no results)"]


def test_nothing_compared_is_no_pass(worker):
    checked = check(worker, "g (float[0] x) => (float[] y) { y = com.microsoft.QuickGelu(x) }", x=floats(0))
    assert checked.verdict == Verdict("inconclusive", "nothing was compared")


QUANTIZED = """g (float[1, 3, 6, 6] x) => (float[] y)
<float xs = {1e-4}, uint8 z = {128}, float ws = {SCALE}, int8 wz = {0},
 float[4] b = {1, -1, 0.5, 0.1}, float ys = {0.01}> {
  xq = QuantizeLinear(x, xs, z)
  xd = DequantizeLinear(xq, xs, z)
  wd = DequantizeLinear(w, ws, wz)
  c = Conv(xd, wd, b)
  q = QuantizeLinear(c, ys, z)
  d = DequantizeLinear(q, ys, z)
  y = com.microsoft.QuickGelu(d)
}"""


@pytest.mark.parametrize(("scale", "result"), [("1e-6", "finding"), ("0.3", "pass")])
def test_a_quantized_result_is_held_to_its_derived_bound(worker, scale, result):
    """With the small scale, the bias that the optimizer quantizes does not fit 32 bits."""
    source = np.random.default_rng(0)
    weights = {"w": source.integers(-60, 60, (4, 3, 3, 3), np.int8)}
    x = source.uniform(-0.01, 0.01, (1, 3, 6, 6)).astype("f")
    checked = check(worker, QUANTIZED.replace("SCALE", scale), weights=weights, x=x)
    assert checked.verdict.result == result
    assert all(found[1:3] == ("wrong-result", "Conv") for found in checked.found)


class Altered:
    """A worker that gives `change(outcome)` for an optimized model with the graph name "g", as no piece of it has."""

    def __init__(self, worker, change):
        self.refresh = worker.refresh
        self._worker = worker
        self._change = change

    def observe(self, request):
        model = request.program["model"]
        is_whole = (onnx.load_from_string(model) if isinstance(model, bytes) else onnx.load(model)).graph.name == "g"
        return tuple(
            replace(build, runs=(self._change(build.runs[0]),))
            if is_whole and how["level"] != "ORT_DISABLE_ALL"
            else build
            for build, how in zip(self._worker.observe(request), request.builds, strict=True)
        )


@pytest.mark.parametrize(("declared", "found"), [(2, [("ort-model", "rejected-valid", "Abs", "Neg")]), (5, [])])
def test_a_refusal_that_no_piece_shows_is_kept_whole_unless_the_model_is_false(worker, declared, found):
    refusing = Altered(worker, lambda _: Outcome("refused", message="planted refusal"))
    text = f"g (float[n] x) => (float[{declared}] y) {{ a = Neg(x) y = Abs(a) }}"
    checked = check(refusing, text, x=floats(2))
    assert checked.found == found and (found or "declares 'y' as [5], and it is [2]" in checked.verdict.reason)


def test_a_difference_that_only_a_whole_quantized_model_shows_is_named(worker):
    text = """g (float[2, 2] x) => (float[] y) {
      a = com.microsoft.QuickGelu(x) q, s, z = DynamicQuantizeLinear(a) y = DequantizeLinear(q, s, z) }"""
    checked = check(Altered(worker, lambda run: replace(run, value=[run.value[0] + 0.1])), text, x=floats(2, 2))
    assert checked.counts["input sets compared across levels"] == 0
    assert checked.gaps[-1].startswith("the optimized model's outputs on 1 input set (rounding grows")


def test_large_tensors_go_through_files(worker, monkeypatch):
    monkeypatch.setattr(runner, "_MOST_SENT", 16)
    checked = check(worker, "g (float[9] x) => (float[] y) { a = Neg(x) y = Add(a, x) }", x=floats(9))
    assert checked.is_all_judged and checked.counts["elements compared"] == 18


@pytest.mark.parametrize("mask", [-1e9, np.finfo(np.float32).min / 2])
def test_a_mask_in_an_output_hides_no_difference_beside_it(mask):
    text = "g (float[3] x, float[3] mask) => (float[] y) { y = Add(x, mask) }"
    with faulty("optimized-wrong") as started:
        checked = check(started, text, x=floats(3), mask=np.array([0, mask, 0], np.float32))
    assert [found[1] for found in checked.found] == ["wrong-result"]


def test_a_mask_widens_no_measured_bound_but_its_own(worker, tmp_path):
    text = "g (float[2] x, float[2] mask) => (float[] y) { a = Exp(x) y = Add(a, mask) }"
    graph = Graph.of(onnx.parser.parse_model(IMPORTS.format(17) + text), tmp_path)
    scope = Scope(graph, {"x": np.ones(2, np.float32), "mask": np.array([0, -1e9], np.float32)})
    (bound,) = measured_bounds(runner.Runner(worker, tmp_path, {}), scope, [0, 1], ["y"])
    assert bound[0] < 0.1 and bound[1] > 64  # the spacing of float32 there


def test_a_node_that_names_one_output_twice_is_not_taken_for_valid(worker):
    checked = check(worker, "g (float[2] x) => (float[] y) { y, y = Split(x) }", x=floats(2))
    assert checked.verdict.result == "inconclusive" and not checked.found


def test_a_node_of_no_opset_is_not_judged_as_one_of_the_first(worker):
    """ONNX Runtime takes the newest, in which Softmax has another default axis."""
    text = "g (float[2, 2, 2] x) => (float[] y) { y = Softmax(x) }"
    checked = check(worker, text, imports='<ir_version: 10, opset_import: ["local": 1]>', x=floats(2, 2, 2))
    assert not checked.found and checked.counts["nodes judged"] == 0


def test_a_model_that_is_too_new_is_called_so(worker):
    text = "g (float[2] x) => (float[] y) { y = Neg(x) }"
    checked = check(worker, text, imports='<ir_version: 99, opset_import: ["": 17]>', x=floats(2))
    assert checked.verdict.result == "unsupported" and "IR version" in checked.verdict.reason
