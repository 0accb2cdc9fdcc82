"""Quantization. An integer is certain unless its quotient is near a tie, and otherwise uncertain by whole steps."""

from dataclasses import replace

import numpy as np

from ...bounded import Bounded
from ...case import Array
from .enclosure import Enclosure, NoBound, Step, hull, rounding, rule

_REQUANTIZING = 8  # roundings in which an integer kernel combines its scales and zero points


def _for_each_element(step: Step, parameter: Array) -> Array:
    """A scale or a zero point, spread over the data as the node spreads it."""
    if parameter.size == 1:
        return parameter.astype(np.float64).reshape(())
    ones = Enclosure.of(np.ones(step.operand(0).center.shape, np.int32))
    attributes = {name: value for name, value in step.node.attributes.items() if name in ("axis", "block_size")}
    node = replace(step.node, op="DequantizeLinear", attributes=attributes)
    return replace(step, node=node, operands=[ones, Enclosure.of(parameter.astype(np.float64))]).at_centers()[0].center


@rule("QuantizeLinear")
def quantize(step: Step) -> list[Enclosure]:
    """A fused kernel may add the zero point before it rounds, so it breaks even an exact tie in its own way."""
    step.require_exact(but=[0])
    x = step.operand(0)
    (result,) = step.at_centers()
    if x.is_exact and not x.roundings:
        return [result]
    if result.center.dtype.kind not in "iu":
        return [result.opened()]
    if x.is_float:
        span = 2.0 ** (8 * result.center.itemsize) * _for_each_element(step, step.operand(1).center)
        x = x.widened(rounding(np.asarray(x.magnitude + span), np.dtype(np.float32), _REQUANTIZING))
    return [hull(result, [step.at({0: end})[0] for end in x.ends()]).opened(np.isinf(x.slack))]


@rule("DequantizeLinear")
def dequantize(step: Step) -> list[Enclosure]:
    """Its terms are those of `x * scale - zero * scale`, which is how an integer kernel may have it."""
    x, scale, zero = step.operand(0), step.operand(1), step.optional(2)
    (result,) = step.at_centers()
    if not result.is_float:
        return step.own_results()
    steps = x.magnitude + (_for_each_element(step, zero.magnitude) if zero else 0)
    doubt = x.slack + (_for_each_element(step, zero.slack) if zero else 0)
    size = _for_each_element(step, scale.magnitude)
    magnitude = np.asarray(steps * size)
    error = doubt * size + (steps + doubt) * _for_each_element(step, scale.slack)
    unit = scale.quantum * x.quantum if step.is_exact else 0.0
    error = error + rounding(np.asarray(magnitude + error), result.center.dtype, 3, unit)
    return [replace(result.widened(error), magnitude=magnitude, roundings=3, unit=unit)]


@rule("DynamicQuantizeLinear")
def dynamic_quantize(step: Step) -> list[Enclosure]:
    """Each end of the range moves by no more than the largest error. The scale and the zero point follow."""
    x = step.operand(0)
    steps, scale, zero = step.at_centers()
    if x.is_exact:
        return [steps, scale, zero]
    float32 = x.center.dtype
    data = Bounded(x.wide, x.slack, float32)
    low, high = (Bounded(np.asarray(end(initial=0)), x.slack.max(), float32) for end in (x.wide.min, x.wide.max))
    size = (high - low) / 255

    def doubt(quotient: Bounded) -> Array:
        return np.rint(quotient.value + quotient.error) - np.rint(quotient.value - quotient.error)

    offset = doubt(low / size)
    return [steps.widened(doubt(data / size) + offset), scale.widened(size.error), zero.widened(offset)]


@rule("MatMulInteger")
def matmul_integer(step: Step) -> list[Enclosure]:
    """Only the first factor and its one zero point may be uncertain, as after DynamicQuantizeLinear."""
    step.require_exact(but=[0, 2])
    (result,) = step.at_centers()
    if step.is_exact:
        return [result]
    a, b, a_zero, b_zero = step.operand(0), step.operand(1), step.optional(2), step.optional(3)
    if b_zero and b_zero.center.ndim > 1:
        raise NoBound
    doubt = a.slack + (a_zero.slack.max(initial=0) if a_zero else 0)
    return [result.widened(doubt @ abs(b.wide - (b_zero.wide if b_zero else 0)))]
