"""The report in short, for a CI job's page."""

from ..findings.finding import NEWS
from ..findings.writeup import plain, table
from ..verdicts import RESULTS
from .digest import TITLES, Digest

_MOST_ROWS = 100  # GitHub takes 1 MiB.
_LONGEST = 200


def render(digest: Digest) -> str:
    parts = ["## fencepost", plain(digest.headline), *(f"**Harness:** {plain(each)}" for each in digest.problems)]
    rows = [
        (TITLES[x.status], x.record.id, x.record.kind, x.releases, x.record.evidence.observed[:_LONGEST])
        for x in digest.items
        if x.status in (*NEWS, "gone")
    ] + [(TITLES["gone"], name, "", "", "") for name in digest.fixed]
    if rows:
        parts.append(table(("Status", "Finding", "Kind", "Releases", "Observed"), rows[:_MOST_ROWS]))
        parts += [f"{len(rows) - _MOST_ROWS} more are in the HTML report."] * (len(rows) > _MOST_ROWS)
    if states := digest.latest.targets.values():
        numbers = [(x, (x.tally.cases, *(x.tally.verdicts[result] for result in RESULTS))) for x in states]
        rows = [(state.name, state.release or "-", *(f"{n:,}" for n in counts)) for state, counts in numbers]
        parts.append(table(("Target", "Release", "Cases", *RESULTS), rows))
    return "\n\n".join(parts) + "\n"
