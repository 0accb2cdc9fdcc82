"""The meaning of a tensor program on one input set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..expectation import Expectation, Huge, Rejects, Returns, Undecided, Unspecified
from .case import Array, Attribute, Feed, Floats, Node, Program, Strings, Tensor
from .operator import Call, Dialect, Stop
from .values import Inexact, Value


@dataclass(frozen=True)
class Evaluation:
    """What a system must do with one input set, and how the oracle got there."""

    expectation: Expectation[tuple[Value, ...]]
    values: dict[str, Value]  # every value computed, by name
    classes: tuple[frozenset[str], ...]  # the boundary classes of each node reached; the last one decided


def apply(
    dialect: Dialect, opset: int, node: Node, operands: Sequence[Array | None]
) -> tuple[Expectation[tuple[Value, ...]], frozenset[str]]:
    """What one node must do with these operands, and the boundary classes that they are in."""
    operator = dialect.operators.get(node.op)
    if operator is None or node.domain:
        return Undecided(f"no oracle for {node.op}"), frozenset()
    limit = dialect.max_elements + 64 * sum(each.size for each in operands if each is not None)
    call = Call(operator, opset, len(node.outputs), limit)
    attributes = {name: _plain(value) for name, value in node.attributes.items()}
    expectation: Expectation[tuple[Value, ...]]
    results: tuple[Value, ...] = ()
    try:
        for flag in dialect.flags.intersection(attributes):
            call.unspecified(node.attributes[flag] not in (0, 1), "a flag is neither 0 nor 1")
        # Such an operand costs nothing, but a reduction or a loop over its other axes does.
        call.unspecified(any(_span(each) > limit for each in operands), "an empty operand with huge extents")
        with np.errstate(all="ignore"):
            result = operator.meaning(call, *operands, **attributes)
        results = tuple(map(_as_value, result if isinstance(result, tuple) else (result,)))
        expectation = Returns(results[: len(node.outputs)], call.excuse)
    except Stop as stop:
        expectation = stop.expectation
    # Lists of sizes or axes may be empty too, but the class is about the data.
    tensors = [each.array if isinstance(each, Inexact) else each for each in (*operands[:1], *results)]
    if "empty" in operator.classes and any(isinstance(each, np.ndarray) and each.size == 0 for each in tensors):
        call.classes.add("empty")
    if "scalar" in operator.classes and operands[0] is not None and operands[0].ndim == 0:
        call.classes.add("scalar")
    names = [expectation.rule] if isinstance(expectation, Rejects) else sorted(call.classes)
    for name in names:
        if reason := dialect.deviations.get((node.op, name)):
            return Unspecified(reason), frozenset({*call.classes, name})
    return expectation, frozenset(call.classes)


def _plain(value: Attribute) -> object:
    if isinstance(value, Floats | Strings):
        return value.values
    return value.array if isinstance(value, Tensor) else value


def _span(operand: Array | None) -> int:
    return math.prod(filter(None, operand.shape)) if isinstance(operand, np.ndarray) else 0


def _as_value(result: Value | np.generic) -> Value:
    return np.asarray(result) if isinstance(result, np.generic) else result


def evaluate(program: Program, feed: Feed, dialect: Dialect) -> Evaluation:
    """Run the nodes in order, until one of them is not plainly valid."""
    values: dict[str, Value] = {name: tensor.array for name, tensor in (*program.constants.items(), *feed.items())}
    classes: list[frozenset[str]] = []
    excuse = None
    for node in program.nodes:
        operands: list[Array | None] = []
        for name in node.inputs:
            value = values[name] if name else None
            if isinstance(value, Inexact | list):
                return Evaluation(Undecided("an inexact value or a sequence is used again"), values, tuple(classes))
            operands.append(value)
        expectation, found = apply(dialect, program.opset, node, operands)
        classes.append(found)
        if not isinstance(expectation, Returns):
            if isinstance(expectation, Huge) and node.outputs[0] != program.outputs[0]:
                expectation = Undecided("a huge intermediate value")
            return Evaluation(expectation, values, tuple(classes))
        values.update(zip(node.outputs, expectation.values, strict=True))
        excuse = excuse or expectation.may_refuse
    return Evaluation(Returns(tuple(values[name] for name in program.outputs), excuse), values, tuple(classes))
