"""The forms of an instruction, written much as the ISA writes them.

In "add|sub [rn|rz] [ftz] f32|f64", the first word gives the opcodes. Each later word is a choice of one type or one
modifier, which brackets make optional. Types come in order, and modifiers in any order.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..simt.errors import Unknown
from ..values import TYPES, Array, pack, unpack

Function = Callable[..., Array]
Form = tuple[str, list[str], Function]
"""The result's type, the operands' types, and the function between them."""

SIGNED = "s16|s32|s64"
INTEGERS = f"u16|u32|u64|{SIGNED}"
UNTYPED = "b16|b32|b64"
ROUNDING = "rn|rz|rm|rp"


class Mnemonic(NamedTuple):
    opcode: str
    types: tuple[str, ...]
    modifiers: frozenset[str]

    def has(self, modifier: str) -> bool:
        return modifier in self.modifiers

    def choice(self, among: Iterable[str], default: str = "") -> str:
        return next((name for name in among if name in self.modifiers), default)

    def __str__(self) -> str:
        return ".".join((self.opcode, *sorted(self.modifiers), *self.types))


Meaning = Callable[[Mnemonic], Form]


@dataclass(frozen=True)
class Line:
    opcodes: tuple[str, ...]
    types: tuple[frozenset[str], ...]
    required: tuple[frozenset[str], ...]
    optional: tuple[frozenset[str], ...]
    meaning: Meaning

    def allows(self, mnemonic: Mnemonic) -> bool:
        given = mnemonic.modifiers
        return (
            len(mnemonic.types) == len(self.types)
            and all(type_ in choices for type_, choices in zip(mnemonic.types, self.types, strict=True))
            and all(len(given & choices) == 1 for choices in self.required)
            and all(len(given & choices) <= 1 for choices in self.optional)
            and not given.difference(*self.required, *self.optional)
        )


class Syntax:
    """The lines of one family of instructions. Calling it decorates the function that gives their meaning."""

    def __init__(self) -> None:
        self._lines: list[Line] = []

    def __iter__(self) -> Iterator[Line]:
        return iter(self._lines)

    def __call__(self, *lines: str) -> Callable[[Meaning], Meaning]:
        def register(meaning: Meaning) -> Meaning:
            self._lines.extend(_line(text, meaning) for text in lines)
            return meaning

        return register


def _line(text: str, meaning: Meaning) -> Line:
    opcodes, *words = text.split()
    optional = tuple(frozenset(word[1:-1].split("|")) for word in words if word.startswith("["))
    others = [frozenset(word.split("|")) for word in words if not word.startswith("[")]
    types = tuple(choices for choices in others if choices <= TYPES.keys())
    required = tuple(choices for choices in others if choices not in types)
    return Line(tuple(opcodes.split("|")), types, required, optional, meaning)


def table(lines: Sequence[Line]) -> dict[str, Callable[[list[str], set[str]], Form]]:
    """An entry removes the modifiers that it honours. That leaves `cc`, since only its caller can keep the carry."""

    @functools.cache
    def form(mnemonic: Mnemonic) -> Form:
        for line in lines:
            if mnemonic.opcode in line.opcodes and line.allows(mnemonic):
                return line.meaning(mnemonic)
        raise Unknown(f"instruction {mnemonic}")

    def entry(opcode: str, types: list[str], modifiers: set[str]) -> Form:
        result, operands, function = form(Mnemonic(opcode, tuple(types), frozenset(modifiers)))
        modifiers &= {"cc"}
        return result, list(operands), function

    return {opcode: functools.partial(entry, opcode) for line in lines for opcode in line.opcodes}


def take(modifiers: set[str], *names: str) -> str | None:
    """Which of these modifiers is there. It counts as honoured from now on."""
    for name in names:
        if name in modifiers:
            modifiers.remove(name)
            return name
    return None


def uniform(type_: str, count: int, function: Function) -> Form:
    """A form whose result and `count` operands have one type. If that is packed, `function` gets each half."""
    if not type_.endswith("x2"):
        return type_, [type_] * count, function
    half = TYPES[type_.removesuffix("x2")]
    return type_, [type_] * count, lambda *operands: pack(function(*(unpack(each, half) for each in operands)))
