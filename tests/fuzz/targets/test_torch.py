"""The PyTorch targets on the real thing."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.identity import Signature
from fencepost.fuzz.observation import Build, Fault, Outcome
from fencepost.fuzz.reproducer import ORACLES
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.triage.shrinking import Shrinker
from fencepost.fuzz.verdicts import Place, Stage
from fencepost.fuzz.worker.calls.torch_errors import answer_for
from fencepost.oracles.expectation import Rejects, Returns
from fencepost.oracles.indices import Index, IndexCase
from fencepost.oracles.tensor import Node, Tensor, evaluate
from fencepost.oracles.tensor.torch import TORCH as DIALECT
from fencepost.strategies.torch import call_cases
from fencepost.strategies.torch.calls import GENERATORS
from helpers import ROOT, TORCH, floats, one_node, python_with, sample

OPS, RANGES, COMPILE = (targets.every()[f"torch-{name}"] for name in ("ops", "ranges", "compile"))


@pytest.fixture(scope="module")
def worker():
    with Worker(OPS.system, Environment(python_with(TORCH), timeout=180)) as started:
        yield started


def judged(target, worker, case):
    return target.judge(case, worker.observe(target.render(case)))


def reproduced(target, worker, case, failure, folder, **variables):
    """The exit status of the case's reproducer."""
    script = folder / "repro.py"
    script.write_bytes(target.reproducer(case, Reproduction("", failure, 180, 1 << 32))["repro.py"])
    variables = worker.environment.process_variables(target.system) | variables
    return subprocess.run([worker.environment.python, script], env=variables).returncode


def planted_failure(target, case, outcome):
    return target.judge(case, (Build(Outcome("returned"), (outcome,)),))[0].failure


def shrinker_of(target, worker, case):
    failure = next(verdict.failure for verdict in judged(target, worker, case) if verdict.failure)
    return Shrinker(target, worker, case, failure, lambda: False)


def arithmetic(*chains, length=37):
    """For each chain of (operator, number), a result: that arithmetic on the positions of a tensor."""
    case = one_node("size", floats(length), dim=0)
    nodes = [*case.program.nodes, Node("iota", ("y0",), ("positions",))]
    constants = {}
    outputs = []
    for chain in chains:
        value = "positions"
        for op, number in chain:
            name = f"c{len(constants)}"
            constants[name] = Tensor(number, "int64")
            nodes.append(Node(op, (value, name), (f"v{name}",)))
            value = f"v{name}"
        outputs.append(value)
    program = replace(case.program, nodes=tuple(nodes), constants=constants, outputs=tuple(outputs))
    return replace(case, program=program, options={"backend": "cpp"})


MARK = 54321


def faulty_compiler(worker, folder, action):
    """The variables under which `g++` runs the shell command `action` when it is given a kernel with MARK."""
    if problem := COMPILE.lacks(worker.facts, {"backend": "cpp"}):
        pytest.skip(problem)
    (folder / "g++").write_text(
        f'#!/bin/sh\nfor file; do case "$file" in *.cpp) if grep -q {MARK} "$file"; then {action}; fi;; esac; done\n'
        f'exec {shutil.which("g++")} "$@"\n'
    )
    (folder / "g++").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def on_machine(worker):
    if problem := COMPILE.lacks(worker.facts, {"backend": "triton"}):
        pytest.skip(problem)
    return replace(one_node("flip", floats(3), dim=0), options={"backend": "triton"})


def answer_to(worker, source, target=OPS, case=None):
    """The outcome of any function of one small tensor."""
    request = target.render(case or one_node("flip", floats(3), dim=0))
    return worker.observe(replace(request, program=source))[0].runs[0]


@pytest.mark.slow
def test_every_operator_is_drawn_both_valid_and_invalid():
    cases = sample(call_cases(), 2500)
    seen = {(x.program.nodes[0].op, type(evaluate(x.program, x.feeds[0], DIALECT).expectation)) for x in cases}
    assert seen >= {(op, kind) for op in GENERATORS for kind in (Returns, Rejects)}


