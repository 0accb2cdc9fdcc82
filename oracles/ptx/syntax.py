"""A PTX module as data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .values import TYPES, Array, literal

Operand = str | tuple[str, ...]
"""A register, a literal or a label; `[address]` as written, without spaces; or a vector, or a call's list."""


class Instruction(NamedTuple):
    guard: str | None  # a predicate register, perhaps behind "!"
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    text: str

    @property
    def name(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @property
    def access(self) -> str:
        """What it does to global memory, if it uses that."""
        if self.opcode in ("atom", "red") or "reduce" in self.modifiers:
            return "atomic"
        return "store" if self.opcode == "st" or "bulk_group" in self.modifiers else "load"


class Variable(NamedTuple):
    name: str
    space: str  # "global", "const", "shared", "local" or "param"
    type: str
    size: int  # in bytes; 0 for dynamic shared memory
    alignment: int
    initialiser: tuple[str, ...] = ()

    def contents(self) -> Array:
        """What the initialiser leaves out is zero."""
        dtype = TYPES[self.type]
        elements = np.zeros(self.size // dtype.itemsize, dtype)
        elements[: len(self.initialiser)] = [literal(text, dtype) for text in self.initialiser]
        return elements.view(np.uint8)


@dataclass
class Function:
    """A name that is declared in nested braces has a suffix that makes it unique."""

    name: str
    parameters: list[Variable] = field(default_factory=list)
    results: list[Variable] = field(default_factory=list)
    registers: dict[str, str] = field(default_factory=dict)  # the type of each
    families: dict[str, tuple[str, int]] = field(default_factory=dict)  # `%r<9>`: the type, and how many
    variables: dict[str, Variable] = field(default_factory=dict)  # with its parameters and results
    labels: dict[str, int] = field(default_factory=dict)
    branch_targets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)
    threads: int | None = None  # from `.reqntid` or `.maxntid`
    fewer_threads: bool = True  # whether a block may be smaller than that
    refusal: str | None = None  # the first thing in it, other than an instruction, that is not modelled


@dataclass
class Kernel:
    """An entry, with the rest of its module."""

    entry: Function
    functions: dict[str, Function]  # those that have a body
    variables: dict[str, Variable]
    decoded: Any = field(default=None, repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def threads(self) -> int | None:
        return self.entry.threads

    @property
    def instructions(self) -> list[Instruction]:
        return self.entry.instructions

    @property
    def length(self) -> int:
        """How many instructions all its functions have."""
        return sum(len(function.instructions) for function in (self.entry, *self.functions.values()))
