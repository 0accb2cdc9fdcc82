"""Float sums and products whose order is the compiler's: reductions, scans and matrix products.

In any order, a sum of n terms is off by at most n - 1 roundings of the sum of their magnitudes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import ends, intervals
from .ends import ANYTHING, SOME_NAN, Interval, mapped, overridden
from .formats import TF32, Array, Format

Fold = Callable[[np.ufunc, Array], Array]
"""A reduction or a scan along one axis, with this operation."""


class Precision(NamedTuple):
    """How a matrix product treats float32 factors."""

    parts: int = 1  # It splits each product into so many.
    error: float = 0.0  # of each product, for the parts that it drops
    factors: Format | None = None  # It first rounds them to this, in either direction.


PRECISIONS = {
    "ieee": Precision(),
    "tf32": Precision(factors=TF32),
    "tf32x3": Precision(3, 2.0**-19),
    "bf16x3": Precision(3, 2.0**-14),
    "bf16x6": Precision(6, 2.0**-21),
}
_UNSPLIT = 256  # A whole number up to this is its own first part.
_FP8_ACCUMULATOR_ULP = 2.0**-13  # Tensor cores keep only about 14 bits of a sum of 8-bit products.


def _settled(total: Interval, size: Array, roundings: Array | int, unit: float, to: Format) -> Interval:
    """`total` is the true sum. Each rounding is off by `unit` of `size`, or by what underflow loses."""
    if to.bits == 64:
        unit += to.ulp / 2  # for the sum that was computed here
    lost = to.tiny if to.may_flush else to.tiny * to.ulp
    slack = size * (roundings * unit) + np.minimum(size, roundings * lost)
    result = ends.with_either_zero(ends.flushed(ends.nearest((total[0] - slack, total[1] + slack), to), to))
    if size.max() + slack.max() > to.largest:  # In some order it may overflow on the way.
        return overridden(size + slack > to.largest, ANYTHING, result)
    return result


def total(x: Interval, fold: Fold, to: Format, *, truncated: bool = False) -> Interval:
    """With `truncated`, the additions may be a tensor core's, which do not round to the nearest."""
    x = ends.flushed(x, to)
    sizes = ends.size_of(x)
    size = fold(np.add, sizes)
    exact = fold(np.logical_and, ends.is_whole(x)) & (size * to.ulp <= 1)
    roundings = np.where(exact, 0, np.maximum(fold(np.add, sizes > 0) - 1, 0))
    true_sum = mapped(lambda end: fold(np.add, end), x)
    result = _settled(true_sum, size, roundings, to.ulp if truncated else to.ulp / 2, to)
    if ends.all_finite(result):
        return result
    both_infinities = fold(np.logical_or, x[0] == np.inf) & fold(np.logical_or, x[1] == -np.inf)
    certainly_nan = fold(np.logical_or, ends.is_nan(x)) | both_infinities
    return ends.classified(result, certainly_nan & ~fold(np.logical_or, ends.is_anything(x)))


def product(x: Interval, fold: Fold, to: Format) -> Interval:
    """In some order, all the factors above 1 or all those below it come first, and may overflow or underflow."""
    x = ends.flushed(x, to)
    least, most = ends.magnitude(x)
    roundings = fold(np.add, np.ones(most.shape)) - 1
    growth = (1 + to.ulp) ** roundings
    peak = fold(np.multiply, np.maximum(most, 1))
    exact = fold(np.logical_and, ends.is_whole(x)) & (peak * to.ulp <= 1)
    underflows = (fold(np.multiply, np.minimum(least, 1)) < to.tiny * growth) & ~fold(np.logical_or, most == 0)
    lost = np.where(underflows, roundings * growth * to.tiny * peak, 0)
    growth = np.where(exact, 1, growth)
    low = np.maximum(fold(np.multiply, least) / growth - lost, 0)
    high = fold(np.multiply, most) * growth + lost
    signed = ends.chosen(fold(np.logical_xor, x[0] < 0), (-high, -low), (low, high))
    signed = overridden(fold(np.logical_or, (x[0] < 0) & (x[1] > 0)), (-high, high), signed)
    result = ends.with_either_zero(ends.flushed(ends.outwards(signed, to), to))
    certainly_nan = fold(np.logical_or, ends.is_nan(x)) & ~fold(np.logical_or, ends.is_anything(x))
    return ends.classified(overridden(~(peak * growth <= to.largest), ANYTHING, result), certainly_nan)


