"""The integers of many programs at once, as sums of unexpanded arrays."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..intervals import Array
from .lanes import Flags, Host, Move, expanded_size, in_any_lane, is_per_program, joined, lane_axes, lifted

INT64_LIMIT = 1 << 63
_FEW = 1 << 11  # elements, which cost less to compute than to reason about


def is_worth_bounding(shapes: Sequence[tuple[int, ...]]) -> bool:
    """Whether arrays of these shapes are much smaller than what they expand to."""
    return expanded_size(shapes) > max(_FEW, 2 * sum(map(math.prod, shapes)))


class Term:
    """One array of a sum. `bounds` hold for all its elements, and need not be reached."""

    def __init__(self, array: Array, bounds: tuple[int, int] | None = None) -> None:
        self.array = array
        if bounds is not None:
            self.bounds = bounds

    @functools.cached_property
    def bounds(self) -> tuple[int, int]:
        if self.array.size == 1:
            return self.array.item(), self.array.item()
        return int(self.array.min()), int(self.array.max())

    @functools.cached_property
    def wide(self) -> Array:
        return self.array.astype(np.int64, copy=False)

    @functools.cached_property
    def ends(self) -> tuple[Array, Array]:
        """The least and the greatest lane of each program."""
        if is_per_program(self.array):
            return self.wide.ravel(), self.wide.ravel()
        axes = lane_axes(self.array)
        return self.wide.min(axes), self.wide.max(axes)

    @functools.cached_property
    def bits_set(self) -> int:
        """The bits that are 1 in any element."""
        return int(np.bitwise_or.reduce(self.array, axis=None))

    def plus(self, other: "Term") -> "Term":
        (low, high), (other_low, other_high) = self.bounds, other.bounds
        return Term(self.wide + other.wide, (low + other_low, high + other_high))

    def times(self, other: "Term") -> "Term":
        corners = [a * b for a in self.bounds for b in other.bounds]
        return Term(self.wide * other.wide, (min(corners), max(corners)))

    def negated(self) -> "Term":
        return Term(-self.wide, (-self.bounds[1], -self.bounds[0]))


def _expanding(function: Callable[[Array, Array], Array]) -> Callable[["Integers", Any], "Integers"]:
    return lambda a, b: a.expanded(function, b)


class Integers:
    """Signed integers of `width` bits: the exact sum of `terms`, no two of which vary along the same set of axes."""

    def __init__(self, host: Host, width: int, terms: Iterable[Term]) -> None:
        by_shape: dict[tuple[int, ...], Term] = {}
        for term in terms:
            twin = by_shape.get(term.array.shape[1:])
            by_shape[term.array.shape[1:]] = term if twin is None else twin.plus(term)
        self.host = host
        self.width = width
        self.terms = list(by_shape.values())
        self.ndim = self.terms[0].array.ndim

    @classmethod
    def of(cls, host: Host, array: Array) -> "Integers":
        return cls(host, 128 if array.dtype == object else 8 * array.itemsize, [Term(array)])

    def like(self, other: "Integers | int") -> "Integers":
        if isinstance(other, Integers):
            return other
        return Integers(self.host, self.width, [Term(np.full((1,) * self.ndim, other, np.int64))])

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [term.array.shape for term in self.terms]

    @functools.cached_property
    def bounds(self) -> tuple[int, int]:
        return sum(term.bounds[0] for term in self.terms), sum(term.bounds[1] for term in self.terms)

    @functools.cached_property
    def reach(self) -> int:
        """No partial sum is further from zero."""
        return sum(max(-term.bounds[0], term.bounds[1]) for term in self.terms)

    @property
    def is_per_program(self) -> bool:
        return len(self.terms) == 1 and is_per_program(self.terms[0].array)

    def ends(self) -> tuple[Array, Array]:
        """Bounds on the lanes of each program."""
        lows, highs = zip(*(term.ends for term in self.terms), strict=True)
        return functools.reduce(operator.add, lows), functools.reduce(operator.add, highs)

    def exact(self) -> Array:
        return joined(self.host, operator.add, [term.wide for term in self.terms])

    def dense(self) -> Array:
        total = self.terms[0].array if len(self.terms) == 1 else self.exact()
        return total.astype(object if self.width > 64 else f"i{self.width // 8}", copy=False)

    def moved(self, move: Move) -> "Integers":
        return Integers(self.host, self.width, [Term(move(term.array), term.bounds) for term in self.terms])

    def expanded(self, function: Callable[[Array, Array], Array], other: "Integers | int") -> "Integers":
        other = self.like(other)
        self.host.afford(*self.shapes, *other.shapes)
        return Integers.of(self.host, function(self.dense(), other.dense()))

    def fitted(self, width: int) -> "Integers":
        """The sum, wrapped to so many bits."""
        limit = 1 << width - 1
        unchanged = self if width == self.width else Integers(self.host, width, self.terms)
        if -limit <= self.bounds[0] and self.bounds[1] < limit:
            return unchanged
        low, high = self.ends()
        outside = ((low < -limit) | (high >= limit)) & self.host.active
        if not outside.any():
            return unchanged
        self.host.isolate(outside, *self.shapes)
        exact = self.exact()
        narrow = exact.astype(f"i{width // 8}")
        self.host.overflowed(in_any_lane(narrow != exact))
        return Integers.of(self.host, narrow)

    def _beyond_int64(self, function: Callable[[Any, Any], Any], other: "Integers") -> "Integers":
        """Parts could overflow. The sums of narrow integers cannot, and those of wide ones wrap as NumPy's do."""
        if self.width >= 64:
            return self.expanded(function, other)
        return function(Integers.of(self.host, self.dense()), Integers.of(self.host, other.dense()))

    def _summed(self, terms: Sequence[Term]) -> "Integers":
        self.host.afford(max((term.array.shape for term in terms), key=math.prod))
        return Integers(self.host, self.width, [*self.terms, *terms])

    def __add__(self, other: "Integers | int") -> "Integers":
        other = self.like(other)
        if self.reach + other.reach >= INT64_LIMIT:
            return self._beyond_int64(operator.add, other)
        return self._summed(other.terms).fitted(self.width)

    def __sub__(self, other: "Integers | int") -> "Integers":
        other = self.like(other)
        if self.reach + other.reach >= INT64_LIMIT:
            return self._beyond_int64(operator.sub, other)
        return self._summed([term.negated() for term in other.terms]).fitted(self.width)

    def __neg__(self) -> "Integers":
        return self.like(0) - self

    def __mul__(self, other: "Integers | int") -> "Integers":
        other = self.like(other)
        if max(self.reach, 1) * max(other.reach, 1) >= INT64_LIMIT:
            return self._beyond_int64(operator.mul, other)
        many, one = (other, self) if self.is_per_program else (self, other)
        if not one.is_per_program:
            many = Integers.of(self.host, many.dense())
            one = Integers.of(self.host, one.dense())
        for shape in many.shapes:
            self.host.afford(shape, *one.shapes)
        return Integers(self.host, self.width, [term.times(one.terms[0]) for term in many.terms]).fitted(self.width)

    def __lshift__(self, amount: "Integers | int") -> "Integers":
        low, high = self.like(amount).bounds
        if low == high and 0 <= low < min(self.width, 64) - 1:
            return self * (1 << low)
        return self.expanded(operator.lshift, amount)

    def __rshift__(self, amount: "Integers | int") -> "Integers":
        return self.expanded(operator.rshift, amount)

    def __invert__(self) -> "Integers":
        return self.expanded(operator.xor, -1)

    __and__ = _expanding(operator.and_)
    __or__ = _expanding(operator.or_)
    __xor__ = _expanding(operator.xor)

    def _compared(self, relation: Callable[[Any, Any], Any], other: "Integers | int") -> Flags:
        """A relation is settled where the difference keeps to values on which it has one answer."""
        other = self.like(other)
        negative, zero, positive = (relation(sign, 0) for sign in (-1, 0, 1))

        def may_be(answer: bool, low: Any, high: Any) -> Any:
            return (
                (negative == answer) & (low < 0)
                | (zero == answer) & (low <= 0) & (high >= 0)
                | (positive == answer) & (high > 0)
            )

        least = self.bounds[0] - other.bounds[1]
        greatest = self.bounds[1] - other.bounds[0]
        for answer in (False, True):
            if not may_be(not answer, least, greatest):
                return Flags.uniform(self.host, answer, self.ndim)
        shapes = [*self.shapes, *other.shapes]
        if is_worth_bounding(shapes) and self.reach + other.reach < INT64_LIMIT:
            ends = self._summed([term.negated() for term in other.terms]).ends()
            holds = may_be(True, *ends)
            mixed = holds & may_be(False, *ends) & self.host.active
            if not mixed.any():
                return Flags.of(self.host, lifted(holds, self.ndim))
            self.host.isolate(mixed, *shapes)
        self.host.afford(*shapes)
        return Flags.of(self.host, relation(self.dense(), other.dense()))

    def __lt__(self, other: "Integers | int") -> Flags:
        return self._compared(operator.lt, other)

    def __le__(self, other: "Integers | int") -> Flags:
        return self._compared(operator.le, other)

    def __gt__(self, other: "Integers | int") -> Flags:
        return self._compared(operator.gt, other)

    def __ge__(self, other: "Integers | int") -> Flags:
        return self._compared(operator.ge, other)

    def __eq__(self, other: Any) -> Flags:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._compared(operator.eq, other)

    def __ne__(self, other: Any) -> Flags:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._compared(operator.ne, other)
