"""How many input sets `torch-compile` judges for each compilation, and where its CPU time goes.

Usage: python benchmarks/torch_compile.py PYTHON [CASES]

The worker's time includes that of the PTX machine, so each program is run a second time, already compiled, and that
time is counted as ours.
"""

import itertools
import sys
from dataclasses import replace

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Workers
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws


def main(python: str, count: str = "10") -> None:
    target, judged, graphs, rerun = targets.every()["torch-compile"], 0, 0, 0.0
    with Workers(Environment(python)) as workers:
        worker = workers.get(target.system)
        start, inside = workers.cpu_seconds(), -worker.server.cpu_seconds()
        for case in itertools.islice(draws.cases(target.strategy(worker.facts, {})), int(count)):
            request = target.render(case)
            timed = [{**each, "timed": True} for each in request.builds]
            (build,) = worker.observe(replace(request, inputs=[*request.inputs] * 2, builds=timed))
            answers = [each.value for each in build.runs if each.status == "returned"]
            first = [
                replace(each, value=each.value["result"]) if each.value else each
                for each in build.runs[: len(case.feeds)]
            ]
            judged += sum(
                x.result in ("pass", "finding") for x in target.judge(case, (replace(build, runs=tuple(first)),))
            )
            graphs += max((each["graphs"] for each in answers), default=1)
            rerun += sum(each.value["seconds"] for each in build.runs[len(case.feeds) :] if each.value)
        share = (inside + worker.server.cpu_seconds() - 2 * rerun) / (workers.cpu_seconds() - start - rerun)
    print(
        f"{judged / graphs:.0f} input sets for each compilation; {share:.0%} of the CPU time inside PyTorch and Triton"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
