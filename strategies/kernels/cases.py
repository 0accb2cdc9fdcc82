"""The public strategies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies as st

from ...oracles.kernel.language import Arch, Assign, Expr, For, Kernel, KernelCase, Launch, Write, const, var
from ..chooser import Chooser, chosen
from .bounds import BOUND_KINDS, bounds_of_kind
from .builder import LAUNCHES, Builder
from .masked_loops import loop_over_size, masked_loop
from .masks import MASK_KINDS, mask_of_kind
from .programs import computations
from .spans import cast, number, op, plus, times
from .targets import WEIGHTS, any_arch, any_warps, launch_options

LOOP_OPTIONS = ("stages", "flatten", "unroll")


def _known(given: Sequence[str], allowed: Sequence[str], what: str, *, least: int = 1) -> None:
    if len(given) < least or not set(given) <= set(allowed):
        raise ValueError(f"{what} must be {'some' if least else 'any'} of {', '.join(allowed)}, not {list(given)}")


def _check_arguments(backends: Sequence[str], loop_options: Sequence[str]) -> None:
    _known(backends, ("cuda", "amd", "xpu"), "backends")
    _known(loop_options, LOOP_OPTIONS, "loop_options", least=0)


def _grid(choose: Chooser) -> tuple[int, ...]:
    return choose.pick(((1,),) * 16 + ((2,), (3,), (2, 2), (1, 1, 2)))


def kernel_cases(
    *,
    backends: Sequence[str] = ("cuda",),
    loop_options: Sequence[str] = LOOP_OPTIONS,
    targets: Mapping[Arch, Collection[str]] | None = None,
) -> st.SearchStrategy[KernelCase]:
    """Well-typed kernels over the whole language, each with up to 8 launches around its masks' and loops' boundaries.

    `targets` has the features of each architecture to draw: the functions of `triton.language` as `NAME`, their
    parameters as `NAME.PARAMETER`, element types, precisions and compile options. Without it, kernels are for sm_80 and
    sm_90, and use what every release has. Repeat a back end to give it more weight. Shrinks towards one store.
    """
    _check_arguments(backends, loop_options)
    offered: Mapping[Arch, Collection[str]] = {80: (), 90: ()} if targets is None else targets
    if not offered or not offered.keys() <= WEIGHTS.keys():
        raise ValueError(f"targets must be some of {', '.join(map(str, WEIGHTS))}, not {list(offered)}")

    def generate(choose: Chooser) -> KernelCase:
        g = Builder(choose, loop_options=loop_options)
        arch = any_arch(g, offered)
        g.features = offered[arch]
        g.grid = _grid(choose)
        warps = any_warps(g)
        g.threads = 32 * warps
        computations(g)
        is_amd = isinstance(arch, str)
        kernel, launches = g.finish(LAUNCHES if g.largest_tile <= 1024 else LAUNCHES // 2, under_2gib=is_amd)
        backend: Any = "cuda" if is_amd else choose.pick(backends)
        return KernelCase(kernel, launches, warps, arch=arch, backend=backend, **launch_options(g, kernel))

    return chosen(generate)


def mask_kernel_cases(
    *, backends: Sequence[str] = ("cuda",), loop_options: Sequence[str] = LOOP_OPTIONS
) -> st.SearchStrategy[KernelCase]:
    """Kernels that loop over a run-time size in masked tiles. Shrinks towards the canonical tail mask."""
    _check_arguments(backends, loop_options)

    def generate(choose: Chooser) -> KernelCase:
        g = Builder(choose, loop_options=loop_options)
        g.grid = _grid(choose)
        masked_loop(g)
        settings: dict[str, Any] = {
            "warps": choose.pick((4, 4, 4, 1, 1, 2, 8)),
            "stages": choose.pick((3, 3, 3, 1, 2, 4)),
            "arch": choose.pick((80, 80, 90)),
            "backend": choose.pick(backends),
        }
        return KernelCase(*g.finish(), **settings)

    return chosen(generate)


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
        g.scopes[0].counter = g.scalar(range(4), plain=True) if kind == "triangular" else None
        bounds = bounds_of_kind(g, kind, 32)
        loop = For(bounds.name, bounds.start, bounds.stop, bounds.step, (Assign("trips", op("+", var("trips"), 1)),))
        g.scopes[0].body += [
            Assign("trips", const(0)),
            loop,
            Write(g.buffer("int32", written=True), const(0), var("trips")),
        ]
        return LoopBounds(kind, loop, *g.finish())

    return chosen(generate)
