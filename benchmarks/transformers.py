"""Which of ONNX Runtime's graph transformers change a graph drawn from `composed_cases`.

A session logs `GraphTransformer NAME modified: 0` or `1` for each. A rewrite rule has no such line, so it counts where
the optimized graph has other operators without it.
"""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
import onnx
import onnx.parser

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from fencepost.oracles.tensor import Case
from fencepost.oracles.tensor.onnx.text import render
from fencepost.strategies.chooser import GENERATORS, Chooser
from fencepost.strategies.onnx.composed import FAMILIES, composed_cases

_LOGGED = re.compile(r"GraphTransformer (\S+) modified: ([01])")


class Load(NamedTuple):
    transformers: dict[str, bool]  # whether each changed the graph
    rules: dict[str, bool]


def _optimized(case: Case, folder: Path, disabled: Sequence[str] = ()) -> Counter[str]:
    """The operators that are left."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level = 4 if disabled else 0
    options.intra_op_num_threads = 1
    options.optimized_model_filepath = str(folder / "model.onnx")
    for entry in case.options.get("config", "").split():
        options.add_session_config_entry(*entry.split("="))
    model = onnx.parser.parse_model(render(case.program)).SerializeToString()
    ort.InferenceSession(model, options, ["CPUExecutionProvider"], disabled_optimizers=disabled, enable_fallback=False)
    return Counter(node.op_type for node in onnx.load(folder / "model.onnx").graph.node)


def _load(case: Case, passes: Sequence[str]) -> Load | None:
    """Runs in a process of its own, whose standard error it takes over. None if the model is refused."""
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
        os.dup2(log.fileno(), 2)
        try:
            operators = _optimized(case, Path(name))
            lines = _LOGGED.findall(Path(log.name).read_text(errors="replace"))
            transformers = {transformer: (transformer, "1") in lines for transformer, _ in lines}
            rules = [rule for rule in passes if rule not in transformers]
            return Load(transformers, {rule: _optimized(case, Path(name), [rule]) != operators for rule in rules})
        except Exception:  # ONNX Runtime's exceptions have no common base of their own.
            return None


def loads(cases: Sequence[Case], passes: Sequence[str] = ()) -> Iterator[Load | None]:
    """For each case, what changed it. The rewrite rules among `passes` are tried too, at a session each."""
    remaining = list(reversed(cases))
    while remaining:
        with ProcessPoolExecutor(1) as pool:
            try:
                while remaining:
                    yield pool.submit(_load, remaining.pop(), passes).result()
            except BrokenProcessPool:
                yield None


def drawn(count: int, seed: int, families: Sequence[str] | None) -> list[Case]:
    generate, choose = GENERATORS[composed_cases(families=families)], Chooser(Random(seed).randrange)
    return [generate(choose) for _ in range(count)]


def _changes(results: Sequence[Load | None]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for load in filter(None, results):
        counts.update({name: int(changed) for name, changed in (load.transformers | load.rules).items()})
    return counts


@click.command(help=__doc__)
@click.argument("count", type=click.IntRange(1), default=2000)
@click.argument("families", nargs=-1, type=click.Choice(list(FAMILIES)), metavar="[FAMILY]...")
@click.option("--each", is_flag=True, help="Draw COUNT cases of each family, and count the passes that it aims at.")
@click.option("--seed", default=1, show_default=True)
def main(count: int, families: tuple[str, ...], each: bool, seed: int) -> None:
    if each:
        for name in families or FAMILIES:
            passes = FAMILIES[name].passes
            results = list(loads(drawn(count, seed, [name]), passes))
            counts = _changes(results)
            print(f"{name}: not loaded {results.count(None)}", *(f"{aim} {counts[aim]}" for aim in passes), sep=", ")
        return
    results = list(loads(drawn(count, seed, families or None)))
    counts = _changes(results)
    for name, changed in counts.most_common():
        print(f"{changed:6} {name}")
    print(
        f"{len(+counts)} of {len(counts)} transformers changed a graph; {results.count(None)} of {count} did not load"
    )


if __name__ == "__main__":
    main()
