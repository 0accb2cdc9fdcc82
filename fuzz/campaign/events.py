"""What a command tells its listeners while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ..findings.status import Found
from ..triage.harness_errors import CaseError
from .summary import Summary


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False  # The summary keeps it.


@dataclass(frozen=True)
class Progress:
    summary: Summary
    elapsed: float
    fraction: float


Event: TypeAlias = Note | Progress | Found
Listener: TypeAlias = Callable[[Event], None]


@dataclass
class Reporter:
    """Enters what happens in the summary, and tells the listener of it."""

    summary: Summary
    listen: Listener
    any_defect: bool = False  # see `fails_command`

    def say(self, text: str) -> None:
        self.listen(Note(text))

    def warn(self, text: str) -> None:
        self.summary.warn(text)
        self.listen(Note(text, is_warning=True))

    def found(self, found: Found) -> None:
        if self.summary.record(found, any_defect=self.any_defect):
            self.listen(found)

    def case_error(self, error: CaseError) -> None:
        self.summary.fail(error.message, error.target)
        self.say(f"{error.target}: {error.message}")
