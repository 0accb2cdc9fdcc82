"""Output folders merged into what every form of the report shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from ..campaign import history
from ..campaign.events import Found, Summary
from ..errors import BadInput, explain
from ..findings.corpus import Entry, release_order
from ..findings.finding import NEWS, Finding, Status, reason_to_mute
from ..findings.store import Store, contents_of
from ..verdicts import KINDS

# In the order of the report.
TITLES = {
    "regressed": "regressed",
    "new": "new",
    "known": "known",
    "gone": "no longer reproducing",
    "preexisting": "preexisting",
    "muted": "muted",
}


@dataclass(frozen=True)
class Item:
    record: Finding
    folder: Path
    status: str
    entries: Sequence[Entry]  # of the corpus, with its ID
    reason: str = ""  # for muting it

    @property
    def releases(self) -> str:
        record = self.record
        if seen := record.releases:
            fixed = f"first fixed in {seen.first_fixed}" if seen.first_fixed else "no fix found"
            return f"first fails in {seen.first_failing}; {fixed}"
        fails = {record.environment.release.partition("+")[0], *(x for each in self.entries for x in each.fails)}
        first, last = min(fails, key=release_order), max(fails, key=release_order)
        fixed = [x for each in self.entries for x in each.passes if release_order(x) > release_order(last)]
        span = f"seen in {first}" + f" to {last}" * (first != last)
        return span + (f"; passes in {min(fixed, key=release_order)}" if fixed else "")

    @property
    def links(self) -> list[str]:
        return sorted({each.report for each in self.entries if each.report})


@dataclass(frozen=True)
class Digest:
    items: list[Item]
    private: Counter[str]  # the findings that are left out, by status
    fixed: list[str]  # defects of the corpus, with no finding here, that no longer reproduce
    latest: Summary  # each folder's last run of each target, added up
    latest_runs: list[Summary]
    runs: list[Summary]  # all, oldest first

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(each.status for each in self.items) + Counter(gone=len(self.fixed))
        return {status: counts[status] for status in TITLES if counts[status]}

    @property
    def private_news(self) -> int:
        return sum(self.private[each] for each in NEWS)

    @property
    def problems(self) -> list[str]:
        """What went wrong with the harness."""
        found = [f"{each.name}: {each.error}" for each in self.latest.targets.values() if each.error]
        unfinished = "a run did not reach its end: it was interrupted or killed, or is still going"
        return [
            *dict.fromkeys([*found, *(x.error or unfinished for x in self.latest_runs if x.error or not x.complete)])
        ]

    @property
    def headline(self) -> str:
        parts = [f"{count} {TITLES[status]}" for status, count in self.counts.items()]
        if total := self.private.total():
            parts.append(f"{total} private and not shown ({self.private_news} of them new or regressed)")
        return ", ".join(parts) or "no findings"


def gather(
    folders: Sequence[Path],
    corpus: Iterable[Entry],
    muted: Mapping[str, str],
    say: Callable[[str], None],
    *,
    secret: Collection[str] = (),
    include_private: bool = False,
) -> Digest:
    copies, entries = defaultdict[str, list[tuple[Path, Finding]]](list), defaultdict[str, list[Entry]](list)
    runs, latest_runs = list[Summary](), list[Summary]()
    for folder in {each.resolve(): each for each in folders}.values():
        try:
            for path, record in Store(folder).findings(say):
                copies[record.id].append((path, record))
        except OSError as error:
            raise BadInput(f"cannot read the output folder {folder}: {explain(error)}") from None
        runs += (own := history.runs(folder, say))
        latest_runs += _latest(own)
    for entry in corpus:
        entries[entry.id].append(entry)
    runs.sort(key=lambda each: each.started)
    latest = Summary(started=max((each.started for each in runs), default=0), complete=True)
    for each in sorted(latest_runs, key=lambda each: each.started):
        latest.absorb(each)
        latest.findings |= each.findings
        latest.error, latest.complete = latest.error or each.error, latest.complete and each.complete
    statuses, gone = {}, set[str]()
    for each in runs:
        statuses |= {name: found.status for name, found in each.findings.items()}
        gone = (gone - each.rechecked.keys() - each.findings.keys()) | set(each.gone())
    gone -= latest.findings.keys()

    items, private = [], Counter[str]()
    for name, found in copies.items():
        path, record = max(found, key=lambda x: (release_order(x[1].environment.release), -KINDS.index(x[1].kind)))
        record = record.model_copy(update={"releases": next((x.releases for _, x in found if x.releases), None)})
        reason = reason_to_mute(name, muted, known=bool(entries[name]))
        status = "gone" if name in gone else _status(record, statuses.get(name), entries[name], bool(reason))
        if (name in secret or any(each.private for _, each in found)) and not include_private:
            private[status] += 1
        else:
            items.append(Item(record, path, status, entries[name], reason))
    items.sort(key=lambda x: (list(TITLES).index(x.status), KINDS.index(x.record.kind), x.record.id))
    public = {name for name in latest.gone() if entries[name] and not any(each.private for each in entries[name])}
    return Digest(items, private + latest.withheld, sorted(public - copies.keys()), latest, latest_runs, runs)


def _latest(runs: Sequence[Summary]) -> list[Summary]:
    """The last run, and each earlier one with just the targets that no later one has."""
    found, covered = list[Summary](), set[str]()
    for run in reversed(runs):
        if (own := {name: state for name, state in run.targets.items() if name not in covered}) or not found:
            found.append(replace(run, targets=own, findings={k: v for k, v in run.findings.items() if v.target in own}))
        covered |= own.keys()
    return found


def _status(record: Finding, last: str | None, entries: Sequence[Entry], muted: bool) -> str:
    """What the last run that made it said, unless the user has promoted or muted it since."""
    expected = [each for each in entries if each.expected_to_fail(record.environment.release)]
    if muted and last != "preexisting":
        return "muted"
    if last not in (None, "new") or (last == "new" and not any(each.case == record.case for each in expected)):
        return last or "new"
    return "known" if expected else "regressed" if entries else "new"


def export(digest: Digest, folder: Path) -> None:
    """An output folder with what the report shows, and one run that stands for the latest ones."""
    (store := Store(folder)).open()
    findings = {}
    for item in digest.items:
        record = store.adopt(contents_of(item.folder))
        if (status := item.status) != "gone":
            subject, path = tuple(record.subject), folder / record.id
            findings[record.id] = Found(
                record.id, record.target, record.kind, subject, cast(Status, status), path, record.private
            )
    gone = dict.fromkeys([*digest.fixed, *(each.record.id for each in digest.items if each.status == "gone")], False)
    timeline = max((each.timeline for each in digest.latest_runs), key=len, default=[])
    merged = replace(digest.latest, findings=findings, rechecked=gone, withheld=digest.private, timeline=timeline)
    if digest.runs:
        history.Recorder(folder, merged).save()
