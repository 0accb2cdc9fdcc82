"""The elementwise operations: each gives its lanes' values, and which of them are undefined.

Division truncates, as in C. Signed overflow and an oversized shift leave a lane undefined, and unsigned arithmetic
wraps. A float lane is defined only while it is a small multiple of a small power of two, so that it is exact in any
order of evaluation and with or without fused multiply-add.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .dtypes import FLOAT8S, holds_floats, numpy_dtype

Array: TypeAlias = NDArray[Any]
Lanes: TypeAlias = tuple[Array, Any]  # the values, and a bool or bool array that is true where they are undefined

# The steps to the unit, and the largest magnitude.
_FLOAT_STEPS = {
    numpy_dtype("float32"): (16, 2.0**19),
    numpy_dtype("float64"): (16, 2.0**40),
    numpy_dtype("bfloat16"): (4, 2.0**6),
    **dict.fromkeys(map(numpy_dtype, ("float16", *FLOAT8S)), (4, 2.0**8)),
}


class Undefined(Exception):
    """The launch as a whole has no defined meaning, or is beyond our limits."""


def in_full(lanes: Lanes) -> Array:
    """For each lane, whether it is undefined."""
    return np.broadcast_to(lanes[1], lanes[0].shape)


def defined(lanes: Lanes, what: str) -> Array:
    if lanes[1] is not False and np.any(lanes[1]):
        raise Undefined(f"{what} is undefined")
    return lanes[0]


def exactly(value: Array, dtype: np.dtype[Any], magnitude: Array | None = None) -> Lanes:
    """A float64 result as `dtype`. `magnitude` bounds its partial results."""
    steps, largest = _FLOAT_STEPS[dtype]
    size = abs(value) if magnitude is None else magnitude
    result = value.astype(dtype)
    is_exact = (size <= largest) & (np.rint(value * steps) == value * steps)
    if dtype.itemsize == 1:  # It has too few bits for all of those.
        is_exact = is_exact & (result.astype(np.float64) == value)
    return result, ~is_exact


def _signed_limit(dtype: np.dtype[Any]) -> float:
    """For an estimate in float64, which is exact up to 32 bits. At 64, a lane very near the limit is given up too."""
    return 2.0 ** (8 * dtype.itemsize - 1) - (4096 if dtype.itemsize == 8 else 0)


def _ring(function: Callable[..., Array]) -> Callable[..., Lanes]:
    def operation(*operands: Array) -> Lanes:
        dtype = operands[0].dtype
        if dtype.kind == "u":
            return function(*operands), False
        estimate = function(*(each.astype(np.float64) for each in operands))
        if holds_floats(dtype):
            return exactly(estimate, dtype)
        limit = _signed_limit(dtype)
        return function(*operands), (estimate >= limit) | (estimate < -limit)

    return operation


def _remainder(a: Array, b: Array) -> Lanes:
    if (b == 0).any() or (a.dtype.kind == "i" and ((a == np.iinfo(a.dtype).min) & (b == -1)).any()):
        raise Undefined("division by zero, or of the minimum by -1")
    return np.fmod(a, b), False


def _quotient(a: Array, b: Array) -> Lanes:
    return (a - _remainder(a, b)[0]) // b, False


def _ceiling_quotient(a: Array, b: Array) -> Lanes:
    """`(a + b - 1) // b`, which is a ceiling only for positive operands."""
    total, overflows = _ring(np.add)(a, b)
    return _quotient(total - total.dtype.type(1), b)[0], overflows | (total == np.iinfo(a.dtype).min)


def _shift_right(a: Array, n: Array) -> Lanes:
    return a >> n, (n < 0) | (n >= 8 * a.itemsize)


def _shift_left(a: Array, n: Array) -> Lanes:
    back, oversized = _shift_right(a << n, n)
    return a << n, oversized | ((back != a) & (a.dtype.kind == "i"))


def _total(function: Callable[..., Array]) -> Callable[..., Lanes]:
    return lambda *operands: (function(*operands), False)


COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}

# The meaning, and the kinds of element that it takes, as `dtypes.kind` names them. Triton widens bfloat16 in a minimum.
BINARY: dict[str, tuple[Callable[..., Lanes], str]] = {
    "+": (_ring(np.add), "iufh"),
    "-": (_ring(np.subtract), "iufh"),
    "*": (_ring(np.multiply), "iufh"),
    "//": (_quotient, "iu"),
    "%": (_remainder, "iu"),
    "cdiv": (_ceiling_quotient, "i"),
    "<<": (_shift_left, "iu"),
    ">>": (_shift_right, "iu"),
    "&": (_total(np.bitwise_and), "iub"),
    "|": (_total(np.bitwise_or), "iub"),
    "^": (_total(np.bitwise_xor), "iub"),
    "minimum": (_total(np.minimum), "iuf"),
    "maximum": (_total(np.maximum), "iuf"),
    **{name: (_total(function), "iufh") for name, function in COMPARISONS.items()},
}
UNARY: dict[str, tuple[Callable[..., Lanes], str]] = {
    "neg": (_ring(np.negative), "ifh"),
    "abs": (_ring(np.abs), "ifh"),
    "not": (_total(np.invert), "iub"),
}


def cast(x: Array, dtype: np.dtype[Any]) -> Lanes:
    """Integers wrap. A float is truncated, and undefined if it does not fit."""
    if holds_floats(dtype):
        return exactly(x.astype(np.float64), dtype)
    if not holds_floats(x.dtype) or dtype.kind == "b":
        return x.astype(dtype), False
    wide = x.astype(np.float64)
    fits = (wide >= np.iinfo(dtype).min) & (wide <= np.iinfo(dtype).max)
    return np.where(fits, wide, 0).astype(dtype), ~fits


def summed(formula: Callable[..., Array], dtype: np.dtype[Any], *operands: Array) -> Lanes:
    """`formula` adds up products of the operands, in an order that is the compiler's to choose."""
    if dtype.kind == "u":
        return np.asarray(formula(*operands)).astype(dtype), False
    magnitude = formula(*(abs(each.astype(np.float64)) for each in operands))
    if holds_floats(dtype):
        return exactly(np.asarray(formula(*(each.astype(np.float64) for each in operands))), dtype, magnitude)
    value = np.asarray(formula(*(each.astype(np.int64) for each in operands)))
    return value.astype(dtype), magnitude >= _signed_limit(dtype)
