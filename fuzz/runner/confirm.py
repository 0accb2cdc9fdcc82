"""Running `repro.py` in a fresh process, before anything is reported."""

import contextlib
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil

from ..reproducer import PATIENCE
from ..target import System
from ..verdicts import Kind
from .environment import Environment
from .processes import Group

SHOWS = 1
CANNOT_TELL = 125
_START_SECONDS = 120
# Any other kind of symptom may depend on what lies in memory, and so gets more attempts.
_CERTAIN_KINDS = ("accepted-invalid", "rejected-valid", "unsound-rewrite")
_CERTAIN_ATTEMPTS = 2
_CHANCE_ATTEMPTS = 5


def run_reproducer(
    folder: Path,
    system: System,
    environment: Environment,
    abandon: Callable[[], bool] = lambda: False,
    timeout: float = 0,
) -> int:
    """Its exit status: 1 for the recorded symptom, 0 if the system is right, 125 if it cannot tell.

    `timeout` is what the search allowed for one step of this case, if that was more than usual.
    """
    deadline = time.monotonic() + _START_SECONDS + PATIENCE * max(timeout, environment.timeout_for(system))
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
        return sum(process.memory_info().rss for process in (parent, *parent.children(recursive=True)))
    except psutil.Error:
        return 0


class Confirmation(NamedTuple):
    reproduced: int  # runs that showed the symptom
    attempts: int


def confirm(
    folder: Path, kind: Kind, system: System, environment: Environment, abandon: Callable[[], bool], timeout: float = 0
) -> Confirmation:
    """One that shows at once is not run again. Otherwise it gets all its attempts, to say how reliable it is."""
    attempts = _CERTAIN_ATTEMPTS if kind in _CERTAIN_KINDS else _CHANCE_ATTEMPTS
    reproduced = 0
    for attempt in range(1, attempts + 1):
        if run_reproducer(folder, system, environment, abandon, timeout) == SHOWS:
            reproduced += 1
        if reproduced == attempt or abandon():
            return Confirmation(reproduced, attempt)
    return Confirmation(reproduced, attempts)
