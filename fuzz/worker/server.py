"""A warm parent that imports the system once, and forks a child to run it whenever the last one has died.

An adapter is a module with `describe() -> dict`, whose result holds at least "release", and
`load(program, build) -> run`, where `run(input_set)` returns the system's results. If `run` has an
attribute `artefacts`, such as compiled code, that is the result of the load. `warm()` is needed only
if a build asks for it.
"""

from __future__ import annotations

import contextlib
import errno
import gc
import importlib
import json
import os
import platform
import signal
import socket
import traceback
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from . import messages, wire
from .answers import Refused, Unsupported
from .branches import Branches
from .messages import Answer
from .process import FaultRecord, cap_address_space, die_with, report_faults, sanitized

if TYPE_CHECKING:
    from .breakpoints import Breakpoints

COVERAGE = "FENCEPOST_COVERAGE"
"""The driver sets this variable to a `CoverageSettings`, as JSON."""

_LONGEST_FORK_MESSAGE = 256


class CoverageSettings(TypedDict):
    library: str | None
    modules: tuple[str, ...]
    cache: str


class _Server:
    def __init__(self, adapter_name: str, control: socket.socket) -> None:
        self._control = control
        self._fault = FaultRecord()
        self._branches: Branches | None = None
        self._breakpoints: Breakpoints | None = None
        coverage: CoverageSettings | None = json.loads(os.environ.pop(COVERAGE, "null"))
        if coverage and coverage["modules"]:
            self._branches = Branches(coverage["modules"], coverage["cache"])
        self._adapter = importlib.import_module(f"{__package__}.{adapter_name}")
        facts = {"python": platform.python_version(), "platform": platform.platform(), "sanitizer": sanitized()}
        messages.send(control, messages.Started({**facts, **self._adapter.describe()}))
        if coverage and coverage["library"]:
            self._arm(coverage["library"])

    def _arm(self, library: str) -> None:
        """Say where the library is, get the driver's scan of it, and say what went wrong, if anything."""
        from . import breakpoints

        mapping = breakpoints.mapped(library)
        messages.send(self._control, messages.Library(mapping.path if mapping else None))
        scan = messages.receive(self._control, messages.Scan)
        problem = None
        if mapping and scan.path:
            try:
                self._breakpoints = breakpoints.Breakpoints(mapping, np.load(scan.path))
            except Exception as error:
                problem = getattr(error, "strerror", None) or repr(error)
        messages.send(self._control, messages.Armed(problem))

    def fork_on_request(self) -> None:
        while True:
            frame, descriptors, _, _ = socket.recv_fds(self._control, _LONGEST_FORK_MESSAGE, 1)
            if not frame:
                return
            request = messages.parse(wire.decode(frame), messages.Fork, messages.Warm)
            if isinstance(request, messages.Warm):
                self._adapter.warm()
                messages.send(self._control, messages.Warmed())
                continue
            child = self._fork(request, descriptors[0])
            messages.send(self._control, messages.Forked(child))
            ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
            assert ended is not None
            exit_code = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
            messages.send(self._control, messages.Ended(exit_code, self._fault.take()))
            with contextlib.suppress(EOFError):
                messages.receive(self._control, messages.Reap)
            os.waitpid(child, 0)

    def _fork(self, request: messages.Fork, descriptor: int) -> int:
        if self._breakpoints:
            self._breakpoints.before_fork()
        gc.freeze()  # Or each child's first collection would copy every page that holds an object.
        server = os.getpid()
        child = os.fork()
        if child:
            os.close(descriptor)
            return child
        try:
            self._control.close()
            die_with(server)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            report_faults(self._fault)
            if request.address_space:
                cap_address_space(request.address_space)
            with contextlib.suppress(EOFError, BrokenPipeError):
                self._answer_requests(socket.socket(fileno=descriptor))
        finally:
            os._exit(0)

    def _answer_requests(self, channel: socket.socket) -> None:
        """Each answer is sent as soon as it is known, so that a death is charged to the step that caused it."""
        take = channel.makefile("rb").read
        while True:
            load = messages.parse(wire.read(take), messages.Load)
            program = wire.read(take)
            input_sets = [wire.read(take) for _ in range(load.input_sets)]
            run = None
            try:
                run = self._adapter.load(program, load.build)
                frame = messages.encode(Answer("returned", getattr(run, "artefacts", None)))
            except Exception as error:
                run = None
                frame = messages.encode(_answer_for(error))
            channel.sendall(frame)
            if run is not None:
                for input_set in input_sets:
                    channel.sendall(_result_of(run, input_set))
            del run  # Freed here, so that damage to the heap shows during the case that did it.
            blocks = self._breakpoints.newly_hit() if self._breakpoints else None
            branches = self._branches.newly_hit() if self._branches else None
            messages.send(channel, messages.Finished(blocks, branches))


def _result_of(run: Any, input_set: object) -> bytes:
    try:
        return messages.encode(Answer("returned", run(input_set)))
    except Exception as error:
        return messages.encode(_answer_for(error))


def _answer_for(error: Exception) -> Answer:
    if isinstance(error, Refused):
        return Answer("refused", error.part, message=str(error), step=error.step, fatal=error.fatal)
    if isinstance(error, Unsupported):
        return Answer("unsupported", message=str(error))
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return Answer("exhausted", message=str(error))
    return Answer("broken", message=traceback.format_exc(limit=-3))


def main(adapter_name: str, control: int, driver: int) -> None:
    die_with(driver)
    _Server(adapter_name, socket.socket(fileno=control)).fork_on_request()
