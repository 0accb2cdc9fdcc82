"""`check` on launches of which only a few blocks are executed, on the real compiler."""

import re

import pytest

from fencepost.fuzz.check import check_script
from helpers import ROOT, fencepost

LARGE = ROOT / "tests" / "scripts" / "large.py"

pytestmark = pytest.mark.slow

PLANTED = {
    "offset": ("out-of-bounds", r"offset from large.py:\d+ .* wraps, .* program \[524288, 0, 0\]"),
    "gather": ("out-of-bounds", r"program \[12345, 0, 0\], lane 0, touches source\[-64\]"),
    "scatter": ("race", r"program \[77, 0, 0\].* program \[12345, 0, 0\]"),
    "chain": ("out-of-bounds", r"program \[12345, 0, 0\], lane 0, touches source\[1280000\]"),
    "lanes": ("race", r"program \[12345, 0, 0\].* another of its lanes"),
    "ragged": ("wrong-result", r"program \[12345, 0, 0\], lane 10, is masked off"),
    "shortest": ("wrong-result", r"program \[12345, 0, 0\], lane 10, is masked off"),
    "divisor": ("wrong-result", r"program \[12345, 0, 0\].* is by zero"),
    "hole": ("wrong-result", r"program \[12345, 0, 0\].* uninitialised"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_fault_in_one_block_of_many_is_found(name):
    kind, witness = PLANTED[name]
    report = check_script(LARGE, [name, "planted"])
    (failure,) = report.failures
    assert (failure.kind, failure.blame) == (kind, "input") and re.search(witness, failure.observed)
    assert all(launch.sampled < 40 for launch in report.launches)


@pytest.mark.parametrize("name", [*PLANTED, "hashing"])
def test_its_sound_twin_passes_with_nothing_left_out(name):
    """Some of the scripts also check the outputs of the blocks that were not executed."""
    report = check_script(LARGE, [name])
    assert report.clean
    assert all(launch.verdict.result == "pass" and launch.sampled and not launch.gaps for launch in report.launches)


SAMPLED_THEN_FAULTY = f"""import sys; sys.path.append({str(LARGE.parent)!r})
import numpy as np
from large import bump_narrow, move_rows
rows = np.array([2, 1, 0, 3, 4, 5, 6, -2], np.int32)
bump_narrow[(8,)](rows, WIDTH=1)
assert rows.tolist() == [3, 2, 1, 4, 5, 6, 7, -1]
move_rows[(8,)](np.ones((8, 4)), np.ones((8, 4)), rows, np.arange(8, dtype=np.int32), WIDTH=4)
"""


def test_a_launch_that_the_user_has_sampled_hides_no_later_fault(tmp_path):
    (tmp_path / "s.py").write_text(SAMPLED_THEN_FAULTY)
    ran = fencepost(tmp_path, "check", "s.py", "--blocks", "4")
    assert ran.status == 1 and "4 of 8 blocks were judged" in ran.out
    assert "program [7, 0, 0], lane 0, touches source[-4]" in ran.out


def test_addresses_that_the_survey_cannot_follow_are_not_judged(tmp_path):
    ran = fencepost(tmp_path, "check", LARGE, "--strict", "--", "queue")
    assert ran.status != 0 and not ran.findings
    assert re.search(r"not judged: part of 1 launch \(the addresses of the store at large.py:\d+", ran.out)


def test_a_block_that_waits_for_those_left_out_is_no_finding():
    report = check_script(LARGE, ["waiting"])
    assert [launch.verdict.result for launch in report.launches] == ["inconclusive"]
