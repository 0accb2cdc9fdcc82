"""What the user's script, under `launching.py`, says to `fencepost check`. Only a `Launch` is answered."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict


class Kernel(TypedDict):
    name: str
    ttir: str  # as the front end made it
    options: dict[str, Any]


class Code(TypedDict):
    ptx: str
    shared: int
    threads: int


class Compiling(NamedTuple):
    """If the script dies before it says more, the compiler has killed it."""

    kernel: Kernel


class Compiled(NamedTuple):
    """The compiler is done, or has refused the kernel in its front end."""


class Crashed(NamedTuple):
    kernel: Kernel


class Skipped(NamedTuple):
    name: str
    grid: list[int]
    reason: str


class Launch(NamedTuple):
    kernel: Kernel
    code: Code
    grid: list[int]
    arguments: list[Any]  # each a number, or a buffer's name and an offset in it
    buffers: list[tuple[str, Any]]  # each name, with the bytes of its whole allocation
    is_trial: bool  # by an autotuner, which must leave no trace


class Writes(NamedTuple):
    """For each buffer that a launch has changed: its name, an offset, and the bytes from there."""

    spans: list[tuple[str, int, Any]]
