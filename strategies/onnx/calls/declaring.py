"""What an operator's declaration is written with. A declaration makes one valid call, and names each operand's role."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import onnx.parser

from ....oracles.tensor.case import Container, Program, Shape
from ....oracles.tensor.onnx.protos import read_graph
from ....oracles.tensor.onnx.types import ALL_CODES, SPELLINGS
from ...chooser import Chooser
from ...shapes import extent, rank, shape
from ...tensors import element_type
from .overloads import Overload, ValueType


class Call:
    """The inputs in order, and then any input or attribute by name. A name that this version lacks is passed over.

    Each is a role, a plain value that stands for one, `Members`, a `body`, or None if it is left out. A variadic input
    takes all the remaining operands that have no name. An attribute that is a type takes an `Input`.
    """

    def __init__(self, *inputs: Any, **named: Any) -> None:
        self.inputs = inputs
        self.named = named


@dataclass(frozen=True)
class Absent:
    """An operand that a valid call leaves out, and that a change may add."""

    operand: Any


@dataclass(frozen=True)
class Members:
    """A sequence, optional, map or sparse tensor, with a role for each tensor in it. `case.members` has their names."""

    container: Container
    roles: Mapping[str, Any]


def sequence(*roles: Any, container: Container = "sequence") -> Members:
    """Or, by `container`, an optional or an optional sequence."""
    return Members(container, {str(number): role for number, role in enumerate(roles)})


def body(text: str) -> Program:
    """A subgraph, from ONNX's textual syntax. It may read the call's inputs, by their formal names."""
    return read_graph(onnx.parser.parse_graph(text))


def spelled(dtype: str) -> str:
    """For a `body`."""
    return SPELLINGS[dtype]


class Context:
    """The choices that a declaration makes, and what it may ask of the version that it is declaring."""

    def __init__(self, choose: Chooser, overload: Overload) -> None:
        self.choose = choose
        self.overload = overload
        self.op = overload.op
        self.opset = overload.opset
        self.integer = choose.integer
        self.pick = choose.pick
        self.one_in = choose.one_in
        self.shuffled = choose.shuffled
        self.results: list[str | None] | None = None
        self._typings = list(overload.typings)
        self._bound: dict[str, ValueType] = {}

    def has(self, name: str) -> bool:
        """Whether this version knows the input, output or attribute."""
        return name in self.overload.variables or name in self.overload.attributes

    def rank(self, low: int = 0, high: int = 4) -> int:
        return rank(self.choose, low, high)

    def extent(self, low: int = 1) -> int:
        return extent(self.choose, low)

    def shape(self, axes: int, low: int = 1) -> Shape:
        return shape(self.choose, axes, low)

    def optional(self, operand: Any) -> Any:
        """There half of the time."""
        return self.when(self.one_in(2), operand)

    def when(self, condition: object, operand: Any) -> Any:
        return operand if condition else Absent(operand)

    def dtype(self, operand: str | int = 0, among: Sequence[str] | None = None, container: Container = "") -> str:
        """The element type of an input or output, by its name or its type variable; or of an input, by its position.

        The first question fixes it, to one that some kernel takes along with the types fixed before.
        """
        if isinstance(operand, int):
            operand = self.overload.inputs[operand].name
        variable = self.overload.variables.get(operand, operand)
        if variable not in self._bound:
            allowed = [each.dtype for each in self.allowed(variable) if each.container == container]
            fitting = [name for name in allowed if among is None or name in among]
            self._bind(variable, ValueType(container, element_type(self.choose, fitting or among or ["float32"])))
        return self._bound[variable].dtype

    def type_code(self, operand: str | int, among: Sequence[str] | None = None) -> int:
        """`dtype`, as an attribute gives it."""
        return ALL_CODES[self.dtype(operand, among)]

    def allowed(self, variable: str) -> list[ValueType]:
        return list(dict.fromkeys(each for typing in self._typings for each in typing[variable]))

    def outputs(self, count: int, *, omitted: Sequence[int] = (), dtypes: Sequence[str] = ()) -> None:
        """Without this, a call has any number that its schema allows. `dtypes` are for those that are not inferred."""
        types = [*dtypes, *[""] * count]
        self.results = [None if index in omitted else types[index] for index in range(count)]

    def _bind(self, variable: str, value_type: ValueType) -> None:
        self._bound[variable] = value_type
        self._typings = [typing for typing in self._typings if value_type in typing[variable]] or self._typings


Declaration: TypeAlias = Callable[[Context], Call]
DECLARATIONS: dict[str, Declaration] = {}


def declare(names: str) -> Callable[[Declaration], Declaration]:
    """Enter a declaration under each of the space-separated names, which are spelled as `operator_name` has them."""

    def register(declaration: Declaration) -> Declaration:
        if twice := DECLARATIONS.keys() & set(names.split()):
            raise ValueError(f"{min(twice)} is declared twice")
        DECLARATIONS.update(dict.fromkeys(names.split(), declaration))
        return declaration

    return register
