"""The kernel language. It has no implicit conversions: the operands of an operator have one element type."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

INTEGERS = ("int32", "int64", "int16", "int8", "uint32", "uint64", "uint16", "uint8")
FLOATS = ("float32", "float16", "float64")
DTYPES = (*INTEGERS, *FLOATS, "bool")


class Type(NamedTuple):
    dtype: str
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Expr:
    """An operation on `args`. `attrs` are its constants:

    | op | args | attrs |
    | --- | --- | --- |
    | const | | value, dtype, *shape |
    | var | | name |
    | arange | | start, length |
    | program_id, num_programs | | axis |
    | an entry of `operations.UNARY` or `BINARY`; where; dot; trans | operands | |
    | cast | x | dtype |
    | load | offset, [mask, [other]] | buffer |
    | sum, max, min, xor_sum, argmax, argmin; expand | x | axis |
    | cumsum | x | axis, reverse |
    | broadcast, reshape | x | *shape |
    | aligned (a hint: runs of this length, which start at its multiples) | x | length |
    """

    op: str
    args: tuple["Expr", ...] = ()
    attrs: tuple[int | float | str, ...] = ()


@dataclass(frozen=True)
class Assign:
    name: str
    value: Expr
    kind: Literal["assign"] = "assign"


@dataclass(frozen=True)
class Write:
    """A store, or with `atomic` one of the updates whose result does not depend on their order."""

    buffer: str
    offset: Expr
    value: Expr
    mask: Expr | None = None
    atomic: Literal["add", "max", "min", "and", "or", "xor"] | None = None
    kind: Literal["write"] = "write"


@dataclass(frozen=True)
class Assume:
    condition: Expr
    kind: Literal["assume"] = "assume"


@dataclass(frozen=True)
class If:
    condition: Expr
    body: tuple["Statement", ...]
    otherwise: tuple["Statement", ...] = ()
    kind: Literal["if"] = "if"


@dataclass(frozen=True)
class While:
    condition: Expr
    body: tuple["Statement", ...]
    kind: Literal["while"] = "while"


@dataclass(frozen=True)
class For:
    """`stages`, `flatten` and `unroll` ask the compiler for a transformation, and mean nothing."""

    name: str
    start: Expr
    stop: Expr
    step: Expr
    body: tuple["Statement", ...]
    stages: int | None = None
    flatten: bool = False
    unroll: int | None = None
    kind: Literal["for"] = "for"


Statement: TypeAlias = Assign | Write | Assume | If | While | For


@dataclass(frozen=True)
class Buffer:
    """A pointer parameter, either read or written. It is exactly as long as a launch needs.

    Element i starts as `(i * stride % period + low) * scale`. Unless `aligned`, the pointer is one element past a
    16-byte boundary.
    """

    name: str
    dtype: str
    stride: int = 1
    period: int = 100
    low: int = 1
    scale: float = 1.0
    aligned: bool = True

    def at(self, indices: NDArray[np.int64]) -> NDArray[np.generic]:
        values = indices * self.stride % self.period + self.low
        return np.asarray(values * self.scale if self.dtype in FLOATS else values).astype(self.dtype)


@dataclass(frozen=True)
class Scalar:
    """An integer parameter, with what a real launch would tell the compiler about it. Every launch must agree."""

    name: str
    dtype: Literal["int32", "int64"] = "int32"
    known: Literal["multiple-of-16", "one"] | None = None


@dataclass(frozen=True)
class Kernel:
    buffers: tuple[Buffer, ...]
    scalars: tuple[Scalar, ...]
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, ...]
    arguments: tuple[int, ...]  # one for each scalar


@dataclass(frozen=True)
class KernelCase:
    """A kernel, its launches, and how to compile it. `backend` is whose passes run before NVIDIA's lowering."""

    kernel: Kernel
    launches: tuple[Launch, ...]
    warps: Literal[1, 2, 4, 8] = 4
    stages: Literal[1, 2, 3, 4] = 3
    arch: Literal[80, 90] = 80
    backend: Literal["cuda", "amd", "xpu"] = "cuda"
    device: Literal["machine", "cuda"] = "machine"
    without: str | None = None  # a pass to switch off, while looking for the guilty one
    prove: bool = False  # that the TTIR passes refine the kernel
    rewrite: str | None = None  # the user's own pass, as a command
    setup: str | None = None  # or as a Python file that loads it


def const(value: float, dtype: str = "int32", shape: Sequence[int] = ()) -> Expr:
    return Expr("const", (), (float(value) if dtype in FLOATS else int(value), dtype, *shape))


def var(name: str) -> Expr:
    return Expr("var", (), (name,))


def arange(length: int, start: int = 0) -> Expr:
    return Expr("arange", (), (start, length))


EXPRESSION_FIELDS = ("condition", "start", "stop", "step", "offset", "value", "mask")
BODY_FIELDS = ("body", "otherwise")


def statements(body: Sequence[Statement]) -> Iterator[Statement]:
    """All of them, nested ones too."""
    for statement in body:
        yield statement
        for field in BODY_FIELDS:
            yield from statements(getattr(statement, field, ()))


def parts(expr: Expr) -> Iterator[Expr]:
    """The expression and all within it."""
    pending = [expr]
    while pending:
        yield (expr := pending.pop())
        pending += expr.args


def expressions(body: Sequence[Statement]) -> Iterator[Expr]:
    """All of them, nested ones too."""
    for statement in statements(body):
        for field in EXPRESSION_FIELDS:
            if expr := getattr(statement, field, None):
                yield from parts(expr)
