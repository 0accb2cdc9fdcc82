"""The commands' contract, mostly on a fake system that an entry point adds."""

import json
import os
import signal
import subprocess
import sys
import venv

import psutil
import pytest

from helpers import FENCEPOST, TOY, fencepost

ID = "toy-halve-wrong-result"
FAULT = ("--env", "TOY_FAULT=1")


def toy(folder, *arguments):
    return fencepost(folder, *arguments, env=TOY)


@pytest.fixture
def found(tmp_path):
    ran = toy(tmp_path, "run", "toy", "--cases", 50, "--seed", 3, *FAULT)
    assert ran.status == 1
    return ran


def test_a_finding_is_shrunk_confirmed_and_summarised(found, tmp_path):
    assert found.findings[ID] == {
        "id": ID,
        "target": "toy-halving",
        "kind": "wrong-result",
        "subject": ["halve"],
        "status": "new",
        "path": f"crashes/{ID}",
        "private": False,
        "severity": "high",
        "aliases": [],
    }
    record = found.record(ID)
    assert (record["format"], record["case"], record["evidence"]["reproduced"]) == (1, 100, 1)
    assert sorted(os.listdir(tmp_path)) == ["crashes", "summary.json"]
    assert sorted(os.listdir(tmp_path / "crashes" / ID)) == ["finding.json", "report.md", "repro.py"]
    assert found.json["seed"] == 3 and found.json["targets"][0]["cpu_seconds"] > 0


def test_cases_are_distinct_and_a_dry_strategy_ends_the_run(tmp_path):
    ran = toy(tmp_path, "run", "toy", "--cases", 1000, "--jobs", 1)
    assert ran.status == 0 and "no findings" in ran.out
    assert 250 <= ran.json["targets"][0]["cases"] <= 256


@pytest.mark.slow
def test_a_seed_repeats_a_run(tmp_path):
    def verdicts(seed):
        ran = toy(tmp_path, "run", "toy", "--cases", 120, "--jobs", 1, "--seed", seed, "--exit-zero", *FAULT)
        assert ran.status == 0
        return ran.json["targets"][0]["verdicts"]

    assert verdicts(1) == verdicts(1) != verdicts(2)


@pytest.mark.slow
def test_from_new_to_known_to_regressed(found, tmp_path):
    def status(*extra):
        ran = toy(tmp_path, "run", "toy", "--cases", 20, "--corpus", "mine", *FAULT, *extra)
        return ran.findings[ID]["status"], ran.status

    assert toy(tmp_path, "promote", f"crashes/{ID}", "--corpus", "mine").status == 0
    assert status() == ("known", 0)
    assert status("--no-corpus") == ("new", 1)
    assert toy(tmp_path, "replay", "mine", *FAULT).status == 0
    assert toy(tmp_path, "replay", "crashes", "--corpus", "mine", *FAULT).status == 1
    assert toy(tmp_path, "replay", f"crashes/{ID}").status == 0
    assert toy(tmp_path, "replay", "mine", "--record", "--env", "TOY_RELEASE=2.0").status == 0
    entry = json.loads((tmp_path / "mine" / f"{ID}.json").read_text())
    assert (entry["fails"], entry["passes"]) == (["1.0"], ["2.0"])
    assert status("--env", "TOY_RELEASE=2.1") == ("regressed", 1)
    assert toy(tmp_path, "replay", "mine", *FAULT, "--env", "TOY_RELEASE=2.1").status == 1


@pytest.mark.slow
def test_a_finding_is_new_if_the_known_case_no_longer_fails(found, tmp_path):
    toy(tmp_path, "promote", f"crashes/{ID}")
    path = tmp_path / "corpus" / f"{ID}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"case": 7}))
    assert toy(tmp_path, "run", "toy", "--cases", 20, "--corpus", "corpus", *FAULT).findings[ID]["status"] == "new"
    toy(tmp_path, "promote", f"crashes/{ID}")
    assert [json.loads(each.read_text())["case"] for each in sorted(path.parent.iterdir())] == [100, 7]


def test_a_finding_that_showed_only_sometimes_is_not_gone_after_one_pass(found, tmp_path):
    record = found.record(ID)
    record["evidence"] |= {"reproduced": 2, "attempts": 5}
    (tmp_path / "crashes" / ID / "finding.json").write_text(json.dumps(record))
    assert toy(tmp_path, "run", "toy", "--cases", 5).json["rechecked"] == {}


