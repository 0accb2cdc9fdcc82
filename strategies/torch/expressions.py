"""Index expressions, and the ranges of their symbols."""

from hypothesis import strategies as st

from ...oracles.indices import Ambiguous, Index, IndexCase
from ..chooser import Chooser, chosen


def _constant(choose: Chooser, signed: bool) -> Index:
    return Index(
        "constant", number=choose.pick((2, 3, 4, 1, 6, 8, 12, 16)) * (-1 if signed and choose.one_in(3) else 1)
    )


def _expression(choose: Chooser, symbols: int, depth: int, signed: bool) -> Index:
    if not depth:
        return Index("symbol", number=choose.integer(0, symbols - 1))
    inner = _expression(choose, symbols, depth - 1, signed)
    op = choose.pick(
        ("floordiv", "add", "mul", "mod", "floordiv", "add", "modular", "modular", "ceildiv", "min", "max")
    )
    if op == "modular":
        return Index(op, (inner, _constant(choose, False), _constant(choose, False)))
    if choose.one_in(2 if op == "add" else 6):
        return Index(op, (inner, _expression(choose, symbols, choose.integer(0, depth - 1), signed)))
    return Index(op, (inner, _constant(choose, signed)))


def _is_defined(case: IndexCase) -> bool:
    try:
        return bool(case.values())
    except Ambiguous:
        return False


def index_cases() -> st.SearchStrategy[IndexCase]:
    """Nested divisions, remainders, sums and extrema of every sign, defined on all of their symbols' small ranges.

    Shrinks towards half of a loop counter.
    """

    def generate(choose: Chooser) -> IndexCase:
        signed = not choose.one_in(3)
        starts = [choose.pick((0, 0, 1, 2, *(-9, -3) * signed)) for _ in range(choose.integer(1, 2))]
        bounds = tuple((each, each + choose.pick((7, 3, 1, 15, 24))) for each in starts)
        return IndexCase(_expression(choose, len(bounds), choose.pick((1, 2, 2, 3, 3, 4)), signed), bounds)

    return chosen(generate).filter(_is_defined)
