"""The processes of one worker: the server that has imported a system, and the child that it forks to run it."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from ..errors import HarnessError, explain
from ..observation import Fault, Outcome, Status
from ..target import Facts, System
from ..verdicts import last_line
from ..worker import messages, wire
from ..worker.messages import M
from ..worker.server import COVERAGE, CoverageSettings
from .blocks import NoCoverage, scanned
from .cache import cache_folder
from .environment import Environment
from .processes import Group, cpu_seconds_of, how_it_ended

WORKER_MAIN = Path(wire.__file__).with_name("__main__.py")

_START_SECONDS = 300  # Importing a large system from a cold disk.
_POLL_MS = 50
_LOG_START = 2048
_LOG_BYTES = 1 << 14
_CHUNK_BYTES = 1 << 18


class Unavailable(HarnessError):
    """The system did not load."""


class Abandoned(Exception):
    """The caller no longer wants the answer."""


class Lost(Exception):
    """The child is gone, or must go."""

    def __init__(self, status: Status, message: str = "") -> None:
        self.status: Status = status
        self.message = message


class ServerGone(Exception):
    """The server cannot fork a child."""


class Log:
    """The start and the end of what the server and its children have printed. Output and answers travel apart.

    A compiler may print its failed assertion, and then the whole program.
    """

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self._tail = bytearray()

    def read(self) -> bool:
        """Take in what is waiting. False at the end of the stream."""
        try:
            chunk = os.read(self.descriptor, _CHUNK_BYTES)
        except BlockingIOError:
            return True
        self._tail += chunk
        del self._tail[_LOG_START:-_LOG_BYTES]
        return bool(chunk)

    def clear(self) -> None:
        self._tail.clear()

    def text(self) -> str:
        return self._tail.decode(errors="replace")


class Server:
    """`abandon` is polled while waiting, and ends the wait with `Abandoned`. `library` is the one to cover, if any."""

    def __init__(
        self,
        system: System,
        environment: Environment,
        library: str | None,
        abandon: Callable[[], bool],
        say: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self._system = system
        self._environment = environment
        self._abandon = abandon
        self._say = say
        self._warn = warn
        self._child: psutil.Process | None = None
        self._channel: socket.socket | None = None  # to the child
        self._unread = bytearray()
        self.is_armed = False  # with breakpoints, for native coverage
        self.is_warm = False
        self.is_warming = False
        self.scan_seconds = 0.0  # spent in finding the blocks of its library
        self._spawn(library)
        try:
            started = self._receive(self._control, messages.Started, _START_SECONDS)
            self.facts: Facts = {"memory": environment.memory, **started.facts}
            if environment.coverage and library:
                self._arm()
        except Lost as lost:
            self.log.read()
            cause = last_line(self.log.text()) or lost.message or "it ended without a word"
            self.close()
            raise Unavailable(f"{system.title} does not load in {environment.python} ({cause})") from None
        except BaseException:
            self.close()
            raise
        self.process = psutil.Process(self._group.process.pid)
        self._own_resident = self.process.memory_info().rss
        self._most_resident = self._own_resident + environment.memory

    def _spawn(self, library: str | None) -> None:
        python = self._environment.python
        variables = self._environment.process_variables(self._system)
        if self._environment.coverage:
            cache = str(cache_folder() / "branches")
            variables[COVERAGE] = json.dumps(
                CoverageSettings(library=library, modules=self._system.modules, cache=cache)
            )
        self._control, theirs = socket.socketpair()
        with theirs:
            try:
                self._group = Group(
                    [python, str(WORKER_MAIN), str(self._system.adapter), str(theirs.fileno()), str(os.getpid())],
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    env=variables,
                )
            except OSError as error:
                self._control.close()
                raise Unavailable(f"cannot start {python}: {explain(error)}") from None
        assert self._group.process.stdout is not None
        self.log = Log(self._group.process.stdout.fileno())

    def _arm(self) -> None:
        library = self._receive(self._control, messages.Library, _START_SECONDS).path
        scan = None
        problem = None
        start = time.monotonic()
        try:
            if library is None:
                raise NoCoverage(f"no library named {self._system.library} is loaded")
            scan = str(scanned(Path(library), self._say, self._watch))
        except NoCoverage as reason:
            problem = str(reason)
        self.scan_seconds = time.monotonic() - start
        messages.send(self._control, messages.Scan(scan))
        problem = self._receive(self._control, messages.Armed, _START_SECONDS).problem or problem
        if problem:
            self._warn(f"native coverage of {self._system.title} is off: {problem}")
        self.is_armed = not problem

    def close(self) -> None:
        self._group.close()
        self._forget_child()
        self._control.close()
        if self._group.process.stdout:
            self._group.process.stdout.close()

    def cpu_seconds(self) -> float:
        """CPU time of the server, and of its children past and present."""
        return sum(cpu_seconds_of(process.pid) for process in (self.process, self._child) if process)

    @property
    def has_child(self) -> bool:
        return self._child is not None

    def warm(self) -> None:
        """There must be no child. After `Abandoned`, the next call goes on waiting.

        If it is not warm afterwards, the server is of no further use.
        """
        if not self.is_warming:
            self.is_warming = True
            with contextlib.suppress(OSError):  # The wait then ends at once.
                messages.send(self._control, messages.Warm())
        with contextlib.suppress(Lost, psutil.Error):
            self._receive(self._control, messages.Warmed, _START_SECONDS)
            self._own_resident = self.process.memory_info().rss
            self.is_warm = True
        self.is_warming = False

    def fork(self, memory: int, address_space: int | None) -> None:
        self._most_resident = self._own_resident + memory
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [messages.encode(messages.Fork(address_space))], [theirs.fileno()])
            self._child = psutil.Process(messages.receive(self._control, messages.Forked).pid)
        except (OSError, EOFError, wire.Garbled, psutil.Error):
            ours.close()
            raise ServerGone from None
        ours.setblocking(False)
        self._channel = ours

    def kill_child(self) -> None:
        if self.has_child:
            self._reap(wait_seconds=0)

    def outcome_of_loss(self, lost: Lost, wait_seconds: float) -> Outcome:
        """Clear the child away. One that has closed its socket gets `wait_seconds` to finish dying."""
        ended = self._reap(wait_seconds if lost.status == "died" else 0)
        self.log.read()
        log = self.log.text()
        if lost.status != "died":
            return Outcome(lost.status, message=lost.message, log=log)
        if ended is None or ended.exit_code == -signal.SIGKILL:
            # No program does this to itself: the kernel or an operator did.
            return Outcome("broken", message="killed from outside", log=log)
        if "std::bad_alloc" in log:
            return Outcome("exhausted", message="std::bad_alloc", log=log)
        fault = Fault(*ended.fault) if ended.fault else None
        return Outcome("died", message=how_it_ended(ended.exit_code), log=log, exit_code=ended.exit_code, fault=fault)

    def _reap(self, wait_seconds: float) -> messages.Ended | None:
        """None if the server is gone too."""
        assert self._child is not None
        has_ended, _, _ = select.select([self._control], [], [], wait_seconds)
        if not has_ended:
            with contextlib.suppress(psutil.Error):
                self._child.kill()
        self._forget_child()
        try:
            ended = messages.receive(self._control, messages.Ended)
            messages.send(self._control, messages.Reap())
        except (OSError, EOFError, wire.Garbled):
            return None
        return ended

    def _forget_child(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None
        self._child = None
        self._unread.clear()

    def send(self, frames: list[bytes], seconds: float) -> None:
        """To the child."""
        assert self._channel is not None
        data = memoryview(b"".join(frames))
        while data:
            try:
                data = data[self._channel.send(data) :]
            except BlockingIOError:
                _, is_reading, _ = select.select([], [self._channel], [], seconds)
                if not is_reading:
                    raise Lost("broken", "the worker stopped reading") from None
            except OSError:
                raise Lost("broken", "the worker died between cases") from None

    def receive(self, expected: type[M], seconds: float) -> M:
        """From the child."""
        assert self._channel is not None
        return self._receive(self._channel, expected, seconds)

    def _receive(self, channel: socket.socket, expected: type[M], seconds: float) -> M:
        try:
            if not self._has_frame():
                self._wait_for_frame(channel, seconds)
            length = wire.frame_length(self._unread)
            frame = bytes(self._unread[:length])
            del self._unread[:length]
            return messages.parse(wire.decode(frame), expected)
        except wire.Garbled:
            raise Lost("broken", "unreadable answer") from None

    def _has_frame(self) -> bool:
        return len(self._unread) >= wire.HEADER.size and len(self._unread) >= wire.frame_length(self._unread)

    def _wait_for_frame(self, channel: socket.socket, seconds: float) -> None:
        poller = select.poll()
        poller.register(channel, select.POLLIN)
        poller.register(self.log.descriptor, select.POLLIN)
        start = last_watch = time.monotonic()
        while not self._has_frame():
            now = time.monotonic()  # Before the poll, so that an answer that came in time is never taken for late.
            ready = dict(poller.poll(_POLL_MS))
            if self.log.descriptor in ready and not self.log.read():
                poller.unregister(self.log.descriptor)
            if channel.fileno() in ready:
                self._unread += _read_some(channel)
            elif now >= last_watch + _POLL_MS / 1000:
                last_watch = now
                self._watch()
                if now > start + seconds:
                    raise Lost("timed-out", f"no answer within {seconds:g} s")

    def _watch(self) -> None:
        if self._abandon():
            raise Abandoned
        with contextlib.suppress(psutil.Error):
            if self._child and self._child.memory_info().rss > self._most_resident:
                raise Lost("exhausted", "over the memory limit")


def _read_some(channel: socket.socket) -> bytes:
    with contextlib.suppress(ConnectionError):
        if chunk := channel.recv(_CHUNK_BYTES):
            return chunk
    raise Lost("died")
