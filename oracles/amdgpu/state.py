"""The state of running workgroups, and how an instruction's operands read and write it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..ptx.simt.blocks import Blocks
from ..ptx.simt.errors import Unknown
from ..ptx.simt.history import Rows
from ..ptx.simt.memory import GlobalMemory
from ..ptx.simt.steps import Mask
from ..ptx.values import Array
from .reader import Module
from .tokens import Tokens
from .types import Type

WAVE = 64
SATURATES = "saturates"  # among a block's values: the bit FP16_OVFL of the mode register
_DYNAMIC_SHARED = re.compile(r"external (?:\w+ )*addrspace\(3\) global \[0 x ")


class Block(Blocks):
    def __init__(self, count: int, threads: int, memory: GlobalMemory, shared: int, values: dict[str, Any]) -> None:
        super().__init__(count, threads, WAVE, memory, shared)
        self.values = values | {SATURATES: np.zeros((1, 1), bool)}  # An array is never changed once it is here.
        self.unreleased: list[tuple[Rows, Array]] = []  # stores to shared memory that no fence has followed

    def in_every_lane(self, value: Array) -> Array:
        return value if len(value) == len(self.lanes) else np.broadcast_to(value, (len(self.lanes), value.shape[1]))

    def write(self, name: str, value: Any, mask: Mask) -> None:
        if mask is not None and name in self.values:
            value = selected(mask[:, None], value, self.values[name])
        self.values[name] = value


def selected(condition: Array, a: Any, b: Any) -> Any:
    if isinstance(a, tuple):
        return tuple(selected(condition, *pair) for pair in zip(a, b, strict=True))
    return np.where(condition, a, b)


Computation = Callable[[Block, Mask], Any]
"""It gives an instruction's result, for at least the lanes that take part."""


class Operand(NamedTuple):
    type: Type
    read: Callable[[Block], Any]
    constant: Any = None

    @property
    def number(self) -> int:
        if self.constant is None:
            raise Unknown("a value in place of a constant")
        return int(self.constant[0, 0])


class Operands(Tokens):
    """The text of an instruction, in one expansion of a function. `scope` sets its names apart from others'."""

    def __init__(self, text: str, scope: str, module: Module) -> None:
        super().__init__(text)
        self._scope = scope
        self._module = module

    def _address_of(self, name: str) -> int:
        """Triton's one variable is all of shared memory."""
        if not _DYNAMIC_SHARED.match(self._module.variables.get(name, "")):
            raise Unknown(f"the variable {name}")
        return 0

    def value(self, type_: Type) -> Operand:
        self.skip()
        if self.peek()[0] == "%":
            name = self._scope + self.next()
            return Operand(type_, lambda block: block.values[name])
        constant = self.constant(type_, self._address_of)
        return Operand(type_, lambda block: constant, constant)

    def typed(self) -> Operand:
        """A type and a value, with the comma after them."""
        operand = self.value(self.type())
        self.take(",")
        return operand

    def pair(self) -> tuple[Operand, Operand]:
        left = self.typed()
        return left, self.value(left.type)

    def call(self) -> tuple[Type, list[Operand]]:
        """The type of the result, and the arguments."""
        self.skip()
        result = self.type()
        self.next()
        self.expect("(")
        return result, [self.typed() for _ in self.listed(")")]


def applied(function: Callable[..., Any], *operands: Operand) -> Computation:
    if len(operands) == 2:  # The commonest case, without the cost of a list.
        left, right = (operand.read for operand in operands)
        return lambda block, mask: function(left(block), right(block))
    return lambda block, mask: function(*[operand.read(block) for operand in operands])
