"""Does the PTX machine do what a GPU does? Each kernel is compiled once, for the GPU, and its PTX runs on both.

Every byte that the kernel language defines is compared, whether or not the compiler got the kernel right. The corpus's
miscompiled kernels come first. Usage: python benchmarks/gpu_agreement.py [CASES [JOBS]]
"""

import itertools
import math
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fencepost.fuzz import targets
from fencepost.fuzz.findings import corpus
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws
from fencepost.fuzz.targets.triton import builds, judging, machines
from fencepost.oracles import ptx
from fencepost.oracles.kernel import KernelCase
from fencepost.oracles.kernel.operations import Array

KERNELS, MASKS = (targets.every()[name] for name in ("triton-kernels", "triton-masks"))


def _bits(array: Array) -> Array:
    """Floats as integers, with one pattern for every NaN, which a miscompiled kernel may give."""
    return np.where(np.isnan(array), -1, array.view(f"i{array.itemsize}")) if array.dtype.kind == "f" else array


def compared(worker: Worker, case: KernelCase) -> Iterator[str]:
    """What happened in each defined launch."""
    if not builds.suits_any_device(case):
        return
    case = replace(case, device="cuda", prove=False)
    build = worker.observe(KERNELS.render(case))[0]
    if build.load.status != "returned":
        return
    compiled = build.load.value
    for launch, outcome in zip(case.launches, build.runs, strict=True):
        if isinstance(expected := builds.effects(case.kernel, launch), str):
            continue
        given = builds.launch_of(case.kernel, launch, expected)
        device = outcome.message or ("a canary is overwritten" if outcome.value["damaged"] else "")
        try:
            limit = judging.step_limit(machines.parsed(compiled).length, math.prod(launch.grid), expected)
            machines.launch(compiled, **given, max_steps=limit)
        except ptx.Unknown:
            yield "the machine does not know an instruction"
            continue
        except ptx.Fault as fault:
            yield f"the machine reports {fault.kind}; on the GPU {device or 'nothing shows'}"
            continue
        results = {name: given["arguments"][name] for name in expected.before}
        on_machine = replace(expected, after={name: _bits(each) for name, each in results.items()})
        if differs := device or judging.difference(
            on_machine, {k: _bits(v) for k, v in outcome.value["buffers"].items()}
        ):
            print(f"DISAGREE {differs}\n{builds.program(case.kernel)['source']}{launch}", file=sys.stderr)
            yield "DISAGREE"
        else:
            yield "agree, on a miscompiled result" if judging.difference(expected, given["arguments"]) else "agree"


def shard(number: int, count: int) -> Counter[str]:
    found = Counter[str]()
    with Worker(KERNELS.system, Environment()) as worker:
        if worker.facts["no_gpu"]:
            raise RuntimeError(f"there is no CUDA device: {worker.facts['no_gpu']}")
        stored = [each for each in corpus.overlay(()).values() if each.target in (KERNELS.name, MASKS.name)]
        kernels, masks = (
            draws.cases(each.strategy(worker.facts, {"device": "cuda"}), number) for each in (KERNELS, MASKS)
        )
        drawn = (*itertools.islice(kernels, count - count // 4), *itertools.islice(masks, count // 4))
        for case in (*(KERNELS.decode(each.case) for each in stored if number == 0), *drawn):
            found.update(["kernels", *compared(worker, case)])
    return found


if __name__ == "__main__":
    cases, jobs = (int(each) for each in [*sys.argv[1:], *("200", "1")[len(sys.argv) - 1 :]])
    with multiprocessing.get_context("fork").Pool(jobs) as pool:
        total = sum(pool.starmap(shard, [(number, cases // jobs) for number in range(jobs)]), Counter[str]())
    for what, count in total.most_common():
        print(f"{count:8,}  {what}")
    sys.exit(bool(total["DISAGREE"]))
