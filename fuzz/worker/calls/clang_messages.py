"""What `clang-bitfields` and its adapter send each other. A program is a list of the pieces of one C file."""

from __future__ import annotations

from typing import TypedDict

LINK = "link"
"""`Refused.step` if an object file cannot be linked or loaded, which says nothing of the compiler."""


class Compilation(TypedDict):
    """A build. If it `emits_ir`, its artefacts are the LLVM IR's text, and nothing is called."""

    label: str
    flags: list[str]
    emits_ir: bool


class NativeCall(TypedDict):
    """An input set, for `void name(T *p, const u64 *inputs, u64 *out)`."""

    name: str
    inputs: list[int]
    p: bytes
    outputs: int  # the length of `out`


class NativeResult(TypedDict):
    out: bytes
    p: bytes
    beside: bool  # whether a byte beside `*p` has changed
