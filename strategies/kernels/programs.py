"""Whole kernels: straight-line tiles, loop nests that carry values, and loops over a masked size."""

from collections.abc import Sequence

from ...oracles.kernel.language import FLOATS, Assign, Assume, Expr, If, Type, While, Write, const, var
from .bounds import BOUND_KINDS, Bounds, bounds_of_kind, loop
from .builder import Builder, Span, number, op, plus, times
from .indices import along, dense, read_offsets, usable, write_offsets
from .masks import MASK_KINDS, PREDICATES, compared, mask, mask_of_kind
from .values import DTYPES, REDUCIBLE, can_dot, constant, dot, load, reduction, value

# Compilers vectorise only where a thread has several elements, so most tiles are larger than their block.
_LENGTHS = (512, 512, 256, 256, 128, 1024, 64, 32, 16, 8, 4, 2)
_RECTANGLES = ((32, 16), (16, 16), (16, 32), (32, 32), (8, 64), (4, 128), (64, 8), (2, 4), (8, 8), (128, 2))


def _shape(g: Builder) -> tuple[int, ...]:
    return g.pick(_RECTANGLES) if g.one_in(3) else (g.pick(_LENGTHS),)


def _write(g: Builder, result: Expr, type_: Type) -> None:
    """A store to places of its own, or an atomic update of shared ones."""
    dtype, shape = type_
    offsets = None if dtype in REDUCIBLE and g.one_in(6) else write_offsets(g, shape)
    guard = mask(g, shape) if g.one_in(4) else None
    if offsets:
        g.emit(Write(g.buffer(dtype, written=True), offsets, result, guard))
    elif dtype in REDUCIBLE:
        atomic = g.pick(("add", "max", "min") + ("and", "or", "xor") * (dtype not in FLOATS))
        offsets = read_offsets(g, shape, plain=not g.one_in(3))
        g.emit(Write(g.buffer(dtype, written=True), offsets, result, guard, atomic))  # pyright: ignore[reportArgumentType]


def _assume(g: Builder) -> None:
    """Something true of a size or a counter."""
    if known := [*g.sizes, *g.counters]:
        x = g.pick(known)
        g.emit(Assume(g.pick((op(">=", x.expr, x.low), op("<", x.expr, x.high + 1), op(">", x.expr, x.low - 1)))))


def straight(g: Builder) -> None:
    for _ in range(g.pick((1, 2, 2, 3))):
        type_ = Type(g.pick(DTYPES), _shape(g))
        result = value(g, *type_, depth=g.pick((0, 0, 1, 1, 2, 3)))
        if g.one_in(8):
            _assume(g)
        _write(g, result, type_)


def _condition(g: Builder) -> Expr:
    counts = [var(name) for name, type_ in g.names.items() if type_ == Type("int32")]
    if counts and not g.one_in(4):  # Anywhere that a count of trips might lie, so that a wrong range for it shows.
        return op(
            g.pick((">", "<", ">=", "<=", "==", "!=")), g.pick(counts), g.pick((1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20))
        )
    return compared(g.pick(PREDICATES), g.pick([g.size(2), *g.counters]), number(g.integer(0, 3)))


def _update(g: Builder) -> None:
    """One trip's contribution to a carried value."""
    name = g.pick(list(g.names))
    dtype, shape = g.names[name]
    if not shape and dtype == "int32" and not g.one_in(3):
        return g.emit(
            Assign(
                name,
                op(
                    g.pick(("+", "+", "+", "-")), var(name), g.pick([number(1), number(1), number(2), *g.counters]).expr
                ),
            )
        )
    if can_dot(dtype, shape) and not g.one_in(3):
        return g.emit(Assign(name, op("+", var(name), dot(g, dtype, shape))))
    combine = g.pick(("+", "+", "+", "*", "maximum", "minimum", "-"))
    if dtype in REDUCIBLE and len(shape) < 2 and sum(shape) <= 32 and not g.one_in(4):
        part = reduction(g, dtype, shape, g.one_in(4), ("sum", "sum", "sum", "max", "min"))
    else:
        part = load(g, dtype, shape, plain=True) if g.one_in(2) else value(g, dtype, shape, g.integer(0, 2))
    return g.emit(Assign(name, op(combine, var(name), part) if not g.one_in(12) else part))


def _statements(g: Builder, depth: int, width: int, *, first: str = "") -> None:
    for position in range(1 if first else g.pick((1, 1, 1, 2))):
        styles = (
            ("update",) * 8
            + ("write", "write", "assume")
            + ("for",) * 5 * (depth > 0)
            + ("if", "if", "while") * (depth > 0)
        )
        match first or g.pick(styles):
            case "for":
                bounds = bounds_of_kind(g, g.pick(("constant", "constant", "dynamic", "dynamic", *BOUND_KINDS)), width)
                with g.nested(bounds.counter) as body:
                    _statements(g, depth - 1, width)
                g.emit(loop(g, bounds, body))
            case "while":
                name, stop = g.name("ijl"), g.scalar((2, 0, 1, 3, -1), plain=True)
                g.emit(Assign(name, const(0)))
                with g.nested(Span(var(name), 0, stop.high)) as body:
                    _statements(g, depth - 1, width)
                g.emit(While(op("<", var(name), stop.expr), (*body, Assign(name, op("+", var(name), 1)))))
            case "if":
                condition, branches = _condition(g), []
                for _ in range(1 + g.one_in(3)):
                    with g.nested() as body:
                        _statements(g, depth - 1, width)
                    branches.append(tuple(body))
                g.emit(If(condition, *branches))
            case "write":
                type_ = g.pick(list(g.names.values()))
                _write(g, value(g, *type_, depth=1), type_)
            case "assume" if position:
                _assume(g)
            case _:
                _update(g)


def looping(g: Builder) -> None:
    width = 4
    for _ in range(g.pick((1, 1, 1, 2))):
        match g.pick(("count", "count", "rows", "rows", "tile", "tile", "scalar")):
            case "count":
                type_ = Type("int32")
            case "rows":  # To gather a reduction's results.
                type_ = Type(g.pick(("float32",) * 6 + REDUCIBLE), (g.pick((8, 4, 2, 16, 32)),))
            case "tile":
                type_ = Type(g.pick(DTYPES), _shape(g))
                width = type_.shape[-1]
            case _:
                type_ = Type(g.pick(REDUCIBLE))
        g.variable(const(g.pick((0, 0, 1)), *type_) if not g.one_in(8) else value(g, *type_, depth=0), type_)
    if g.one_in(8):
        _assume(g)
    _statements(g, 3 if g.one_in(6) else 2, width, first="while" if g.one_in(10) else "for")
    for name, type_ in list(g.names.items()):
        result = var(name)
        if g.one_in(4):
            result = op(g.pick(("*", "+", "maximum")), result, g.pick((result, constant(g, type_.dtype))))
        if g.one_in(2 if type_ == Type("int32") else 8):
            condition = _condition(g)
            with g.nested() as body:
                _write(g, result, type_)
            g.emit(If(condition, tuple(body)))
        else:
            _write(g, result, type_)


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
    width, dtype = g.pick((32, 32, 64, 16, 128, 256, 512)), g.pick(("int32", "int32", "float32", *DTYPES))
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
        _assume(g)
    with g.nested(bounds.counter) as body:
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
        _write(g, var(total), type_)
