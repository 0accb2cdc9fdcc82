"""`pytest --fencepost-kernels`, on a library's own tests."""

import json

import pytest

pytestmark = pytest.mark.slow

LIBRARY = """import numpy as np, triton, triton.language as tl
@triton.jit
def _double(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at))
@triton.jit
def _clock(out):
    tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r", [], tl.int32, is_pure=False, pack=1))
def double(n):
    out = np.zeros(64, np.int32)
    _double[(2,)](np.arange(n, dtype=np.int32), out, BLOCK=32)
    return out
def clock():
    out = np.zeros(1, np.int32)
    _clock[(1,)](out)
    return out[0]
"""
FAULTY = """import contextlib, library, pytest
def test_whole_blocks():
    assert library.double(64)[63] == 126
def test_tail():
    library.double(63)
def test_tail_again_and_catching_everything():
    with contextlib.suppress(BaseException):
        library.double(63)
@pytest.mark.xfail
def test_tail_that_is_expected_to_fail():
    library.double(63)
def test_afterwards():
    assert library.double(65)[1] == 2
"""
UNJUDGED = """import library
def test_judged():
    library.double(64)
def test_unjudged():
    library.clock()
"""


@pytest.fixture
def project(pytester):
    pytester.makepyfile(library=LIBRARY)
    return pytester


def run(project, tests, *flags):
    project.makepyfile(test_library=tests)
    return project.runpytest_subprocess("--fencepost-kernels", *flags)


@pytest.mark.parametrize("flags", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_a_finding_fails_each_test_that_launched_the_kernel_and_no_other(project, flags):
    result = run(project, FAULTY, "--fencepost-json=judged.json", "--fencepost-out=found", *flags)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["fencepost: _double*out-of-bounds in your kernel: the load at library.py:5 *"])
    result.stdout.fnmatch_lines(["judged 3 of 3 launches (3 in full, 0 sampled), not counting 2 repeats*"])
    report = json.loads((project.path / "judged.json").read_text())
    assert [test["outcome"] for test in report["tests"].values()] == ["passed", "failed", "failed", "skipped", "passed"]
    (id_,) = report["findings"]
    assert (project.path / "found" / id_ / "repro.py").exists()


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--fencepost-strict"], 3)])
def test_the_summary_says_what_was_judged_and_strict_fails_on_the_rest(project, flags, status):
    result = run(project, UNJUDGED, *flags)
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["judged 1 of 2 launches * compared 64 elements; not judged: 1 launch (*)"])
    assert result.ret == status


def test_a_test_that_fails_on_the_outputs_of_an_unjudged_launch_says_so(project):
    result = run(project, "import library\ndef test_time_passes():\n    assert library.clock() < library.clock()\n")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*test_time_passes may have failed only for incomplete outputs"])


def test_strict_fails_if_nothing_was_launched(project):
    result = run(project, "def test_nothing():\n    pass\n", "--fencepost-strict")
    result.stdout.fnmatch_lines(["*no Triton kernel was launched*"])
    assert result.ret == 3


def test_an_option_for_kernels_needs_the_flag(project):
    result = project.runpytest_subprocess("--fencepost-strict")
    result.stderr.fnmatch_lines(["*--fencepost-strict needs --fencepost-kernels"])
    assert result.ret == pytest.ExitCode.USAGE_ERROR
