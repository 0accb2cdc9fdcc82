"""Tensor shapes: small ones that can be allocated, and huge ones whose element count wraps."""

import math
from collections.abc import Sequence

from hypothesis import strategies as st

from ..oracles.checked import INT64, IntType
from .chooser import Chooser, chosen

# Mostly tiny, sometimes empty, and now and then around a vector width, where kernels switch from a main loop to a tail.
_EXTENTS = (1,) * 8 + (2,) * 8 + (3,) * 5 + (4, 4, 4, 5, 0, 0, 0, 7, 8, 9, 17)


def rank(choose: Chooser, low: int = 0, high: int = 4) -> int:
    return min(high, low + choose.pick((0, 0, 1, 1, 1, 2, 2, 3)))


def extent(choose: Chooser, low: int = 0) -> int:
    return max(low, choose.pick(_EXTENTS))


def shape(choose: Chooser, rank: int, low: int = 0, max_elements: int = 512) -> tuple[int, ...]:
    extents: list[int] = []
    for _ in range(rank):
        room = max_elements // math.prod(each or 1 for each in extents)
        extents.append(max(low, min(extent(choose), room)))
    return tuple(extents)


def other_extent(choose: Chooser, extent: int) -> int:
    """A small one that is not this one."""
    return choose.pick([each for each in (extent + 1, extent - 1, 0, 1, 2 * extent) if 0 <= each != extent])


def with_other_extent(choose: Chooser, extents: Sequence[int]) -> list[int]:
    """A scalar, which has none, gets an axis."""
    if not extents:
        return with_other_rank(choose, extents)
    changed = list(extents)
    axis = choose.integer(0, len(changed) - 1)
    changed[axis] = other_extent(choose, changed[axis])
    return changed


def with_other_rank(choose: Chooser, extents: Sequence[int]) -> list[int]:
    """With a last axis more or less."""
    if choose.one_in(2) and extents:
        return list(extents[:-1])
    return [*extents, choose.pick((2, 1))]


def wrapping_factors(choose: Chooser, product: int, bits: int) -> list[int]:
    """Two factors below 2^(bits-1), whose product is `product` plus a positive multiple of 2^bits."""
    modulus = 1 << bits
    if product == 0:
        shift = choose.pick((bits // 2, 2, bits - 2, 3))
        return [1 << shift, 1 << (bits - shift)]
    # With product = odd * 2^k: 2^k * (odd + 2^(bits-k)) wraps to it, and so does any odd number times its inverse.
    twos = (product & -product).bit_length() - 1
    if 2 <= twos < bits - 1 and not choose.one_in(2):
        return [1 << twos, (product >> twos) + (modulus >> twos)]
    factor = 2 * choose.integer(1, 8) + 1
    while True:
        other = product * pow(factor, -1, modulus) % modulus
        if max(other, factor) < modulus // 2 and other * factor != product:
            return [factor, other]
        factor = (factor + 2) % (modulus // 2)


def shapes(
    *, min_rank: int = 0, max_rank: int = 4, allow_empty: bool = True, max_elements: int = 512
) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes small enough to allocate, rich in scalars, unit extents and empty axes. Shrinks to low ranks and to 1s."""
    if not 0 <= min_rank <= max_rank or max_elements < 1:
        raise ValueError("shapes() needs 0 <= min_rank <= max_rank and max_elements >= 1")
    return chosen(lambda choose: shape(choose, choose.integer(min_rank, max_rank), 1 - allow_empty, max_elements))


def wrapping_shapes(width: IntType = INT64, *, max_wrapped: int = 16) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes whose extents are positive and fit `width`, and whose product wraps in it to at most `max_wrapped`.

    Shrinks towards the square whose product wraps to zero, such as (2**32, 2**32).
    """
    if width.bits < 8 or not 0 <= max_wrapped < 1 << (width.bits - 2):
        raise ValueError("wrapping_shapes() needs at least 8 bits, and max_wrapped under a quarter of their range")

    def generate(choose: Chooser) -> tuple[int, ...]:
        factors = wrapping_factors(choose, choose.integer(0, max_wrapped), width.bits)
        return tuple(choose.shuffled(factors + [1] * choose.integer(0, 2)))

    return chosen(generate)
