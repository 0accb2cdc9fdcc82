"""Where ONNX Runtime's optimizers change values on purpose, and by how much at most. Each is listed with its reason.

A liberty counts only in a run in which its transformer has changed the graph, or its setting is on.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .....oracles.tensor import Node, Program
from .....oracles.tensor.case import FLOATS
from .....oracles.tensor.onnx.bounds import Enclosure, Leeway
from .....oracles.tensor.onnx.types import TYPE_CODES

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")

Amounts: TypeAlias = dict[int, float]  # by the operand's position


def precise_config(program: Program) -> dict[str, str]:
    """The entries that turn off two documented approximations of products with quantized weights."""
    ops = {node.op for node in program.nodes}
    config = {}
    if _DEQUANTIZE in ops and ops.intersection(_PRODUCTS):
        config["session.x64quantprecision"] = "1"  # Without VNNI, x86 adds pairs of products in 16 bits.
    if _DEQUANTIZE in ops and ops & {"MatMul", "Gemm"}:
        config["session.qdq_matmulnbits_accuracy_level"] = "1"  # By default the other operand is rounded to 8 bits.
    return config


@dataclass(frozen=True)
class _Graph:
    program: Program
    values: Mapping[str, Enclosure]

    def producer(self, name: str) -> Node | None:
        return next((node for node in self.program.nodes if name in node.outputs), None)

    def consumers(self, node: Node) -> list[Node]:
        return [other for other in self.program.nodes if node.outputs[0] in other.inputs]

    def sources(self, name: str, op: str, not_past: str = "") -> Iterator[Node]:
        """The nearest `op` on each way back from a value. Other transformers may have removed what lies between."""
        if node := self.producer(name):
            if node.op == op:
                yield node
            elif node.op != not_past:
                for operand in dict.fromkeys(filter(None, node.inputs)):
                    yield from self.sources(operand, op, not_past)

    def step(self, node: Node) -> float:
        """The largest scale of a QuantizeLinear or DequantizeLinear."""
        return float(self.values[node.inputs[1]].magnitude.max(initial=0))

    def step_before(self, name: str) -> float:
        return max(map(self.step, self.sources(name, _DEQUANTIZE)), default=0.0)

    def other_grids_before(self, quantize: Node) -> list[Node]:
        """The pairs of QuantizeLinear and DequantizeLinear that it follows, unless they have its own parameters."""

        def grid(node: Node) -> list[object]:
            return [self.values[name].center.tolist() for name in node.inputs[1:] if name]

        earlier = self.sources(quantize.inputs[0], _DEQUANTIZE)
        return [node for node in earlier if self.producer(node.inputs[0]) and grid(node) != grid(quantize)]


def _one_grid_for_two(graph: _Graph, node: Node) -> Amounts:
    """Two roundings in a row become one, to a grid over the range that both share, which is no coarser than either.

    The first rounding is lost, the new one comes instead, and the result need not lie on the second grid.
    """
    if node.op == _QUANTIZE and (earlier := graph.other_grids_before(node)):
        first = max(map(graph.step, earlier))
        return {0: (first + min(first, graph.step(node))) / 2}
    if node.op == _DEQUANTIZE and any(map(graph.other_grids_before, graph.sources(node.inputs[0], _QUANTIZE))):
        return {0: 1.0}
    return {}


def _quantized_weights(graph: _Graph, node: Node) -> Amounts:
    """Between two grids, float weights get 255 steps over their range, and the bias the product of the two steps."""
    data_step = graph.step_before(node.inputs[0]) if node.op in _PRODUCTS else 0.0
    if not data_step:
        return {}
    if not _is_quantized_at_once(graph, node):
        # What follows may have been folded into the weights or the bias, which then have another range.
        is_quantized_later = any(
            node in graph.sources(other.inputs[0], node.op) for other in graph.program.nodes if other.op == _QUANTIZE
        )
        return {1: np.inf} if is_quantized_later else {}
    amounts = {}
    producer = graph.producer(node.inputs[1])
    weight_step = graph.step_before(node.inputs[1])
    if not (producer and producer.op == _DEQUANTIZE):
        weights = graph.values[node.inputs[1]].wide
        amounts[1] = float(weights.max(initial=0) - weights.min(initial=0)) / 255  # Its zero point is rounded too.
        weight_step = max(weight_step, amounts[1] or 1.0)
    if len(node.inputs) > 2 and node.inputs[2]:
        amounts[2] = data_step * weight_step / 2
    return amounts


def _is_quantized_at_once(graph: _Graph, node: Node) -> bool:
    return all(
        other.op == _QUANTIZE or (other.op in ("Relu", "Clip") and _is_quantized_at_once(graph, other))
        for other in graph.consumers(node)
    )


def _whole_steps_of_softmax(graph: _Graph, node: Node) -> Amounts:
    """QLinearSoftmax multiplies by the whole part of 1 / scale, so a share of 1 may come out one step short."""
    shares = graph.sources(node.inputs[0], "Softmax", not_past=_DEQUANTIZE) if node.op == _QUANTIZE else ()
    return {0: graph.step(node)} if any(graph.step_before(softmax.inputs[0]) for softmax in shares) else {}


def _skipped_cast(graph: _Graph, node: Node) -> Amounts:
    """Of two casts in a row only the last is kept. The rule is opt-in because that changes what the first rounds."""
    is_to_integers = node.op == "Cast" and node.attributes["to"] not in [TYPE_CODES[name] for name in FLOATS]
    return {0: np.inf} if is_to_integers and any(other.op == "Cast" for other in graph.consumers(node)) else {}


_LIBERTIES: dict[str, Callable[[_Graph, Node], Amounts]] = {
    "DoubleQDQPairsRemover": _one_grid_for_two,
    "WeightBiasQuantization": _quantized_weights,
    "QDQSelectorActionTransformer": _whole_steps_of_softmax,
    "optimization.enable_cast_chain_elimination=1": _skipped_cast,
}


def leeway(program: Program, causes: Collection[str]) -> Leeway:
    """`causes` are the transformers that changed the graph, and the entries of the session's configuration."""
    taken = [name for name in _LIBERTIES if name in causes]

    def amounts(node: Node, values: Mapping[str, Enclosure]) -> Amounts:
        total: Amounts = {}
        for name in taken:
            for position, amount in _LIBERTIES[name](_Graph(program, values), node).items():
                total[position] = total.get(position, 0.0) + amount
        return total

    return amounts
