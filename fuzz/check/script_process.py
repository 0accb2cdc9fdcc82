"""The process of the user's script, and the line on which its launches arrive."""

import contextlib
import math
import mmap
import os
import select
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, get_args

import numpy as np

from ..errors import HarnessError, explain
from ..runner.client import Worker
from ..runner.processes import how_it_ended
from ..runner.server import WORKER_MAIN
from ..worker import messages
from ..worker.launch_memory import LARGE
from ..worker.launch_messages import (
    Buffer,
    Compiled,
    Compiling,
    Crashed,
    Done,
    Ended,
    Judge,
    Launch,
    NoModule,
    Repeated,
    Skipped,
    Wanted,
    Widen,
    Widened,
)

Widener: TypeAlias = Callable[[str, Sequence[str]], str | None]
"""From a kernel's TTIR and some of its integer arguments, its TTIR if those need 64 bits. None if there is none."""

_Message: TypeAlias = Compiling | Compiled | Crashed | Skipped | Repeated | Launch | NoModule | Ended

_COMPILE_PATIENCE = 10  # Real kernels take far longer to compile than generated ones.
_POLL_SECONDS = 0.2
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)


def _zeros(size: int) -> np.ndarray:
    """A large one takes memory only where it is written, a page at a time."""
    if size < LARGE:
        return np.zeros(size, np.uint8)
    try:
        return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE), np.uint8)
    except OSError as error:
        raise HarnessError(f"no address space for a buffer of {size:,} bytes: {explain(error)}") from None


class _Line:
    def __init__(self, channel: socket.socket, process: subprocess.Popen[bytes], patience: float) -> None:
        self._channel = channel
        self._process = process
        self._patience = patience
        self._kept: dict[str, np.ndarray] = {}  # the last launch's large buffers, by digest

    def messages(self) -> Iterator[_Message]:
        """A process that the script has started may keep the line open after the script has ended."""
        seconds_left = math.inf
        while seconds_left > 0:
            has_message, _, _ = select.select([self._channel], [], [], _POLL_SECONDS)
            if has_message:
                message = messages.receive(self._channel, *get_args(_Message))
                seconds_left = self._patience if isinstance(message, Compiling) else math.inf
                yield message
            elif self._process.poll() is None:
                seconds_left -= _POLL_SECONDS
            else:
                return
        self._process.kill()

    def send(self, message: tuple[object, ...]) -> None:
        messages.send(self._channel, message)

    def contents(self, buffers: Sequence[Buffer]) -> dict[str, np.ndarray]:
        """An autotuner launches many times on the same."""
        digests = {buffer["digest"] for buffer in buffers}
        kept = {digest: data for digest, data in self._kept.items() if digest in digests}
        self._kept = {}
        self.send(Wanted([buffer["name"] for buffer in buffers if buffer["digest"] not in kept]))
        contents = {}
        for buffer in buffers:
            data = kept[buffer["digest"]] if buffer["digest"] in kept else self._received(buffer)
            contents[buffer["name"]] = data
            if buffer["size"] >= LARGE:
                self._kept[buffer["digest"]] = data
        return contents

    def _received(self, buffer: Buffer) -> np.ndarray:
        data = _zeros(buffer["size"])
        for start, end in buffer["touched"].tolist():
            while start < end:
                count = self._channel.recv_into(data[start:end].data)
                if not count:
                    raise EOFError
                start += count
        return data

    def widened(self, ttir: str, names: Sequence[str]) -> str | None:
        try:
            self.send(Widen(ttir, list(names)))
            return messages.receive(self._channel, Widened).ttir
        except (EOFError, ConnectionError):
            return None


def _start(
    worker: Worker, arch: int | str, command: Sequence[str], descriptor: int, cache: str
) -> subprocess.Popen[bytes]:
    environment = worker.environment
    loader = [environment.python, WORKER_MAIN, WORKER_MAIN.with_name("launching.py"), descriptor, os.getpid(), arch]
    variables = environment.process_variables(worker.system) | {"TRITON_CACHE_DIR": cache}
    return subprocess.Popen([*map(str, loader), *command], pass_fds=[descriptor], env=variables)


def _serve(line: _Line, judge: Judge, after_script: Callable[[Widener], None] | None) -> _Message | None:
    """Returns the last message."""
    message = None
    with contextlib.suppress(EOFError, ConnectionError):
        for message in line.messages():
            match message:
                case Launch():
                    line.send(judge.launch(message, line.contents(message.buffers)))
                case Crashed():
                    line.send(judge.crashed(message))
                case Ended():
                    if after_script:
                        after_script(line.widened)
                    line.send(Done())
                case _:
                    judge.tell(message)
    return message


def run_script(
    script: Path,
    arguments: Sequence[str],
    worker: Worker,
    arch: int | str,
    judge: Judge,
    after_script: Callable[[Widener], None] | None = None,
) -> str | None:
    """Returns how the script failed, if it did."""
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryDirectory(prefix="fencepost-") as cache:
        with theirs:
            process = _start(worker, arch, [str(script), *arguments], theirs.fileno(), cache)
        try:
            last_message = _serve(_Line(ours, process, _COMPILE_PATIENCE * worker.timeout), judge, after_script)
            status = process.wait()
        finally:
            process.kill()
            process.wait()
    if isinstance(last_message, Compiling):
        judge.crashed(Crashed(last_message.kernel))
    return how_it_ended(status) if status else None
