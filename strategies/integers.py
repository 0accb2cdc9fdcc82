"""Integers at the places where fixed-width arithmetic changes its behaviour."""

import functools

from hypothesis import strategies as st

from ..oracles.checked import INT64, IntType
from .chooser import Chooser, chosen

# The limits of each width and sign; the ends of float32's and float64's exact integers (2^24, 2^53); sizes large
# enough to leave a heap block and small enough to be allocated (2^20, 2^24); and those that wrap when scaled by an
# element's size.
_EXPONENTS = (7, 8, 15, 16, 20, 24, 31, 32, 40, 53, 60, 61, 62, 63, 64)


@functools.cache
def _landmarks(low: int, high: int) -> tuple[int, ...]:
    powers = [sign * 2**exponent for exponent in _EXPONENTS for sign in (1, -1)]
    inside = {value for value in (0, *powers) if low < value < high}
    ends = [low, high] * (1 + len(inside) // 8)  # A range's own ends matter most.
    return tuple(sorted([*inside, *ends], key=lambda value: (abs(value), value < 0)))


def boundary(choose: Chooser, low: int, high: int) -> int:
    """A landmark of `low..high`, or a near neighbour of one."""
    return min(high, max(low, choose.pick(_landmarks(low, high)) + choose.pick((0, 0, 1, -1, 1, -1, 2, -2))))


def boundary_integers(
    width: IntType = INT64, *, min_value: int | None = None, max_value: int | None = None
) -> st.SearchStrategy[int]:
    """Integers of `width` within 2 of zero, its limits, a narrower type's limits, 2^53 or a mid-size power of two.

    `min_value` and `max_value` narrow the range, and are boundaries themselves. Shrinks towards zero, and from a
    neighbour to the power of two itself.
    """
    low = width.min if min_value is None else max(min_value, width.min)
    high = width.max if max_value is None else min(max_value, width.max)
    if low > high:
        raise ValueError(f"no {width} lies between min_value={min_value} and max_value={max_value}")
    return chosen(lambda choose: boundary(choose, low, high))
