"""How many of each declaration's calls ONNX Runtime runs, and why it refuses the others.

With no names it tries every operator of the build, and lists only those that fall short. Use it to write a declaration.
"""

import itertools
import os
from collections import Counter
from typing import Any

import click

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from fencepost.fuzz.config import options
from fencepost.fuzz.runner.client import Worker, Workers
from fencepost.fuzz.search import draws
from fencepost.fuzz.targets.ort.calls import CALLS, overloads
from fencepost.fuzz.targets.ort.errors import error_template, own_words
from fencepost.oracles.tensor import Case
from fencepost.oracles.tensor.onnx import text
from fencepost.strategies.onnx.calls import DECLARATIONS, call_cases
from fencepost.strategies.onnx.draft import GENERATORS

RAN = "ran"


def attempt(case: Case, worker: Worker) -> tuple[str, str]:
    """What became of it, in a few words and in full."""
    observation = worker.observe(CALLS.render(case))
    (verdict,) = CALLS.judge(case, observation)
    outcome = observation[0].runs[0]
    if failure := verdict.failure:
        return f"finding: {failure.kind} {failure.rule or failure.detail}", f"{failure.expected}; {failure.observed}"
    if outcome.status == "returned":
        return RAN, ""
    return f"{outcome.status}: {error_template(outcome.message)}", own_words(outcome.message)


def origin(name: str) -> str:
    if name in DECLARATIONS:
        return "declared"
    return "generated" if name in GENERATORS else "undeclared"


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--cases", default=40, show_default=True, help="Calls of each operator.")
@click.option("--with", "requirements", multiple=True, help="A requirement, such as onnxruntime==1.26.0.")
@click.option("--show", is_flag=True, help="Print a model for each kind of refusal.")
def main(names: tuple[str, ...], cases: int, requirements: tuple[str, ...], show: bool) -> None:
    with Workers(options.environment(requirements=requirements, timeout="5s")) as workers:
        worker = workers.get(CALLS.system)
        every = overloads(worker.facts)
        if unknown := set(names) - every.keys():
            raise click.UsageError(f"this build has no operator {min(unknown)}")
        running: Counter[str] = Counter()
        for name in names or every:
            counts: Counter[str] = Counter()
            examples: dict[str, Any] = {}
            for case in itertools.islice(draws.cases(call_cases({name: every[name]}, changed=False)), cases):
                label, words = attempt(case, worker)
                counts[label] += 1
                examples.setdefault(label, (words, case))
            ran = counts.pop(RAN, 0)
            running[origin(name)] += ran > 0
            if names or (ran < 0.8 * cases and origin(name) != "generated"):
                print(f"{name} ({origin(name)}): {ran} of {cases} ran")
                for label, count in counts.most_common(4):
                    words, case = examples[label]
                    print(f"  {count} {label.partition(':')[0]}, opset {case.program.opset}: {words[:300]}")
                    if show:
                        print(text.render(case.program)[:1500], case.feeds[0], sep="\n")
        print(f"Operators of which a call ran, of {len(names or every)}: {dict(running)}")


if __name__ == "__main__":
    main()
