"""Output folders merged into what every form of the report shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from ..campaign import history
from ..campaign.summary import Summary
from ..errors import BadInput, explain
from ..findings import corpus
from ..findings.catalogue import Catalogue
from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..findings.status import NEWS, Status, reason_to_mute, status_of
from ..findings.store import Store
from ..target import release_order
from ..verdicts import KINDS

Section: TypeAlias = Status | Literal["gone"]  # A finding that no longer reproduces has no status.

TITLES: dict[Section, str] = {  # in the order of the report
    "regressed": "regressed",
    "new": "new",
    "known": "known",
    "gone": "no longer reproducing",
    "preexisting": "preexisting",
    "muted": "muted",
}

_UNFINISHED = "a run did not reach its end: it was interrupted or killed, or is still going"


@dataclass(frozen=True)
class Item:
    record: Finding
    folder: Path
    status: Section
    entries: Sequence[Entry]  # of the corpus, with its ID
    reason: str = ""  # for muting it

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


@dataclass(frozen=True)
class Digest:
    items: list[Item]
    private: Counter[str]  # the findings that are left out, by status
    fixed: list[str]  # defects of the corpus, with no finding here, that no longer reproduce
    latest: Summary  # each folder's last run of each target, added up
    latest_runs: list[Summary]
    runs: list[Summary]  # all, oldest first

    @property
    def counts(self) -> dict[Section, int]:
        counts = Counter(item.status for item in self.items)
        counts["gone"] += len(self.fixed)
        return {section: counts[section] for section in TITLES if counts[section]}

    @property
    def private_news(self) -> int:
        return sum(self.private[status] for status in NEWS)

    @property
    def problems(self) -> list[str]:
        """What went wrong with the harness."""
        problems = [f"{state.name}: {state.error}" for state in self.latest.targets.values() if state.error]
        problems += [run.error or _UNFINISHED for run in self.latest_runs if run.error or not run.complete]
        return list(dict.fromkeys(problems))

    @property
    def headline(self) -> str:
        parts = [f"{count} {TITLES[section]}" for section, count in self.counts.items()]
        if total := self.private.total():
            parts.append(f"{total} private and not shown ({self.private_news} of them new or regressed)")
        return ", ".join(parts) or "no findings"


class _Copy(NamedTuple):
    """A finding, in one of the folders that have it."""

    folder: Path
    record: Finding


def gather(
    folders: Sequence[Path],
    known: Iterable[Entry],
    muted: Mapping[str, str],
    say: Callable[[str], None],
    *,
    secret: Collection[str] = (),
    include_private: bool = False,
) -> Digest:
    folders = list({folder.resolve(): folder for folder in folders}.values())
    copies = _copies(folders, say)
    histories = [history.runs(folder, say) for folder in folders]
    runs = sorted((run for own in histories for run in own), key=lambda run: run.started)
    latest_runs = [run for own in histories for run in _latest(own)]
    latest = _added_up(latest_runs, started=runs[-1].started if runs else 0)
    recorded: dict[str, Status] = {id_: found.status for run in runs for id_, found in run.findings.items()}
    gone = _gone(runs) - latest.findings.keys()
    entries = Catalogue(known)._entries

    items: list[Item] = []
    private = Counter(latest.withheld)
    for id_, found in copies.items():
        folder, record = _best(found)
        reason = reason_to_mute([id_], muted, known=bool(entries[id_]))
        section = "gone" if id_ in gone else _status_now(record, recorded.get(id_), entries[id_], bool(reason))
        is_private = id_ in secret or any(copy.record.private for copy in found)
        if is_private and not include_private:
            private[section] += 1
        else:
            items.append(Item(record, folder, section, entries[id_], reason))
    items.sort(key=lambda item: (list(TITLES).index(item.status), KINDS.index(item.record.kind), item.record.id))
    fixed = [
        id_
        for id_ in latest.gone()
        if id_ not in copies and entries[id_] and not any(entry.private for entry in entries[id_])
    ]
    return Digest(items, +private, fixed, latest, latest_runs, runs)


def _copies(folders: Sequence[Path], say: Callable[[str], None]) -> dict[str, list[_Copy]]:
    copies: defaultdict[str, list[_Copy]] = defaultdict(list)
    for folder in folders:
        try:
            for path, record in Store(folder).findings(say):
                copies[record.id].append(_Copy(path, record))
        except OSError as error:
            raise BadInput(f"cannot read the output folder {folder}: {explain(error)}") from None
    return dict(copies)


def _best(copies: Sequence[_Copy]) -> _Copy:
    """That of the newest release, and then the worst, with what `bisect` has noted in any of them."""
    best = max(
        copies, key=lambda copy: (release_order(copy.record.environment.release), -KINDS.index(copy.record.kind))
    )
    bisected = next((copy.record.releases for copy in copies if copy.record.releases), None)
    return _Copy(best.folder, best.record.model_copy(update={"releases": bisected}))


def _latest(runs: Sequence[Summary]) -> list[Summary]:
    """The last run, and each earlier one with just the targets that no later one has."""
    latest: list[Summary] = []
    covered: set[str] = set()
    for run in reversed(runs):
        own = {name: state for name, state in run.targets.items() if name not in covered}
        if own or not latest:
            findings = {id_: found for id_, found in run.findings.items() if found.target in own}
            latest.append(replace(run, targets=own, findings=findings))
        covered |= own.keys()
    return latest


def _added_up(runs: Sequence[Summary], started: float) -> Summary:
    total = Summary(started=started, complete=all(run.complete for run in runs))
    for run in sorted(runs, key=lambda run: run.started):
        total.absorb(run)
        total.findings |= run.findings
        total.error = total.error or run.error
    return total


def _gone(runs: Sequence[Summary]) -> set[str]:
    """The IDs that passed in the last run that said anything of them."""
    gone: set[str] = set()
    for run in runs:
        gone -= run.rechecked.keys() | run.findings.keys()
        gone.update(run.gone())
    return gone


def _status_now(record: Finding, recorded: Status | None, entries: Sequence[Entry], is_muted: bool) -> Status:
    """The last run that made it knew more than a report can. But the user may have promoted or muted it since."""
    release = record.environment.release
    if recorded == "new":
        entries = [entry for entry in entries if entry.case == record.case and entry.expected_to_fail(release)]
    elif recorded and not is_muted:
        return recorded
    fails_on_baseline = True if recorded == "preexisting" else None
    return status_of(
        release,
        record.kind,
        entries,
        shows=lambda entry: entry.kind,
        is_muted=is_muted,
        fails_on_baseline=fails_on_baseline,
    )
