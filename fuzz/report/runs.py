"""What the recorded runs say together: which of them count as the last, and what each defect last did."""

from collections.abc import Sequence
from dataclasses import replace

from ..campaign.summary import Summary
from ..findings.status import NEWS, Found
from .names import Names


def latest(runs: Sequence[Summary]) -> list[Summary]:
    """Of one folder: the last run, and each earlier one with just the targets that no later one has.

    A run that failed before it got to its targets has them all the same, so that an older result cannot stand in.
    """
    if runs and not runs[-1].targets and not runs[-1].asked:
        return [runs[-1]]
    chosen: list[Summary] = []
    covered: set[str] = set()
    for run in reversed(runs):
        own = {*run.targets, *run.asked} - covered
        if own or not chosen:
            targets = {name: state for name, state in run.targets.items() if name in own}
            findings = {id_: found for id_, found in run.findings.items() if found.target in own}
            chosen.append(replace(run, targets=targets, findings=findings))
        covered |= own
    return chosen


def added_up(runs: Sequence[Summary], started: float) -> Summary:
    total = Summary(started=started, complete=all(run.complete for run in runs))
    for run in sorted(runs, key=lambda run: run.started):
        total.absorb(run)
        total.findings |= run.findings
        total.error = total.error or run.error
    return total


def last_found(runs: Sequence[Summary], names: Names) -> dict[str, Found]:
    """By today's ID. If a run has a defect under several, news outranks the rest."""
    return {
        names.id_of(found.id): found
        for run in runs
        for found in sorted(run.findings.values(), key=lambda found: found.status in NEWS)
    }


def gone(runs: Sequence[Summary], names: Names) -> set[str]:
    """The defects that passed in the last run that said anything of them, by today's ID."""
    passing: set[str] = set()
    for run in runs:
        showing = [*run.findings, *(id_ for id_, shows in run.rechecked.items() if shows)]
        passing.update(map(names.id_of, run.rechecked))
        passing.difference_update(map(names.id_of, showing))
    return passing
