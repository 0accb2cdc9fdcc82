"""A Builder in which an inexact value may be an operand, and which can depart from a pattern on purpose."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx.defs

from ....oracles.tensor import Case, Node
from ....oracles.tensor.case import Array
from ....oracles.tensor.onnx.types import TYPE_CODES
from ....oracles.tensor.values import Inexact
from ...chooser import Chooser
from ..graphs.builder import Builder, Cut, Value

T = TypeVar("T")

# Distinct, and free of 0 and 1, so that a lost or misplaced operand shows. Their number is prime, so rows differ.
_REALS = np.array([n / 16 for n in range(-31, 34) if n not in (0, 16, -16, 33)])
_SEEDS = 32
# The operand near whose zero errors grow without bound, and how near it may come.
_POLES = {"Div": (1, 2**-5), "Reciprocal": (0, 2**-5), "Log": (0, 2**-5), "Sqrt": (0, 2**-10)}
_SPLICED = ("Identity", "Neg", "Abs", "Relu", "Tanh", "Dropout")  # They keep the shape and the type.


@functools.cache
def _order(seed: int, length: int) -> Array:
    return np.random.default_rng(seed).permutation(length)


Pattern: TypeAlias = Callable[["Composer", Value], Value | None]


class Composer(Builder):
    """A value holds the oracle's approximation, which is near enough to keep later nodes valid."""

    def __init__(self, choose: Chooser, opset: int, feeds: int) -> None:
        super().__init__(choose, opset, feeds)
        self.config: dict[str, str] = {}
        self.barred: set[str] = set()  # operators that no later node may have
        self._results: list[Value] = []
        self._miss_odds = 0
        self._splice_after: int | None = None  # a count of nodes

    def usable(self, value: Value) -> bool:
        return True

    def check(self, node: Node, operands: Sequence[Value | None], results: Sequence[object]) -> None:
        for result in results:
            if isinstance(result, Inexact) and np.isinf(result.slack).any():
                raise Cut
            array = result.array if isinstance(result, Inexact) else np.asarray(result)
            if array.dtype.kind == "f" and not abs(array).max(initial=0) <= np.finfo(array.dtype).max / 4:
                raise Cut
        if node.op in _POLES:
            position, nearest = _POLES[node.op]
            operand = operands[position]
            if operand and any((abs(array) < nearest).any() for array in operand.arrays):
                raise Cut

    def add_many(self, op: str, outputs: int, *inputs: Value | None, **named: Any) -> list[Value]:
        if op in self.barred or not onnx.defs.has(op, self.opset):
            raise Cut
        results = super().add_many(op, outputs, *inputs, **named)
        self._results += results
        if len(self.nodes) == self._splice_after:
            with contextlib.suppress(Cut):
                results[0] = self.add(self.pick(_SPLICED), results[0])
        return results

    def compose(self, pattern: Pattern, x: Value) -> None:
        """Half of the patterns are as the matcher wants them, since a long one would seldom be so by chance."""
        self._miss_odds = self.pick((0, 0, 10, 4))
        if self.misses():
            self._splice_after = len(self.nodes) + self.integer(1, 8)
        self.attempt(lambda _, x: pattern(self, x), x)
        self._splice_after = None

    def misses(self) -> bool:
        """Whether to depart from the pattern here."""
        return self._miss_odds > 0 and self.one_in(self._miss_odds)

    def usually(self, matching: T, *near_misses: T) -> T:
        return self.pick(near_misses) if self.misses() else matching

    def spread(self, shape: Sequence[int], palette: Array) -> Array:
        """Members of `palette`, none of which comes again before all have come."""
        order = _order(self.integer(0, _SEEDS - 1), len(palette))
        return palette[order.take(np.arange(math.prod(shape)), mode="wrap")].reshape(shape)

    def reals(self, shape: Sequence[int], dtype: str) -> Array:
        return self.spread(shape, _REALS).astype(dtype)

    def weights(self, shape: Sequence[int], dtype: str) -> Value:
        return self.constant(self.reals(shape, dtype)) if dtype.startswith("float") else super().weights(shape, dtype)

    def data(self, shapes: Sequence[Sequence[int]], dtype: str) -> Value:
        if dtype.startswith("float"):
            return self.input([self.reals(shape, dtype) for shape in shapes])
        return super().data(shapes, dtype)

    def like(self, x: Value) -> Value:
        """A value of the same shape and type: a new input, or one from earlier, which must then be kept alive."""
        earlier = [
            value for value in (*self.pool, *self._results) if (value.shapes, value.dtype) == (x.shapes, x.dtype)
        ]
        return self.pick(earlier) if earlier and self.one_in(2) else self.data(x.shapes, x.dtype)

    def stored(self, array: Array) -> Value:
        """A constant, or as a near miss an input that has the same value."""
        return self.input([array] * self.feeds) if self.misses() else self.constant(array)

    def parameter(self, shape: Sequence[int], dtype: str) -> Value:
        return self.stored(self.reals(shape, dtype))

    def number(self, x: Value, value: float) -> Value:
        """A scalar to combine with `x`. A near miss has axes, perhaps more than `x` has."""
        return self.stored(np.full([1] * self.usually(0, 1, x.rank, x.rank + 1), value, x.dtype))

    def about(self, x: Value, value: float) -> Value:
        """A number that the pattern fixes. A near miss is a little off, or far off."""
        return self.number(x, value * self.usually(1, 1.002, 1.05, 2, -1))

    def along(self, x: Value, axis: int = -1) -> Value:
        """A scale or a bias for one axis of `x`. A near miss broadcasts in another way."""
        full = [x.static(each) or 1 for each in range(x.rank)]
        axis %= x.rank
        other = self.integer(0, x.rank - 1)
        shape = [full[axis], *[1] * (x.rank - axis - 1)]
        across = [full[other], *[1] * (x.rank - other - 1)]
        padded = [1] * axis + shape
        return self.parameter(self.usually(shape, padded, [1, *padded], across, full, full[-2:], [1], []), x.dtype)

    def either(self, op: str, a: Value, b: Value) -> Value:
        """A commutative operator, with its operands in either order."""
        return self.add(op, *self.shuffled([a, b]))

    def ordered(self, op: str, a: Value, b: Value) -> Value:
        """An operator whose operands a near miss exchanges."""
        return self.add(op, *self.usually((a, b), (b, a)))

    def cast(self, x: Value, dtype: str) -> Value:
        return x if x.dtype == dtype else self.add("Cast", x, to=TYPE_CODES[dtype])

    def consume_again(self) -> None:
        """A value inside a pattern gets a second consumer, so a fusion must keep it."""
        self.attempt(lambda g, x: g.add(g.pick(("Abs", "Shape", "Identity")), x), self.pick(self._results))

    def outputs(self, used: set[str]) -> list[str]:
        names = [name for node in self.nodes for name in node.outputs]
        exposed = self.pick(names) if self.one_in(6) else None
        return [name for name in names if name not in used or name == exposed]

    def case(self) -> Case:
        case = super().case()
        options: dict[str, str] = {}
        if self.config:
            options["config"] = " ".join(f"{key}={value}" for key, value in self.config.items())
        if any(isinstance(dim, str) for each in case.program.inputs for dim in each.dims or ()) and self.one_in(3):
            options["dimensions"] = "fixed"
        return replace(case, options=options)
