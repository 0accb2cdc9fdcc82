"""A job's side of libFuzzer: see `libfuzzer_main.py`."""

import importlib.util
import itertools
import marshal
import platform
import sys
from collections.abc import Sequence
from multiprocessing import Pipe

from ..errors import HarnessError
from ..runner.processes import Group, cpu_seconds_of
from . import libfuzzer_main

_ANSWER_SECONDS = 120
_MOST_FEATURES = 8  # that one case gets, however much it found


def missing() -> str | None:
    """Why the engine cannot run here, if so."""
    if importlib.util.find_spec("atheris"):
        return None
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        return "Atheris is not installed: pip install atheris"
    return f"Atheris has wheels only for x86-64 Linux, and this is {platform.machine()} {platform.system()}"


class LibFuzzer:
    def __init__(self, seed: int) -> None:
        self._line, theirs = Pipe()
        with theirs:
            nonzero_seed = 1 + seed % (2**31 - 1)  # To libFuzzer, 0 means any seed.
            command = [sys.executable, "-P", libfuzzer_main.__file__, str(theirs.fileno()), str(nonzero_seed)]
            self._group = Group(command, pass_fds=[theirs.fileno()])
        self._process = self._group.process
        self._features = itertools.cycle(range(1, libfuzzer_main.COUNTERS))
        self._reports: list[tuple[bytes, list[int]]] = []

    def keep(self, values: Sequence[int], discoveries: int) -> None:
        """What a case reaches is known only when it is new, so each discovery is a feature that no other case has."""
        features = itertools.islice(self._features, min(discoveries.bit_length(), _MOST_FEATURES))
        self._reports.append((marshal.dumps(list(values)), list(features)))

    def parent(self) -> Sequence[int]:
        """The choices of the case to mutate next. They are empty while there is none."""
        try:
            if not self._line.poll(_ANSWER_SECONDS):
                raise HarnessError("libFuzzer does not answer; use --engine hypothesis")
            offered = self._line.recv_bytes()
            self._line.send_bytes(marshal.dumps(self._reports or [(marshal.dumps([]), [])]))
        except (EOFError, OSError):
            raise HarnessError(f"libFuzzer ended, with status {self._process.wait()}") from None
        self._reports.clear()
        return marshal.loads(offered) if len(offered) > 1 else []  # Its own first input is one byte.

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self._process.pid)

    def close(self) -> None:
        self._group.close()
        self._line.close()
