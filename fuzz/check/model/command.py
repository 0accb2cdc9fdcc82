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
from ...runner.environment import DEFAULT_MEMORY
from ...target import Facts
from ...targets.ort.model import MODEL_TARGET
from ...targets.ort.system import provider_named
from ...triage.harness_errors import UNJUDGED
from . import input_files, inputs, reading
from .checker import Checker
from .extent import Extent
from .graph import Graph
from .inputs import InputSet
from .nodes import graphs_in
from .runner import Runner, convert

_TIMEOUT = "300s"  # Real models are slow, and a hang cannot be told from one anyway.
_COPIES = 6  # of the inputs and the weights, that a worker may need: guarded, packed, optimized, and as results


def check_model(
    model: Path, inputs_path: Path | None, dims: Sequence[str], cases: int, settings: Settings, reporter: Reporter
) -> Extent:
    """Without `inputs_path`, up to `cases` input sets are made from the summary's seed."""
    if inputs_path and dims:
        raise BadInput("--dim bounds generated inputs, so it cannot be used with --inputs")
    settings = settings.overridden({"timeout": settings.timeout or _TIMEOUT})
    with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
        graph = _graph(model, Path(folder).resolve(), settings, reporter)
        if inputs_path:
            input_sets = input_files.given(graph, inputs_path)
        else:
            input_sets = inputs.sweep(graph, inputs.ranges(dims), cases, reporter.summary.seed or 0)
        nbytes = max(each.nbytes for each in input_sets) + sum(file.stat().st_size for file in graph.folder.iterdir())
        settings = settings.overridden({"memory": settings.memory or f"{(DEFAULT_MEMORY + _COPIES * nbytes) >> 20}M"})
        with Workers(settings.installed(reporter.say)) as workers:
            extent = _check(model, graph, input_sets, workers, settings, reporter)
    reporter.summary.conclude()
    return extent


def _graph(path: Path, folder: Path, settings: Settings, reporter: Reporter) -> Graph:
    if not reading.is_ort_format(path):
        return Graph.of(reading.read_model(path, reporter.say), folder)
    with Workers(settings.installed(reporter.say)) as workers:
        convert(workers.get(MODEL_TARGET.system), path, folder / "model.onnx")
    model = reading.read_model(folder / "model.onnx", reporter.say)
    for graph in (model.graph, *graphs_in(model.graph.node)):  # That format keeps no names, and ONNX requires them.
        graph.name = graph.name or "graph"
    return Graph.of(model, folder)


def _require_loadable_versions(model: Path, graph: Graph, facts: Facts) -> None:
    """The onnx package writes its own newest versions by default, and is often ahead of ONNX Runtime."""
    opsets = facts["opsets"]
    versions = [(f"{name or 'ai.onnx'} opset", has, opsets.get(name, has)) for name, has in graph.opsets.items()]
    versions.append(("IR version", graph.model.ir_version, facts["ir_version"]))
    if too_new := [(what, has, newest) for what, has, newest in versions if has > newest]:
        written = " and ".join(f"{what} {has}" for what, has, _ in too_new)
        loaded = " and ".join(f"{what} {newest}" for what, _, newest in too_new)
        raise HarnessError(
            f"{model} has {written}, which ONNX Runtime {facts['release']} does not load: export it with {loaded} or "
            "lower, or name a later build with --python or --with"
        )


def _check(
    model: Path, graph: Graph, input_sets: Sequence[InputSet], workers: Workers, settings: Settings, reporter: Reporter
) -> Extent:
    seed = reporter.summary.seed
    pipeline = pipeline_of(settings, classifier_of(settings, workers, reporter), reporter)
    options = {"provider": provider_named(settings.options["provider"])} if "provider" in settings.options else {}
    state = probe(MODEL_TARGET, workers, options)
    if state.error:
        raise HarnessError(state.error)
    _require_loadable_versions(model, graph, workers.get(MODEL_TARGET.system).facts)
    pipeline.store.open()
    reporter.summary.targets[state.name] = state
    state.tally.cases = 1
    checker = Checker(graph, Runner(workers.get(MODEL_TARGET.system), graph.folder, options), pipeline, reporter)
    extent = checker.extent
    reporter.say(f"checking {extent.counts['nodes']} nodes on ONNX Runtime {state.release} with seed {seed}")
    for label, _, feed in input_sets:
        verdict = UNJUDGED
        with pipeline.errors.guard(MODEL_TARGET, description=f"{model} with seed {seed}: {label}"):
            verdict = checker.check(feed())
        line = f"{verdict.result:12} {label}"
        reporter.say(f"{line}: {verdict.reason}" if verdict.reason else line)
        state.tally.count(verdict)
        state.tally.cpu_seconds = workers.cpu_seconds()
        extent.input_sets += 1
        if not verdict.is_judged:
            extent.left_open("the model", f"{verdict.result}: {verdict.reason}")
    state.tally.counts.update(extent.counts)
    reporter.summary.extent = str(extent)
    return extent
