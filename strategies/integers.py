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


def beyond(choose: Chooser, low: int, high: int, least: int = INT64.min, most: int = INT64.max) -> int:
    """An integer outside `low..high`: next to it, at a boundary, or congruent to a member modulo 2^32."""
    style, above = divmod(choose.integer(0, 7), 2)
    if style == 2 and most > 2**33:
        return choose.integer(low, max(low, high)) + (2**32 if above else -(2**32))
    if style == 3:
        return boundary(choose, high + 1, most) if above else boundary(choose, least, low - 1)
    return high + 1 if above else low - 1


def huge(choose: Chooser, factor: int = 1, most: int = INT64.max) -> int:
    """A size that nobody allocates: a boundary, or one whose product with `factor` wraps to something small.

    Now and then it is just past 16 bits instead. Sizes in between are left out: they cost seconds and show no more.
    """
    style = choose.integer(0, 15)
    if style == 15:
        return min(most, 2**16 + choose.integer(-1, 1))
    if style < 8 or factor < 2 or most < 2**33:
        return boundary(choose, min(most, 2**31 - 1), most)
    return min(most, max(2**31, -(-(2 ** choose.pick((64, 64, 62, 32))) // factor)) + choose.integer(0, 1))


def negative(choose: Chooser) -> int:
    return boundary(choose, INT64.min, -1) if choose.one_in(3) else -choose.integer(1, 2)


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
