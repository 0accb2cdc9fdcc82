"""Poison that certainly reaches an allocation's size or an address, in any function, loops and all.

Descriptors and splats are built up from poison, so it is followed field by field.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from . import words
from .reader import parse
from .syntax import CASTS, Function, Instruction, Operand, Outside

_SPREADING = {*words.BINARY, *CASTS, "icmp", "getelementptr"}


class _Fields(NamedTuple):
    """Which parts of a value are poison: these, and the `rest`."""

    rest: bool
    parts: Mapping[int, "_Fields"] = {}

    def at(self, indices: Sequence[int]) -> "_Fields":
        return self.parts.get(indices[0], _Fields(self.rest)).at(indices[1:]) if indices else self

    def with_part(self, indices: Sequence[int], part: "_Fields") -> "_Fields":
        if not indices:
            return part
        return _Fields(self.rest, {**self.parts, indices[0]: self.at(indices[:1]).with_part(indices[1:], part)})

    @property
    def whole(self) -> bool:
        return self.rest and all(each.whole for each in self.parts.values())


_CLEAN = _Fields(False)


def _in_function(function: Function) -> Iterator[tuple[str, Instruction]]:
    known: dict[str, _Fields] = {}

    def of(operand: Operand) -> _Fields:
        if isinstance(operand.value, tuple):
            return _Fields(False, dict(enumerate(map(of, operand.value))))
        return (
            known.get(operand.value, _Fields(operand.value == "poison")) if isinstance(operand.value, str) else _CLEAN
        )

    unread = ""
    for each in function.instructions():
        opcode = each.opcode
        if each.refusal:
            if opcode in ("alloca", "load", "store"):
                unread = each.refusal
            continue
        given = [of(operand) for operand in each.operands]
        place = each.indices if opcode.endswith("value") else [x.value for x in each.operands[-1:]]
        if opcode == "alloca" and any(x.whole for x in given):
            yield "an allocation's size", each
        elif opcode in ("load", "store") and given[-1].whole:
            yield "an address", each
        elif opcode in _SPREADING or opcode == "phi":
            known[each.result] = _Fields((all if opcode == "phi" else any)(x.whole for x in given))
        elif opcode == "select":
            known[each.result] = _Fields(given[0].whole or (given[1].whole and given[2].whole))
        elif opcode.startswith(("insert", "extract")) and all(isinstance(at, int) for at in place):
            known[each.result] = (
                given[0].with_part(place, given[1]) if opcode.startswith("insert") else given[0].at(place)
            )
    if unread:
        raise Outside(unread)


def poisoned(text: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    """What it reaches, and the instruction. In the end, raises `Outside` if a size or an address could not be read.

    Only the functions whose names start with `prefix` are read.
    """
    module = parse(text)
    refusals = []
    for name in (name for name in module.function_names if name.startswith(prefix)):
        try:
            for what, each in _in_function(module.function(name)):
                yield what, each.text.partition(", !")[0]
        except Outside as outside:
            refusals.append(outside)
    if refusals:
        raise refusals[0]
