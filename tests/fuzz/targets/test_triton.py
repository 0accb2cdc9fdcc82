"""The Triton targets on the real compiler, with faults planted in its PTX."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.observation import Build, Outcome
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.targets.triton import simplify
from fencepost.fuzz.targets.triton.builds import effects
from fencepost.fuzz.verdicts import Place, Stage
from fencepost.oracles.kernel import Buffer, Expr, For, Kernel, KernelCase, Launch, Scalar, Write
from fencepost.oracles.kernel.language import arange, const, var
from fencepost.strategies.kernels.spans import op
from helpers import PLANTED, ROOT, fencepost, sample

TARGET = targets.every()["triton-kernels"]
R = arange(256)
MASKED = Expr("load", (R, op("<", R, var("n")), const(0)), ("x",))
SUMMED = KernelCase(
    Kernel(
        (Buffer("x", "int32"), Buffer("o", "int32")),
        (Scalar("n"),),
        (Write("o", R, op("+", R, Expr("sum", (MASKED,), (0,)))),),
    ),
    (Launch((1,), (200,)),),
)


@pytest.fixture(scope="module")
def worker():
    with Worker(TARGET.system, Environment()) as started:
        yield started


def verdicts(worker, case):
    return TARGET.judge(case, worker.observe(TARGET.render(case)))


def planted_failure(worker, pattern, replacement):
    (build,) = worker.observe(TARGET.render(SUMMED))
    assert [verdict.result for verdict in TARGET.judge(SUMMED, (build,))] == ["pass"]
    damaged, count = re.subn(pattern, replacement, build.load.value["ptx"])
    assert count
    load = replace(build.load, value=build.load.value | {"ptx": damaged})
    return TARGET.judge(SUMMED, (replace(build, load=load),))[0].failure


@pytest.mark.parametrize(
    ("pattern", "replacement", "kind"),
    [
        (r"@%p\d+ ld\.global", "ld.global", "out-of-bounds"),  # a dropped predicate
        (r"bar\.sync\s+0;", "", "race"),  # a removed barrier
        (r"(ld\.global[^\[]*\[ %rd\d+ \+) 4", r"\1 8", "out-of-bounds"),  # an offset off by one, at the end
        (r"(ld\.global[^\[]*\[ %rd\d+ \+) 0", r"\1 4", "wrong-result"),  # and inside the buffer
        (r"(ld\.global[^\[]*\[ %rd\d+ \+) 0", r"\1 2", "crash"),
        (r"setp\.lt\.s32", "setp.gt.s32", "out-of-bounds"),
        (r"redux\.sync\.add", "redux.sync.max", "wrong-result"),
    ],
)
def test_a_fault_planted_in_real_ptx_is_caught(worker, pattern, replacement, kind):
    failure = planted_failure(worker, pattern, replacement)
    assert (failure.kind, failure.stage) == (kind, Stage.RUN)


def test_a_stray_load_has_a_place_and_a_lane_map(worker):
    failure = planted_failure(worker, r"@%p\d+ ld\.global", "ld.global")
    assert failure.place == Place("x", byte=800)
    ((label, lanes),) = TARGET.picture_of_place(SUMMED, failure.place).rows
    assert label == "x, access 1, from lane 192"
    assert lanes == ("on",) * 8 + ("touched",) + ("off",) * 55


def test_a_wrong_element_has_a_place_and_a_lane_map(worker):
    failure = planted_failure(worker, r"redux\.sync\.add", "redux.sync.max")
    assert failure.place == Place("o", element=0)
    assert TARGET.picture_of_place(SUMMED, failure.place).rows == (("o, access 1", ("wrong",) + ("on",) * 63),)


def test_a_place_that_no_lane_reaches():
    assert "No lane" in TARGET.picture_of_place(SUMMED, Place("x", byte=-4)).note
    assert TARGET.picture_of_place(SUMMED, Place("x")) is None
    assert TARGET.picture_of_place(SUMMED, Place("other", element=0)) is None


@pytest.mark.parametrize(
    ("plant", "reason"),
    [
        ("triton.language.semantic.TritonSemantic.arange = raising(AssertionError())", "AssertionError"),
        ("triton.compiler.ASTSource.make_ir = raising(RuntimeError('does not verify'))", "does not verify"),
    ],
    ids=["no message", "not a CompilationError"],
)
def test_any_refusal_by_the_front_end_is_unsupported(worker, tmp_path, plant, reason):
    setup = tmp_path / "plant.py"
    setup.write_text(
        f"import triton\ndef raising(error):\n    def make_ir(*_):\n        raise error\n    return make_ir\n{plant}\n"
    )
    worker.refresh()
    (verdict,) = verdicts(worker, replace(SUMMED, setup=str(setup)))
    worker.refresh()
    assert (verdict.result, verdict.reason) == ("unsupported", f"the front end refuses: {reason}")


@pytest.mark.parametrize("command", ["false", "echo nonsense"])
def test_a_refusal_names_its_step(worker, command):
    (verdict,) = verdicts(worker, replace(SUMMED, rewrite=command))
    assert (verdict.failure.stage, verdict.failure.outcome.step) == (Stage.COMPILE, "rewrite")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "stage"),
    [
        ("false", Stage.COMPILE),
        ("sed s/arith.addi/arith.subi/", Stage.RUN),
        ("sed 's/cmpi slt/cmpi sle/'", Stage.RUN),
    ],
)
def test_a_reproducer_runs_the_users_rewrite(worker, tmp_path, command, stage):
    case = replace(SUMMED, rewrite=command)
    failure = verdicts(worker, case)[-1].failure
    assert failure.stage is stage
    text = TARGET.reproducer(case, Reproduction("title", failure, 30, 1 << 30))["repro.py"].decode()
    lint = [sys.executable, "-m", "ruff", "check", "--stdin-filename", "crashes/any/repro.py"]
    assert subprocess.run(lint, input=text, text=True, cwd=ROOT).returncode == 0
    script = tmp_path / "repro.py"
    variables = Environment().process_variables(TARGET.system)
    for source, status in ((text, 1), (text.replace(ascii(command), "'cat'"), 0)):
        script.write_text(source)
        assert subprocess.run([sys.executable, script], env=variables).returncode == status


@pytest.mark.slow
def test_drawn_kernels_compile_and_the_machine_knows_their_code(worker):
    cases = sample(TARGET.strategy(worker.facts, {}), 60)
    assert all(TARGET.decode(json.loads(json.dumps(TARGET.encode(case)))) == case for case in cases)
    results = [each.result for case in cases for each in verdicts(worker, case)]
    assert results.count("pass") > 0.9 * len(results)
    assert results.count("inconclusive") + results.count("unsupported") < 0.05 * len(results)


@pytest.mark.parametrize(
    "damage",
    [
        {"launches": []},
        {"warps": 3},
        {"arch": 70},
        {"options": [["num_ctas", 2]]},
        {"launches": [{"grid": [1], "arguments": [2**31]}]},
        {"extra": 1},
    ],
)
def test_a_damaged_case_is_refused(damage):
    with pytest.raises(ValueError):
        TARGET.decode(TARGET.encode(SUMMED) | damage)


def storing(value):
    return KernelCase(Kernel((Buffer("o", "int32"),), (), (Write("o", R, value),)), (Launch((1,), ()),))


def test_a_remainder_is_of_the_quotients_family(worker):
    failure = replace(planted_failure(worker, r"redux\.sync\.add", "redux.sync.max"), subject=("rem",))
    nothing_cures = SimpleNamespace(fails=lambda case: True, passes=lambda case: False)
    signature = TARGET.signature(SUMMED, failure, nothing_cures)
    assert (signature.id, signature.subject) == ("triton-div-lowering", ("div", "rem"))


def test_a_shift_is_tried_as_a_product():
    case = storing(op("<<", R, const(3)))
    assert storing(op("*", R, const(8))) in simplify.candidates(case, 0, Stage.RUN)


@pytest.mark.parametrize(("start", "oddity"), [(-(2**31), "extreme-bound"), (2**31 - 3, "huge-bound")])
@pytest.mark.parametrize("is_needed", [True, False])
def test_an_extreme_bound_is_a_clue_only_if_it_is_needed(worker, start, oddity, is_needed):
    loop = For("i", const(start), const(start + 2), const(1), SUMMED.kernel.body)
    case = replace(SUMMED, kernel=replace(SUMMED.kernel, body=(loop,)))

    class FaultyPipeliner:
        def fails(self, variant):
            (bounded,) = variant.kernel.body
            assert bounded.stop.attrs[0] - bounded.start.attrs[0] == 2
            return "add_pipeline" not in str(variant.without) and (bounded == loop or not is_needed)

        def passes(self, variant):
            return not self.fails(variant)

    failure = planted_failure(worker, r"redux\.sync\.add", "redux.sync.max")
    signature = TARGET.signature(case, failure, FaultyPipeliner())
    assert signature.id == f"triton-pipeline-{oddity if is_needed else 'miscompile'}"
    assert signature.clues.far_fetched == is_needed


@pytest.mark.slow
def test_intels_pass_is_caught_in_a_blind_run(tmp_path):
    ran = fencepost(tmp_path, "run", "xpu", "--no-corpus", "--cases", 80, "--seed", 1, "--with", "triton-xpu==3.3.0b1")
    assert ran.status == 1 and ran.findings.keys() == {"xpu-remove-masks-other-size"}


@pytest.mark.slow
def test_intels_target_needs_intels_build(tmp_path):
    ran = fencepost(tmp_path, "run", "xpu-masks")
    assert ran.status == 3 and "--with triton-xpu" in ran.err


@pytest.mark.slow
def test_the_machine_agrees_with_a_gpu(worker):
    if worker.facts["no_gpu"]:
        pytest.skip(f"no GPU: {worker.facts['no_gpu']}")
    for case in sample(TARGET.strategy(worker.facts, {}), 200):
        on_machine = verdicts(worker, case)
        if all(each.result == "pass" for each in on_machine):
            assert verdicts(worker, replace(case, device="cuda")) == on_machine


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "kinds"),
    [("", ["wrong-result"] * 2), ("overrun", ["out-of-bounds"] * 2), ("sticky", ["out-of-bounds", "wrong-result"])],
)
def test_the_launcher_on_a_fake_driver(tmp_path, fault, kinds):
    """The fake runs no code, so a launch that succeeds leaves a wrong result."""
    if subprocess.run(["sh", "-c", "command -v cc"], capture_output=True).returncode:
        pytest.skip("no C compiler")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "libcuda.so.1", PLANTED / "fake_cuda.c"], check=True)
    case = replace(SUMMED, launches=(Launch((1,), (13,)), Launch((1,), (14,))), device="cuda")
    assert not any(isinstance(effects(case.kernel, each), str) for each in case.launches)
    with Worker(TARGET.system, Environment(variables={"LD_LIBRARY_PATH": str(tmp_path), "FAKE_FAULT": fault})) as fake:
        assert TARGET.lacks(fake.facts, {"device": "cuda"}) is None
        assert [each.failure.kind for each in verdicts(fake, case)] == kinds


def test_a_mistake_in_the_user_s_own_pass_is_not_ours(worker, tmp_path):
    (tmp_path / "plugin.py").write_text("raise KeyError('typo')")
    for given, reason in (
        ({"setup": str(tmp_path / "plugin.py")}, "raises KeyError"),
        ({"rewrite": "/no/such"}, "cannot run"),
    ):
        worker.refresh()
        for _ in range(2):
            (verdict,) = verdicts(worker, replace(SUMMED, **given))
            assert verdict.result == "unsupported" and reason in verdict.reason
    worker.refresh()


def test_an_option_that_triton_does_not_take_is_our_fault(worker):
    request = TARGET.render(SUMMED)
    (build,) = worker.observe(replace(request, builds=[{**request.builds[0], "options": {"num_warps": 3}}]))
    assert build.load.adapter_raised


def two_computations():
    buffers = (*SUMMED.kernel.buffers, Buffer("p", "int32"))
    other = For("i", const(0), var("n"), const(1), (Write("p", var("i"), op("//", var("i"), 3)),))
    return replace(SUMMED, kernel=replace(SUMMED.kernel, buffers=buffers, body=(other, *SUMMED.kernel.body)))


def test_a_failure_is_laid_to_its_own_computation_and_shrinks_to_it(worker):
    case = two_computations()
    (build,) = worker.observe(TARGET.render(case))
    damaged = build.load.value | {"ptx": build.load.value["ptx"].replace("redux.sync.add", "redux.sync.max")}
    (verdict,) = TARGET.judge(case, (replace(build, load=replace(build.load, value=damaged)),))
    assert verdict.failure.subject == ("other", "reduce")
    assert SUMMED in list(simplify.candidates(case, 0, Stage.RUN))[:2]


PASS_FAILED = (
    "<kernel>:6:1: error: Failures have been detected\nnote: Pipeline failed while executing [`{}` on 'builtin.module'"
)


@pytest.mark.parametrize(
    ("log", "id_"),
    [
        (
            "x.cpp:1: Assertion `operandEnc' failed.\n" + PASS_FAILED.format("TritonGPURemoveLayoutConversions"),
            "triton-remove-layout-conversions-crash-operandenc-failed",
        ),
        (
            "UNREACHABLE executed at /project/lib/Planner.cpp:107!\n" + PASS_FAILED.format("TritonGPUPlanCTAPass"),
            "triton-plan-cta-crash-unreachable-planner",
        ),
        (PASS_FAILED.format("TritonAMDGPUPipeline"), "triton-pipeline-crash-without-message"),
    ],
)
def test_a_crash_is_named_by_the_compilers_own_account(log, id_):
    case = replace(SUMMED, arch="gfx950")
    load = Outcome("refused", message="ttgir: PassManager::run failed", log=log, step="ttgir")
    (verdict,) = TARGET.judge(case, (Build(load, (load,)),))
    assert TARGET.signature(case, verdict.failure, probe=None).id == id_


@pytest.mark.slow
def test_gpus_picks_the_targets_and_refuses_others(tmp_path):
    ran = fencepost(tmp_path, "run", "triton-kernels", "--no-corpus", "--cases", 1, "--gpus", "sm_90,gfx9")
    assert ran.status == 3 and "--gpus gfx9: this Triton compiles for 80," in ran.err


def test_only_the_chosen_gpus_are_drawn(worker):
    drawn = sample(TARGET.strategy(worker.facts, {"gpus": "sm_90, gfx942"}), 40)
    assert {case.arch for case in drawn} == {90, "gfx942"}


@pytest.mark.slow
def test_a_run_says_how_many_kernels_it_only_compiled(tmp_path):
    ran = fencepost(tmp_path, "run", "triton-kernels", "--no-corpus", "--cases", 2, "--seed", 1, "--gpus", "gfx90a")
    assert "of 2 kernels were compiled and not executed" in ran.out + ran.err


@pytest.mark.slow
def test_a_subject_that_the_chosen_gpus_lack_is_refused(tmp_path):
    ran = fencepost(
        tmp_path, "run", "triton-kernels", "--no-corpus", "--cases", 2, "--only", "warp-specialize", "--gpus", 80
    )
    assert ran.status in (2, 3) and "no kernel for the chosen GPUs" in ran.err


@pytest.mark.parametrize(("most_steps", "first"), [(600_000, "finding"), (10, "inconclusive")])
def test_code_that_does_not_end_is_run_once_and_reported_only_past_its_own_limit(
    worker, monkeypatch, most_steps, first
):
    monkeypatch.setattr("fencepost.fuzz.targets.triton.judging._MOST_STEPS", most_steps)
    case = replace(SUMMED, launches=(Launch((1,), (200,)), Launch((1,), (100,))))
    (build,) = worker.observe(TARGET.render(case))
    endless = build.load.value | {"ptx": build.load.value["ptx"].replace("ret;", "AGAIN: bra AGAIN;")}
    judged = TARGET.judge(case, (replace(build, load=replace(build.load, value=endless)),))
    assert [verdict.result for verdict in judged] == [first, "inconclusive"]
