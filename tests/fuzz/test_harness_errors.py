"""An exception of ours on one case keeps the case, and the target goes on. The faults are planted."""

import json
import os

import pytest

from helpers import PLANTED, TOY, fencepost

ID = "brittle-halve-wrong-result"
CASES = 60


def brittle(folder, step, *arguments):
    path = os.pathsep.join([TOY["PYTHONPATH"], str(PLANTED / "brittle_target")])
    return fencepost(folder, *arguments, env={"PYTHONPATH": path, "BRITTLE": step, "TOY_FAULT": "1"})


def run(folder, step):
    ran = brittle(folder, step, "run", "brittle", "--cases", CASES, "--seed", 1, "--jobs", 1, "--exit-zero")
    (target,) = ran.json["targets"]
    assert ran.status == 3 and f"planted in {step.split()[0]}" in target["error"] and target["error"] in ran.err
    assert target["cases"] == CASES and target["verdicts"]["pass"] > 10
    kept = {path: json.loads(path.read_text()) for path in folder.glob("crashes/.errors/*.json")}
    assert all(path.name in ran.out for path in kept) and (folder / "crashes" / ".errors" / ".gitignore").exists()
    (path,) = [path for path in kept if ("being shrunk" in kept[path]["description"]) == (step == "simplify")]
    return ran, path, kept[path]


@pytest.mark.parametrize("step", ["render", "judge", "adapter"])
@pytest.mark.slow
def test_the_case_is_kept_and_replays_the_error(tmp_path, step):
    ran, path, kept = run(tmp_path, step)
    assert kept["case"] % 7 == 0 and f"planted in {step}" in kept["traceback"][-1]
    assert ran.record(ID)["case"] == 100 and ran.json["targets"][0]["verdicts"]["inconclusive"] > 1
    again = brittle(tmp_path, step, "replay", path, f"crashes/{ID}")
    assert again.status == 3 and f"planted in {step}" in again.err and ID in again.findings
    assert brittle(tmp_path, "", "replay", path).status == (1 if kept["case"] >= 100 else 0)


def test_a_case_that_cannot_be_drawn_leaves_its_choices(tmp_path):
    _, path, kept = run(tmp_path, "strategy")
    assert kept["case"] is None and kept["choices"][0] % 7 == 0
    again = brittle(tmp_path, "", "replay", path.parent)
    assert f"skipped  {kept['id']}: it has only a traceback" in again.out


def test_a_case_that_cannot_be_encoded_is_described(tmp_path):
    _, _, kept = run(tmp_path, "judge encode")
    assert kept["case"] is None and int(kept["description"]) % 7 == 0


@pytest.mark.parametrize("step", ["simplify", "suggested", "signature"])
@pytest.mark.slow
def test_a_failure_is_saved_although_a_step_beside_it_raises(tmp_path, step):
    ran, _, kept = run(tmp_path, step)
    assert kept["case"] >= 100 and ran.record(ID)["case"] >= 100


def test_a_failure_that_has_no_reproducer_is_kept_and_is_no_finding(tmp_path):
    ran, _, kept = run(tmp_path, "reproducer")
    assert kept["case"] >= 100 and not ran.findings


@pytest.mark.slow
def test_a_hang_of_the_system_is_a_finding(tmp_path):
    """Every input hangs, so it makes no difference how slow the machine is."""
    ran = brittle(tmp_path, "hang", "run", "brittle", "--cases", 1, "--jobs", 1, "--timeout", "0.1s")
    assert ran.status == 1 and ran.record("brittle-halve-hang")["evidence"]["reproduced"] == 1
