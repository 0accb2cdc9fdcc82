"""The `--json` file."""

from pathlib import Path
from typing import Any

from ..campaign.events import Summary, TargetState
from ..findings import files
from ..verdicts import RESULTS

FORMAT = 1


def coverage(state: TargetState) -> dict[str, dict[str, int]]:
    """For each subject, how many judged executions reached each of its rules and boundary classes."""
    table: dict[str, dict[str, int]] = {}
    for entry in sorted(state.inventory):
        subject, _, name = entry.partition(": ")
        table.setdefault(subject, {})[name] = state.tally.exercised[entry]
    return table


def _target(state: TargetState) -> dict[str, Any]:
    tally = state.tally
    return {
        "name": state.name,
        "release": state.release,
        "error": state.error,
        "cases": tally.cases,
        "executions": tally.executions,
        "cpu_seconds": round(tally.cpu_seconds, 3),
        "system_cpu_seconds": round(tally.system_seconds, 3),
        "triage_cpu_seconds": round(tally.triage_seconds, 3),
        "engine": state.engine,
        "blocks": tally.blocks,
        "branches": tally.branches,
        "verdicts": {result: tally.verdicts[result] for result in RESULTS},
        "reasons": {
            result: {reason: count for (kind, reason), count in tally.reasons.most_common() if kind == result}
            for result in ("unsupported", "inconclusive")
        },
        "exercised": coverage(state),
        "counts": dict(tally.counts),
    }


def write(path: Path, summary: Summary) -> None:
    findings = [
        {
            "id": found.id,
            "target": found.target,
            "kind": found.kind,
            "subject": list(found.subject),
            "status": found.status,
            "path": str(found.path),
            "private": found.private,
            "cpu_seconds": found.cpu_seconds,
        }
        for found in sorted(summary.findings.values(), key=lambda found: found.id)
    ]
    document = {
        "format": FORMAT,
        "seed": summary.seed,
        "complete": summary.complete,
        "error": summary.error,
        "targets": [_target(state) for state in summary.targets.values()],
        "findings": findings,
        "timeline": [each._asdict() for each in summary.timeline],
    }
    files.replace(path, files.to_json(document))
