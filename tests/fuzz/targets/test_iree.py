"""The IREE targets on the real compiler."""

import itertools
import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.observation import Build, Fault, Outcome
from fencepost.fuzz.runner.batching import observe_together
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.confirm import run_reproducer
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.targets.iree import programs
from fencepost.fuzz.verdicts import Stage
from fencepost.oracles.tensor import Case, Input, Node, Program, Tensor
from fencepost.oracles.tensor import linalg as linalg_oracles
from fencepost.strategies.bounded import OPERATORS
from helpers import ROOT, fencepost, floats, one_node, python_with, sample

BOUNDS = targets.every()["iree-bounds"]
FIVE = {
    f"iree-size-check-{each}"
    for each in ("static-overflow", "dynamic-bound-overflow", "alignment-overflow", "cumulative-overflow", "sub-byte")
}
STATIC = one_node("Concat", floats(3, 2), floats(3, 1), axis=1)
DYNAMIC = replace(
    STATIC,
    program=replace(STATIC.program, inputs=(Input("x0", "float32", ("n", 2)), Input("x1", "float32", ("n", 1)))),
    options={"least": "1", "bound": "8"},
)


@pytest.fixture(scope="module")
def worker():
    driver = next(ROOT.glob("build/vulkan/share/vulkan/icd.d/lvp_icd.*.json"), None)
    variables = {"VK_ICD_FILENAMES": str(driver), "LD_LIBRARY_PATH": str(ROOT / "build/vulkan/lib")} if driver else {}
    with Worker(BOUNDS.system, Environment(variables=variables)) as started:
        yield started


@pytest.mark.slow
def test_the_size_checks_of_an_old_release_fail_in_five_ways(tmp_path):
    ran = fencepost(
        tmp_path,
        "run",
        "iree-alloc",
        "--no-corpus",
        "--cases",
        400,
        "--seed",
        1,
        "--with",
        "iree-base-compiler==3.11.0",
    )
    assert ran.findings.keys() >= FIVE


@pytest.mark.slow
def test_the_fixed_checks_agree_with_the_oracle(tmp_path):
    ran = fencepost(tmp_path, "run", "iree-alloc", "--no-corpus", "--cases", 600, "--seed", 1)
    assert ran.findings.keys() <= {"iree-size-check-crash-index"}
    assert not ran.json["targets"][0]["verdicts"]["inconclusive"]


@pytest.mark.parametrize(
    "options", [{}, {"entry": "onnx"}, {"backend": "cuda"}, {"backend": "hip"}, {"backend": "vulkan"}]
)
def test_each_entry_and_back_end(worker, options):
    case = replace(DYNAMIC, options=DYNAMIC.options | options)
    if problem := BOUNDS.lacks(worker.facts, BOUNDS.settings(case)):
        pytest.skip(problem)
    results = [each.result for each in BOUNDS.judge(case, worker.observe(BOUNDS.render(case)))]
    assert results == ["pass"] * (1 if options.get("backend") in ("cuda", "hip") else 2)


def test_planted_poison_and_a_planted_value_are_caught(worker):
    (build,) = worker.observe(BOUNDS.render(DYNAMIC))
    wrong = replace(build.runs[0], value=[build.runs[0].value[0][::-1]])
    assert BOUNDS.judge(DYNAMIC, (replace(build, runs=(wrong,)),))[0].failure.kind == "wrong-result"
    text = "define void @main_0123456789ab_dispatch_0() {\n  %a = alloca float, i64 poison\n  ret void\n}"
    assert BOUNDS.judge(DYNAMIC, (replace(build, load=replace(build.load, value=[text])),))[-1].result == "inconclusive"
    name = programs.function(DYNAMIC)["name"]
    assert f"@{name}_dispatch" in build.load.value[0]
    text = text.replace("main_0123456789ab", name)
    failure = BOUNDS.judge(DYNAMIC, (replace(build, load=replace(build.load, value=[text])),))[0].failure
    assert failure.stage is Stage.PROOF
    assert BOUNDS.signature(DYNAMIC, failure, None).id == "iree-impossible-allocation-accepted"


def source_of(case):
    return BOUNDS.render(case).program[0]["source"]


def with_source(case, text):
    request = BOUNDS.render(case)
    inputs = [{**call, "function": "main"} for call in request.inputs]
    return replace(request, program=[{"name": "main", "source": text}], inputs=inputs)