@pytest.mark.parametrize("target", [OPS, RANGES], ids=lambda each: each.name)
@pytest.mark.slow
def test_pytorch_and_the_oracle_nearly_always_agree(worker, target):
    cases = sample(target.strategy(worker.facts, {}), 300)
    assert all(target.decode(json.loads(json.dumps(target.encode(case)))) == case for case in cases)
    results = [judged(target, worker, case)[0].result for case in cases]
    assert results.count("pass") > 0.93 * len(results)


@pytest.mark.slow
def test_a_planted_range_and_a_planted_simplification_are_caught(worker):
    case = IndexCase(Index("mod", (Index("symbol"), Index("constant", number=4))), ((0, 7),))
    (build,) = worker.observe(RANGES.render(case))
    assert RANGES.judge(case, (build,))[0].result == "pass"
    for stage, planted in (("range", [0, 2]), ("simplified", ["symbol", [], 0])):
        run = replace(build.runs[0], value=build.runs[0].value | {stage: planted})
        assert RANGES.judge(case, (replace(build, runs=(run,)),))[0].failure.detail == stage


@pytest.mark.slow
def test_a_meta_tensor_is_held_to_its_shape_and_not_to_data(worker):
    case = replace(one_node("gather", floats(3), [5], dim=0), options={"device": "every"})
    assert judged(OPS, worker, case)[0].result == "pass"
    case = replace(one_node("repeat", floats(3), counts=(2,)), options={"device": "meta"})
    (build,) = worker.observe(OPS.render(case))
    planted = replace(build, runs=(replace(build.runs[0], value=[{"shape": [7]}]),))
    assert [OPS.judge(case, (each,))[0].result for each in (build, planted)] == ["pass", "finding"]


@pytest.mark.parametrize("how", [{"backend": "triton"}, {"backend": "triton", "executor": "ttir"}, {"backend": "cpp"}])
@pytest.mark.slow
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


@pytest.mark.slow
def test_a_finding_shows_at_its_vector_width_whatever_the_default(worker, tmp_path):
    entry = json.loads((ROOT / "corpus" / "torch-inductor-floordiv-wrong-result.json").read_text())
    case = COMPILE.decode(entry["case"])
    narrow = COMPILE.with_vector_bits(case, entry["vector_bits"], worker.facts)
    if narrow is None or COMPILE.lacks(worker.facts, case.options):
        pytest.skip("it needs g++ and AVX2")
    wide = COMPILE.with_vector_bits(case, 512, worker.facts)
    for _ in range(2):  # Neither width is served from what the other left in Inductor's caches.
        failure = judged(COMPILE, worker, narrow)[0].failure
        assert failure.kind == "wrong-result"
        assert wide is None or judged(COMPILE, worker, wide)[0].result == "pass"
    assert reproduced(COMPILE, worker, narrow, failure, tmp_path) == 1
    no_cpu_has_it = replace(narrow, options=narrow.options | {"vector_bits": "1024"})
    shows_by_default = judged(COMPILE, worker, case)[0].failure
    assert reproduced(COMPILE, worker, no_cpu_has_it, failure, tmp_path) == (1 if shows_by_default else 125)


def test_a_read_just_past_an_input_is_one_defect_whatever_the_operators():
    log = f"/tmp/c{'7' * 51}.main.so(kernel+0x1a2)[0x7f00]\n/lib/libtorch_python.so(+0x99)[0x7f01]"
    for op, address, is_one in (
        ("flip", 0x7F0000001004, True),
        ("sum", 0x7F0000001000, True),
        ("flip", 0x7F0000001800, False),
    ):
        case = replace(one_node(op, floats(3), dim=0), options={"backend": "cpp"})
        failure = planted_failure(COMPILE, case, Outcome("died", log=log, exit_code=-11, fault=Fault(address, 2)))
        signature = COMPILE.signature(case, failure, SimpleNamespace(fails=lambda case: False))
        assert (signature.id == "torch-inductor-last-vector-overruns") == is_one and not failure.outcome.site


