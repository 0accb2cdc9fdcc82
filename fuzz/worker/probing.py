"""What this machine has. A device is tried in a child, since a process that has touched one cannot fork users of it."""

from __future__ import annotations

import os
import signal
from pathlib import Path
from typing import Callable

_SECONDS = 60
_X86_FLAGS = {256: {"avx2", "fma", "bmi2"}, 512: {"avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd"}}


def vector_widths() -> list[int]:
    """Those of x86-64-v3 and x86-64-v4, as far as this CPU has them."""
    try:
        flags = set(Path("/proc/cpuinfo").read_text().split())
    except OSError:
        return []
    return [bits for bits, needed in _X86_FLAGS.items() if needed <= flags]


def problem_of(attempt: Callable[[], object]) -> str | None:
    """Why `attempt` fails in a child process, if it does."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(_SECONDS)
            attempt()
            os._exit(0)
        except Exception as error:
            os.write(writer, str(error)[-400:].encode())
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        message = pipe.read().decode(errors="replace")
    return None if os.waitpid(child, 0)[1] == 0 else message or "it crashes at once"