@pytest.mark.slow
def test_every_drawn_program_is_a_case_and_valid_mlir(worker):
    cases = list(itertools.islice(draws.cases(BOUNDS.strategy(worker.facts, {})), 500))
    assert [problem for case in cases if (problem := programs.fault(case))] == []
    assert {node.op for case in cases for node in case.program.nodes} == set(OPERATORS)
    assert all(BOUNDS.decode(json.loads(json.dumps(BOUNDS.encode(x)))) == x for x in cases[:30])
    texts = [source_of(replace(each, options=each.options | {"entry": "mlir"})) for each in cases]
    tool = shutil.which("iree-opt", path=ROOT / ".venv" / "bin") or "iree-opt"
    done = subprocess.run(
        [tool, "--split-input-file"], input="\n// -----\n".join(texts), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr[:2000]


def linalg(op, *arrays, **attributes):
    return replace(one_node(op, *arrays, **attributes), options={"tiling": "off"})


ROWS = np.array([[3, -1, 2, 0], [1, 5, -4, 2]], np.int32)
BYTES = np.arange(-60, 100, 10, dtype=np.int8).reshape(2, 8)
ONE_OF_EACH = [
    linalg("generic", ROWS, ROWS[0, :2], maps="b,2*a+c|c|a,b", combine="Mul", reduce="Max", to=6),
    linalg("generic", ROWS, maps="a,b|b,a", combine="Mul", reduce="Add", to=1, counter="a"),
    linalg("matmul", BYTES, BYTES.T.copy(), form="matmul", to=6),
    linalg("convolution", floats(1, 5, 2), floats(2, 2, 3), form="conv_1d_nwc_wcf", to=1, strides=(2,), dilations=(2,)),
    linalg("pooling", floats(1, 2, 5), floats(2), form="pooling_ncw_max", to=1, strides=(2,), dilations=(1,)),
    linalg("pack", ROWS, axes=(1, 0), tiles=(3, 2), order=(1, 0), padding=7),
    linalg("unpack", floats(2, 3, 4), axes=(0,), order=(1, 0), trims=(1,)),
    linalg("collapse", ROWS, axis=0),
    linalg("expand", ROWS, axis=1, factor=2, outer=1),
    linalg("insert", ROWS, ROWS[:, :2] + 10, offsets=(0, 1), steps=(1, 2)),
    linalg("barrier", ROWS),
    linalg("bitcast", BYTES, to=6),
    linalg("unpack_bits", BYTES, bits=4, signed=1, to=6),
    linalg("pack_bits", BYTES, bits=4),
    linalg("narrow", ROWS, bits=1, signed=1),
    linalg("sort", ROWS, axis=1, descending=1),
    linalg("topk", ROWS, axis=1, k=2),
    linalg("scan", ROWS, axis=1, inclusive=0),
    linalg("scatter", ROWS, np.array([[1], [1]], np.int32), ROWS, accumulate=1),
    linalg("branch", ROWS, ROWS + 1, on="element", then="Mul", otherwise="Sub"),
    linalg("loop", ROWS, ROWS + 1, form="while", combine="Sub", swap=1, trips=3),
    linalg("recurrence", ROWS, combine="Sub"),
]


@pytest.mark.slow
def test_iree_and_the_oracle_agree_on_each_operator_in_one_compilation(worker, monkeypatch):
    assert {case.program.nodes[0].op for case in ONE_OF_EACH} == set(linalg_oracles.OPERATORS)
    sent = []
    observe = worker.observe
    monkeypatch.setattr(worker, "observe", lambda request: sent.append(request) or observe(request))
    observations = observe_together(worker, [BOUNDS.render(case) for case in ONE_OF_EACH])
    for case, observation in zip(ONE_OF_EACH, observations, strict=True):
        assert [verdict.result for verdict in BOUNDS.judge(case, observation)] == ["pass"] * 2, case.program.nodes
    assert len(sent) == 1


@pytest.mark.slow
def test_the_program_that_an_error_points_to_is_compiled_alone(worker, monkeypatch):
    refused = """
    func.func @main(%x: tensor<?xf16>) -> f16 {
      %first = arith.constant 0 : index
      %element = tensor.extract %x[%first] : tensor<?xf16>
      %root = math.cbrt %element : f16
      return %root : f16
    }
    """
    requests = [BOUNDS.render(case) for case in ONE_OF_EACH[6:9]]
    requests.insert(2, with_source(ONE_OF_EACH[0], refused))
    sizes = []
    observe = worker.observe
    monkeypatch.setattr(worker, "observe", lambda request: sizes.append(len(request.program)) or observe(request))
    statuses = [build.load.status for (build,) in observe_together(worker, requests)]
    assert statuses == ["returned", "returned", "refused", "returned"]
    assert sizes == [4, 3, 1]


@pytest.mark.slow
def test_an_old_release_gets_its_own_spellings(tmp_path):
    with Worker(BOUNDS.system, Environment(python_with("iree-base-compiler==3.11.0"))) as old:
        for case in (ONE_OF_EACH[5], ONE_OF_EACH[15]):
            assert [verdict.result for verdict in BOUNDS.judge(case, old.observe(BOUNDS.render(case)))] == ["pass"] * 2


@pytest.mark.parametrize(
    "damage",
    [
        {"maps": "a) {|a"},
        {"maps": "a,b,c|c|a"},
        {"combine": "exec"},
        {"counter": "z"},
        {"to": 9},
        {"maps": 3},
        {"to": "x"},
        {"other": 1},
    ],
)
def test_a_damaged_operator_is_no_case(damage):
    stored = BOUNDS.encode(ONE_OF_EACH[0])
    attributes = {name: {"text": value} if isinstance(value, str) else value for name, value in damage.items()}
    stored["nodes"][0]["attributes"] |= attributes
    with pytest.raises(ValueError):
        BOUNDS.decode(stored)


@pytest.mark.parametrize(
    "options", [{"bound": "2"}, {"bound": "8 }"}, {"divisor": "2"}, {"divisor": "0"}, {"backend": "x"}]
)
def test_a_case_that_iree_need_not_accept_is_no_case(options):
    assert programs.fault(DYNAMIC) is None and programs.fault(replace(DYNAMIC, options=options))


@pytest.mark.slow
def test_a_path_that_iree_cannot_link_in_is_no_finding(tmp_path):
    (folder := tmp_path / "a space").mkdir()
    ran = fencepost(tmp_path, "run", "iree-bounds", "--cases=2", f"--env=TMPDIR={folder}")
    assert ran.status == 3 and "IREE cannot link" in ran.err and not ran.findings


@pytest.mark.parametrize("operands", [("n",), ("n", "n", "n")])
def test_a_maximum_of_other_than_two_dimensions_is_no_case(operands):
    nodes = Node("Shape", ("x",), ("n",), {}), Node("Max", operands, ("y",), {})
    program = Program(18, (Input("x", "float32", ("n",)),), {}, nodes, ("y",))
    assert programs.fault(Case(program, ({"x": Tensor(floats(3))},))) == "it has other than two operands"


def odd_forms(case):
    """With one node given fewer or more operands, or with one attribute or constant of another form."""
    program = case.program
    for position, node in enumerate(program.nodes):
        changed = [replace(node, inputs=node.inputs[:-1]), replace(node, inputs=node.inputs + node.inputs[-1:])]
        changed += [
            replace(node, attributes={**node.attributes, name: ()}) for name in {"perm", "strides"} & {*node.attributes}
        ]
        for odd in changed:
            if odd.inputs:
                yield replace(program, nodes=(*program.nodes[:position], odd, *program.nodes[position + 1 :]))
    for name, constant in program.constants.items():
        flat = constant.array.reshape(-1)
        for array in (flat[:0], flat[0], flat[None], np.tile(flat, 2)):
            yield replace(program, constants={**program.constants, name: Tensor(np.asarray(array))})


@pytest.mark.slow
def test_an_odd_form_is_written_or_is_no_case():
    facts = {"missing": {"vulkan": "none"}, "onnx": False, "folders": [], "vector_widths": [], "flags": []}
    written = refused = 0
    for case in sample(BOUNDS.strategy(facts, {}), 150):
        for program in odd_forms(case):
            odd = replace(case, program=program, feeds=case.feeds[-1:])
            problem = programs.fault(odd)
            if problem is None:
                written += "func.func" in source_of(odd)
            else:
                refused += problem.startswith("it has")
    assert written and refused


@pytest.mark.parametrize(
    ("load", "identity"),
    [
        (Outcome("died", message="SIGSEGV", exit_code=-11), "iree-concat-crash"),
        (Outcome("refused", message="exceeded stack allocation limit"), "iree-impossible-allocation-formed"),
        (Outcome("refused", message="poison"), "iree-refusal-poison"),
    ],
)
def test_a_failure_to_compile_is_named_by_its_cause(load, identity):
    failure = BOUNDS.judge(DYNAMIC, (Build(load, (load,)),))[0].failure
    assert failure.stage is Stage.COMPILE
    assert BOUNDS.signature(DYNAMIC, failure, None).id == identity


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", ["llvm-translation-failed-for-operation-builtin-unrealized", "slice-along-dimension-runs-out-bounds"]
)
def test_an_error_is_named_without_its_location(worker, words):
    case = BOUNDS.decode(json.loads((ROOT / "corpus" / f"iree-refusal-{words}.json").read_text())["case"])
    failure = BOUNDS.judge(case, worker.observe(BOUNDS.render(case)))[0].failure
    assert failure.detail == words.replace("-", " ")


