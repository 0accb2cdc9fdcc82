"""Findings, corpus files, summaries and a search corpus that release 1 wrote open whole."""

import re
import shutil
import venv

import pytest
from release_1.support import STORED, TILER, TILER_ID, losses, python_having, read_json

from fencepost.fuzz.cli import main
from helpers import fencepost

FINDINGS = sorted(path.parent.name for path in STORED.glob("crashes/*/finding.json"))
PROMOTED = sorted(path.stem for path in STORED.glob("corpus/*.json"))
SHARED_KEYS = ["id", "target", "kind", "subject", "cause", "backend", "private", "case"]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_finding(stored, folder):
    then, now = files_in(stored), files_in(folder)
    del then["finding.json"]
    assert then == {name: now.get(name) for name in then}
    assert losses(read_json(stored / "finding.json"), read_json(folder / "finding.json")) == []


def test_findings_and_corpus_entries_fail_as_they_did(copy, tmp_path):
    copy("crashes", "corpus")
    python = python_having("onnxruntime==1.32.0", "triton==3.9.0")
    folders = [f"crashes/{name}" for name in PROMOTED]
    entries = [f"corpus/{name}.json" for name in PROMOTED]
    ran = fencepost(
        tmp_path, "replay", *folders, *entries, "--corpus=corpus", "--record", "--python", python, env=TILER
    )
    assert ran.status == 1

    results = {found["path"]: (found["kind"], found["status"]) for found in ran.json["findings"]}
    for folder, entry in zip(folders, entries, strict=True):
        assert results[folder] == results[entry] == (read_json(STORED / entry)["kind"], "known")
        assert_same_finding(STORED / folder, tmp_path / folder)
        assert losses(read_json(STORED / entry), read_json(tmp_path / entry)) == []


def test_recording_a_release_changes_nothing_else(copy, tmp_path):
    copy("corpus")
    entry = f"corpus/{TILER_ID}.json"
    assert fencepost(tmp_path, "replay", entry, "--record", "--env", "TILER_RELEASE=3.0", env=TILER).status == 0
    assert losses(read_json(STORED / entry) | {"passes": ["0.9", "2.0", "3.0"]}, read_json(tmp_path / entry)) == []


def test_bisecting_changes_only_the_releases(copy, tmp_path):
    copy("crashes")
    (tmp_path / "fencepost.toml").write_text(
        '[environments]\nolder.env.TILER_RELEASE = "1.0"\nnewer.env.TILER_RELEASE = "3.0"\n'
    )
    finding = f"crashes/{TILER_ID}"
    assert fencepost(tmp_path, "bisect", finding, "--build", "older", "--build", "newer", env=TILER).status == 0
    then = read_json(STORED / finding / "finding.json")
    then["releases"] = {"first_failing": "older", "first_fixed": "newer"}
    assert losses(then, read_json(tmp_path / finding / "finding.json")) == []


def test_the_cases_of_the_other_targets_open(copy, tmp_path):
    """With no system installed, a case that opens is skipped. One that does not gives status 2."""
    copy("one-per-target", "reproducers")
    venv.create(tmp_path / "bare", symlinks=True)
    ran = fencepost(tmp_path, "replay", "one-per-target", "reproducers", "--python", "bare/bin/python")
    assert ran.status == 3, ran.err
    for path in [*STORED.glob("one-per-target/*.json"), *STORED.glob("reproducers/*/finding.json")]:
        assert read_json(path)["id"] in ran.out
    assert "no target named" not in ran.out


def test_promoting_a_finding_keeps_its_case_and_releases(copy, tmp_path):
    copy("crashes")
    paths = [f"crashes/{name}" for name in FINDINGS]
    assert fencepost(tmp_path, "promote", *paths, "--corpus", "mine", env=TILER).status == 0
    for name in FINDINGS:
        finding = read_json(STORED / "crashes" / name / "finding.json")
        entry = read_json(tmp_path / "mine" / f"{name}.json")
        assert losses({key: finding[key] for key in SHARED_KEYS}, entry) == []
        assert finding["environment"]["release"] in entry["fails"]
        assert_same_finding(STORED / "crashes" / name, tmp_path / "crashes" / name)
    assert read_json(tmp_path / "mine" / f"{TILER_ID}.json")["passes"] == ["0.9", "2.0"]


