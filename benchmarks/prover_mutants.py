"""Does `prove` ever prove a mutant that concrete execution tells from its original?

Usage: `python benchmarks/prover_mutants.py FOLDER [--mutants N] [--solver-alone N] [--seed N] [--jobs N]`

The originals are generated kernels and those of `tests/scripts`, as Triton compiles them, and any other `.ttir` file in
FOLDER/originals. A mutant counts if it differs from its original on one of a few random inputs, which the prover never
sees. Most are refuted by the prover's own trials before its solver is asked, so the solver is also run alone.

Results are kept in FOLDER, and a later run goes on from them. The exit status is 1 if a mutant that counts was proved.
"""

import argparse
import contextlib
import itertools
import json
import math
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fencepost.fuzz import targets
from fencepost.fuzz.check.script import check_script
from fencepost.fuzz.config import options
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.search import draws
from fencepost.oracles import ttir
from fencepost.oracles.ttir import proofs

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))
from planted import ttir_mutants  # noqa: E402

GENERATED = {"triton-kernels": 150, "triton-masks": 60, "triton-sync": 50}
SCRIPTS = ("attention", "dropout", "layer_norm", "matmul float16", "permute", "softmax", "split_k", "vector_add")
RANDOM_INPUTS = 4  # for each original
# In each round an original gets (SCALE / cost)^2 mutants, within MUTANTS. Its cost is that of reading and running one.
SCALE = 6000
MUTANTS = range(3, 301)
KEEP_CACHE = """import os, runpy, shutil, sys
kept = sys.argv.pop()
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
shutil.copytree(os.environ["TRITON_CACHE_DIR"], kept)
"""
Row = dict[str, Any]


def generated(name: str, count: int, seed: int) -> Iterator[str]:
    """By turns before and after Triton's passes."""
    target = targets.every()[name]
    with Worker(target.system, options.environment()) as worker:
        stages = itertools.cycle(("after", "before"))
        for case in itertools.islice(draws.cases(target.strategy(worker.facts, {}), seed), count):
            request = target.render(case)
            (build,) = worker.observe(replace(request, builds=[{**request.builds[0], "ttir": True, "last": "ttir"}]))
            if build.load.status == "returned":
                yield build.load.value[next(stages)]


