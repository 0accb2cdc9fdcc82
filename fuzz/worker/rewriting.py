"""The user's own pass: a command that rewrites TTIR, or a Python file that loads a plugin."""

from __future__ import annotations

import os
import re
import runpy
import socket
import subprocess
from typing import Any, Callable

from . import wire
from .answers import Refused
from .process import die_with

_LOCATION = re.compile(r'^#loc.*|\s*\bloc\((?:"[^"]*"|[^()"]|\((?:"[^"]*"|[^()"]|\([^()]*\))*\))*\)', re.MULTILINE)


def piped(command: str, text: str) -> str:
    """What the command says on stderr goes to the worker's log."""
    parent = os.getpid()
    done = subprocess.run(
        command, shell=True, input=text.encode(), stdout=subprocess.PIPE, preexec_fn=lambda: die_with(parent)
    )
    if done.returncode in (126, 127):
        raise OSError(f"the shell cannot run --rewrite {command!r}")
    if done.returncode:
        raise Refused(f"rewrite: the command ends with status {done.returncode}")
    return done.stdout.decode(errors="replace")


def _bare(text: str) -> list[str]:
    names: dict[str, str] = {}
    return re.sub(r"%[\w$.-]+", lambda m: names.setdefault(m[0], f"%{len(names)}"), _LOCATION.sub("", text)).split()


def differ(before: str, after: str) -> bool:
    """Apart from locations and the names of values."""
    return _bare(before) != _bare(after)


class Setup:
    """Runs the user's file once. That cannot be undone, so a process forked beforehand compiles without it."""

    def __init__(self, compile_: Callable[..., dict[str, Any]]) -> None:
        self._compile = compile_
        self._line: socket.socket | None = None

    def without(self, program: Any, build: Any, last: str, path: str) -> dict[str, Any] | None:
        if self._line is None:
            self._line = self._fork()
            try:
                runpy.run_path(path)
            except BaseException as error:
                raise OSError(f"--setup {path} raises {error!r}") from None
        try:
            self._line.sendall(wire.encode([program, build, last]))
            return wire.receive(self._line)
        except (EOFError, OSError):
            raise Refused("ttir: Triton crashes on this kernel without the setup too") from None

    def _fork(self) -> socket.socket:
        (ours, theirs), parent = socket.socketpair(), os.getpid()
        if os.fork():
            theirs.close()
            return ours
        try:
            die_with(parent)
            ours.close()
            while True:
                request = wire.receive(theirs)
                try:
                    compiled = self._compile(*request)
                except Exception:
                    compiled = None
                theirs.sendall(wire.encode(compiled))
        finally:
            os._exit(0)
