"""A graph under construction. Every value is known on every input set, so a move can be valid by construction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ....oracles.expectation import Returns
from ....oracles.tensor import Case, Input, Node, Program, Tensor
from ....oracles.tensor.case import Array, Shape, dtype_name
from ....oracles.tensor.evaluate import apply
from ....oracles.tensor.onnx import ONNX
from ....oracles.tensor.onnx.schema import node_fault, signature
from ....oracles.tensor.values import Inexact
from ...chooser import Chooser
from ...shapes import extent
from ...tensors import contents
from ..draft import arrange

_DTYPES = ("float32",) * 6 + ("int64", "int32", "int32", "float64", "float64", "float16", "uint8", "int8")
_MOST_ELEMENTS = 1500
_LARGEST_VALUE = 2**11  # Products and sums of such values are still exact in float32.


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    arrays: Sequence[Array]  # one for each input set
    exact: bool = True

    @property
    def dtype(self) -> str:
        return dtype_name(self.arrays[0])

    @property
    def rank(self) -> int:
        return self.arrays[0].ndim

    @property
    def shapes(self) -> list[Shape]:
        return [array.shape for array in self.arrays]

    @property
    def empty(self) -> bool:
        """Whether it is empty on any input set."""
        return any(array.size == 0 for array in self.arrays)

    def least(self, axis: int) -> int:
        return min(shape[axis] for shape in self.shapes)

    def static(self, axis: int) -> int | None:
        """The extent, if it is the same on every input set."""
        return self.least(axis) if len({shape[axis] for shape in self.shapes}) == 1 else None


class Cut(Exception):
    """The move cannot go on: its type has no such operator, or its last result cannot be an operand."""


Move: TypeAlias = Callable[["Builder", Value], Value | None]
_MOVES: list[tuple[Callable[[Value], object], list[Move]]] = []  # Each is repeated by its weight.


def move(fits: Callable[[Value], object] = lambda x: True, weight: int = 1) -> Callable[[Move], Move]:
    """Enter a move, for the values that it `fits`. It returns what later moves may build on."""

    def register(function: Move) -> Move:
        _MOVES.append((fits, [function] * weight))
        return function

    return register


def moves_for(x: Value) -> list[Move]:
    return [move for fits, repeated in _MOVES if fits(x) for move in repeated]


class Builder:
    def __init__(self, choose: Chooser, opset: int, feeds: int) -> None:
        self.choose, self.opset, self.feeds = choose, opset, feeds
        self.integer, self.pick, self.one_in, self.shuffled = (
            choose.integer,
            choose.pick,
            choose.one_in,
            choose.shuffled,
        )
        self.nodes: list[Node] = []
        self.pool: list[Value] = []
        self._inputs: list[Value] = []
        self._constants: dict[str, Tensor] = {}
        self._types: dict[str, str] = {}

    def _named(self, prefix: str, arrays: Sequence[Array], exact: bool = True) -> Value:
        value = Value(f"{prefix}{len(self._types)}", arrays, exact)
        self._types[value.name] = value.dtype
        return value

    def constant(self, values: Any, dtype: str | None = None) -> Value:
        tensor = Tensor(values, dtype)
        value = self._named("c", [tensor.array] * self.feeds)
        self._constants[value.name] = tensor
        return value

    def weights(self, shape: Sequence[int], dtype: str) -> Value:
        return self.constant(contents(self.choose, tuple(shape), dtype, small=True))

    def input(self, arrays: Sequence[Array]) -> Value:
        self._inputs.append(self._named("x", arrays))
        return self._inputs[-1]

    def data(self, shapes: Sequence[Sequence[int]], dtype: str) -> Value:
        return self.input([contents(self.choose, tuple(shape), dtype, small=True) for shape in shapes])

    def extents(self, low: int = 0) -> list[int]:
        """One axis on each input set: static, or dynamic."""
        if self.feeds > 1 and self.one_in(2):
            return [min(extent(self.choose, low), 5) for _ in range(self.feeds)]
        return [min(extent(self.choose, low), 5)] * self.feeds

    def fresh(self) -> None:
        axes = [self.extents(low=1 - self.one_in(2)) for _ in range(self.pick((1, 2, 2, 2, 3, 3, 4, 4, 0)))]
        self.pool.append(self.data([[axis[i] for axis in axes] for i in range(self.feeds)], self.pick(_DTYPES)))

    def has(self, op: str, name: str) -> bool:
        formal = signature(op, self.opset)
        return name in formal.positions or name in formal.attributes

    def usable(self, value: Value) -> bool:
        """Whether it may be an operand."""
        return value.exact

    def check(self, node: Node, operands: Sequence[Value | None], results: Sequence[object]) -> None:
        """Raises Cut if a valid node, with these results on one input set, is not wanted."""

    def add(self, op: str, *inputs: Value | None, **named: Any) -> Value:
        return self.add_many(op, 1, *inputs, **named)[0]

    def add_many(self, op: str, outputs: int, *inputs: Value | None, **named: Any) -> list[Value]:
        """Named operands become attributes or constants, as the opset has them."""

        def operand(given: Any) -> Value:
            return (
                given
                if isinstance(given, Value)
                else self.constant(given, None if isinstance(given, np.ndarray) else "int64")
            )

        operands, attributes = arrange(signature(op, self.opset), inputs, named, operand)
        if not all(self.usable(each) for each in operands if each):
            raise Cut
        names = tuple(f"v{len(self._types) + index}" for index in range(outputs))
        node = Node(op, tuple(each.name if each else "" for each in operands), names, attributes)
        if node_fault(node, self.opset, self._types):
            raise Cut
        results = []
        for index in range(self.feeds):
            expectation, _ = apply(ONNX, self.opset, node, [each and each.arrays[index] for each in operands])
            if not isinstance(expectation, Returns) or expectation.may_refuse:
                raise Cut
            self.check(node, operands, expectation.values)
            results.append(expectation.values)
        self.nodes.append(node)
        return [
            self._named(
                "v",
                [each.array if isinstance(each, Inexact) else np.asarray(each) for each in values],
                not any(isinstance(each, Inexact) for each in values),
            )
            for values in zip(*results, strict=True)
        ]

    def attempt(self, step: Move, x: Value) -> None:
        """A move that is cut short keeps the nodes that it made. One that made none leaves an Identity."""
        before = len(self.nodes)
        try:
            result = step(self, x)
        except Cut:
            result = self.add("Identity", x) if len(self.nodes) == before else None
        if result and self.usable(result) and all(map(_modest, result.arrays)):
            self.pool.append(result)

    def outputs(self, used: set[str]) -> list[str]:
        """A value that is also an output must survive the fusion of its producer and consumer."""
        return [name for node in self.nodes for name in node.outputs if name not in used or self.one_in(12)]

    def case(self) -> Case:
        used = {name for node in self.nodes for name in node.inputs}
        outputs = self.outputs(used)
        style, symbols = self.pick(("static", "static", "static", "symbolic", "unnamed")), {}

        def dim(extents: tuple[int, ...]) -> int | str | None:
            if len(set(extents)) == 1 and (style != "symbolic" or self.one_in(2)):
                return extents[0]
            return None if style == "unnamed" else symbols.setdefault(extents, f"n{len(symbols)}")

        inputs = [each for each in self._inputs if each.name in used]
        declared = tuple(Input(x.name, x.dtype, tuple(map(dim, zip(*x.shapes, strict=True)))) for x in inputs)
        constants = {name: tensor for name, tensor in self._constants.items() if name in used}
        feeds = tuple({x.name: Tensor(x.arrays[index]) for x in inputs} for index in range(self.feeds))
        return Case(Program(self.opset, declared, constants, tuple(self.nodes), tuple(outputs)), feeds)


def _modest(array: Array) -> bool:
    return (
        array.size <= _MOST_ELEMENTS and array.ndim <= 5 and abs(array.astype(float)).max(initial=0) <= _LARGEST_VALUE
    )
