"""Running `repro.py` in a fresh process, before anything is reported."""

import contextlib
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from ..environment import Environment
from ..processes import Group
from ..target import System

PATIENCE = 3
"""A reproducer waits this many times longer than the search did, so that a slow machine is not taken for a hang."""

CANNOT_TELL = 125
_START_SECONDS = 120
_ATTEMPTS = 5


def run_reproducer(
    folder: Path, system: System, environment: Environment, abandon: Callable[[], bool] = lambda: False
) -> int:
    """Its exit status: 1 for the recorded symptom, 0 if the system is right, 125 if it cannot tell."""
    deadline = time.monotonic() + _START_SECONDS + PATIENCE * environment.timeout_for(system)
    command = [environment.python, str(folder / "repro.py")]
    with Group(command, env=environment.process_variables(system)) as group:
        # Twice the cap: the script holds the system and the model builder.
        most = 2 * environment.memory + (1 << 30)
        while time.monotonic() < deadline and not abandon() and _resident(group.process.pid) < most:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return group.process.wait(0.1)
        return CANNOT_TELL


def _resident(pid: int) -> int:
    try:
        parent = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True)))
    except psutil.Error:
        return 0


def confirm(
    folder: Path, system: System, environment: Environment, abandon: Callable[[], bool], *, by_chance: bool = True
) -> tuple[int, int]:
    """How many runs showed the symptom, and of how many. One that fails at once is not run again.

    `by_chance`: the symptom may depend on what lies in memory, and so gets more tries.
    """
    shown, attempts = 0, _ATTEMPTS if by_chance else 2
    for attempt in range(1, attempts + 1):
        shown += run_reproducer(folder, system, environment, abandon) == 1
        if shown == attempt or abandon():
            return shown, attempt
    return shown, attempts
