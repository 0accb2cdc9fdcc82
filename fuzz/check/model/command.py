"""`fencepost check model.onnx`, from its arguments to the summary."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...campaign.events import Reporter
from ...campaign.run import probe
from ...config.assembly import classifier_of, pipeline_of
from ...config.settings import Settings
from ...errors import BadInput, HarnessError
from ...runner.client import Workers
from ...targets.ort.model import MODEL_TARGET
from ...targets.ort.system import provider_named
from ...triage.harness_errors import UNJUDGED
from . import inputs
from .checker import Checker
from .graph import Graph
from .inputs import InputSet
from .walk import Runner

_TIMEOUT = "300s"  # Real models are slow, and a hang cannot be told from one anyway.


def check_model(
    model: Path, inputs_path: Path | None, dims: Sequence[str], cases: int, settings: Settings, reporter: Reporter
) -> None:
    """Without `inputs_path`, up to `cases` input sets are made from the summary's seed."""
    if inputs_path and dims:
        raise BadInput("--dim bounds generated inputs, so it cannot be used with --inputs")
    settings = settings.overridden({"timeout": settings.timeout or _TIMEOUT})
    with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
        graph = Graph(model, Path(folder))
        if inputs_path:
            input_sets = [InputSet(str(inputs_path), inputs.given(graph, inputs_path))]
        else:
            input_sets = inputs.sweep(graph, inputs.ranges(dims), cases, reporter.summary.seed or 0)
        with Workers(settings.installed(reporter.say)) as workers:
            _check(model, graph, input_sets, workers, settings, reporter)
    reporter.summary.conclude()


def _check(
    model: Path, graph: Graph, input_sets: Sequence[InputSet], workers: Workers, settings: Settings, reporter: Reporter
) -> None:
    seed = reporter.summary.seed
    pipeline = pipeline_of(settings, classifier_of(settings, workers, reporter), reporter)
    options = {"provider": provider_named(settings.options["provider"])} if "provider" in settings.options else {}
    state = probe(MODEL_TARGET, workers, options)
    if state.error:
        raise HarnessError(state.error)
    pipeline.store.open()
    reporter.summary.targets[state.name] = state
    state.tally.cases = 1
    checker = Checker(Runner(graph, workers.get(MODEL_TARGET.system), options), pipeline, reporter.say)
    reporter.say(f"checking {len(graph.nodes)} nodes on ONNX Runtime {state.release} with seed {seed}")
    for label, feed in input_sets:
        verdict = UNJUDGED
        with pipeline.errors.guard(MODEL_TARGET, description=f"{model} with seed {seed}: {label}"):
            verdict = checker.check(feed)
        line = f"{verdict.result:12} {label}"
        reporter.say(f"{line}: {verdict.reason}" if verdict.reason else line)
        state.tally.count(verdict)
        state.tally.cpu_seconds = workers.cpu_seconds()
    if checker.unjudged:
        reporter.say(f"no oracle for {', '.join(sorted(checker.unjudged))}: there, optimization levels were compared")
