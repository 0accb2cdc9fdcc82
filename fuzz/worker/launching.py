"""Runs the user's script, or file of tests, with a stand-in for the GPU that sends each launch to fencepost."""

from __future__ import annotations

import atexit
import os
import runpy
import socket
import sys
import threading
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import launch_tests, messages
from .launch_devices import arch_of
from .launch_gpu import StandIn
from .launch_messages import Answer, Crashed, Done, Ended, Launch, NoModule, Wanted, Widen, Widened
from .process import die_with


class _RemoteJudge:
    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._lock = threading.RLock()
        self._process = os.getpid()

    def tell(self, message: tuple[Any, ...]) -> None:
        with self._lock:
            messages.send(self._line, message)

    def crashed(self, message: Crashed) -> Answer:
        with self._lock:
            self.tell(message)
            return messages.receive(self._line, Answer)

    def launch(self, message: Launch, contents: Mapping[str, np.ndarray]) -> Answer:
        with self._lock:
            self.tell(message)
            wanted = messages.receive(self._line, Wanted).names
            for buffer in message.buffers:
                if buffer["name"] in wanted:
                    for start, end in buffer["touched"].tolist():
                        self._line.sendall(contents[buffer["name"]][start:end].data)
            return messages.receive(self._line, Answer)

    def serve_to_the_end(self, stand_in: StandIn) -> None:
        if os.getpid() != self._process or stand_in.driver is None:
            return
        with self._lock:
            sys.stdout.flush()
            self.tell(Ended())
            while isinstance(request := messages.receive(self._line, Widen, Done), Widen):
                self.tell(Widened(stand_in.driver.widened(request.ttir, request.names)))


def _run_script(script: str, judge: _RemoteJudge) -> None:
    sys.path.insert(0, str(Path(script).absolute().parent))
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != script:  # Our own frames would only be in the way.
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        if isinstance(error, ModuleNotFoundError) and error.name:
            judge.tell(NoModule(error.name))
        sys.exit(1)


def main(control: int, parent: int, arguments: list[str]) -> None:
    die_with(parent)
    line = socket.socket(fileno=control)
    line.set_inheritable(False)
    arch, *sys.argv = arguments
    judge = _RemoteJudge(line)
    stand_in = StandIn(judge, arch_of(arch))
    atexit.register(judge.serve_to_the_end, stand_in)  # By then the script's threads have ended too.
    if launch_tests.is_test_file(Path(sys.argv[0])):
        sys.path.insert(0, str(Path.cwd()))
        sys.exit(launch_tests.run(stand_in.launcher, sys.argv))
    _run_script(sys.argv[0], judge)
