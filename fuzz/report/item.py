"""One defect in a report, made of all its copies."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from ..findings import corpus
from ..findings.corpus import Entry
from ..findings.finding import Finding, Trigger
from ..findings.status import Found, Status, reason_to_mute, status_of
from ..severity import SEVERITIES, Severity, worst_severity
from ..target import release_order
from ..verdicts import KINDS
from .names import Names
from .sources import Copy

Section: TypeAlias = Status | Literal["gone", "withdrawn"]  # These two are no defects, and so have no status.


_IN_TITLE = ("culprit", "summary")


@dataclass(frozen=True)
class Item:
    id: str  # today's, which `record` may predate
    aliases: Sequence[str]
    record: Finding  # the best copy
    folder: Path
    status: Section
    severity: Severity
    private: bool
    entries: Sequence[Entry]  # of the corpus, with any of its IDs
    triggers: Sequence[Trigger]  # beside the case of `record`
    reason: str = ""  # for muting or withdrawing it

    @property
    def clues(self) -> dict[str, str]:
        """In words, by their names."""
        if self.record.clues is None:
            return {}
        clues = dataclasses.asdict(self.record.clues)
        return {
            name.replace("_", " "): _in_words(clue) for name, clue in clues.items() if clue and name not in _IN_TITLE
        }

    @property
    def releases(self) -> str:
        if bisected := self.record.releases:
            fixed = f"first fixed in {bisected.first_fixed}" if bisected.first_fixed else "no fix found"
            return f"first fails in {bisected.first_failing}; {fixed}"
        fails = {release for entry in self.entries for release in entry.fails}
        fails.add(corpus.without_local_suffix(self.record.environment.release))
        first = min(fails, key=release_order)
        last = max(fails, key=release_order)
        text = f"seen in {first}" if first == last else f"seen in {first} to {last}"
        passes = [release for entry in self.entries for release in entry.passes]
        if later := [release for release in passes if release_order(release) > release_order(last)]:
            text += f"; passes in {min(later, key=release_order)}"
        return text

    @property
    def links(self) -> list[str]:
        return sorted({entry.report for entry in self.entries if entry.report})


def _in_words(clue: bool | str | tuple[str, ...]) -> str:
    if isinstance(clue, bool):
        return "yes"
    return clue if isinstance(clue, str) else ", ".join(clue)


def item_of(
    copies: Sequence[Copy], recorded: Found | None, names: Names, muted: Mapping[str, str], *, is_gone: bool
) -> Item:
    """`recorded` is what the last run that made it said."""
    id_, *aliases = names.of(copies[0].record.id)
    folder, record = _best(copies, id_)
    entries = names.entries(id_)
    reason = reason_to_mute([id_, *aliases], muted, known=bool(entries))
    section: Section
    if withdrawn := names.reason_withdrawn(id_):
        section = "withdrawn"
        reason = withdrawn
    elif is_gone:
        section = "gone"
    else:
        section = _status_now(record, recorded, names, is_muted=bool(reason))
    severities: list[Severity] = [record.severity, recorded.severity] if recorded else [record.severity]
    return Item(
        id=id_,
        aliases=aliases,
        record=record,
        folder=folder,
        status=section,
        severity=worst_severity(severities),
        private=names.is_private(id_),
        entries=entries,
        triggers=_further_triggers(record, copies),
        reason=reason,
    )


def _best(copies: Sequence[Copy], id_: str) -> Copy:
    """That of the newest release, and then the worst, with what `bisect` has noted in any of them."""

    def merit(copy: Copy) -> tuple[object, ...]:
        record = copy.record
        release = release_order(record.environment.release)
        return release, -KINDS.index(record.kind), record.id == id_, -SEVERITIES.index(record.severity)

    best = max(copies, key=merit)
    bisected = next((copy.record.releases for copy in copies if copy.record.releases), None)
    return Copy(best.folder, best.record.model_copy(update={"releases": bisected}))


def _further_triggers(best: Finding, copies: Sequence[Copy]) -> list[Trigger]:
    triggers: list[Trigger] = []
    for _, record in copies:
        for trigger in (record.as_trigger(), *record.triggers):
            if all(trigger.case != other.case for other in (best, *triggers)):
                triggers.append(trigger)
    return triggers


def _status_now(record: Finding, recorded: Found | None, names: Names, *, is_muted: bool) -> Status:
    """The last run that made it knew more than a report can. But the user may have triaged it since."""
    release = record.environment.release
    entries = names.entries(record.id)
    if recorded and recorded.status == "new":
        entries = [entry for entry in entries if entry.expected_to_fail(release)]
        if not names.was_renamed_by_corpus(recorded.id):
            entries = [entry for entry in entries if entry.case == record.case]
    elif recorded and not is_muted:
        return recorded.status
    fails_on_baseline = True if recorded and recorded.status == "preexisting" else None
    return status_of(
        release,
        record.kind,
        entries,
        shows=lambda entry: entry.kind,
        is_muted=is_muted,
        fails_on_baseline=fails_on_baseline,
    )
