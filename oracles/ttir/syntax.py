"""TTIR as plain data. A value is a number that is unique in its module."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64, "f8E4M3FN": 8, "f8E5M2": 8, "f8E4M3FNUZ": 8, "f8E5M2FNUZ": 8}
INTEGER_BITS = {f"i{bits}": bits for bits in (1, 8, 16, 32, 64)}


class Unreadable(ValueError):
    """The text is not well-formed TTIR. `line` counts from 1."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line, self.problem = line, problem

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}"


class Unmodelled(Unreadable):
    """It may be valid, but has no meaning here. `problem` names the construct."""

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem} is not modelled"


class Type(NamedTuple):
    """`element` is as printed, or `*` and a pointee. A `window` is a block pointer or descriptor, of such tiles."""

    element: str
    shape: tuple[int, ...] = ()
    window: bool = False
    descriptor: bool = False  # Which kind of window it is.
    unsigned: bool = False  # Only a descriptor's elements have a sign.

    @property
    def parts(self) -> list["Type"]:
        """The values that stand for one of this type. A window starts with its base, its extents and its strides.

        A block pointer goes on with its offsets. A descriptor goes on with two flags: whether it pads with NaN, and
        whether it rounds to TF32. That is also how Triton flattens a descriptor for a GPU that has none.
        """
        if not self.window:
            return [self]
        each_axis = [Type("i64")] * len(self.shape)
        rest = [Type("i1"), Type("i1")] if self.descriptor else each_axis
        return [Type(f"*{self.element}"), *each_axis, *each_axis, *rest]

    @property
    def kind(self) -> str:
        return "pointer" if self.element[0] == "*" else "float" if self.element in FLOAT_BITS else "integer"

    @property
    def bits(self) -> int:
        return INTEGER_BITS.get(self.element) or FLOAT_BITS.get(self.element, 64)

    @property
    def bytes(self) -> int:
        return -(-self.bits // 8)

    @property
    def lanes(self) -> int:
        return math.prod(self.shape)

    @property
    def pointee(self) -> "Type":
        return Type(self.element[1:], self.shape)

    def of(self, element: str) -> "Type":
        return Type(element, self.shape)

    def __str__(self) -> str:
        return "x".join((*map(str, self.shape), self.element))


@dataclass(eq=False)
class Op:
    """`words` and `attrs` hold all that bears on its meaning, as `attributes.py` spells it.

    `source` is FILE:LINE, if the text has locations.
    """

    name: str
    line: int
    operands: tuple[int, ...] = ()
    results: tuple[int, ...] = ()
    words: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    regions: tuple["Block", ...] = ()
    jumps: tuple[tuple[str, tuple[int, ...]], ...] = ()  # each successor's label and arguments
    source: str = ""

    def derived(self, name: str, *words: str) -> "Op":
        """One step of this operation's meaning, in the same place."""
        return Op(name, self.line, words=words, source=self.source)

    @property
    def place(self) -> str:
        return f"{self.source} (TTIR line {self.line})" if self.source else f"TTIR line {self.line}"

    @property
    def source_line(self) -> int | None:
        """Its line in the kernel's source, which is the TTIR itself if that has no locations."""
        if not self.source:
            return self.line
        number = self.source.rpartition(":")[2]
        return int(number) if number.isdecimal() else None


@dataclass(eq=False)
class Block:
    """`path` has the numbers of the blocks from the function's entry down to this one. The last op ends it."""

    path: tuple[int, ...]
    arguments: tuple[int, ...]
    ops: list[Op]


class Parameter(NamedTuple):
    name: str
    type: Type
    divisibility: int = 1  # of a scalar


@dataclass(eq=False)
class Function:
    name: str
    line: int
    public: bool
    parameters: tuple[Parameter, ...]
    results: tuple[Type, ...]
    blocks: dict[str, Block]  # by label, the entry first
    hints: Sequence[Mapping[str, Any]] = ()  # all that is claimed of each parameter

    @property
    def entry(self) -> Block:
        return next(iter(self.blocks.values()))


@dataclass(eq=False)
class Module:
    """All the functions of a text. A name that an earlier `module` of the text has used becomes NAME#2, and so on."""

    functions: dict[str, Function]  # those that have a meaning, as have all that they call
    types: list[Type]  # of each value
    refused: dict[str, Unreadable] = field(default_factory=dict)  # why each of the others has none
    public: list[str] = field(default_factory=list)  # of both kinds, in the order of the text

    def kernel(self, name: str | None = None) -> Function:
        """The public function of this name, or the first. Raises its refusal, if it has one."""
        found = next((each for each in self.public if name in (None, each)), None)
        if found is None:
            raise Unreadable(1, f"there is no public function{f' @{name}' if name else ''}")
        if found in self.refused:
            raise self.refused[found].with_traceback(None)
        return self.functions[found]

    def reached(self, name: str | None = None) -> list[Function]:
        """A kernel, and all that it calls."""
        found = [self.kernel(name)]
        for function in found:
            for op in walk(list(function.blocks.values())):
                if op.name == "tt.call" and self.functions[op.attrs["callee"]] not in found:
                    found.append(self.functions[op.attrs["callee"]])
        return found

    def ops(self) -> Iterator[Op]:
        for function in self.functions.values():
            yield from walk(list(function.blocks.values()))


def walk(blocks: Sequence[Block]) -> Iterator[Op]:
    for block in blocks:
        for op in block.ops:
            yield op
            yield from walk(op.regions)
