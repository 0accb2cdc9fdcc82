"""The real ONNX Runtime with a planted fault: each gets the right verdict, and the run goes on."""

import subprocess
import sys

import pytest

from helpers import fencepost, planted

pytestmark = pytest.mark.slow

CASES = 120


def campaign(folder, fault, *extra):
    """The run, and the findings that the unmodified system does not have."""
    ran = fencepost(folder, "run", "ort-split", "--cases", CASES, "--seed", 1, "--no-corpus", *planted(fault), *extra)
    (target,) = ran.json["targets"]
    assert ran.json["complete"] and target["cases"] == CASES and target["verdicts"]["pass"] > CASES / 2
    assert sum(target["verdicts"].values()) == target["executions"]
    return ran, {
        name: found
        for name, found in ran.findings.items()
        if not ran.record(name)["evidence"]["expected"].startswith("a clean") and "keepdims" not in name
    }


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("segfault", "crash"),
        ("exit", "crash"),
        ("over-read", "out-of-bounds"),
        ("wrong-element", "wrong-result"),
        ("refuse", "rejected-valid"),
    ],
)
def test_a_fault_is_one_shrunk_finding(tmp_path, fault, kind):
    ran, findings = campaign(tmp_path, fault)
    cause = "planted-refusal" if fault == "refuse" else kind
    assert ran.status == 1
    assert findings and set(findings) <= {f"ort-split-{cause}", f"ort-splittosequence-{cause}"}
    record = ran.record(min(findings))
    assert record["private"] == (kind == "out-of-bounds")
    (feed,) = record["case"]["feeds"]
    assert feed["input"] == {"dtype": "float32", "shape": [3], "values": [1.0, 2.0, 3.0]}
    assert "\x1b" not in ran.out
    assert subprocess.run([sys.executable, tmp_path / "crashes" / record["id"] / "repro.py"]).returncode == 0


def test_printed_rubbish_changes_nothing(tmp_path):
    ran, findings = campaign(tmp_path, "rubbish")
    assert not findings
    # Whether a wild read of the unmodified system faults depends on how the process is laid out in memory.
    reasons = set(ran.json["targets"][0]["reasons"]["inconclusive"])
    assert reasons <= {"out-of-bounds that a fresh worker did not repeat"}
    assert "returned" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("fault", "reason"), [("memory", "memory limit"), ("garble", "worker error: unreadable answer")]
)
def test_what_proves_nothing_is_inconclusive(tmp_path, fault, reason):
    ran, findings = campaign(tmp_path, fault, "--memory", "128M")
    assert not findings
    assert ran.json["targets"][0]["reasons"]["inconclusive"][reason] > 0
    assert reason in ran.out


def test_a_crash_that_needs_a_used_worker_is_not_reported(tmp_path):
    ran, findings = campaign(tmp_path, "stale")
    assert not findings
    assert "crash that a fresh worker did not repeat" in ran.json["targets"][0]["reasons"]["inconclusive"]
