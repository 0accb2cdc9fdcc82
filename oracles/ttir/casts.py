"""Conversions to and from floats. One whose rounding is specified is exact wherever its operand is."""

import numpy as np

from . import ends
from .ends import ANYTHING, Interval, mapped, overridden
from .formats import FORMATS, Array, Direction, Format, gap, rounded

_E5M2 = FORMATS["f8E5M2"]


def _to_fp8(x: Interval, to: Format, direction: Direction) -> Interval:
    """The hardware's conversion saturates.

    Before sm_89, Triton converts to E5M2 through float16 and an integer addition, and its own tests excuse the result.
    Near a tie it may go either way, too large a number may become infinite, and a NaN may become anything.
    """
    if to == _E5M2:
        below, above = mapped(lambda end: 2 * gap(end, FORMATS["f16"]), x)
        inexact = (rounded(x[0], to) != x[0]) | (x[0] != x[1])
        low = np.where(x[0] > 0, np.maximum(x[0] - below, 0), x[0] - below)
        high = np.where(x[1] < 0, np.minimum(x[1] + above, -0.0), x[1] + above)
        x = ends.chosen(inexact, (low, high), x)
    low, high = mapped(lambda end: rounded(end, to, direction), x)
    if to.has_infinity:
        return ends.classified((np.minimum(low, to.largest), np.maximum(high, -to.largest)), np.array(False))
    return ends.with_nans(mapped(lambda end: end.clip(-to.largest, to.largest), (low, high)), [x])


def between_floats(x: Interval, source: Format, to: Format, direction: Direction = np.rint) -> Interval:
    if to.bits == 8:
        return _to_fp8(x, to, direction)
    if to.precision < source.precision or to.largest < source.largest:
        return ends.with_nans(mapped(lambda end: rounded(end, to, direction), x), [x])
    if source == _E5M2 and to == FORMATS["bf16"]:  # Triton moves the bits and multiplies, which suits only numbers.
        return overridden(~(np.isfinite(x[0]) & np.isfinite(x[1])), ANYTHING, x)
    return ends.with_nans(x, [x])


def _sticky(whole: Array) -> Array:
    """A 64-bit integer as a float64 that every shorter type rounds as it would the integer."""
    odd = whole >> 11 << 11 | (whole & 0x7FF != 0).astype(whole.dtype) << 11
    converted = whole.astype(np.float64)
    return np.where(abs(converted) < 2.0**53, converted, odd.astype(np.float64))


def from_integer(whole: Array, to: Format, direction: Direction = np.rint) -> Interval:
    """`whole` is int64 or uint64. To float64, it is rounded to the nearest."""
    if to.bits == 64:
        return ends.point(whole.astype(np.float64))
    value = _sticky(whole)
    if to.bits == 8:
        return _to_fp8(ends.point(value), to, direction)
    result = rounded(value, to, direction)
    if to != FORMATS["bf16"]:
        return ends.point(result)
    twice = rounded(rounded(value, FORMATS["f32"]), to)  # Before sm_90 there is no instruction for it.
    return np.minimum(result, twice), np.maximum(result, twice)


def to_integer(x: Interval, bits: int, signed: bool, direction: Direction = np.trunc) -> tuple[Array, Array]:
    """The result as an int64, and where it is not known or does not fit."""
    low, high = mapped(direction, x)
    least = -(2.0 ** (bits - 1)) if signed else 0.0
    fits = (low == high) & (low >= least) & (high < least + 2.0**bits)
    whole = np.where(fits, low, 0)
    return np.where(whole < 2.0**63, whole, whole - 2.0**64).astype(np.int64), ~fits
