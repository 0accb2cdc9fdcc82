"""`fencepost check` on real releases, with models that are built here."""

import re
import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

from fencepost.fuzz.cli import main
from helpers import fencepost, floats, planted

pytestmark = pytest.mark.slow

DOMAINS = '"com.microsoft": 1, "ai.onnx.ml": 1'


def save(folder, graph, weights=None, opset=17, ir_version=8, **options):
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}, {DOMAINS}]> {graph}')
    source = np.random.default_rng(0)
    for name, shape in (weights or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(source.normal(0, 0.2, shape).astype("f"), name))
    onnx.save(model, folder / "my modèl.onnx", **options)
    return "my modèl.onnx"


RESIDUAL = """g (float[batch, 3, side, side] image) => (float[batch, 10] logits, int64[batch, 1] label) {
  a = Conv <pads = [1, 1, 1, 1]> (image, w0)
  variance = Abs(gamma)
  b = BatchNormalization(a, gamma, beta, beta, variance)
  c = Relu(b)
  d = Conv <pads = [1, 1, 1, 1]> (c, w1, beta)
  e = Add(d, c)
  f = GlobalAveragePool(e)
  h = Flatten(f)
  logits = Gemm(h, w2)
  label = ArgMax <axis = 1> (logits)
}"""
RESIDUAL_WEIGHTS = {"w0": (16, 3, 3, 3), "w1": (16, 16, 3, 3), "gamma": (16,), "beta": (16,), "w2": (16, 10)}

ENCODER = """g (int64[batch, length] ids, bool go) => (float[batch, length, 32] out) {
  e = Gather(table, ids)
  n = LayerNormalization(e, gamma, gamma)
  q = MatMul(n, w)
  k = Transpose <perm = [0, 2, 1]> (n)
  s = MatMul(q, k)
  p = Softmax(s)
  v = MatMul(p, n)
  out = If(go) <then_branch = a () => (float[] y) { y = Erf(v) }, else_branch = b () => (float[] z) { z = Add(v, e) }>
}"""


def test_a_clean_convolutional_model_with_external_data(tmp_path):
    model = save(tmp_path, RESIDUAL, RESIDUAL_WEIGHTS, save_as_external_data=True, location="w.bin")
    before = (tmp_path / "w.bin").read_bytes()
    ran = fencepost(tmp_path, "check", model, "--dim", "side=4:9", "--dim", "batch=2", "--seed", 1)
    assert ran.status == 0 and ran.json["targets"][0]["verdicts"]["pass"] == ran.json["targets"][0]["executions"] >= 4
    assert "batch=2, side=4" in ran.out and "side=9" in ran.out and "side=10" not in ran.out
    assert "no findings: judged 10 of 10 nodes" in ran.out and "not judged" not in ran.out
    assert (tmp_path / "w.bin").read_bytes() == before
    (tmp_path / "w.bin").unlink()
    ran = fencepost(tmp_path, "check", model)
    assert ran.status == 2 and "external data" in ran.err


def test_a_clean_attention_model_with_a_subgraph(tmp_path):
    ran = fencepost(tmp_path, "check", save(tmp_path, ENCODER, {"table": (50, 32), "gamma": (32,), "w": (32, 32)}))
    assert ran.status == 0 and ran.json["targets"][0]["verdicts"]["pass"] == 6
    assert ran.json["targets"][0]["counts"]["nodes"] == 10 and "no oracle" not in ran.out


SPLITTER = """g (float[n] secret_name, int64[2] sizes) => (float[] y, float[] z) {
  a = Tanh(secret_name)
  b, c = Split(a, sizes)
  y = Sigmoid(b)
  z = Neg(c)
}"""


def test_an_invalid_input_is_refused_or_is_a_private_finding(tmp_path):
    np.savez(tmp_path / "in.npz", secret_name=floats(40), sizes=np.array([45, -5]))
    arguments = ("check", save(tmp_path, SPLITTER), "--inputs", "in.npz")
    ran = fencepost(tmp_path, *arguments)
    assert ran.status == 0 and "breaks the rule negative-size, and is rightly refused" in ran.out
    ran = fencepost(tmp_path, *arguments, "--with", "onnxruntime==1.28.0")
    record = ran.record("ort-split-negative-size")
    assert ran.status == 1 and ran.findings[record["id"]]["status"] == "known"
    assert record["private"] and record["kind"] == "out-of-bounds" and "secret_name" not in str(record)
    assert [node["op"] for node in record["case"]["nodes"]] == ["Split"]
    assert "your own model" in (tmp_path / "crashes" / record["id"] / "report.md").read_text()
    for baseline, outcome in (("onnxruntime==1.20.1", (0, "preexisting")), (sys.executable, (1, "regressed"))):
        ran = fencepost(tmp_path, *arguments, "--with", "onnxruntime==1.28.0", "--baseline", baseline)
        assert (ran.status, ran.findings[record["id"]]["status"]) == outcome