def test_llvms_own_signal_handler_is_no_crash_site():
    """It is installed only once the process has linked something."""
    ours = "libffi.so.8(+0x7110)\nlibc.so.6(+0x3c050)\n"
    theirs = "libc.so.6(syscall+0x19)\nlibIREECompiler.so(+0x5b7522e)\nlibc.so.6(+0x3c050)\n"
    fault = "libIREECompiler.so(+0x7d9b622)\nlibc.so.6(+0x2724a)\n"
    sites = {Outcome("died", log=log).site for log in (ours + fault, ours + theirs + fault)}
    assert sites == {"libIREECompiler.so(+0x7d9b622)"}


def test_a_tensor_that_fills_no_whole_byte_is_a_missing_feature():
    load = Outcome("refused", message="'tensor<2xi2>' does not have integral number of total bytes")
    assert BOUNDS.judge(DYNAMIC, (Build(load, (load,)),))[0].result == "unsupported"


def test_a_death_in_the_runtime_blames_no_operator():
    """The backtrace is from 3.0.0, whose bytecode interpreter makes an aligned store to a register that is not."""
    log = (
        "/lib/x86_64-linux-gnu/libc.so.6(+0x3c050)[0x7fce7065a050]\n"
        "/iree/_runtime_libs/_runtime.cpython-311-x86_64-linux-gnu.so(+0xb9704)[0x7fce6a95e704]\n"
        "/iree/_runtime_libs/_runtime.cpython-311-x86_64-linux-gnu.so(+0xb84ee)[0x7fce6a95d4ee]\n"
    )
    death = Outcome("died", message="SIGSEGV", log=log, exit_code=-11, fault=Fault(0, 128))
    for case in (DYNAMIC, one_node("Sub", floats(1), floats(1))):
        failure = BOUNDS.judge(case, (Build(Outcome("returned", []), (death,)),))[0].failure
        assert BOUNDS.signature(case, failure, None).id == "iree-runtime-out-of-bounds"


