"""The ranges of libdevice's mathematical functions over intervals, before any error or rounding."""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from . import ends
from .ends import ANYTHING, Interval, corners, magnitude, overridden
from .formats import Array, Format
from .intervals import reciprocal, rising

Bounds = Callable[..., Interval]


def scalar(function: Callable[..., float]) -> Callable[..., Array]:
    """One of Python's, over arrays. It gives an infinity where Python raises."""

    def guarded(*arguments: float) -> float:
        try:
            return function(*arguments)
        except (ValueError, OverflowError):
            return math.inf

    return np.vectorize(guarded, otypes=[float])


def at_points(function: Callable[..., Array], domain: Callable[..., Array] | None = None) -> Bounds:
    """A function of which only finite results of exact operands, inside `domain`, are known."""

    def bounds(*operands: Interval) -> Interval:
        values = [x[0] for x in operands]
        result = function(*values)
        unknown = ends.any_of([x[0] != x[1] for x in operands]) | ~np.isfinite(result)
        return overridden(unknown | ~domain(*values) if domain else unknown, ANYTHING, ends.point(result))

    return bounds


def power(base: Interval, exponent: Interval) -> Interval:
    low, high = corners(np.power, base, exponent)
    crosses_zero = ends.has_either_sign(base) & (base[0] <= 0)
    low = np.where(crosses_zero & (exponent[1] > 0), np.minimum(low, 0), low)
    exact = (base[0] == base[1]) & (exponent[0] == exponent[1])
    may_be_nan = (base[0] < 0) & ~ends.is_whole(exponent) & ~exact
    return overridden(may_be_nan | (crosses_zero & (exponent[0] < 0)), ANYTHING, (low, high))


def angle(y: Interval, x: Interval) -> Interval:
    """It jumps along the negative x axis."""
    return overridden(ends.has_either_sign(y) & (x[0] <= 0), ANYTHING, corners(np.arctan2, y, x))


def tangent(x: Interval) -> Interval:
    """Across a pole that is nearer than 1, the ends come out of order, which says nothing."""
    return overridden(x[1] - x[0] > 1, ANYTHING, ends.mapped(np.tan, x))


def norm(*operands: Interval) -> Interval:
    lows, highs = zip(*map(magnitude, operands), strict=True)
    return functools.reduce(np.hypot, lows), functools.reduce(np.hypot, highs)


def rounded_away(x: Array) -> Array:
    whole = np.trunc(x)
    return whole + np.copysign(abs(x - whole) >= 0.5, x)


def copysign(x: Interval, sign: Interval, to: Format) -> Interval:
    size = magnitude(x)
    signed = ends.chosen(np.signbit(sign[0]), ends.negated(size), size)
    return ends.with_nans(overridden(ends.has_either_sign(sign), (-size[1], size[1]), signed), [x])


def next_after(x: Interval, goal: Interval, to: Format) -> Interval:
    dtype = f"f{to.bits // 8}"

    def step(a: Array, b: Array) -> Array:
        return np.nextafter(a.astype(dtype), b.astype(dtype)).astype(np.float64)

    return ends.computed(at_points(step, lambda a, b: abs(a) > to.tiny), (x, goal), to)


def inverse_erf(x: float) -> float:
    """The inverse of the distribution loses a small operand's low bits. Newton's steps bring them back."""
    y = -NormalDist().inv_cdf((1 - abs(x)) / 2) / math.sqrt(2)
    if abs(x) < 0.5:
        for _ in range(2):
            y -= (math.erf(y) - abs(x)) * math.exp(y * y) * math.sqrt(math.pi) / 2
    return math.copysign(y, x)


def inside(least: float, most: float, bounds: Bounds) -> Bounds:
    return lambda x: overridden(~((x[0] > least) & (x[1] < most)), ANYTHING, bounds(x))


def reciprocal_norm(*operands: Interval) -> Interval:
    """The norm may overflow here though its reciprocal is a number."""
    length = norm(*operands)
    return overridden(np.isinf(length[1]), ANYTHING, reciprocal(length))


erfc = scalar(math.erfc)
exp10 = rising(lambda x: np.power(10.0, x))
