"""The table that the operator modules fill. Each entry has its spelling: `{0}` is an operand, `{dim}` an attribute."""

from collections.abc import Callable
from typing import Any

from ..case import Array
from ..operator import Call, Operator, table

OPERATORS: dict[str, Operator] = {}
SPELLINGS: dict[str, str] = {}
_entry = table(OPERATORS)

NEEDS_DATA = frozenset({"index-out-of-range", "negative-repeats", "wrong-output-size", "outside-the-storage"})
"""The rules that a tensor with no storage cannot be held to."""


def operator(
    name: str, spelling: str, rules: str = "", classes: str = ""
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    SPELLINGS[name] = spelling
    return _entry(name, rules=rules, classes=classes)


def along(x: Array, axis: int, index: Any) -> Array:
    return x[(*(slice(None),) * axis, index, ...)]


def note_extremes(c: Call, *numbers: int) -> None:
    c.note("extreme", any(abs(each) >= 2**31 for each in numbers))
    c.may_refuse(min(numbers, default=0) < -(2**62), "a list of sizes cannot hold a number this low")
