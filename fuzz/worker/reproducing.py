"""Runs `repro.py` in a fork of a process that has imported the system and done nothing else.

It is run by path, with the modules to import as its arguments. It reads a script's path from each line of its input,
as JSON, and answers with the exit status.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import runpy
import select
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

_IDLE_SECONDS = 120  # After so long it gives its memory back.
_CANNOT_TELL = 125
_RUN = subprocess.run


def _become(script: str, *arguments: str) -> NoReturn:
    status = _CANNOT_TELL
    try:
        sys.argv = [script, *arguments]
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else _CANNOT_TELL
    finally:
        os._exit(status)


def _exit_status(process: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def _run_by_fork(command: Any, **options: Any) -> subprocess.CompletedProcess[Any]:
    """Stands in for `subprocess.run`, with which a reproducer starts itself again as the child that it watches."""
    if command != [sys.executable, sys.argv[0], "--child"]:
        return _RUN(command, **options)
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        subprocess.run = _RUN
        os.dup2(writing, 1)
        _become(*command[1:])
    os.close(writing)
    with os.fdopen(reading, "rb") as output:
        printed = output.read()
    return subprocess.CompletedProcess(command, _exit_status(child), printed)


def main(modules: list[str]) -> None:
    requests = os.fdopen(os.dup(0))
    answers = os.fdopen(os.dup(1), "w")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    for module in modules:
        with contextlib.suppress(ImportError):  # A script may do without it.
            importlib.import_module(module)
    gc.freeze()
    while select.select([requests], [], [], _IDLE_SECONDS)[0] and (line := requests.readline()):
        script = json.loads(line)
        parent = os.fork()
        if not parent:
            sys.path.insert(0, str(Path(script).parent))
            subprocess.run = _run_by_fork
            _become(script)
        print(_exit_status(parent), file=answers, flush=True)


if __name__ == "__main__":
    # The adapters beside this file must not shadow the systems that they are named after.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    main(sys.argv[1:])
