"""One measurement each. A trial's result is plain data, kept in a file of its name."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from fencepost.fuzz import targets, worker
from fencepost.fuzz.campaign.events import Event, Progress
from fencepost.fuzz.campaign.plan import Plan
from fencepost.fuzz.campaign.run import run
from fencepost.fuzz.campaign.summary import Summary
from fencepost.fuzz.config import options
from fencepost.fuzz.findings import corpus, files, finding
from fencepost.fuzz.runner import blocks
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search.choices import Simplest
from fencepost.fuzz.search.draws import Drawer
from fencepost.fuzz.target import Engine, System, Target
from fencepost.fuzz.triage import rerun

NNSMITH = ("nnsmith==0.1.0", "z3-solver==4.12.2.0", "setuptools<80", "torch==2.13.0", "onnxruntime==1.32.0")
NEWEST_TORCH = "torch==2.16.0"  # The other systems' newest releases are those installed beside fencepost.


def _environment(requirement: str | None) -> Environment:
    return replace(options.environment(requirements=[requirement] if requirement else []), coverage=True)


def _warm_up(target: Target[Any], environment: Environment) -> int:
    """The blocks that the simplest case reaches."""
    with Worker(target.system, environment) as started:
        started.observe(target.render(Drawer(target.strategy(started.facts_for(target), {})).draw(Simplest())))
        return sum(map(len, started.blocks))


def _memory() -> int:
    """Of the whole run. A page that forked processes share is counted once."""
    total = 0
    for each in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += each.memory_full_info().pss
    return total


@dataclass(frozen=True)
class Campaign:
    """A blind run, which ends after so much CPU time."""

    names: str
    requirement: str | None
    seconds: int
    seed: int
    engine: Engine | None = None

    def measure(self) -> dict[str, Any]:
        chosen, environment = targets.select(self.names.split()), _environment(self.requirement)
        summary, memory = Summary(), [(0, 0.0, 0)]

        def listen(event: Event) -> None:
            if self.seconds > 120 and isinstance(event, Progress) and event.elapsed > memory[-1][0] + 2:
                memory.append((round(event.elapsed), summary.total.cpu_seconds, _memory()))

        with tempfile.TemporaryDirectory() as out:
            limits = {"cpu_seconds": self.seconds, "seconds": 5 * self.seconds + 60}
            run(
                Plan(chosen, environment, Path(out), self.seed, blind=True, engine=self.engine, **limits),
                summary,
                listen,
            )
            if problems := [each for each in (summary.error, *(x.error for x in summary.targets.values())) if each]:
                print(f"{self}: {problems}")
            in_time = [each for each in summary.findings.values() if (each.cpu_seconds or 0) <= self.seconds]
            release = next(iter(summary.targets.values())).release or ""
            known = _known(chosen[0].system.name, release)
            old = self.requirement not in (None, NEWEST_TORCH)
            fixed = _fixed(chosen[0].system, known, {each.id: each.path for each in in_time if old})
        totals = ("cpu_seconds", "system_seconds", "triage_seconds", "cases", "executions", "blocks", "branches")
        return {name: getattr(summary.total, name) for name in totals} | {
            "release": release,
            "warm_up": _warm_up(chosen[0], environment) if chosen[0].system.library else 0,
            "timeline": [(each.cpu_seconds, each.blocks, each.branches) for each in summary.timeline],
            "found": {each.id: each.cpu_seconds for each in in_time},
            "known": sorted({each.id for each in known}),
            "fixed": fixed,
            "memory": [each[1:] for each in memory[1:]],
        }


def _known(system: str, release: str) -> list[corpus.Entry]:
    """The corpus's defects that were seen in this release."""
    entries = [each for each in corpus.overlay(()).values() if each.id.startswith(f"{system}-")]
    return [each for each in entries if each.was_tried(release) and each.expected_to_fail(release)]


def _fixed(system: System, known: list[corpus.Entry], findings: dict[str, Path]) -> dict[str, bool]:
    """For each finding whose defect the newest release is said to have fixed: does the run's own case pass there?"""
    if system.name == "xpu" or not findings:  # It has only one release.
        return {}
    newest = options.environment(requirements=[NEWEST_TORCH] * (system.name == "torch"))
    with Worker(system, newest) as started:
        still = {each.id for each in known if each.expected_to_fail(started.facts["release"])}
        names = findings.keys() & {each.id for each in known} - still
        return {x: rerun.replay_case(finding.load(findings[x]), started).verdict.result == "pass" for x in names}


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


@dataclass(frozen=True)
class Peer:
    """NNSmith on ONNX Runtime."""

    nodes: int
    seconds: int
    seed: int

    def measure(self) -> dict[str, Any]:
        python = options.environment(requirements=NNSMITH).python
        library = next(Path(python).parent.parent.glob("lib/*/site-packages/onnxruntime/capi/*pybind11_state*.so"))
        scan = blocks.scanned(library, print, lambda: None)
        loader, adapter = Path(worker.__file__).with_name("__main__.py"), Path(__file__).with_name("nnsmith_run.py")
        with tempfile.TemporaryDirectory() as folder:
            arguments = (python, loader, adapter, 0, 0, scan, folder, self.nodes, self.seed, self.seconds)
            variables = os.environ | {"OMP_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
            done = subprocess.run(list(map(str, arguments)), env=variables, capture_output=True, text=True, cwd=folder)
            if not Path(folder, "result.json").exists():
                raise RuntimeError(f"NNSmith ended with status {done.returncode}:\n{done.stderr[-2000:]}")
            return json.loads(Path(folder, "result.json").read_text())


Trial = Campaign | Jobs | Peer


def record(trial: Trial, path: Path) -> None:
    files.replace(path, json.dumps(trial.measure()).encode())
    print(trial, flush=True)
