"""From one night to the next: what stays red, and what `accept` makes known."""

import json
import subprocess

import pytest

from helpers import TOY, fencepost

pytestmark = pytest.mark.slow

ID = "toy-halve-wrong-result"
FAULTY = TOY | {"TOY_FAULT": "1"}
ONE_PASSING_CASE = ("--cases=1", "--seed=1")  # It draws 1, and the fault starts at 100.


def night(folder, *flags):
    return fencepost(folder, "run", "toy", "--cases=60", "--jobs=1", "--seed=1", *flags, env=FAULTY)


def seen_by_git(folder):
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    (folder / "summary.json").unlink()
    return subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=folder, text=True)


def test_a_finding_keeps_the_night_red_until_it_is_accepted(tmp_path):
    assert night(tmp_path).status == 1
    second = night(tmp_path, *ONE_PASSING_CASE)
    assert second.json["targets"][0]["verdicts"]["finding"] == 0
    assert (second.status, second.findings[ID]["status"]) == (1, "new")
    assert "accepted 1" in fencepost(tmp_path, "accept", env=TOY).out
    third = night(tmp_path, "--out=elsewhere")
    assert (third.status, third.findings[ID]["status"]) == (0, "known")
    assert "nothing to accept" in fencepost(tmp_path, "accept", env=TOY).out
    assert f"corpus/{ID}.json" in seen_by_git(tmp_path)


def test_a_defect_that_is_listed_as_private_is_known_and_hidden_from_git(tmp_path):
    night(tmp_path)
    (tmp_path / "list.toml").write_text(f'private = ["{ID}"]')
    assert night(tmp_path, "--config=list.toml", "--no-corpus", *ONE_PASSING_CASE).status == 0
    assert (tmp_path / "crashes" / ID / ".gitignore").exists()
    accepted = fencepost(tmp_path, "accept", env=TOY)
    assert "1 private" in accepted.out and ID not in accepted.out
    later = night(tmp_path, "--out=elsewhere")
    assert (later.status, later.findings[ID]["status"], later.findings[ID]["private"]) == (0, "known", True)
    assert ID not in seen_by_git(tmp_path)


def test_an_entry_follows_its_defect_into_privacy_and_out_of_it(tmp_path):
    night(tmp_path)
    fencepost(tmp_path, "accept", env=TOY)
    (local := tmp_path / "fencepost.local.toml").write_text(f'private = ["{ID}"]')
    fencepost(tmp_path, "accept", env=TOY)
    assert list((tmp_path / "corpus").rglob("*.json")) == [tmp_path / "corpus" / "private" / f"{ID}.json"]
    night(tmp_path)
    local.unlink()
    fencepost(tmp_path, "promote", f"crashes/{ID}", "--include-private", "--report=https://example.org/1", env=TOY)
    fencepost(tmp_path, "accept", env=TOY)
    assert list((tmp_path / "corpus").rglob("*.json")) == [tmp_path / "corpus" / f"{ID}.json"]


def test_a_finding_is_not_gone_while_another_of_its_triggers_shows(tmp_path):
    night(tmp_path)
    record = json.loads((path := tmp_path / "crashes" / ID / "finding.json").read_text())
    trigger = {"target": "toy-halving", "kind": "wrong-result", "subject": [], "release": "1.0", "case": 180}
    path.write_text(json.dumps(record | {"case": 5, "triggers": [trigger]}))  # As if a fix had cured its own case.
    assert fencepost(tmp_path, "replay", path.parent, env=FAULTY).status == 1
    ran = night(tmp_path, *ONE_PASSING_CASE)
    assert ran.status == 1 and "no longer" not in ran.out


def test_nothing_is_accepted_from_a_folder_that_cannot_be_read(tmp_path):
    night(tmp_path)
    assert [fencepost(tmp_path, "accept", path).status for path in ("missing", f"crashes/{ID}")] == [2, 2]
    (tmp_path / "crashes" / "other").mkdir()
    (tmp_path / "crashes" / "other" / "finding.json").write_text("{")
    refused = fencepost(tmp_path, "accept", env=TOY)
    assert refused.status == 2 and "other" in refused.err and not (tmp_path / "corpus").exists()
