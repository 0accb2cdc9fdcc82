"""The float types of TTIR: their numbers as float64, their bits, and rounding to them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Direction = Callable[[Array], Array]
"""How a quotient becomes a whole number: `np.floor`, `np.ceil`, `np.trunc` or `np.rint`."""

_EXPONENT = 0x7FF << 52  # of a float64


class Format(NamedTuple):
    bits: int
    precision: int
    tiny: float  # the least normal number
    largest: float
    has_infinity: bool = True
    has_negative_zero: bool = True  # If not, its bits are the one NaN.

    @property
    def ulp(self) -> float:
        """The gap after 1."""
        return 2.0 ** (1 - self.precision)

    @property
    def may_flush(self) -> bool:
        """Whether instructions may take a subnormal for a zero. None does in the types of a short range."""
        return self.tiny <= 2.0**-126


FORMATS = {
    "f8E4M3FN": Format(8, 4, 2.0**-6, 448.0, has_infinity=False),
    "f8E4M3FNUZ": Format(8, 4, 2.0**-7, 240.0, has_infinity=False, has_negative_zero=False),
    "f8E5M2": Format(8, 3, 2.0**-14, 57344.0),
    "f8E5M2FNUZ": Format(8, 3, 2.0**-15, 57344.0, has_infinity=False, has_negative_zero=False),
    "f16": Format(16, 11, 2.0**-14, 65504.0),
    "bf16": Format(16, 8, 2.0**-126, 2.0**128 - 2.0**120),
    "f32": Format(32, 24, 2.0**-126, 2.0**128 - 2.0**104),
    "f64": Format(64, 53, 2.0**-1022, np.finfo(np.float64).max.item()),
}
TF32 = FORMATS["f32"]._replace(precision=11)


def _nan_of(bits: Array, to: Format) -> Array:
    """The float64 NaNs with the signs and payloads of these. A conversion would change a signalling one."""
    wide = bits.astype(np.int64)
    payload = wide & (1 << to.precision - 1) - 1
    return (wide >> to.bits - 1 << 63 | _EXPONENT | payload << 53 - to.precision).view(np.float64)


def _bits_of_nan(values: Array, to: Format) -> Array:
    """The inverse of `_nan_of`. A NaN whose payload is too long for the type becomes the quiet one."""
    if not to.has_negative_zero:
        return np.full(values.shape, -1 << to.bits - 1)
    wide = values.view(np.int64)
    sign = wide >> 63 << to.bits - 1
    magnitude = (1 << to.bits - 1) - 1
    if not to.has_infinity:
        return sign | magnitude
    fraction = (1 << to.precision - 1) - 1
    payload = wide >> 53 - to.precision & fraction
    return sign | magnitude & ~fraction | np.where(payload == 0, 1 << to.precision - 2, payload)


@functools.cache
def _numbers_of(to: Format) -> Array:
    """What each pattern of a short type means, in the order of unsigned integers."""
    patterns = np.arange(1 << to.bits)
    sign = 1 << to.bits - 1
    exponent, fraction = np.divmod(patterns % sign, 1 << to.precision - 1)
    significand = fraction * to.ulp + (exponent > 0)
    sizes = np.ldexp(significand * to.tiny, np.maximum(exponent, 1) - 1)
    is_nan = sizes > to.largest
    if to.has_infinity:
        sizes[is_nan] = np.inf
        is_nan &= fraction != 0
    numbers = np.where(patterns < sign, sizes, -sizes)
    numbers[is_nan] = _nan_of(patterns[is_nan], to)
    if not to.has_negative_zero:
        numbers[sign] = np.nan
    return numbers


def decode(bits: Array, element: str) -> Array:
    """From signed integers of the type's width. `encode` gives the same bits back, those of a NaN too."""
    to = FORMATS[element]
    bits = np.asarray(bits)
    if to.bits <= 16:
        return np.asarray(_numbers_of(to).take(bits.view(f"u{bits.itemsize}")))
    if to.bits == 64:
        return bits.view(np.float64).copy()
    stored = bits.view(np.float32)
    is_nan = np.isnan(stored)
    if not is_nan.any():
        return stored.astype(np.float64)
    return np.where(is_nan, _nan_of(bits, to), np.where(is_nan, 0, stored).astype(np.float64))


def encode(values: Array, element: str) -> Array:
    """Values that the type holds exactly, as signed integers of its width."""
    to = FORMATS[element]
    values = np.asarray(values, np.float64)
    if to.bits == 64:
        return values.copy().view(np.int64)
    is_nan = np.isnan(values)
    if is_nan.any():
        numbers = encode(np.where(is_nan, 0, values), element)
        return np.where(is_nan, _bits_of_nan(values, to), numbers).astype(numbers.dtype)
    if element == "bf16":
        return np.asarray(values.astype(np.float32).view(np.int32) >> 16).astype(np.int16)
    if to.bits > 8:
        return values.astype(f"f{to.bits // 8}").view(f"i{to.bits // 8}")
    sizes = _numbers_of(to)[:128]
    magnitude = np.searchsorted(sizes[~np.isnan(sizes)], abs(values))
    negative = np.signbit(values) if to.has_negative_zero else values < 0
    return np.asarray(magnitude - 128 * negative).astype(np.int8)


def gap(x: Array, to: Format) -> Array:
    """The distance between the type's numbers around `x`, as if its exponent had no upper limit."""
    power = np.asarray(np.asarray(x).view(np.int64) & _EXPONENT).view(np.float64)
    return power.clip(to.tiny, 2.0**1023) * to.ulp


def snapped(x: Array, to: Format, direction: Direction) -> Array:
    """Rounded to the type's precision. What is beyond its largest number stays so."""
    if to.bits == 64:
        return x
    step = gap(x, to)
    return direction(x / step) * step


def rounded(x: Array, to: Format, direction: Direction = np.rint) -> Array:
    """As IEEE 754 rounds, overflow included."""
    if direction is np.rint and to == FORMATS["f32"]:
        return x.astype(np.float32).astype(np.float64)
    result = snapped(x, to, direction)
    beyond = (abs(result) > to.largest) & np.isfinite(x)
    if not beyond.any():
        return result
    goes_outwards = direction(np.copysign(0.75, x)) != 0
    return np.where(beyond, np.copysign(np.where(goes_outwards, np.inf, to.largest), x), result)
