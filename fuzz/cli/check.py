"""`fencepost check`."""

import os
import secrets
import tempfile
from pathlib import Path
from typing import Any

import click

from ..campaign.events import Found, Summary, TargetState
from ..check.model import inputs
from ..check.model.checker import Checker
from ..check.model.graph import Graph
from ..check.model.walk import Runner
from ..check.script import ARCHITECTURES, require_ending, start
from ..check.session import Session
from ..errors import BadInput, HarnessError
from ..findings.store import Store
from ..report.terminal import Terminal
from ..runner.client import Unavailable, Workers
from ..targets.ort.model import MODEL_TARGET
from ..targets.ort.system import provider_named
from ..targets.triton.launches.target import LAUNCH_TARGET
from ..triage.publishing import Triage
from .common import (
    PATH,
    baseline_option,
    conclude,
    corpus_option,
    exit_zero_option,
    json_option,
    out_option,
    settings_of,
    standing_of,
    system_options,
    target_options,
)

_TIMEOUT = "300s"  # Real models are slow, and a hang cannot be told from one anyway.


@click.command()
@click.argument("file", type=PATH)
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@click.option(
    "--arch", type=click.Choice([str(each) for each in ARCHITECTURES]), help="For a script. Default: 80, for sm_80."
)
@click.option("--blocks", type=click.IntRange(1), metavar="N", help="Sample a launch of more. Default: by their cost.")
@click.option("--inputs", "inputs_path", type=PATH, metavar="FILE.npz", help="The inputs, by name. Default: a sweep.")
@click.option("--dim", "dims", multiple=True, metavar="NAME=LO:HI", help="Bound a dynamic dimension. Default: 1:17.")
@click.option("--cases", type=click.IntRange(1, 10_000), default=6, metavar="N", help="Most input sets. Default: 6.")
@click.option("--seed", type=int, metavar="N", help="Default: a random one.")
@out_option
@json_option
@corpus_option
@baseline_option
@exit_zero_option
@system_options
def check(
    file: Path,
    arguments: tuple[str, ...],
    arch: str | None,
    blocks: int | None,
    inputs_path: Path | None,
    dims: tuple[str, ...],
    cases: int,
    seed: int | None,
    json_path: Path | None,
    exit_zero: bool,
    **flags: Any,
) -> int:
    """Judge ONNX Runtime on your own model, or each Triton launch of your own script, with no GPU."""

    def script(summary: Summary, terminal: Terminal) -> None:
        if inputs_path or dims or target_options(flags):
            raise BadInput("a script brings its own inputs and passes: --inputs, --dim and the like do not apply")
        settings = settings_of(flags)
        with start(file, environment := settings.started(terminal.say)) as worker, Workers(environment) as others:
            triage = Triage(Store(Path(settings.out)), standing_of(settings, others, terminal))
            triage.store.open()
            session = Session(worker, terminal, triage, int(arch or 80), blocks)
            state = summary.targets[LAUNCH_TARGET.name] = TargetState(LAUNCH_TARGET.name, worker.facts["release"])
            summary.findings, started = session.found, sum(os.times()[:4])
            try:
                session.run(file, arguments)
            finally:
                state.tally.cases, state.tally.cpu_seconds = len(session.launches), sum(os.times()[:4]) - started
                for launch in session.launches:
                    state.tally.count(launch.verdict)
                    state.tally.counts.update(["sampled launches"] * bool(launch.sampled))
        summary.defect_fails = _any_defect(session.found)
        require_ending(file, session)
        state.require_judgement()
        summary.complete = True

    def model(summary: Summary, terminal: Terminal) -> None:
        if arguments or arch or blocks:
            raise BadInput("arguments, --arch and --blocks are for a script, whose name ends in .py")
        summary.seed = secrets.randbelow(2**32) if seed is None else seed
        if inputs_path and dims:
            raise BadInput("--dim bounds generated inputs, so it cannot be used with --inputs")
        with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
            graph = Graph(file, Path(folder))
            if inputs_path:
                feeds = [(str(inputs_path), inputs.given(graph, inputs_path))]
            else:
                feeds = inputs.sweep(graph, inputs.ranges(dims), cases, summary.seed)
            settings = settings_of(flags)
            settings = settings.overridden({"timeout": settings.timeout or _TIMEOUT})
            with Workers(settings.started(terminal.say)) as workers:
                triage = Triage(Store(Path(settings.out)), standing_of(settings, workers, terminal))
                options = {k: provider_named(value) for k, value in settings.options.items() if k == "provider"}
                _check(graph, feeds, workers, options, triage, summary, terminal)

    return conclude(script if file.suffix.lower() == ".py" else model, json_path, exit_zero=exit_zero)


def _any_defect(found: dict[str, Found]) -> bool:
    return any(each.status != "preexisting" for each in found.values())


def _check(
    graph: Graph,
    feeds: list[tuple[str, Any]],
    workers: Workers,
    options: dict[str, str],
    triage: Triage,
    summary: Summary,
    terminal: Terminal,
) -> None:
    try:
        worker = workers.get(MODEL_TARGET.system)
    except Unavailable as error:
        raise HarnessError(f"{error}; {MODEL_TARGET.system.install}") from None
    if problem := MODEL_TARGET.lacks(worker.facts, options):
        raise HarnessError(problem)
    triage.store.open()
    state = summary.targets[MODEL_TARGET.name] = TargetState(MODEL_TARGET.name, worker.facts["release"])
    checker = Checker(Runner(graph, worker, options), triage, terminal)
    summary.findings, state.tally.cases = checker.found, 1
    terminal.say(f"checking {len(graph.nodes)} nodes on ONNX Runtime {state.release} with seed {summary.seed}")
    for label, feed in feeds:
        state.tally.count(checker.check(label, feed))
        state.tally.cpu_seconds, summary.defect_fails = workers.cpu_seconds(), _any_defect(checker.found)
    if checker.unjudged:
        terminal.say(f"no oracle for {', '.join(sorted(checker.unjudged))}: there, optimization levels were compared")
    state.require_judgement()
    summary.complete = True
