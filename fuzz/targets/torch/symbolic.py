"""Whether a compiled program's wrong result is the symbolic layer's doing.

The worker builds each of the program's index expressions as `torch-ranges` would. The layer is blamed only if the
program, with what PyTorch made of them in their place, first goes wrong at the same element as the result
that was seen, and with the same value. Beyond that element, other code may have acted on the wrong expression.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....oracles.expectation import Returns
from ....oracles.indices import Ambiguous, Index, IndexCase
from ....oracles.tensor import Case, Node, Program, evaluate
from ....oracles.tensor.case import Array
from ....oracles.tensor.torch import TORCH
from ....oracles.tensor.values import Value
from ...verdicts import Failure
from ...worker.calls.torch_types import IndexAnalysis, IndexSource
from ..tensor import simplify
from . import ranges
from .ranges import Step

_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod")
_ANY_SIZE = 2**31


@dataclass(frozen=True)
class Misevaluation:
    """A failure's witness: the first expression whose value the layer changed, and the step that did it."""

    expression: Index
    step: Step


class _Expressions(NamedTuple):
    symbols: list[str]  # the program's sizes and ranges, in the order of their numbers as symbols
    by_name: dict[str, IndexCase]  # its arithmetic on them


def _bounds(node: Node) -> tuple[int, int] | None:
    """Of the value of a node that PyTorch has a symbol for."""
    match node.op, node.attributes:
        case "size", _:
            return 1, _ANY_SIZE
        case "iota", _:
            return 0, _ANY_SIZE
        case "arange", {"start": 0, "end": int(end), "step": 1} if end > 0:
            return 0, end - 1
        case _:
            return None


def _applied(op: str, left: Index, right: Index) -> Index:
    if op == "sub":
        return Index("add", (left, Index("mul", (Index("constant", number=-1), right))))
    return Index(op, (left, right))


def _expressions(program: Program) -> _Expressions:
    known = {
        name: Index("constant", number=int(constant.array))
        for name, constant in program.constants.items()
        if constant.shape == () and constant.dtype == "int64"
    }
    symbols: list[str] = []
    bounds: list[tuple[int, int]] = []
    by_name = {}
    for node in program.nodes:
        (name,) = node.outputs
        if ends := _bounds(node):
            known[name] = Index("symbol", number=len(symbols))
            symbols.append(name)
            bounds.append(ends)
        elif node.op in _ARITHMETIC and all(operand in known for operand in node.inputs):
            known[name] = _applied(node.op, *(known[operand] for operand in node.inputs))
            used = {part.number for part in known[name].parts() if part.op == "symbol"}
            # Only an expression all of whose symbols count from zero is simplified, so the unused ones must too.
            own_bounds = tuple(ends if number in used else (0, 1) for number, ends in enumerate(bounds))
            by_name[name] = IndexCase(known[name], own_bounds)
    return _Expressions(symbols, by_name)


def sources(program: Program) -> dict[str, IndexSource]:
    """For the worker to analyse, by the name of the value."""
    return {name: IndexSource(source=ranges.source(case)) for name, case in _expressions(program).by_name.items()}


def _elementwise(index: Index, symbols: Sequence[str], values: Mapping[str, Value], like: Array) -> Array:
    """Raises `Ambiguous`."""
    used = {part.number for part in index.parts() if part.op == "symbol"}
    arrays = {number: np.broadcast_to(np.asarray(values[symbols[number]]), like.shape) for number in used}
    points = ({number: int(array[place]) for number, array in arrays.items()} for place in np.ndindex(like.shape))
    return np.array([index.at(point) for point in points], like.dtype).reshape(like.shape)


def misevaluation(case: Case, failure: Failure, analyses: Mapping[str, IndexAnalysis]) -> Misevaluation | None:
    """`analyses` are the worker's answers to `sources`."""
    if failure.kind != "wrong-result" or failure.place is None:
        return None
    program = case.program
    feed = case.feeds[failure.input_set]
    observed = failure.outcome.value[program.outputs.index(failure.place.name)]
    wrong_part = simplify.tidy(replace(case, program=replace(program, outputs=(failure.place.name,)), feeds=(feed,)))
    values = evaluate(wrong_part.program, wrong_part.feeds[0], TORCH).values
    right_result = values.get(failure.place.name)
    seen = _first_error(right_result, observed)
    if seen is None:
        return None
    symbols, by_name = _expressions(program)
    for step in (Step.BUILT, Step.SIMPLIFIED):
        changed = {}
        for name, analysis in analyses.items():
            tree = analysis.get(step.value)
            right = values.get(name)
            if tree is None or not isinstance(right, np.ndarray):
                continue
            try:
                value = _elementwise(ranges.index_of(tree), symbols, values, right)
            except (Ambiguous, OverflowError):
                continue
            if not np.array_equal(value, right):
                changed[name] = value
        if not changed:
            continue
        theirs = simplify.with_values(wrong_part, changed, constant=True)
        if _first_error(right_result, _result(theirs)) == seen:
            first = next(name for name in by_name if name in changed)
            return Misevaluation(by_name[first].expression, step)
    return None


def _result(case: Case) -> Value | None:
    expectation = evaluate(case.program, case.feeds[0], TORCH).expectation
    return expectation.values[0] if isinstance(expectation, Returns) else None


def _first_error(right: object, result: object) -> tuple[int, float] | None:
    """The flat index and the value of the first wrong element, if the two are arrays of one shape."""
    if not isinstance(right, np.ndarray) or not isinstance(result, np.ndarray) or right.shape != result.shape:
        return None
    wrong = np.flatnonzero(right != result)
    return (int(wrong[0]), result.item(wrong[0])) if wrong.size else None
