"""The toolkit of the per-operator generators.

A generator makes the choices that one program fixes (types, ranks, attributes), then yields one `Operands` for each
turn of `g.sweep()`. At each place where it could break a rule it asks `g.breaks()`, which says yes at most once for
an input set. Generators only aim: the oracle decides what is valid.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...oracles.checked import INT64
from ...oracles.tensor.case import Array, Attribute, Shape, Tensor
from ...oracles.tensor.onnx.schema import Signature, signature
from ..chooser import Chooser
from ..integers import beyond, huge, negative
from ..shapes import extent, other_extent, rank, shape, with_other_extent, with_other_rank
from ..tensors import contents, element_type, scattered

T = TypeVar("T")


@dataclass(frozen=True)
class Operands:
    """One call of the operator."""

    inputs: tuple[Array | None, ...]
    attributes: dict[str, Attribute]
    outputs: int


class Draft:
    def __init__(self, choose: Chooser, op: str, opset: int, feeds: int) -> None:
        self.choose, self.op, self.opset = choose, op, opset
        self.integer, self.pick, self.one_in, self.shuffled = (
            choose.integer,
            choose.pick,
            choose.one_in,
            choose.shuffled,
        )
        self._signature = signature(op, opset)
        self._feeds = feeds
        self._broken = False
        self._odds_scale = 1 if feeds == 1 else 4  # A fault in the program would spoil a whole sweep.

    def sweep(self) -> Iterator[None]:
        """One turn for each input set. A program that is already invalid gets one."""
        self._odds_scale = 1
        if self._broken:
            yield
            return
        for turn in range(self._feeds):
            if turn and self.integer(0, 15) == 0:  # Lets shrinking end the sweep early.
                return
            self._broken = False
            yield

    def breaks(self, odds: int = 4) -> bool:
        """Whether to break a rule here."""
        if self._broken or not self.one_in(odds * self._odds_scale):
            return False
        self._broken = True
        return True

    def has(self, name: str) -> bool:
        """Whether this opset knows the input or attribute."""
        return name in self._signature.positions or name in self._signature.attributes

    def dtype(self, position: int = 0, *, without: Sequence[str] = ()) -> str:
        """An element type that the schema allows for this input."""
        return element_type(
            self.choose, [name for name in self._signature.inputs[position].dtypes if name not in without]
        )

    def rank(self, low: int = 0, high: int = 4) -> int:
        return rank(self.choose, low, high)

    def extent(self, low: int = 0) -> int:
        return extent(self.choose, low)

    def shape(self, rank: int, low: int = 0) -> Shape:
        return shape(self.choose, rank, low)

    def data(self, extents: Sequence[int], dtype: str, *, extreme: bool = False) -> Array:
        return contents(self.choose, tuple(extents), dtype, extreme=extreme)

    def numbers(self, extents: Sequence[int], palette: Sequence[float] | Array, dtype: str) -> Array:
        """A tensor of members of `palette`."""
        return scattered(self.integer(0, 63), tuple(extents), np.array(palette, dtype))

    def beyond(self, low: int, high: int, least: int = INT64.min, most: int = INT64.max) -> int:
        return beyond(self.choose, low, high, least, most)

    def huge(self, factor: int = 1, most: int = INT64.max) -> int:
        return huge(self.choose, factor, most)

    def negative(self) -> int:
        return negative(self.choose)

    def other(self, extent: int) -> int:
        return other_extent(self.choose, extent)

    def bent(self, extents: Sequence[int], *, rank: bool = True) -> list[int]:
        """The shape with one extent changed, or with an axis more or less."""
        if rank and self.one_in(2):
            return with_other_rank(self.choose, extents)
        return with_other_extent(self.choose, extents)

    def miscounted(self, numbers: Sequence[T], spare: T) -> list[T]:
        """The list with an entry more or less."""
        return list(numbers[:-1]) if numbers and self.one_in(2) else [*numbers, spare]

    def scalar(self, value: object, dtype: str) -> Array:
        """A scalar, or a tensor of several or no elements in its place."""
        return np.full(self.pick(((2,), (2,), (0,), (1, 2))) if self.breaks(10) else (), value, dtype)

    def broadcast_part(self, whole: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `whole`."""
        style = self.integer(0, 3)
        start = self.integer(0, len(whole)) if style >= 2 else 0
        return [1 if style % 2 and self.one_in(2) else extent for extent in whole[start:]]

    def axes(self, rank: int, least: int = 0) -> tuple[list[int], list[int]]:
        """Distinct axes as written (they may be negative, repeat or break their range), and those to build for."""
        chosen = self.shuffled(range(rank))[: self.integer(min(least, rank), rank)]
        written = [axis - rank * self.one_in(4) for axis in chosen]
        if chosen and self.breaks(6):
            written[-1] = chosen[0] if len(chosen) > 1 and self.one_in(2) else self.beyond(-rank, rank - 1)
        return written, chosen

    def axis(self, rank: int) -> tuple[int, int]:
        """An axis as written (it may be negative, or break its range), and the axis to build the operands for."""
        axis = self.integer(0, rank - 1)
        if self.breaks(5):
            return self.beyond(-rank, rank - 1), axis
        return axis - rank if self.one_in(3) else axis, axis

    def call(self, *inputs: Array | None, outputs: Any = 1, **named: Any) -> Operands:
        def operand(given: Any) -> Array:
            return given if isinstance(given, np.ndarray) else np.array(given, np.int64)

        tensors, attributes = arrange(self._signature, inputs, named, operand)
        return Operands(tuple(tensors), attributes, outputs)


def arrange(
    formal: Signature, inputs: Sequence[T | None], named: Mapping[str, Any], operand: Callable[[Any], T]
) -> tuple[list[T | None], dict[str, Attribute]]:
    """Each named operand becomes an input, through `operand`, or an attribute, as the opset has it. None omits it."""
    operands = list(inputs)
    attributes: dict[str, Attribute] = {}
    for name, value in named.items():
        if value is None:
            continue
        if (position := formal.positions.get(name)) is not None:
            operands += [None] * (position + 1 - len(operands))
            operands[position] = operand(value)
        elif isinstance(value, np.ndarray):
            attributes[name] = Tensor(value)
        else:
            attributes[name] = tuple(value) if isinstance(value, list) else value
    while operands[-1] is None:
        operands.pop()
    return operands, attributes


Generator: TypeAlias = Callable[[Draft], Iterator[Operands]]
GENERATORS: dict[str, Generator] = {}


def drafts(names: str) -> Callable[[Generator], Generator]:
    """Enter a generator under each of the space-separated operator names."""

    def register(generator: Generator) -> Generator:
        GENERATORS.update(dict.fromkeys(names.split(), generator))
        return generator

    return register
