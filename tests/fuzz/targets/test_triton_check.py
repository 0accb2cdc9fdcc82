"""`check` on scripts, `prove`, the user's own pass, and `triton-sync`, on the real compiler."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.check import BadInput, HarnessError, check_script
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.targets.triton.judging import proof_of
from fencepost.oracles.synchronisation import Phase, SyncCase
from helpers import ROOT, fencepost, sample
from planted.masked_loops import SOUND, UNSOUND

SCRIPTS = ROOT / "tests" / "scripts"
SYNC = targets.every()["triton-sync"]


@pytest.mark.parametrize(
    "command",
    [
        "vector_add",
        "softmax",
        "layer_norm",
        "dropout",
        "matmul float16",
        "matmul bfloat16",
        "split_k",
        "attention",
        "permute",
    ],
)
@pytest.mark.slow
def test_kernels_that_people_write_are_clean(command):
    """Each script also checks the results that it gets back."""
    name, *arguments = command.split()
    report = check_script(SCRIPTS / f"{name}.py", arguments)
    assert report.clean and not any(each.sampled for each in report.launches)


@pytest.mark.parametrize("arch", [90, "gfx942"])
@pytest.mark.parametrize("command", ["matmul float16", "attention", "layer_norm", "last_block"])
@pytest.mark.slow
def test_they_are_clean_on_the_other_machines_too(command, arch):
    name, *arguments = command.split()
    assert check_script(SCRIPTS / f"{name}.py", arguments, arch=arch).clean


@pytest.mark.slow
def test_a_fault_is_saved_and_reproduced_for_amd(tmp_path):
    ran = fencepost(tmp_path, "check", SCRIPTS / "vector_add.py", "--arch", "gfx942", "--", "planted")
    assert ran.status == 1 and len(ran.findings) == 1


@pytest.mark.parametrize(
    ("name", "kind", "witness"),
    [
        ("vector_add", "out-of-bounds", r"vector_add.py:\d+ .* lane 545, touches x\[20001\]"),
        ("permute", "race", r"permute.py:\d+ .* scratch\[\d+\] with no barrier"),
        ("layer_norm", "race", "no release and acquire"),
        ("split_k", "race", r"touch c\[0\]"),
    ],
)
@pytest.mark.slow
def test_a_planted_fault_is_blamed_on_the_kernel(tmp_path, name, kind, witness):
    (failure, *_) = check_script(SCRIPTS / f"{name}.py", ["planted"]).failures
    assert (failure.kind, failure.blame) == (kind, "input") and re.search(witness, failure.observed)
    assert failure.detail.startswith(f"{name}.py:{failure.place.line} ")


def script_with(tmp_path, name, before="", after=""):
    path = tmp_path / "a script é.py"
    path.write_text(before + (SCRIPTS / f"{name}.py").read_text() + after)
    return path


PLANT_IN_PTX = """import re
from triton.backends.nvidia.compiler import CUDABackend as B
B.make_ptx = lambda *a, real=B.make_ptx: re.sub({0!r}, {1!r}, real(*a))
"""


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("softmax", "0f3FB8AA3B", "0f3FB8BA3B"),
        ("attention", "0f3FB8AA3B", "0f3FC0AA3B"),
        ("dropout", r"setp\.gt\.f32", "setp.lt.f32"),
    ],
)
@pytest.mark.slow
def test_a_small_error_planted_in_the_compiler_is_blamed_on_it(tmp_path, name, pattern, replacement):
    (failure,) = check_script(script_with(tmp_path, name, PLANT_IN_PTX.format(pattern, replacement))).failures
    assert (failure.kind, failure.blame) == ("wrong-result", "system")
    assert failure.observed.startswith(f"{failure.place.name}[{failure.place.element}] = ")


REAL_DEFECT = """import numpy as np, triton, triton.language as tl
@triton.jit
def halves(out):
    r = tl.arange(0, 512)
    tl.store(out + r, (r - 64) // 32)
@triton.jit
def beyond(out):
    tl.store(out + 512, 1)
out = np.zeros(512, np.int32)
halves[(1,)](out)
beyond[(1,)](out)
"""


@pytest.mark.slow
def test_findings_are_stored_private_and_replay(tmp_path):
    (tmp_path / "s.py").write_text(REAL_DEFECT)
    ran = fencepost(tmp_path, "check", "s.py")
    blames = {name: ran.record(name)["blame"] for name in ran.findings}
    assert ran.status == 1 and blames == {
        "triton-halves-miscompile": "system",
        "triton-beyond-out-of-bounds-line-8": "input",
    }
    assert all(each["private"] for each in ran.findings.values())
    lint = [sys.executable, "-m", "ruff", "check", "--no-cache", "--config", ROOT / "pyproject.toml"]
    scripts = [(tmp_path / finding["path"] / "repro.py").relative_to(tmp_path) for finding in ran.findings.values()]
    assert subprocess.run([*lint, *scripts], cwd=tmp_path).returncode == 0
    again = fencepost(tmp_path, "replay", "crashes")
    assert again.status == 1 and again.findings.keys() == blames.keys()


@pytest.mark.slow
def test_a_large_launch_is_sampled_at_its_edges(tmp_path):
    script = tmp_path / "large.py"
    script.write_text(
        f"import sys; sys.path.append({str(SCRIPTS)!r})\nimport numpy as np\nfrom vector_add import add\n"
        "x = np.ones(1 << 22, np.float32)\nadd[(1 << 17,)](x, x, x.copy(), x.size, SLACK=0, BLOCK=32)\n"
        "add[(1 << 17,)](x, x, x[1:].copy(), x.size, SLACK=0, BLOCK=32)\n"
    )
    ran = fencepost(tmp_path, "check", script)
    assert ran.status == 1 and "of 131072 blocks were judged" in ran.out
    assert ran.json["targets"][0]["verdicts"]["pass"] == 1 and "program [131071, 0, 0]" in ran.out


@pytest.mark.slow
def test_a_script_that_lacks_a_module_is_told_how_to_get_it(tmp_path):
    (tmp_path / "script.py").write_text("import my_own_library")
    with pytest.raises(BadInput, match="cannot import my_own_library: name a Python that has it with --python"):
        check_script(tmp_path / "script.py")


@pytest.mark.parametrize(
    ("text", "error", "status"), [("raise KeyError", BadInput, 2), ("import triton", HarnessError, 3)]
)
@pytest.mark.slow
def test_a_script_that_fails_or_launches_nothing(tmp_path, text, error, status):
    (script := tmp_path / "s.py").write_text(text)
    with pytest.raises(error) as raised:
        check_script(script)
    assert raised.value.status == status


@pytest.mark.parametrize(
    ("texts", "status", "words"),
    [
        (SOUND["canonical"], 0, "@sum: proved\npreconditions:"),
        (UNSOUND["other END"], 1, "refuted with n = "),
        ((SOUND["slt"][0], SOUND["slt"][1][:900]), 2, "after.ttir: line "),
        ((SOUND["slt"][0], SOUND["slt"][1].replace("arith.divsi", "foo.bar")), 3, "line 15: foo.bar is not modelled"),
        ((SOUND["slt"][0], SOUND["slt"][1].replace("%m: i32", "%m: i32, %k: i32")), 2, "other parameters"),
    ],
    ids=range(5),
)
@pytest.mark.slow
def test_the_prove_command(tmp_path, texts, status, words):
    (tmp_path / "before.ttir").write_text(texts[0], "utf-16", newline="\r\n")
    (tmp_path / "after.ttir").write_text(texts[1], "utf-8-sig")
    ran = fencepost(tmp_path, "prove", "before.ttir", "after.ttir")
    assert ran.status == status and words in ran.out + ran.err


FROM_AN_INTEGER = """tt.func public @kernel(%address: i64, %value: i32) {
  %pointer = tt.int_to_ptr %address : i64 -> !tt.ptr<i32>
  tt.store %pointer, %value : !tt.ptr<i32>
  tt.return
}
"""


def test_an_inconclusive_proof_is_summarised_without_its_line():
    proof = proof_of({"before": FROM_AN_INTEGER, "after": FROM_AN_INTEGER})
    assert proof.result == "inconclusive" and proof.summary.endswith("is not modelled")
    assert proof.detail == f"line 2: {proof.summary}"


BLIND = ("run", "triton-masks", "--no-corpus", "--seed", 1, "--jobs", 1, "--cases")


@pytest.mark.slow
def test_a_planted_rewrite_is_caught_and_a_stored_case_runs_no_command(tmp_path):
    rewrite = "sed 's/cmpi slt/cmpi sle/'"
    ran = fencepost(tmp_path, *BLIND, 3, "--rewrite", rewrite)
    assert ran.status == 1 and all(name.startswith("triton-rewrite-") for name in ran.findings)
    assert re.search(r"[1-3] of 3 kernels changed by your rewrite", ran.out)
    assert "sed" not in json.dumps([ran.record(name)["case"] for name in ran.findings])
    assert "give --rewrite again" in fencepost(tmp_path, "replay", "crashes").out
    assert fencepost(tmp_path, "replay", "crashes", "--rewrite", rewrite).status == 1
    assert fencepost(tmp_path, "replay", "crashes", "--rewrite", "cat").status == 0


@pytest.mark.slow
def test_a_rewrite_that_changes_nothing_fails_the_run(tmp_path):
    ran = fencepost(tmp_path, *BLIND, 2, "--rewrite", "sed 's/%r\\b/%renamed/g'")
    assert ran.status == 3 and "no kernels changed" in ran.err


@pytest.mark.slow
def test_a_setup_file_is_compared_with_a_worker_that_did_not_run_it(tmp_path):
    (tmp_path / "plugin.py").write_text(PLANT_IN_PTX.format(r"@%p\d+ ld\.global", "ld.global"))
    ran = fencepost(tmp_path, *BLIND, 2, "--setup", "plugin.py")
    assert ran.status == 1 and all(name.startswith("triton-setup-") for name in ran.findings)


@pytest.fixture(scope="module")
def worker():
    with Worker(SYNC.system, Environment()) as started:
        yield started


@pytest.mark.slow
def test_drawn_sync_kernels_are_race_free_and_stay_so(worker):
    cases = sample(SYNC.strategy(worker.facts, {}), 12)
    assert all(SYNC.decode(json.loads(json.dumps(SYNC.encode(case)))) == case for case in cases)
    assert {each.result for case in cases for each in SYNC.judge(case, worker.observe(SYNC.render(case)))} == {"pass"}


def test_a_racy_kernel_is_no_test_of_the_compiler(worker):
    case = SyncCase((Phase("lock", acquire="relaxed"),))
    assert "fault of its own (race)" in SYNC.judge(case, worker.observe(SYNC.render(case)))[0].reason


@pytest.mark.parametrize(
    ("protocol", "artefact", "pattern", "replacement", "kind"),
    [
        ("lock", "ptx", r"\.acquire", ".relaxed", "race"),
        ("chain", "ptx", r"\.gpu", ".cta", "race"),
        ("exchange", "ptx", r"bar\.sync\s+0;", "", "race"),
        ("last", "after", "acq_rel", "release", "unsound-rewrite"),
        ("exchange", "after", r"( *ttg\.barrier.*\n)((?:.*\n)*?.*tt\.load.*\n)", r"\2\1", "unsound-rewrite"),
    ],
)
def test_planted_losses_of_ordering_are_caught(worker, protocol, artefact, pattern, replacement, kind):
    case = SyncCase((Phase(protocol),))
    (build,) = worker.observe(SYNC.render(case))
    damaged, count = re.subn(pattern, replacement, build.load.value[artefact])
    load = replace(build.load, value=build.load.value | {artefact: damaged})
    assert count and {each.failure.kind for each in SYNC.judge(case, (replace(build, load=load),)) if each.failure} == {
        kind
    }


@pytest.mark.slow
def test_an_unsound_rewrite_has_a_reproducer_and_both_texts(tmp_path):
    weaken = "sed 's/ release,/ relaxed,/; s/ acq_rel,/ relaxed,/'"
    ran = fencepost(
        tmp_path, "run", "triton-sync", "--no-corpus", "--seed", 1, "--cases", 2, "--jobs", 1, "--rewrite", weaken
    )
    assert list(ran.findings) == ["triton-rewrite-synchronisation"]
    script = tmp_path / "crashes" / "triton-rewrite-synchronisation" / "repro.py"
    script.write_text(script.read_text().replace(weaken, "cat"))
    variables = Environment().process_variables(SYNC.system)
    assert subprocess.run([sys.executable, script], env=variables, capture_output=True).returncode == 0
