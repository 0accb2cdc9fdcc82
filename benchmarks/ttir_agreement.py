"""Do the TTIR reader, interpreter and prover agree with execution?

Usage: `python benchmarks/ttir_agreement.py TARGET CASES [REQUIREMENT]`

For each generated kernel, the TTIR before and after Triton's passes is read, run on two launches and compared with the
kernel language's meaning, and the passes are proved. A proof is contradicted if the TTIR after them runs wrongly.
"""

import sys
import zlib
from collections import Counter
from dataclasses import replace

import numpy as np

from fencepost.fuzz import targets
from fencepost.fuzz.config import options
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.search import draws
from fencepost.fuzz.targets.triton import builds, judging
from fencepost.oracles import ttir
from fencepost.oracles.kernel import Effects, KernelCase, Launch, source
from fencepost.oracles.kernel.dtypes import holds_floats
from fencepost.oracles.ttir.proofs import prove


def runs_right(module: ttir.Module, case: KernelCase, launch: Launch, expected: Effects) -> bool:
    given = builds.launch_of(case.kernel, launch, expected)["arguments"]
    arguments = [ttir.Pointer(name) if name in expected.before else value for name, value in given.items()]
    try:
        run = ttir.execute(module, module.kernel(), launch.grid, arguments, expected.before)
    except ttir.Undefined:
        return False
    # Where the language leaves an element undefined, anything is right.
    results = {each.name: each.ends[0, : each.size].view(expected.before[each.name].dtype) for each in run.buffers}
    for name, after in expected.after.items():
        results[name] = np.where(expected.undefined[name], results[name], after)
    exact = {name: each for name, each in results.items() if not holds_floats(each.dtype)}
    low = {}  # An integer that is made from a float's interval has two ends.
    for each in run.buffers:
        least, most = (each.ends[end, : each.size].view(results[each.name].dtype) for end in (0, -1))
        low[each.name] = np.where(least == most, least, results[each.name])
    strays = any(each.kind == "out-of-bounds" for each in run.faults.values())
    return not (
        strays or ttir.mismatch(run, results) or judging.difference(expected, results | {k: low[k] for k in exact})
    )


def main(name: str, count: str, *requirements: str) -> None:
    target, tally = targets.every()[name], Counter[str]()
    with Worker(target.system, options.environment(requirements=requirements)) as worker:
        cases = draws.cases(target.strategy(worker.facts, {"gpus": "80,90"}), zlib.crc32(repr(requirements).encode()))
        while tally["kernels"] < int(count):
            case = next(cases)
            request = target.render(replace(case, prove=True))
            (build,) = worker.observe(replace(request, builds=[{**request.builds[0], "last": "ttir"}]))
            if build.load.status != "returned":
                continue
            tally["kernels"] += 1
            try:
                before, after = (ttir.read(build.load.value[each]) for each in ("before", "after"))
            except ttir.Unreadable as refusal:
                tally[f"not read: {refusal.problem}"] += 1
                continue
            proof = prove(before, after, seconds=0.5)
            tally[proof.result + " by unrolling" * bool(proof.bound)] += 1
            problems = [str(proof)] * (proof.result == "refuted")
            for launch in case.launches[:2]:
                if isinstance(expected := builds.effects(case.kernel, launch), str):
                    continue
                tally["launches"] += 1
                try:
                    is_right = [runs_right(module, case, launch, expected) for module in (before, after)]
                except ttir.Unreadable as refusal:
                    tally[f"not run: {refusal.problem}"] += 1
                    continue
                if not is_right[0]:
                    tally["the front end's TTIR runs wrongly"] += 1
                    problems.append(f"BEFORE is wrong on {launch}")
                elif not is_right[1]:
                    covered = proof.result == "proved" and expected.trips <= (proof.bound or expected.trips)
                    tally["contradictions" if covered else "the passes' TTIR runs wrongly"] += 1
                    problems.append(f"AFTER is wrong on {launch}; {proof}")
            if problems:
                print(source.render(case.kernel), *problems, sep="\n", flush=True)
    print(name, worker.facts["release"], dict(tally))


if __name__ == "__main__":
    main(*sys.argv[1:])
