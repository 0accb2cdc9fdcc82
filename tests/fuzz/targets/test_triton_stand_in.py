"""Scripts that were written for a GPU, under `check`: what they get back, and what the last line says of them."""

import re

import pytest

from fencepost.fuzz.check import check_script
from helpers import ROOT, TORCH, fencepost, python_with

pytestmark = pytest.mark.slow

KERNELS = """import numpy as np, triton, triton.language as tl
@triton.jit
def add_one(x, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at) + 1)
@triton.jit
def fill_rows(table, n, BLOCK: tl.constexpr):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    tl.store(row + tl.arange(0, BLOCK), tl.program_id(0) + 1, mask=tl.arange(0, BLOCK) < n)
@triton.jit
def read_clock(out):
    tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r", [], tl.int32, is_pure=False, pack=1))
"""


def script(folder, text, name="s.py"):
    (folder / name).write_text(KERNELS + text)
    return folder / name


def last_line(ran):
    return ran.out.splitlines()[-1]


@pytest.fixture(scope="module")
def with_torch():
    return python_with(TORCH, "triton")


def test_a_script_that_uses_torch_cuda_runs_unmodified(tmp_path, with_torch):
    ran = fencepost(tmp_path, "check", ROOT / "tests" / "scripts" / "on_cuda.py", "--python", with_torch, "--strict")
    assert ran.status == 0 and "the script ran to its end" in ran.out
    assert last_line(ran).startswith(
        "no findings: judged 4 of 4 launches (4 in full, 0 sampled), not counting 2 repeats"
    )


def test_pytorch_takes_the_cpu_for_the_chosen_gpu(with_torch):
    report = check_script(ROOT / "tests" / "scripts" / "torch_device.py", ["89"], python=with_torch, arch=89)
    assert report.clean and len(report.launches) == 4


@pytest.mark.parametrize("arch", [90, "gfx942"])
def test_descriptors_of_the_host_and_of_the_kernel_are_judged(with_torch, arch):
    assert check_script(ROOT / "tests" / "scripts" / "described.py", python=with_torch, arch=arch).clean


def test_a_fault_in_a_backward_kernel_is_found(with_torch):
    report = check_script(ROOT / "tests" / "scripts" / "on_cuda.py", ["planted"], python=with_torch)
    assert {(failure.kind, failure.subject) for failure in report.failures} == {("out-of-bounds", ("square_slope",))}


def test_a_negative_grid_is_no_launch(tmp_path):
    text = "x = np.zeros(32, np.int32)\nadd_one[(-1,)](x, BLOCK=32)\nadd_one[(1,)](x, BLOCK=32)\n"
    assert [launch.grid for launch in check_script(script(tmp_path, text)).launches] == [(1, 1, 1)]


def test_a_script_asks_the_driver_about_the_chosen_gpu(tmp_path):
    text = """driver = triton.runtime.driver.active
assert driver.get_current_target().arch == 86
blocks = driver.utils.get_device_properties(driver.get_current_device())["multiprocessor_count"]
x = np.zeros(32 * blocks, np.int32)
compiled = add_one.warmup(x, BLOCK=32, grid=(1,))
compiled._init_handles()
assert compiled.n_regs > 0 and "sm_86" in compiled.asm["ptx"]
compiled[(blocks, 1, 1)](x, 32)
assert (x == 1).all()
"""
    report = check_script(script(tmp_path, text), arch=86)
    assert report.clean and len(report.launches) == 1


@pytest.mark.parametrize(("blocks", "kinds"), [((32, 64), []), ((32, 128), ["out-of-bounds"])])
def test_each_configuration_of_an_autotuner_is_judged_and_only_the_first_writes(tmp_path, blocks, kinds):
    text = f"""tuned = triton.autotune([triton.Config({{"BLOCK": block}}) for block in {blocks}], key=[])(add_one)
x = np.zeros(64, np.int32)
tuned[(1,)](x)
assert x.tolist() == [1] * 32 + [0] * 32
open({str(tmp_path / "ended")!r}, "w").close()
"""
    report = check_script(script(tmp_path, text))
    assert [failure.kind for failure in report.failures] == kinds
    assert len(report.launches) == 2 and (tmp_path / "ended").exists()


TABLE = """rows = [np.zeros(40, np.int32), np.zeros({}, np.int32)]
fill_rows[(2,)](np.array([row.ctypes.data for row in rows], np.int64), 40, BLOCK=64)
assert [set(row) for row in rows] == [{{1}}, {{2}}]
"""


def test_a_launch_through_a_table_of_pointers_is_judged_and_writes_the_arrays(tmp_path):
    (launch,) = check_script(script(tmp_path, TABLE.format(40))).launches
    assert launch.verdict.result == "pass" and launch.compared == 80


def test_an_access_past_an_array_in_a_table_of_pointers_is_found(tmp_path):
    (failure,) = check_script(script(tmp_path, TABLE.format(39))).failures
    assert (failure.kind, failure.blame) == ("out-of-bounds", "input") and "*table[1][39]" in failure.observed


def test_a_finding_fails_the_test_that_launched_the_kernel(tmp_path):
    text = """def test_fits():
    add_one[(2,)](np.zeros(64, np.int32), BLOCK=32)
def test_overruns():
    add_one[(2,)](np.zeros(63, np.int32), BLOCK=32)
"""
    ran = fencepost(tmp_path, "check", script(tmp_path, text, "test_mine.py"))
    assert ran.status == 1 and [finding["kind"] for finding in ran.findings.values()] == ["out-of-bounds"]
    assert "FAILED test_mine.py::test_overruns" in ran.out and "1 failed, 1 passed" in ran.out
    assert last_line(ran).startswith("judged 2 of 2 launches")


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--strict"], 3)])
def test_the_last_line_says_what_was_judged_and_strict_fails_on_the_rest(tmp_path, flags, status):
    text = "add_one[(2,)](np.zeros(64, np.int32), BLOCK=32)\nread_clock[(1,)](np.zeros(1, np.int32))\n"
    ran = fencepost(tmp_path, "check", script(tmp_path, text), *flags)
    judged = r"judged 1 of 2 launches \(1 in full, 0 sampled\) and compared 64 elements; not judged: 1 launch \(.+\)$"
    assert ran.status == status and re.search(judged, last_line(ran))
    assert ("--strict, and not judged: 1 launch" in ran.err) == bool(flags)


def test_a_script_none_of_whose_launches_is_judged_fails(tmp_path):
    ran = fencepost(tmp_path, "check", script(tmp_path, "read_clock[(1,)](np.zeros(1, np.int32))\n"))
    assert ran.status == 3 and last_line(ran).startswith("judged 0 of 1 launch")
