"""Rounding an exact result once, in any of PTX's formats and directions.

An exact result is carried as the nearest float64 and a residual, of which only the sign matters: it says on which side
of that float64 the result lies.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..values import BITS, Array
from .syntax import Function


class Format(NamedTuple):
    precision: int  # in bits, with the implicit one
    least_exponent: int  # of the smallest subnormal number
    largest: float
    holder: type[np.floating]  # a NumPy type that holds all of its numbers


FORMATS = {
    "e4m3": Format(4, -9, 448.0, np.float16),
    "e5m2": Format(3, -16, 57344.0, np.float16),
    "f16": Format(11, -24, 65504.0, np.float16),
    "bf16": Format(8, -133, (2 - 2**-7) * 2.0**127, np.float32),
    "tf32": Format(11, -136, (2 - 2**-10) * 2.0**127, np.float32),
    "f32": Format(24, -149, (2 - 2**-23) * 2.0**127, np.float32),
    "f64": Format(53, -1074, (2 - 2**-52) * 2.0**1023, np.float64),
}

TO_INTEGER: dict[str, Function] = {
    "rn": np.rint,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
}


def rounded(type_: str, mode: str, nearest: Array, residual: Array | None = None) -> Array:
    """The number of a format to which an exact result rounds, in the format's holder."""
    format_ = FORMATS[type_]
    if residual is not None:
        if type_ == "f64":
            return _directed(nearest, residual, mode)
        nearest = _to_odd(nearest, residual)
    if type_ == "f64" or (mode == "rn" and type_ in ("f16", "f32")):
        return nearest.astype(format_.holder)
    value = nearest.astype(np.float64)
    unit = np.maximum(np.frexp(value)[1] - format_.precision, format_.least_exponent)
    result = np.ldexp(TO_INTEGER[mode](np.ldexp(value, -unit)), unit)
    overflows = (abs(result) > format_.largest) & np.isfinite(value)
    if np.count_nonzero(overflows):
        lowest = -format_.largest if mode in ("rz", "rp") else -math.inf
        highest = format_.largest if mode in ("rz", "rm") else math.inf
        result = np.where(overflows, np.where(value < 0, lowest, highest), result)
    return result.astype(format_.holder)


def _directed(nearest: Array, residual: Array, mode: str) -> Array:
    if mode == "rn":
        return nearest
    upwards = np.signbit(nearest) if mode == "rz" else np.array(mode == "rp")
    moves = np.where(upwards, residual > 0, residual < 0)
    return np.where(moves, np.nextafter(nearest, np.where(upwards, math.inf, -math.inf)), nearest)


def _to_odd(nearest: Array, residual: Array) -> Array:
    """Of the two float64 around an inexact result, the odd one. A narrower format rounds it as it would the result."""
    if not np.count_nonzero(residual):
        return nearest
    moves = (abs(residual) > 0) & (nearest.view(np.uint64) & 1 == 0)
    return np.where(moves, np.nextafter(nearest, np.copysign(math.inf, residual)), nearest)


def exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's sum of two float64 and its error, which is exact unless something overflows."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _exact_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Dekker's product of two float64 and its error, which is exact unless something overflows or underflows."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(x: Array) -> tuple[Array, Array]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def fused_double(a: Array, b: Array, c: Array) -> Array:
    """The float64 nearest to a * b + c, by Boldo and Melquiond's method. Extreme operands go through fractions."""
    a, b, c = np.broadcast_arrays(a, b, c)
    product, product_error = _exact_product(a, b)
    total, total_error = exact_sum(c, product)
    correction = _to_odd(*exact_sum(total_error, product_error))
    result = np.where(correction == 0, total, total + correction)
    usual = (np.maximum(abs(a), abs(b)) < 2.0**500) & (abs(c) < 2.0**1000) & (abs(product) > 2.0**-900)
    if usual.all():
        return result
    real_product = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(usual, result, np.where(real_product, c, total))
    extreme = ~usual & real_product & np.isfinite(c)
    result[extreme] = [_nearest(x * y + z) for x, y, z in _fractions(extreme, a, b, c)]
    return result


def _nearest(exact: Fraction) -> float:
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _fractions(chosen: Array, *arrays: Array) -> list[tuple[Fraction, ...]]:
    lanes = zip(*(each[chosen].tolist() for each in arrays), strict=True)
    return [tuple(map(Fraction, lane)) for lane in lanes]


def residual_of(excess: Callable[..., Fraction], nearest: Array, *operands: Array) -> Array:
    """The residual, lane by lane. `excess(nearest, *operands)` has the sign of the exact result less `nearest`.

    An infinity from finite operands counts as an overflow, so a caller must set aside a division by zero.
    """
    nearest, *others = np.broadcast_arrays(nearest, *operands)
    finite = np.logical_and.reduce([np.isfinite(each) for each in others])
    residual = np.where(finite & np.isinf(nearest), -nearest, 0.0)
    chosen = finite & np.isfinite(nearest)
    differences = [excess(*lane) for lane in _fractions(chosen, nearest, *others)]
    residual[chosen] = [(each > 0) - (each < 0) for each in differences]
    return residual


def flushed(x: Array) -> Array:
    """Subnormal numbers become zeros of their sign."""
    return np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x)


def saturated(x: Array) -> Array:
    """`.sat`: clamped to [+0, 1], with +0 for NaN."""
    return np.where(x > 0, np.minimum(x, 1), 0)


def canonical(x: Array) -> Array:
    """Each NaN becomes the canonical one, in which every bit but the sign is set."""
    bits = 8 * x.itemsize
    nan = np.array((1 << bits - 1) - 1, BITS[bits]).view(x.dtype)
    return np.where(np.isnan(x), nan, x)


def rectified(x: Array) -> Array:
    """`.relu`."""
    return canonical(np.where(x <= 0, 0, x))
