"""Whether a finding is news. `status_of` alone decides, for a run, `check`, `replay`, pytest and the report."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from ..severity import Severity
from ..verdicts import Kind, is_worse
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
    kind: Kind,
    entries: Sequence[Entry],
    *,
    shows: Callable[[Entry], Kind | None],
    is_muted: bool = False,
    fails_on_baseline: bool | None = None,
) -> Status:
    """The status of a failure of this `kind` on `release`.

    `entries` are those of the corpus with its defect. `shows` says how one's own case fails now: if it does not, this
    is a variant that a fix has missed. `fails_on_baseline` is None if there is no baseline, or it cannot say.
    """
    if fails_on_baseline:
        return "preexisting"
    if is_muted:
        return "muted"
    expected = [entry for entry in entries if entry.expected_to_fail(release)]
    has_worsened = False
    for entry in expected:
        shown = shows(entry)
        if shown is None:
            continue
        if entry.has_worsened(shown, release):
            has_worsened = True
        elif not is_worse(kind, shown) or not is_worse(kind, entry.kind):
            # A known defect that the baseline lacks has been brought in by the change under test.
            return "regressed" if fails_on_baseline is False else "known"
    return "regressed" if has_worsened or (entries and not expected) else "new"


def fails_command(status: Status, *, any_defect: bool = False) -> bool:
    """A run asks whether there is news. `check`, and `replay` of a finding, ask whether there is `any_defect`."""
    return status != "preexisting" if any_defect else status in NEWS


def reason_to_mute(names: Sequence[str], muted: Mapping[str, str], *, known: bool) -> str:
    """Of a defect with these IDs; empty if it is not muted.

    A pattern does not mute what the corpus knows, whose regression must show.
    """
    for name in names:
        if name in muted:
            return muted[name]
    if not known:
        for pattern, reason in muted.items():
            if any(fnmatch.fnmatchcase(name, pattern) for name in names):
                return reason
    return ""
