"""The commands of release 1, their flags and their exit statuses."""

import os
import re
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import pytest
from release_1.support import SHORT_RUN, STORED, TILER, TILER_ID, read_json

from fencepost.fuzz.cli import main
from helpers import FENCEPOST, fencepost

COMMANDS = read_json(STORED / "commands.json")
SYSTEM_OPTIONS = ["with", "with-requirements", "python", "env", "timeout", "memory"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_flags(command):
    """The line is parsed before help is shown, so an unknown flag or a missing value gives status 2."""
    assert main([command, "-h"]) == 0
    assert main([command, "--help", "--no-such-flag"]) == 2
    for switch in COMMANDS[command]["switches"]:
        assert main([command, "--help", switch]) == 0, switch
    for option in COMMANDS[command]["options"]:
        assert main([command, "--help", option, "1"]) == 0, option
        assert main([command, "--help", option]) == 2, option


@pytest.mark.parametrize(
    ("command", "option", "choices"),
    [("run", "--engine", {"hypothesis", "atheris"}), ("check", "--arch", {"80", "86", "89", "90"})],
)
def test_an_option_keeps_its_choices(command, option, choices, capsys):
    main([command, "--help"])
    (listed,) = re.findall(rf"{option} \[(.*?)\]", capsys.readouterr().out)
    assert choices <= set(listed.split("|"))


def test_python_m_gives_the_exit_status(tmp_path):
    assert fencepost(tmp_path, "no-such-command", command=[sys.executable, "-m", "fencepost.fuzz"]).status == 2


def test_it_says_its_version(capsys):
    assert main(["--version"]) == 0
    assert version("fencepost") in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["tiler", "--exit-zero"], 0),
        (["no-such-target", "--exit-zero"], 2),
        (["tiler", "--unit", "vector", "--exit-zero"], 3),
    ],
)
def test_exit_zero_hides_status_1_alone(arguments, status, tmp_path):
    assert fencepost(tmp_path, "run", *arguments, *SHORT_RUN, env=TILER).status == status


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_outranks_a_finding_and_the_summary_is_written(number, tmp_path):
    command = [*FENCEPOST, "run", "tiler", "--cases", "1000000", "--jobs", "1", "--json", "summary.json"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | TILER, stdout=subprocess.DEVNULL) as run:
        try:
            deadline = time.monotonic() + 120
            while not (tmp_path / "crashes" / TILER_ID).exists():
                assert run.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            run.send_signal(number)
            assert run.wait(120) == 128 + number
        finally:
            run.kill()
    summary = read_json(tmp_path / "summary.json")
    assert summary["complete"] is False
    assert [finding["id"] for finding in summary["findings"]] == [TILER_ID]


KERNEL = """\
module {
  tt.func public @kernel(%out: !tt.ptr<i32>, %n: i32) {
    %two = arith.constant 2 : i32
    %result = OPERATION : i32
    tt.store %out, %result : !tt.ptr<i32>
    tt.return
  }
}
"""


@pytest.mark.parametrize(
    ("operation", "status"),
    [("arith.addi %n, %n", 0), ("arith.addi %n, %two", 1), ("arith.addi %n, %undefined", 2), ("no.such %n", 3)],
)
def test_the_exit_statuses_of_prove(operation, status, tmp_path):
    before, after = tmp_path / "before.ttir", tmp_path / "after.ttir"
    before.write_text(KERNEL.replace("OPERATION", "arith.muli %n, %two"))
    after.write_text(KERNEL.replace("OPERATION", operation))
    assert main(["prove", str(before), str(after), "--timeout", "2m", "--unroll", "2"]) == status


def test_the_pytest_plugin_keeps_its_options(tmp_path):
    command = [sys.executable, "-m", "pytest", "--fencepost-shipped", "--help"]
    text = subprocess.check_output(command, cwd=tmp_path, text=True)
    with_value = {"--fencepost-corpus", "--fencepost-option"}
    with_value |= {prefix + name for prefix in ("--", "--fencepost-") for name in SYSTEM_OPTIONS}
    assert with_value <= set(re.findall(r"(--[\w-]+)[= ][A-Z]", text))
    assert "fencepost_corpus (paths)" in text
