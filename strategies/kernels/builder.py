"""A kernel under construction: its parameters, the values worth launching it with, and the names in scope."""

import contextlib
import math
import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from ...oracles.kernel.dtypes import is_float, numpy_dtype
from ...oracles.kernel.language import Assign, Buffer, Expr, Kernel, Launch, Scalar, Statement, Type, arange, var
from ..chooser import Chooser
from .spans import Span, number, plus, times

T = TypeVar("T")

Known = Literal["multiple-of-16", "one"] | None

LAUNCHES = 8
_SPECIALISATIONS: tuple[tuple[Known, int], ...] = ((None, 7), ("multiple-of-16", 4), ("one", 1))
# Each is a stride, a period, a number of levels and the lowest value.
_MARKS = ((0, 1, 0, 77), (0, 1, 0, -5), (1, 7, 0, -3))  # Unlike most results, so that a lost or stray store shows.
_PATTERNS = ((1, 100, 0, 1), (37, 251, 0, -125), (5, 7, 0, -3), (0, 1, 0, 1), (1, 2, 0, 1), (1, 3, 0, 0))
_SMALL_PATTERNS = ((40503, 65521, 3, -1), (25033, 65519, 5, -2), (40503, 65521, 7, -3))  # These seldom repeat.


@dataclass
class Scope:
    kind: Literal["kernel", "loop", "while", "branch", "function", "noinline"]
    body: list[Statement] = field(default_factory=list)
    names: dict[str, Type] = field(default_factory=dict)  # the variables that it has made
    counter: Span | None = None  # of a loop: a number that differs on every trip
    ending: list[Statement] = field(default_factory=list)  # to follow its body


