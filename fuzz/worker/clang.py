"""The adapter for clang: `$FENCEPOST_CC`, or else the one in the `ziglang` wheel, or else `clang` on the PATH."""

from __future__ import annotations

import _ctypes
import ctypes
import functools
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import Any

from .answers import Refused, Unsupported
from .calls import clang as calls
from .calls.clang_messages import LINK, Compilation, NativeCall, NativeResult
from .process import die_with

_COMPILER, _LINKER = calls.find_tools()
_LONGEST_LOG = 4000


def _options() -> dict[str, Any]:
    return {"stderr": subprocess.PIPE, "preexec_fn": functools.partial(die_with, os.getpid())}


def _answer(failed: subprocess.CalledProcessError, step: str = "") -> Exception:
    """What a tool's failure means. Its error text is read here and nowhere else."""
    log = failed.stderr.decode(errors="replace")
    print(log[:_LONGEST_LOG], flush=True)
    if "No available targets" in log or "unknown target triple" in log:
        return Unsupported("this clang lacks the architecture")
    if failed.returncode == -signal.SIGKILL or "out of memory" in log:
        return MemoryError()
    first = re.search(r"Assertion .*|UNREACHABLE.*|(?:fatal )?error: .*", log)
    return Refused(first[0] if first else f"clang ends with status {failed.returncode}", step=step)


def _compile(source: str, flags: list[str]) -> bytes:
    try:
        return calls.compile_c(_COMPILER, source, flags, **_options())
    except subprocess.CalledProcessError as failed:
        raise _answer(failed) from None


def _load_library(object_code: bytes) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
        try:
            return calls.load_library(_LINKER, object_code, folder, **_options())
        except subprocess.CalledProcessError as failed:
            raise _answer(failed, LINK) from None
        except OSError as error:  # such as a symbol that only the compiler's run-time library has
            raise Refused(str(error).replace(folder, ""), step=LINK) from None


def describe() -> dict[str, Any]:
    if not shutil.which(_COMPILER[0]):
        sys.exit(f"there is no program {_COMPILER[0]}")
    macros = dict(re.findall(r"#define (\w+) (.*)", _compile("", ["-dM", "-E"]).decode(errors="replace")))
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

    def __call__(self, call: NativeCall) -> None:
        return None


class _Library:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def __del__(self) -> None:
        _ctypes.dlclose(self._library._handle)

    def __call__(self, call: NativeCall) -> NativeResult:
        return calls.call(getattr(self._library, call["name"]), call["p"], call["inputs"], call["outputs"])


def load(program: list[str], build: Compilation) -> _Text | _Library:
    source = "".join(dict.fromkeys(program))  # Each program of a batch brings the same prelude.
    output = _compile(source, build["flags"])
    if build["emits_ir"]:
        return _Text(output.decode(errors="replace"))
    return _Library(_load_library(output))
