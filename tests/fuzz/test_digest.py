"""What a report and an export make of output folders: one item for a defect, and no name of a private one."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fencepost.fuzz.campaign import history
from fencepost.fuzz.campaign.summary import Summary, TargetState
from fencepost.fuzz.cli import main
from fencepost.fuzz.findings.status import Found
from fencepost.fuzz.report import digest
from fencepost.fuzz.verdicts import Verdict

SECRET = "toy-secret"
DEFECT = {"format": 1, "target": "toy", "kind": "crash", "subject": ["halve"], "cause": "crash", "case": 1}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()


def finding(id_, out="crashes", **changes):
    folder = Path(out, id_)
    folder.mkdir(parents=True)
    evidence = {"expected": "1", "observed": "2", "reproduced": 1, "attempts": 1}
    record = {"id": id_, "private": False, "environment": {"system": "toy", "release": "1.0"}, "evidence": evidence}
    (folder / "finding.json").write_text(json.dumps(DEFECT | record | changes))
    (folder / "repro.py").write_text(f"# {id_}")
    return folder


def entry(id_, **changes):
    Path("corpus", f"{id_}.json").write_text(json.dumps(DEFECT | {"id": id_, "fails": ["1.0"]} | changes))


def found(id_, status="new", **changes):
    return Found(id_, "toy", "crash", (), status, Path(id_), **changes)


def run(*findings, out="crashes", **changes):
    started = 1000 * (1 + len(history.paths(Path(out))))
    fields = {"seed": 1, "complete": True, "started": started, "targets": {"toy": TargetState("toy")}} | changes
    history.Recorder(Path(out), Summary(findings={each.id: each for each in findings}, **fields)).save()


class Report:
    def __init__(self, *arguments):
        assert main(["report", *arguments, "--corpus=corpus", "--junit=j.xml", "--markdown=s.md"]) == 0
        self.page, self.markdown, self.junit = (Path(name).read_text() for name in ("report.html", "s.md", "j.xml"))
        self.texts = self.page + self.markdown + self.junit
        self.headline = self.markdown.split("\n\n")[1].strip()
        tree = ElementTree.fromstring(self.junit)
        self.red = [test.get("name") for test in tree.findall(".//failure/..")]
        self.errors = [error.get("message") for error in tree.findall(".//error")]


def everything_in(folder):
    return "".join(f"{path}\n{path.read_text() if path.is_file() else ''}" for path in Path(folder).rglob("*"))


def make_private(id_):
    Path("fencepost.toml").write_text(f'private = "{id_}"')


def test_an_empty_folder_is_not_green():
    Path("crashes").mkdir()
    report = Report()
    assert (report.headline, report.errors) == ("harness error", ["crashes holds no run and no finding"])
    assert "</strong> new" not in report.page


@pytest.mark.parametrize("damaged", ["a/finding.json", ".runs/*.json"])
def test_what_cannot_be_read_is_a_harness_error_also_after_an_export(damaged):
    finding("a")
    run(found("a", "known"))
    next(Path("crashes").glob(damaged)).write_text("{")
    for report in (Report("--export=public"), Report("public")):
        assert report.headline.startswith("harness error") and "not a valid" in report.errors[0]
        assert "Harness:" in report.page


def test_a_failed_run_stays_an_error_until_its_targets_are_run_again():
    run()
    run(targets={}, asked=["toy"], complete=False, error="no such release")
    run(targets={"other": TargetState("other")})
    report = Report()
    assert report.errors == ["no such release"] and "| toy |" not in report.markdown
    run()
    assert Report().headline == "no findings"


def test_a_defect_is_one_item_under_all_its_ids():
    trigger = {"target": "toy", "kind": "hang", "subject": ["double"], "release": "0.9", "case": 3}
    clues = {"guilty_pass": "Folding", "features": ["odd", "wide"]}
    finding("today", aliases=["older"], title="Folding drops a bit", clues=clues, triggers=[trigger])
    finding("today", out="other")
    finding("older", case=2)
    finding("oldest", out="other", case=4)
    entry("older", aliases=["oldest"], fails=["2.0"], passes=["1.0"])
    run(found("oldest", "regressed"))
    report = Report("crashes", "other")
    assert (report.headline, report.red) == ("1 regressed", ["today"])
    for words in ("Folding drops a bit", "Guilty pass<dd>Folding", "odd, wide", "<code>oldest</code>", "<div>double"):
        assert words in report.page
    assert report.page.count("<div>halve") == 2 and 'value="older oldest"' in report.junit


def test_the_heirs_of_a_split_id_stay_apart_and_a_cycle_ends():
    finding("left", aliases=["whole"])
    finding("right", aliases=["whole"])
    finding("hen", aliases=["egg"])
    finding("egg", aliases=["hen"])
    assert Report().red == ["egg", "left", "right"]


def test_a_new_finding_that_the_corpus_has_since_made_an_alias_is_known():
    finding("older", case=2)
    run(found("older"))
    entry("today", aliases=["older"])
    assert Report().headline == "1 known"


def test_a_defect_is_gone_only_if_it_passes_under_all_its_ids():
    finding("today", aliases=["older"])
    run(rechecked={"today": False, "older": True})
    assert Report().headline == "1 new"
    run(rechecked={"older": False})
    assert Report().headline == "1 no longer reproducing"


def test_a_withdrawn_finding_is_never_red():
    finding("a")
    run(found("a"))
    entry("a", withdrawn="the spec allows it")
    report = Report("--export=public")
    assert (report.headline, report.red) == ("1 withdrawn", [])
    assert all("the spec allows it" in text for text in (report.page, report.markdown, report.junit))
    Path("corpus/a.json").unlink()
    assert Report("public").red == []


def test_a_mute_applies_by_any_id():
    finding("today", aliases=["older"])
    Path("fencepost.toml").write_text('mute.older = "not ours"')
    assert Report().headline == "1 muted"


def test_items_sort_by_severity_and_fail_on_chooses_the_red_ones():
    for id_, severity in {"a": "low", "b": "critical", "c": "medium", "d": "high"}.items():
        finding(id_, severity=severity)
    finding(SECRET, severity="medium", private=True)
    run()
    report = Report("--export=public")
    assert report.red == ["b", "d", "c", "a", "private findings"] and "| new | b | critical |" in report.markdown
    for folder in ("crashes", "public"):
        assert Report(folder, "--fail-on=high").red == ["b", "d"]
        assert Report(folder, "--fail-on=medium").red == ["b", "d", "c", "private findings"]


WAYS_TO_BE_PRIVATE = {
    "a copy": lambda: finding("toy-older", private=True),
    "an old run": lambda: run(found("toy-older", private=True)),
    "the corpus": lambda: entry("toy-older", private=True),
    "a withdrawn entry": lambda: entry("toy-older", private=True, withdrawn="in doubt"),
    "the setting": lambda: make_private("toy-older"),
}


@pytest.mark.parametrize("way", WAYS_TO_BE_PRIVATE)
def test_privacy_belongs_to_the_defect(way):
    finding(SECRET, aliases=["toy-older"])
    WAYS_TO_BE_PRIVATE[way]()
    run(found(SECRET))
    report = Report("--export=public")
    shown = report.texts + everything_in("public")
    assert report.headline.startswith("1 private") and SECRET not in shown and "toy-older" not in shown
    assert SECRET in Report("--include-private").page
    Report("--include-private", "--export=all")
    Path("fencepost.toml").unlink(missing_ok=True)
    assert SECRET not in Report("all").texts


def test_no_text_names_a_private_defect(capsys):
    entry(SECRET)
    finding(f"{SECRET}-not")
    damaged = finding("toy-hidden", private=True)
    (damaged / ".gitignore").write_text("*")
    (damaged / "finding.json").write_text("{")
    state = TargetState("toy", error=f"on corpus/{SECRET}.json")
    state.tally.count(Verdict("inconclusive", f"like {SECRET}"))
    error = "corpus/private/toy-hidden.json: not valid"
    run(targets={"toy": state}, rechecked={SECRET: False}, warnings=[f"{SECRET} is odd"], error=error)
    Path("fencepost.toml").write_text(f'private = "{SECRET}"\nmute.{SECRET}-not = "see {SECRET}"')
    report = Report("--export=public")
    shown = report.texts + everything_in("public") + capsys.readouterr().out
    assert SECRET not in shown.replace(f"{SECRET}-not", "") and "toy-hidden" not in shown
    assert f"{SECRET}-not" in report.page and len(report.errors) == 3
    assert "crashes/toy-hidden" in Report("--include-private").errors[-1]


@pytest.mark.parametrize("has_runs", [True, False])
def test_an_export_gives_back_what_has_become_private(has_runs):
    finding(SECRET)
    finding("toy-public")
    for _ in range(2):
        if has_runs:
            run(found(SECRET), warnings=[f"{SECRET} is odd"])
        Report("--export=public")
    Path("public/notes.txt").write_text("mine")
    Path("public", SECRET, "notes.txt").write_text("mine too")
    make_private(SECRET)
    Report("--export=public")
    assert SECRET not in everything_in("public") and Path("public/toy-public/repro.py").exists()
    assert sorted(path.read_text() for path in Path("public").rglob("notes.txt")) == ["mine", "mine too"]
    assert Path("crashes", SECRET, "repro.py").exists()
    assert Report("public").headline == "1 new" + ", 1 private and not shown (1 of them new or regressed)" * has_runs


def test_an_export_gives_it_back_even_if_its_source_has_gone():
    finding(SECRET)
    run(found(SECRET))
    Report("--export=public")
    shutil.rmtree("crashes")
    run()
    make_private(SECRET)
    Report("--export=public")
    assert SECRET not in everything_in("public")


def test_an_export_removes_nothing_that_it_did_not_write(capsys):
    finding(SECRET, private=True)
    finding(SECRET, out="mine", private=True)
    finding("toy-own-model", out="mine", private=True)
    run(found(SECRET, private=True), out="mine")
    before = {path: path.read_bytes() for path in Path("mine").rglob("*") if path.is_file()}
    Report("--export=mine")
    assert {path: path.read_bytes() for path in before} == before and "do not upload" in capsys.readouterr().out


def test_a_summary_without_severities_gets_those_of_its_kinds():
    run(found("a", severity="low"))
    (path,) = history.paths(Path("crashes"))
    stored = json.loads(path.read_text())
    del stored["warnings"], stored["findings"][0]["severity"], stored["findings"][0]["aliases"]
    path.write_text(json.dumps(stored))
    assert digest.gather([Path("crashes")], [], {}, pytest.fail).latest.findings["a"].severity == "high"
