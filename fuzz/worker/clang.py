"""The adapter for clang: `$FENCEPOST_CC`, or else the one in the `ziglang` wheel, or else `clang` on the PATH."""

from __future__ import annotations

import _ctypes
import ctypes
import importlib.util
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from .answers import Refused, Unsupported
from .process import die_with

_MARGIN = 512  # bytes of canary on each side of the object
_CANARY = 0xA5


def _commands() -> tuple[list[str], list[str]]:
    """The compiler, and a linker. `zig cc` would add a sanitizer, so it is `zig clang`."""
    spec = None if os.environ.get("FENCEPOST_CC") else importlib.util.find_spec("ziglang")
    if spec and spec.origin:
        zig = str(Path(spec.origin).with_name("zig"))
        return [zig, "clang"], [zig, "ld.lld"]
    name = os.environ.get("FENCEPOST_CC") or "clang"
    if not shutil.which(name):
        sys.exit(f"there is no program {name}")
    return [name], [name, "-nostdlib"]


_COMPILER, _LINKER = _commands()


def _run(command: list[str], text: str = "") -> str:
    parent = os.getpid()
    done = subprocess.run(
        command, input=text, capture_output=True, text=True, errors="replace", preexec_fn=lambda: die_with(parent)
    )
    if done.returncode == 0:
        return done.stdout
    print(done.stderr[:4000], flush=True)
    if "No available targets" in done.stderr or "unknown target triple" in done.stderr:
        raise Unsupported("this clang lacks the architecture")
    if done.returncode == -signal.SIGKILL or "out of memory" in done.stderr:
        raise MemoryError
    first = re.search(r"Assertion .*|UNREACHABLE.*|(?:fatal )?error: .*", done.stderr)
    raise Refused(first[0] if first else f"clang ends with status {done.returncode}")


def describe() -> dict[str, Any]:
    macros = dict(re.findall(r"#define (\w+) (.*)", _run([*_COMPILER, "-dM", "-E", "-x", "c", "-"])))
    if "__clang_major__" not in macros:
        sys.exit(f"{_COMPILER[0]} is not a clang")
    return {
        "release": ".".join(macros[f"__clang_{part}__"] for part in ("major", "minor", "patchlevel")),
        "architecture": platform.machine(),
        "max_bit_int": int(macros.get("__BITINT_MAXWIDTH__", 0)),
    }


class _Text:
    def __init__(self, text: str) -> None:
        self.artefacts = text

    def __call__(self, given: Any) -> None:
        return None


class _Library:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)

    def __del__(self) -> None:
        _ctypes.dlclose(self._library._handle)

    def __call__(self, given: dict[str, Any]) -> dict[str, Any]:
        size = len(given["p"])
        space = (ctypes.c_ubyte * (size + 3 * _MARGIN))(*[_CANARY] * (size + 3 * _MARGIN))
        start = _MARGIN + -ctypes.addressof(space) % 64
        space[start : start + size] = given["p"]
        inputs, out = (ctypes.c_uint64 * len(given["in"]))(*given["in"]), (ctypes.c_uint64 * given["outputs"])()
        getattr(self._library, given["name"])(ctypes.byref(space, start), inputs, out)
        data = bytes(space)
        return {
            "out": bytes(out),
            "p": data[start : start + size],
            "beside": set(data[:start] + data[start + size :]) != {_CANARY},
        }


def load(program: list[str], build: dict[str, Any]) -> _Text | _Library:
    """`program` is pieces of one file."""
    command, text = [*_COMPILER, "-x", "c", "-", *build["flags"]], "".join(dict.fromkeys(program))
    if "-emit-llvm" in command:
        return _Text(_run([*command, "-o", "-"], text))
    with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
        _run([*command, "-o", f"{folder}/a.o"], text)
        try:
            _run([*_LINKER, "-shared", f"{folder}/a.o", "-o", f"{folder}/a.so"])
        except Refused as error:
            raise OSError(f"cannot link: {error}") from None
        return _Library(f"{folder}/a.so")