def test_an_optimizers_fault_is_reduced_to_its_nodes(tmp_path):
    graph = """g (float[1, 1, n] x) => (float[] y) <int64[6] pads = {0, 0, 1, 0, 0, 0}> {
      a = Tanh(x)
      b = Exp(a)
      c = Pad(b, pads)
      d = AveragePool <kernel_shape = [2]> (c)
      e = Sqrt(d)
      y = Add(e, b)
    }"""
    ran = fencepost(tmp_path, "check", save(tmp_path, graph), "--with", "onnxruntime==1.20.1")
    (found,) = ran.findings.values()
    assert (ran.status, found["kind"], found["subject"]) == (1, "wrong-result", ["AveragePool", "Pad", "Pad_Fusion"])


@pytest.mark.parametrize(("fault", "kind"), [("optimized-wrong", "wrong-result"), ("segfault", "crash")])
def test_a_planted_fault_where_there_is_no_oracle(tmp_path, fault, kind):
    graph = "g (float[3] x) => (float[] y) { a = OP(x) b = OP(a) y = OP(b) }"
    model = save(tmp_path, graph.replace("OP", "com.microsoft.QuickGelu"))
    ran = fencepost(tmp_path, "check", model, "--seed", 1, *planted(fault))
    (found,) = ran.findings.values()
    assert (ran.status, found["kind"], found["target"], found["subject"][0]) == (1, kind, "ort-model", "QuickGelu")
    folder = tmp_path / found["path"]
    assert len(onnx.load(folder / "model.onnx").graph.node) == 1
    assert fencepost(tmp_path, "replay", folder, *planted(fault)).status == 1
    assert fencepost(tmp_path, "replay", folder).status == 0
    assert subprocess.run([sys.executable, folder / "repro.py"]).returncode == 0


def test_rounding_that_a_model_amplifies_is_no_finding(tmp_path):
    """Folding the scale into the weights changes the last bits, and the sine of a huge number makes that gross."""
    graph = """g (float[1, 8, 4, 4] x) => (float[] y) <float big = {3.3e6}> {
      a = Conv(x, w)
      b = Mul(a, big)
      y = Sin(b)
    }"""
    ran = fencepost(tmp_path, "check", save(tmp_path, graph, {"w": (8, 8, 3, 3)}), "--seed", 1)
    assert ran.status == 0 and "no more than rounding explains" in ran.out


def test_a_model_that_cannot_be_judged_is_no_success(tmp_path):
    ran = fencepost(tmp_path, "check", save(tmp_path, "g (float[3] x) => (float[] y) { y = NoSuchOperator(x) }"))
    assert ran.status == 3 and "NoSuchOperator" in ran.err


