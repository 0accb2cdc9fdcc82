"""TTIR's elementwise float operations, over intervals that hold the result of every legal implementation.

An addition is rounded as IEEE 754 says. A product is rounded outwards, since it may be fused into an addition.
An approximate instruction has the error of NVIDIA's documentation. `ends` says what the two ends of a lane mean.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import ends
from .ends import ANYTHING, Interval, computed, corners, is_anything, mapped, overridden
from .formats import FORMATS, TF32, Array, Format, decode, encode

__all__ = ["FORMATS", "TF32", "Array", "Format", "Interval", "decode", "encode", "is_anything"]

Operation = Callable[..., Interval]
"""It takes its operands, and then the format of the result."""

_REFERENCE_ULPS = 4  # of NumPy's float64 functions
_ONE = ends.point(np.array(1.0))


def allowance(ulps: Array | float, to: Format) -> Array | float:
    """The relative error for a documented one, which counts from the rounded result.

    It is doubled, because NVIDIA's figures come from tests that are not exhaustive.
    """
    reference = _REFERENCE_ULPS if to.bits == 64 else 0
    return (2 * ulps + 1 + reference) * to.ulp


def plus(a: Interval, b: Interval) -> Interval:
    low = a[0] + b[0]
    return low, low if a[0] is a[1] and b[0] is b[1] else a[1] + b[1]


def add(a: Interval, b: Interval, to: Format, terms: int = 1) -> Interval:
    """`terms` is the length of the sum that this addition may be moved within."""

    def moved_within_a_sum(a: Interval, b: Interval) -> Interval:
        low, high = plus(a, b)
        size = ends.size_of(a) + ends.size_of(b)
        if size.max() * terms * to.ulp <= 1 and ends.is_whole(a).all() and ends.is_whole(b).all():
            return low, high
        slack = (terms + 1) * to.ulp * size
        return low - slack, high + slack

    return computed(plus if terms == 1 else moved_within_a_sum, (a, b), to)


def subtract(a: Interval, b: Interval, to: Format, terms: int = 1) -> Interval:
    return add(a, negate(b, to), to, terms)


def _is_short(x: Interval) -> Array:
    """Whether a product of two such numbers is exact in float64."""
    return (x[0] == x[0].astype(np.float32)) & (x[1] == x[1].astype(np.float32))


def multiply(a: Interval, b: Interval, to: Format, terms: int = 1) -> Interval:
    """`terms` is the length of the product that this multiplication may be moved within."""

    def times(a: Interval, b: Interval) -> Interval:
        product = corners(np.multiply, a, b)
        if terms > 1:
            return ends.widened(product, terms * to.ulp, to)
        if to.bits < 64:
            return product
        low, high = ends.widened(product, np.where(_is_short(a) & _is_short(b), 0, to.ulp), to)
        if ends.all_finite((low, high)):
            return low, high
        # A fused operation does not overflow on the way. In the other types, rounding outwards sees to that.
        infinite = ends.any_of([np.isinf(x[0]) & (x[0] == x[1]) for x in (a, b)])
        return ends.chosen(infinite, (low, high), (np.minimum(low, to.largest), np.maximum(high, -to.largest)))

    return computed(times, (a, b), to, ends.outwards)


def quotient(a: Interval, b: Interval) -> Interval:
    return overridden(ends.has_either_sign(b) & (b[0] <= 0), ANYTHING, corners(np.divide, a, b))


def _fast_quotient(a: Interval, b: Interval) -> Interval:
    """`div.approx` multiplies by a reciprocal, which is right only for a divisor whose reciprocal is normal."""
    size = ends.magnitude(b)
    return overridden((size[0] < 2.0**-126) | (size[1] > 2.0**126), ANYTHING, quotient(a, b))


def reciprocal(x: Interval) -> Interval:
    return quotient(_ONE, x)


def correctly_rounded(bounds: Callable[..., Interval]) -> Operation:
    """A sum, quotient or root that is rounded to float64 first is still rounded right to a type of up to 25 bits."""
    return lambda *given: computed(bounds, given[:-1], given[-1])


def approximate(
    bounds: Callable[..., Interval], ulps: float, *, per_unit: float = 0, absolute: float = 0, propagates: bool = True
) -> Operation:
    """`bounds` gives the range of the true function.

    The error grows by `per_unit` ulps with the size of the first operand, and by `absolute` ulps of 1 everywhere.
    """

    def within_error(operands: Sequence[Interval], to: Format) -> Interval:
        error = ulps
        if per_unit:  # Beyond this size an exponential has long left the range of every type.
            error = ulps + per_unit * np.minimum(ends.size_of(operands[0]), 2048)
        low, high = ends.widened(bounds(*operands), allowance(error, to), to)
        if absolute:
            slack = allowance(absolute, to)
            return low - slack, high + slack
        return low, high

    def apply(*given: Any) -> Interval:
        *operands, to = given
        return computed(lambda *xs: within_error(xs, to), operands, to, propagates=propagates)

    return apply


def rising(function: Callable[[Array], Array]) -> Callable[[Interval], Interval]:
    return lambda x: mapped(function, x)


def falling(function: Callable[[Array], Array]) -> Callable[[Interval], Interval]:
    return lambda x: mapped(function, (x[1], x[0]))


def wave(function: Callable[[Array], Array], slope: float = 1) -> Callable[[Interval], Interval]:
    """A function between -1 and 1 that is nowhere steeper than `slope`."""

    def bounds(x: Interval) -> Interval:
        value = function(x[0])
        width = np.where(x[0] == x[1], 0, slope * (x[1] - x[0]))
        result = np.maximum(value - width, -1), np.minimum(value + width, 1)
        return overridden(np.isinf(width), ANYTHING, result)

    return bounds


def _remainder(a: Interval, b: Interval, to: Format) -> Interval:
    """LLVM computes `a - trunc(a / b) * b`, whose bounds also hold the true remainder. On small integers they agree."""
    times = UNARY["trunc"](BINARY["divf"](a, b, to), to)
    result = subtract(a, multiply(times, b, to), to)
    result = overridden(~(np.isfinite(result[0]) & np.isfinite(result[1])), ANYTHING, result)
    exact = ends.is_whole(a) & ends.is_whole(b) & (abs(a[0]) * to.ulp < 0.25) & np.isfinite(b[0]) & (b[0] != 0)
    return overridden(exact, ends.with_either_zero(ends.point(np.fmod(a[0], b[0]))), result)


def negate(x: Interval, to: Format) -> Interval:
    """The PTX ISA does not say which NaN comes of a NaN."""
    return ends.with_nans(ends.negated(x), [x])


def _absolute(x: Interval, to: Format) -> Interval:
    return ends.with_nans(ends.magnitude(ends.flushed(x, to)), [x])


EXTREMES = {"maxnumf": np.fmax, "minnumf": np.fmin, "maximumf": np.maximum, "minimumf": np.minimum}
"""The first two pass over a NaN, and the others pass it on."""


def extreme_of(picked: Interval, unknown: Array, to: Format) -> Interval:
    """From the extreme of the low ends and that of the high ends, and where an operand may be anything."""
    result = ends.with_either_zero(ends.flushed(picked, to))
    if not ends.all_finite(result):
        result = ends.classified(result, ends.is_nan(result))
    return overridden(unknown, ANYTHING, result)


def _extreme(pick: np.ufunc) -> Operation:
    def apply(a: Interval, b: Interval, to: Format) -> Interval:
        low = pick(a[0], b[0])
        high = low if a[0] is a[1] and b[0] is b[1] else pick(a[1], b[1])
        return extreme_of((low, high), is_anything(a) | is_anything(b), to)

    return apply


def clamp(x: Interval, least: Interval, most: Interval, to: Format, propagates: bool = False) -> Interval:
    """`tl.clamp` leaves limits that are NaNs or out of order undefined, and does not say which limit a NaN becomes."""
    clamped = BINARY["minimumf"](BINARY["maximumf"](x, least, to), most, to)
    if not propagates:
        clamped = overridden(ends.is_nan(x), ends.hull(least, most), clamped)
    in_order = (least[1] <= most[0]) | ((least[0] == most[0]) & (least[1] == most[1]) & (least[0] == least[1]))
    return overridden(~in_order | np.isnan(least[0]), ANYTHING, clamped)


erf = np.vectorize(math.erf, otypes=[float])
square_root = rising(np.sqrt)

# Each of these may become an approximate instruction or a call of libdevice, so it has the error of the worse.
UNARY: dict[str, Operation] = {
    "negf": negate,
    "absf": _absolute,
    "exp": approximate(rising(np.exp), 2, per_unit=1.173),
    "exp2": approximate(rising(np.exp2), 2),
    "expm1": approximate(rising(np.expm1), 1),
    "log": approximate(rising(np.log), 3, absolute=3),
    "log2": approximate(rising(np.log2), 2, absolute=2),
    "log1p": approximate(rising(np.log1p), 1),
    "sqrt": approximate(square_root, 1),
    "precise_sqrt": correctly_rounded(square_root),
    "rsqrt": approximate(lambda x: reciprocal(square_root(x)), 2),
    "tanh": approximate(rising(np.tanh), 2, absolute=2),
    "erf": approximate(rising(erf), 2),
    "sin": approximate(wave(np.sin), 2, absolute=6),
    "cos": approximate(wave(np.cos), 2, absolute=6),
    "floor": correctly_rounded(rising(np.floor)),
    "ceil": correctly_rounded(rising(np.ceil)),
    "trunc": correctly_rounded(rising(np.trunc)),
    "rint": correctly_rounded(rising(np.rint)),
}
BINARY: dict[str, Operation] = {
    "addf": add,
    "subf": subtract,
    "mulf": multiply,
    "divf": approximate(quotient, 2),
    "approx_divf": approximate(_fast_quotient, 2),
    "precise_divf": correctly_rounded(quotient),
    "remf": _remainder,
    **{name: _extreme(pick) for name, pick in EXTREMES.items()},
}
TERNARY: dict[str, Operation] = {
    "fma": lambda a, b, c, to: add(multiply(a, b, to), c, to),
    "clampf": clamp,
}
OPERATIONS = UNARY | BINARY | TERNARY
ARITIES = {name: count for count, table in enumerate((UNARY, BINARY, TERNARY), 1) for name in table}

# Where each relation certainly holds, between numbers.
_CERTAIN: dict[str, Callable[[Interval, Interval], Array]] = {
    "lt": lambda a, b: a[1] < b[0],
    "le": lambda a, b: a[1] <= b[0],
    "gt": lambda a, b: a[0] > b[1],
    "ge": lambda a, b: a[0] >= b[1],
    "eq": lambda a, b: (a[0] == b[1]) & (a[1] == b[0]),
    "ne": lambda a, b: (a[1] < b[0]) | (a[0] > b[1]),
    "rd": lambda a, b: (a[0] <= a[1]) & (b[0] <= b[1]),
    "no": lambda a, b: np.zeros(np.shape(a[0]), bool),
}
_OPPOSITE = {"lt": "ge", "ge": "lt", "le": "gt", "gt": "le", "eq": "ne", "ne": "eq", "rd": "no", "no": "rd"}
PREDICATES = ("ord", "uno", *(order + relation for order in "ou" for relation in ("eq", "ne", "lt", "le", "gt", "ge")))


def compare(predicate: str, a: Interval, b: Interval) -> tuple[Array, Array]:
    """The result, and where it could be either. With a NaN, the unordered predicates hold and the others fail."""
    order, relation = predicate[0], predicate[1:]
    holds = _CERTAIN[relation](a, b)
    fails = _CERTAIN[_OPPOSITE[relation]](a, b)
    unordered = ends.is_nan(a) | ends.is_nan(b)
    if order == "u":
        holds = holds | unordered
    return holds, ~(holds | fails | unordered) | is_anything(a) | is_anything(b)
