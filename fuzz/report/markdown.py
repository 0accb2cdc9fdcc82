"""The report in short, for a CI job's page."""

from ..findings.status import NEWS
from ..findings.writeup import plain, table
from ..verdicts import RESULTS
from .digest import TITLES, Digest
from .terminal import verdict_rows

_MOST_ROWS = 100  # GitHub takes 1 MiB.
_LONGEST = 200


def render(digest: Digest) -> str:
    parts = ["## fencepost", plain(digest.headline)]
    parts += [f"**Harness:** {plain(problem)}" for problem in digest.problems]
    rows = [
        (TITLES[item.status], item.record.id, item.record.kind, item.releases, item.record.evidence.observed[:_LONGEST])
        for item in digest.items
        if item.status in (*NEWS, "gone")
    ]
    rows += [(TITLES["gone"], id_, "", "", "") for id_ in digest.fixed]
    if rows:
        parts.append(table(("Status", "Finding", "Kind", "Releases", "Observed"), rows[:_MOST_ROWS]))
    if len(rows) > _MOST_ROWS:
        parts.append(f"{len(rows) - _MOST_ROWS} more are in the HTML report.")
    if digest.latest.targets:
        parts.append(table(("Target", "Release", "Cases", *RESULTS), verdict_rows(digest.latest)))
    return "\n\n".join(parts) + "\n"
