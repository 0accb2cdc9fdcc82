"""`check --up-to`, on the real front end."""

import os
import subprocess
import sys

import pytest

from fencepost.fuzz.check import BadInput, check_script
from fencepost.fuzz.config.units import element_count
from fencepost.fuzz.reproducer import ORACLE_VARIABLES
from helpers import ROOT, fencepost

GROWING = ROOT / "tests" / "scripts" / "growing.py"
SIZE = 2**33

slow = pytest.mark.slow


def grown(*cases, up_to=SIZE):
    report = check_script(GROWING, cases, up_to=up_to)
    assert all(launch.verdict.result == "pass" for launch in report.launches)
    return report.grown


@pytest.mark.parametrize(
    ("case", "assumption"),
    [
        ("rows", "x[d0, 512], y[d0, 512], row_stride = 512, grid [d0, 1, 1]"),
        ("flat", "x[d0, d1], y[d0, d1], n = d0 * d1, grid [cdiv(d0 * d1, 256), 1, 1]"),
        ("loop", "x[d0, d1], sums[d0], columns = d1, row_stride = d1, grid [d0, 1, 1]"),
        ("matmul", "a[d0, d1], b[d1, d2], c[d0, d2], M = d0, N = d2, K = d1, grid [cdiv(d0, 16), cdiv(d2, 16), 1]"),
        ("embedding", "table[d0, 64], ids[d1], found[d1, 64], grid [d1, 1, 1]"),
        ("keys", "table[d0, 64], ids[d1], found[d1, 32], grid [d1, 1, 1]"),
        ("shares", "x[d0, 32], partial[4, 32], rows = d0, share = cdiv(d0, 4), grid [4, 1, 1]"),
    ],
)
@slow
def test_an_offset_of_32_bits_wraps_and_its_twin_is_proved(case, assumption):
    narrow, wide = grown(case, f"{case}-64")
    assert narrow.assumption == wide.assumption == assumption
    failure = narrow.verdict.failure
    assert (failure.kind, failure.blame) == ("out-of-bounds", "input")
    assert f"the 32-bit offset from growing.py:{failure.place.line} " in narrow.remark
    assert wide.verdict.result == "pass"


@slow
def test_the_proof_ends_at_the_first_size_that_wraps():
    (fits,) = grown("rows", up_to=2**31 + 511)
    (wraps,) = grown("rows", up_to=2**31 + 512)
    assert fits.verdict.result == "pass"
    assert wraps.verdict.result == "finding" and f"x[{2**22 + 1}, 512]" in wraps.remark


@slow
def test_widening_the_product_is_too_late_and_a_hash_may_wrap():
    late, hashed = grown("widened_late", "hashed")
    assert late.verdict.result == "finding"
    assert hashed.verdict.result == "pass"


@slow
def test_an_axis_of_one_program_does_not_grow_for_no_reason():
    """If it did, the limit on that axis would keep the tensors small, and the kernel would be proved."""
    (tiles,) = grown("tiles")
    assert tiles.assumption == "x[d0, 12], grid [cdiv(d0, 16), 1, 1]"
    assert tiles.verdict.result == "finding"


@slow
def test_a_proof_for_a_batch_of_one_says_so():
    single, rows = grown("batch_of_one", "rows-64")
    assert "axis 1 of its grid is taken to stay 1" in single.remark and "axis" not in rows.remark


@slow
def test_a_sum_over_lanes_may_wrap():
    narrow, wide = grown("packed", "packed-64")
    assert narrow.verdict.result != "pass" and "wrap" in narrow.remark
    assert wide.verdict.result == "pass"


@slow
def test_an_overrun_on_made_up_data_is_no_finding():
    (answer,) = grown("counted_from_one")
    assert answer.verdict.result == "inconclusive" and "may wrap" in answer.remark


@slow
def test_a_while_loop_is_followed():
    narrow, wide = grown("strided", "strided-64")
    assert narrow.verdict.result != "pass" and "x[1500]" not in narrow.remark
    assert wide.verdict.result == "pass"


@slow
def test_an_argument_that_is_declared_in_32_bits_is_not_widened():
    (fits,) = grown("declared", up_to=2**31 - 1)
    (passes,) = grown("declared")
    assert fits.verdict.result == "pass"
    assert passes.verdict.result == "inconclusive" and "n would pass 2^31" in passes.remark


@slow
def test_a_witness_holds_only_values_that_fit_their_tensor():
    (segments,) = grown("segments")
    assert segments.verdict.result != "pass" and "wrap" in segments.remark


@slow
def test_what_cannot_be_inferred_is_refused():
    answers = grown("unexplained", "one_tile", "constant_share")
    assert [answer.verdict.result for answer in answers] == ["inconclusive"] * 3
    causes = ["n changes between launches", "no formula for its grid", "its programs divide x among them"]
    assert all(cause in answer.remark for cause, answer in zip(causes, answers, strict=True))


@slow
def test_a_wrap_is_saved_and_reproduced(tmp_path):
    ran = fencepost(tmp_path, "check", GROWING, "--up-to", "2**33", "--", "embedding", "rows-64")
    assert ran.status == 1
    assert "assuming table[d0, 64]" in ran.out
    assert ran.out.rstrip().endswith("up to 8,589,934,592 elements: 1 of 2 kernels proved, 1 with an offset that wraps")
    (name,) = ran.findings
    folder = tmp_path / "crashes" / name
    assert sum(file.stat().st_size for file in folder.iterdir()) < 100_000
    variables = os.environ | ORACLE_VARIABLES
    shown = subprocess.run([sys.executable, folder / "repro.py"], env=variables, capture_output=True, text=True)
    assert shown.returncode == 1 and "wraps" in shown.stdout
    assert fencepost(tmp_path, "replay", folder).status == 1


@slow
def test_strict_fails_on_a_kernel_that_is_not_judged(tmp_path):
    command = ["check", GROWING, "--up-to", "5e9"]
    assert fencepost(tmp_path, *command, "--", "one_tile").status == 0
    ran = fencepost(tmp_path, *command, "--strict", "--", "one_tile")
    assert ran.status == 3 and "1 kernel up to 5,000,000,000 elements" in ran.err


@pytest.mark.parametrize(("text", "count"), [("2**33", SIZE), ("2^33", SIZE), ("5e9", 5 * 10**9), ("1,000_000", 10**6)])
def test_sizes_as_users_write_them(text, count):
    assert element_count(text, "--up-to", 2**40) == count


@pytest.mark.parametrize("text", ["", "0", "-5", "4G", "2**41", "1e999", "many"])
def test_other_sizes_are_refused(text):
    with pytest.raises(BadInput, match="--up-to"):
        element_count(text, "--up-to", 2**40)
