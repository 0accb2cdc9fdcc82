import itertools
import json
import shutil

import pytest

from fencepost.fuzz.campaign.bisection import Bisection, Candidate, Trial
from helpers import ROOT, TOY, fencepost, toy_build

ID = "toy-halve-wrong-result"


class Planted(Bisection):
    """Its candidates are letters: f fails, p passes, and s cannot be tried."""

    def _attempt(self, candidate):
        return Trial({"f": "fails", "p": "passes", "s": "skipped"}[candidate.name])


def bisection(history):
    return Planted(None, None, [Candidate(letter, None) for letter in history], {}, lambda text: None)


def test_every_short_history_with_one_failing_range():
    for history in map("".join, itertools.product("fps", repeat=7)):
        if "p" not in history.replace("s", "").strip("p"):
            fixed = history.find("p", history.rfind("f"))
            assert bisection(history).search([]) == (
                (history.find("f"), fixed if fixed > 0 else None) if "f" in history else None
            )


def test_a_long_history_takes_few_installs():
    searched = bisection("p" * 300 + "f" * 400 + "p" * 300)
    assert searched.search([500]) == (300, 700) and len(searched.trials) <= 21


@pytest.mark.slow
def test_the_user_s_builds_are_recorded_in_the_finding_and_the_corpus(tmp_path):
    faults = {"0.8": False, "0.9": True, "1.0": True, "1.2": False}
    builds = [toy_build(tmp_path, release, fault=fault) for release, fault in faults.items()]
    builds.insert(3, "/bin/false")
    fencepost(tmp_path, "run", "toy", "--cases=30", "--python", builds[2], env=TOY)
    fencepost(tmp_path, "promote", f"crashes/{ID}", "--corpus=mine", env=TOY)
    ran = fencepost(tmp_path, "bisect", f"crashes/{ID}", "--corpus=mine", *(f"--build={x}" for x in builds), env=TOY)
    assert ran.status == 0 and "it may be /bin/false, which could not be tried" in ran.out
    assert ran.out.splitlines()[-1] == f"first failing: {builds[1]}; first fixed: {builds[4]}"
    fencepost(tmp_path, "run", "toy", "--cases=30", "--python", builds[1], env=TOY)  # It replaces the finding.
    fencepost(tmp_path, "promote", f"crashes/{ID}", "--corpus=later", env=TOY)
    record = json.loads((tmp_path / "crashes" / ID / "finding.json").read_text())
    assert record["environment"]["release"] == "0.9"
    for stored in (
        record["releases"],
        *(json.loads((tmp_path / x / f"{ID}.json").read_text()) for x in ("mine", "later")),
    ):
        assert (stored["fails"], stored["passes"]) == (["0.9", "1.0"], ["0.8", "1.2"])
    none = fencepost(tmp_path, "bisect", f"crashes/{ID}", "--build", builds[0], env=TOY)
    assert none.status == 3 and "fails on none" in none.err
    assert fencepost(tmp_path, "bisect", f"crashes/{ID}", env=TOY).status == 2


@pytest.mark.slow
def test_published_releases(tmp_path):
    name, answer = "ort-split-sum-wraps-to-extent", "1.20.1; first fixed: 1.30.0"
    shutil.copy(ROOT / "corpus" / f"{name}.json", tmp_path)
    assert fencepost(tmp_path, "bisect", f"{name}.json").out.splitlines()[-1] == f"first failing: {answer}"
