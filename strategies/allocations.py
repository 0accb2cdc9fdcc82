"""Dynamic bounds, and sets of allocations that land at a limit or wrap on the way to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from ..oracles.allocations import CPU, DEFAULT_BOUND, SCALAR_BITS, Allocation, Element, Extent, Policy, total
from ..oracles.checked import INT32, INT64
from .chooser import Chooser, chosen
from .integers import boundary
from .shapes import wrapping_factors

__all__ = ["ALLOCATION_KINDS", "BOUND_KINDS", "AllocationSet", "allocation_sets", "dynamic_bounds"]

BOUND_KINDS = ("tight", "loose", "default", "none")
ALLOCATION_KINDS = (
    "at-limit",
    "wrapping-extents",
    "wrapping-element",
    "wrapping-alignment",
    "wrapping-sum",
    "zero",
    "bounded",
)


def bound_of_kind(choose: Chooser, kind: str, largest: int) -> int | None:
    match kind:
        case "tight":
            return largest
        case "loose":  # Any size, or one whose product with a few small extents leaves 64 bits.
            power = max(largest, 1 << choose.integer(choose.pick((8, 54)), 62))
            return boundary(choose, largest + 1, INT64.max) if choose.one_in(3) else power
        case "default":
            return max(largest, DEFAULT_BOUND)
    return None


def dynamic_bounds(largest: int, *, kinds: Sequence[str] = BOUND_KINDS) -> st.SearchStrategy[int | None]:
    """True upper bounds for a dimension of at most `largest`: tight, loose, the default 2^53 - 1, or None for none.

    Shrinks towards the first kind.
    """
    if not kinds or not set(kinds) <= set(BOUND_KINDS) or not 0 <= largest < INT64.max:
        raise ValueError(f"dynamic_bounds() needs a size that fits int64, and some of {', '.join(BOUND_KINDS)}")
    return chosen(lambda choose: bound_of_kind(choose, choose.pick(kinds), largest))


@dataclass(frozen=True)
class AllocationSet:
    allocations: tuple[Allocation, ...]
    limit: int | None = None  # None for the policy's own


def _element(choose: Chooser) -> Element:
    scalar = choose.pick(("i8", "f32", "i1", "i4", *SCALAR_BITS))
    nests = "complex" not in scalar and choose.one_in(4)
    return Element(scalar, tuple(choose.pick((4, 1, 2, 3, 16)) for _ in range(choose.integer(1, 2) * nests)))


def _alignment(choose: Chooser) -> int | None:
    return choose.pick((None, None, None, 64, 1, 4, 1 << choose.integer(0, 31)))


def _shaped(choose: Chooser, sizes: Sequence[int], element: Element, alignment: int | None, odds: int) -> Allocation:
    """One in `odds` of its extents is dynamic."""
    extents = (
        Extent(each, choose.pick(("min", "assume")) if odds and choose.one_in(odds) else "static") for each in sizes
    )
    return Allocation(tuple(extents), element, alignment)


def _of_kind(choose: Chooser, kind: str, limit: int, odds: int) -> list[Allocation]:
    element, alignment, bits = _element(choose), _alignment(choose), choose.pick((64, 64, 32))
    unit = Allocation((), element).bits
    # The size may be kept in bits or in bytes, with a sign or without.
    span = 1 << bits + choose.pick((0, -1, 3, 2))
    match kind:
        case "at-limit":
            others = [
                _shaped(choose, [choose.integer(0, 9)], _element(choose), _alignment(choose), odds)
                for _ in range(choose.pick((0, 0, 1, 3)))
            ]
            rows = choose.pick((1, 1, 2, 7))
            count = max(0, 8 * (limit - total(others)) // (unit * rows) + choose.pick((0, 1, 1, -1)))
            return choose.shuffled([*others, _shaped(choose, [count, *[rows] * (rows > 1)], element, alignment, odds)])
        case "wrapping-extents":
            sizes = (
                wrapping_factors(choose, choose.integer(0, 16), bits)
                if choose.one_in(2)
                else [1 << (k := choose.integer(2, bits - 2)), max(1, span // unit >> k)]
            )
            return [
                _shaped(choose, [min(each, INT64.max) for each in choose.shuffled(sizes)], element, alignment, odds)
            ]
        case "wrapping-element":
            scalar = choose.pick(("f32", "i8", "i64", "i1"))
            count, first = span // SCALAR_BITS[scalar], 1 << choose.integer(0, 30) * (bits == 64)
            lanes = [*[first] * (first > 1), min(INT64.max, count // first + choose.pick((0, 1)))]
            return [_shaped(choose, [choose.integer(1, 2)], Element(scalar, tuple(lanes)), alignment, 0)]
        case "wrapping-alignment":
            alignment = 1 << choose.integer(1, 12)
            return [_shaped(choose, [min(INT64.max, span // unit - 1)], element, alignment, odds)]
        case "wrapping-sum":
            count, span = choose.pick((16, 32, 2, 4)), 8 << bits - choose.pick((1, 0))  # Each part fits, in bits too.
            return [_shaped(choose, [min(INT64.max, max(1, span // unit // count))], element, None, 0)] * count
        case "zero":
            return [
                _shaped(
                    choose,
                    choose.shuffled([0, boundary(choose, 1, INT64.max), boundary(choose, 1, INT64.max)]),
                    element,
                    alignment,
                    odds,
                )
            ]
    bound = bound_of_kind(choose, choose.pick(BOUND_KINDS), choose.integer(1, 64))
    first = Extent(1, "none") if bound is None else Extent(bound, choose.pick(("assume", "min")))
    rest = [Extent(choose.pick((1, 3, 14, 1 << choose.integer(0, 12)))) for _ in range(choose.integer(0, 3))]
    return [Allocation((first, *rest), element, alignment)]


def allocation_sets(
    policy: Policy = CPU, *, kinds: Sequence[str] = ALLOCATION_KINDS, limits: bool = True
) -> st.SearchStrategy[AllocationSet]:
    """Allocations exactly at, just under or just over a limit, or whose size wraps at 32 or 64 bits in one step.

    `zero` puts a zero extent beside huge ones, and `bounded` has each kind of dynamic bound. With `limits`, the limit
    is drawn too. Shrinks towards one array of bytes that just fits.
    """
    if not kinds or not set(kinds) <= set(ALLOCATION_KINDS):
        raise ValueError(f"kinds must be some of {', '.join(ALLOCATION_KINDS)}, not {list(kinds)}")

    def generate(choose: Chooser) -> AllocationSet:
        drawn = AllocationSet((), boundary(choose, 0, INT32.max) if limits and choose.one_in(3) else None)
        kind = choose.pick([*kinds, *["at-limit"] * 2 * ("at-limit" in kinds)])
        made = _of_kind(
            choose, kind, policy.limit if drawn.limit is None else drawn.limit, 5 if policy.allows_dynamic else 0
        )
        return replace(drawn, allocations=tuple(made))

    return chosen(generate)
