"""Output folders merged into what every form of the report shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..campaign.summary import Reason, Summary
from ..findings.corpus import Entry
from ..findings.status import NEWS
from ..severity import SEVERITIES, Severity, is_at_least
from ..verdicts import KINDS
from . import runs, sources
from .item import Item, Section, item_of
from .names import Names
from .sources import Copy, Unreadable

TITLES: dict[Section, str] = {  # in the order of the report
    "regressed": "regressed",
    "new": "new",
    "known": "known",
    "gone": "no longer reproducing",
    "preexisting": "preexisting",
    "muted": "muted",
    "withdrawn": "withdrawn",
}

_UNFINISHED = "a run did not reach its end: it was interrupted or killed, or is still going"


@dataclass(frozen=True)
class Digest:
    items: list[Item]
    fixed: list[str]  # defects of the corpus, with no finding here, that no longer reproduce
    private: Counter[str]  # the findings that are left out, by status
    private_news_by_severity: Counter[Severity]
    problems: list[str]  # what went wrong with the harness
    warnings: list[str]
    latest: Summary  # each folder's last run of each target, added up
    latest_runs: list[Summary]
    runs: list[Summary]  # all, oldest first
    copies: list[Copy]  # all, the private ones too
    names: Names
    fail_on: Severity
    include_private: bool

    @property
    def counts(self) -> dict[Section, int]:
        counts = Counter(item.status for item in self.items)
        counts["gone"] += len(self.fixed)
        return {section: counts[section] for section in TITLES if counts[section]}

    @property
    def private_news(self) -> int:
        return sum(self.private[status] for status in NEWS)

    @property
    def private_failures(self) -> int:
        """An export of the first release gave no severities, so its news counts as severe enough."""
        by_severity = self.private_news_by_severity
        milder = sum(count for severity, count in by_severity.items() if not is_at_least(severity, self.fail_on))
        return self.private_news - milder

    def is_failure(self, item: Item) -> bool:
        return item.status in NEWS and is_at_least(item.severity, self.fail_on)

    @property
    def headline(self) -> str:
        parts = ["harness error"] if self.problems else []
        parts += [f"{count} {TITLES[section]}" for section, count in self.counts.items()]
        if total := self.private.total():
            parts.append(f"{total} private and not shown ({self.private_news} of them new or regressed)")
        return ", ".join(parts) or "no findings"


def gather(
    folders: Sequence[Path],
    known: Iterable[Entry],
    muted: Mapping[str, str],
    say: Callable[[str], None],
    *,
    secret: Collection[str] = (),
    include_private: bool = False,
    fail_on: Severity = "low",
) -> Digest:
    read = [sources.read(folder) for folder in {folder.resolve(): folder for folder in folders}.values()]
    copies = [copy for source in read for copy in source.copies]
    all_runs = sorted((run for source in read for run in source.runs), key=lambda run: run.started)
    recorded = [found for run in all_runs for found in run.findings.values()]
    names = Names(list(known), [*(copy.record for copy in copies), *recorded], secret)

    def shown(text: str) -> str:
        return text if include_private else names.redact(text)

    latest_runs = [reworded(run, shown) for source in read for run in runs.latest(source.runs)]
    latest = runs.added_up(latest_runs, started=all_runs[-1].started if all_runs else 0)
    items = _items(copies, all_runs, latest, names, muted)
    fixed = _fixed(items, latest, names)
    withheld: list[Item] = []
    if not include_private:
        withheld = [item for item in items if item.private]
        items = [replace(item, reason=shown(item.reason)) for item in items if not item.private]
        fixed = [id_ for id_ in fixed if not names.is_private(id_)]
    withheld_news: Counter[Severity] = Counter(item.severity for item in withheld if item.status in NEWS)

    left_out = [problem for source in read for problem in source.problems]
    left_out += [_left_out(damaged, names, include_private) for source in read for damaged in source.unreadable]
    warnings = [warning for source in read for warning in source.warnings]
    for text in (*left_out, *warnings):
        say(shown(text))
    return Digest(
        items=items,
        fixed=fixed,
        private=latest.withheld + Counter(item.status for item in withheld),
        private_news_by_severity=latest.withheld_news + withheld_news,
        problems=list(dict.fromkeys([*_problems_of_runs(latest, latest_runs), *map(shown, left_out)])),
        warnings=[*latest.warnings, *map(shown, warnings)],
        latest=latest,
        latest_runs=latest_runs,
        runs=all_runs,
        copies=copies,
        names=names,
        fail_on=fail_on,
        include_private=include_private,
    )


def reworded(run: Summary, reword: Callable[[str], str]) -> Summary:
    """With each of its free texts passed through `reword`."""
    targets = {}
    for name, state in run.targets.items():
        reasons: Counter[Reason] = Counter()
        for reason, count in state.tally.reasons.items():
            reasons[Reason(reason.result, reword(reason.text))] += count
        tally = replace(state.tally, reasons=reasons)
        targets[name] = replace(state, error=state.error and reword(state.error), tally=tally)
    return replace(
        run, targets=targets, error=run.error and reword(run.error), warnings=list(map(reword, run.warnings))
    )


def _items(
    copies: Sequence[Copy], all_runs: Sequence[Summary], latest: Summary, names: Names, muted: Mapping[str, str]
) -> list[Item]:
    by_defect: defaultdict[str, list[Copy]] = defaultdict(list)
    for copy in copies:
        by_defect[names.id_of(copy.record.id)].append(copy)
    recorded = runs.last_found(all_runs, names)
    gone = runs.gone(all_runs, names) - set(map(names.id_of, latest.findings))
    items = [item_of(own, recorded.get(id_), names, muted, is_gone=id_ in gone) for id_, own in by_defect.items()]
    return sorted(items, key=_place_in_report)


def _place_in_report(item: Item) -> tuple[int, int, int, str]:
    return list(TITLES).index(item.status), SEVERITIES.index(item.severity), KINDS.index(item.record.kind), item.id


def _fixed(items: Sequence[Item], latest: Summary, names: Names) -> list[str]:
    without_finding = runs.gone([latest], names) - {item.id for item in items}
    return sorted(id_ for id_ in without_finding if names.entries(id_))


def _problems_of_runs(latest: Summary, latest_runs: Sequence[Summary]) -> list[str]:
    problems = [f"{state.name}: {state.error}" for state in latest.targets.values() if state.error]
    return problems + [run.error or _UNFINISHED for run in latest_runs if run.error or not run.complete]


def _left_out(damaged: Unreadable, names: Names, include_private: bool) -> str:
    if not include_private and (damaged.looks_private or names.is_private(damaged.folder.name)):
        return f"left out: a private finding in {damaged.folder.parent} cannot be read; --include-private names it"
    return f"left out: {damaged.error}"
