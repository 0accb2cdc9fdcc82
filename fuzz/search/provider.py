"""A Hypothesis back end that reads a `ChoiceSource`. It serves any strategy that is not built on a `Chooser`.

A bounded integer is always one choice, so that Hypothesis can replay what a `Chooser` drew without it.
"""

import math
import struct
import sys
from collections.abc import Iterator
from typing import Any, ClassVar

from hypothesis.internal.conjecture.providers import PrimitiveProvider

from .choices import ChoiceSource, Sampler

_NARROW = 256  # Among so few values, uniform choices soon reach each one.
_LONGEST = 16  # of a string or of bytes, beyond its least length
_UNBOUNDED_BITS = 66
_FLOAT_PATTERNS = 1 << 64
_NOTABLE_FLOATS = (
    *(0.0, 0.5, 1.0, 2.0, 2.0**24, 2.0**31, 2.0**53, 2.0**63),
    *(sys.float_info.epsilon, sys.float_info.min, sys.float_info.max, math.ulp(0.0), math.inf, math.nan),
)


class Provider(PrimitiveProvider):
    """Its sites are told apart by their spans alone."""

    lifetime = "test_case"
    # Under `@given`, Hypothesis makes the instance and passes it nothing, so it takes its source from here.
    sources: ClassVar[Iterator[ChoiceSource]]

    def __init__(self, data: Any, /, source: ChoiceSource | None = None) -> None:
        super().__init__(data)
        self._source = source or next(Provider.sources)

    def _below(self, span: int, sample: Sampler | None = None) -> int:
        return self._source.below(span, -span, sample)

    def _between(self, low: int, high: int) -> int:
        span = high - low + 1
        if span <= _NARROW:
            return low + self._below(span)
        return low + self._below(span, lambda _: self._notable_integer(low, high) - low)

    def _notable_integer(self, low: int, high: int) -> int:
        """A uniform value of a wide range is never small, nor at an end, nor near a power of two."""
        rng = self._source.rng
        simplest = min(max(0, low), high)
        magnitude = 1 << rng.randrange((high - low).bit_length())
        sign = rng.choice((1, -1))
        candidates = (
            rng.choice((low, low + 1, high - 1, high)),
            simplest + rng.choice((0, 0, 1, -1)),
            sign * magnitude + rng.choice((0, 1, -1)),
            simplest + sign * rng.randrange(magnitude),
            rng.randint(low, high),
        )
        return rng.choice([candidate for candidate in candidates if low <= candidate <= high])

    def draw_boolean(self, p: float = 0.5) -> bool:
        if not 0 < p < 1:
            return p >= 1
        threshold = min(255, max(1, int(256 * (1 - p))))
        return self._below(256) >= threshold

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:
        if min_value is not None and max_value is not None:
            return self._between(min_value, max_value)
        distance = self._below(2 << self._below(_UNBOUNDED_BITS))
        if min_value is not None:
            return min_value + distance
        if max_value is not None:
            return max_value - distance
        return -distance if self._below(2) else distance

    def draw_float(
        self,
        *,
        min_value: float = -math.inf,
        max_value: float = math.inf,
        allow_nan: bool = True,
        smallest_nonzero_magnitude: float,
    ) -> float:
        def is_allowed(value: float) -> bool:
            if math.isnan(value):
                return allow_nan
            in_range = _order(min_value) <= _order(value) <= _order(max_value)
            return in_range and (value == 0 or abs(value) >= smallest_nonzero_magnitude)

        pattern = self._below(_FLOAT_PATTERNS, lambda _: self._notable_pattern(min_value, max_value))
        (spelled,) = struct.unpack("d", struct.pack("Q", pattern))
        # Most patterns are outside a narrow range. Their low bits then say where in it to land.
        share = pattern % (1 << 32) / (1 << 32)
        interpolated = min_value * (1 - share) + max_value * share
        return next(filter(is_allowed, (spelled, interpolated, min_value)), max_value)

    def _notable_pattern(self, low: float, high: float) -> int:
        """The bits of a float. A random pattern is never a zero, an infinity, a whole number or a bound."""
        rng = self._source.rng
        style = rng.random()
        if style < 0.2:
            value = rng.choice((1, -1)) * rng.choice(_NOTABLE_FLOATS)
        elif style < 0.3:
            value = rng.choice((0.0, -0.0, low, high, math.nextafter(low, high), math.nextafter(high, low)))
        elif style < 0.5:
            value = rng.randint(-64, 64) / 4
        else:
            return rng.randrange(_FLOAT_PATTERNS)
        return struct.unpack("Q", struct.pack("d", value))[0]

    def _elements(self, alphabet: int, least: int, most: int) -> list[int]:
        if not alphabet:
            return []
        count = least + self._below(min(most - least, _LONGEST) + 1)
        return [self._between(0, alphabet - 1) for _ in range(count)]

    def draw_string(self, intervals: Any, *, min_size: int = 0, max_size: int = sys.maxsize) -> str:
        return "".join(chr(intervals[index]) for index in self._elements(len(intervals), min_size, max_size))

    def draw_bytes(self, min_size: int = 0, max_size: int = sys.maxsize) -> bytes:
        return bytes(self._elements(256, min_size, max_size))


def _order(value: float) -> tuple[float, float]:
    """Hypothesis puts -0.0 below 0.0."""
    return value, math.copysign(1, value)
