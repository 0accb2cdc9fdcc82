"""A Hypothesis back end that reads a `ChoiceSource`. It serves any strategy that is not built on a `Chooser`.

A fresh value comes from Hypothesis's own generator, so the strategy keeps its distribution.
A bounded integer is always one choice, so that Hypothesis can replay what a `Chooser` drew without it.
"""

import functools
import math
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from hypothesis.internal.conjecture.providers import PrimitiveProvider

from .choices import MOST_CHOICES, ChoiceSource, Sampler, Unfit, foreign_site

_UNBOUNDED = 1 << 128  # Hypothesis draws no further than this, or than twice the one bound that there is.
_FLOAT_PATTERNS = 1 << 64


class Provider(PrimitiveProvider):
    """Hypothesis's spans are its parts. Within a part, its sites are told apart by the values that they allow."""

    lifetime = "test_case"
    # Under `@given`, Hypothesis makes the instance and passes it nothing, so it takes its source from here.
    sources: ClassVar[Iterator[ChoiceSource]]

    def __init__(self, data: Any, /, source: ChoiceSource | None = None) -> None:
        super().__init__(data)
        self._source = source or next(Provider.sources)

    @functools.cached_property
    def _own(self) -> Any:
        """A test case of Hypothesis's own back end."""
        return type(self._cd)(random=self._source.rng)  # pyright: ignore[reportCallIssue]

    def span_start(self, label: int, /) -> None:
        self._source.enter(label)

    def span_end(self, discard: bool, /) -> None:
        if not (self._cd and self._cd.frozen):  # A rejected draw ends all spans at once, and then each again.
            self._source.leave()

    def _below(self, span: int, sample: Sampler, *constraints: object) -> int:
        self._source.is_foreign = True
        return self._source.below(span, foreign_site(span, *constraints), sample)

    def draw_boolean(self, p: float = 0.5) -> bool:
        if not 0 < p < 1:
            return p >= 1
        return bool(self._below(2, lambda _: int(self._source.rng.random() < p)))

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **options: Any) -> int:
        furthest = max(_UNBOUNDED, 2 * abs(min_value or 0), 2 * abs(max_value or 0))
        low = -furthest if min_value is None else min_value
        high = furthest if max_value is None else max_value

        def sample(_: int) -> int:
            return max(low, min(self._own.draw_integer(min_value, max_value, **options), high)) - low

        return low + self._below(high - low + 1, sample, low)

    def draw_float(
        self,
        *,
        min_value: float = -math.inf,
        max_value: float = math.inf,
        allow_nan: bool = True,
        smallest_nonzero_magnitude: float,
    ) -> float:
        def sample(_: int) -> int:
            drawn = self._own.draw_float(
                min_value, max_value, allow_nan=allow_nan, smallest_nonzero_magnitude=smallest_nonzero_magnitude
            )
            return struct.unpack("Q", struct.pack("d", drawn))[0]

        pattern = self._below(_FLOAT_PATTERNS, sample, min_value, max_value, allow_nan, smallest_nonzero_magnitude)
        (value,) = struct.unpack("d", struct.pack("Q", pattern))
        in_range = _order(min_value) <= _order(value) <= _order(max_value)
        is_allowed = allow_nan if math.isnan(value) else in_range and not 0 < abs(value) < smallest_nonzero_magnitude
        if not is_allowed:  # It was stored for other bounds.
            raise Unfit
        return value

    def draw_string(self, intervals: Any, *, min_size: int = 0, max_size: int = sys.maxsize) -> str:
        def sample() -> list[int]:
            drawn = self._own.draw_string(intervals, min_size=min_size, max_size=max_size)
            return [intervals.index(ord(character)) for character in drawn]

        return "".join(chr(intervals[index]) for index in self._elements(len(intervals), min_size, max_size, sample))

    def draw_bytes(self, min_size: int = 0, max_size: int = sys.maxsize) -> bytes:
        return bytes(self._elements(256, min_size, max_size, lambda: self._own.draw_bytes(min_size, max_size)))

    def _elements(self, alphabet: int, least: int, most: int, sample: Callable[[], Sequence[int]]) -> list[int]:
        """A length, and then each element. Those that are drawn afresh all come from one sample."""
        if not alphabet:
            return []
        sample = functools.cache(sample)

        def element(position: int) -> int:
            return self._below(
                alphabet, lambda span: sample()[position] if position < len(sample()) else self._source.uniform(span)
            )

        count = least + self._below(min(most - least, MOST_CHOICES) + 1, lambda _: len(sample()) - least)
        return [element(position) for position in range(count)]


def _order(value: float) -> tuple[float, float]:
    """Hypothesis puts -0.0 below 0.0."""
    return value, math.copysign(1, value)