def test_only_compiled_cpp_has_a_vector_width():
    cpp, triton = (replace(one_node("flip", floats(3), dim=0), options={"backend": name}) for name in ("cpp", "triton"))
    signature = Signature.named("torch", ["inductor"], "wrong-result")
    avx512 = {"vector_bits": 512, "vector_widths": [256, 512]}
    avx2 = {"vector_bits": 256, "vector_widths": [256], "backends": ["cpp"]}
    assert [COMPILE.vector_bits(case, signature, avx512) for case in (cpp, triton)] == [512, None]
    narrow = COMPILE.with_vector_bits(cpp, 256, avx512)
    assert COMPILE.vector_bits(COMPILE.decode(COMPILE.encode(narrow)), signature, avx512) == 256
    assert COMPILE.with_vector_bits(cpp, 512, avx2) is None
    assert COMPILE.with_vector_bits(triton, 512, avx2) == triton
    assert "512-bit" in COMPILE.lacks(avx2, COMPILE.settings(COMPILE.with_vector_bits(cpp, 512, avx512)))


def test_shrinking_keeps_the_output_that_is_wrong():
    case = one_node("flip", floats(2), dim=0)
    nodes = (*case.program.nodes, Node("flip", ("y0",), ("y1",), {"dim": 0}))
    case = replace(case, program=replace(case.program, nodes=nodes, outputs=("y0", "y1")))
    failure = planted_failure(COMPILE, case, Outcome("returned", [floats(2)[::-1]] * 2))
    assert failure.place == Place(name="y1")
    assert next(COMPILE.simplify(case, replace(failure, observed=""))).program.outputs == ("y1",)


@pytest.mark.parametrize(("message", "fatal"), [("CUDA error: device-side assert triggered", True), ("no", False)])
def test_only_a_cuda_error_spoils_the_worker(message, fatal):
    assert answer_for(RuntimeError(message)).fatal == fatal


@pytest.mark.slow
def test_an_error_in_sending_results_is_not_a_refusal(worker):
    assert answer_to(worker, "def f(x): return [x.bfloat16()]").adapter_raised  # NumPy has no such type.
    too_wide_for_numpy = answer_to(
        worker, "def f(x): return [x[:0].view(0, 1, 1, 1, 1).expand(0, 2**20, 2**20, 2**20, 4)]"
    )
    assert too_wide_for_numpy.value == [{"shape": [0, 2**20, 2**20, 2**20, 4]}]


@pytest.mark.slow
def test_an_error_of_pytorchs_is_not_known_by_the_name_of_its_class(worker):
    assert answer_to(worker, "class Fault(Exception): pass\ndef f(x): raise Fault").status == "refused"


@pytest.mark.slow
def test_a_compilers_refusal_has_its_stage(worker):
    on_machine(worker)
    entry = json.loads((ROOT / "corpus" / "torch-inductor-triton-of-range-for-type.json").read_text())
    failure = judged(COMPILE, worker, COMPILE.decode(entry["case"]))[0].failure
    assert (failure.kind, failure.stage) == ("rejected-valid", Stage.COMPILE)
    assert failure.detail == "scalar is out of range for type"


@pytest.mark.slow
def test_an_error_of_the_cpp_compiler_names_one_short_program(worker, tmp_path):
    error = "k.cpp:9:5: error: \u2018tmp2\u2019 was not declared in this scope"
    variables = faulty_compiler(worker, tmp_path, f"echo '{error}'; exit 1")
    case = arithmetic([("mul", 2)], [("mul", 2), ("add", MARK)])
    case = replace(case, feeds=tuple({"x0": Tensor(floats(length))} for length in (37, 5, 6)))
    with Worker(COMPILE.system, replace(worker.environment, variables=variables)) as faulty:
        assert [verdict.result for verdict in judged(COMPILE, faulty, case)] == ["finding", *["unsupported"] * 2]
        shrinker = shrinker_of(COMPILE, faulty, case)
        shrinker.by_structure()
        assert shrinker.signature().id == "torch-inductor-was-not-declared-in-this-scope"
    assert [node.op for node in shrinker.case.program.nodes] == ["size", "iota", "add"]
    assert shrinker.failure.observed.endswith("CppCompileError: 'tmp2' was not declared in this scope")


