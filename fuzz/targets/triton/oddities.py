"""What in a kernel may fool a pass, and the same kernel without it. These tell the defects of one pass apart."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ....oracles.kernel import Assume, Call, Expr, For, KernelCase, Launch
from ....oracles.kernel.language import Statement, const, parts, var
from . import edits
from .constructs import EXTREME, constructs, tile_masks

FAR_FETCHED = frozenset({"extreme-bound", "huge-bound"})
_MODEST = 1 << 20
_KEPT_BITS = 16


def _with_statements(case: KernelCase, change: Callable[[Statement], Statement]) -> KernelCase:
    return replace(case, kernel=replace(case.kernel, body=edits.with_statements_mapped(case.kernel.body, change)))


def _with_loops(case: KernelCase, change: Callable[[For], For]) -> KernelCase:
    return _with_statements(case, lambda each: change(each) if isinstance(each, For) else each)


def inlined(case: KernelCase) -> KernelCase:
    return _with_statements(case, lambda each: replace(each, noinline=False) if isinstance(each, Call) else each)


def _with_matching_bounds(case: KernelCase) -> KernelCase:
    """Each loop over tiles runs as far as its first mask says."""
    sizes = {var(scalar.name) for scalar in case.kernel.scalars}

    def matched(loop: For) -> For:
        for mask in tile_masks(loop, sizes):
            if mask.sizes:
                return replace(loop, stop=replace(loop.stop, args=(mask.sizes[0], mask.widths[0])))
        return loop

    return _with_loops(case, matched)


def _without_loaded_bounds(case: KernelCase) -> KernelCase:
    def plain(bound: Expr, otherwise: int) -> Expr:
        return const(otherwise) if any(part.op == "load" for part in parts(bound)) else bound

    return _with_loops(case, lambda loop: replace(loop, start=plain(loop.start, 0), stop=plain(loop.stop, 2)))


def _with_modest_numbers(case: KernelCase, sign: int) -> KernelCase:
    """Extreme numbers of this sign keep it, and their low bits. So a loop between two of them keeps its trips."""

    def modest(number: int) -> int:
        if sign * number < EXTREME:
            return number
        half = 1 << (_KEPT_BITS - 1)
        return sign * _MODEST + (number + half) % (2 * half) - half

    def change(expr: Expr) -> Expr:
        if expr.op == "const" and isinstance(expr.attrs[0], int):
            return replace(expr, attrs=(modest(expr.attrs[0]), *expr.attrs[1:]))
        return expr

    return replace(
        case,
        kernel=replace(case.kernel, body=edits.mapped(case.kernel.body, change)),
        launches=tuple(Launch(launch.grid, tuple(map(modest, launch.arguments))) for launch in case.launches),
    )


def _without_assumption(statement: Statement) -> Statement:
    return Assume(const(1, "bool")) if isinstance(statement, Assume) else statement


def removals(case: KernelCase) -> Iterator[tuple[str, KernelCase]]:
    """Each oddity of the first launch, and the case without it."""
    present = set(constructs(case.kernel, case.launches[0]))
    if present & {"other-size", "other-width"}:  # Either way, the mask is for another size than the loop covers.
        yield "other-size", _with_matching_bounds(case)
    if "loaded-inner-bound" in present:
        yield "loaded-inner-bound", _without_loaded_bounds(case)
    for option in case.options:
        yield option[0], replace(case, options=tuple(each for each in case.options if each != option))
    if "assume" in present:
        yield "assume", _with_statements(case, _without_assumption)
    # A subtraction wraps at one end of the range and an addition at the other, so the two are different mistakes.
    if "extreme-bound" in present:
        yield "extreme-bound", _with_modest_numbers(case, -1)
    if "huge-bound" in present:
        yield "huge-bound", _with_modest_numbers(case, 1)
