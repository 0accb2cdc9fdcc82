"""The one table of scalar integer operations. Its entries serve NumPy arrays and Z3 terms alike.

Both are signed and wrap, and for both an i1 is a boolean. What Python's operators do not spell the same way for both
comes from a `Bits`.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol


class Bits(Protocol):
    def width(self, a: Any) -> int: ...
    def resize(self, a: Any, bits: int, signed: bool) -> Any: ...
    def pick(self, condition: Any, a: Any, b: Any) -> Any: ...
    def quotient(self, a: Any, b: Any, signed: bool) -> Any: ...
    def remainder(self, a: Any, b: Any, signed: bool) -> Any: ...
    def logical_shift(self, a: Any, amount: Any) -> Any: ...
    def below(self, a: Any, b: Any) -> Any:
        """Unsigned `<`."""


Rule = Callable[[Bits, Any, Any], Any]


class Binary(NamedTuple):
    value: Rule
    undefined: Rule | None = None
    signed: bool = True  # how it reads an i1


def _plain(function: Callable[[Any, Any], Any]) -> Rule:
    return lambda _, a, b: function(a, b)


def _oversized(p: Bits, a: Any, amount: Any) -> Any:
    return (amount < 0) | (amount >= p.width(a))


def _by_zero(p: Bits, a: Any, b: Any) -> Any:
    return b == 0


def _impossible(p: Bits, a: Any, b: Any) -> Any:
    """As in LLVM, the minimum has no remainder by -1 either."""
    return (b == 0) | ((b == -1) & (a == -(1 << p.width(a) - 1)))


def _rounded(up: bool) -> Rule:
    def divide(p: Bits, a: Any, b: Any) -> Any:
        whole, same_sign = p.quotient(a, b, True), (a ^ b) >= 0
        away = (p.remainder(a, b, True) != 0) & (same_sign if up else ~same_sign)
        return p.pick(away, whole + (1 if up else -1), whole)

    return divide


def _unsigned_ceiling(p: Bits, a: Any, b: Any) -> Any:
    whole = p.quotient(a, b, False)
    return p.pick(p.remainder(a, b, False) != 0, whole + 1, whole)


def _high_product(p: Bits, a: Any, b: Any) -> Any:
    bits = p.width(a)
    return p.resize(p.resize(a, 2 * bits, False) * p.resize(b, 2 * bits, False) >> bits, bits, False)


BINARY = {
    "addi": Binary(_plain(operator.add)),
    "subi": Binary(_plain(operator.sub)),
    "muli": Binary(_plain(operator.mul)),
    "andi": Binary(_plain(operator.and_)),
    "ori": Binary(_plain(operator.or_)),
    "xori": Binary(_plain(operator.xor)),
    "shli": Binary(_plain(operator.lshift), _oversized),
    "shrsi": Binary(_plain(operator.rshift), _oversized),
    "shrui": Binary(lambda p, a, b: p.logical_shift(a, b), _oversized, False),
    "divsi": Binary(lambda p, a, b: p.quotient(a, b, True), _impossible),
    "remsi": Binary(lambda p, a, b: p.remainder(a, b, True), _impossible),
    "divui": Binary(lambda p, a, b: p.quotient(a, b, False), _by_zero, False),
    "remui": Binary(lambda p, a, b: p.remainder(a, b, False), _by_zero, False),
    "ceildivsi": Binary(_rounded(up=True), _impossible),
    "ceildivui": Binary(_unsigned_ceiling, _by_zero, False),
    "floordivsi": Binary(_rounded(up=False), _impossible),
    "minsi": Binary(lambda p, a, b: p.pick(a < b, a, b)),
    "maxsi": Binary(lambda p, a, b: p.pick(a < b, b, a)),
    "minui": Binary(lambda p, a, b: p.pick(p.below(a, b), a, b), None, False),
    "maxui": Binary(lambda p, a, b: p.pick(p.below(a, b), b, a), None, False),
    "mulhiui": Binary(_high_product, None, False),
}
PREDICATES: dict[str, Rule] = {
    "eq": _plain(operator.eq),
    "ne": _plain(operator.ne),
    "slt": _plain(operator.lt),
    "sle": _plain(operator.le),
    "sgt": _plain(operator.gt),
    "sge": _plain(operator.ge),
    "ult": lambda p, a, b: p.below(a, b),
    "ule": lambda p, a, b: ~p.below(b, a),
    "ugt": lambda p, a, b: p.below(b, a),
    "uge": lambda p, a, b: ~p.below(a, b),
}
MAY_OVERFLOW = ("addi", "subi", "muli")


def _numbers(p: Bits, a: Any, b: Any, width: int, signed: bool) -> tuple[Any, Any]:
    """An i1 is computed with in eight bits."""
    return (p.resize(a, 8, signed), p.resize(b, 8, signed)) if width == 1 else (a, b)


def value_of(p: Bits, name: str, a: Any, b: Any, width: int) -> Any:
    rule = BINARY[name]
    if width > 1 or name in ("andi", "ori", "xori"):
        return rule.value(p, a, b)
    return p.resize(rule.value(p, *_numbers(p, a, b, width, rule.signed)), 1, False)


def is_impossible(p: Bits, name: str, a: Any, b: Any, width: int) -> Any:
    """Whether a shift or a division has no result."""
    rule = BINARY[name]
    assert rule.undefined is not None
    if width > 1:
        return rule.undefined(p, a, b)
    if rule.undefined is _oversized:
        return b
    return ~b | a if rule.signed else ~b  # A true i1 is both -1 and the minimum.


def is_inexact(p: Bits, name: str, a: Any, b: Any, width: int) -> Any:
    """Whether a division or a shift to the right drops anything."""
    rule = BINARY[name]
    a, b = _numbers(p, a, b, width, rule.signed)
    if name.startswith("sh"):
        return (rule.value(p, a, b) << b) != a
    return p.remainder(a, b, rule.signed) != 0


def overflows(p: Bits, name: str, a: Any, b: Any, width: int | None = None, *, signed: bool = True) -> Any:
    """Whether the result of +, -, * or << is not the true one."""
    width = width or p.width(a)
    result = value_of(p, name, a, b, width)
    if name == "shli" and width > 1:
        return (result >> b if signed else p.logical_shift(result, b)) != a
    wide = max(2 * width, 8)
    true = BINARY[name].value(p, p.resize(a, wide, signed), p.resize(b, wide, signed))
    return p.resize(result, wide, signed) != true
