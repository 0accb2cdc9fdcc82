"""The IREE targets on the real compiler."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.iree import programs
from fencepost.oracles.tensor import Input
from helpers import ROOT, fencepost, floats, one_node, sample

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


def test_the_fixed_checks_agree_with_the_oracle(tmp_path):
    ran = fencepost(tmp_path, "run", "iree-alloc", "--no-corpus", "--cases", 600, "--seed", 1)
    assert (
        ran.findings.keys() <= {"iree-size-check-crash-index"}
        and not ran.json["targets"][0]["verdicts"]["inconclusive"]
    )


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
    text = "define void @f() {\n  %a = alloca float, i64 poison\n  ret void\n}"
    assert (
        "poison" in BOUNDS.judge(DYNAMIC, (replace(build, load=replace(build.load, value=[text])),))[0].failure.observed
    )


def test_drawn_programs_are_valid_mlir(worker, tmp_path):
    cases = sample(BOUNDS.strategy(worker.facts, {}), 120)
    assert len(cases) > 100 and all(BOUNDS.decode(json.loads(json.dumps(BOUNDS.encode(x)))) == x for x in cases[:30])
    texts = [BOUNDS.render(replace(each, options=each.options | {"entry": "mlir"})).program for each in cases]
    tool = shutil.which("iree-opt", path=ROOT / ".venv" / "bin") or "iree-opt"
    done = subprocess.run(
        [tool, "--split-input-file"], input="\n// -----\n".join(texts), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr[:2000]


@pytest.mark.parametrize("options", [{"bound": "2"}, {"bound": "8 }"}, {"backend": "x"}])
def test_a_case_that_iree_need_not_accept_is_no_case(options):
    assert programs.fault(DYNAMIC) is None and programs.fault(replace(DYNAMIC, options=options))


def test_a_path_that_iree_cannot_link_in_is_no_finding(tmp_path):
    (folder := tmp_path / "a space").mkdir()
    ran = fencepost(tmp_path, "run", "iree-bounds", "--cases=2", f"--env=TMPDIR={folder}")
    assert ran.status == 3 and "IREE cannot link" in ran.err and not ran.findings
