"""Operators that are monotone, piecewise monotone or discontinuous, and those that normalize."""

import functools
from dataclasses import replace

import numpy as np

from ...case import Array
from .enclosure import Enclosure, Step, hull, rounding, rule

# Each is monotone on either side of zero, or of the point given here.
_TURNING_POINTS = {"HardSwish": -1.5, "Gelu": -0.7517915, "Mish": -1.1924312}
_OF_ONE_ELEMENT = (
    "Abs Relu LeakyRelu PRelu Elu Selu Celu ThresholdedRelu Sigmoid HardSigmoid Tanh Erf Exp Log Sqrt Reciprocal "
    "Softplus Softsign Floor Ceil Round Sign Sinh Cosh Asin Acos Atan Asinh Acosh Atanh Not"
)


@rule(" ".join([_OF_ONE_ELEMENT, *_TURNING_POINTS]))
def piecewise_monotone(step: Step) -> list[Enclosure]:
    """Its extremes over an interval are at the ends, or at the turning point. A pole there opens the element."""
    step.require_exact(but=[0])
    x = step.operand(0)
    (result,) = step.at_centers()
    if x.is_exact:
        return [result]
    low, high = x.ends()
    turn = np.asarray(_TURNING_POINTS.get(step.node.op, 0)).astype(low.dtype)
    points = [low, high]
    if ((low < turn) & (turn < high)).any():
        points.append(np.minimum(np.maximum(low, turn), high))
    others = [step.at({0: np.where(np.isinf(x.slack), x.center, point)})[0] for point in points]
    return [hull(result, others).opened(np.isinf(x.slack))]


@rule("Pow")
def power(step: Step) -> list[Enclosure]:
    """A square keeps its terms, so that a variance may be computed as `mean(x * x) - mean(x) ** 2`."""
    (result,) = piecewise_monotone(step)
    x, exponent = step.operand(0), step.operand(1).wide
    if not result.is_float or not np.isin(exponent, (2, 3)).all():
        return [result]
    return [replace(result, magnitude=np.asarray(x.magnitude**exponent), roundings=x.roundings + 3, unit=0.0)]


@rule("Sin Cos")
def slope_at_most_one(step: Step) -> list[Enclosure]:
    x = step.operand(0)
    (result,) = step.at_centers()
    return [result.widened(np.where(x.slack > 0, x.slack + rounding(np.ones(()), x.center.dtype, 8), 0))]


@rule("Cast CastLike")
def cast(step: Step) -> list[Enclosure]:
    x = step.operand(0)
    (result,) = step.at_centers()
    if x.is_exact:
        return [x if result.center.dtype == x.center.dtype else result]
    if result.center.dtype.kind not in "biuf":
        return [result.opened(x.slack > 0)]
    if result.center.dtype.kind == "b":
        return [result.opened((x.slack > 0) & ~(abs(x.wide) > x.slack))]
    ends = x.ends()
    others = [step.at({0: end})[0] for end in ends]
    result = hull(result, others).opened(np.isinf(x.slack))
    if x.is_float and result.is_float:  # A rewrite may drop it, and then regroup the terms on both sides.
        return [replace(result, magnitude=x.magnitude, roundings=x.roundings + 1, unit=0.0)]
    if not x.is_float and not result.is_float:
        wraps = (others[0].wide != ends[0]) | (others[1].wide != ends[1])
        return [result.opened(wraps & (x.slack > 0))]
    return [result]


@rule("Max Min Clip And Or")
def increasing_in_all(step: Step) -> list[Enclosure]:
    (result,) = step.at_centers()
    if step.is_exact:
        return [result]
    data = {at: operand for at, operand in enumerate(step.operands) if operand}
    others = [step.at({at: operand.ends()[side] for at, operand in data.items()})[0] for side in (0, 1)]
    is_open = functools.reduce(np.logical_or, [np.isinf(operand.slack) for operand in data.values()])
    return [hull(result, others).widened(np.where(is_open, np.inf, 0))]


_OF_SIZES = ("ReduceL1", "ReduceL2", "ReduceSumSquare", "LpPool", "GlobalLpPool")


