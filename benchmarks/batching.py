"""What clang's batches and IREE's in-process checks save, in CPU time within one run.

Usage: python benchmarks/batching.py
"""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fencepost.fuzz import targets
from fencepost.fuzz.runner.batching import observe_together
from fencepost.fuzz.runner.client import Workers
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws
from fencepost.fuzz.targets.iree import alloc


def drawn(workers: Workers, name: str) -> Iterator[Any]:
    target = targets.every()[name]
    return draws.cases(target.strategy(workers.get(target.system).facts, {}))


def cost(workers: Workers, work: Callable[[], object]) -> float:
    before = workers.cpu_seconds()
    work()
    return workers.cpu_seconds() - before


def judge(workers: Workers, name: str, cases: list[Any], group: int) -> None:
    target = targets.every()[name]
    for start in range(0, len(cases), group):
        part = cases[start : start + group]
        for pair in zip(part, observe_together(workers.get(target.system), [*map(target.render, part)]), strict=True):
            target.judge(*pair)


def main(workers: Workers) -> None:
    name = "clang-bitfields"
    native = list(itertools.islice((each for each in drawn(workers, name) if each.native), 60))
    alone, together = (cost(workers, lambda n=n: judge(workers, name, native, n)) for n in (1, len(native)))
    print(
        f"{name}: {1000 * alone / 60:.0f} ms alone, {1000 * together / 60:.0f} ms in a batch: {alone / together:.1f}x"
    )

    worker, requests = workers.get(targets.every()[name].system), map(targets.every()[name].render, native)
    requests = [replace(each, builds=each.builds[2:]) for each in requests]
    alone, together = (
        cost(workers, lambda: [*map(worker.observe, requests)]),
        cost(workers, lambda: observe_together(worker, requests)),
    )
    print(f"{name}, compiled and run natively, without its IR: {alone / together:.1f}x")

    cases, tool = drawn(workers, "iree-alloc"), Path(sys.executable).with_name("iree-opt")
    ours = cost(workers, lambda: judge(workers, "iree-alloc", list(itertools.islice(cases, 1000)), 50)) / 1000

    def with_the_tool() -> None:
        for case in itertools.islice(cases, 20):
            pipeline = f"--pass-pipeline=builtin.module(func.func({alloc.PASSES[case.backend]}))"
            subprocess.run([tool, pipeline], input=alloc.mlir(case), text=True, capture_output=True)

    theirs = cost(workers, with_the_tool) / 20
    print(f"iree-alloc: {1000 * ours:.1f} ms a case, {1000 * theirs:.0f} ms with iree-opt: {theirs / ours:.0f}x")

    name = "iree-bounds"
    programs = list(itertools.islice(drawn(workers, name), 120))
    alone, together = (cost(workers, lambda n=n: judge(workers, name, programs, n)) for n in (1, 60))
    print(f"{name}: {alone / 120:.2f} s alone, {together / 120:.2f} s in shared modules: {alone / together:.1f}x")


if __name__ == "__main__":
    with Workers(Environment()) as started:
        main(started)
