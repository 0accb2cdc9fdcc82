"""The programs of `torch-compile` that eager PyTorch judges."""

import itertools
import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from fencepost.fuzz import targets
from fencepost.fuzz.runner.client import Worker
from fencepost.fuzz.runner.environment import Environment
from fencepost.fuzz.search import draws
from fencepost.fuzz.target import Reproduction
from fencepost.fuzz.triage.shrinking import Shrinker
from fencepost.oracles.expectation import Returns
from fencepost.oracles.tensor import Node, evaluate
from fencepost.oracles.tensor.torch import TORCH as EXACT
from fencepost.oracles.tensor.torch.outlines import COMPOSED, OUTLINES
from fencepost.strategies.torch import compile_cases, composed_cases
from fencepost.strategies.torch.programs import OPERATORS
from helpers import TORCH, floats, one_node, python_with

COMPILE, OPS = targets.every()["torch-compile"], targets.every()["torch-ops"]


@pytest.fixture(scope="module")
def worker():
    with Worker(COMPILE.system, Environment(python_with(TORCH), timeout=180)) as started:
        yield started


def chain(*steps, outputs=None, **options):
    """Each step is an operator, its operands and its attributes. Their results are v0, v1 and so on."""
    case = one_node("plus", floats(3, 17), floats(3, 17))
    nodes = tuple(
        Node(op, inputs, (f"v{number}",), attributes) for number, (op, inputs, attributes) in enumerate(steps)
    )
    program = replace(case.program, nodes=nodes, outputs=outputs or nodes[-1].outputs)
    return replace(case, program=program, options={"oracle": "eager", "backend": "cpp", **options})


def test_no_outline_takes_the_name_of_an_exact_operator():
    assert OUTLINES.keys().isdisjoint(EXACT.operators)


@pytest.mark.slow
def test_every_drawn_program_is_a_case():
    facts = {"backends": ["cpp", "triton"], "vector_widths": [256, 512]}
    cases = list(itertools.islice(draws.cases(COMPILE.strategy(facts, {})), 250))
    assert [problem for case in cases if (problem := COMPILE.fault(case))] == []
    assert all(COMPILE.decode(json.loads(json.dumps(COMPILE.encode(case)))) == case for case in cases[:15])
    assert {case.options.get("vector_bits") for case in cases} == {None, "256", "512"}


@pytest.mark.slow
def test_every_exact_operator_that_is_listed_is_drawn():
    cases = itertools.islice(draws.cases(compile_cases()), 400)
    assert {node.op for case in cases for node in case.program.nodes} == set(OPERATORS)


@pytest.mark.slow
def test_each_outline_has_the_shape_that_pytorch_gives(worker):
    agreed = set()
    for op in OUTLINES:
        cases = (case for case in draws.cases(composed_cases([op])) if op in {node.op for node in case.program.nodes})
        for case in itertools.islice(cases, 20):
            node = next(node for node in case.program.nodes if node.op == op)
            nodes = case.program.nodes[: case.program.nodes.index(node) + 1]
            program = replace(case.program, nodes=nodes, outputs=node.outputs)
            request = OPS.render(replace(case, program=program, feeds=case.feeds[:1], options={}))
            source = request.program.replace(f"return [{node.outputs[0]}]", f"return [{node.outputs[0]}.double()]")
            outcome = worker.observe(replace(request, program=source))[0].runs[0]
            expected = evaluate(program, case.feeds[0], COMPOSED).expectation
            assert isinstance(expected, Returns)
            if outcome.status == "returned" and not any(other.op in UNBACKED for other in nodes[:-1]):
                assert op in UNBACKED or outcome.value[0].shape == expected.values[0].shape, op
                agreed.add(op)
                break
    assert agreed == OUTLINES.keys()


