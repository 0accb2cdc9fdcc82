"""A run on this machine: check what it needs, let the coordinator run it, and conclude."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import psutil

from ..errors import BadInput, FatalError, HarnessError
from ..findings.store import Store
from ..runner.client import Abandoned, Unavailable, Worker, Workers
from ..runner.environment import Environment
from ..search import libfuzzer
from ..target import Facts, Subject, Target
from ..triage.rerun import decoded
from . import subjects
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
        offered = _load(plan, clock, reporter)
        targets = list(offered)
        if plan.only:
            plan = _narrowed(plan, offered, reporter)
            targets = [target for target in targets if target.name in plan.picked]
        plan = _within_memory(plan, targets, reporter)
        _announce(plan, targets, reporter)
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


def _load(plan: Plan, clock: Clock, reporter: Reporter) -> dict[Target[Any], Sequence[Subject]]:
    """The targets that can run here, with their subjects if the run needs them. Each gets its state in the summary."""
    summary = reporter.summary
    loaded: dict[Target[Any], Sequence[Subject]] = {}
    skipped: list[TargetState] = []
    with Workers(plan.environment, lambda: bool(summary.interrupted_by), reporter.say, reporter.warn) as workers:
        for target in plan.targets:
            state = probe(target, workers, plan.options)
            state.engine = plan.engine_of(target)
            facts: Facts = {}
            if not state.error:
                try:
                    facts = workers.get(target.system).facts_for(target)  # So that the jobs find a survey cached.
                except FatalError:
                    raise
                except HarnessError as error:
                    state.error = str(error)
            if state.error and plan.skip_missing:
                skipped.append(state)
                continue
            summary.targets[target.name] = state
            if not state.error:
                loaded[target] = target.subjects(facts) if plan.only else ()
        clock.postpone(workers.scan_seconds())  # The scans are cached, like installs.
    if skipped and not loaded:
        raise HarnessError(f"no target can run: {skipped[0].error}")
    if skipped:
        reporter.say(f"not available here: {', '.join(state.name for state in skipped)} (see `fencepost targets`)")
    return loaded


def _narrowed(plan: Plan, loaded: Mapping[Target[Any], Sequence[Subject]], reporter: Reporter) -> Plan:
    """With what `--only` picks of each target. One that has none of it leaves the summary."""
    states = reporter.summary.targets
    offered = {target.name: own for target, own in loaded.items()}
    picked = subjects.pick(plan.only, offered)
    problem = subjects.unknown_name(plan.only, offered)
    # A target that was named and cannot run may be the one that has the name, and its error is the one to tell.
    if problem and not any(state.error for state in states.values()):
        states.clear()
        raise BadInput(problem)
    for name in offered:
        if name in picked:
            others = {subject.name for subject in offered[name]} - set(picked[name].names)  # One may be an alias too.
            about = {entry: entry.partition(": ")[0] for entry in states[name].inventory}
            states[name].inventory = frozenset(
                entry for entry, subject in about.items() if subject not in others and picked[name].is_among([subject])
            )
        else:
            del states[name]
    if left_out := [name for name in offered if name not in picked]:
        reporter.say(f"left out by --only: {', '.join(left_out)}")
    return replace(plan, picked=picked)


def _within_memory(plan: Plan, targets: Sequence[Target[Any]], reporter: Reporter) -> Plan:
    """Every job may be at the hungriest target at once."""
    hungriest = max(targets, key=lambda target: target.memory, default=None)
    if hungriest is None or not hungriest.memory:
        return plan
    jobs = max(1, psutil.virtual_memory().available // hungriest.memory)
    if jobs >= plan.jobs:
        return plan
    reporter.say(f"the free memory holds {jobs} of the {plan.jobs} jobs, since {hungriest.name} is among the targets")
    return replace(plan, jobs=jobs)


def _announce(plan: Plan, targets: Sequence[Target[Any]], reporter: Reporter) -> None:
    if targets:
        names = ", ".join(f"{target.name} {reporter.summary.targets[target.name].release}" for target in targets)
        jobs = "1 job" if plan.jobs == 1 else f"{plan.jobs} jobs"
        reporter.say(f"fuzzing {names} with seed {plan.seed} in {jobs}")


def probe(target: Target[Any], workers: Workers, options: Mapping[str, str]) -> TargetState:
    """The release that the target would test, or why it cannot run."""
    state = TargetState(target.name, inventory=target.inventory(), must_count=target.must_count(options))
    try:
        worker = workers.get(target.system)
        state.release = worker.release
        state.inventory = target.inventory_on(worker.facts)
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
