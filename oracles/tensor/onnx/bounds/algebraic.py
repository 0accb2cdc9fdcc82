"""Sums, products and quotients, which a rewrite may reassociate and distribute.

Each node is charged the forward error of the whole sum of products that ends in it, and not only of its own step. So
`(x + a) + b` may become `x + (a + b)`, and a scale may move into the weights of a convolution.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ... import numeric
from ...case import Array, Attribute
from .enclosure import Enclosure, NoBound, Step, rounding, rule
from .moving import moved


def _per_result(step: Step, result: Array) -> int:
    return step.operand(0).center.size // max(result.size, 1)


def _window(step: Step, result: Array) -> int:
    kernel = step.node.attributes["kernel_shape"]
    return math.prod(kernel) if isinstance(kernel, tuple) else 1


def _filter(step: Step, result: Array) -> int:
    weights = step.operand(1).center
    return weights.size // max(weights.shape[0 if step.node.op == "Conv" else 1], 1)


# For each operator, how many terms it adds up for one result.
_TERMS: dict[str, Callable[[Step, Array], int]] = {
    **dict.fromkeys(["Add", "Sub", "Mul", "Neg", "Sum", "Mean"], lambda step, _: len(step.operands)),
    **dict.fromkeys(["ReduceSum", "ReduceMean", "ReduceProd", "GlobalAveragePool"], _per_result),
    "CumSum": lambda step, result: max(result.shape, default=1),
    "AveragePool": _window,
    "MatMul": lambda step, _: step.operand(0).center.shape[-1],
    "Gemm": lambda step, _: step.operand(1).center.shape[1 if step.number("transB", 0) else 0],
    "Conv": _filter,
    "ConvTranspose": _filter,
    "Resize": lambda step, result: 2**result.ndim,
}
_OF_ALL_OPERANDS = ("Add", "Sub", "Mul", "Sum", "Mean", "MatMul", "Gemm", "Conv", "ConvTranspose")
_WITHOUT_SIGNS = {"Sub": "Add", "Neg": "Abs"}
_FACTORS = ("alpha", "beta", "extrapolation_value")


@rule(" ".join(_TERMS))
def polynomial(step: Step) -> list[Enclosure]:
    """With its signs taken away, the operator grows in each operand, and fastest where the operands are largest."""
    op = step.node.op
    positions = range(len(step.operands)) if op in _OF_ALL_OPERANDS else [0]
    step.require_exact(but=positions)
    data = {at: operand for at in positions if (operand := step.optional(at))}
    (result,) = step.at_centers()
    if result.center.size == 0 or (step.is_exact and not result.is_float):
        return [result]
    factors: dict[str, Attribute] = {
        name: abs(step.number(name, 0)) for name in _FACTORS if name in step.node.attributes
    }

    def unsigned(operands: dict[int, Array]) -> Array:
        return step.at(operands, _WITHOUT_SIGNS.get(op), **factors)[0].center

    magnitude = unsigned({at: operand.magnitude for at, operand in data.items()})
    peak = magnitude
    if not step.is_exact:
        peak = unsigned({at: operand.magnitude + operand.slack for at, operand in data.items()})
    if not result.is_float:
        return [_unless_it_wraps(result.widened(peak - magnitude), peak)]
    roundings = max(operand.roundings for operand in data.values()) + _TERMS[op](step, result.center) + len(data) + 1
    unit = _unit(step) if step.is_exact else 0.0
    error = peak - magnitude + rounding(peak, result.center.dtype, roundings, unit)
    return [replace(result.widened(error), magnitude=magnitude, roundings=roundings, unit=unit)]


def _unless_it_wraps(result: Enclosure, peak: Array) -> Enclosure:
    limits = np.iinfo(result.center.dtype)
    wraps = (peak > min(limits.max, 2**53)) | (result.wide - result.slack < limits.min)
    return result.opened(wraps)


def _unit(step: Step) -> float:
    """Of which every term is a multiple. A mean has none, since a fused kernel may keep a running one."""
    op = step.node.op
    if op in ("ReduceSum", "CumSum"):
        return step.operand(0).quantum
    if op not in _OF_ALL_OPERANDS or op == "Mean":
        return step.operand(0).quantum if op == "Neg" else 0.0
    quanta = [operand.quantum for operand in step.operands if operand]
    if op in ("Add", "Sub", "Sum"):
        return min(quanta)
    factors = [numeric.quantum(np.array([step.number(name, 1)])) for name in _FACTORS]
    return math.prod(quanta + factors)


@rule("Resize")
def resize(step: Step) -> list[Enclosure]:
    mode = step.node.attributes.get("mode", "nearest")
    if mode == "nearest":
        return moved(step, [0], extrapolation_value=0.0)
    return polynomial(step) if mode == "linear" else step.own_results()  # Cubic weights may be negative.


@rule("Div")
def quotient(step: Step) -> list[Enclosure]:
    a, b = step.operand(0), step.operand(1)
    (result,) = step.at_centers()
    least = np.maximum(abs(b.wide) - b.slack, 0)
    error = (a.slack + abs(a.wide / b.wide) * b.slack) / least
    if not result.is_float:
        return [result.widened(np.where(a.slack + b.slack > 0, error + 1, 0))]
    magnitude = np.asarray(a.magnitude / abs(b.wide))
    roundings = a.roundings + 3
    only_shifts = step.is_exact and b.center.size and (abs(np.frexp(b.wide)[0]) == 0.5).all()
    unit = a.quantum / max(abs(b.wide).max(), 1) if only_shifts else 0.0
    error = error + rounding(magnitude + error, result.center.dtype, roundings, unit)
    return [replace(result.widened(error), magnitude=magnitude, roundings=roundings, unit=unit)]


@rule("BatchNormalization")
def batch_normalization(step: Step) -> list[Enclosure]:
    """Outside training it scales and shifts each channel."""
    x = step.operand(0)
    if step.number("training_mode", 0) or len(step.node.outputs) > 1:
        return step.own_results()
    (result,) = step.at_centers()
    if x.center.ndim < 2:
        raise NoBound
    step.require_exact(but=range(4))
    scale, bias, mean, variance = (step.operand(at) for at in range(1, 5))

    def along_channels(vector: Array) -> Array:
        return vector.reshape(-1, *[1] * (x.center.ndim - 2))

    def unsigned(x: Array, scale: Array, bias: Array, mean: Array) -> Array:
        deviation = np.sqrt(variance.wide + step.number("epsilon", 1e-5))
        return (x + along_channels(mean)) * along_channels(scale / deviation) + along_channels(bias)

    magnitude = unsigned(*(operand.magnitude for operand in (x, scale, bias, mean)))
    peak = unsigned(*(operand.magnitude + operand.slack for operand in (x, scale, bias, mean)))
    roundings = x.roundings + 8
    error = peak - magnitude + rounding(peak, result.center.dtype, roundings)
    return [replace(result.widened(error), magnitude=magnitude, roundings=roundings, unit=0.0)]
