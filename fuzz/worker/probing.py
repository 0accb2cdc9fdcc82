"""Trying a device without touching it in this process, whose children could not use it afterwards."""

from __future__ import annotations

import os
import signal
from typing import Callable

_SECONDS = 60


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