class Builder:
    """`features` are what the release and the target offer beyond what all do: see `cases.kernel_cases`."""

    def __init__(self, choose: Chooser, *, loop_options: Sequence[str] = (), features: Collection[str] = ()) -> None:
        self.integer = choose.integer
        self.pick = choose.pick
        self.one_in = choose.one_in
        self.shuffled = choose.shuffled
        self.choose = choose
        self.loop_options = loop_options
        self.features = features
        self.grid: tuple[int, ...] = (1,)
        self.extents: Sequence[int] = (32,)  # those of the present computation's tiles
        self.threads = 128  # in a block
        self.has_matrices = False  # whether the present computation is of them
        self.most_elements = 2048  # in a tile
        self.largest_tile = 1  # of any variable so far
        self.descriptor_weight = 1  # among the ways to read and write, beside about 15 for all the others
        self.scopes = [Scope("kernel")]
        self.sizes: list[Span] = []
        self._top: list[Statement] = []
        self._buffers: list[Buffer] = []
        self._scalars: dict[Scalar, list[int]] = {}
        self._lanes: dict[int, Span] = {}
        self._taken: set[str] = set()

    def has(self, feature: str) -> bool:
        return feature in self.features

    def weighted(self, options: Iterable[tuple[T, int]]) -> T:
        """Shrinks towards the first that has any weight."""
        return self.pick([option for option, weight in options for _ in range(weight)])

    @property
    def takes_only_scalars(self) -> bool:
        """Whether this is in a function to which no tile can be passed."""
        return any(scope.kind == "noinline" for scope in self.scopes)

    def carries_blocks(self, depth: int) -> bool:
        """Triton says that only `for` and `if` can carry a block pointer, and a return makes other branches of them."""
        return all(scope.kind in ("loop", "branch") for scope in self.scopes[depth:])

    @property
    def names(self) -> dict[str, Type]:
        """The variables that can be used here."""
        found: dict[str, Type] = {}
        for scope in self.scopes:
            if scope.kind == "noinline":
                found = {name: type_ for name, type_ in found.items() if not type_.shape}
            found |= scope.names
        return found

    @property
    def counters(self) -> list[Span]:
        return [scope.counter for scope in self.scopes if scope.counter]

    def name(self, letters: str) -> str:
        """The first of these letters that is free, or else a numbered one."""
        name = next((each for each in letters if each not in self._taken), f"{letters[0]}{len(self._taken)}")
        self._taken.add(name)
        return name

    def lanes(self, length: int) -> Span:
        if self.takes_only_scalars:
            return Span(arange(length), 0, length - 1)
        if length not in self._lanes:
            self._top.append(Assign(name := self.name("rcq"), arange(length)))
            self._lanes[length] = Span(var(name), 0, length - 1)
        return self._lanes[length]

    def scalar(self, values: Iterable[int], *, letters: str = "nmk", plain: bool = False) -> Span:
        """A parameter to launch with these values. Unless `plain`, it may be specialised as a real launch would."""
        known = None if plain else self.weighted(_SPECIALISATIONS)
        return self.specialised(values, known, letters)

    def specialised(self, values: Iterable[int], known: Known, letters: str) -> Span:
        values = [1] if known == "one" else [-(-each // 16) * 16 for each in values] if known else list(values)
        scalar = Scalar(self.name(letters), "int32", known)
        self._scalars[scalar] = list(dict.fromkeys(values))
        return Span(var(scalar.name), min(values), max(values))

    def size(self, width: int, *, fresh: bool = False) -> Span:
        """A run-time size, swept around the multiples of a tile's width."""
        if fresh or not self.sizes or (len(self.sizes) < 3 and self.one_in(4)):
            near = [width * tiles + step for tiles in (1, 2) for step in (0, -1, 1)]
            self.sizes.append(self.scalar([*near, 0, 1, 2, 3 * width, width // 2, width // 4 + 1]))
            return self.sizes[-1]
        return self.pick(self.sizes)

    def buffer(self, dtype: str, *, written: bool = False, small: bool = False, aligned: bool = False) -> str:
        """`small` values stay exact through products and long sums."""
        is_narrow_float = is_float(dtype) and numpy_dtype(dtype).itemsize < 4
        if written:
            patterns = _MARKS[1:] if is_narrow_float else _MARKS
        elif small or is_narrow_float or (is_float(dtype) and not self.one_in(3)):
            patterns = _SMALL_PATTERNS
        else:
            patterns = _PATTERNS
        stride, period, levels, low = self.pick(patterns)
        if "int" in dtype and patterns is _PATTERNS and self.one_in(12):  # Around the ends of the type.
            low = 2 ** min(8 * numpy_dtype(dtype).itemsize - 1, 61) - period // 2
        scale = self.pick((1.0, 1.0, -1.0, 0.5)) if is_float(dtype) else 1.0
        aligned = aligned or not self.one_in(8)
        return self._add(
            Buffer(self.name("opw" if written else "xyz"), dtype, stride, period, low, scale, aligned, levels)
        )

    def numbers_between(self, low: int, high: int, dtype: str = "int32") -> str:
        """A buffer of them."""
        return self._add(Buffer(self.name("xyz"), dtype, 40503, 65521, low, levels=high - low + 1))

    def _add(self, buffer: Buffer) -> str:
        self._buffers.append(buffer)
        return buffer.name

    def program(self) -> Span:
        """A number that differs in every program."""
        total = number(0)
        for axis in reversed(range(len(self.grid))):
            extent = self.grid[axis]
            if extent > 1:
                count = Span(Expr("num_programs", (), (axis,)), extent, extent)
                total = plus(times(total, count), Span(Expr("program_id", (), (axis,)), 0, extent - 1))
        return total

    def emit(self, statement: Statement) -> None:
        self.scopes[-1].body.append(statement)

    def at_top(self, value: Expr) -> Expr:
        """Computed once, before everything else."""
        self._top.append(Assign(name := self.name("efg"), value))
        return var(name)

    def named(self, value: Expr, letters: str = "efg") -> Expr:
        """In a variable that nothing else will pick."""
        self.emit(Assign(name := self.name(letters), value))
        return var(name)

    def variable(self, value: Expr, type_: Type) -> str:
        self.emit(Assign(name := self.name("tuv"), value))
        self.scopes[-1].names[name] = type_
        self.largest_tile = max(self.largest_tile, math.prod(type_.shape))
        return name

    @contextlib.contextmanager
    def nested(self, scope: Scope) -> Iterator[list[Statement]]:
        self.scopes.append(scope)
        yield scope.body
        self.scopes.pop()
        scope.body += scope.ending

    @contextlib.contextmanager
    def before(self, depth: int) -> Iterator[None]:
        """What is built here comes before the statement that `scopes[depth]` is the body of."""
        scopes = self.scopes
        self.scopes = scopes[:depth]
        yield
        self.scopes = scopes

    def finish(self, launches: int = LAUNCHES, *, under_2gib: bool = False) -> tuple[Kernel, tuple[Launch, ...]]:
        """Each parameter goes through its values at its own pace. One choice settles them all: drawing is dear."""
        order = random.Random(self.integer(0, 255))
        columns = [order.sample(values, len(values)) for values in self._scalars.values()]
        drawn = [Launch(self.grid, tuple(each[turn % len(each)] for each in columns)) for turn in range(launches)]
        buffers = [replace(buffer, under_2gib=under_2gib and order.random() < 0.9) for buffer in self._buffers]
        kernel = Kernel(tuple(buffers), tuple(self._scalars), (*self._top, *self.scopes[0].body))
        return kernel, tuple(dict.fromkeys(drawn))
