"""`check` on the values of kernels: it allows what is legal, and sees what releases have really got wrong."""

import pytest

from fencepost.fuzz.check import check_script
from helpers import ROOT, fencepost, python_with

SCRIPTS = ROOT / "tests" / "scripts" / "cases"
pytestmark = pytest.mark.slow


def blamed(script, release, *arguments):
    report = check_script(SCRIPTS / script, arguments, python=python_with(f"triton=={release}"))
    return [(failure.kind, failure.blame) for failure in report.failures]


def test_a_flushed_subnormal_nan_padding_and_a_power_pass():
    """A launch with nothing to compare does not pass."""
    report = check_script(SCRIPTS / "floats.py")
    assert [launch.verdict.result for launch in report.launches] == ["pass"] * 3


def test_a_sum_that_the_compiler_does_in_tf32_is_judged_with_that_precision():
    (launch,) = check_script(SCRIPTS / "sum3d_wrong_axis.py", ["1"], python=python_with("triton==3.6.0")).launches
    assert launch.verdict.result == "pass"
    assert blamed("sum3d_wrong_axis.py", "3.6.0", "2") == [("wrong-result", "system")]


def test_results_that_overflow_are_compared_on_milder_floats(tmp_path):
    command = ["check", SCRIPTS / "sum3d_wrong_axis.py", "--python", python_with("triton==3.6.0"), "--strict", "--"]
    sound = fencepost(tmp_path, *command, "1", "1e30")
    assert sound.status == 3 and "compared 256 elements; not judged: part of 1 launch" in sound.out
    wrong = fencepost(tmp_path, *command, "2", "1e30")
    (name,) = wrong.findings
    assert (wrong.findings[name]["kind"], wrong.record(name)["blame"]) == ("wrong-result", "system")


def test_a_histogram_that_counts_replicated_lanes_is_wrong():
    assert blamed("histogram_of_rows.py", "3.4.0") == [("wrong-result", "system")]
    (launch,) = check_script(SCRIPTS / "histogram_of_rows.py").launches
    assert launch.verdict.result == "pass"
