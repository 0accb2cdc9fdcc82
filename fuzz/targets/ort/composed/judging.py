"""Verdicts on a composed graph. It runs twice: as a reference, with every value exposed, and as a user would run it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .....oracles.expectation import Expectation, Returns, Undecided, Unspecified
from .....oracles.tensor import Case, Evaluation, Node, Program, evaluate, numeric
from .....oracles.tensor.case import Array
from .....oracles.tensor.onnx.bounds import bounds, says_nothing, too_wide
from .....oracles.tensor.operator import Dialect
from .....oracles.tensor.stepwise import Judged, approximating, exposed, node_by_node
from .....oracles.tensor.values import Inexact, Value, compare
from ....observation import Observation, Outcome
from ....target import Strength
from ....verdicts import PASS, Verdict, worst
from ...tensor.judging import counted, judge_one, stage_of
from ..dialect import dialect
from ..optimizers import lost_kernels_refused
from .liberties import leeway
from .settings import entries

REFERENCE, USUAL = 0, 1  # the builds

_WEAKEST_FIRST: tuple[Strength, ...] = ("consistency", "shape", "exact")
Results = Expectation[tuple[Value, ...]]


@functools.cache
def approximate(provider: str) -> Dialect:
    return approximating(dialect(provider))


def judge(case: Case, observation: Observation, provider: str) -> list[Verdict]:
    """A failure's witness is what was expected of its build's outputs."""
    if provider == "CPU":
        observation = lost_kernels_refused(observation)
    load = observation[USUAL].load
    passes = load.value["passes"] if load.status == "returned" else ()
    return [_Runs(case, observation, provider, passes, index).verdict() for index in range(len(case.feeds))]


@dataclass
class _Runs:
    """Both runs of one input set."""

    case: Case
    observation: Observation
    provider: str
    passes: Sequence[str]  # the transformers that changed the graph
    input_set: int

    def verdict(self) -> Verdict:
        if self._outcome(REFERENCE).status == "returned":
            reference = worst([PASS, *map(self._of_node, self._nodes)])
        else:
            reference = self._judged(REFERENCE, exposed(self._program), self._validity.expectation)
        if reference.failure:  # All that follows a wrong node is wrong too.
            verdict = reference
        elif reference.result == "unsupported" and self._outcome(USUAL).status == "returned":
            verdict = self._of_usual_run()  # A fusion has replaced the node that has no kernel.
        else:
            verdict = worst([reference, self._of_usual_run()])
        reached = [f"{step.node.op}: {name}" for step in self._nodes for name in ("valid", *step.classes)]
        exercised = frozenset([*reached, *(f"{name}: modified" for name in self.passes)])
        counts = counted(verdict, self._strength())
        return replace(verdict, exercised=exercised, counts=counts)

    @property
    def _program(self) -> Program:
        return self.case.program

    def _outcome(self, build: int) -> Outcome:
        return self.observation[build].runs[self.input_set]

    @functools.cached_property
    def _seen(self) -> dict[str, Any]:
        """The inputs, and whatever the reference run gave."""
        seen = {name: tensor.array for name, tensor in self.case.feeds[self.input_set].items()}
        reference = self._outcome(REFERENCE)
        if reference.status == "returned":
            seen.update(zip(exposed(self._program).outputs, reference.value, strict=True))
        return seen

    @functools.cached_property
    def _nodes(self) -> list[Judged]:
        if self._outcome(REFERENCE).status != "returned":
            return []
        return list(node_by_node(self._program, self._seen, dialect(self.provider)))

    @functools.cached_property
    def _validity(self) -> Evaluation:
        """Whether the graph must run. Its values are only approximate."""
        return evaluate(exposed(self._program), self.case.feeds[self.input_set], approximate(self.provider))

    @functools.cached_property
    def _bounds(self) -> dict[str, Value]:
        liberties = leeway(self._program, [*self.passes, *entries(self.case)])
        return bounds(self._program, self._seen, dialect(self.provider), liberties)

    def _strength(self) -> Strength:
        """That of the weakest oracle among the nodes'."""
        if any(isinstance(step.expectation, Undecided | Unspecified) for step in self._nodes):
            return "consistency"
        operators = dialect(self.provider).operators
        found = {operators[node.op].strength if node.op in operators else "consistency" for node in self._program.nodes}
        for strength in _WEAKEST_FIRST:
            if strength in found:
                return strength
        return "exact"

    def _of_node(self, step: Judged) -> Verdict:
        node, expectation, classes = step
        if isinstance(expectation, Undecided):  # The two runs can still be compared.
            return PASS
        alone = replace(self._program, nodes=(node,), outputs=tuple(filter(None, node.outputs)))
        outcome = replace(self._outcome(REFERENCE), value=[self._seen[name] for name in alone.outputs])

        def against(expected: Results) -> Verdict:
            return judge_one(alone, Evaluation(expected, {}, (classes,)), outcome, self.input_set, REFERENCE)

        verdict = against(expectation)
        if verdict.failure and isinstance(expectation, Returns) and (widened := self._with_unrounded_operands(alone)):
            expectation = widened
            verdict = against(expectation)
        if verdict.failure is None:
            return verdict
        if isinstance(expectation, Returns):
            known = dict(zip(alone.outputs, expectation.values, strict=True))
            names = exposed(self._program).outputs
            expectation = Returns(tuple(known.get(name, _opened(self._seen[name])) for name in names))
        return replace(verdict, failure=replace(verdict.failure, witness=expectation))

    def _with_unrounded_operands(self, alone: Program) -> Results | None:
        """The CPU computes float16 in float32, and drops the casts between two nodes even with optimizers off.

        So an operand may have been any number that rounds to the value that was exposed.
        """
        (node,) = alone.nodes
        computed = {name for producer in self._program.nodes for name in producer.outputs}
        operands = {name: self._seen[name] for name in node.inputs if name in self._seen}
        halves = {name: _before_rounding(x) for name, x in operands.items() if name in computed and _is_half(x)}
        if not halves:
            return None
        return _within(bounds(alone, operands | halves, dialect(self.provider)), alone.outputs, node)

    def _of_usual_run(self) -> Verdict:
        program, outcome = self._program, self._outcome(USUAL)
        if outcome.status != "returned":
            return self._judged(USUAL, program, self._expected_of_a_failed_run())
        results = dict(zip(program.outputs, outcome.value, strict=True))
        changed = [name for name in results if name not in self._seen or compare(self._seen[name], results[name])]
        if not changed:
            return PASS
        if not isinstance(self._validity.expectation, Returns | Undecided):
            return self._judged(USUAL, program, self._validity.expectation)
        expected = [self._bounds.get(name, _opened(self._seen.get(name, results[name]))) for name in results]
        verdict = self._judged(USUAL, program, Returns(tuple(expected)))
        if verdict.result == "pass" and any(self._is_beyond_judging(name, results[name]) for name in changed):
            return Verdict("inconclusive", self._why_no_bound())
        return verdict

    def _expected_of_a_failed_run(self) -> Results:
        validity = self._validity.expectation
        if not isinstance(validity, Returns):
            return validity
        rough = self._validity.values
        values = tuple(self._bounds.get(name, _opened(rough[name])) for name in self._program.outputs)
        return Returns(values, validity.may_refuse)

    def _is_beyond_judging(self, name: str, result: Any) -> bool:
        """Whether it differs from the reference where its bound allows anything."""
        bound = self._bounds.get(name)
        if says_nothing(bound):
            return True
        if not isinstance(bound, Inexact):
            return False
        closed_only = Inexact(self._seen.get(name, bound.array), np.where(too_wide(bound), 0, np.inf))
        return compare(closed_only, result) is not None

    def _why_no_bound(self) -> str:
        for node in self._program.nodes:
            found = [self._bounds.get(name) for name in node.outputs if name]
            if any(says_nothing(bound) or _is_partly_open(bound) for bound in found):
                precision = " in float16" if any(map(_is_half, self._bounds.values())) else ""
                return f"no bound can be derived past {node.op}{precision}"
        return "no bound can be derived"

    def _judged(self, build: int, program: Program, expectation: Results) -> Verdict:
        """A whole run."""
        if build == REFERENCE and isinstance(expectation, Returns):  # It gave nothing, and the values are rough.
            values = tuple(self._bounds.get(name, _opened(self._validity.values[name])) for name in program.outputs)
            expectation = Returns(values, expectation.may_refuse)
        evaluation = replace(self._validity, expectation=expectation)
        stage = stage_of(self.observation[build])
        verdict = judge_one(program, evaluation, self._outcome(build), self.input_set, build, stage=stage)
        return replace(verdict, failure=verdict.failure and replace(verdict.failure, witness=expectation))


def _within(found: Mapping[str, Value], names: Sequence[str], node: Node) -> Results:
    if any(name not in found for name in names):
        return Undecided(f"no bound can be derived past {node.op} in float16")
    return Returns(tuple(found[name] for name in names))


def _opened(value: Any) -> Value:
    return numeric.opened(value) if isinstance(value, np.ndarray) else value


def _is_half(value: object) -> bool:
    array = value.array if isinstance(value, Inexact) else value
    return isinstance(array, np.ndarray) and array.dtype == np.float16


def _is_partly_open(bound: Value | None) -> bool:
    return isinstance(bound, Inexact) and bool(too_wide(bound).any())


def _before_rounding(half: Array) -> Inexact:
    with np.errstate(all="ignore"):
        step = np.spacing(abs(half)).astype(np.float64)
    return Inexact(half, np.where(np.isfinite(step), step / 2, np.inf))
