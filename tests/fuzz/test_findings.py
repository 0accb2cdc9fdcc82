import codecs
import json

import pytest

from fencepost.fuzz.config import units
from fencepost.fuzz.errors import BadInput
from fencepost.fuzz.findings import corpus, files, finding, privacy
from fencepost.fuzz.findings.catalogue import Catalogue
from fencepost.fuzz.findings.finding import Evidence, Finding, Setting, Trigger
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.findings.writeup import fenced
from fencepost.fuzz.report import digest
from fencepost.fuzz.report.names import Names
from fencepost.fuzz.search.seen import Seen
from fencepost.fuzz.triage.describing import tidy_log


def entry(**changes):
    base = {"id": "a", "target": "t", "kind": "crash", "subject": [], "cause": "c", "fails": ["1"], "case": 0}
    return corpus.Entry(**base | changes)


def record(kind="crash", case=(1, 2), release="1.0", private=False):
    return Finding(
        id="a",
        target="t",
        kind=kind,
        subject=["S"],
        cause="c",
        private=private,
        environment=Setting(system="s", release=release),
        evidence=Evidence(expected="e", observed="o", reproduced=1, attempts=1),
        case=list(case),
    )


def publish(folder, each):
    store = Store(folder)
    store.open()
    with store.draft({"repro.py": b"", "report.md": b"report"}) as draft:
        return store.publish(draft, each)


@pytest.mark.parametrize(
    ("release", "fails"),
    [
        ("1.0", True),
        ("1.9", True),
        ("1.10.0rc1", True),
        ("1.10.0+cu12", False),
        ("1.11", False),
        ("2.1", True),
        ("trunk", True),
    ],
)
def test_an_untried_release_inherits_from_below(release, fails):
    assert entry(fails=["1.2", "2.0"], passes=["1.10.0"]).expected_to_fail(release) == fails


def test_a_record_cannot_contradict_itself():
    with pytest.raises(ValueError, match="both"):
        entry(fails=["1.0"], passes=["1.0.0"])
    updated = entry(fails=["1.0", "2.0"]).recording("2.0.0+local", failed=False)
    assert (updated.fails, updated.passes) == (["1.0"], ["2.0.0"])


@pytest.mark.parametrize(
    "save", [lambda t: codecs.BOM_UTF8 + t.encode(), lambda t: t.replace("\n", "\r\n").encode("utf-16")]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, save):
    original = entry(summary="déjà", note="a key of the user's own")
    (path := tmp_path / "à b.json").write_bytes(save(json.dumps(original.model_dump(), indent=1, ensure_ascii=False)))
    assert corpus.load(path) == original
    corpus.save(path, corpus.load(path))
    assert json.loads(path.read_text())["note"] == original.note


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "big.json").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(BadInput, match="larger than the limit"):
        corpus.load(path)


