"""The driver's side of a worker. A worker's death is an ordinary outcome."""

import contextlib
import functools
import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, get_args

import psutil

from .blocks import NoCoverage, scanned
from .environment import Environment, cache_folder
from .errors import DiskFull, HarnessError, explain
from .observation import Build, Observation, Outcome, Request, Status
from .processes import Group
from .target import Facts, System
from .verdicts import last_line
from .worker import wire
from .worker.server import COVERAGE

_MAIN = Path(wire.__file__).with_name("__main__.py")
_START_SECONDS = 300  # Importing a large system from a cold disk.
_POLL_MS = 50
_LOG_BYTES = 1 << 14
_FULL = re.compile("No space left on device|NoSpaceLeft|Disk quota exceeded|No usable temporary directory")


class Unavailable(HarnessError):
    """The system did not load."""


class Abandoned(Exception):
    """The caller no longer wants the answer."""


class _Lost(Exception):
    """The child is gone, or must go."""

    def __init__(self, status: Status, message: str = "") -> None:
        self.status: Status = status
        self.message = message


class Worker:
    """One system in a process of its own. `abandon` is polled while waiting, and ends the wait with `Abandoned`."""

    def __init__(
        self,
        system: System,
        environment: Environment,
        abandon: Callable[[], bool] = lambda: False,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.system, self.environment, self.abandon, self._say = system, environment, abandon, say
        self._library, self._armed = system.library, False
        self.scan_seconds = 0.0  # spent in finding the blocks of its library
        self.timeout = environment.timeout_for(system)
        self.haste = 1.0  # Divides the time allowed for a step.
        self.blocks: list[Any] = []  # Arrays of the native blocks first hit. Whoever asked for coverage takes them.
        self.branches: list[Any] = []  # The same for Python.
        self._channel: socket.socket | None = None
        self._child: psutil.Process | None = None
        self._buffer, self._log, self._on_gpu = bytearray(), bytearray(), False
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        python, variables = self.environment.python, self.environment.process_variables(self.system)
        if self.environment.coverage:
            parts = {"library": self._library, "modules": self.system.modules}
            variables[COVERAGE] = json.dumps({**parts, "cache": str(cache_folder() / "branches")})
        self._control, theirs = socket.socketpair()
        with theirs:
            try:
                self._group = Group(
                    [python, str(_MAIN), str(self.system.adapter), str(theirs.fileno()), str(os.getpid())],
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    env=variables,
                )
            except OSError as error:
                self._control.close()
                raise Unavailable(f"cannot start {python}: {explain(error)}") from None
        self._server = self._group.process
        assert self._server.stdout is not None
        self._output = self._server.stdout.fileno()
        os.set_blocking(self._output, False)
        try:
            self.facts: Facts = self._receive(self._control, _START_SECONDS)
            self._armed = bool(self.environment.coverage and self._library and self._arm())
        except _Lost as lost:
            cause = last_line(self._final_log()) or lost.message or "it ended without a word"
            self.close()
            raise Unavailable(f"{self.system.title} does not load in {python} ({cause})") from None
        except BaseException:
            self.close()
            raise
        self._usage = psutil.Process(self._server.pid)
        self._resident_at_start = self._usage.memory_info().rss

    def _arm(self) -> bool:
        library, scan, problem, start = self._receive(self._control, _START_SECONDS), None, None, time.monotonic()
        try:
            if library is None:
                raise NoCoverage(f"no library named {self.system.library} is loaded")
            scan = str(scanned(Path(library), self._say, lambda: self._watch(False, 0)))
        except NoCoverage as reason:
            problem = str(reason)
        self.scan_seconds = time.monotonic() - start
        self._control.sendall(wire.encode(scan))
        if problem := self._receive(self._control, _START_SECONDS) or problem:
            self._say(f"native coverage of {self.system.title} is off: {problem}")
        return not problem

    def close(self) -> None:
        self._group.close()
        for stream in (self._channel, self._control, self._server.stdout):
            if stream is not None:
                stream.close()
        self._channel = self._child = None
        self._buffer.clear()

    def cpu_seconds(self) -> float:
        """CPU time so far, apart from that of processes that this one has waited for."""
        total = 0.0
        for process in filter(None, (self._usage, self._child)):
            with contextlib.suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def refresh(self) -> None:
        """Run the next request in a new process, free of any damage that earlier ones did."""
        if self._channel is not None:
            self._reap(kill=True)

    def observe(self, request: Request) -> Observation:
        try:
            observation = tuple(self._build(request, build) for build in request.builds)
        except Abandoned:
            self.refresh()
            raise
        if self._armed and any(x.exit_code == -signal.SIGTRAP for each in observation for x in (each.load, *each.runs)):
            self._say(f"native coverage of {self.system.title} is off: it died of a trap, which may have been ours")
            self._library = None
            self.close()
            self._start()
            return self.observe(request)
        return observation

    def _build(self, request: Request, build: Mapping[str, Any]) -> Build:
        """After a death the program is loaded again, for the input sets that are left."""
        total = len(request.inputs)
        self.timeout = self.environment.timeout_for(
            self.system, gpu=bool(build.get("gpu")), slow=build.get("seconds", 0)
        )
        if self._on_gpu != bool(build.get("gpu")):  # The limits differ, and an open device slows everything else.
            self.refresh()
        self._on_gpu = bool(build.get("gpu"))
        runs: list[Outcome] = []
        while True:
            load, before = None, len(runs)
            self._log.clear()
            try:
                channel = self._channel or self._fork(build)
                self._send(
                    channel, [wire.encode([build, total - before]), request.frames[0], *request.frames[1 + before :]]
                )
                load = self._answer(channel)
                while len(runs) < total:
                    runs.append(self._answer(channel) if load.status == "returned" else load)
                    if runs[-1] is not load and self._is_spoilt_by(runs[-1]):
                        break
                else:
                    self._finish(channel)
                if any(each.status in ("exhausted", "broken") or self._is_spoilt_by(each) for each in (load, *runs)):
                    self.refresh()
            except _Lost as lost:
                outcome = self._lose(lost)
                if load is None:  # A broken worker says nothing of the program, so the other input sets go on.
                    load = outcome
                    runs += [outcome] * (min(1, total) if outcome.status == "broken" else total - before)
                elif len(runs) < total:
                    runs.append(outcome)
                else:  # While cleaning up.
                    runs[-1:] = [outcome][:total]
            if len(runs) == total:
                for each in (load, *runs):  # Or it would pass for a crash of the compiler, and be confirmed too.
                    if each.status != "returned" and _FULL.search(each.message + each.log):
                        raise DiskFull(f"{self.system.title} has no space for its files: free some, or set TMPDIR")
                return Build(load, tuple(runs))

    def _is_spoilt_by(self, outcome: Outcome) -> bool:
        """A CUDA error is sticky: every later call would repeat it."""
        return outcome.status == "refused" and (self.system.fragile or "CUDA error" in outcome.message)

    def _finish(self, channel: socket.socket) -> None:
        match self._receive(channel, self.timeout):
            case ["finished", [blocks, branches]]:
                self.blocks += [] if blocks is None else [blocks]
                self.branches += [] if branches is None else [branches]

    def _fork(self, build: Mapping[str, Any], *, again: bool = True) -> socket.socket:
        # GPU drivers reserve far more address space than they use. Resident memory is watched in any case.
        cap = 0 if build.get("gpu") else self.environment.memory
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [str(cap).encode()], [theirs.fileno()])
            self._child = psutil.Process(wire.receive(self._control))
        except (OSError, EOFError, wire.Garbled, psutil.Error):
            ours.close()
            if not again:
                raise HarnessError(f"the {self.system.title} worker cannot start a process") from None
            self.close()
            self._start()
            return self._fork(build, again=False)
        ours.setblocking(False)
        self._channel = ours
        return ours

    def _reap(self, *, kill: bool) -> int | None:
        """The child's exit code; None if the server is gone too."""
        assert self._channel is not None and self._child is not None
        if kill or not select.select([self._control], [], [], self.timeout)[0]:
            with contextlib.suppress(psutil.Error):
                self._child.kill()
        self._channel.close()
        self._channel = self._child = None
        self._buffer.clear()
        try:
            code = wire.receive(self._control)
            self._control.sendall(b"!")
        except (OSError, EOFError, wire.Garbled):
            return None
        return code

    def _lose(self, lost: _Lost) -> Outcome:
        code = self._reap(kill=lost.status != "died")
        log = self._final_log()
        if lost.status != "died":
            return Outcome(lost.status, message=lost.message, log=log)
        if code is None or code == -signal.SIGKILL:  # No program does this to itself: the kernel or an operator did.
            return Outcome("broken", message="killed from outside", log=log)
        if "std::bad_alloc" in log:
            return Outcome("exhausted", message="std::bad_alloc", log=log)
        return Outcome("died", message=how_it_ended(code), log=log, exit_code=code)

    def _answer(self, channel: socket.socket) -> Outcome:
        match self._receive(channel, self.timeout / self.haste):
            case ["returned", value]:
                return Outcome("returned", value, log=self._log_text())
            case [status, str(message)] if status in get_args(Status):
                return Outcome(status, message=message, log=self._log_text())
        raise _Lost("broken", "unreadable answer")

    def _send(self, channel: socket.socket, frames: list[bytes]) -> None:
        data = memoryview(b"".join(frames))
        while data:
            try:
                data = data[channel.send(data) :]
            except BlockingIOError:
                if not select.select([], [channel], [], self.timeout)[1]:
                    raise _Lost("broken", "the worker stopped reading") from None
            except OSError:
                raise _Lost("broken", "the worker died between cases") from None

    def _receive(self, channel: socket.socket, seconds: float) -> Any:
        buffer, poller = self._buffer, None
        deadline = next_check = 0.0
        while True:
            try:
                if len(buffer) >= wire.HEADER.size and len(buffer) >= (length := wire.frame_length(buffer)):
                    frame = bytes(buffer[:length])
                    del buffer[:length]
                    return wire.decode(frame)
            except wire.Garbled:
                raise _Lost("broken", "unreadable answer") from None
            now = time.monotonic()
            if poller is None:
                poller, deadline, next_check = select.poll(), now + seconds, now + _POLL_MS / 1000
                poller.register(channel, select.POLLIN)
                poller.register(self._output, select.POLLIN)
            ready = dict(poller.poll(_POLL_MS))
            if self._output in ready and not self._read_log():
                poller.unregister(self._output)
            if channel.fileno() in ready:
                chunk = b""
                with contextlib.suppress(ConnectionError):
                    chunk = channel.recv(1 << 18)
                if not chunk:
                    raise _Lost("died")
                buffer += chunk
            elif now >= next_check:
                next_check = now + _POLL_MS / 1000
                self._watch(now > deadline, seconds)

    def _watch(self, late: bool, seconds: float) -> None:
        if self.abandon():
            raise Abandoned
        if self._child:
            with contextlib.suppress(psutil.Error):
                if self._child.memory_info().rss > self._resident_at_start + self.environment.memory:
                    raise _Lost("exhausted", "over the memory limit")
        if late:
            raise _Lost("timed-out", f"no answer within {seconds:g} s")

    def _read_log(self) -> bool:
        """False at the end of the stream."""
        try:
            chunk = os.read(self._output, 1 << 16)
        except BlockingIOError:
            return True
        self._log += chunk
        del self._log[:-_LOG_BYTES]
        return bool(chunk)

    def _log_text(self) -> str:
        """All that was printed since the program began to load: output and answers travel apart."""
        return self._log.decode(errors="replace")

    def _final_log(self) -> str:
        self._read_log()
        return self._log_text()


def how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exit status {code}"
    return signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"


class Workers(contextlib.ExitStack):
    """A worker for each system, started when first needed."""

    def __init__(
        self,
        environment: Environment,
        abandon: Callable[[], bool] = lambda: False,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        super().__init__()
        self._start = functools.partial(Worker, environment=environment, abandon=abandon, say=say)
        self._started: dict[System, Worker | Unavailable] = {}

    def get(self, system: System) -> Worker:
        if system not in self._started:
            try:
                self._started[system] = self.enter_context(self._start(system))
            except Unavailable as error:
                self._started[system] = error
        worker = self._started[system]
        if isinstance(worker, Unavailable):
            raise worker
        return worker

    def cpu_seconds(self) -> float:
        """CPU time of this process, its workers and the processes that it has waited for."""
        return self.system_seconds() + time.process_time() + sum(os.times()[2:4])

    def system_seconds(self) -> float:
        """The workers' part of it."""
        return sum(worker.cpu_seconds() for worker in self._started.values() if isinstance(worker, Worker))
