"""A warm parent that imports the system once, and forks a child to run it whenever the last one has died.

An adapter is a module with `describe() -> dict`, whose result holds at least "release", and
`load(program, build) -> run`, where `run(input_set)` returns the system's results. If `run` has an
attribute `artefacts`, such as compiled code, that is the result of the load.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import platform
import signal
import socket
import traceback
from typing import Any, Callable

from .answers import Refused, Unsupported
from .process import cap_address_space, die_with, report_faults, sanitized

COVERAGE = "FENCEPOST_COVERAGE"
"""The driver sets it to JSON: the `library` and the `modules` to cover, and a `cache` folder."""


def main(adapter_name: str, control_fd: int, driver: int) -> None:
    die_with(driver)
    control = socket.socket(fileno=control_fd)
    from . import branches, wire  # They need NumPy. If that is missing, the driver reads the traceback.

    wanted = json.loads(os.environ.pop(COVERAGE, "{}"))
    python = branches.Branches(wanted["modules"], wanted["cache"]) if wanted.get("modules") else None
    adapter = importlib.import_module(f"{__package__}.{adapter_name}")
    facts = {"python": platform.python_version(), "platform": platform.platform(), "sanitizer": sanitized()}
    control.sendall(wire.encode({**facts, **adapter.describe()}))
    native = _armed(wanted["library"], control) if wanted.get("library") else None
    server = os.getpid()
    while True:
        data, fds, _, _ = socket.recv_fds(control, 64, 1)
        if not data:
            return
        if native:
            native.before_fork()
        child = os.fork()
        if child == 0:
            try:
                control.close()
                die_with(server)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                report_faults()
                if int(data):
                    cap_address_space(int(data))
                with contextlib.suppress(EOFError, BrokenPipeError):
                    _serve(adapter, socket.socket(fileno=fds[0]), (native, python))
            finally:
                os._exit(0)
        os.close(fds[0])
        control.sendall(wire.encode(child))
        # The child stays a zombie until the driver has heard of its end, so the driver never signals a reused id.
        ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        assert ended is not None
        control.sendall(wire.encode(ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status))
        control.recv(1)
        os.waitpid(child, 0)


def _armed(library: str, control: socket.socket) -> Any:
    """Say where the library is, get the driver's scan of it, and say what went wrong, if anything."""
    import numpy as np

    from . import breakpoints, wire

    found, armed, problem = breakpoints.mapped(library), None, None
    control.sendall(wire.encode(found and found[0]))
    if scan := wire.receive(control):
        try:
            armed = breakpoints.Breakpoints(library, np.load(scan))
        except Exception as error:
            problem = getattr(error, "strerror", None) or repr(error)
    control.sendall(wire.encode(problem))
    return armed


def _serve(adapter: Any, channel: socket.socket, coverage: tuple[Any, ...]) -> None:
    """For each request: one answer for the load, then one for each input set, sent as soon as it is known."""
    from . import wire

    def answer(step: Callable[..., Any], *arguments: object) -> Any:
        value = None
        try:
            value = step(*arguments)
            frame = wire.encode(["returned", getattr(value, "artefacts", None) if callable(value) else value])
        except Refused as error:
            frame = wire.encode(["refused", str(error)])
        except Unsupported as error:
            frame = wire.encode(["unsupported", str(error)])
        except MemoryError as error:
            frame = wire.encode(["exhausted", str(error)])
        except Exception:
            frame = wire.encode(["broken", traceback.format_exc(limit=-3)])
        channel.sendall(frame)
        return value

    take = channel.makefile("rb").read
    while True:
        build, count = wire.read(take)
        program, *input_sets = [wire.read(take) for _ in range(1 + count)]
        run = answer(adapter.load, program, build)
        for input_set in input_sets if run else ():
            answer(run, input_set)
        del run  # Freed here, so that damage to the heap shows during the case that did it.
        channel.sendall(wire.encode(["finished", [each and each.news() for each in coverage]]))
