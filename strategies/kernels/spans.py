"""Integer expressions whose bounds are known, from which addresses that cannot be negative are built."""

from dataclasses import dataclass

from ...oracles.kernel.language import Expr, const


@dataclass(frozen=True)
class Span:
    """An int32 expression, with bounds that hold on every launch."""

    expr: Expr
    low: int
    high: int


def number(value: int) -> Span:
    return Span(const(value), value, value)


def op(name: str, *args: Expr | int) -> Expr:
    """Plain numbers stand for int32 constants."""
    return Expr(name, tuple(const(each) if isinstance(each, int) else each for each in args))


def cast(x: Expr, dtype: str) -> Expr:
    return Expr("cast", (x,), (dtype,))


def plus(a: Span, b: Span) -> Span:
    return (
        b if a == number(0) else a if b == number(0) else Span(op("+", a.expr, b.expr), a.low + b.low, a.high + b.high)
    )


def minus(a: Span, b: Span) -> Span:
    return a if b == number(0) else Span(op("-", a.expr, b.expr), a.low - b.high, a.high - b.low)


def times(a: Span, b: Span) -> Span:
    if number(0) in (a, b):
        return number(0)
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return a if b == number(1) else Span(op("*", a.expr, b.expr), min(corners), max(corners))


def from_zero(x: Span) -> Span:
    return plus(x, number(-x.low))