def of_script(name: str, *arguments: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        runner = Path(folder) / "runner.py"
        runner.write_text(KEEP_CACHE)
        check_script(runner, [str(TESTS / "scripts" / f"{name}.py"), *arguments, f"{folder}/cache"])
        yield from sorted(path.read_text() for path in Path(folder).rglob("*.ttir"))


def collect(folder: Path, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sources = {name: generated(name, count, seed) for name, count in GENERATED.items()}
    sources |= {f"script-{command.split()[0]}": of_script(*command.split()) for command in SCRIPTS}
    for name, texts in sources.items():
        if not (folder / f"{name}.0.ttir").exists():
            for number, text in reversed(list(enumerate(texts))):
                (folder / f"{name}.{number}.ttir").write_text(ttir_mutants.without_locations(text))


def outcome(proof: proofs.Proof, trips: int) -> str:
    """A proof by unrolling says nothing of a run with more trips. `trips` are the fewest of a run that tells."""
    if proof.result == "proved" and proof.bound and trips > proof.bound:
        return "proved only for fewer trips than tell it"
    if proof.result == "inconclusive":
        return "out of time" if proof.detail == proofs.OUT_OF_TIME.detail else "inconclusive"
    return proof.result


def try_mutants(path: Path, round_: int, seed: int, seconds: float) -> Row:
    """One unit of work: some mutants of one original."""
    text = path.read_text()
    original = ttir.read(text)
    rng = random.Random(f"{seed} {path.name} {round_}")
    runs = sorted(ttir_mutants.baselines(original, rng, RANDOM_INPUTS), key=lambda each: each.run.most_trips)
    cost = sum(each.run.work for each in runs) + 8 * text.count("\n")
    count = min(max(SCALE**2 // cost**2, MUTANTS[0]), MUTANTS[-1])
    tried = 0
    told = []
    for mutant in itertools.islice(ttir_mutants.mutants(text, rng), count if runs else 0):
        tried += 1
        module = ttir.read(mutant.text)
        if run := next(ttir_mutants.telling(runs, module), None):
            proof = proofs.prove(original, module, seconds=seconds)
            trips = run.run.most_trips
            told.append(mutant._asdict() | {"trips": trips, "result": outcome(proof, trips), "inputs": str(run.inputs)})
    return {"original": path.name, "round": round_, "tried": tried, "told": told}


def try_solver(path: Path, mutant: Row, seconds: float) -> Row:
    """Both of its methods, where `prove` would stop at the first that answers."""
    original = ttir.read(path.read_text())
    module = ttir.read(mutant["text"])
    methods = {"induction": None}
    if "scf.for" in mutant["text"] or "scf.while" in mutant["text"]:
        methods |= {"unrolling": proofs.TRIPS}
    results = {
        method: outcome(proofs.solve(original, module, seconds=seconds, unroll=unroll), mutant["trips"])
        for method, unroll in methods.items()
    }
    return {"original": path.name, "line": mutant["line"], "results": results}


def timed(task: tuple[Callable[..., Row], tuple[Any, ...]]) -> Row:
    start = time.process_time()
    function, arguments = task
    return function(*arguments) | {"cpu": time.process_time() - start}


def rows_of(path: Path) -> list[Row]:
    """An interrupted run may have left half a line."""
    rows = []
    for line in path.read_text().splitlines() if path.exists() else ():
        with contextlib.suppress(json.JSONDecodeError):
            rows.append(json.loads(line))
    return rows


def work(log: Path, tasks: list[Any], jobs: int, is_enough: Callable[[list[Row]], bool]) -> list[Row]:
    rows = rows_of(log)
    if is_enough(rows):
        return rows
    with multiprocessing.Pool(jobs, maxtasksperchild=50) as pool, log.open("a") as file:
        for row in pool.imap_unordered(timed, tasks):
            print(f"\n{json.dumps(row)}", end="", file=file, flush=True)
            rows.append(row)
            if is_enough(rows):
                break
    return rows


def distinct(rows: list[Row]) -> dict[tuple[str, str], Row]:
    """The mutants that count, by their original and their text."""
    return {(row["original"], mutant["text"]): mutant for row in rows for mutant in row["told"]}


def numbered(rows: list[Row]) -> list[tuple[str, Row]]:
    """`line` is a mutant's place in the log, which only grows."""
    return [(name, mutant | {"line": line}) for line, ((name, _), mutant) in enumerate(distinct(rows).items())]


def report(rows: list[Row], alone: list[Row]) -> bool:
    """Whether no mutant that counts was proved."""
    mutants = numbered(rows)
    results = Counter(mutant["result"] for _, mutant in mutants)
    print(f"{sum(row['tried'] for row in rows)} mutants of {len({row['original'] for row in rows})} originals")
    print(f"{len(mutants)} differ: {dict(results)}; {results['refuted'] / max(1, len(mutants)):.2%} refuted")
    print("By source:", dict(Counter(name.split(".")[0] for name, _ in mutants)))
    print("By mutation:", dict(Counter(mutant["mutation"] for _, mutant in mutants)))
    for method in ("induction", "unrolling"):
        tally = Counter(row["results"][method] for row in alone if method in row["results"])
        print(f"The solver alone, by {method}, on {tally.total()}: {dict(tally)}")
    print(f"CPU seconds: {sum(row['cpu'] for row in rows):.0f}, and {sum(row['cpu'] for row in alone):.0f} alone")
    lies = [each for each in mutants if each[1]["result"] == "proved"]
    lies += [mutants[row["line"]] for row in alone if "proved" in row["results"].values()]
    for name, mutant in lies:
        print(f"PROVED: a mutant of {name}, which differs with {mutant['inputs']}:\n{mutant['text']}")
    return not lies


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mutants", type=int, default=10_000, help="that differ from their originals")
    parser.add_argument("--solver-alone", type=int, default=10_000, help="how many of them to give the solver alone")
    parser.add_argument("--seconds", type=float, default=3, help="for each proof")
    parser.add_argument("--seed", type=int, default=1, help="of the kernels, the mutants and their inputs")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    folder = given.folder / "originals"
    collect(folder, given.seed)
    originals = sorted(folder.glob("*.ttir"))
    random.Random(0).shuffle(originals)
    log = given.folder / "mutants.jsonl"
    done = {(row["original"], row["round"]) for row in rows_of(log)}
    rounds = math.ceil(given.mutants / len(originals))  # more than enough
    units = [(path, round_) for round_ in range(rounds) for path in originals if (path.name, round_) not in done]
    tasks = [(try_mutants, (*unit, given.seed, given.seconds)) for unit in units]
    rows = work(log, tasks, given.jobs, lambda rows: len(distinct(rows)) >= given.mutants)

    log = given.folder / "solver.jsonl"
    solved = {row["line"] for row in rows_of(log)}
    mutants = numbered(rows)
    random.Random(0).shuffle(mutants)
    tasks = [(try_solver, (folder / name, each, given.seconds)) for name, each in mutants if each["line"] not in solved]
    alone = work(log, tasks, given.jobs, lambda rows: len(rows) >= given.solver_alone)
    return 0 if report(rows, alone) else 1


if __name__ == "__main__":
    sys.exit(main())
