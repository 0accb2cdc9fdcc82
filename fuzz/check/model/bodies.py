"""What the operators with a body do with it, as the spec says. Someone else runs the body."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ....oracles.tensor.case import Array
from .graph import CALLED, Graph
from .nodes import STANDARD
from .values import Contained, content

OPEN = object()
"""Stands for a result that the spec does not give, such as the shape of what no iteration has made."""


class Unfollowed(Exception):
    """Why a node's results cannot be worked out from its body."""


@dataclass(frozen=True)
class Control:
    """One such node, with its operands. An omitted one is None."""

    operands: Sequence[Any]
    attributes: Mapping[str, Any]
    bodies: Mapping[str, Graph]
    opset: int
    run: Callable[[Graph, Sequence[Any]], list[Any]]  # from a body's inputs to its outputs
    iterate: Callable[[], None]  # raises `Unfollowed` if there have been too many iterations

    def body(self, name: str = "body") -> Graph:
        _require(name in self.bodies)
        return self.bodies[name]


def followed(
    graph: Graph,
    index: int,
    operands: Sequence[Any],
    run: Callable[[Graph, Sequence[Any]], list[Any]],
    iterate: Callable[[], None],
) -> list[Any]:
    """A result for each of the node's outputs, omitted ones too."""
    node, bodies = graph.nodes[index], graph.bodies[index]
    if CALLED in bodies:
        given = [operand for operand, name in zip(operands, node.input, strict=True) if name]
        results = run(bodies[CALLED], given)
    elif node.domain in STANDARD and node.op_type in _MEANINGS:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        results = _MEANINGS[node.op_type](Control(operands, attributes, bodies, graph.opsets.get("", 0), run, iterate))
    else:
        raise Unfollowed("no oracle")
    _require(len(results) >= len(node.output))
    return results[: len(node.output)]


def _require(holds: object) -> None:
    if not holds:
        raise Unfollowed("its operands or its body do not fit it")


def _one(operand: Any) -> Any:
    _require(isinstance(operand, np.ndarray) and operand.size == 1)
    return operand.item()


def _as_declared(value: Array, declared: onnx.ValueInfoProto) -> Array:
    """A body may take its counter and its condition as vectors of one element."""
    return value.reshape((1,) * len(declared.type.tensor_type.shape.dim))


def _stacked(parts: Sequence[Any], axis: int = 0) -> Any:
    if not parts:
        return OPEN
    _require(all(isinstance(part, np.ndarray) and part.shape == parts[0].shape for part in parts))
    _require(-parts[0].ndim - 1 <= axis <= parts[0].ndim)
    return np.stack(parts, axis)


def _if(c: Control) -> list[Any]:
    _require(len(c.operands) == 1)
    return c.run(c.body("then_branch" if _one(c.operands[0]) else "else_branch"), [])


def _loop(c: Control) -> list[Any]:
    body = c.body()
    _require(len(c.operands) == len(body.inputs) >= 2 and len(body.outputs) >= len(c.operands) - 1)
    most, condition, *carried = c.operands
    counter_input, condition_input, *_ = body.inputs.values()
    count = np.inf if most is None else _one(most)
    goes_on = condition is None or _one(condition)
    rows: list[list[Any]] = []
    while len(rows) < count and goes_on:
        c.iterate()
        counter = _as_declared(np.array(len(rows), np.int64), counter_input)
        again, *results = c.run(body, [counter, _as_declared(np.array(True), condition_input), *carried])
        rows.append(results[len(carried) :])
        carried = results[: len(carried)]
        goes_on = _one(again)
        if condition is None and not goes_on and len(rows) < count:
            raise Unfollowed("the spec ignores its body's condition, and runtimes obey it")
    scanned = len(body.outputs) - 1 - len(carried)
    return [*carried, *(_stacked([row[column] for row in rows]) for column in range(scanned))]


def _scan(c: Control) -> list[Any]:
    if c.opset >= 9:
        return _scan_one(c, c.operands, c.attributes.get("scan_input_directions"))
    # Opset 8 has a batch axis first, and a length for each of its members.
    _require(len(c.operands) > 1)
    lengths, *operands = c.operands
    if lengths is not None:
        raise Unfollowed("no oracle for sequence_lens")
    _require(all(isinstance(x, np.ndarray) and x.ndim and len(x) == len(operands[0]) for x in operands))
    directions = c.attributes.get("directions")
    rows = [_scan_one(c, [x[member, ...] for x in operands], directions) for member in range(len(operands[0]))]
    columns = [[row[column] for row in rows] for column in range(len(c.body().outputs))]
    return [OPEN if any(part is OPEN for part in column) else _stacked(column) for column in columns]


def _scan_one(c: Control, operands: Sequence[Any], directions: Sequence[int] | None) -> list[Any]:
    body = c.body()
    count = c.attributes.get("num_scan_inputs", 0)
    _require(isinstance(count, int) and 0 < count <= len(operands) and len(body.outputs) >= len(operands) - count)
    states = list(operands[:-count])
    scanned = []
    axes = _each(c.attributes.get("scan_input_axes"), count)
    for operand, axis, backwards in zip(operands[-count:], axes, _each(directions, count), strict=True):
        _require(isinstance(operand, np.ndarray) and -operand.ndim <= axis < operand.ndim)
        scanned.append(np.moveaxis(operand, axis, 0)[:: -1 if backwards else 1])
    _require(len({len(operand) for operand in scanned}) == 1)
    rows = []
    for step in range(len(scanned[0])):
        c.iterate()
        results = c.run(body, [*states, *(operand[step, ...].copy() for operand in scanned)])
        rows.append(results[len(states) :])
        states = results[: len(states)]
    made = len(body.outputs) - len(states)
    ways = (_each(c.attributes.get(name), made) for name in ("scan_output_axes", "scan_output_directions"))
    outputs = []
    for column, (axis, backwards) in enumerate(zip(*ways, strict=True)):
        outputs.append(_stacked([row[column] for row in rows][:: -1 if backwards else 1], axis))
    return [*states, *outputs]


def _each(attribute: Sequence[int] | None, count: int) -> Sequence[int]:
    """One for each scanned input or output, 0 by default."""
    _require(attribute is None or (isinstance(attribute, list) and len(attribute) == count))
    return attribute or [0] * count


def _sequence_map(c: Control) -> list[Any]:
    operands = list(map(content, c.operands))
    lengths = {len(operand) for operand in operands if isinstance(operand, list)}
    _require(len(lengths) == 1)
    rows = []
    for position in range(lengths.pop()):
        c.iterate()
        rows.append(c.run(c.body(), [x[position] if isinstance(x, list) else x for x in operands]))
    return [Contained([row[column] for row in rows], None) for column in range(len(c.body().outputs))]


_MEANINGS: dict[str, Callable[[Control], list[Any]]] = {
    "If": _if,
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
}