def extreme(name: str, x: Interval, fold: Fold, to: Format) -> Interval:
    picked = mapped(lambda end: fold(intervals.EXTREMES[name], end), x)
    return intervals.extreme_of(picked, fold(np.logical_or, ends.is_anything(x)), to)


def _all_whole(x: Interval) -> bool:
    first_row = (0,) * (x[0].ndim - 1)
    return bool(ends.is_whole(mapped(lambda end: end[first_row], x)).all() and ends.is_whole(x).all())


def _centred(x: Interval) -> tuple[Array, Array | None]:
    """Its middle, and its radius unless that is zero."""
    if x[0] is x[1]:
        return x[0], None
    middle = x[0] / 2 + x[1] / 2
    return middle, np.maximum(x[1] - middle, middle - x[0])


def _products(a: Interval, b: Interval) -> tuple[Interval, Array]:
    """The true matrix product of finite factors, and that of their magnitudes."""
    a_middle, a_radius = _centred(a)
    b_middle, b_radius = _centred(b)
    middle = a_middle @ b_middle
    a_size = abs(a_middle)
    b_size = abs(b_middle)
    size = a_size @ b_size
    if a_radius is None and b_radius is None:
        return ends.point(middle), size
    radius = 0.0
    if b_radius is not None:
        radius = a_size @ b_radius
        b_size = b_size + b_radius
    if a_radius is not None:
        radius = radius + a_radius @ b_size
    return (middle - radius, middle + radius), size + radius


def _finite_dot(a: Interval, b: Interval, c: Interval, factors: Format, to: Format, precision: Precision) -> Interval:
    true_product, size = _products(a, b)
    size += ends.size_of(c)
    ulp = max(to.ulp, _FP8_ACCUMULATOR_ULP) if factors.bits == 8 else to.ulp
    exact = _all_whole(a) and _all_whole(b) and _all_whole(c) and size.max() * ulp <= 1
    if exact and precision.parts > 1:
        exact = max(ends.size_of(a).max(), ends.size_of(b).max()) <= _UNSPLIT
    roundings = 0 if exact else precision.parts * a[0].shape[-1] + 1 + int(precision.error / ulp)
    result = _settled(intervals.plus(true_product, c), size, roundings, ulp, to)
    return result if ends.all_finite(result) else ends.classified(result, ends.is_nan(c))


def dot(a: Interval, b: Interval, c: Interval, factors: Format, to: Format, precision: Precision) -> Interval:
    """`a @ b + c`. Tensor cores truncate, so each addition may be off by a whole ulp."""
    a, b = (ends.flushed(x, factors) for x in (a, b))
    c = ends.flushed(c, to)
    if precision.factors:
        a, b = (ends.outwards(x, precision.factors) for x in (a, b))
    if ends.all_finite(a) and ends.all_finite(b):
        return _finite_dot(a, b, c, factors, to, precision)

    def reached(flag: Callable[[Interval], Array]) -> Array:
        return np.logical_or(flag(a).any(-1, keepdims=True), flag(b).any(-2, keepdims=True))

    def not_finite(x: Interval) -> Array:
        return ~(np.isfinite(x[0]) & np.isfinite(x[1]))

    left, right = (ends.chosen(not_finite(x), ends.point(np.array(0.0)), x) for x in (a, b))
    result = overridden(reached(not_finite), ANYTHING, _finite_dot(left, right, c, factors, to, precision))
    return overridden(reached(ends.is_nan) & ~reached(ends.is_anything) & ~ends.is_anything(c), SOME_NAN, result)
