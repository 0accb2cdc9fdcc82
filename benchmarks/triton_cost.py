"""What a whole Triton case costs, as a multiple of the bare compilation of its kernel to PTX.

Both are CPU time, over the same kernels in one run. Usage: python benchmarks/triton_cost.py [CASES]
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Workers
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws
from fencepost.oracles.kernel import KernelCase
from fencepost.strategies.kernels import kernel_cases, mask_kernel_cases


def measure(name: str, cases: Iterator[KernelCase], count: int) -> None:
    target = targets.every()[name]
    with Workers(Environment()) as workers:
        worker = workers.get(target.system)
        whole = bare = 0.0
        done = -1  # The first case warms the worker up.
        while done < count:
            start = workers.cpu_seconds()
            case = next(cases)
            if len(case.launches) < 8:
                continue
            request = target.render(case)
            target.judge(case, worker.observe(request))
            judged, before = workers.cpu_seconds(), worker.server.cpu_seconds()
            worker.observe(replace(request, inputs=[]))
            if done >= 0:
                whole += judged - start
                bare += worker.server.cpu_seconds() - before
            done += 1
    print(f"{name}: {1000 * whole / count:.0f} ms a case, {1000 * bare / count:.0f} ms to compile: {whole / bare:.2f}x")


if __name__ == "__main__":
    cases = int(sys.argv[1]) if sys.argv[1:] else 100
    measure("triton-masks", draws.cases(mask_kernel_cases()), cases)
    measure("triton-kernels", draws.cases(kernel_cases()), cases)
