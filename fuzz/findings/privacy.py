"""Which defects stay out of git and of reports."""

import signal
from collections.abc import Collection, Iterable, Sequence

from .. import targets
from ..verdicts import Failure, Kind, is_worse
from . import migrations
from .catalogue import Catalogue
from .corpus import Entry
from .finding import Finding


def may_be_memory_error(failure: Failure) -> bool:
    """A bounds check turns an access outside a buffer into an abort. A missing check may allow one, with luck."""
    if failure.kind == "out-of-bounds" or failure.shows_heap or failure.outcome.died_of(signal.SIGABRT):
        return True
    return failure.rule is not None or failure.maybe_invalid


def is_disclosed(kind: Kind, release: str, entries: Sequence[Entry]) -> bool:
    """Whether an entry of its defect has a report or a fix, or else has made public a symptom short of the access.

    A fix makes a defect public only on the releases before it: past it, this is a variant that it missed.
    """
    public = [entry for entry in entries if not entry.private and entry.expected_to_fail(release)]
    if any(entry.disclosed for entry in public):
        return True
    return kind != "out-of-bounds" and any(not is_worse(kind, entry.kind) for entry in public)


def is_listed(names: Iterable[str], entries: Sequence[Entry], listed: Collection[str]) -> bool:
    """By the `private` setting, or by the corpus. An entry of the user's own model hides only its own case."""
    if any(name in listed for name in names):
        return True
    is_reported = any(entry.report for entry in entries)
    return not is_reported and any(entry.private and not entry.users_own for entry in entries)


def is_private(record: Finding, catalogue: Catalogue, listed: Collection[str]) -> bool:
    """Of a stored finding, which the settings and the corpus may have made private since."""
    entries = catalogue.entries(record.id)
    if record.private or is_listed([*record.names, *catalogue.names(record.id)], entries, listed):
        return True
    target = targets.every().get(record.target)
    if record.title is not None or target is None or target.system.security_contact is None:
        return False
    evidence = record.evidence
    if not migrations.may_be_memory_error_in_first_release(evidence.expected, evidence.observed):
        return False
    return not is_disclosed(record.kind, record.environment.release, entries)
