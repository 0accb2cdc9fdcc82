"""Elementwise arithmetic, comparisons and logic, with broadcasting."""

import functools
from collections.abc import Callable

import numpy as np

from .. import numeric
from ..bounded import bounded
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .registry import NAN, VALUES, operator

_CLASSES = f"empty scalar {VALUES}"
Result = Array | Inexact


def _operands(c: Call, *operands: Array) -> None:
    c.broadcast(*(each.shape for each in operands))
    c.note_values(*operands)


_RING = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}


@operator(" ".join(_RING), rules="not-broadcastable", classes=_CLASSES)
def ring(c: Call, a: Array, b: Array) -> Result:
    _operands(c, a, b)
    function = _RING[c.operator.name]
    if a.dtype.kind != "f":
        return numeric.integers(function(numeric.wide(a), numeric.wide(b)), a.dtype)
    sizes, units = (abs(numeric.wide(a)), abs(numeric.wide(b))), (numeric.quantum(a), numeric.quantum(b))
    multiples = sizes[0] * sizes[1] / units[0] / units[1] if function is np.multiply else sum(sizes) / min(units)
    return numeric.elementwise(function, a, b, exact=multiples < 2.0**53)


def _divisor(c: Call, a: Array, b: Array) -> None:
    """Integer division is undefined for a zero divisor and for the one quotient that overflows."""
    c.broadcast(a.shape, b.shape)
    if a.dtype.kind != "f":
        for name, where in (("zero-divisor", b == 0), ("min-by-minus-one", (a == np.iinfo(a.dtype).min) & (b == -1))):
            c.note(name, where.any())
            c.unspecified(where.any(), "integer division by zero, or of the minimum by -1")
    c.note_values(a, b)


_DIVISION = f"{_CLASSES} zero-divisor min-by-minus-one"


@operator("Div", rules="not-broadcastable", classes=_DIVISION)
def div(c: Call, a: Array, b: Array) -> Result:
    _divisor(c, a, b)
    if a.dtype.kind == "f":
        return numeric.elementwise(np.divide, a, b, exact=abs(np.frexp(b)[0]) == 0.5)
    return np.asarray((a - np.fmod(a, b)) // b, a.dtype)


@operator("Mod", rules="not-broadcastable", classes=f"{_DIVISION} fmod")
def mod(c: Call, a: Array, b: Array, fmod: int = 0) -> Array:
    c.note("fmod", fmod)
    _divisor(c, a, b)
    is_float = a.dtype.kind == "f"
    c.may_refuse(c.opset < 28 and is_float != bool(fmod), "before opset 28, fmod is for floats alone")
    return np.asarray(np.fmod(a, b) if fmod else np.mod(a, b))


@operator("Sum", rules="not-broadcastable", classes=_CLASSES)
def sum_(c: Call, *operands: Array) -> Result:
    _operands(c, *operands)
    stacked = np.stack(np.broadcast_arrays(*operands))
    return numeric.sum_of_products(lambda each: each.sum(0), stacked, terms=len(operands))


@operator("Mean", rules="not-broadcastable", classes=_CLASSES)
def mean(c: Call, *operands: Array) -> Result:
    _operands(c, *operands)
    return bounded(np.stack(np.broadcast_arrays(*operands))).mean(0).moved(lambda each: each[0, ...]).result()


@operator("Max Min", rules="not-broadcastable", classes=_CLASSES)
def extreme(c: Call, *operands: Array) -> Array:
    _operands(c, *operands)
    c.unspecified(numeric.has_nan(*operands), NAN)
    return np.asarray(functools.reduce(np.maximum if c.operator.name == "Max" else np.minimum, operands))


@operator("Neg Abs", classes=_CLASSES)
def sign(c: Call, x: Array) -> Result:
    c.note_values(x)
    function = np.negative if c.operator.name == "Neg" else np.abs
    return np.asarray(function(x)) if x.dtype.kind == "f" else numeric.integers(function(numeric.wide(x)), x.dtype)


_STEPS = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint, "Sign": np.sign}


