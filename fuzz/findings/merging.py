"""Two findings of one defect become one. The better case stands, and nothing that either knew is lost."""

import math
from collections.abc import Iterable

from ..identity import Rank, rank
from ..severity import worst_severity
from ..verdicts import Kind
from . import files
from .finding import Finding, Trigger

_NOTABLY_SHORTER = 1.5
_MOST_TRIGGERS = 3  # beside the finding's own case
_MOST_TRIGGER_BYTES = 1 << 14


def stored_rank(kind: Kind, case: object, *, users_own: bool = False) -> Rank:
    """A case that can be shared counts as simpler than the user's own."""
    return rank(kind, (users_own, len(files.to_json(case))))


def rough_rank(kind: Kind, case: object, *, users_own: bool) -> Rank:
    """A case that is only a little shorter is not worth another confirmation."""
    return rank(kind, (users_own, round(math.log(len(files.to_json(case)), _NOTABLY_SHORTER))))


def is_as_good(earlier: Finding, build: tuple[str, str | None], fresh: Rank) -> bool:
    """A finding of another build always gives way, so that the folder shows what fails now."""
    return earlier.build == build and stored_rank(earlier.kind, earlier.case, users_own=earlier.users_own) <= fresh


def merged(standing: Finding, other: Finding, *, all_triggers: bool) -> Finding:
    """The user's own case is not kept as a trigger, and so does not make the defect private."""
    update = {
        **(other.model_extra or {}),
        **(standing.model_extra or {}),
        "aliases": sorted({*standing.aliases, *other.names} - {standing.id}),
        "private": standing.private or (other.private and not other.users_own),
        "releases": standing.releases or other.releases,
    }
    if standing.build == other.build:
        update["severity"] = worst_severity([standing.severity, other.severity])
    triggers = other.triggers if other.users_own else [other.as_trigger(), *other.triggers]
    return with_triggers(standing.model_copy(update=update), triggers, all_triggers=all_triggers)


def with_triggers(record: Finding, more: Iterable[Trigger], *, all_triggers: bool) -> Finding:
    """Of those that differ in symptom, operators or boundary classes, the worst and simplest few. Or else all.

    A grouped finding keeps one for each operator.
    """
    is_grouped = record.clues is not None and record.clues.grouped
    own = files.to_json(record.case)
    kept: dict[object, Trigger] = {}
    for trigger in sorted([*record.triggers, *more], key=lambda trigger: stored_rank(trigger.kind, trigger.case)):
        case = files.to_json(trigger.case)
        if case == own:
            continue
        if all_triggers:
            kept.setdefault(case, trigger)
        elif is_grouped:
            kept.setdefault(tuple(trigger.subject), trigger)
        elif len(case) <= _MOST_TRIGGER_BYTES and len(kept) < _MOST_TRIGGERS:
            kept.setdefault((trigger.target, trigger.kind, *trigger.subject, *trigger.features), trigger)
    return record.model_copy(update={"triggers": list(kept.values())})
