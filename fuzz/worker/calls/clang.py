"""Calling clang, and the code that it compiles. `options` are for `subprocess.run`."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import pathlib
import subprocess
from typing import Any

from .clang_messages import NativeResult


def find_tools() -> tuple[list[str], list[str]]:
    """The compiler and a linker. `zig cc` would add a sanitizer, so it is `zig clang`."""
    name = os.environ.get("FENCEPOST_CC")
    wheel = None if name else importlib.util.find_spec("ziglang")
    if wheel and wheel.origin:
        zig = str(pathlib.Path(wheel.origin).with_name("zig"))
        return [zig, "clang"], [zig, "ld.lld"]
    return [name or "clang"], [name or "clang", "-nostdlib"]


def compile_c(compiler: list[str], source: str, flags: list[str], **options: Any) -> bytes:
    command = [*compiler, "-x", "c", "-", *flags, "-o", "-"]
    return subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True, **options).stdout


def load_library(linker: list[str], object_code: bytes, folder: str, **options: Any) -> ctypes.CDLL:
    pathlib.Path(folder, "a.o").write_bytes(object_code)
    subprocess.run([*linker, "-shared", f"{folder}/a.o", "-o", f"{folder}/a.so"], check=True, **options)
    return ctypes.CDLL(f"{folder}/a.so")


def call(function: Any, p: bytes, inputs: list[int], outputs: int) -> NativeResult:
    """`*p` is aligned to 64 bytes, and has at least 512 bytes of canary on each side."""
    space = ctypes.create_string_buffer(b"\xa5" * (len(p) + 1536), len(p) + 1536)
    start = 512 + -ctypes.addressof(space) % 64
    end = start + len(p)
    space[start:end] = p  # pyright: ignore[reportCallIssue, reportArgumentType]
    out = (ctypes.c_uint64 * outputs)()
    function(ctypes.byref(space, start), (ctypes.c_uint64 * len(inputs))(*inputs), out)
    after = space.raw
    return {"out": bytes(out), "p": after[start:end], "beside": set(after[:start] + after[end:]) != {0xA5}}
