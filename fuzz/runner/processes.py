"""Processes that cannot outlive the one that started them, and nor can anything that they start."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any, Self

import psutil


class Group:
    """A process group, led by a shell that kills it when our end of a pipe closes. SIGKILL closes that too.

    Ctrl-C does not reach the group: that is the driver's to handle.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        watch = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
        self._leader = subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0, env={}, **quiet)
        try:
            self.process: subprocess.Popen[Any] = subprocess.Popen(
                command, process_group=self._leader.pid, **{"stdin": subprocess.DEVNULL, **quiet, **options}
            )
        except BaseException:
            self._leader.communicate()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._leader.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.communicate()
        self.process.kill()  # It may have left the group.
        self.process.wait()


def cpu_seconds_of(pid: int) -> float:
    """With those of the children that it has waited for."""
    with contextlib.suppress(psutil.Error):
        times = psutil.Process(pid).cpu_times()
        return times.user + times.system + times.children_user + times.children_system
    return 0.0


def how_it_ended(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exit status {exit_code}"
    if -exit_code in set(signal.Signals):
        return signal.Signals(-exit_code).name
    return f"signal {-exit_code}"
