"""How an instruction is taken apart for the entry that gives it a meaning."""

from collections.abc import Callable, Iterable

from . import inert
from .simt.errors import Unknown
from .state import Action, Operands
from .syntax import Instruction, Operand
from .values import TYPES

Args = tuple[Operand, ...]
Entry = Callable[[Operands, list[str], set[str], Args], Action]
"""It removes each modifier that it honours. One that is left, a ValueError or a LookupError refuses the instruction."""

_LAYOUTS = ("row", "col")  # Their order matters, so they go with the types.
_SYNONYMS = {
    "shared::cta": "shared",
    "shared::cluster": "shared",
    "param::entry": "param",
    "param::func": "param",
}  # A cluster is one block.


class Table(dict[str, Entry]):
    def entry(self, *opcodes: str) -> Callable[[Entry], Entry]:
        def register(entry: Entry) -> Entry:
            self.update(dict.fromkeys(opcodes, entry))
            return entry

        return register


def types_and_modifiers(opcode: str, written: Iterable[str]) -> tuple[list[str], set[str]]:
    """Without the modifiers that have no effect."""
    ignored = inert.MODIFIERS.get(opcode, ())
    types = []
    modifiers = set()
    for each in written:
        if each in TYPES or each in _LAYOUTS:
            types.append(each)
        elif (name := _SYNONYMS.get(each, each)) not in ignored:
            modifiers.add(name)
    return types, modifiers


def unknown(instruction: Instruction) -> Unknown:
    return Unknown(f"instruction {instruction.name}")


def require(modifiers: set[str], *names: str) -> None:
    """These modifiers must all be there, and count as honoured from now on."""
    for name in names:
        modifiers.remove(name)


def one_of(modifiers: set[str], *names: str) -> str:
    (name,) = modifiers.intersection(names)
    modifiers.remove(name)
    return name
