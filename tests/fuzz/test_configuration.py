"""fencepost.toml, mutes and baselines, on the planted toy system."""

import codecs
import json
import sys
import tomllib
from pathlib import Path

import pytest

from fencepost.fuzz.config.file import settle
from fencepost.fuzz.config.settings import Settings
from fencepost.fuzz.errors import BadInput
from fencepost.fuzz.findings import corpus
from fencepost.fuzz.findings.status import reason_to_mute
from helpers import ROOT, TOY, fencepost, toy_build

ID = "toy-halve-wrong-result"
TEXT = """\
targets = ["ort-split"]
time = "10m"
corpus = "my corpus"
with = ["onnxruntime==1.28.0"]
env = { A = 1 }

[environments.mine]
python = "python3"
options.provider = "CUDA"

[mute]
ort-split-negative-size = "Réported: https://example.org/1"
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_flags_override_the_file_and_replace_its_alternatives():
    Path("fencepost.toml").write_text(TEXT)
    assert (settle({}).time, settle({}).corpus, settle({}).env) == ("10m", ["my corpus"], {"A": "1"})
    flagged = settle({"cases": 5, "python": "p", "env": {"B": "2"}})
    assert (flagged.time, flagged.cases, flagged.requirements, flagged.env) == (None, 5, [], {"A": "1", "B": "2"})
    named = settle({"environment": "mine"})
    assert (named.python, named.requirements, named.options) == ("python3", [], {"provider": "CUDA"})
    assert settle({}, no_config=True) == Settings()


def test_pyproject_serves_if_there_is_no_file_of_our_own():
    Path("pyproject.toml").write_text("this is somebody else's broken file")
    assert settle({}) == Settings()
    Path("pyproject.toml").write_text('[project]\nname = "x"\n[tool.fencepost]\njobs = 3\n')
    assert settle({}).jobs == 3
    Path("fencepost.toml").write_text("jobs = 4")
    assert settle({}).jobs == 4


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
    ],
)
def test_it_reads_alike_however_it_was_saved_and_paths_are_beside_it(saved):
    (folder := Path("mes réglages")).mkdir()
    (folder / "clean.toml").write_text(TEXT)
    (folder / "saved.toml").write_bytes(saved)
    assert settle({}, folder / "saved.toml") == settle({}, folder / "clean.toml")
    assert settle({}, folder / "saved.toml").corpus == ["mes réglages/my corpus"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('target = ["ort"]', "unknown key 'target': did you mean 'targets'?"),
        ("shard_time = 3", "did you mean 'shard-time'?"),
        ('provider = "CUDA"', "it belongs in the table [options]"),
        ('options.provder = "CUDA"', "did you mean 'provider'?"),
        ('environments.a.pyton = "x"', "did you mean 'python'?"),
        ('environment = "a"', "unknown environment 'a'"),
        ("shares.ort-op = 2", "did you mean 'ort-ops'?"),
        ("jobs = true", "jobs:"),
        ('mute.x = " "', "mute.x:"),
        ("time = 1\ncases = 1", "not both"),
        ("format = 2\nlater = 1", "format 2"),
        ("time = ", "line 1"),
        pytest.param("a = " + "[" * 100_000, "nested", id="deep"),
        pytest.param("#" * (2 << 20), "limit of 1 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message):
    Path("fencepost.toml").write_text(text + "\n")
    with pytest.raises(BadInput) as refusal:
        settle({})
    assert message in str(refusal.value)


def test_what_a_baseline_can_be():
    Path("old requirements").write_text("numpy")
    settings = Settings().overridden({"env": {"A": "1"}, "options": {"cc": "mine"}})
    assert settings.other(sys.executable).python == sys.executable
    assert settings.other("old requirements").requirement_files == ["old requirements"]
    plain = settings.other("triton")
    assert (plain.requirements, plain.env, plain.options) == (["triton"], {"A": "1"}, {})
    with pytest.raises(BadInput, match="no such Python"):
        settings.other("./missing/python")


def test_the_repo_s_own_file_is_valid():
    assert settle({"environment": "newest"}, ROOT / "fencepost.toml").requirements


def test_the_repo_s_own_file_names_no_private_defect():
    tracked = tomllib.loads((ROOT / "fencepost.toml").read_text())
    assert "private" not in tracked
    assert set(tracked.get("mute", {})) <= {entry.id for entry in corpus.overlay([]).values()}
    assert "fencepost.local.toml" in (ROOT / ".gitignore").read_text().split()


def test_the_local_file_adds_to_the_lists_and_replaces_the_rest():
    Path("fencepost.toml").write_text('private = "a"\njobs = 2\n' + TEXT)
    Path("fencepost.local.toml").write_text(
        'private = ["b"]\nmute.b = "reported"\ncases = 5\nenv.B = 2\n'
        'environments.mine.with = "toy"\nenvironments.other.python = "p"'
    )
    settings = settle({})
    assert (settings.private, list(settings.mute)) == (["a", "b"], ["ort-split-negative-size", "b"])
    assert (settings.time, settings.cases, settings.jobs, settings.env) == (None, 5, 2, {"A": "1", "B": "2"})
    mine = settle({"environment": "mine"})
    assert (mine.python, mine.requirements, mine.options) == (None, ["toy"], {"provider": "CUDA"})
    assert settle({"environment": "other"}).python == "p"
    assert settle({"cases": 7}).cases == 7
    assert settle({}, no_config=True) == Settings()


def test_the_local_file_is_beside_the_configuration_or_else_in_the_working_folder():
    Path("fencepost.local.toml").write_text('private = "here"')
    assert settle({}).private == ["here"]
    Path("pyproject.toml").write_text('[tool.fencepost]\nprivate = "main"')
    assert settle({}).private == ["main", "here"]
    (folder := Path("elsewhere")).mkdir()
    (folder / "nightly.toml").write_text("")
    assert settle({}, folder / "nightly.toml").private == []
    (folder / "fencepost.local.toml").write_text('private = "beside"\nout = "o"')
    settings = settle({}, folder / "nightly.toml")
    assert (settings.private, settings.out) == (["beside"], "elsewhere/o")


def test_a_bad_local_file_is_refused_by_name():
    Path("fencepost.local.toml").write_text('privat = "a"')
    with pytest.raises(BadInput, match=r"fencepost\.local\.toml: unknown key 'privat'"):
        settle({})


def test_a_muted_finding_is_saved_and_does_not_fail(tmp_path):
    Path("fencepost.toml").write_text(f'targets = "toy"\ncases = 30\nout = "o"\nenv.TOY_FAULT = 1\nmute.{ID} = "later"')
    ran = fencepost(tmp_path, "run", env=TOY)
    assert (ran.status, ran.findings[ID]["status"], ran.findings[ID]["path"]) == (0, "muted", f"o/{ID}")
    assert fencepost(tmp_path, "replay", "o", env=TOY).status == 1  # The defect shows, whatever its status.


def test_a_pattern_mutes_only_what_the_corpus_does_not_know():
    muted = {"a-*-c": "pattern", "a-x-c": "by name"}
    assert [reason_to_mute([each], muted, known=False) for each in ("a-b-c", "a-x-c", "a-b-d")] == [
        "pattern",
        "by name",
        "",
    ]
    assert [reason_to_mute([each], muted, known=True) for each in ("a-b-c", "a-x-c")] == ["", "by name"]


@pytest.mark.slow
def test_what_fails_on_the_baseline_too_does_not_fail_the_command(tmp_path):
    broken, sound = toy_build(tmp_path, "1.0", fault=True), toy_build(tmp_path, "0.9", fault=False)

    def outcome(*arguments):
        ran = fencepost(tmp_path, *arguments, "--python", broken, env=TOY)
        return ran.status, ran.findings[ID]["status"]

    for command in (("run", "toy", "--cases=30"), ("replay", "crashes")):
        assert outcome(*command, "--baseline", broken) == (0, "preexisting")
        assert outcome(*command, "--baseline", sound) == (1, "new")
    fencepost(tmp_path, "promote", f"crashes/{ID}", env=TOY)
    assert outcome("run", "toy", "--cases=30", "--corpus=corpus") == (0, "known")
    assert outcome("run", "toy", "--cases=30", "--corpus=corpus", "--baseline", sound) == (1, "regressed")
    entry = tmp_path / "corpus" / f"{ID}.json"
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"fails": [], "passes": ["0.9"]}))
    assert outcome("replay", "corpus", "--baseline", broken) == (0, "preexisting")
    assert outcome("replay", "corpus", "--baseline", sound) == (1, "regressed")
    useless = fencepost(tmp_path, "run", "toy", "--cases=1", "--baseline", "/bin/false", env=TOY)
    assert useless.status == 3 and "the baseline is of no use" in useless.err