@rule("MaxPool GlobalMaxPool ReduceMax ReduceMin ReduceLogSum ReduceLogSumExp TopK " + " ".join(_OF_SIZES))
def increasing_in_many(step: Step) -> list[Enclosure]:
    """It grows with each element, or with its size. Indices are left open."""
    step.require_exact(but=[0])
    x = step.operand(0)
    result, *indices = step.at_centers()
    if x.is_exact:
        return [result, *indices]
    if step.node.op in _OF_SIZES:
        x = replace(x, center=np.asarray(abs(x.center)))
    low, high = x.ends()
    if step.node.op in _OF_SIZES:
        low = np.maximum(low, low.dtype.type(0))
    result = hull(result, [step.at({0: end})[0] for end in (low, high)])
    may_be_nan = np.isinf(x.slack).any()  # The spec does not order NaN, so it may spoil any result.
    return [result.opened(may_be_nan), *(index.opened() for index in indices)]


@rule("Equal Less LessOrEqual Greater GreaterOrEqual")
def comparison(step: Step) -> list[Enclosure]:
    (result,) = step.at_centers()
    if step.is_exact:
        return [result]
    a, b = step.operand(0), step.operand(1)
    (a_low, a_high), (b_low, b_high) = a.ends(), b.ends()
    return [result.opened((a.slack + b.slack > 0) & ~((a_high < b_low) | (b_high < a_low)))]


@rule("ArgMax ArgMin")
def arg_extreme(step: Step) -> list[Enclosure]:
    """The winner is certain if it still wins at its worst, against all the others at their best."""
    x = step.operand(0)
    (result,) = step.at_centers()
    if x.is_exact:
        return [result]
    axis = int(step.number("axis", 0))
    worst, best = x.ends() if step.node.op == "ArgMax" else reversed(x.ends())
    winner = step.at({}, keepdims=1)[0].center
    contest = best.copy()
    np.put_along_axis(contest, winner, np.take_along_axis(worst, winner, axis), axis)
    may_be_nan = np.isinf(x.slack).any(axis).reshape(result.center.shape)
    return [result.opened((step.at({0: contest})[0].center != result.center) | may_be_nan)]


@rule("Softmax LogSoftmax")
def softmax(step: Step) -> list[Enclosure]:
    """A share is largest with its own element at its highest and the whole row at its lowest."""
    x = step.operand(0)
    (result,) = step.at_centers()
    if x.is_exact or x.center.size == 0:
        return [result]
    axis = int(step.number("axis", -1 if step.opset >= 13 else 1)) % x.center.ndim
    axes = (axis,) if step.opset >= 13 else tuple(range(axis, x.center.ndim))
    shifted = x.wide - x.wide.max(axes, keepdims=True)

    def share(offset: Array | float) -> Array:
        logarithm = shifted + offset - np.log(np.exp(shifted - offset).sum(axes, keepdims=True))
        return np.exp(logarithm) if step.node.op == "Softmax" else logarithm

    spread = np.maximum(share(x.slack) - share(0), share(0) - share(-x.slack))
    is_open = np.isinf(x.slack).any(axes, keepdims=True)
    return [result.widened(spread + result.slack).opened(is_open)]


@rule("LayerNormalization RMSNormalization InstanceNormalization")
def normalization(step: Step) -> list[Enclosure]:
    """An error moves the standard deviation by no more than its own root mean square."""
    x, scale, bias = step.operand(0), step.operand(1), step.optional(2)
    result, *statistics = step.at_centers()
    if x.center.size == 0:
        return [result, *statistics]
    by_channel = step.node.op == "InstanceNormalization"
    first = 2 if by_channel else int(step.number("axis", -1)) % x.center.ndim

    def mean(values: Array) -> Array:
        return values.mean(tuple(range(first, x.center.ndim)), keepdims=True)

    def aligned(values: Array) -> Array:
        return values.reshape(-1, *[1] * (x.center.ndim - 2)) if by_channel else values

    deviations = x.wide if step.node.op == "RMSNormalization" else x.wide - mean(x.wide)
    sigma = np.sqrt(mean(deviations**2) + step.number("epsilon", 1e-5))
    sigma_error = np.sqrt(mean(x.slack**2))
    least = np.maximum(sigma - sigma_error, 0)
    normal = abs(deviations) / sigma
    error = (x.slack + mean(x.slack) + normal * sigma_error) / least
    error = error * aligned(abs(scale.wide)) + (normal + error) * aligned(scale.slack)
    if bias:
        error = error + aligned(bias.slack)
    # The node's own rounding is known at the centres. It grows with the values, and with the cube of 1 / sigma.
    farthest = step.at({0: (x.wide + np.copysign(x.slack, deviations)).astype(x.center.dtype)})[0]
    own = np.maximum(result.slack, farthest.slack) * ((sigma + sigma_error) / least) ** 3
    error = error + rounding(error, x.center.dtype, 4) + own - result.slack
    return [result.widened(error), *(value.opened(not x.is_exact) for value in statistics)]
