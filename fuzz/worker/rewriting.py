"""Telling what the user's own pass has changed."""

from __future__ import annotations

import os
import re
import runpy
import socket
from typing import Any, Callable, NoReturn

from . import wire
from .answers import Refused, Unsupported
from .process import die_with

_LOCATION = re.compile(r'^#loc.*|\s*\bloc\((?:"[^"]*"|[^()"]|\((?:"[^"]*"|[^()"]|\([^()]*\))*\))*\)', re.MULTILINE)
_VALUE = re.compile(r"%[\w$.-]+")


def _bare_words(ttir: str) -> list[str]:
    names: dict[str, str] = {}

    def numbered(value: re.Match[str]) -> str:
        return names.setdefault(value[0], f"%{len(names)}")

    return _VALUE.sub(numbered, _LOCATION.sub("", ttir)).split()


def differ(before: str, after: str) -> bool:
    """Apart from locations and the names of values."""
    return _bare_words(before) != _bare_words(after)


class Setup:
    """Runs the user's file once. That cannot be undone, so a process forked beforehand compiles without it."""

    def __init__(self, compile_: Callable[[Any, Any], tuple[Any, ...]]) -> None:
        self._compile = compile_
        self._channel: socket.socket | None = None
        self._problem: str | None = None  # with the file, for which nothing can be tested

    def compile_without(self, path: str, program: Any, build: Any) -> list[Any] | None:
        """The fields of that process's result, or None if it has none. Afterwards, this process has run the file."""
        if self._channel is None:
            self._channel = self._fork()
            try:
                runpy.run_path(path)
            except BaseException as error:
                self._problem = f"--setup {path} raises {error!r}"
        if self._problem:
            raise Unsupported(self._problem)
        try:
            self._channel.sendall(wire.encode([program, build]))
            return wire.receive(self._channel)
        except (EOFError, OSError):
            raise Refused("ttir: Triton crashes on this kernel without the setup too", step="ttir") from None

    def _fork(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        parent = os.getpid()
        if os.fork() == 0:
            ours.close()
            self._serve(theirs, parent)
        theirs.close()
        return ours

    def _serve(self, channel: socket.socket, parent: int) -> NoReturn:
        try:
            die_with(parent)
            while True:
                program, build = wire.receive(channel)
                try:
                    fields = list(self._compile(program, build))
                except Exception:  # The parent compiles next, and reports the error if it has it too.
                    fields = None
                channel.sendall(wire.encode(fields))
        finally:
            os._exit(0)
