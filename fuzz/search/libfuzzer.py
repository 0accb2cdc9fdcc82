"""A job's side of libFuzzer: see `libfuzzer_main.py`."""

import contextlib
import importlib.util
import itertools
import marshal
import platform
import sys
from collections.abc import Iterable
from multiprocessing import Pipe

from ..errors import HarnessError
from ..runner.processes import Group, cpu_seconds_of
from . import libfuzzer_main
from .choices import Choice

CLASSES = libfuzzer_main.COUNTERS // 2
"""Features below this come again and again. Those above stand for code, which is reported only when it is new."""
_ANSWER_SECONDS = 120
_MOST_CODE_FEATURES = 8  # that one case gets for new code, however much it found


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
        self._code_features = itertools.cycle(range(CLASSES, libfuzzer_main.COUNTERS))
        self._parents: tuple[bytes, bytes] | None = None
        self._taken = False

    def parents(self) -> tuple[list[Choice], list[Choice]]:
        """The case to mutate next, and perhaps another to cross it with. Either may be empty."""
        if self._taken:  # Several cases are drawn before the first has run.
            self.report([], (), 0)
        self._taken = True
        first, second = (marshal.loads(parent) if len(parent) > 1 else [] for parent in self._offer())
        return first, second

    def _offer(self) -> tuple[bytes, bytes]:
        if self._parents is None:
            try:
                if not self._line.poll(_ANSWER_SECONDS):
                    raise HarnessError("libFuzzer does not answer; use --engine hypothesis")
                self._parents = marshal.loads(self._line.recv_bytes())
            except (EOFError, OSError):
                raise HarnessError(f"libFuzzer ended, with status {self._process.wait()}") from None
        assert self._parents is not None
        return self._parents

    def report(self, choices: list[Choice], classes: Iterable[int], discoveries: int) -> None:
        self._offer()
        features = [
            *classes,
            *itertools.islice(self._code_features, min(discoveries.bit_length(), _MOST_CODE_FEATURES)),
        ]
        self._parents = None
        self._taken = False
        with contextlib.suppress(OSError):  # The next read says what happened.
            self._line.send_bytes(marshal.dumps((marshal.dumps(choices), features)))

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self._process.pid)

    def close(self) -> None:
        self._group.close()
        self._line.close()
