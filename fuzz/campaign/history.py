"""The summaries that runs leave in their output folder."""

import contextlib
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from ..errors import BadInput, HarnessError, explain
from . import summary_file
from .events import Event, Found, Listener, Progress, Summary

FOLDER = ".runs"
MOST_RUNS = 400
_SAVE_SECONDS = 60


class Recorder:
    """Passes events on, and keeps the run's summary on disk as it goes, so that a killed run is not lost."""

    def __init__(self, out: Path, summary: Summary, listen: Listener = lambda event: None) -> None:
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(summary.started))
        self._path = out / FOLDER / f"{stamp}-{uuid.uuid4().hex[:8]}.json"
        self._summary, self._listen, self._due = summary, listen, time.monotonic() + _SAVE_SECONDS

    def __call__(self, event: Event) -> None:
        if isinstance(event, Found) or (isinstance(event, Progress) and time.monotonic() > self._due):
            with contextlib.suppress(HarnessError):  # The last try says why.
                self.save()
        self._listen(event)

    def save(self) -> None:
        self._due = time.monotonic() + _SAVE_SECONDS
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            (self._path.parent / ".gitignore").write_text("# These may name private findings.\n*\n")
            summary_file.write(self._path, self._summary)
            for old in sorted(self._path.parent.glob("[0-9]*.json"))[:-MOST_RUNS]:
                old.unlink(missing_ok=True)
        except OSError as error:
            raise HarnessError(f"cannot save to {self._path.parent.parent}: {explain(error)}") from None


def runs(out: Path, say: Callable[[str], None]) -> list[Summary]:
    """Oldest first."""
    found = []
    for path in (out / FOLDER).glob("[0-9]*.json"):
        try:
            found.append(summary_file.read(path))
        except BadInput as error:
            say(f"left out: {error}")
    return sorted(found, key=lambda each: each.started)
