"""Mask predicates: the tail mask that compilers recognise, its near misses, and everything else."""

import functools

from ...oracles.kernel.language import Expr, const
from ...oracles.kernel.operations import COMPARISONS
from .builder import Builder
from .indices import index, placed
from .spans import Span, cast, minus, number, op, plus, times

PREDICATES = (*COMPARISONS, "u<", "u<=", "u>", "u>=")
"""The ten integer predicates."""

MASK_KINDS = (
    "tail",
    "other-size",
    "other-width",
    "other-predicate",
    "compound",
    "always-true",
    "always-false",
    "invariant",
)


def compared(predicate: str, a: Span, b: Span) -> Expr:
    if predicate.startswith("u"):
        return op(predicate[1:], cast(a.expr, "uint32"), cast(b.expr, "uint32"))
    return op(predicate, a.expr, b.expr)


def tail(g: Builder, length: int, trip: Span, size: Span, width: int, predicate: str = "<") -> Expr:
    """`lanes < size - trip * width`, in one of its usual spellings."""
    lanes, done = g.lanes(length), times(trip, number(width))
    if g.one_in(3):
        return compared(predicate, plus(done, lanes), size)
    return compared(predicate, lanes, minus(size, done))


def mask_of_kind(g: Builder, kind: str, length: int, trip: Span, size: Span) -> Expr:
    """A 1-D mask in a loop over `size` elements in tiles of `length`."""
    match kind:
        case "tail":
            return tail(g, length, trip, size, length)
        case "other-size":
            other = (
                g.size(length, fresh=True)
                if not g.one_in(3)
                else g.pick((plus, minus))(size, number(g.pick((1, length))))
            )
            return tail(g, length, trip, other, length)
        case "other-width":
            return tail(g, length, trip, size, g.pick((2 * length, length // 2, length + 1, 1)))
        case "other-predicate":
            return tail(g, length, trip, size, length, g.pick(PREDICATES[1:]))
        case "compound":
            parts = [
                mask_of_kind(g, g.pick(("tail", "other-size", "other-predicate", "invariant")), length, trip, size)
                for _ in "ab"
            ]
            return op(g.pick(("&", "&", "|", "^")), op("not", parts[0]) if g.one_in(6) else parts[0], parts[1])
        case "always-true" | "always-false":
            true, lanes = kind == "always-true", g.lanes(length).expr
            return g.pick(
                (op("<", lanes, length * true), op(">=" if true else "<", lanes, 0), const(true, "bool", (length,)))
            )
        case _:
            bound = size if not g.one_in(3) else number(g.pick((length // 2, length - 1, length, 16, 1, 0)))
            pair = [index(g, length, most_steps=2 * g.one_in(2)), bound]
            return compared(g.pick(("<",) * 4 + PREDICATES), *(g.shuffled(pair) if g.one_in(4) else pair))


def mask(g: Builder, shape: tuple[int, ...]) -> Expr:
    """A mask for a tile of any rank, or for one element."""
    if not shape:
        return compared(g.pick(PREDICATES), g.pick([number(1), *g.counters]), g.size(2))
    trip = g.pick(g.counters) if g.counters else g.program()
    kinds = ("invariant",) * 5 + ("tail",) * 4 + MASK_KINDS
    parts = []
    chosen = g.integer(1, 2 ** len(shape) - 1)  # a bit for each axis
    for axis, extent in enumerate(shape):
        if chosen >> axis & 1:
            parts.append(placed(mask_of_kind(g, g.pick(kinds), extent, trip, g.size(extent)), axis, len(shape)))
    return functools.reduce(lambda a, b: op("&", a, b), parts)
