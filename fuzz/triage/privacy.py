"""Which defects stay out of git and of reports."""

import signal
from collections.abc import Sequence

from ..findings.corpus import Entry
from ..verdicts import Failure, is_worse


def may_be_memory_error(failure: Failure) -> bool:
    """A bounds check turns an access outside a buffer into an abort. A missing check may allow one, with luck."""
    return failure.kind == "out-of-bounds" or failure.outcome.died_of(signal.SIGABRT) or failure.rule is not None


def is_disclosed(failure: Failure, release: str, entries: Sequence[Entry]) -> bool:
    """Whether an entry of its defect has a report or a fix, or else has made public a symptom short of the access.

    A fix makes a defect public only on the releases before it: past it, this is a variant that it missed.
    """
    public = [entry for entry in entries if not entry.private and entry.expected_to_fail(release)]
    if any(entry.disclosed for entry in public):
        return True
    return failure.kind != "out-of-bounds" and any(not is_worse(failure.kind, entry.kind) for entry in public)