@operator(" ".join(_STEPS), classes=_CLASSES)
def step(c: Call, x: Array) -> Result:
    """A subnormal number may be taken for zero. The spec gives NaN no sign."""
    c.note_values(x)
    result = np.asarray(_STEPS[c.operator.name](x))
    if x.dtype.kind != "f":
        return result
    is_subnormal = (x != 0) & (abs(x) < np.finfo(x.dtype).tiny)
    return numeric.opened(numeric.within(result, is_subnormal), np.isnan(x) & (c.operator.name == "Sign"))


@operator("IsNaN", classes=_CLASSES)
def is_nan(c: Call, x: Array) -> Array:
    c.note_values(x)
    return np.asarray(np.isnan(x))


@operator("IsInf", classes=_CLASSES)
def is_inf(c: Call, x: Array, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    c.note_values(x)
    return np.asarray(np.isinf(x) & np.where(x < 0, bool(detect_negative), bool(detect_positive)))


@operator("Relu", classes=_CLASSES)
def relu(c: Call, x: Array) -> Result:
    c.note_values(x)
    return numeric.opened(np.asarray(np.maximum(x, x.dtype.type(0))), x != x)


@operator("Clip", rules="not-a-scalar", classes=f"{_CLASSES} inverted")
def clip(c: Call, x: Array, least: Array | None = None, most: Array | None = None) -> Result:
    low = numeric.lowest(x.dtype) if least is None else c.scalar(least)
    high = numeric.highest(x.dtype) if most is None else c.scalar(most)
    c.unspecified(low != low or high != high, NAN)
    c.note("inverted", low > high)
    c.note_values(x, *(each for each in (least, most) if each is not None))
    result = np.asarray(np.minimum(np.maximum(x, x.dtype.type(low)), x.dtype.type(high)))
    # An omitted bound is the type's largest finite value by the spec, and infinity in many implementations.
    unbounded = (least is None or most is None) and x.dtype.kind == "f" and (np.isinf(result) | np.isinf(x))
    return numeric.opened(result, (x != x) | unbounded)


_PREDICATES: dict[str, Callable[..., Array]] = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
_LOGIC: dict[str, Callable[..., Array]] = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}


@operator(" ".join(_PREDICATES), rules="not-broadcastable", classes=_CLASSES)
@operator(" ".join(_LOGIC), rules="not-broadcastable", classes="empty scalar")
def predicate(c: Call, a: Array, b: Array) -> Array:
    _operands(c, a, b)
    return np.asarray((_PREDICATES | _LOGIC)[c.operator.name](a, b))


@operator("Not BitwiseNot", classes="empty scalar")
def not_(c: Call, x: Array) -> Array:
    return np.asarray(~x)


_BITWISE = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}


@operator(" ".join(_BITWISE), rules="not-broadcastable", classes=_CLASSES)
def bitwise(c: Call, a: Array, b: Array) -> Array:
    _operands(c, a, b)
    return np.asarray(_BITWISE[c.operator.name](a, b))


@operator("BitShift", rules="not-broadcastable", classes=f"{_CLASSES} past-the-width")
def bit_shift(c: Call, x: Array, y: Array, direction: str) -> Array:
    """A count that is negative, or the width or more, shifts every bit out."""
    c.unspecified(direction not in ("LEFT", "RIGHT"), "an unknown direction")
    _operands(c, x, y)
    past = (y < 0) | (y >= 8 * x.dtype.itemsize)
    c.note("past-the-width", past.any())
    count = np.where(past, 0, y).astype(x.dtype)
    if direction == "LEFT":
        return np.where(past, 0, x << count).astype(x.dtype)
    sign = np.where(x < 0, -1, 0).astype(x.dtype)
    return np.where(past, sign, x >> count)
