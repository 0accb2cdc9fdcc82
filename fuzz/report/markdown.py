"""The report in short, for a CI job's page."""

from ..findings.status import NEWS
from ..findings.writeup import plain, table
from ..verdicts import RESULTS
from .digest import TITLES, Digest
from .item import Item
from .terminal import verdict_rows

_MOST_ROWS = 100  # GitHub takes 1 MiB.
_LONGEST = 200


def render(digest: Digest) -> str:
    parts = ["## fencepost", plain(digest.headline)]
    parts += [f"**Harness:** {plain(problem)}" for problem in digest.problems]
    parts += [f"**Warning:** {plain(warning)}" for warning in digest.warnings]
    rows = [_row(item) for item in digest.items if item.status in (*NEWS, "gone", "withdrawn")]
    rows += [(TITLES["gone"], id_, "", "", "", "") for id_ in digest.fixed]
    if rows:
        parts.append(table(("Status", "Finding", "Severity", "Kind", "Releases", "Observed"), rows[:_MOST_ROWS]))
    if len(rows) > _MOST_ROWS:
        parts.append(f"{len(rows) - _MOST_ROWS} more are in the HTML report.")
    if digest.latest.targets:
        parts.append(table(("Target", "Release", "Cases", *RESULTS), verdict_rows(digest.latest)))
    return "\n\n".join(parts) + "\n"


def _row(item: Item) -> tuple[str, ...]:
    text = item.reason if item.status == "withdrawn" else item.record.evidence.observed
    return TITLES[item.status], item.id, item.severity, item.record.kind, item.releases, text[:_LONGEST]
