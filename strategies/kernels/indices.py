"""Index arithmetic, aimed at what compilers reason about: aligned runs, powers of two, and repeated values."""

import math

from ...oracles.kernel.language import Expr, arange
from .builder import Builder, Span, cast, minus, number, op, plus, times

_POWERS = (2, 4, 8, 16, 16, 32, 32, 64, 128)
_MOST_OFFSET = 1 << 16


def _amount(g: Builder) -> int:
    return g.pick((*_POWERS, 1, 3, 5))


def _truncated(value: int, divisor: int) -> int:
    return int(value / divisor)


def _changed(g: Builder, x: Span, length: int) -> Span:
    k = _amount(g)
    match g.pick(
        ("+", "-", "-", "*", "//", "//", "%", "%", "where", "where", "bits", "shift", "clamp", "size", "back", "wide")
    ):
        case "+":
            return plus(x, number(k * g.pick((1, 1, 2, 3))))
        case "-":
            return minus(x, number(k * g.pick((1, 2, 4))))
        case "*":
            return times(x, number(g.pick((2, 4, 16, 3, -1, -2))))
        case "//":
            k *= g.pick((1, 1, 1, 1, -1))
            return Span(op("//", x.expr, k), *sorted(_truncated(end, k) for end in (x.low, x.high)))
        case "%":
            return Span(op("%", x.expr, k), (1 - k) * (x.low < 0), k - 1)
        case "where":
            lanes = g.lanes(length).expr
            condition = g.pick(
                (op("==", op("%", lanes, k), 0), op("==", op("%", lanes, 3), 0), op("<", lanes, k), op("<", x.expr, k))
            )
            a, b = (g.pick((plus(x, number(n)), plus(x, number(n)), number(n), x)) for n in (_amount(g), _amount(g)))
            return Span(op("where", condition, a.expr, b.expr), min(a.low, b.low), max(a.high, b.high))
        case "bits":
            name, mask = g.pick(("&", "|", "^")), g.pick((k, k - 1, -k))
            bound = 1 << max(x.high, -x.low, abs(mask)).bit_length()
            return Span(op(name, x.expr, mask), -bound * (x.low < 0 or (mask < 0 and name != "&")), bound - 1)
        case "shift":
            n = g.integer(1, 4)
            return g.pick(
                (Span(op(">>", x.expr, n), x.low >> n, x.high >> n), Span(op("<<", x.expr, n), x.low << n, x.high << n))
            )
        case "clamp":
            other, (name, pick) = (
                g.pick((number(k), number(0), g.lanes(length))),
                g.pick((("minimum", min), ("maximum", max))),
            )
            return Span(op(name, x.expr, other.expr), pick(x.low, other.low), pick(x.high, other.high))
        case "size":
            return g.pick((plus, minus))(x, g.pick(g.counters) if g.counters and g.one_in(2) else g.size(length))
        case "back":
            return g.pick((plus(x, g.lanes(length)), minus(number(g.pick((length - 1, length, k))), x)))
        case _:  # Through a narrower or wider type, and back.
            dtype, low, high = g.pick(
                (("int64", x.low, x.high), ("int8", -128, 127), ("uint8", 0, 255), ("int16", -(2**15), 2**15))
            )
            kept = low <= x.low and x.high <= high
            return Span(cast(cast(x.expr, dtype), "int32"), *((x.low, x.high) if kept else (low, high)))


def index(g: Builder, length: int, most_steps: int = 3) -> Span:
    """A 1-D tile of integers, a few steps away from 0, 1, 2, ..."""
    x = g.lanes(length)
    if g.one_in(16):
        x = Span(arange(length, start := _amount(g)), start, start + length - 1)
    for _ in range(min(most_steps, g.pick((0, 1, 1, 2, 2, 3)))):
        changed = _changed(g, x, length)
        x = changed if max(changed.high, -changed.low) < _MOST_OFFSET // 8 else x
    return x


def along(x: Span, axis: int) -> Span:
    """A 1-D tile as the rows (axis 0) or the columns (axis 1) of a 2-D one."""
    return Span(Expr("expand", (x.expr,), (1 - axis,)), x.low, x.high)


def dense(g: Builder, shape: tuple[int, ...], *, by_column: bool = False) -> Span:
    """Each lane's own position."""
    if len(shape) < 2:
        return g.lanes(shape[0]) if shape else number(0)
    rows, columns = along(g.lanes(shape[0]), 0), along(g.lanes(shape[1]), 1)
    return plus(rows, times(columns, number(shape[0]))) if by_column else plus(times(rows, number(shape[1])), columns)


def tile_of_indices(g: Builder, shape: tuple[int, ...]) -> Span:
    if len(shape) < 2:
        return index(g, shape[0]) if shape else g.pick([number(0), number(1), *g.counters])
    rows, columns = (along(index(g, length, most_steps=2 * g.one_in(2)), axis) for axis, length in enumerate(shape))
    stride = g.size(shape[1]) if g.one_in(6) else number(g.pick((shape[1], shape[1], 1, 1, 2 * shape[1], shape[1] + 1)))
    return plus(times(rows, stride), columns)


def usable(g: Builder, offsets: Span) -> Expr:
    """Raised by an aligned amount, if it could be negative."""
    raised = plus(offsets, number(-(min(offsets.low, 0) // 128) * 128)).expr
    return cast(raised, "int64") if g.one_in(12) else raised


def read_offsets(g: Builder, shape: tuple[int, ...], *, plain: bool = False) -> Expr:
    offsets = dense(g, shape, by_column=g.one_in(6)) if plain else tile_of_indices(g, shape)
    if max(offsets.high, -offsets.low) > _MOST_OFFSET // 2:
        offsets = dense(g, shape)
    for step in (g.program(), *g.counters):
        moved = plus(offsets, times(step, number(g.pick((math.prod(shape),) * 3 + (shape[-1] if shape else 2, 1, 0)))))
        offsets = moved if moved.high - min(moved.low, 0) < _MOST_OFFSET else offsets
    return usable(g, offsets)


def write_offsets(g: Builder, shape: tuple[int, ...]) -> Expr | None:
    """Offsets that no other lane, trip or program has. None if those would lie too far apart."""
    offsets, size = dense(g, shape, by_column=g.one_in(6)), math.prod(shape)
    if len(shape) == 1 and g.one_in(8):
        offsets = g.pick(
            (minus(number(size - 1), offsets), times(offsets, number(2)), plus(offsets, number(g.pick((1, 2, 16)))))
        )
        size = 2 * size + 16
    hint = len(shape) == 1 and size == shape[0] and g.one_in(8)
    for step in (g.program(), *g.counters):
        offsets = plus(offsets, times(step, number(size)))
        size *= step.high - step.low + 1
        if hint:
            offsets, hint = Span(g.at_top(Expr("aligned", (offsets.expr,), shape)), offsets.low, offsets.high), False
    return usable(g, offsets) if offsets.high - min(offsets.low, 0) < _MOST_OFFSET // 2 else None
