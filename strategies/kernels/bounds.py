"""Loop bounds: constant, dynamic, loaded, empty, inverted, and at the ends of their type."""

from dataclasses import dataclass, replace

from ...oracles.checked import INT32
from ...oracles.kernel.language import Expr, For, Statement, const, var
from .builder import Builder, Span, minus, number, op, plus

BOUND_KINDS = ("constant", "dynamic", "late-start", "loaded", "tiles", "strided", "backwards", "triangular", "extreme")


@dataclass(frozen=True)
class Bounds:
    name: str
    start: Expr
    stop: Expr
    step: Expr
    counter: Span  # small, and different on every trip


def bounds_of_kind(g: Builder, kind: str, width: int) -> Bounds:
    """`width` is the tile's, for loops over a size."""
    name = g.name("ijl")
    start, step = number(0), number(1)
    match kind:
        case "constant":
            start = number(g.pick((0, 0, 0, 0, 1, -2)))
            stop = number(start.low + g.pick((2, 3, 2, 3, 4, 1, 0, -1, 5, 9)))
        case "late-start":  # Often beyond the stop.
            dynamic, fixed = g.scalar(range(-1, 8), plain=True), number(g.pick((2, 4, 6)))
            start, stop = g.pick(((fixed, dynamic), (fixed, dynamic), (dynamic, fixed)))
        case "loaded":
            load = Expr(
                "load", (g.pick([number(0), number(0), *(c for c in g.counters if c.low >= 0)]).expr,), (g.counts(),)
            )
            stop = Span(load, -1, 3)
        case "tiles":
            size = g.size(width)
            stop = Span(op("cdiv", size.expr, width), 0, -(-size.high // width))
            stop = stop if stop.high <= 8 else Span(op("minimum", stop.expr, 4), 0, 4)
        case "strided":
            start, stop = number(g.pick((0, 1))), g.scalar(range(-1, 9), plain=True)
            step = g.scalar((1, 2, 3), letters="s", plain=True) if g.one_in(2) else number(g.pick((2, 3)))
        case "backwards":
            start, stop, step = (
                g.scalar(range(-1, 6), plain=True),
                number(g.pick((0, -1))),
                number(g.pick((-1, -1, -2))),
            )
            return Bounds(name, start.expr, stop.expr, step.expr, Span(var(name), 0, start.high))
        case "triangular" if g.counters:
            outer, fixed = g.pick(g.counters), number(g.pick((2, 0, 3)))
            start, stop = g.pick(((number(0), plus(outer, number(g.pick((0, 1))))), (outer, fixed)))
        case "extreme":
            first = g.pick((INT32.max - 4, INT32.max - 4, INT32.min))
            start, stop = (g.scalar(range(first, first + 5), letters="ab", plain=True) for _ in range(2))
            return Bounds(name, start.expr, stop.expr, const(1), Span(minus(Span(var(name), 0, 0), start).expr, 0, 3))
        case _:
            stop = g.scalar((2, 0, 1, 3, 4, 5, -1), plain=not g.one_in(12))
    return Bounds(name, start.expr, stop.expr, step.expr, Span(var(name), start.low, max(start.low, stop.high - 1)))


def loop(g: Builder, bounds: Bounds, body: list[Statement]) -> For:
    """With some of the transformations that this release's `tl.range` can ask for."""
    plain = For(bounds.name, bounds.start, bounds.stop, bounds.step, tuple(body))
    wanted = {
        "stages": g.pick((None, None, None, 2, 3, 4)),
        "flatten": any(isinstance(each, For) for each in body) and g.one_in(2),
        "unroll": g.pick((None,) * 6 + (2, 3)),
    }
    return replace(plain, **{name: value for name, value in wanted.items() if name in g.loop_options})
