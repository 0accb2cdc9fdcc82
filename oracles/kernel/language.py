"""The kernel language. It has no implicit conversions: the operands of an operator have one element type."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .dtypes import is_float, numpy_dtype


class Type(NamedTuple):
    dtype: str
    shape: tuple[int, ...] = ()


Atomic: TypeAlias = Literal["add", "max", "min", "and", "or", "xor"]
"""The updates whose result does not depend on their order."""
LoopFlag: TypeAlias = Literal["warp_specialize", "disallow_acc_multi_buffer", "disable_licm"]

LOAD_OPTIONS = {
    ".ca": "cache_modifier",
    ".cg": "cache_modifier",
    "evict_first": "eviction_policy",
    "evict_last": "eviction_policy",
    "volatile": "volatile",
}
STORE_OPTIONS = {".wb": "cache_modifier", ".cg": "cache_modifier", ".cs": "cache_modifier", ".wt": "cache_modifier"}
ATOMIC_OPTIONS = {"relaxed": "sem", "acquire": "sem", "release": "sem", "cta": "scope", "sys": "scope"}
"""These mean nothing in a kernel that has no races. Each is given with the keyword that it is the value of."""


@dataclass(frozen=True)
class Expr:
    """An operation on `args`. `attrs` are its constants:

    | op | args | attrs |
    | --- | --- | --- |
    | const | | value, dtype, *shape |
    | var | | name |
    | arange | | start, length |
    | program_id, num_programs | | axis |
    | an entry of `operations.UNARY` or `BINARY`; where | operands | |
    | an entry of `library.LIBRARY` | as its rule says | as its rule says |
    | pointer | | buffer |
    | load | offset, [mask, [other]] | buffer |
    | read | pointers, [mask, [other]]; or a window | *`LOAD_OPTIONS` |
    | exchange (an atomic that gives the old value) | pointers, value, [mask, or for cas the new value] | operation |
    | aligned (a hint: runs of this length, which start at its multiples) | x | length |
    | repeated (a hint: runs of this length, each of one value) | x | length |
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
    """A store or an atomic update, at offsets from the start of a buffer."""

    buffer: str
    offset: Expr
    value: Expr
    mask: Expr | None = None
    atomic: Atomic | None = None
    kind: Literal["write"] = "write"


@dataclass(frozen=True)
class Store:
    """The same through pointers, or to a window. `options` are `STORE_OPTIONS`, or `ATOMIC_OPTIONS`."""

    place: Expr
    value: Expr
    mask: Expr | None = None
    atomic: Atomic | None = None
    options: tuple[str, ...] = ()
    kind: Literal["store"] = "store"


@dataclass(frozen=True)
class Barrier:
    kind: Literal["barrier"] = "barrier"


@dataclass(frozen=True)
class Call:
    """The body, as a function. It takes the outer names that it uses, and returns those that it assigns.

    Calls with equal bodies are calls of one function.
    """

    body: tuple["Statement", ...]
    noinline: bool = False
    kind: Literal["call"] = "call"


@dataclass(frozen=True)
class Return:
    """From the innermost call, or else from the kernel."""

    kind: Literal["return"] = "return"


@dataclass(frozen=True)
class Assume:
    """With `checked`, it is an assertion."""

    condition: Expr
    kind: Literal["assume"] = "assume"
    checked: bool = False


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
    """The fields after the body ask the compiler for a transformation, and mean nothing."""

    name: str
    start: Expr
    stop: Expr
    step: Expr
    body: tuple["Statement", ...]
    stages: int | None = None
    flatten: bool = False
    unroll: int | None = None
    kind: Literal["for"] = "for"
    flags: tuple[LoopFlag, ...] = ()
    static: bool = False  # The front end unrolls it.


Statement: TypeAlias = Assign | Write | Store | Assume | Barrier | If | While | For | Call | Return


@dataclass(frozen=True)
class Buffer:
    """A pointer parameter, either read or written. It is exactly as long as a launch needs.

    Element i starts as `(i * stride % period + low) * scale`, where with `levels` the remainder is first reduced to so
    many values. Unless `aligned`, the pointer is one element past a 16-byte boundary. A launch on an AMD GPU tells the
    compiler of each buffer that is `under_2gib`.
    """

    name: str
    dtype: str
    stride: int = 1
    period: int = 100
    low: int = 1
    scale: float = 1.0
    aligned: bool = True
    levels: int = 0
    under_2gib: bool = False

    def at(self, indices: NDArray[np.int64]) -> NDArray[np.generic]:
        values = indices * self.stride % self.period % (self.levels or self.period) + self.low
        return np.asarray(values * self.scale if is_float(self.dtype) else values).astype(numpy_dtype(self.dtype))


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


NvidiaArch: TypeAlias = Literal[80, 86, 89, 90, 100, 103, 120]
AmdArch: TypeAlias = Literal["gfx942", "gfx90a", "gfx950", "gfx1100", "gfx1200", "gfx1250"]
Arch: TypeAlias = NvidiaArch | AmdArch
CompileOption: TypeAlias = Literal[
    "num_ctas", "debug", "enable_fp_fusion", "maxnreg", "matrix_instr_nonkdim", "kpack", "waves_per_eu"
]


@dataclass(frozen=True)
class KernelCase:
    """A kernel, its launches, and how to compile it.

    `arch` is NVIDIA's number or AMD's name. For NVIDIA's, `backend` is whose passes run before its lowering.
    """

    kernel: Kernel
    launches: tuple[Launch, ...]
    warps: Literal[1, 2, 4, 8, 16] = 4
    stages: Literal[1, 2, 3, 4, 5] = 3
    arch: Arch = 80
    backend: Literal["cuda", "amd", "xpu"] = "cuda"
    device: Literal["machine", "cuda"] = "machine"
    without: str | None = None  # a pass to switch off, while looking for the guilty one
    prove: bool = False  # that the TTIR passes refine the kernel
    rewrite: str | None = None  # the user's own pass, as a command
    setup: str | None = None  # or as a Python file that loads it
    options: tuple[tuple[CompileOption, int], ...] = ()
    assembles: bool = False  # whether to go on past the code that is executed, to machine code


def const(value: float, dtype: str = "int32", shape: Sequence[int] = ()) -> Expr:
    return Expr("const", (), (float(value) if is_float(dtype) else int(value), dtype, *shape))


def var(name: str) -> Expr:
    return Expr("var", (), (name,))


def arange(length: int, start: int = 0) -> Expr:
    return Expr("arange", (), (start, length))


EXPRESSION_FIELDS = ("condition", "start", "stop", "step", "offset", "place", "value", "mask")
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


def buffers_of(body: Sequence[Statement]) -> set[str]:
    """Those that it names."""
    found = {str(expr.attrs[0]) for expr in expressions(body) if expr.op in ("load", "pointer")}
    return found | {statement.buffer for statement in statements(body) if isinstance(statement, Write)}


def names_read(body: Sequence[Statement]) -> set[str]:
    return {str(expr.attrs[0]) for expr in expressions(body) if expr.op == "var"}


def names_assigned(body: Sequence[Statement]) -> set[str]:
    return {statement.name for statement in statements(body) if isinstance(statement, Assign)}
