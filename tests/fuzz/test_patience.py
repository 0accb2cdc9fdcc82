"""A stalled machine is no hang."""

import json
import sys

import pytest

from helpers import TOY, fencepost

pytestmark = pytest.mark.slow

ID = "toy-halve-wrong-result"
# The toy system, but a process that takes the ticket stops itself: as if the machine had stalled, once.
STALLING = """
import os, signal, sys

def hook(frame, event, argument):
    if event == "call" and frame.f_code.co_filename.endswith("toy_adapter.py") and frame.f_code.co_name == "load":
        try:
            os.unlink({ticket!r})
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGSTOP)

sys.setprofile(hook)
"""


@pytest.fixture
def stalling_python(tmp_path):
    """It runs the toy system without its fault."""
    site = tmp_path / "site"
    site.mkdir()
    ticket = tmp_path / "ticket"
    ticket.touch()
    (site / "sitecustomize.py").write_text(STALLING.format(ticket=str(ticket)))
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nTOY_FAULT= PYTHONPATH="{site}:$PYTHONPATH" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    yield python
    assert not ticket.exists()


def test_replay_tries_again_and_records_a_pass(tmp_path, stalling_python):
    entry = {"format": 1, "id": ID, "target": "toy-halving", "kind": "wrong-result", "subject": [], "cause": "c"}
    (path := tmp_path / "entry.json").write_text(json.dumps(entry | {"fails": ["0.8"], "passes": ["0.9"], "case": 100}))
    ran = fencepost(tmp_path, "replay", path, "--record", "--python", stalling_python, "--timeout=3s", env=TOY)
    assert ran.status == 0 and json.loads(path.read_text())["passes"] == ["0.9", "1.0"]


def test_a_stalled_baseline_excuses_nothing(tmp_path, stalling_python):
    flags = ("--cases=60", "--jobs=1", "--seed=1", "--baseline", stalling_python, "--timeout=3s")
    ran = fencepost(tmp_path, "run", "toy", *flags, env=TOY | {"TOY_FAULT": "1"})
    assert (ran.status, ran.findings[ID]["status"]) == (1, "new")
