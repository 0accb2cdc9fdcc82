"""The cases of `torch-compile` that have no exact oracle. The worker holds them against eager PyTorch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....oracles.expectation import Returns
from ....oracles.tensor import Case, Input, Tensor, evaluate
from ....oracles.tensor.torch.outlines import COMPOSED, coarsest, hazard
from ....strategies.tensors import scattered
from ...clues import template_of
from ...observation import Outcome
from ...verdicts import Failure, Kind, Place, Stage, Verdict, judge_outcome
from ...worker.calls.torch_errors import split_error
from ...worker.calls.torch_types import COMPILE_STEP, CallReport, EagerOracle, MachineReport
from ..tensor.editing import changed, tidy
from ..tensor.judging import counted
from ..tensor.options import with_options

EXCUSED = Verdict("inconclusive", "a difference that rounding may explain")
_STAND_INS = np.array([1, 2, 0, 3, 5, 4, 7])


def oracle(case: Case) -> EagerOracle:
    return EagerOracle(backward=case.options.get("backward") == "yes", coarsest=coarsest(case.program))


def fault(case: Case) -> str | None:
    evaluations = [evaluate(case.program, feed, COMPOSED) for feed in case.feeds]
    if not all(isinstance(evaluation.expectation, Returns) for evaluation in evaluations):
        return "its operators do not fit each other"
    dtypes = {name: np.asarray(value).dtype.name for name, value in evaluations[0].values.items()}
    problem = hazard(case.program.nodes, dtypes)
    return problem and f"it has {problem}"


def judge(case: Case, input_set: int, outcome: Outcome) -> Verdict:
    outputs = case.program.outputs
    report = CallReport()
    if isinstance(outcome.value, dict):
        stopped = MachineReport(**outcome.value)
        if "unknown" in stopped:
            return Verdict("inconclusive", stopped["unknown"][:100])
        report = CallReport(description=stopped.get("fault", ""))
    elif outcome.status == "returned":
        report = CallReport(**outcome.value[0])
        if report.get("aspect") == "excused":
            return EXCUSED

    def fail(kind: Kind, observed: str) -> Failure:
        error_class, text = split_error(outcome.message)
        output = report.get("output", len(outputs))
        return Failure(
            kind=kind,
            subject=tuple(sorted({node.op for node in case.program.nodes})),
            rule=None,
            features=frozenset(),
            expected="what eager PyTorch gives: the results, then the inputs afterwards, then any gradients",
            observed=observed,
            outcome=outcome,
            input_set=input_set,
            detail=(template_of(text) or error_class.lower()) if kind == "rejected-valid" else "",
            stage=Stage.COMPILE if outcome.step == COMPILE_STEP else Stage.RUN,
            place=Place(name=outputs[output]) if output < len(outputs) else None,
        )

    verdict = judge_outcome(Returns(()), outcome, compare=lambda *_: report.get("description"), fail=fail)
    return replace(verdict, counts=counted(verdict, "consistency"))


def simpler(case: Case) -> Iterator[Case]:
    """Plainer settings; the program cut short; and an input in the place of a node's result."""
    yield with_options(case, backward="no")
    yield with_options(case, layout="contiguous")
    program = case.program
    for node in program.nodes[:-1]:
        yield tidy(changed(case, outputs=node.outputs))
    evaluations = [evaluate(program, feed, COMPOSED).values for feed in case.feeds]
    for node in reversed(program.nodes[:-1]):
        (name,) = node.outputs
        if name in program.outputs or node.op == "size":
            continue
        outlines = [np.asarray(values[name]) for values in evaluations]
        tensors = [Tensor(scattered(0, x.shape, _STAND_INS), x.dtype.name) for x in outlines]
        inputs = (*program.inputs, Input(name, tensors[0].dtype, None))
        fed = changed(case, inputs=inputs, nodes=tuple(other for other in program.nodes if other is not node))
        yield tidy(replace(fed, feeds=tuple({**feed, name: x} for feed, x in zip(case.feeds, tensors, strict=True))))
