"""LLVM IR as data. It holds all that was written, whether or not it has a meaning here: see `vocabulary`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

CASTS = frozenset({"trunc", "zext", "sext", "bitcast", "ptrtoint", "inttoptr"})

Attributes = dict[str, list[str]]
"""Keywords, each with the tokens of its arguments. The name of a metadata kind keeps its `!`."""


class Outside(Exception):
    """The IR is outside the subset that has a meaning here."""


class Type(NamedTuple):
    """`kind` is "int", "float", "bfloat", "ptr", "void", "struct", "packed", "array", "vector" or "addrspace(N)"."""

    kind: str
    bits: int = 0
    members: tuple["Type", ...] = ()  # An array or a vector has one,
    length: int = 0  # so many times.

    @property
    def is_scalar(self) -> bool:
        return self.kind not in ("struct", "packed", "array", "vector")

    @property
    def elements(self) -> tuple["Type", ...]:
        return self.members * self.length if self.kind in ("array", "vector") else self.members

    @property
    def lane(self) -> "Type":
        return self.members[0] if self.kind == "vector" else self


VOID = Type("void")
POINTER = Type("ptr", 64)


class Operand(NamedTuple):
    """`value` is a name with its sigil, `undef`, `poison`, an integer, a tuple of operands, or an `Instruction`."""

    type: Type
    value: Any
    attributes: Attributes = {}


@dataclass
class Instruction:
    """An unknown opcode has no operands. `refusal` says why the rest of a line could not be read, if it could not."""

    opcode: str
    text: str
    result: str = ""
    type: Type = VOID
    operands: list[Operand] = field(default_factory=list)
    flags: Attributes = field(default_factory=dict)  # with its metadata, and for a call the result's attributes
    labels: list[str] = field(default_factory=list)  # successors, a phi's predecessors, or the callee
    indices: list[int] = field(default_factory=list)
    attributes: Attributes = field(default_factory=dict)  # the function attributes of a call
    refusal: str = ""

    @property
    def quoted(self) -> str:
        return f"`{self.text}`"


@dataclass
class Function:
    name: str
    parameters: list[Operand]
    blocks: dict[str, list[Instruction]]  # the entry first; none in a declaration
    type: Type = VOID  # of the result
    flags: Attributes = field(default_factory=dict)  # linkage, calling convention and the result's attributes
    attributes: Attributes = field(default_factory=dict)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block

    def allocation_started_by(self, call: Instruction) -> str | None:
        """The `alloca` whose lifetime an instruction starts, if it does. Typed pointers needed a `bitcast` between."""
        if call.opcode != "call" or call.refusal or not call.labels[0].startswith("@llvm.lifetime.start"):
            return None
        name = call.operands[-1].value if call.operands else None
        for each in self.instructions():
            if each.result == name and each.opcode == "bitcast":
                return each.operands[0].value
        return name if isinstance(name, str) else None

    def with_lifetimes(self) -> set[str]:
        """The allocations that are dead until their lifetime starts."""
        return {name for each in self.instructions() if (name := self.allocation_started_by(each))}


class Global(NamedTuple):
    content: Operand
    flags: Attributes