def test_a_death_in_a_kernel_blames_its_operator(worker):
    wild_read = """
    func.func @main(%x: tensor<3x2xf32>, %y: tensor<3x1xf32>) -> tensor<3x2xf32> {
      %read = linalg.map ins(%x : tensor<3x2xf32>) outs(%x : tensor<3x2xf32>) (%value: f32, %old: f32) {
        %bits = arith.bitcast %value : f32 to i32
        %row = arith.index_cast %bits : i32 to index
        %far = arith.muli %row, %row : index
        %element = tensor.extract %y[%far, %far] : tensor<3x1xf32>
        linalg.yield %element : f32
      }
      return %read : tensor<3x2xf32>
    }"""
    failure = BOUNDS.judge(STATIC, worker.observe(with_source(STATIC, wild_read)))[0].failure
    assert BOUNDS.signature(STATIC, failure, None).id == "iree-concat-out-of-bounds"


def test_mlir_that_does_not_parse_is_our_fault(worker):
    (build,) = worker.observe(with_source(DYNAMIC, "func.func @main( {"))
    assert build.load.adapter_raised
    assert "does not parse: expected" in build.load.message


def test_a_back_end_that_was_not_built_is_unsupported(worker):
    request = BOUNDS.render(DYNAMIC)
    lacking = {**request.builds[0], "flags": ["--iree-absent-target=1"]}
    assert BOUNDS.judge(DYNAMIC, worker.observe(replace(request, builds=[lacking])))[0].result == "unsupported"


@pytest.mark.slow
def test_a_refusal_by_the_importer_is_irees_answer(worker, monkeypatch, tmp_path):
    case = replace(STATIC, options={"entry": "onnx"})
    model = programs.model(case)
    model.graph.node[0].input[0] = "nowhere"
    with monkeypatch.context() as patch:
        patch.setattr(programs, "model", lambda case: model)
        failure = BOUNDS.judge(case, worker.observe(BOUNDS.render(case)))[0].failure
        assert (failure.kind, failure.stage) == ("rejected-valid", Stage.COMPILE)
        what = Reproduction("planted", failure, worker.timeout, worker.environment.memory)
        refused = BOUNDS.reproducer(case, what)["repro.py"]
    for script, status in ((refused, 1), (BOUNDS.reproducer(case, what)["repro.py"], 0)):
        (tmp_path / "repro.py").write_bytes(script)
        assert run_reproducer(tmp_path, BOUNDS.system, worker.environment) == status


@pytest.mark.slow
def test_a_reproducer_finds_the_flag_for_hip(worker, tmp_path):
    case = replace(STATIC, options={"backend": "hip"})
    load = Outcome("refused", message="planted")
    failure = BOUNDS.judge(case, (Build(load, ()),))[0].failure
    what = Reproduction("planted", failure, worker.timeout, worker.environment.memory)
    (tmp_path / "repro.py").write_bytes(BOUNDS.reproducer(case, what)["repro.py"])
    assert run_reproducer(tmp_path, BOUNDS.system, worker.environment) == 0
