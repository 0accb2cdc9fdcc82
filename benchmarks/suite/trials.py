"""One measurement each. A trial's result is plain data."""

import contextlib
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
from peer import Peer
from releases import NEWEST, PASSES

from fencepost.fuzz import targets
from fencepost.fuzz.campaign.events import Event, Progress
from fencepost.fuzz.campaign.plan import Plan
from fencepost.fuzz.campaign.run import run
from fencepost.fuzz.campaign.summary import Summary
from fencepost.fuzz.config import options
from fencepost.fuzz.findings import corpus, finding
from fencepost.fuzz.findings.status import Found
from fencepost.fuzz.runner.client import Workers
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.target import Engine
from fencepost.fuzz.triage.rerun import replay_stored

_LONG_RUN = 600  # CPU seconds, beyond which memory is watched
_ENOUGH = 0.95  # of its CPU time, for a run to count


def _environment(requirement: str | None, engine: Engine | None = None) -> Environment:
    """An unguided run is spared the cost of coverage."""
    environment = options.environment(requirements=[requirement] if requirement else [])
    return replace(environment, coverage=engine != "hypothesis")


def _memory() -> int:
    """Of the whole run. A page that forked processes share is counted once."""
    total = 0
    for each in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += each.memory_full_info().pss
    return total


def _always_passes(record: finding.Finding, workers: Workers) -> bool:
    return all(replay_stored(record, workers, {}).verdict.result == "pass" for _ in range(PASSES))


def _cures(findings: list[Found], fuzzed: str, newest: str) -> dict[str, Any]:
    """When each was confirmed that the newest release passes. A private one goes by a number, and not by its name."""
    cured, on_valid_input = {}, {}
    with Workers(options.environment(requirements=[fuzzed])) as old:
        with Workers(options.environment(requirements=[newest])) as new:
            records = [(found, finding.load(found.path)) for found in findings]
            passing = [(found, record) for found, record in records if _always_passes(record, new)]
        for number, (found, record) in enumerate(passing):
            if failure := replay_stored(record, old, {}).failure:
                name = f"private {number}" if found.private else found.id
                cured[name] = found.cpu_seconds
                if failure.rule is None and not failure.maybe_invalid:
                    on_valid_input[name] = found.cpu_seconds
    return {"cured": cured, "cured_on_valid_input": on_valid_input}


@dataclass(frozen=True)
class Campaign:
    """A run that ends after so much CPU time."""

    names: str
    requirement: str | None
    seconds: int
    seed: int
    engine: Engine | None = None
    blind: bool = True

    def measure(self) -> dict[str, Any]:
        chosen = targets.select(self.names.split())
        summary, memory = Summary(), [(0, 0.0, 0)]

        def listen(event: Event) -> None:
            if self.seconds > _LONG_RUN and isinstance(event, Progress) and event.elapsed > memory[-1][0] + 2:
                memory.append((round(event.elapsed), summary.total.cpu_seconds, _memory()))

        with tempfile.TemporaryDirectory() as out:
            plan = Plan(
                chosen,
                _environment(self.requirement, self.engine),
                Path(out),
                self.seed,
                seconds=5 * self.seconds + 60,
                cpu_seconds=self.seconds,
                corpus={} if self.blind else corpus.overlay(()),
                blind=self.blind,
                engine=self.engine,
            )
            run(plan, summary, listen)
            if problems := [each for each in (summary.error, *(x.error for x in summary.targets.values())) if each]:
                raise RuntimeError(f"{self}: {problems}")
            if summary.total.cpu_seconds < _ENOUGH * self.seconds:
                raise RuntimeError(f"{self} got only {summary.total.cpu_seconds:.0f} CPU-seconds: is the machine busy?")
            in_time = [each for each in summary.findings.values() if (each.cpu_seconds or 0) <= self.seconds]
            totals = ("cpu_seconds", "system_seconds", "triage_seconds", "cases", "executions")
            result = {name: getattr(summary.total, name) for name in totals} | {
                "release": next(iter(summary.targets.values())).release,
                "failures": len(in_time),
                "memory": [each[1:] for each in memory[1:]],
            }
            if self.requirement not in (None, *NEWEST.values()):
                result |= _cures(in_time, self.requirement, NEWEST[chosen[0].system.name])
        return result


@dataclass(frozen=True)
class Jobs:
    """A run of so much wall time. It needs an idle machine.

    The target has few defects, whose shrinking two jobs would share, and so gain more than twice.
    """

    jobs: int
    seconds: int
    seed: int

    def measure(self) -> dict[str, Any]:
        summary, start = Summary(), time.monotonic()
        with tempfile.TemporaryDirectory() as out:
            plan = Plan(
                targets.select(["ort-split"]), _environment(None), Path(out), self.seed, self.seconds, blind=True
            )
            run(replace(plan, jobs=self.jobs), summary, lambda event: None)
        totals = {name: getattr(summary.total, name) for name in ("cases", "cpu_seconds", "triage_seconds")}
        return totals | {"seconds": time.monotonic() - start}


Trial = Campaign | Jobs | Peer
