"""A command's status and summary are true however it ends. On the planted toy system."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import onnx
import pytest

from helpers import FENCEPOST, TOY, fencepost, planted

pytestmark = pytest.mark.slow

ID = "toy-halve-wrong-result"
SHORT = ("toy", "--cases=30", "--jobs=1", "--seed=1")
ENDLESS = ("toy", "ort-split", "--time=1h", "--jobs=1", "--no-coverage", "--json=summary.json")


def command(folder, *arguments, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    return subprocess.Popen([*FENCEPOST, *arguments], cwd=folder, env=os.environ | TOY, text=True, **options)


def until(condition):
    """The limit only keeps a failure from hanging."""
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def summaries(folder):
    """That of --json, and the last one recorded."""
    paths = (folder / "summary.json", max(folder.glob("crashes/.runs/*.json"), key=os.path.getmtime))
    return [json.loads(path.read_text()) for path in paths]


def reports(folder):
    assert fencepost(folder, "report", "--junit=j.xml", "--markdown=s.md", env=TOY).status == 0
    return [(folder / name).read_text() for name in ("report.html", "s.md", "j.xml")]


def assert_harness_error(folder, words):
    page, markdown, junit = reports(folder)
    assert "<title>fencepost: harness error" in page and "**Harness:**" in markdown
    assert words in ElementTree.fromstring(junit).find(".//error").get("message")
    assert "no findings" not in page + markdown and "| toy-halving |" not in markdown and '"search"' not in junit


def test_a_run_that_fails_at_its_start_is_not_reported_as_the_night_before(tmp_path):
    (tmp_path / "fencepost.toml").write_text('out = "crashes"')
    (tmp_path / "broken-1.0-py3-none-any.whl").write_text("no archive")
    mistakes = {
        "--time": ["toy", "--time=soon"],
        "not both": ["--time=1m", "--cases=1"],
        "--jobs": ["toy", "--jobs=0"],
        "--no-such-flag": ["--no-such-flag"],
        "no-such-target": ["no-such-target"],
        "is a folder": ["toy", "--json=."],
        "broken": ["toy", "--with=./broken-1.0-py3-none-any.whl"],
    }
    assert fencepost(tmp_path, "run", *SHORT, env=TOY).status == 0
    for words, arguments in mistakes.items():
        variables = os.environ | TOY | {"FENCEPOST_CACHE": str(tmp_path / "cache"), "UV_OFFLINE": "1"}
        ran = subprocess.run([*FENCEPOST, "run", *arguments], cwd=tmp_path, env=variables, capture_output=True)
        assert ran.returncode in (2, 3), words
        assert_harness_error(tmp_path, words)
    fencepost(tmp_path, "run", *SHORT, env=TOY)
    assert "<title>fencepost: no findings" in reports(tmp_path)[0]


def test_a_run_that_is_killed_before_its_system_loads_is_on_record(tmp_path):
    fencepost(tmp_path, "run", *SHORT, env=TOY)
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\ntouch started\nexec sleep 600\n")
    python.chmod(0o755)
    with command(tmp_path, "run", "toy", f"--python={python}", "--json=summary.json") as driver:
        try:
            until((tmp_path / "started").exists)
        finally:
            driver.kill()
    assert [summary["complete"] for summary in summaries(tmp_path)] == [False, False]
    assert_harness_error(tmp_path, "did not reach its end")


def test_a_run_that_is_killed_while_fencepost_is_imported_is_on_record(tmp_path):
    (tmp_path / "fencepost.toml").write_text('out = "night"')
    fencepost(tmp_path, "run", *SHORT, env=TOY)
    code = (
        "import os, sys\n"
        "sys.addaudithook(lambda event, about: event == 'import' and about[0] == 'numpy' and os.kill(os.getpid(), 9))\n"
        "from fencepost.fuzz.cli import main\n"
        "main(['run', 'toy'])"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    assert_harness_error(tmp_path, "did not reach its end")


def test_standard_output_on_a_full_disk(tmp_path):
    with open("/dev/full", "w") as full:
        arguments = ("run", *SHORT, "--env=TOY_FAULT=1", "--json=summary.json")
        driver = command(tmp_path, *arguments, stdout=full, stderr=subprocess.PIPE)
        error = "cannot write to standard output: No space left on device"
        assert (driver.communicate()[1], driver.returncode) == (f"fencepost: {error}\n", 3)
        for summary in summaries(tmp_path):
            assert (summary["error"], summary["findings"][0]["id"]) == (error, ID)
        for arguments in (["replay", "crashes"], ["report"], ["cache"], ["ptx-path"], ["--help"]):
            assert command(tmp_path, *arguments, stdout=full, stderr=full).wait() == 3, arguments


def test_a_hangup_stops_a_run_whose_terminal_has_gone(tmp_path):
    ours, theirs = pty.openpty()

    def as_in_a_shell():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.login_tty(theirs)

    with command(tmp_path, "run", *ENDLESS, preexec_fn=as_in_a_shell) as driver:
        try:
            os.close(theirs)
            shown = b""
            while b"fuzzing" not in shown:
                shown += os.read(ours, 4096)
            os.close(ours)
            assert driver.wait(120) == 128 + signal.SIGHUP
        finally:
            driver.kill()
    for summary in summaries(tmp_path):
        assert (summary["complete"], summary["error"], len(summary["targets"])) == (False, None, 2)


def test_under_nohup_a_hangup_stops_nothing(tmp_path):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    arguments = ("run", "toy", "--cases=200", "--jobs=1", "--json=summary.json")
    with command(tmp_path, *arguments, preexec_fn=nohup, process_group=0) as driver:
        while driver.poll() is None:
            os.killpg(driver.pid, signal.SIGHUP)
            time.sleep(0.005)
    assert driver.returncode == 0 and summaries(tmp_path)[0]["targets"][0]["cases"] == 200


def test_fail_on_chooses_what_fails_a_command(tmp_path):
    def status(*arguments):
        return fencepost(tmp_path, *arguments, "--env=TOY_FAULT=1", env=TOY).status

    ran = fencepost(tmp_path, "run", *SHORT, "--env=TOY_FAULT=1", "--fail-on=critical", env=TOY)
    assert (ran.status, ran.findings[ID]["severity"], ran.findings[ID]["aliases"]) == (0, "high", [])
    assert ["new", "high", "wrong-result", f"crashes/{ID}"] in map(str.split, ran.out.splitlines())
    assert status("replay", "crashes") == 1
    (tmp_path / "fencepost.toml").write_text('fail-on = "critical"')
    assert status("replay", "crashes") == 0 and 'failures="0"' in reports(tmp_path)[2]
    assert status("run", *SHORT, "--fail-on=high") == 1


def test_fail_on_applies_to_check(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 18]> g (float[3] x) => (float[3] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    for severity, status in (("critical", 0), ("high", 1)):
        ran = fencepost(tmp_path, "check", "model.onnx", "--seed=1", f"--fail-on={severity}", *planted("exit"))
        assert ran.status == status and ran.findings


def test_coverage_that_is_off_is_a_warning_everywhere(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "blocks").write_text("in the way")
    arguments = ("ort-split", "--cases=5", "--engine=atheris", "--jobs=2", "--no-corpus", "--exit-zero")
    ran = fencepost(tmp_path, "run", *arguments, env={"FENCEPOST_CACHE": str(tmp_path / "cache")})
    (warning,) = ran.json["warnings"]
    assert warning.startswith("native coverage of ONNX Runtime is off") and f"warning: {warning}" in ran.out
    assert ran.status == 0 and all("native coverage of ONNX Runtime is off" in text for text in reports(tmp_path))


def test_a_run_says_how_much_of_the_corpus_it_did_not_replay(tmp_path):
    ran = fencepost(tmp_path, "run", "ort-ops", "--time=0.001s", "--no-coverage", "--jobs=1")
    warning = f"the time ended with {ran.json['unreplayed']} stored cases not replayed"
    assert ran.json["unreplayed"] > 10 and ran.json["warnings"] == [warning] and warning in ran.out
    assert all(warning in text for text in reports(tmp_path))
