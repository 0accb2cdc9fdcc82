"""The model one node at a time: each runs alone, against guard pages, and its oracle judges it on the values it got.

So every bound is that of a single operator, however deep the model is. The nodes of a body are walked in the same way,
and what they give is what the node that holds them must give.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ....oracles.expectation import Expectation, Huge, Rejects, Returns, Undecided, Unspecified
from ....oracles.tensor import Case
from ....oracles.tensor.values import Inexact, Value
from ...observation import Outcome
from ...targets.ort.base import build
from ...targets.ort.calls import needs_refill
from ...targets.ort.dialect import DIALECT
from ...targets.tensor.judging import judge_one
from ...verdicts import Failure, Verdict
from . import bodies
from .cases import MOST_ELEMENTS, TOO_LARGE, expected_of, restated, size_of
from .extent import Extent
from .graph import AS_IN_MODEL, Form, Graph, Piece, Scope
from .runner import Runner, unfinished
from .values import Contained, content, elements, false_declaration, is_far, is_narrow, peak

MOST_ITERATIONS = 64
"""That are walked for one node of the main graph, its inner loops included."""

_UNKNOWN_ROUNDINGS = 32  # The allowance of an operator that has no oracle, relative to its largest result.


class FailedNode(NamedTuple):
    scope: Scope
    position: int
    form: Form
    outcome: Outcome  # It died, or is `Unsteady`, or else there is a `failure`.
    case: Case | None = None  # if an oracle knows the node
    failure: Failure | None = None
    expectation: Expectation[tuple[Value, ...]] | None = None


@dataclass
class Walk:
    """With `noise`, each float result is moved up or down by as much as its rounding may have moved it."""

    runner: Runner
    extent: Extent
    noise: np.random.Generator | None = None
    is_refused_whole: bool = False  # If not, the kernels get to see what shape inference refuses of a node alone.

    failed: list[FailedNode] = field(default_factory=list)
    # The nodes that gave something else than their bodies did, each with the first such run.
    at_odds: dict[tuple[Graph, int], Scope] = field(default_factory=dict)
    stops: list[Verdict] = field(default_factory=list)  # why nodes gave no results; a pass if one was rightly refused
    first_runs: dict[Graph, Scope] = field(default_factory=dict)  # of each body
    compared: int = 0  # runs of nodes of which an oracle could judge anything
    has_open_values: bool = False  # Implementations may differ from some node on, by more than its bound.
    false_declaration: str | None = None
    _iterations: int = 0

    def through(self, scope: Scope, indices: Iterable[int]) -> None:
        """Adds their results to the scope's values. It goes on past a node that gives none, with those that can."""
        for index in indices:
            self._iterations = 0
            self._node(scope, index)
        self._note_declarations(scope)

    def _note_declarations(self, scope: Scope) -> None:
        self.false_declaration = self.false_declaration or false_declaration(scope.graph.proto, scope.values)

    def _node(self, scope: Scope, index: int) -> None:
        graph, values = scope
        if not all(graph.knows(name, values) for name in graph.reads[index]):
            return
        form = AS_IN_MODEL
        piece = graph.piece([index], values)
        if piece is None or not piece.outputs:
            self.extent.node_ran(graph, index, gap="it cannot be run alone")
            return
        outcome = self.runner.run(piece, "off")
        if outcome.status == "refused" and not self.is_refused_whole:
            form = Form(has_shapes=False)
            outcome = self.runner.run(graph.piece([index], values, form) or piece, "off")
        earlier = len(self.failed)
        if graph.bodies[index]:
            self._with_bodies(scope, index, outcome)
        else:
            self._by_oracle(scope, index, form, outcome)
        if outcome.status == "died" and all(node.outcome.status != "died" for node in self.failed[earlier:]):
            self.failed.append(FailedNode(scope, index, form, outcome))
        if len(self.failed) == earlier and self.noise is None and not graph.bodies[index]:
            self._against_guards(scope, index, form, piece)

    def _against_guards(self, scope: Scope, index: int, form: Form, piece: Piece) -> None:
        """The first run has guarded only the ends of the operands that are not constant."""
        for side in ("end", "start") if piece.model.graph.initializer else ("start",):
            guarded = form._replace(guard=side, feeds_constants=True)
            outcome = self.runner.run(scope.graph.piece([index], scope.values, guarded) or piece, "off")
            if outcome.status == "died":
                found, _ = expected_of(scope, index, self.runner.provider)
                self.failed.append(FailedNode(scope, index, guarded, outcome, found and found.case))
                return

    def _by_oracle(self, scope: Scope, index: int, form: Form, outcome: Outcome) -> None:
        graph, values = scope
        outputs = graph.results([index])
        has_returned = outcome.status == "returned"
        if has_returned:
            values.update(zip(outputs, outcome.value, strict=True))
        found, evaluation = expected_of(scope, index, self.runner.provider)
        expectation = evaluation.expectation
        verdict = Verdict("inconclusive")
        if found:
            program = found.case.program
            seen = [content(values[found.names[name]]) for name in program.outputs] if has_returned else None
            verdict = judge_one(program, evaluation, replace(outcome, value=seen), 0, 0)
        if found and verdict.failure:
            self.failed.append(FailedNode(scope, index, form, outcome, found.case, verdict.failure, expectation))
        if not has_returned:
            self._stop(scope, index, outcome, _why_refused(expectation) if verdict.result == "pass" else None)
            return
        expected = expectation.values if isinstance(expectation, Returns) else ()
        closed = sum(map(_closed_elements, expected))
        gap = None if verdict.failure else _gap(graph.nodes[index].op_type, expectation, closed, outcome.value)
        self.extent.node_ran(graph, index, closed, gap)
        self.compared += bool(closed or not gap)
        has_values = isinstance(expectation, Returns) and not _has_only_shapes(graph.nodes[index].op_type)
        self.has_open_values |= isinstance(expectation, Unspecified) or (has_values and gap is not None)
        if self.noise is not None:
            known = dict(zip(outputs, expected if has_values else (), strict=False))
            values.update({name: _disturbed(values[name], known.get(name), self.noise) for name in outputs})
        elif not has_values:
            self._on_other_heap(scope, index, form)

    def _on_other_heap(self, scope: Scope, index: int, form: Form) -> None:
        """No oracle knows its values, but as in `ort-calls` they may not depend on what fresh memory held."""
        piece = scope.graph.piece([index], scope.values, form)
        found = restated(scope, [index], lift=False) if size_of(scope, [index]) <= MOST_ELEMENTS else None
        if piece is None or found is None or not needs_refill(found.case):
            return
        (outcome,) = self.runner.observe(piece, build("off", self.runner.options), refill=True).runs
        if outcome.status == "returned" and isinstance(outcome.value, dict):
            self.failed.append(FailedNode(scope, index, form, outcome))

    def _stop(self, scope: Scope, index: int, outcome: Outcome, why_right: str | None) -> None:
        node = scope.graph.nodes[index]
        where = f"{node.op_type} node {node.name or index!r}"
        self.stops.append(Verdict("pass", f"{where} {why_right}") if why_right else unfinished(where, outcome))
        is_judged = why_right or outcome.status == "died" or (self.failed and self.failed[-1].outcome is outcome)
        self.extent.node_ran(scope.graph, index, gap=None if is_judged else _ENDINGS.get(outcome.status, "not run"))
        self.compared += bool(why_right)

    def _with_bodies(self, scope: Scope, index: int, outcome: Outcome) -> None:
        graph, values = scope
        node = graph.nodes[index]
        stops = len(self.stops)
        operands = [graph.value(name, values) if name else None for name in node.input]
        gap = None
        try:
            results = bodies.followed(graph, index, operands, functools.partial(self._body, scope), self._iterate)
        except bodies.Unfollowed as reason:
            results = [bodies.OPEN] * len(node.output)
            gap = str(reason)
        if outcome.status != "returned":
            if len(self.stops) > stops:  # A node of its body has stopped it.
                self.extent.node_ran(graph, index)
            else:
                self._stop(scope, index, outcome, None)
            return
        if graph.is_random([index]):
            gap = gap or "its body is random"
        self.has_open_values |= gap is not None
        stepwise = {name: result for name, result in zip(node.output, results, strict=True) if name}
        for name, whole in zip(graph.results([index]), outcome.value, strict=True):
            result = whole if gap or stepwise[name] is bodies.OPEN else stepwise[name]
            values[name] = Contained(content(result), whole.type) if isinstance(whole, Contained) else content(result)
            if is_far(result, whole):
                self.at_odds.setdefault((graph, index), scope)
        if any(result is bodies.OPEN for result in stepwise.values()):
            gap = gap or "unspecified: the shape of what no iteration has made"
        self.extent.node_ran(graph, index, gap=gap)

    def _iterate(self) -> None:
        self._iterations += 1
        if self._iterations > MOST_ITERATIONS:
            raise bodies.Unfollowed(f"past {MOST_ITERATIONS} iterations")

    def _body(self, around: Scope, body: Graph, arguments: Sequence[Any]) -> list[Any]:
        if len(arguments) != len(body.inputs):
            raise bodies.Unfollowed("its operands or its body do not fit it")
        values = {name: value for name, value in around.values.items() if name not in body.own_names}
        for (name, declared), argument in zip(body.inputs.items(), arguments, strict=True):
            is_optional = declared.type.HasField("optional_type")  # One iteration may give the next a plain value.
            values[name] = Contained(content(argument), declared.type) if is_optional else argument
        scope = Scope(body, values)
        self.first_runs.setdefault(body, scope)
        for index in range(len(body.nodes)):
            self._node(scope, index)
        self._note_declarations(scope)
        results = [body.value(name, values) for name in body.outputs]
        if any(result is None for result in results):
            raise bodies.Unfollowed("its body did not run to its end")
        return results


