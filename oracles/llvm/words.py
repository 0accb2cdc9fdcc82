"""Fixed-width integers that are Python numbers for as long as they can be, and Z3 terms after that."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import z3

_constant = functools.lru_cache(maxsize=4096)(z3.BitVecVal)


class Word(NamedTuple):
    """A known value is unsigned. A condition is a word of one bit."""

    bits: int
    value: Any

    @property
    def known(self) -> bool:
        return type(self.value) is int

    @property
    def signed(self) -> int:
        return self.value - (self.value >> self.bits - 1 << self.bits)

    @property
    def term(self) -> Any:
        return _constant(self.value, self.bits) if self.known else self.value


FALSE, TRUE = Word(1, 0), Word(1, 1)


def number(bits: int, value: int) -> Word:
    return Word(bits, value % (1 << bits))


def variable(name: str, bits: int) -> Word:
    return Word(bits, z3.BitVec(name, bits))


def _on_terms(function: Callable[[Any, Any], Any]) -> Callable[[Word, Word], int]:
    return lambda a, b: z3.simplify(function(a.term, b.term)).as_long()  # pyright: ignore[reportAttributeAccessIssue]


def _on_values(function: Callable[[Any, Any], Any]) -> Callable[[Word, Word], int]:
    return lambda a, b: function(a.value, b.value)


_RING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_RING |= {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_DIVISIONS = {"udiv": z3.UDiv, "sdiv": operator.truediv, "urem": z3.URem, "srem": z3.SRem}
# By LLVM's names: the meaning for terms, and for known words.
BINARY: dict[str, tuple[Callable[[Any, Any], Any], Callable[[Word, Word], int]]] = {
    **{name: (function, _on_values(function)) for name, function in _RING.items()},
    **{name: (function, _on_terms(function)) for name, function in _DIVISIONS.items()},
    "shl": (operator.lshift, lambda a, b: a.value << min(b.value, a.bits)),
    "lshr": (z3.LShR, lambda a, b: a.value >> min(b.value, a.bits)),
    "ashr": (operator.rshift, lambda a, b: a.signed >> min(b.value, a.bits)),
}
_ORDERS = {
    "lt": (operator.lt, z3.ULT),
    "le": (operator.le, z3.ULE),
    "gt": (operator.gt, z3.UGT),
    "ge": (operator.ge, z3.UGE),
}
PREDICATES = ("eq", "ne", *(sign + order for sign in "su" for order in _ORDERS))


def binary(name: str, a: Word, b: Word) -> Word:
    on_terms, on_known = BINARY[name]
    if a.known and b.known:
        return number(a.bits, on_known(a, b))
    for constant, other in ((a, b), (b, a)) if name in ("and", "or") else ():
        if constant.known and constant.value in (0, (1 << a.bits) - 1):
            return constant if (constant.value == 0) == (name == "and") else other
    return Word(a.bits, on_terms(a.term, b.term))


def compare(predicate: str, a: Word, b: Word) -> Word:
    signed, unsigned = _ORDERS.get(predicate[1:]) or (getattr(operator, predicate),) * 2
    if a.known and b.known:
        return Word(1, int(signed(a.signed, b.signed) if predicate[0] == "s" else signed(a.value, b.value)))
    return Word(1, z3.If((signed if predicate[0] == "s" else unsigned)(a.term, b.term), TRUE.term, FALSE.term))


def any_of(*conditions: Word) -> Word:
    result = FALSE
    for each in conditions:
        result = result if each is FALSE or each is result else binary("or", result, each)
    return result


def both(a: Word, b: Word) -> Word:
    return binary("and", a, b)


def negated(condition: Word) -> Word:
    return binary("xor", condition, TRUE)


def choose(condition: Word, a: Word, b: Word) -> Word:
    if condition.known or a is b:
        return b if condition.known and not condition.value else a
    return Word(a.bits, z3.If(condition.value == 1, a.term, b.term))


def extract(a: Word, start: int, bits: int) -> Word:
    if bits == a.bits:
        return a
    return number(bits, a.value >> start) if a.known else Word(bits, z3.Extract(start + bits - 1, start, a.value))


def resize(a: Word, bits: int, signed: bool = False) -> Word:
    if bits <= a.bits:
        return extract(a, 0, bits)
    if a.known:
        return number(bits, a.signed if signed else a.value)
    return Word(bits, (z3.SignExt if signed else z3.ZeroExt)(bits - a.bits, a.value))


def joined(parts: Sequence[Word]) -> Word:
    """The first is the least significant."""
    result = parts[0]
    for part in parts[1:]:
        value = (
            part.value << result.bits | result.value
            if part.known and result.known
            else z3.Concat(part.term, result.term)
        )
        result = Word(result.bits + part.bits, value)
    return result
