"""Which of ONNX Runtime's graph transformers change a graph drawn from `composed_cases`.

A session logs `GraphTransformer NAME modified: 0` or `1` for each. A rewrite rule has no such line, so it counts where
the optimized graph has other operators without it.
"""

import contextlib
import itertools
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TypeAlias

import click
import onnx
import onnx.parser

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from fencepost.fuzz.search import draws
from fencepost.fuzz.targets.ort.composed.settings import usual_build
from fencepost.oracles.tensor import Case
from fencepost.oracles.tensor.onnx.text import render
from fencepost.strategies.onnx.composed import FAMILIES, composed_cases

_LOGGED = re.compile(r"GraphTransformer (\S+) modified: ([01])")


Load: TypeAlias = dict[str, bool]  # for each pass, whether it changed the graph


def _optimized(case: Case, folder: Path, disabled: Sequence[str] = ()) -> Counter[str]:
    """The operators that are left."""
    import onnxruntime as ort

    from fencepost.fuzz.worker.calls.ort import fix_dimensions, set_execution

    build = usual_build(case)
    options = ort.SessionOptions()
    options.log_severity_level = 4 if disabled else 0
    options.intra_op_num_threads = 1
    options.optimized_model_filepath = str(folder / "model.onnx")
    set_execution(options, parallel=False, reuse=True, config=build.get("config", {}))
    fix_dimensions(options, build.get("dimensions", {}))
    model = onnx.parser.parse_model(render(case.program)).SerializeToString()
    ort.InferenceSession(model, options, ["CPUExecutionProvider"], disabled_optimizers=disabled, enable_fallback=False)
    return Counter(node.op_type for node in onnx.load(folder / "model.onnx").graph.node)


def _rule_changes(case: Case, folder: Path, rule: str) -> bool:
    """Constant folding is off, since it would do the work of some rules."""
    return _optimized(case, folder, ["ConstantFolding"]) != _optimized(case, folder, ["ConstantFolding", rule])


def _load(case: Case, passes: Sequence[str]) -> Load | None:
    """Runs in a process of its own, whose standard error it takes over. None if the model is refused."""
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
        os.dup2(log.fileno(), 2)
        try:
            _optimized(case, Path(name))
            lines = _LOGGED.findall(Path(log.name).read_text(errors="replace"))
            transformers = {transformer: (transformer, "1") in lines for transformer, _ in lines}
            rules = [rule for rule in passes if rule not in transformers]
            return transformers | {rule: _rule_changes(case, Path(name), rule) for rule in rules}
        except Exception:  # ONNX Runtime's exceptions have no common base of their own.
            return None


class Loader:
    """Loads cases in another process, which is replaced if it dies."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1)

    def load(self, case: Case, passes: Sequence[str] = ()) -> Load | None:
        """What changed the case. The rewrite rules among `passes` are tried too, at two sessions each."""
        try:
            return self._pool.submit(_load, case, passes).result()
        except BrokenProcessPool:
            self._pool = ProcessPoolExecutor(1)
            return None

    def close(self) -> None:
        self._pool.shutdown()


def drawn(count: int, seed: int, families: Sequence[str] | None) -> Iterator[Case]:
    """As a campaign draws them."""
    return itertools.islice(draws.cases(composed_cases(families=families), seed), count)


def _changes(results: Sequence[Load | None]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for load in filter(None, results):
        counts.update({name: int(changed) for name, changed in load.items()})
    return counts


@click.command(help=__doc__)
@click.argument("count", type=click.IntRange(1), default=2000)
@click.argument("families", nargs=-1, type=click.Choice(list(FAMILIES)), metavar="[FAMILY]...")
@click.option("--each", is_flag=True, help="Draw COUNT cases of each family, and count the passes that it aims at.")
@click.option("--seed", default=1, show_default=True)
def main(count: int, families: tuple[str, ...], each: bool, seed: int) -> None:
    loader = click.get_current_context().with_resource(contextlib.closing(Loader()))
    if each:
        for name in families or FAMILIES:
            passes = FAMILIES[name].passes
            results = [loader.load(case, passes) for case in drawn(count, seed, [name])]
            counts = _changes(results)
            print(f"{name}: not loaded {results.count(None)}", *(f"{aim} {counts[aim]}" for aim in passes), sep=", ")
        return
    results = [loader.load(case) for case in drawn(count, seed, families or None)]
    counts = _changes(results)
    for name, changed in counts.most_common():
        print(f"{changed:6} {name}")
    print(
        f"{len(+counts)} of {len(counts)} transformers changed a graph; {results.count(None)} of {count} did not load"
    )


if __name__ == "__main__":
    main()
