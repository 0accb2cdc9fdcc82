"""A run on this machine: check what it needs, let the coordinator run it, and conclude."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..errors import BadInput, HarnessError
from ..findings.store import Store
from ..runner.client import Abandoned, Unavailable, Worker, Workers
from ..runner.environment import Environment
from ..search import libfuzzer
from ..target import Target
from ..triage.rerun import decoded
from .clock import Clock, interruptible
from .coordinator import Coordinator
from .events import Event, Listener, Note, Reporter
from .plan import Plan
from .summary import Summary, TargetState


def run(plan: Plan, summary: Summary, listen: Listener) -> None:
    """Fills `summary` as it goes, so that the caller has it however the run ends."""
    Store(plan.out).open()
    reporter = Reporter(summary, _without_repeats(listen))
    if not plan.blind:
        _require_valid_corpus(plan)
    plan = _with_available_engines(plan, reporter)
    clock = Clock(plan.seconds)
    with interruptible(summary, clock.stop), contextlib.suppress(Abandoned):
        targets = _load(plan, clock, reporter)
        if plan.baseline and targets:
            _require_baseline(plan.baseline, targets)
        Coordinator(plan, targets, clock, reporter).run()
        if not plan.is_shard:
            summary.conclude()


def _without_repeats(listen: Listener) -> Listener:
    """Each job has its own workers, and they all have the same to say."""
    said: set[Note] = set()

    def once(event: Event) -> None:
        if isinstance(event, Note):
            if event in said:
                return
            said.add(event)
        listen(event)

    return once


def _require_valid_corpus(plan: Plan) -> None:
    names = {target.name for target in plan.targets}
    for path, entry in plan.corpus.items():
        if entry.target in names:
            decoded(path, entry)


def _with_available_engines(plan: Plan, reporter: Reporter) -> Plan:
    reason = libfuzzer.missing()
    if not reason or all(plan.engine_of(target) != "atheris" for target in plan.targets):
        return plan
    if plan.engine:
        raise BadInput(f"--engine atheris cannot run: {reason}")
    reporter.warn(f"the search is unguided: {reason}")
    return replace(plan, engine="hypothesis")


def _load(plan: Plan, clock: Clock, reporter: Reporter) -> list[Target[Any]]:
    """The targets that can run here. Each gets its state in the summary."""
    summary = reporter.summary
    loaded: list[Target[Any]] = []
    skipped: list[TargetState] = []
    with Workers(plan.environment, lambda: bool(summary.interrupted_by), reporter.say, reporter.warn) as workers:
        for target in plan.targets:
            state = probe(target, workers, plan.options)
            state.engine = plan.engine_of(target)
            if state.error and plan.skip_missing:
                skipped.append(state)
                continue
            summary.targets[target.name] = state
            if not state.error:
                loaded.append(target)
        clock.postpone(workers.scan_seconds())  # The scans are cached, like installs.
    if skipped and not loaded:
        raise HarnessError(f"no target can run: {skipped[0].error}")
    if skipped:
        reporter.say(f"not available here: {', '.join(state.name for state in skipped)} (see `fencepost targets`)")
    if loaded:
        names = ", ".join(f"{target.name} {summary.targets[target.name].release}" for target in loaded)
        jobs = "1 job" if plan.jobs == 1 else f"{plan.jobs} jobs"
        reporter.say(f"fuzzing {names} with seed {plan.seed} in {jobs}")
    return loaded


def probe(target: Target[Any], workers: Workers, options: Mapping[str, str]) -> TargetState:
    """The release that the target would test, or why it cannot run."""
    state = TargetState(target.name, inventory=target.inventory(), must_count=target.must_count(options))
    try:
        worker = workers.get(target.system)
        state.release = worker.release
        state.error = target.lacks(worker.facts, options)
    except Unavailable as error:
        state.error = f"{error}; {target.system.install}"
    return state


def _require_baseline(baseline: Environment, targets: Sequence[Target[Any]]) -> None:
    """A baseline that has none of the systems is a mistake, and better told now than after the run."""
    problems = []
    for system in dict.fromkeys(target.system for target in targets):
        try:
            Worker(system, baseline).close()
            return
        except Unavailable as error:
            problems.append(error)
    raise HarnessError(f"the baseline is of no use: {problems[0]}")