def test_promoting_into_a_stored_corpus_keeps_its_entries(copy, tmp_path):
    copy("crashes", "corpus")
    paths = [f"crashes/{name}" for name in PROMOTED]
    assert fencepost(tmp_path, "promote", *paths, "--corpus", "corpus", env=TILER).status == 0
    assert sorted(path.stem for path in tmp_path.glob("corpus/*.json")) == PROMOTED
    for path in STORED.glob("corpus/*.json"):
        assert losses(read_json(path), read_json(tmp_path / "corpus" / path.name)) == []


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """A folder in which the stored output folder has been reported in every form, and exported."""
    folder = tmp_path_factory.mktemp("reported")
    for name in ("crashes", "corpus"):
        shutil.copytree(STORED / name, folder / name)
    forms = ["--html", "page.html", "--junit", "junit.xml", "--markdown", "summary.md", "--export", "exported"]
    ran = fencepost(folder, "report", "crashes", "--corpus", "corpus", *forms, env=TILER)
    assert ran.status == 0 and "left out" not in ran.out + ran.err
    return folder


def test_the_report_shows_each_finding_and_the_run(reported):
    page = (reported / "page.html").read_text()
    for name in FINDINGS:
        assert name in page and name in (reported / "junit.xml").read_text()
    assert "https://example.org/tracker/12" in page, "from the corpus"
    assert "first fixed in third" in page, "from the finding's releases"
    assert "no kernel for SplitToSequence" in page and "32,530" in page, "from the summary"
    assert (reported / "summary.md").read_text()


def lanes_labelled(label, page):
    """What each lane did, for each row of a lane map with this label."""
    rows = re.findall(rf"{re.escape(label)}(.*?)</div>", page, re.DOTALL)
    return [re.findall(r'class="(on|off|touched|wrong)"', row) for row in rows]


def test_the_report_draws_the_lane_maps(reported):
    page = (reported / "page.html").read_text()
    expected = ["off" if lane % 8 else "on" for lane in range(64)]
    observed = ["touched" if lane in (15, 22, 29, 36, 43, 50, 57) else state for lane, state in enumerate(expected)]
    assert lanes_labelled("x, access 1, from lane 192", page) == [expected, observed]
    assert lanes_labelled("after 50 tiles", page) == [["on", "off"], ["wrong", "off"]]


@pytest.mark.parametrize("name", FINDINGS)
def test_an_export_keeps_a_finding_whole(name, reported):
    assert_same_finding(STORED / "crashes" / name, reported / "exported" / name)
    assert_same_finding(STORED / "crashes" / name, reported / "crashes" / name)


def test_an_export_keeps_the_summary(reported):
    (path,) = STORED.glob("crashes/.runs/*.json")
    then = read_json(path)
    assert losses(then, read_json(reported / "crashes" / ".runs" / path.name)) == []

    (exported,) = reported.glob("exported/.runs/*.json")
    now = read_json(exported)
    del then["seed"], then["rechecked"]  # An export stands for any number of runs, and has neither.
    findings = {finding["id"]: finding for finding in now["findings"]}
    for finding in then.pop("findings"):
        changes = {"path": f"exported/{finding['id']}", "status": "known"}
        assert losses(finding | changes, findings[finding["id"]]) == []
    assert losses(then, now) == []


def test_a_private_finding_stays_private_and_is_exported_whole_on_request(copy, tmp_path, monkeypatch):
    copy("reproducers")
    private = "triton-reverse-race-line-16"
    monkeypatch.chdir(tmp_path)
    assert main(["report", "reproducers"]) == 0
    assert private not in (tmp_path / "report.html").read_text()
    assert main(["report", "reproducers", "--include-private", "--export", "exported"]) == 0
    for folder in STORED.glob("reproducers/*"):
        assert_same_finding(folder, tmp_path / "exported" / folder.name)


def test_the_search_corpus_opens(copy, tmp_path):
    copy("search")
    search = ["--engine", "atheris", "--search", "search", "--no-coverage"]
    ran = fencepost(tmp_path, "run", "ort-split", *search, "--cases", 5, "--seed", 2, "--jobs", 1, "--exit-zero")
    assert (ran.status, ran.json["error"]) == (0, None)
    assert "starts afresh" not in ran.out + ran.err
