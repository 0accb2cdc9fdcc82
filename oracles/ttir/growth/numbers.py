"""Machine integers as the solver's unbounded ones, each with the condition under which the two differ.

Sums, products and truncations keep a machine integer congruent to the true one, so they cannot go wrong by themselves.
A value wraps where it is *read*, by an extension, a comparison, a division or an address, and does not fit its type.
"""

from dataclasses import dataclass
from typing import Any

import z3

Term = Any
NEVER = z3.BoolVal(False)


def any_of(*conditions: Term) -> Term:
    possible = [condition for condition in conditions if not z3.is_false(condition)]
    if not possible:
        return NEVER
    return possible[0] if len(possible) == 1 else z3.Or(possible)


def provided(condition: Term, wraps: Term) -> Term:
    return NEVER if z3.is_false(wraps) else z3.And(condition, wraps)


def within(term: Term, low: Any, high: Any) -> Term:
    """`term`, if it lies between the two. This bounds an unknown function with no side condition."""
    return z3.If(z3.And(term >= low, term <= high), term, 0)


@dataclass(frozen=True, eq=False)
class Number:
    """An integer, a boolean if it has one bit, or a float, of which only `wraps` is followed."""

    term: Term
    bits: int
    wraps: Term = NEVER

    def read(self, signed: bool = True) -> "Number":
        if self.bits == 1:
            return self
        half = 1 << self.bits - 1
        term = self.term
        outside = z3.Or(term < -half, term >= (half if signed else 2 * half))
        if not signed:
            term = z3.If(term < 0, term + 2 * half, term)
        if z3.is_int_value(self.term):
            term, outside = z3.simplify(term), z3.simplify(outside)
        return Number(term, self.bits, any_of(self.wraps, outside))

    def constant(self) -> int | None:
        simple: Term = z3.simplify(self.term)
        return simple.as_long() if z3.is_int_value(simple) else None

    def like(self, other: "Number | int") -> "Number":
        return other if isinstance(other, Number) else Number(z3.IntVal(other), self.bits)

    def joined(self, other: "Number", term: Term) -> "Number":
        return Number(term, 1 if z3.is_bool(term) else self.bits, any_of(self.wraps, other.wraps))

    def unknown(self, name: str, other: "Number") -> "Number":
        """An operation of which we know only that it is a function."""
        a, b = self.read(), other.read()
        half = 1 << self.bits - 1
        function = z3.Function(f"{name}!{self.bits}", z3.IntSort(), z3.IntSort(), z3.IntSort())
        result = function(a.term, b.term)
        # Of two operands that are not negative, no bitwise result is negative or more than their sum.
        natural = z3.And(a.term >= 0, b.term >= 0)
        most = z3.If(a.term < b.term, a.term, b.term) if name == "and" else a.term + b.term
        bounded = within(result, -half, half - 1)
        if name in ("and", "or", "xor"):
            bounded = z3.If(natural, within(bounded, 0, most), bounded)
        return a.joined(b, bounded)

    def __add__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        return self.joined(other, self.term + other.term)

    def __sub__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        return self.joined(other, self.term - other.term)

    def __mul__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        return self.joined(other, self.term * other.term)

    def __neg__(self) -> "Number":
        return self.joined(self, -self.term)

    def __invert__(self) -> "Number":
        return self.joined(self, z3.Not(self.term) if self.bits == 1 else -1 - self.term)

    def __and__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        if self.bits == 1:  # An operand that is truly false decides, whatever the other is.
            wraps = any_of(provided(any_of(other.term, other.wraps), self.wraps), provided(self.term, other.wraps))
            return Number(z3.And(self.term, other.term), 1, wraps)
        for value, mask in ((self, other.constant()), (other, self.constant())):
            if mask is not None and mask >= 0 and mask & mask + 1 == 0:
                return self.joined(other, value.term % (mask + 1))
            if mask is not None and mask < 0 and ~mask & -mask == 0:
                return self.joined(other, value.term - value.term % -mask)
        return self.unknown("and", other)

    def __or__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        return ~(~self & ~other) if self.bits == 1 else self.unknown("or", other)

    def __xor__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        if self.bits == 1:
            return self.joined(other, z3.Xor(self.term, other.term))
        return self.joined(other, (~self).term) if other.constant() == -1 else self.unknown("xor", other)

    def __lshift__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        return self.joined(other, self.term * _power_of_two(other, self.bits))

    def __rshift__(self, other: "Number | int") -> "Number":
        other = self.like(other)
        return self.read().joined(other, self.term / _power_of_two(other, self.bits))

    def __lt__(self, other: "Number | int") -> "Number":
        a, b = self.read(), self.like(other).read()
        return a.joined(b, a.term < b.term)

    def __gt__(self, other: "Number | int") -> "Number":
        return self.like(other) < self

    def __le__(self, other: "Number | int") -> "Number":
        return ~(self > other)

    def __ge__(self, other: "Number | int") -> "Number":
        return ~(self < other)

    def __eq__(self, other: "Number | int") -> "Number":  # pyright: ignore[reportIncompatibleMethodOverride]
        a, b = self.read(), self.like(other).read()
        return a.joined(b, a.term == b.term)

    def __ne__(self, other: "Number | int") -> "Number":  # pyright: ignore[reportIncompatibleMethodOverride]
        return ~(self == other)


def _power_of_two(exponent: Number, bits: int) -> Term:
    known = exponent.constant()
    if known is not None:
        return z3.IntVal(1 << known % bits)
    power = z3.IntVal(1)
    for each in range(1, bits):
        power = z3.If(exponent.term % bits == each, 1 << each, power)
    return power


def _as_signed(x: Number) -> Number:
    """The result of an unsigned operation, in the range in which every number is kept."""
    return x.joined(x, z3.If(x.term >= 1 << x.bits - 1, x.term - (1 << x.bits), x.term))


class NumberBits:
    def width(self, a: Number) -> int:
        return a.bits

    def resize(self, a: Number, bits: int, signed: bool) -> Number:
        if bits == a.bits:
            return a
        if a.bits == 1:
            return Number(z3.If(a.term, -1 if signed else 1, 0), bits, a.wraps)
        if bits == 1:
            return Number(a.term % 2 == 1, 1, a.wraps)
        source = a.read(signed) if bits > a.bits else a
        return Number(source.term, bits, source.wraps)

    def pick(self, condition: Number, a: Number, b: Number) -> Number:
        wraps = any_of(condition.wraps, provided(condition.term, a.wraps), provided(z3.Not(condition.term), b.wraps))
        return Number(z3.If(condition.term, a.term, b.term), a.bits, wraps)

    def quotient(self, a: Number, b: Number, signed: bool) -> Number:
        a, b = a.read(signed), b.read(signed)
        result = a.joined(b, z3.If(a.term >= 0, a.term / b.term, -(-a.term / b.term)))
        return result if signed else _as_signed(result)

    def remainder(self, a: Number, b: Number, signed: bool) -> Number:
        a, b = a.read(signed), b.read(signed)
        result = a.joined(b, z3.If(a.term >= 0, a.term % b.term, -(-a.term % b.term)))
        return result if signed else _as_signed(result)

    def logical_shift(self, a: Number, amount: Number) -> Number:
        a = a.read(signed=False)
        return _as_signed(a.joined(amount, a.term / _power_of_two(amount, a.bits)))

    def below(self, a: Number, b: Number) -> Number:
        a, b = a.read(signed=False), b.read(signed=False)
        return a.joined(b, a.term < b.term)