@pytest.mark.parametrize("content", [b"", b"not a model\n", b"\x08\x07\x3a\xff\xff\x03"])
def test_a_file_that_is_no_model(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    ran = fencepost(tmp_path, "check", "model.onnx")
    assert ran.status == 2 and "model.onnx: not an ONNX model" in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dim", "m=1:2"], "dynamic dimensions are ['n']"),
        (["--dim", "n=9:1"], "LO <= HI"),
        (["--dim", "n=99999999999"], "over the limit"),
        (["--inputs", "my modèl.onnx"], "numpy.savez"),
        (["--inputs", "few.npz"], "the model takes ['secret_name', 'sizes']"),
        (["--inputs", "double.npz"], "is float64[1], not float32"),
    ],
)
def test_bad_inputs(tmp_path, arguments, message):
    np.savez(tmp_path / "few.npz", sizes=[1, 1])
    np.savez(tmp_path / "double.npz", secret_name=[1.0], sizes=[1, 0])
    ran = fencepost(tmp_path, "check", save(tmp_path, SPLITTER), *arguments)
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize(
    ("node", "feed", "release", "kind"),
    [
        ("ai.onnx.ml.ArrayFeatureExtractor", {"x": floats(1, 4), "i": np.array([-1])}, "1.23.2", "out-of-bounds"),
        ("com.microsoft.Inverse", {"x": floats(4)}, "1.26.0", "crash"),
        ('BitShift <direction = "RIGHT">', {"x": np.uint64([5]), "n": np.uint64([64])}, "1.26.0", "wrong-result"),
        ("LRN <alpha = 4294967296.0, size = 4294967297>", {"x": floats(1, 3, 2, 2)}, "1.23.2", "wrong-result"),
    ],
    ids=["before-a-buffer", "only-without-shapes", "shift", "huge-attribute"],
)
def test_a_defect_that_a_later_release_cures(tmp_path, capsys, node, feed, release, kind):
    inputs = ", ".join(f"{x.dtype.name.replace('float32', 'float')}[] {name}" for name, x in feed.items())
    output = inputs.partition("[")[0]
    model = save(tmp_path, f"g ({inputs}) => ({output}[] y) {{ y = {node} ({', '.join(feed)}) }}")
    np.savez(tmp_path / "in.npz", **feed)
    arguments = [tmp_path / model, "--inputs", tmp_path / "in.npz", "--out", tmp_path / "out"]
    assert main(["check", *map(str, arguments), f"--with=onnxruntime=={release}"]) == 1
    assert f"({kind}, " in capsys.readouterr().out


def test_strict_fails_on_what_was_not_judged(tmp_path, capsys):
    def status(graph, *flags):
        return main(["check", str(tmp_path / save(tmp_path, graph)), "--out", str(tmp_path), "--seed=1", *flags])

    partly = "g (float[2] x) => (float[] y) { a = Neg(x) y = com.microsoft.QuickGelu(a) }"
    assert status(partly) == 0
    assert capsys.readouterr().out.splitlines()[-1] == (
        "no findings: judged 1 of 2 nodes, compared 4 elements with oracles, and optimization levels on 2 of 2 input "
        "sets; not judged: 1 QuickGelu (no oracle)"
    )
    assert status(partly, "--strict", "--exit-zero") == 3 and "1 QuickGelu" in capsys.readouterr().err
    assert status("g (float[2] x) => (float[] y) { y = Neg(x) }", "--strict") == 0


def test_a_scan_that_is_not_its_body_has_a_reproducer(tmp_path):
    graph = """g (float[3] x) => (float[] y) {
      y = Scan <num_scan_inputs = 1, body = b (float e) => (float f) { f = Neg(e) }> (x)
    }"""
    ran = fencepost(tmp_path, "check", save(tmp_path, graph), "--cases=1", *planted("wrong-element"))
    (found,) = ran.findings.values()
    assert (ran.status, found["kind"], found["subject"]) == (1, "wrong-result", ["Scan"])
    assert subprocess.run([sys.executable, tmp_path / found["path"] / "repro.py"]).returncode == 0


def test_a_model_in_onnx_runtime_s_own_format(tmp_path, capsys):
    model = tmp_path / save(tmp_path, ENCODER, {"table": (50, 32), "gamma": (32,), "w": (32, 32)})
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    onnxruntime.InferenceSession(model, options)
    assert main(["check", str(tmp_path / "model.ort"), "--cases=1", "--out", str(tmp_path)]) == 0
    assert "judged 9 of 10 nodes" in capsys.readouterr().out


@pytest.mark.parametrize(("field", "name"), [("opset", "ai.onnx opset"), ("ir_version", "IR version")])
def test_a_version_that_the_release_does_not_load_is_named_with_the_newest_that_it_does(tmp_path, field, name):
    graph = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
    model = save(tmp_path, graph, **{field: 60})
    ran = fencepost(tmp_path, "check", model)
    assert ran.status == 3 and f"has {name} 60, which ONNX Runtime" in ran.err and "Relu" not in ran.out
    newest = int(re.search(rf"export it with {name} (\d+) or lower", ran.err)[1])
    onnxruntime.InferenceSession(tmp_path / save(tmp_path, graph, **{field: newest}))
    with pytest.raises(Exception, match=r"official support|Unsupported model IR version"):
        onnxruntime.InferenceSession(tmp_path / save(tmp_path, graph, **{field: newest + 1}))
