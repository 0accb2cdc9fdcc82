"""Loops over a run-time size in masked tiles: what a pass that removes masks matches, and its near misses."""

from collections.abc import Sequence

from ...oracles.kernel.dtypes import FLOATS, INTEGERS
from ...oracles.kernel.language import Assign, Expr, Type, Write, const, var
from .bounds import Bounds, loop
from .builder import Builder, Scope
from .indices import along, dense, usable
from .loads import constant
from .masks import MASK_KINDS, mask_of_kind
from .programs import assume
from .spans import Span, number, op, plus, times
from .stores import write_at_offsets


def loop_over_size(g: Builder, width: int) -> tuple[Bounds, Span]:
    """The loop that a tail mask belongs to, or a near miss of it, and the size that it covers."""
    name, size = g.name("ijl"), g.size(width)
    trips = -(-size.high // width)
    match g.pick(("ceiling",) * 6 + ("spelled", "floor", "constant", "constant", "one-more")):
        case "ceiling":
            stop = op("cdiv", size.expr, width)
        case "spelled":
            stop = op("//", plus(size, number(width - 1)).expr, width)
        case "floor":
            stop = op("//", size.expr, width)
        case "constant":
            stop = const(trips := g.pick((2, 1, 3, 0)))
        case _:
            stop, trips = op("+", op("//", size.expr, width), 1), trips + 1
    return Bounds(name, const(0), stop, const(1), Span(var(name), 0, max(trips - 1, 0))), size


def masked_loop(g: Builder, kinds: Sequence[str] = MASK_KINDS) -> None:
    width, dtype = g.pick((32, 32, 64, 16, 128, 256, 512)), g.pick(("int32", "int32", "float32", *INTEGERS, *FLOATS))
    bounds, size = loop_over_size(g, width)
    # A tile of another width than the loop steps by is a near miss too.
    length = g.pick((width,) * 3 + (2 * width, 2 * width, width // 2))
    rows = g.pick((2, 4, 16)) if length <= 64 and g.one_in(5) else 0
    type_ = Type(dtype, (rows, length) if rows else (length,))
    total = None if g.one_in(4) else g.variable(const(0, *type_), type_)  # Or a loop with no results.

    def masked() -> Expr:
        flat = mask_of_kind(g, g.pick(("tail", "tail", *kinds)), length, bounds.counter, size)
        return along(Span(flat, 0, 1), 1).expr if rows else flat

    if g.one_in(8):
        assume(g)
    with g.nested(Scope("loop", counter=bounds.counter)) as body:
        offsets = plus(times(bounds.counter, number(length * (rows or 1))), dense(g, type_.shape))
        for _ in range(g.pick((1, 1, 2))):
            other = [constant(g, dtype)] * (total is not None or g.one_in(2))
            loaded = Expr("load", (usable(g, offsets), masked(), *other), (g.buffer(dtype),))
            if total:
                g.emit(Assign(total, op("+", var(total), loaded)))
            else:
                places = plus(offsets, times(g.program(), number(offsets.high + 1)))
                g.emit(Write(g.buffer(dtype, written=True), places.expr, loaded, masked() if g.one_in(2) else None))
    g.emit(loop(g, bounds, body))
    if total:
        write_at_offsets(g, var(total), type_)
