"""Whether a finding is news. `status_of` alone decides, for a run, `check`, `replay`, pytest and the report."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from ..severity import Severity
from ..verdicts import Kind
from .corpus import Entry

Status: TypeAlias = Literal["regressed", "new", "known", "preexisting", "muted"]  # in the order of the report
NEWS: tuple[Status, ...] = ("regressed", "new")


@dataclass(frozen=True)
class Found:
    """A confirmed finding and its status. It is announced again if a better case of the same defect replaces it."""

    id: str
    target: str
    kind: Kind
    subject: tuple[str, ...]
    status: Status
    path: Path
    private: bool = False
    cpu_seconds: float | None = None  # that the run had taken when this was first confirmed
    severity: Severity = "high"
    aliases: tuple[str, ...] = ()


def status_of(
    release: str,
    entries: Sequence[Entry],
    *,
    still_fails: Callable[[Entry], bool],
    is_muted: bool = False,
    fails_on_baseline: bool | None = None,
) -> Status:
    """The status of a failure on `release`.

    `entries` are those of the corpus with its ID. `still_fails` says whether one's own case does: if not, this is a
    variant that a fix has missed. `fails_on_baseline` is None if there is no baseline, or it cannot say.
    """
    if fails_on_baseline:
        return "preexisting"
    if is_muted:
        return "muted"
    expected = [entry for entry in entries if entry.expected_to_fail(release)]
    if any(map(still_fails, expected)):
        # A known defect that the baseline lacks has been brought in by the change under test.
        return "regressed" if fails_on_baseline is False else "known"
    return "regressed" if entries and not expected else "new"


def fails_command(status: Status, *, any_defect: bool = False) -> bool:
    """A run asks whether there is news. `check`, and `replay` of a finding, ask whether there is `any_defect`."""
    return status != "preexisting" if any_defect else status in NEWS


def reason_to_mute(id_: str, muted: Mapping[str, str], *, known: bool) -> str:
    """Empty if it is not muted. A pattern does not mute what the corpus knows by name, whose regression must show."""
    if id_ in muted:
        return muted[id_]
    if known:
        return ""
    return next((reason for pattern, reason in muted.items() if fnmatch.fnmatchcase(id_, pattern)), "")
