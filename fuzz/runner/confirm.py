"""Running `repro.py` in a process of its own, before anything is reported."""

import contextlib
import json
import select
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from .. import worker
from ..reproducer import PATIENCE
from ..target import System
from ..verdicts import Kind
from .environment import Environment
from .processes import Group, cpu_seconds_of

SHOWS = 1
CANNOT_TELL = 125
_LAUNCHER = Path(worker.__file__).with_name("reproducing.py")
_START_SECONDS = 120
_POLL_SECONDS = 0.1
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
    command = [environment.python, str(folder / "repro.py")]
    with Group(command, env=environment.process_variables(system)) as group:
        for _ in _while_allowed(group, system, environment, abandon, timeout):
            with contextlib.suppress(subprocess.TimeoutExpired):
                return group.process.wait(_POLL_SECONDS)
        return CANNOT_TELL


def _while_allowed(
    group: Group, system: System, environment: Environment, abandon: Callable[[], bool], timeout: float
) -> Iterator[None]:
    deadline = time.monotonic() + _START_SECONDS + PATIENCE * max(timeout, environment.timeout_for(system))
    most = 2 * environment.memory + (1 << 30)  # Twice the cap: the script holds the system and the model builder.
    while time.monotonic() < deadline and not abandon() and _resident(group.process.pid) < most:
        yield


def _resident(pid: int) -> int:
    try:
        parent = psutil.Process(pid)
        return sum(process.memory_info().rss for process in (parent, *parent.children(recursive=True)))
    except psutil.Error:
        return 0


class Launcher:
    """Spares a reproducer the system's import, which is most of its time. See `worker/reproducing.py`."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._group: Group | None = None

    def run(self, folder: Path, environment: Environment, abandon: Callable[[], bool], timeout: float) -> int | None:
        """As `run_reproducer`. None if the launcher cannot run it."""
        # A script sets the system's variables before it imports, which here would come after the user's had their say.
        if not self._system.imports or environment.variables.keys() & self._system.variables.keys():
            return None
        group = self._started(environment)
        requests, answers = group.process.stdin, group.process.stdout
        assert requests is not None and answers is not None
        with contextlib.suppress(BrokenPipeError):  # The read then ends at once.
            requests.write(json.dumps(str(folder.absolute() / "repro.py")).encode() + b"\n")
        for _ in _while_allowed(group, self._system, environment, abandon, timeout):
            if select.select([answers], [], [], _POLL_SECONDS)[0]:
                answer = answers.readline()
                return int(answer) if answer else None
        self.close()
        return CANNOT_TELL

    def _started(self, environment: Environment) -> Group:
        if self._group is None or self._group.process.poll() is not None:
            self.close()
            self._group = Group(
                [environment.python, str(_LAUNCHER), *self._system.imports],
                env=environment.process_variables(self._system),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        return self._group

    def cpu_seconds(self) -> float:
        """Until it is closed. They are then among those of the children that this process has waited for."""
        return cpu_seconds_of(self._group.process.pid) if self._group else 0.0

    def close(self) -> None:
        if self._group:
            with self._group.process:  # which closes its pipes
                self._group.close()
        self._group = None


class Confirmation(NamedTuple):
    reproduced: int  # runs that showed the symptom
    attempts: int


def confirm(
    folder: Path,
    kind: Kind,
    system: System,
    environment: Environment,
    abandon: Callable[[], bool],
    timeout: float = 0,
    launcher: Launcher | None = None,
) -> Confirmation:
    """One that shows at once is not run again. Otherwise it gets all its attempts, to say how reliable it is.

    A run by the launcher counts only if it shows. It gets no hang, since forking can itself cause one.
    """
    forked = launcher.run(folder, environment, abandon, timeout) if launcher and kind != "hang" else None
    if forked == SHOWS:
        return Confirmation(1, 1)
    attempts = _CERTAIN_ATTEMPTS if kind in _CERTAIN_KINDS else _CHANCE_ATTEMPTS
    reproduced = 0
    for attempt in range(1, attempts + 1):
        if run_reproducer(folder, system, environment, abandon, timeout) == SHOWS:
            reproduced += 1
        if (reproduced == attempt and forked is None) or abandon():
            return Confirmation(reproduced, attempt)
    return Confirmation(reproduced, attempts)