def test_the_store_keeps_the_worst_and_then_the_simplest(tmp_path):
    publish(tmp_path, record())
    (tmp_path / "a" / "notes.txt").write_text("mine")
    assert publish(tmp_path, record("accepted-invalid", [1])).case == [1, 2]
    assert publish(tmp_path, record(case=[1, 2, 3])).case == [1, 2]
    for better in (record(case=[1]), record("out-of-bounds", [4, 5]), record("hang", [6], release="2.0")):
        publish(tmp_path, better)
        assert (finding.load(tmp_path / "a").kind, finding.load(tmp_path / "a").case) == (better.kind, better.case)
    assert (tmp_path / "a" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("public", [record("crash", [1], release="0.9"), record("out-of-bounds", [1])])
def test_a_folder_stays_private_whichever_finding_stands(tmp_path, public, first):
    both = [record("out-of-bounds", private=True), public]
    for each in both[first:] + both[:first]:
        publish(tmp_path, each)
    assert finding.load(tmp_path / "a").private and (tmp_path / "a" / ".gitignore").exists()
    assert "**Private.**" in (tmp_path / "a" / "report.md").read_text()


def test_the_user_s_own_case_neither_joins_nor_hides_a_public_finding(tmp_path):
    publish(tmp_path, record())
    standing = publish(tmp_path, record(case=[7], private=True).model_copy(update={"users_own": True}))
    assert standing == record() == finding.load(tmp_path / "a")


def test_the_user_s_own_finding_is_set_aside_whole_and_stays_hidden(tmp_path):
    publish(tmp_path, record(case=[7], private=True).model_copy(update={"users_own": True}))
    (tmp_path / "a" / "notes.txt").write_text("mine")
    assert publish(tmp_path, record()) == record()
    (kept,) = tmp_path.glob("a.kept-*")
    assert finding.load(kept).case == [7] and (kept / "notes.txt").exists() and (kept / ".gitignore").exists()


def test_a_private_defect_has_no_link_from_its_earlier_id(tmp_path):
    publish(tmp_path, record().model_copy(update={"id": "b"}))
    publish(tmp_path, record().model_copy(update={"aliases": ["b"]}))
    assert (tmp_path / "b").is_symlink()
    Store(tmp_path).make_private(["b"])
    assert not (tmp_path / "b").is_symlink() and (tmp_path / "a" / ".gitignore").exists()


@pytest.mark.parametrize(
    ("expected", "observed", "is_known", "private"),
    [
        ("a clean error, because the input breaks the rule r", "no error", False, True),
        ("a clean error, because the input breaks the rule r", "no error", True, False),
        ("y = 1", "the process died: SIGABRT", False, True),
        ("y = 1", "the process died: SIGFPE", False, False),
    ],
)
def test_a_finding_of_the_first_release_is_private_by_today_s_rules(expected, observed, is_known, private):
    evidence = Evidence(expected=expected, observed=observed, reproduced=1, attempts=1)
    old = record().model_copy(update={"target": "ort-ops", "evidence": evidence})
    assert privacy.is_private(old, Catalogue([entry()] * is_known), []) == private
    assert Names([entry()] * is_known, [old], []).is_private("a") == private
    assert privacy.is_private(old, Catalogue([entry(id="b", aliases=["a"])]), ["b"])


def test_a_folder_keeps_a_few_distinct_triggers_or_else_all(tmp_path):
    for name, keeps_all, count in (("few", False, 3), ("all", True, 20)):
        publish(tmp_path / name, record())
        for number in range(20):
            trigger = Trigger(target="t", kind="crash", subject=[f"S{number % 5}"], release="1.0", case=[number])
            Store(tmp_path / name, all_triggers=keeps_all).add_trigger("a", trigger, private=False)
        triggers = finding.load(tmp_path / name / "a").triggers
        assert len(triggers) == count and len({each.subject[0] for each in triggers}) == min(count, 5)


def test_the_folder_of_an_earlier_id_joins_today_s_and_loses_nothing(tmp_path):
    for name, kind, case in (("b", "out-of-bounds", [8]), ("c", "hang", [9])):
        publish(tmp_path, record(kind, case, private=name == "b").model_copy(update={"id": name, f"ticket_{name}": 1}))
        (tmp_path / name / "notes.txt").write_text(name)
    standing = publish(tmp_path, record().model_copy(update={"aliases": ["b", "c"]}))
    assert Store(tmp_path).folders() == [tmp_path / "a"] and finding.load(tmp_path / "a") == standing
    assert (standing.id, standing.case, standing.private, standing.aliases) == ("a", [8], True, ["b", "c"])
    assert [each.case for each in standing.triggers] == [[1, 2], [9]] and standing.ticket_b == standing.ticket_c == 1
    assert {path.read_text() for path in (tmp_path / "a").glob("*notes.txt")} == {"b", "c"}
    assert finding.renamed(tmp_path / "c") == tmp_path / "a"


def test_a_key_of_the_user_s_that_has_since_got_a_meaning_is_kept(tmp_path):
    first_release = {key: value for key, value in entry().model_dump().items() if key not in ("aliases", "severity")}
    (path := tmp_path / "a.json").write_text(json.dumps(first_release | {"severity": "P1", "aliases": "JIRA 7"}))
    loaded = corpus.load(path)
    assert (loaded.severity, loaded.own_severity, loaded.aliases, loaded.own_aliases) == ("high", "P1", [], "JIRA 7")
    path.write_text(json.dumps(entry().model_dump() | {"severity": "P1"}))
    with pytest.raises(BadInput, match="severity"):
        corpus.load(path)


def test_any_id_of_a_defect_leads_to_all_its_entries():
    catalogue = Catalogue([entry(aliases=["b"]), entry(id="b", case=1), entry(id="c", withdrawn="our mistake")])
    assert [each.case for each in catalogue.entries("b")] == [0, 1] and catalogue.names("b") == ["a", "b"]
    assert not catalogue.entries("c") and catalogue.withdrawn == {"c": "our mistake"}


def test_a_better_finding_inherits_the_user_s_keys(tmp_path):
    publish(tmp_path, record().model_copy(update={"ticket": "ABC-1"}))
    publish(tmp_path, record(case=[1]))
    assert (finding.load(tmp_path / "a").case, finding.load(tmp_path / "a").ticket) == ([1], "ABC-1")


def test_the_user_s_entry_replaces_a_shipped_one_with_its_id_and_case(tmp_path):
    shipped = corpus.files_in(corpus.SHIPPED)[0]
    corpus.save(tmp_path / "mine.json", corpus.load(shipped).model_copy(update={"summary": "mine"}))
    entries = corpus.overlay([tmp_path])
    assert entries[tmp_path / "mine.json"].summary == "mine" and shipped not in entries


def test_a_finding_that_is_private_in_one_folder_is_private_in_the_report(tmp_path):
    publish(tmp_path / "old", record(private=True))
    publish(tmp_path / "new", record(release="2.0"))
    merged = digest.gather([tmp_path / "old", tmp_path / "new"], [], {}, pytest.fail)
    assert not merged.items and merged.private.total() == 1


def test_the_store_sets_aside_what_it_cannot_read(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "finding.json").write_text('{"format": 2}')
    publish(tmp_path, record())
    assert [path.read_text() for path in tmp_path.glob("a.kept-*/finding.json")] == ['{"format": 2}']


def test_the_store_undoes_a_replacement_that_was_cut_short(tmp_path):
    publish(tmp_path, record())
    (tmp_path / "a").rename(tmp_path / ".old-a")
    Store(tmp_path).open()
    assert finding.load(tmp_path / "a") == record()


def test_a_compilers_text_stays_text():
    assert fenced("a ```` b").startswith("`````text\n")
    assert tidy_log("/home/me/lib/libort.so(+0x12)[0x7f00]\n") == ["libort.so(+0x12)"]


def test_repeats_are_recognised():
    seen = Seen()
    assert [seen.add(digest) for digest in (b"a" * 16, b"b" * 16, b"a" * 16)] == [True, True, False]


def test_durations_and_sizes():
    assert [units.duration(each, "") for each in ("90", "1.5m", "1h30m", "250ms")] == [90, 90, 5400, 0.25]
    assert [units.byte_size(each, "") for each in ("512M", "2g", "1.5GiB")] == [2**29, 2**31, 3 * 2**29]
    for bad in ("", "0s", "-1s", "10x", "m", "nan", "9" * 400):
        with pytest.raises(BadInput):
            units.duration(bad, "--time")