UNBACKED = {"masked_select", "nonzero", "unique", "counted", "repeated"}


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([("sin", ("x0",), {}), ("floor", ("v0",), {})], "floor of a rounded value"),
        ([("to_float16", ("x0",), {}), ("lt", ("v0", "x1"), {})], "lt of a rounded value"),
        ([("sin", ("x0",), {}), ("add_", ("x1", "v0"), {}), ("sign", ("x1",), {})], "sign of a rounded value"),
        (
            [("unfold", ("x0",), {"dim": 1, "size": 2, "step": 1}), ("add_", ("v0", "v0"), {})],
            "may or may not be shared",
        ),
        ([("flatten", ("x0",), {}), ("add_", ("x0", "x1"), {})], "may or may not be shared"),
        ([("total", ("x0",), {"dim": 1}), ("plus", ("v0", "x1"), {})], "do not fit"),
    ],
)
def test_a_program_with_no_one_result_is_no_case(steps, problem):
    assert problem in COMPILE.fault(chain(*steps))


MUTATING = chain(
    ("halve", ("x0",), {}),
    ("transpose", ("v0",), {"a": 0, "b": 1}),
    ("add_", ("v1", "v1"), {}),
    ("mul_", ("x1", "v0"), {}),
    outputs=("v0", "v2", "v3"),
    layout="transposed",
)
TRAINING = chain(("softmax", ("x0",), {"dim": 1}), ("times", ("v0", "x1"), {}), backward="yes", shapes="static")
UNSIZED = chain(("masked_select", ("x0",), {}), ("neg", ("v0",), {}))


@pytest.mark.slow
@pytest.mark.parametrize("case", [MUTATING, TRAINING, UNSIZED], ids=["mutation", "backward", "unbacked"])
def test_compiled_and_eager_agree(worker, case):
    if problem := COMPILE.lacks(worker.facts, case.options):
        pytest.skip(problem)
    assert COMPILE.fault(case) is None
    assert [verdict.result for verdict in COMPILE.judge(case, worker.observe(COMPILE.render(case)))] == ["pass"]


@pytest.mark.slow
def test_a_backward_pass_may_be_the_first_thing_that_a_forked_worker_runs(worker):
    """Autograd's threads then start together, and would race to replace the thread pool of the parent."""
    case = replace(TRAINING, options={**TRAINING.options, "backend": "aot_eager"})
    for _ in range(5):
        worker.refresh()
        assert [verdict.result for verdict in COMPILE.judge(case, worker.observe(COMPILE.render(case)))] == ["pass"]


@pytest.mark.slow
def test_a_planted_miscompilation_is_shrunk_named_and_reproduced(worker, tmp_path):
    if problem := COMPILE.lacks(worker.facts, {"backend": "cpp"}):
        pytest.skip(problem)
    plant = 'for file; do case "$file" in *.cpp) sed -i "s/\\.cos()/.sin()/; s/std::cos/std::sin/" "$file";; esac; done'
    (tmp_path / "g++").write_text(f'#!/bin/sh\n{plant}\nexec {shutil.which("g++")} "$@"\n')
    (tmp_path / "g++").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    case = chain(("plus", ("x0", "x1"), {}), ("cos", ("v0",), {}), ("neg", ("v1",), {}), backward="yes")
    with Worker(COMPILE.system, replace(worker.environment, variables=variables)) as faulty:
        (verdict,) = COMPILE.judge(case, faulty.observe(COMPILE.render(case)))
        shrinker = Shrinker(COMPILE, faulty, case, verdict.failure, lambda: False)
        shrinker.by_structure()
        assert shrinker.signature().id == "torch-inductor-cos-wrong-result"
        what = Reproduction("", shrinker.failure, 180, 1 << 32)
        (tmp_path / "repro.py").write_bytes(COMPILE.reproducer(shrinker.case, what)["repro.py"])
        for environment, status in ((faulty.environment, 1), (worker.environment, 0)):
            command = [environment.python, tmp_path / "repro.py"]
            assert subprocess.run(command, env=environment.process_variables(COMPILE.system)).returncode == status
