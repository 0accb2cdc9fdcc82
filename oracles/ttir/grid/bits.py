"""What the table of integer operations asks of sums and flags, beyond Python's operators."""

import numpy as np

from ..arrays import BITS
from .lanes import Flags, Host, is_per_program, lifted
from .sums import INT64_LIMIT, Integers, Term, is_worth_bounding


def _whole_quotient(a: Integers, b: Integers) -> Integers | None:
    """The quotient, if each program has the same one in all its lanes."""
    if not b.is_per_program or b.bounds[0] <= 0 or not is_worth_bounding([*a.shapes, *b.shapes]):
        return None
    low, high = a.ends()
    divisor, _ = b.ends()
    quotient = low // divisor
    uneven = ((low < 0) | (quotient != high // divisor)) & a.host.active
    if uneven.any():
        a.host.isolate(uneven, *a.shapes, *b.shapes)
        return None
    return Integers(a.host, a.width, [Term(lifted(quotient, a.ndim))])


def _picked_by_program(condition: Flags, a: Integers, b: Integers) -> Integers:
    """Term by term. One that a side lacks is zero there."""
    holds = condition.dense()
    zero = a.like(0).terms[0]
    firsts, seconds = ({term.array.shape[1:]: term for term in side.terms} for side in (a, b))
    terms = []
    for shape in firsts | seconds:
        first = firsts.get(shape, zero)
        second = seconds.get(shape, zero)
        if first is not second:
            a.host.afford(holds.shape, first.array.shape, second.array.shape)
            first = Term(np.where(holds, first.array, second.array))
        terms.append(first)
    return Integers(a.host, a.width, terms)


class LaneBits:
    def __init__(self, host: Host) -> None:
        self._host = host

    def width(self, a: Integers) -> int:
        return a.width

    def resize(self, a: Integers | Flags, bits: int, signed: bool) -> Integers | Flags:
        if isinstance(a, Flags):
            return a if bits == 1 else Integers.of(self._host, BITS.resize(a.dense(), bits, signed))
        if bits == 1:
            return Flags.of(self._host, a.dense() & 1 != 0)
        if a.width <= 64 and bits <= a.width:
            return a.fitted(bits)
        if a.width <= bits <= 64 and (signed or (a >= 0).is_always(True)):
            return Integers(self._host, bits, a.terms)
        return Integers.of(self._host, BITS.resize(a.dense(), bits, signed))

    def pick(self, condition: Flags, a: Integers | Flags, b: Integers | Flags) -> Integers | Flags:
        if a is b or condition.is_always(True):
            return a
        if condition.is_always(False):
            return b
        by_program = all(map(is_per_program, condition.factors))
        if by_program and isinstance(a, Integers) and isinstance(b, Integers) and a.reach + b.reach < INT64_LIMIT:
            return _picked_by_program(condition, a, b)
        arrays = [each.dense() for each in (condition, a, b)]
        self._host.afford(*(each.shape for each in arrays))
        return type(a).of(self._host, np.where(*arrays))

    def quotient(self, a: Integers, b: Integers, signed: bool) -> Integers:
        return _whole_quotient(a, b) or a.expanded(lambda x, y: BITS.quotient(x, y, signed), b)

    def remainder(self, a: Integers, b: Integers, signed: bool) -> Integers:
        if quotient := _whole_quotient(a, b):
            return a - quotient * b
        return a.expanded(lambda x, y: BITS.remainder(x, y, signed), b)

    def logical_shift(self, a: Integers, amount: Integers) -> Integers:
        return a.expanded(BITS.logical_shift, amount)

    def below(self, a: Integers, b: Integers) -> Flags:
        if a.bounds[0] >= 0 and b.bounds[0] >= 0:
            return a < b
        self._host.afford(*a.shapes, *b.shapes)
        return Flags.of(self._host, BITS.below(a.dense(), b.dense()))
