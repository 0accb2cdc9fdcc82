"""The public strategies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hypothesis import strategies as st

from ...oracles.kernel.language import Assign, Expr, For, If, Kernel, KernelCase, Launch, Write, const, statements, var
from ..chooser import Chooser, chosen
from .bounds import BOUND_KINDS, bounds_of_kind
from .builder import Builder, cast, number, op, plus, times
from .masks import MASK_KINDS, mask_of_kind
from .programs import loop_over_size, looping, masked_loop, straight

LOOP_OPTIONS = ("stages", "flatten", "unroll")


def _known(given: Sequence[str], allowed: Sequence[str], what: str, *, least: int = 1) -> None:
    if len(given) < least or not set(given) <= set(allowed):
        raise ValueError(f"{what} must be {'some' if least else 'any'} of {', '.join(allowed)}, not {list(given)}")


def _cases(
    programs: Sequence[Callable[[Builder], None]], backends: Sequence[str], loop_options: Sequence[str]
) -> st.SearchStrategy[KernelCase]:
    _known(backends, ("cuda", "amd", "xpu"), "backends")
    _known(loop_options, LOOP_OPTIONS, "loop_options", least=0)

    def generate(choose: Chooser) -> KernelCase:
        g = Builder(choose, loop_options=loop_options)
        g.grid = choose.pick(((1,),) * 12 + ((2,), (3,), (2, 2)))
        choose.pick(programs)(g)
        settings = choose.pick((4, 4, 4, 1, 1, 2, 8)), choose.pick((3, 3, 3, 1, 2, 4)), choose.pick((80, 80, 90))
        kernel, launches = g.finish()
        # AMD's range analysis decides conditions, so kernels that have some go to it more often.
        branches = "amd" in backends and any(isinstance(each, If) for each in statements(kernel.body))
        backend = "amd" if branches and choose.one_in(2) else choose.pick(backends)
        return KernelCase(kernel, launches, *settings, backend)  # pyright: ignore[reportArgumentType]

    return chosen(generate)


def kernel_cases(
    *, backends: Sequence[str] = ("cuda",), loop_options: Sequence[str] = LOOP_OPTIONS
) -> st.SearchStrategy[KernelCase]:
    """Well-typed kernels over the whole language, each with up to 8 launches around its masks' and loops' boundaries.

    Shrinks towards one store of one load. Repeat a back end to give it more weight.
    """
    return _cases((straight, looping), backends, loop_options)


def mask_kernel_cases(
    *, backends: Sequence[str] = ("cuda",), loop_options: Sequence[str] = LOOP_OPTIONS
) -> st.SearchStrategy[KernelCase]:
    """Kernels that loop over a run-time size in masked tiles. Shrinks towards the canonical tail mask."""
    return _cases((masked_loop,), backends, loop_options)


@dataclass(frozen=True)
class MaskPredicate:
    """A mask in its loop. `kernel` stores lane j of trip i, as 0 or 1, to element `i * width + j` of its one buffer."""

    kind: str
    width: int
    mask: Expr
    kernel: Kernel
    launches: tuple[Launch, ...]


def mask_predicates(*, kinds: Sequence[str] = MASK_KINDS) -> st.SearchStrategy[MaskPredicate]:
    """The canonical tail mask and its near misses, with sizes to launch them on. Shrinks towards the tail mask.

    The kinds are `tail`; `other-size`, `other-width` and `other-predicate`, which differ from it in one thing;
    `compound`; `always-true`, `always-false`; and `invariant`, which does not depend on the trip. The loop runs to
    `cdiv(n, width)` or to a near miss of that, such as a constant.
    """
    _known(kinds, MASK_KINDS, "kinds")

    def generate(choose: Chooser) -> MaskPredicate:
        g, kind, width = Builder(choose), choose.pick(kinds), choose.pick((32, 64, 16, 128))
        bounds, size = loop_over_size(g, width)
        mask = mask_of_kind(g, kind, width, bounds.counter, size)
        offsets = plus(times(bounds.counter, number(width)), g.lanes(width)).expr
        store = Write(g.buffer("int32", written=True), offsets, cast(mask, "int32"))
        g.emit(For(bounds.name, bounds.start, bounds.stop, bounds.step, (store,)))
        return MaskPredicate(kind, width, mask, *g.finish())

    return chosen(generate)


@dataclass(frozen=True)
class LoopBounds:
    """A loop's bounds. `kernel` stores the number of its trips to its last buffer."""

    kind: str
    loop: For
    kernel: Kernel
    launches: tuple[Launch, ...]


def loop_bounds(*, kinds: Sequence[str] = BOUND_KINDS) -> st.SearchStrategy[LoopBounds]:
    """Dynamic loop bounds, with arguments that make them empty, inverted and short. Shrinks towards `range(0, 2)`.

    The kinds are `constant`, `dynamic`, `late-start`, `loaded`, `tiles` (to `cdiv(n, 32)`), `strided`, `backwards`,
    `triangular` (which depends on an outer counter) and `extreme` (at an end of int32).
    """
    _known(kinds, BOUND_KINDS, "kinds")

    def generate(choose: Chooser) -> LoopBounds:
        g, kind = Builder(choose), choose.pick(kinds)
        g.counters = [g.scalar(range(4), plain=True)] if kind == "triangular" else []
        bounds = bounds_of_kind(g, kind, 32)
        loop = For(bounds.name, bounds.start, bounds.stop, bounds.step, (Assign("trips", op("+", var("trips"), 1)),))
        g.body += [Assign("trips", const(0)), loop, Write(g.buffer("int32", written=True), const(0), var("trips"))]
        return LoopBounds(kind, loop, *g.finish())

    return chosen(generate)