@pytest.mark.slow
def test_a_reproducer_shows_a_hang_in_the_compiler(worker, tmp_path):
    """The compiler does not wait for the script's alarm, but rings it."""
    variables = faulty_compiler(worker, tmp_path, "kill -ALRM $PPID; exit 1")
    case = arithmetic([("mul", MARK)])
    hang = planted_failure(COMPILE, case, Outcome("timed-out", message="no answer"))
    assert reproduced(COMPILE, worker, case, hang, tmp_path, **variables) == 1
    assert "signal.alarm(542)" in (tmp_path / "repro.py").read_text()


def test_a_reproducer_leaves_out_the_invalid_input_sets_before_a_hang():
    valid, beyond = (one_node("gather", floats(5), np.array([4, at]), dim=0) for at in (1, 77))
    case = replace(valid, feeds=(*beyond.feeds, *valid.feeds))
    runs = Outcome("refused"), Outcome("timed-out")
    hang = COMPILE.judge(case, (Build(Outcome("returned"), runs),))[1].failure
    assert b"77" not in COMPILE.reproducer(case, Reproduction("", hang, 180, 1 << 32))["repro.py"]


@pytest.mark.slow
def test_the_symbolic_layer_is_blamed_only_for_what_it_explains(worker):
    case = replace(arithmetic([("floordiv", -5), ("floordiv", -5), ("add", 1)]), options={})
    (build,) = worker.observe(COMPILE.render(case))
    merged = np.arange(37) // 25 + 1

    def failure_with(result):
        return COMPILE.judge(case, (replace(build, runs=(Outcome("returned", [result]),)),))[0].failure

    assert COMPILE.signature(case, failure_with(merged), None).id == "torch-nested-floordiv-evaluation"
    assert COMPILE.signature(case, failure_with(merged + 1), None).id == "torch-tracing-floordiv-wrong-result"


@pytest.mark.slow
def test_a_huge_number_is_far_fetched_only_if_it_is_needed(worker):
    needed = one_node("chunk", floats(3), chunks=2**63 - 2, dim=0)
    incidental = one_node("as_strided", floats(1), size=(0, -1), stride=(2**62, 0), offset=0)
    assert shrinker_of(OPS, worker, needed).signature().clues.far_fetched
    assert not shrinker_of(OPS, worker, incidental).signature().clues.far_fetched


@pytest.mark.parametrize(("op", "identity"), [("select", ""), ("flip", "-meta")])
def test_meta_tensors_share_the_checks_of_views_only(op, identity):
    attributes = {"index": 0} if op == "select" else {}
    case = replace(one_node(op, floats(3), dim=5, **attributes), options={"device": "meta"})
    failure = planted_failure(OPS, case, Outcome("returned", [{"shape": [3]}]))
    signature = OPS.signature(case, failure, SimpleNamespace(fails=lambda case: False))
    assert signature.id == f"torch-{op}-axis-out-of-range{identity}"


@pytest.mark.slow
def test_an_error_in_the_ptx_machine_is_not_a_refusal(worker, tmp_path):
    case = on_machine(worker)
    oracles = tmp_path / "oracles"
    shutil.copytree(ORACLES, oracles)
    (tmp_path / "fuzz").symlink_to(ROOT / "fuzz")
    with (oracles / "ptx" / "__init__.py").open("a") as module:
        module.write("\ndef launch(*given, **named):\n    raise KeyError('planted')\n")
    system = replace(COMPILE.system, variables={**COMPILE.system.variables, "FENCEPOST_PTX": str(oracles)})
    with Worker(system, worker.environment) as damaged:
        outcome = damaged.observe(COMPILE.render(case))[0].runs[0]
    assert outcome.adapter_raised and "planted" in outcome.message
    refusal = planted_failure(COMPILE, case, Outcome("refused", message="no"))
    assert reproduced(COMPILE, worker, case, refusal, tmp_path, FENCEPOST_PTX=str(oracles)) == 125


@pytest.mark.slow
@pytest.mark.parametrize(("device", "layout"), [("cpu", "transposed"), ("fake", "strided")])
def test_a_reproducer_passes_where_pytorch_is_right(worker, tmp_path, device, layout):
    case = replace(one_node("flip", floats(2, 3), dim=0), options={"device": device, "layout": layout})
    failure = planted_failure(OPS, case, Outcome("died", log="double free or corruption", exit_code=-6))
    assert reproduced(OPS, worker, case, failure, tmp_path) == 0
