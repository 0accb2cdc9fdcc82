"""A third party's target that was written against release 1: see stored/plugin."""

import os
import subprocess
import sys

import pytest
from release_1.support import SHORT_RUN, STORED, TILER, TILER_ID, losses, read_json

from helpers import fencepost

FINDING = f"crashes/{TILER_ID}"


def tiler(folder, *arguments):
    return fencepost(folder, *arguments, env=TILER)


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-rs", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | TILER, capture_output=True, text=True)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    return tiler(tmp_path_factory.mktemp("run"), "run", "tiler", "--cases", 200, "--seed", 1, "--jobs", 1)


def test_a_run_finds_what_release_1_found(ran):
    """The case comes from `simplify`, the ID from `signature` and its probe, and the options from `settings`."""
    assert ran.status == 1
    assert {name: found["status"] for name, found in ran.findings.items()} == {TILER_ID: "new"}

    then = read_json(STORED / FINDING / "finding.json")
    del then["triage"], then["releases"], then["environment"]["versions"], then["environment"]["platform"]
    assert losses(then, ran.record(TILER_ID)) == []
    assert "Tiler release" in (ran.folder / FINDING / "report.md").read_text()

    (target,) = ran.json["targets"]
    exercised = target["exercised"]["count"]
    assert (target["cases"], target["counts"]["tilings"], exercised["never-drawn"]) == (200, 200, 0)
    assert exercised["empty-tile"] > 0, "no case was refused"
    assert target["verdicts"]["pass"] == exercised["empty-tile"] + exercised["exact"]
    assert target["verdicts"]["inconclusive"] == 0
    assert list(target["reasons"]["unsupported"]) == ["tiles above 8"]


def test_its_summary_has_the_keys_of_a_stored_one(ran):
    (path,) = STORED.glob("crashes/.runs/*.json")
    then = read_json(path)
    assert then.keys() <= ran.json.keys()
    for key in ("targets", "findings", "timeline"):
        assert then[key][0].keys() <= ran.json[key][0].keys()


def test_what_it_finds_is_promoted_and_tested(ran):
    assert tiler(ran.folder, "promote", FINDING).status == 0
    assert "1 xfailed" in run_pytest(ran.folder, "--fencepost-corpus", "corpus").stdout


def test_what_it_finds_is_reported_with_its_picture(ran):
    assert tiler(ran.folder, "report").status == 0
    page = (ran.folder / "report.html").read_text()
    assert "after 50 tiles" in page and "The last tile is not counted." in page


@pytest.fixture
def corpus(tmp_path):
    """The tiler's stored entry alone."""
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / f"{TILER_ID}.json").write_bytes((STORED / "corpus" / f"{TILER_ID}.json").read_bytes())


def test_neighbours_show_that_a_fix_is_incomplete(corpus, tmp_path):
    ran = tiler(tmp_path, "run", "tiler", "--corpus", "corpus", "--env", "TILER_RELEASE=2.0", *SHORT_RUN)
    assert (ran.status, ran.findings[TILER_ID]["status"]) == (1, "regressed")
    assert ran.record(TILER_ID)["case"]["extent"] >= 10**6


def test_its_option_configures_a_stored_case_which_a_release_may_then_lack(copy, tmp_path):
    copy("crashes")
    lacking = tiler(tmp_path, "replay", FINDING, "--unit", "vector")
    assert lacking.status == 3 and "this Tiler has no vector unit" in lacking.out


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--fencepost-option=unit=vector", f"--python={sys.executable}"], 0, "this Tiler has no vector unit"),
        (["--env=TILER_RELEASE=2.0", "--fencepost-env=TILER_SLEEP=5", "--timeout=0.2s"], 1, "1 failed"),
    ],
)
def test_pytest_runs_the_corpus_that_its_ini_file_names(arguments, status, words, corpus, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nfencepost_corpus = corpus\n")
    done = run_pytest(tmp_path, *arguments)
    assert done.returncode == status and words in done.stdout, done.stdout
