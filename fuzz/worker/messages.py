"""What the driver and a worker say to each other. `wire.py` carries it.

The driver talks to the server, which has imported the system, over the control socket:

    Started, then for native coverage Library <- Scan, Armed
    <- Warm, Warmed, at most once
    <- Fork, Forked, and once that child has ended Ended <- Reap

It talks to the child, which runs the system, over a socket of its own:

    <- Load, the program, and each input set; an Answer for the load and for each input set, then Finished
"""

from __future__ import annotations

import socket
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from . import wire

Status = Literal["returned", "refused", "unsupported", "exhausted", "died", "timed-out", "broken"]
STATUSES = get_args(Status)


class Started(NamedTuple):
    facts: dict[str, Any]


class Library(NamedTuple):
    path: str | None  # None if no library of that name is loaded


class Scan(NamedTuple):
    path: str | None  # of the library's blocks; None if they could not be found


class Armed(NamedTuple):
    problem: str | None


class Warm(NamedTuple):
    """Have the adapter do, once and before any further fork, what each child would else do again."""


class Warmed(NamedTuple):
    pass


class Fork(NamedTuple):
    """It travels with the child's end of the new socket."""

    address_space: int | None  # bytes that the child may add


class Forked(NamedTuple):
    pid: int


class Ended(NamedTuple):
    exit_code: int  # negative for a signal
    fault: tuple[int, int] | None  # the address and `si_code`, if the kernel sent that signal


class Reap(NamedTuple):
    """The child stays a zombie until this comes, so that the driver never signals a reused process id."""


class Load(NamedTuple):
    build: Any
    input_sets: int


class Answer(NamedTuple):
    status: Status
    value: Any = None
    message: str = ""
    step: str = ""  # see `Refused`
    fatal: bool = False


class Finished(NamedTuple):
    """Arrays of the native blocks and Python branches that the request was the first to reach, or None."""

    blocks: Any
    branches: Any


M = TypeVar("M", bound=tuple)


def encode(message: tuple[Any, ...]) -> bytes:
    return wire.encode([type(message).__name__, *message])


def parse(data: Any, *expected: type[M]) -> M:
    """The message that `wire` has decoded as `data`. Raises `wire.Garbled` unless it has one of these types."""
    if isinstance(data, list) and data:
        for message_type in expected:
            if data[0] == message_type.__name__:
                try:
                    return message_type(*data[1:])
                except TypeError:
                    break
    raise wire.Garbled


def send(channel: socket.socket, message: tuple[Any, ...]) -> None:
    channel.sendall(encode(message))


def receive(channel: socket.socket, *expected: type[M]) -> M:
    return parse(wire.receive(channel), *expected)
