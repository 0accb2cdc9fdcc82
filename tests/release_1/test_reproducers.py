"""The `repro.py` files of release 1, run as a user runs them: they find the oracles through `fencepost ptx-path`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from release_1.support import STORED, TILER, TILER_ID, python_having

from helpers import TORCH, fencepost, python_with

TRITON = "triton==3.9.0"
SYNCHRONISATION = "reproducers/triton-rewrite-synchronisation"

# What the reproducers of release 1 take from that folder, including the kinds that are not run here.
USED_BY_PATH = [
    *(f"ptx:{name}" for name in ("launch", "Fault")),
    *(f"ttir:{name}" for name in ("read", "execute", "difference", "mismatch", "races", "Inputs", "Pointer", "Policy")),
    "ttir:comparison.weakened_in_launch",
    "ttir:execution.programs_of",
    "ttir.lowered:lost_ordering",
    *(f"llvm:{name}" for name in ("Bits", "Outcome", "Region", "Word", "check")),
    "llvm.poison:poisoned",
]


@pytest.fixture
def reproduce(tmp_path):
    """Runs a copy of a stored finding's script, with no GPU and no cache, after `edit` if there is one."""

    def run(finding, python, *, edit=None, **variables):
        script = shutil.copytree(STORED / finding, tmp_path / "finding") / "repro.py"
        if edit:
            script.write_text(edit(script.read_text()))
        env = os.environ | TILER | variables
        env.pop("FENCEPOST_PTX", None)
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        env["CUDA_VISIBLE_DEVICES"] = ""
        env["TRITON_CACHE_DIR"] = env["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path / "cache")
        return subprocess.run([python, script], cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("finding", "pins", "words"),
    [
        ("crashes/ort-splittosequence-keepdims-ignored", ["onnxruntime==1.32.0"], "wrong"),
        ("crashes/triton-div-lowering", [TRITON], "a load of 4 bytes at byte 128 of x"),
        ("reproducers/triton-rem-lowering", [TRITON], "[30, 67, 68, 69"),
        (SYNCHRONISATION, [TRITON], "atom.global.gpu.relaxed"),
        ("reproducers/triton-reverse-race-line-16", [], "scratch"),
        ("reproducers/clang-what-if-poison-zero-slot-pointer", ["ziglang==0.17.1", "z3-solver"], "poison"),
    ],
    ids=["onnxruntime", "ptx-fault", "ptx-result", "ptx-and-ttir", "ttir", "llvm"],
)
def test_a_reproducer_shows_its_defect(finding, pins, words, reproduce):
    done = reproduce(finding, python_having(*pins))
    assert done.returncode == 1 and words in done.stdout, done.stdout + done.stderr


def test_ptx_and_ttir_acquit_a_rewrite_that_changes_nothing(reproduce):
    weakening = "sed 's/ release,/ relaxed,/; s/ acq_rel,/ relaxed,/'"
    done = reproduce(SYNCHRONISATION, python_having(TRITON), edit=lambda text: text.replace(weakening, "cat"))
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("release", "status"), [("1.0", 1), ("2.0", 0)])
def test_a_third_party_s_reproducer_tells_the_releases_apart(release, status, reproduce):
    assert reproduce(f"crashes/{TILER_ID}", sys.executable, TILER_RELEASE=release).returncode == status


def test_the_oracles_import_by_path_without_fencepost(tmp_path):
    folder = fencepost(tmp_path, "ptx-path").out.removesuffix("\n")
    code = f"""
import pkgutil, sys
sys.modules["fencepost"] = None
sys.path.append({folder!r})
for name in {USED_BY_PATH}:
    pkgutil.resolve_name(name)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_inductor_s_reproducer_runs_a_file_of_the_worker_by_path(reproduce):
    done = reproduce("reproducers/torch-inductor-triton-of-range-for-type", python_with(TORCH))
    assert done.returncode == 1 and "out of range for type" in done.stdout, done.stdout + done.stderr