_ENDINGS = {
    "refused": "refused, and no oracle says why",
    "unsupported": "ONNX Runtime does not support it",
    "exhausted": "out of memory",
    "timed-out": "out of time",
}


def _why_refused(expectation: Expectation[tuple[Value, ...]]) -> str:
    match expectation:
        case Rejects(rule):
            return f"breaks the rule {rule}, and is rightly refused"
        case Unspecified(reason) | Returns(may_refuse=str(reason)):
            return f"is cleanly refused, as it may be: {reason}"
    return "is cleanly refused, as it may be: its result would be huge"


def _has_only_shapes(op: str) -> bool:
    return op in DIALECT.operators and DIALECT.operators[op].strength == "shape"


def _closed_elements(expected: Value) -> int:
    return int(np.isfinite(expected.slack).sum()) if isinstance(expected, Inexact) else elements(expected)


def _gap(op: str, expectation: Expectation[tuple[Value, ...]], closed: int, results: Sequence[Any]) -> str | None:
    """Why not all that a node has returned was judged."""
    match expectation:
        case Undecided(reason):
            return reason
        case Unspecified(reason):
            return f"unspecified: {reason}"
        case Huge():
            return TOO_LARGE
    if closed == sum(map(elements, results)):
        return None
    if _has_only_shapes(op):
        return "an oracle for shapes only"
    return "no bound on some elements" if closed else "no bound on its elements"


def _disturbed(value: Any, known: object, noise: np.random.Generator) -> Any:
    if (
        not isinstance(value, np.ndarray)
        or value.dtype.kind != "f"
        or is_narrow(value)
        or isinstance(known, np.ndarray)
    ):
        return value
    if isinstance(known, Inexact):
        amount = np.nan_to_num(known.slack, posinf=0)
    else:
        amount = _UNKNOWN_ROUNDINGS * float(np.finfo(value.dtype).eps) * peak(value)
    with np.errstate(all="ignore"):
        return np.asarray(value + amount * noise.choice((-1, 1), value.shape)).astype(value.dtype)
