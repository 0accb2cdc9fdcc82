"""The model one node at a time: each runs alone, against guard pages, and its oracle judges it on the values it got.

So every bound is that of a single operator, however deep the model is.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ....oracles.expectation import Rejects, Returns
from ....oracles.tensor import Case, Evaluation, evaluate
from ....oracles.tensor.values import Inexact
from ...observation import Outcome, Request
from ...runner.client import Worker
from ...targets.ort.base import build
from ...targets.ort.dialect import DIALECT, dialect
from ...targets.tensor.judging import judge_one
from ...verdicts import Failure, Verdict, last_line
from .graph import Graph, Piece

_UNKNOWN_ROUNDINGS = 32  # The allowance of an operator that has no oracle, relative to its largest result.


@dataclass(frozen=True)
class Runner:
    graph: Graph
    worker: Worker
    options: Mapping[str, str]

    def run(self, piece: Piece | None, feed: Mapping[str, Any], level: str, without: str = "") -> Outcome:
        """A piece, or else the whole model."""
        program = {"model": self.graph.staged(piece), "guard": "end"}
        request = Request(program, [feed], [build(level, {**self.options, "without": without})])
        outcome = self.worker.observe(request)[0].runs[0]
        if outcome.adapter_raised:
            error = RuntimeError(f"in the worker: {last_line(outcome.message)}")
            error.add_note(outcome.message)
            raise error
        return outcome


class FailedNode(NamedTuple):
    position: int
    # Both None if it died, and no oracle knows its operator.
    case: Case | None
    failure: Failure | None


@dataclass
class Walk:
    values: dict[str, Any]
    failed: list[FailedNode] = field(default_factory=list)
    unjudged: set[str] = field(default_factory=set)  # operators that had no oracle
    open_values: bool = False  # the spec leaves some element open, so implementations may differ from there on
    stopped: Verdict | None = None  # why it did not reach the end; a pass if an invalid node was rightly refused


def unfinished(what: str, outcome: Outcome) -> Verdict:
    """The verdict on something that did not run to its end, where no oracle says that it should have."""
    result = "unsupported" if outcome.status == "unsupported" else "inconclusive"
    return Verdict(result, f"{what}: {last_line(outcome.message) or outcome.status}")


def evaluation_of(case: Case | None, options: Mapping[str, str]) -> Evaluation | None:
    if case is None or any(node.op not in DIALECT.operators for node in case.program.nodes):
        return None
    try:
        return evaluate(case.program, case.feeds[0], dialect(options.get("provider", "CPU")))
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):  # An attribute of the wrong kind.
        return None


def walk(
    runner: Runner, indices: Iterable[int], values: Mapping[str, Any], noise: np.random.Generator | None = None
) -> Walk:
    """With `noise`, each float result is moved up or down by as much as its rounding may have moved it."""
    walked = Walk(dict(values))
    for index in indices:
        _run_node(runner, index, walked, noise)
        if walked.stopped:
            break
    return walked


def _run_node(runner: Runner, index: int, walked: Walk, noise: np.random.Generator | None) -> None:
    node = runner.graph.nodes[index]
    where = f"{node.op_type} node {node.name or index!r}"
    piece = runner.graph.piece([index], walked.values)
    if piece is None:
        walked.stopped = Verdict("inconclusive", f"{where} reads a value that is missing, or is no tensor")
        return
    outcome = runner.run(piece, piece.feed, "off")
    case = runner.graph.as_case([index], walked.values, piece.outputs)
    evaluation = evaluation_of(case, runner.options)
    expectation = evaluation.expectation if evaluation else None
    verdict = Verdict("inconclusive", "no oracle")
    if case and evaluation:
        verdict = judge_one(case.program, evaluation, outcome, 0, 0)
    if verdict.result == "inconclusive" and node.op_type != "Constant":
        walked.unjudged.add(node.op_type)
    if verdict.failure or outcome.status == "died":
        walked.failed.append(FailedNode(index, case if evaluation else None, verdict.failure))
    if outcome.status != "returned":
        if isinstance(expectation, Rejects) and verdict.result == "pass":
            walked.stopped = Verdict("pass", f"{where} breaks the rule {expectation.rule}, and is rightly refused")
        else:
            walked.stopped = unfinished(where, outcome)
        return
    if verdict.result == "pass" and not isinstance(expectation, Returns):
        walked.open_values = True
    expected = expectation.values if isinstance(expectation, Returns) else [None] * len(piece.outputs)
    for name, value, known in zip(piece.outputs, outcome.value, expected, strict=True):
        if isinstance(known, Inexact) and np.isinf(known.slack).any():
            walked.open_values = True
        walked.values[name] = value if noise is None else _disturbed(value, known, noise)


def _disturbed(value: Any, known: object, noise: np.random.Generator) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f" or isinstance(known, np.ndarray):
        return value
    if isinstance(known, Inexact):
        amount = np.nan_to_num(known.slack, posinf=0)
    else:
        amount = _UNKNOWN_ROUNDINGS * float(np.finfo(value.dtype).eps) * peak(value)
    with np.errstate(all="ignore"):
        return np.asarray(value + amount * noise.choice((-1, 1), value.shape)).astype(value.dtype)


def peak(array: np.ndarray) -> float:
    return float(abs(array[np.isfinite(array)]).max(initial=0))
