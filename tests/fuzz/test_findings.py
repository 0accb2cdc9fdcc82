import codecs
import json

import pytest

from fencepost.fuzz.config import units
from fencepost.fuzz.errors import BadInput
from fencepost.fuzz.findings import corpus, files, finding
from fencepost.fuzz.findings.finding import Evidence, Finding, Setting
from fencepost.fuzz.findings.store import Store
from fencepost.fuzz.findings.writeup import fenced
from fencepost.fuzz.report import digest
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
    with store.draft({"repro.py": b""}) as draft:
        return store.publish(draft, each, "report")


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
    assert publish(tmp_path, record("accepted-invalid", [1])) == record()
    assert publish(tmp_path, record(case=[1, 2, 3])) == record()
    for better in (record(case=[1]), record("out-of-bounds", private=True), record("hang", release="2.0")):
        publish(tmp_path, better)
        assert finding.load(tmp_path / "a") == better
        assert (tmp_path / "a" / ".gitignore").exists() == better.private
    assert (tmp_path / "a" / "notes.txt").read_text() == "mine"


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
