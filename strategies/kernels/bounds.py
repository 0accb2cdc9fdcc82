"""Loop bounds. A loop's start, stop and step are each drawn from the same sources, and the range may lie anywhere."""

from dataclasses import dataclass, replace

from ...oracles.checked import INT32
from ...oracles.kernel.language import Expr, For, LoopFlag, Statement, const, statements, var
from .builder import Builder
from .spans import Span, cast, from_zero, minus, number, op, plus

_MOST_TRIPS = 9
_FLAGS: tuple[LoopFlag, ...] = ("disallow_acc_multi_buffer", "disable_licm")  # those that any loop may have
BOUND_KINDS = ("constant", "dynamic", "late-start", "loaded", "tiles", "strided", "backwards", "triangular", "extreme")


@dataclass(frozen=True)
class Bounds:
    name: str
    start: Expr
    stop: Expr
    step: Expr
    counter: Span  # small, and different on every trip


def small_number(g: Builder, source: str, width: int) -> Span:
    """From -1 to 9."""
    match source:
        case "argument":
            return g.scalar((2, 0, 1, 3, 4, 5, -1), plain=True)
        case "loaded":
            place = g.pick([number(0), g.program(), *map(from_zero, g.counters)])
            low = g.pick((1, -1, 0, 2))
            return Span(Expr("load", (place.expr,), (g.numbers_between(low, 3),)), low, 3)
        case "tiles":
            size = g.size(width)
            tiles = Span(op("cdiv", size.expr, width), 0, -(-size.high // width))
            return tiles if tiles.high <= _MOST_TRIPS else Span(op("minimum", tiles.expr, 4), 0, 4)
        case "counter" if outer := [each for each in (*g.counters, g.program()) if 0 < each.high < _MOST_TRIPS]:
            return plus(g.pick(outer), number(g.pick((0, 1))))
        case _:
            return number(g.pick((2, 3, 2, 3, 4, 4, 1, 0, -1, 5, 6, 8, 9)))


def _source(g: Builder) -> str:
    return g.weighted((("constant", 6), ("argument", 6), ("tiles", 3), ("loaded", 2), ("counter", 2)))


def _between(g: Builder, start: Span, stop: Span, step: Span) -> Bounds:
    name = g.name("ijl")
    low, high = (start.low, stop.high - 1) if step.low > 0 else (stop.low + 1, start.high)
    return Bounds(name, start.expr, stop.expr, step.expr, Span(var(name), low, max(low, high)))


def _at_an_end(g: Builder, start: Span, stop: Span, step: Span) -> Bounds:
    """A rising range of the same length, with one bound an argument at an end of its type."""
    longest = max(stop.high - start.low, 0)
    length = op("maximum", minus(stop, start).expr, 0)
    if g.one_in(2):
        last = INT32.max - step.high + 1  # The counter must not overflow.
        upper = g.scalar([last, last - 1], letters="ab", plain=True).expr
        lower = op("-", upper, length)
    else:
        lower = g.scalar([INT32.min, INT32.min + 1], letters="ab", plain=True).expr
        upper = op("+", lower, length)
    name = g.name("ijl")
    return Bounds(name, lower, upper, step.expr, Span(op("-", var(name), lower), 0, max(longest - 1, 0)))


def _step(g: Builder) -> Span:
    return g.scalar((1, 2, 3), letters="s", plain=True) if g.one_in(2) else number(g.pick((2, 3)))


def _scaled(bounds: Bounds, factor: int) -> Bounds:
    """The same trips, counted in elements."""
    start, stop, step = (
        const(int(each.attrs[0]) * factor) if each.op == "const" else op("*", each, factor)
        for each in (bounds.start, bounds.stop, bounds.step)
    )
    return Bounds(bounds.name, start, stop, step, replace(bounds.counter, expr=op("//", var(bounds.name), factor)))


def _widened(bounds: Bounds) -> Bounds:
    start, stop, step = (
        const(int(each.attrs[0]), "int64") if each.op == "const" else cast(each, "int64")
        for each in (bounds.start, bounds.stop, bounds.step)
    )
    return Bounds(bounds.name, start, stop, step, replace(bounds.counter, expr=cast(var(bounds.name), "int32")))


def any_bounds(g: Builder, width: int) -> Bounds:
    """`width` is a tile's, for a loop over a size."""
    start = small_number(g, _source(g), width) if g.one_in(4) else number(0)
    stop = small_number(g, _source(g), width)
    step = _step(g) if g.one_in(8) else number(1)
    if g.one_in(12):
        return _at_an_end(g, start, stop, step)
    if g.one_in(12):
        start, stop, step = stop, start, number(g.pick((-1, -2)))
    bounds = _between(g, start, stop, step)
    if g.one_in(10):
        return _scaled(bounds, width)
    return _widened(bounds) if stop.expr.op != "const" and g.one_in(12) else bounds


def bounds_of_kind(g: Builder, kind: str, width: int) -> Bounds:
    """One of `BOUND_KINDS`, which are the parts of `any_bounds` that `loop_bounds` offers by name."""
    start, step = number(0), number(1)
    source = {"constant": "constant", "loaded": "loaded", "tiles": "tiles", "triangular": "counter"}.get(kind)
    stop = small_number(g, source or "argument", width)
    if kind == "extreme":
        return _at_an_end(g, start, stop, step)
    if kind == "late-start":
        start = small_number(g, "constant", width)
    elif kind == "strided":
        step = _step(g)
    elif kind == "backwards":
        start, stop, step = stop, start, number(g.pick((-1, -2)))
    return _between(g, start, stop, step)


def loop(g: Builder, bounds: Bounds, body: list[Statement]) -> For:
    """With some of the transformations that this release's `tl.range` can ask for."""
    plain = For(bounds.name, bounds.start, bounds.stop, bounds.step, tuple(body))
    is_short = bounds.counter.high - bounds.counter.low < 3
    if is_short and all(each.op == "const" for each in (bounds.start, bounds.stop, bounds.step)) and g.one_in(6):
        return replace(plain, static=True)
    wanted = {
        "stages": g.pick((None, None, None, 2, 3, 4, 1)),
        "flatten": any(isinstance(each, For) for each in statements(body)) and g.one_in(2),
        "unroll": g.pick((None,) * (30 if g.has_matrices else 10) + (2, 3)),
    }
    flags: list[LoopFlag] = [flag for flag in _FLAGS if g.has(f"range.{flag}") and g.one_in(12)]
    return replace(
        plain, flags=tuple(flags), **{name: value for name, value in wanted.items() if name in g.loop_options}
    )
