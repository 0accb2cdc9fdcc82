"""A kernel under construction: its parameters, the values worth launching it with, and the names in scope."""

import contextlib
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...oracles.kernel.language import (
    FLOATS,
    Assign,
    Buffer,
    Expr,
    Kernel,
    Launch,
    Scalar,
    Statement,
    Type,
    arange,
    const,
    var,
)
from ..chooser import Chooser

LAUNCHES = 8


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


class Builder:
    def __init__(self, choose: Chooser, *, loop_options: Sequence[str] = ()) -> None:
        self.integer, self.pick, self.one_in, self.shuffled = (
            choose.integer,
            choose.pick,
            choose.one_in,
            choose.shuffled,
        )
        self.choose, self.loop_options = choose, loop_options
        self.grid: tuple[int, ...] = (1,)
        self.body: list[Statement] = []
        self.names: dict[str, Type] = {}  # the variables in scope that may be assigned
        self.counters: list[Span] = []  # for each enclosing loop, a number that differs on every trip
        self.sizes: list[Span] = []
        self._top: list[Statement] = []
        self._buffers: list[Buffer] = []
        self._scalars: dict[Scalar, list[int]] = {}
        self._lanes: dict[int, Span] = {}
        self._taken: set[str] = set()

    def name(self, letters: str) -> str:
        """The first of these letters that is free, or else a numbered one."""
        name = next((each for each in letters if each not in self._taken), f"{letters[0]}{len(self._taken)}")
        self._taken.add(name)
        return name

    def lanes(self, length: int) -> Span:
        if length not in self._lanes:
            self._top.append(Assign(name := self.name("rcq"), arange(length)))
            self._lanes[length] = Span(var(name), 0, length - 1)
        return self._lanes[length]

    def scalar(self, values: Iterable[int], *, letters: str = "nmk", plain: bool = False) -> Span:
        """A parameter to launch with these values. Unless `plain`, it may be specialised as a real launch would."""
        known = None if plain else self.pick((None,) * 7 + ("multiple-of-16",) * 4 + ("one",))
        values = [1] if known == "one" else [-(-each // 16) * 16 for each in values] if known else list(values)
        scalar = Scalar(self.name(letters), "int32", known)  # pyright: ignore[reportArgumentType]
        self._scalars[scalar] = list(dict.fromkeys(values))
        return Span(var(scalar.name), min(values), max(values))

    def size(self, width: int, *, fresh: bool = False) -> Span:
        """A run-time size, swept around the multiples of a tile's width."""
        if fresh or not self.sizes or (len(self.sizes) < 3 and self.one_in(4)):
            near = [width * tiles + step for tiles in (1, 2) for step in (0, -1, 1)]
            self.sizes.append(self.scalar([*near, 0, 1, 2, 3 * width, width // 2, width // 4 + 1]))
            return self.sizes[-1]
        return self.pick(self.sizes)

    def buffer(self, dtype: str, *, written: bool = False) -> str:
        if written:  # Unlike most results, so that a store that is lost or stray shows.
            stride, period, low = self.pick(((0, 1, 77), (0, 1, -5), (1, 7, -3)))
        else:
            stride, period, low = self.pick(
                ((1, 100, 1), (1, 100, 1), (5, 7, -3), (0, 1, 1), (1, 2, 1), (1, 3, 0), (37, 251, -125))
            )
        if dtype in FLOATS and period > 7 and not self.one_in(3):
            period, low = 7, low // 40
        if "int" in dtype and not written and self.one_in(12):  # Around the ends of the type.
            low = 2 ** min(int(dtype.partition("int")[2]) - 1, 61) - period // 2
        scale = self.pick((1.0, 1.0, -1.0, 0.5)) if dtype in FLOATS else 1.0
        self._buffers.append(
            Buffer(self.name("opw" if written else "xyz"), dtype, stride, period, low, scale, not self.one_in(8))
        )
        return self._buffers[-1].name

    def counts(self) -> str:
        """A buffer of loop bounds, from -1 to 3."""
        self._buffers.append(Buffer(self.name("xyz"), "int32", 2, *self.pick(((3, 1), (5, -1), (2, 0), (1, 2)))))
        return self._buffers[-1].name

    def program(self) -> Span:
        """A number that differs in every program."""
        first = Span(Expr("program_id", (), (0,)), 0, self.grid[0] - 1)
        if len(self.grid) == 1:
            return first if self.grid[0] > 1 else number(0)
        count = Span(Expr("num_programs", (), (0,)), self.grid[0], self.grid[0])
        return plus(times(Span(Expr("program_id", (), (1,)), 0, self.grid[1] - 1), count), first)

    def emit(self, statement: Statement) -> None:
        self.body.append(statement)

    def at_top(self, value: Expr) -> Expr:
        """Computed once, before everything else."""
        self._top.append(Assign(name := self.name("efg"), value))
        return var(name)

    def variable(self, value: Expr, type_: Type) -> str:
        self.emit(Assign(name := self.name("tuv"), value))
        self.names[name] = type_
        return name

    @contextlib.contextmanager
    def nested(self, counter: Span | None = None) -> Iterator[list[Statement]]:
        outer = self.body, self.names, self.counters
        self.body, self.names, self.counters = [], dict(self.names), self.counters + ([counter] if counter else [])
        yield self.body
        self.body, self.names, self.counters = outer

    def finish(self) -> tuple[Kernel, tuple[Launch, ...]]:
        """Each parameter goes through its values at its own pace. One choice settles them all: drawing is dear."""
        order = random.Random(self.integer(0, 255))
        columns = [order.sample(values, len(values)) for values in self._scalars.values()]
        launches = [Launch(self.grid, tuple(each[turn % len(each)] for each in columns)) for turn in range(LAUNCHES)]
        kernel = Kernel(tuple(self._buffers), tuple(self._scalars), (*self._top, *self.body))
        return kernel, tuple(dict.fromkeys(launches))
