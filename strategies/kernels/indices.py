"""Index arithmetic, aimed at what compilers reason about: aligned runs, powers of two, and repeated values."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ...oracles.kernel.language import Expr, arange
from ...oracles.kernel.operations import COMPARISONS
from .builder import Builder
from .spans import Span, cast, from_zero, minus, number, op, plus, times

_POWERS = (2, 4, 8, 16, 16, 32, 32, 64, 128)
_CHANGES = "+ - - * // // % % where where bits shift clamp size back wide repeated".split()  # noqa: SIM905
_MOST_OFFSET = 1 << 17


def _amount(g: Builder) -> int:
    return g.pick((*_POWERS, 1, 3, 5))


def _truncated(value: int, divisor: int) -> int:
    return int(value / divisor)


def _changed(g: Builder, x: Span, length: int) -> Span:
    k = _amount(g)
    match g.pick(_CHANGES):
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
            condition = op(g.pick(list(COMPARISONS)), index(g, length, most_steps=1).expr, g.pick((0, k)))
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
        case "repeated" if k <= length and not g.takes_only_scalars:
            runs = g.at_top(Expr("repeated", (op("//", g.lanes(length).expr, k & -k),), (k & -k,)))
            return plus(x, Span(runs, 0, length // (k & -k)))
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


def index(g: Builder, length: int, most_steps: int = 3, least_steps: int = 0) -> Span:
    """A 1-D tile of integers, a few steps away from 0, 1, 2, ..."""
    x = g.lanes(length)
    if g.one_in(24):
        x = Span(Expr("load", (x.expr,), (g.numbers_between(0, length),)), 0, length)
    elif g.one_in(16):
        x = Span(arange(length, start := _amount(g)), start, start + length - 1)
    for _ in range(min(most_steps, least_steps + g.pick((0, 1, 1, 2, 2, 3)))):
        changed = _changed(g, x, length)
        x = changed if max(changed.high, -changed.low) < _MOST_OFFSET // 16 else x
    return x


def placed(x: Expr, axis: int, rank: int) -> Expr:
    """A 1-D tile, along one axis of a larger rank."""
    for other in range(rank):
        if other != axis:
            x = Expr("expand", (x,), (other,))
    return x


def along(x: Span, axis: int, rank: int = 2) -> Span:
    return Span(placed(x.expr, axis, rank), x.low, x.high)


def axis_order(g: Builder, rank: int) -> list[int]:
    """From the axis with the longest stride to the one with the shortest."""
    return g.shuffled(range(rank)) if rank > 1 and g.one_in(2) else list(range(rank))


def dense(g: Builder, shape: tuple[int, ...], order: Sequence[int] = ()) -> Span:
    """Each lane's own position."""
    total = number(0)
    stride = math.prod(shape)
    for axis in order or range(len(shape)):
        stride //= shape[axis]
        total = plus(total, times(along(g.lanes(shape[axis]), axis, len(shape)), number(stride)))
    return total


def _strided(g: Builder, shape: tuple[int, ...], *, plain: bool) -> Span:
    """Strides are constants or arguments. Unless `plain`, each axis has its own indices, and rows may overlap."""
    total = number(0)
    stride = number(1)
    for position, axis in enumerate(reversed(axis_order(g, len(shape)))):
        extent = shape[axis]
        steps = 0 if plain else 3 if len(shape) == 1 else 2 * g.one_in(2)
        total = plus(
            times(along(index(g, extent, steps) if steps else g.lanes(extent), axis, len(shape)), stride), total
        )
        whole = stride.high * extent
        if position == len(shape) - 1:
            break
        if g.one_in(3):
            stride = g.specialised([whole, whole + 16], g.pick(("multiple-of-16",) * 3 + (None,)), "s")
        else:
            stride = number(whole if plain else g.pick((whole, whole, 1, 1, 2 * whole, whole + 1)))
    return total


def tile_of_indices(g: Builder, shape: tuple[int, ...], *, plain: bool = False) -> Span:
    return _strided(g, shape, plain=plain) if shape else g.pick([number(0), number(1), *g.counters])


def usable(g: Builder, offsets: Span) -> Expr:
    """Raised by an aligned amount, if it could be negative."""
    raised = plus(offsets, number(-(min(offsets.low, 0) // 128) * 128)).expr
    return cast(raised, "int64") if g.one_in(12) else raised


def step_between_tiles(g: Builder, shape: tuple[int, ...]) -> int:
    return g.pick((math.prod(shape),) * 4 + (shape[-1] if shape else 2,) * 2 + (1, 0))


def read_offsets(g: Builder, shape: tuple[int, ...], *, plain: bool = False) -> Expr:
    offsets = tile_of_indices(g, shape, plain=plain)
    if max(offsets.high, -offsets.low) > _MOST_OFFSET // 2:
        offsets = dense(g, shape)
    for step in (g.program(), *g.counters):
        moved = plus(offsets, times(step, number(step_between_tiles(g, shape))))
        offsets = moved if moved.high - min(moved.low, 0) < _MOST_OFFSET else offsets
    return usable(g, offsets)


def slot(g: Builder, size: int) -> Span | None:
    """A number that no other trip or program has. None if tiles of this size would then lie too far apart."""
    total = number(0)
    for step in (g.program(), *g.counters):
        total = plus(times(from_zero(step), number(total.high + 1)), total)
    return total if (total.high + 1) * size <= _MOST_OFFSET else None


def write_offsets(g: Builder, shape: tuple[int, ...]) -> Expr | None:
    """Offsets that no other lane, trip or program has, if there is room for them."""
    offsets = dense(g, shape, axis_order(g, len(shape)))
    size = math.prod(shape)
    if len(shape) == 1 and g.one_in(8):
        shifted = plus(offsets, number(g.pick((1, 2, 16))))
        offsets = g.pick((minus(number(size - 1), offsets), times(offsets, number(2)), shifted))
        size = 2 * size + 16
    elif len(shape) == 1 and not g.takes_only_scalars and g.one_in(8):
        offsets = replace(offsets, expr=g.at_top(Expr("aligned", (offsets.expr,), shape)))
    place = slot(g, size)
    return place and usable(g, plus(offsets, times(place, number(size))))
