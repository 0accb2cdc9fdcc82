"""The summaries that runs leave in their output folder."""

import contextlib
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from ..errors import BadInput, HarnessError, explain
from ..findings import files
from ..findings.status import Found
from . import summary_file
from .events import Event, Progress
from .summary import Summary

FOLDER = ".runs"
MOST_RUNS = 400

_PATTERN = "[0-9]*.json"
_SAVE_SECONDS = 60


class Recorder:
    """Keeps the run's summary on disk as it goes, so that a killed run is not lost."""

    def __init__(self, out: Path, summary: Summary) -> None:
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(summary.started))
        self._out = out
        self._path = out / FOLDER / f"{stamp}-{uuid.uuid4().hex[:8]}.json"
        self._summary = summary
        self._next_save = time.monotonic() + _SAVE_SECONDS

    def __call__(self, event: Event) -> None:
        if isinstance(event, Found) or (isinstance(event, Progress) and time.monotonic() > self._next_save):
            self.save_if_possible()

    def save_if_possible(self) -> None:
        with contextlib.suppress(HarnessError):  # The last try says why.
            self.save()

    def save(self) -> None:
        self._next_save = time.monotonic() + _SAVE_SECONDS
        try:
            files.prepare_ignored_folder(self._path.parent, "These may name private findings.")
            summary_file.write(self._path, self._summary)
            for old in paths(self._out)[:-MOST_RUNS]:
                old.unlink(missing_ok=True)
        except OSError as error:
            raise HarnessError(f"cannot save to {self._out}: {explain(error)}") from None


def paths(out: Path) -> list[Path]:
    """Oldest first, to the second."""
    return sorted((out / FOLDER).glob(_PATTERN))


def stamp_of(path: Path) -> str:
    """When its run began, as text that sorts."""
    return path.name.partition("-")[0]


def runs(out: Path, say: Callable[[str], None]) -> list[Summary]:
    """Oldest first."""
    summaries = []
    for path in paths(out):
        try:
            summaries.append(summary_file.read(path))
        except BadInput as error:
            say(f"left out: {error}")
    return sorted(summaries, key=lambda summary: summary.started)
