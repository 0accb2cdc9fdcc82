"""Floating-point formulas that carry their forward error bound, so that an operator can be written as the spec has it.

An element is open (its error is infinite) once an operand is not finite or a partial result may leave the finite range.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import numeric
from .case import Array
from .values import Inexact

Axes = int | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Bounded:
    """An implementation that computes in `dtype`, or in a finer type, is within `error` of `value`."""

    value: Array
    error: Array
    dtype: numeric.Dtype

    @property
    def peak(self) -> Array:
        """The largest magnitude that an implementation may hold."""
        return abs(self.value) + self.error

    def rounded(self, value: ArrayLike, error: ArrayLike, steps: int = 1) -> "Bounded":
        """What becomes of `value`, already off by `error`, after `steps` roundings in this type."""
        info = np.finfo(self.dtype)
        value = np.asarray(value, np.float64)
        # eps is twice the unit roundoff, which covers our own error too. Subnormal numbers may be flushed to zero.
        error = np.asarray(error, np.float64)
        error = error + (abs(value) + error) * growth(steps, self.dtype) + steps * float(info.tiny)
        return Bounded(value, np.where(abs(value) + error <= float(info.max), error, np.inf), self.dtype)

    def cast(self, dtype: numeric.Dtype) -> "Bounded":
        return Bounded(self.value, self.error, dtype).rounded(self.value, self.error)

    def opened(self, where: ArrayLike) -> "Bounded":
        return Bounded(self.value, np.where(where, np.inf, self.error), self.dtype)

    def moved(self, move: Callable[[Array], Array]) -> "Bounded":
        """The same elements in other places."""
        return Bounded(move(self.value), move(self.error), self.dtype)

    def result(self) -> Array | Inexact:
        values = self.value.astype(self.dtype)
        slack = self.error + abs(values - self.value)
        return numeric.within(values, np.where(np.isfinite(slack), slack, np.inf))

    def _operand(self, other: "Operand") -> "Bounded":
        return other if isinstance(other, Bounded) else bounded(other, self.dtype)

    def __neg__(self) -> "Bounded":
        return Bounded(-self.value, self.error, self.dtype)

    def __add__(self, other: "Operand") -> "Bounded":
        other = self._operand(other)
        return self.rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: "Operand") -> "Bounded":
        return self + -self._operand(other)

    def __mul__(self, other: "Operand") -> "Bounded":
        other = self._operand(other)
        return self.rounded(self.value * other.value, self.error * other.peak + abs(self.value) * other.error)

    def __truediv__(self, other: "Operand") -> "Bounded":
        """Hardware may divide by multiplying with a reciprocal, which it has refined from an estimate."""
        other = self._operand(other)
        inverse = other._mapped(np.reciprocal, steps=3).opened(other.error >= abs(other.value))
        return self * inverse

    def sum(self, axes: Axes) -> "Bounded":
        """In any order. The axes are kept, with extent 1."""
        magnitude = self.peak.sum(axes, keepdims=True)
        terms = self.value.size // max(magnitude.size, 1)
        rounding = self.rounded(magnitude, 0.0, terms).error
        return Bounded(self.value.sum(axes, keepdims=True), self.error.sum(axes, keepdims=True) + rounding, self.dtype)

    def mean(self, axes: Axes) -> "Bounded":
        total = self.sum(axes)
        return total / (self.value.size // max(total.value.size, 1))

    def clip(self, low: float, high: float) -> "Bounded":
        return self._mapped(lambda value: np.clip(value, low, high), steps=0)

    def sqrt(self) -> "Bounded":
        return self._mapped(np.sqrt, steps=3)

    def _mapped(self, function: Callable[[Array], Array], steps: int) -> "Bounded":
        """Through a function that is monotonic over each element's range."""
        value = function(self.value)
        error = np.maximum(*(abs(function(self.value + offset) - value) for offset in (-self.error, self.error)))
        return self.rounded(value, error, steps).opened(np.isinf(self.error))

    def through(self, function: Callable[[Array], Array], *, floor: float = 1.0) -> "Bounded":
        """Through an elementary function that is monotonic over each element's range."""
        return self._mapped(function, steps=1).approximated(floor)

    def approximated(self, floor: float) -> "Bounded":
        """With the allowance for an elementary function: relative above the magnitude `floor`, and absolute below."""
        info = np.finfo(self.dtype)
        error = self.error + np.maximum(self.peak, floor) * numeric.allowance(self.dtype)
        # An approximation clamps its argument a little short of either end of the range.
        return self.rounded(self.value, error + 4 * float(info.tiny)).opened(self.peak > float(info.max) / 4)

    def exp(self) -> "Bounded":
        return self.through(np.exp, floor=0.0)

    def power(self, exponent: Array | float) -> "Bounded":
        """As exp(exponent * log(x)), whose error grows with that product."""
        plain = self._mapped(lambda value: np.power(value, exponent), steps=1)
        logarithm = np.where(plain.value == 0, 0.0, abs(np.log(abs(plain.value))))
        error = plain.error + plain.peak * np.expm1(logarithm * growth(2, self.dtype))
        near_zero = (self.error > 0) & (self.error >= abs(self.value))
        return self.rounded(plain.value, error).approximated(0.0).opened(near_zero)


Operand = Bounded | Array | float


def growth(steps: int, dtype: numeric.Dtype) -> float:
    """The relative error after so many roundings."""
    return math.expm1(min(steps * float(np.finfo(dtype).eps), 50))


def bounded(x: Array | float, dtype: numeric.Dtype | None = None) -> Bounded:
    """An operand, converted to `dtype` if one is given. A Python number stands for an attribute or a constant, which
    an implementation may hold as a float32 whatever the type."""
    array = np.asarray(x)
    dtype = array.dtype if dtype is None else dtype
    value, info = array.astype(np.float64), np.finfo(dtype)
    error = abs(value.astype(dtype) - value)
    if not isinstance(x, np.ndarray):
        error = error + abs(value.astype(np.float32) - value)
    error = np.where(abs(value) < info.tiny, np.maximum(abs(value), error), error)
    return Bounded(value, np.where(np.isfinite(error), error, np.inf), dtype)


def where(condition: Array, a: Bounded, b: Bounded) -> Bounded:
    return Bounded(np.where(condition, a.value, b.value), np.where(condition, a.error, b.error), a.dtype)


def coarsest(*dtypes: numeric.Dtype) -> numeric.Dtype:
    return min(dtypes, key=lambda dtype: dtype.itemsize)
