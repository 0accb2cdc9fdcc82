"""Arithmetic that says how far a correct implementation may be from its result.

Integers are exact, and an element that overflows is left open. A float is exact if every partial result is
representable, in whatever order it is computed. Otherwise it has the forward error bound of its operations.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .case import Array
from .values import Inexact

Dtype = np.dtype[Any]


def within(values: Array, slack: Array | float) -> Array | Inexact:
    slack = np.asarray(slack, np.float64)
    return Inexact(values, np.broadcast_to(slack, values.shape)) if values.size and np.count_nonzero(slack) else values


def opened(result: Array | Inexact, where: ArrayLike = True) -> Array | Inexact:
    """The result, with any value allowed at these elements."""
    values, slack = (result.array, result.slack) if isinstance(result, Inexact) else (result, 0.0)
    return within(values, np.where(where, np.inf, slack))


def exact_at(result: Array | Inexact, where: ArrayLike) -> Array | Inexact:
    """The result, with no slack at these elements."""
    return within(result.array, np.where(where, 0.0, result.slack)) if isinstance(result, Inexact) else result


def allowance(dtype: Dtype) -> float:
    """How far an elementary function, such as exp or erf, may be off: in the lower half of the significand's digits.

    The specs give no accuracy. Kernels use polynomial approximations, and some have only float32's for doubles. A
    wrong formula, constant or branch is off by far more.
    """
    digits = min(np.finfo(dtype).nmant, np.finfo(np.float32).nmant) + 1
    return 2.0 ** -math.ceil(digits / 2)


def wide(x: Array) -> Array:
    """In a type in which arithmetic on `x` is exact, or at least no worse."""
    return x.astype(np.float64 if x.dtype.kind == "f" else object)


def integers(exact: Any, dtype: Dtype, *, magnitude: Any = None, slack: float = 0) -> Array | Inexact:
    """Python integers as `dtype`. An element is open if it, or the `magnitude` of its partial results, does not fit."""
    exact, info = np.asarray(exact, object), np.iinfo(dtype)
    fits = np.asarray((exact >= info.min) & (exact <= info.max), bool)
    wrapped = np.asarray((exact - info.min) % (1 << info.bits) + info.min, object).astype(dtype)
    if magnitude is not None:
        fits = fits & np.asarray(np.asarray(magnitude, object) <= info.max, bool)
    return within(wrapped, np.where(fits, slack, np.inf))


def quantum(x: Array) -> float:
    """The largest power of two that divides every finite element, up to 1."""
    values = x[np.isfinite(x)].astype(np.float64)
    if (values == np.rint(values)).all():
        return 1.0
    mantissas, exponents = np.frexp(values[values != 0])
    bits = (mantissas * 2.0**53).astype(np.int64)
    return float(np.ldexp((bits & -bits).astype(np.float64), exponents - 53).min())


def floats(value: Any, magnitude: Any, dtype: Dtype, *, steps: int, unit: float = 0.0) -> Array | Inexact:
    """A float64 `value` as `dtype`, reached in `steps` roundings of partial results no larger than `magnitude`.

    If all of those are multiples of `unit` and fit the significand, none of them rounds.
    """
    value, magnitude, info = np.asarray(value, np.float64), np.asarray(magnitude, np.float64), np.finfo(dtype)
    tiny = float(info.tiny)
    exact = magnitude < unit * 2.0 ** (info.nmant + 1) if unit >= tiny else False
    # eps is twice the unit roundoff, which covers our own error too. Subnormal numbers may be flushed to zero.
    bound = magnitude * math.expm1(min((steps + 1) * float(info.eps), 50)) + (steps + 1) * tiny
    in_range = magnitude + bound <= float(info.max)
    return within(value.astype(dtype), np.where(exact, 0.0, np.where(in_range, bound, np.inf)))


def sum_of_products(formula: Callable[..., Any], *operands: Array, terms: int, degree: int = 1) -> Array | Inexact:
    """`formula` adds up to `terms` products, of at most `degree` elements from each operand, and never subtracts."""
    dtype, values = operands[0].dtype, [wide(each) for each in operands]
    value, magnitude = formula(*values), formula(*(np.asarray(abs(each), each.dtype) for each in values))
    if dtype.kind != "f":
        return integers(value, dtype, magnitude=magnitude)
    unit = math.prod(map(quantum, operands)) ** degree
    return floats(value, magnitude, dtype, steps=terms + degree * len(operands), unit=unit)


def elementwise(function: Callable[..., Any], *operands: Array, exact: Array | bool) -> Array | Inexact:
    """One IEEE operation. Its result is exact where `exact` says so, and wherever an operand is not finite."""
    dtype, values = operands[0].dtype, np.broadcast_arrays(*map(wide, operands))
    value = np.asarray(function(*values))
    result = floats(value, abs(value), dtype, steps=3)  # Hardware may divide by multiplying with a reciprocal.
    if not isinstance(result, Inexact):
        return result
    special = ~np.logical_and.reduce([np.isfinite(each) for each in values])
    normal = (value == 0) | (abs(value) >= np.finfo(dtype).tiny)
    return within(result.array, np.where(special | (exact & normal & (result.array == value)), 0.0, result.slack))


def lowest(dtype: Dtype) -> Any:
    return -np.inf if dtype.kind == "f" else False if dtype.kind == "b" else np.iinfo(dtype).min


def highest(dtype: Dtype) -> Any:
    return np.inf if dtype.kind == "f" else True if dtype.kind == "b" else np.iinfo(dtype).max


def has_nan(*arrays: Array) -> bool:
    return any(each.dtype.kind == "f" and np.isnan(each).any() for each in arrays)