@pytest.mark.slow
def test_a_private_finding_is_promoted_only_on_request(found, tmp_path):
    (tmp_path / "crashes" / ID / "finding.json").write_text(json.dumps(found.record(ID) | {"private": True}))
    refused = toy(tmp_path, "promote", f"crashes/{ID}")
    assert refused.status == 2 and "--include-private" in refused.err and not (tmp_path / "corpus").exists()
    assert toy(tmp_path, "promote", f"crashes/{ID}", "--include-private").status == 0


def test_replay_skips_what_cannot_run(found, tmp_path):
    ran = fencepost(tmp_path, "replay", "crashes")
    assert ran.status == 3 and "no target named toy-halving" in ran.out


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:50], "not a valid finding"),
        (lambda text: "[" * 100_000, "not a valid finding"),
        (lambda text: text.replace('"case": 100', '"case": ' + "[" * 200 + "]" * 200), "limit of 200 levels"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "format 99"),
        (lambda text: text.replace('"case": 100', '"case": "x"'), "not a valid case"),
        (lambda text: text.replace(f'"{ID}"', '"../../outside"'), "id:"),
        (lambda text: text.replace('["repro.py"]', '[".."]'), "reproducer.0:"),
    ],
)
@pytest.mark.slow
def test_a_damaged_finding_is_named_and_left_alone(found, tmp_path, damage, message):
    path = tmp_path / "crashes" / ID / "finding.json"
    path.write_text(text := damage(path.read_text()))
    for command in ("replay", "promote"):
        ran = toy(tmp_path, command, f"crashes/{ID}")
        assert ran.status == 2 and message in ran.err and ID in ran.err and len(ran.err.splitlines()) == 1
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ort-splti"], "did you mean ort-split?"),
        (["--time", "soon"], "--time 'soon'"),
        (["--time", "1s", "--cases", "1"], "not both"),
        (["--memory", "lots"], "--memory 'lots'"),
        (["--env", "NAME"], "NAME=VALUE"),
        (["--out", "/dev/null/crashes"], "cannot write to /dev/null/crashes"),
        (["--corpus", "nowhere"], "no such corpus folder"),
        (["--python", "nowhere/python"], "no such executable"),
        (["--python", sys.executable, "--with", "onnxruntime"], "cannot be used with --with"),
        (["--with-requirements", "nowhere.txt"], "cannot read nowhere.txt"),
        (["--with", "onnxruntime==0.0.999"], "cannot install onnxruntime==0.0.999"),
    ],
)
@pytest.mark.slow
def test_bad_input_gets_one_message(tmp_path, arguments, message):
    ran = fencepost(tmp_path, "run", *arguments, "--exit-zero")
    assert ran.status == 2 and message in ran.err and len(ran.err.splitlines()) == 1
    assert ran.json["complete"] is False


@pytest.mark.slow
def test_a_python_without_the_system(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    bare = ("--python", "bare/bin/python")
    ran = fencepost(tmp_path, "run", "ort", *bare, "--exit-zero")
    assert ran.status == 3 and "ONNX Runtime does not load" in ran.err and len(ran.err.splitlines()) == 1
    assert ran.json["targets"][0]["error"]
    assert fencepost(tmp_path, "run", *bare).status == 3
    assert fencepost(tmp_path, "replay", *bare).status == 3
    listed = fencepost(tmp_path, "targets", *bare)
    assert listed.status == 0 and "unavailable" in listed.out and "--with onnxruntime" in listed.out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_signal_loses_nothing_and_leaves_no_process(tmp_path, number):
    command = [*FENCEPOST, "run", "ort-split", "--no-corpus", "--cases", "100000000", "--json", "summary.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True) as run:
        name = next(line for line in run.stdout if line.startswith("found ")).split()[1]
        family = psutil.Process(run.pid).children(recursive=True)
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
        run.communicate(timeout=120)
    _, alive = psutil.wait_procs(family, timeout=10)
    assert family and [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    if number != signal.SIGKILL:
        summary = json.loads((tmp_path / "summary.json").read_text())
        assert run.returncode == 128 + number and not summary["complete"]
        assert name in [each["id"] for each in summary["findings"]]
    assert fencepost(tmp_path, "replay", f"crashes/{name}").status == 1
