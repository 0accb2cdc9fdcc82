"""What is known of a float: two float64 ends, lane by lane.

| Low | High | The lane holds |
| --- | --- | --- |
| a number | a number | one between them, where -0 comes before +0. Both infinities at once are never used. |
| a NaN | the same NaN | exactly these bits |
| a NaN | another NaN | some NaN |
| a NaN | a number | anything |

Where every lane is known exactly, the two ends may be one object, and what is computed from them is computed once.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from .formats import Array, Format, rounded, snapped

Interval = tuple[Array, Array]
Rounding = Callable[[Interval, Format], Interval]

ANYTHING = (np.array(np.nan), np.array(0.0))
SOME_NAN = (np.array(np.nan), np.array(-1).view(np.float64))  # They share no byte, so no part of it passes for known.
_HUGE = 2.0**1023


def point(x: Array) -> Interval:
    return x, x


def mapped(function: Callable[[Array], Array], x: Interval) -> Interval:
    low = function(x[0])
    return low, low if x[0] is x[1] else function(x[1])


def chosen(condition: Array, a: Interval, b: Interval) -> Interval:
    low = np.where(condition, a[0], b[0])
    return low, low if a[0] is a[1] and b[0] is b[1] else np.where(condition, a[1], b[1])


def overridden(condition: Array, by: Interval, x: Interval) -> Interval:
    """For a condition that seldom holds."""
    return chosen(condition, by, x) if condition.any() else x


def any_of(flags: Sequence[Array]) -> Array:
    return functools.reduce(np.logical_or, flags)


def is_anything(x: Interval | Array) -> Array:
    return np.isnan(x[0]) & ~np.isnan(x[1])


def is_nan(x: Interval) -> Array:
    return np.isnan(x[0]) & np.isnan(x[1])


def is_whole(x: Interval) -> Array:
    return (x[0] == x[1]) & (x[0] == np.floor(x[0]))


def has_either_sign(x: Interval) -> Array:
    return (np.signbit(x[0]) != np.signbit(x[1])) | is_anything(x)


def all_finite(x: Interval) -> bool:
    return bool(x[0].min() > -np.inf and x[1].max() < np.inf)


def size_of(x: Interval) -> Array:
    """The greatest magnitude that is not an infinity, which no rounding changes."""
    if all_finite(x):
        return np.maximum(-x[0], x[1])
    return np.maximum(*mapped(lambda end: np.where(np.isfinite(end), abs(end), 0), x))


def negated(x: Interval) -> Interval:
    return mapped(np.negative, (x[1], x[0]))


def magnitude(x: Interval) -> Interval:
    low, high = mapped(np.abs, x)
    if low is high:
        return low, high
    return np.where((x[0] < 0) & (x[1] > 0), 0.0, np.minimum(low, high)), np.maximum(low, high)


def corners(function: Callable[..., Array], *operands: Interval) -> Interval:
    """The range of a function that is monotonic in each operand while the others are held."""
    choices = [x[:1] if x[0] is x[1] else x for x in operands]
    values = [function(*corner) for corner in itertools.product(*choices)]
    return functools.reduce(np.minimum, values), functools.reduce(np.maximum, values)


def flushed(x: Interval, to: Format) -> Interval:
    """With the zero that a subnormal may be taken for, which has its sign."""
    if not to.may_flush:
        return x
    low, high = x
    positive = (low > 0) & (low < to.tiny)
    negative = (high < 0) & (high > -to.tiny)
    if positive.any() or negative.any():
        return np.where(positive, 0.0, low), np.where(negative, -0.0, high)
    return x


def with_either_zero(x: Interval) -> Interval:
    """The sign of a computed zero is not followed: a sum that starts from +0, for one, loses it."""
    low, high = x
    at_low, at_high = mapped(lambda end: end == 0, x)
    if at_low.any() or at_high.any():
        return np.where(at_low, -0.0, low), np.where(at_high, 0.0, high)
    return x


def hull(a: Interval, b: Interval) -> Interval:
    """What could be either."""
    both = with_either_zero((np.minimum(a[0], b[0]), np.maximum(a[1], b[1])))
    return classified(both, is_nan(a) & is_nan(b))


def widened(x: Interval, relative: Array | float, to: Format) -> Interval:
    """With an error that is relative to the result, or to the least normal number, and never changes its sign."""
    below, above = mapped(lambda end: abs(end).clip(to.tiny, _HUGE) * relative, x)
    low = x[0] - below
    high = x[1] + above
    return np.where((x[0] >= 0) & (low < 0), 0.0, low), np.where((x[1] <= 0) & (high > 0), 0.0, high)


def nearest(x: Interval, to: Format) -> Interval:
    """Rounding keeps order, so the ends are rounded as the result is."""
    return mapped(lambda end: rounded(end, to), x)


def outwards(x: Interval, to: Format) -> Interval:
    """It holds the result both before and after any rounding."""
    low = snapped(x[0], to, np.floor)
    high = snapped(x[1], to, np.ceil)
    if low.min() >= -to.largest and high.max() <= to.largest:
        return low, high
    return rounded(x[0], to, np.floor), rounded(x[1], to, np.ceil)


def classified(x: Interval, certainly_nan: Array) -> Interval:
    """In the form of the table above. Where the ends say nothing and a NaN is not certain, it is anything."""
    says_nothing = ~(x[0] <= x[1]) | ((x[0] == -np.inf) & (x[1] == np.inf))
    return overridden(certainly_nan, SOME_NAN, overridden(says_nothing, ANYTHING, x))


def with_nans(result: Interval, operands: Sequence[Interval], *, propagates: bool = True) -> Interval:
    """Tell the NaNs that NumPy made from these operands apart: certain ones, and ones that are only possible.

    With `propagates`, one operand that is a NaN makes the result one whatever the others are.
    """
    if all_finite(result):
        return result
    certain = ~any_of([(x[0] != x[1]) & ~is_nan(x) for x in operands])
    if propagates:
        certain = certain | any_of([is_nan(x) for x in operands])
    unknown = any_of([is_anything(x) for x in operands])
    return classified(result, is_nan(result) & certain & ~unknown)


def computed(
    function: Callable[..., Interval],
    operands: Sequence[Interval],
    to: Format,
    rounding: Rounding = nearest,
    *,
    propagates: bool = True,
) -> Interval:
    """One instruction or library call. `function` bounds its result before rounding, and passes on a NaN in an end."""
    operands = [flushed(x, to) for x in operands]
    result = with_either_zero(flushed(rounding(function(*operands), to), to))
    return with_nans(result, operands, propagates=propagates)
