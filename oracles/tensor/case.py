"""The tensor-program Case: one program, and the input sets to run it on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import ml_dtypes  # noqa: F401 (it teaches NumPy the narrow types)
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

FLOATS = ("float32", "float64", "float16")
SIGNED = ("int64", "int32", "int16", "int8")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
DTYPES = (*FLOATS, *SIGNED, *UNSIGNED, "bool", "string")
NARROW_BITS = {
    "bfloat16": 16,
    "float8_e4m3fn": 8,
    "float8_e4m3fnuz": 8,
    "float8_e5m2": 8,
    "float8_e5m2fnuz": 8,
    "float8_e8m0fnu": 8,
    "int4": 4,
    "uint4": 4,
    "float4_e2m1fn": 4,
    "int2": 2,
    "uint2": 2,
}
"""The types that a case can hold and no oracle computes with, and their widths when packed."""
ALL_DTYPES = (*DTYPES, *NARROW_BITS)
_NAMES = {np.dtype(name): name for name in ALL_DTYPES if name != "string"}


def dtype_name(array: Array) -> str:
    """The element type as one of `ALL_DTYPES`, or by NumPy's name if it is none of them."""
    return _NAMES.get(array.dtype) or ("string" if array.dtype.kind in "UO" else array.dtype.name)


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(str if name == "string" else name)


class Tensor:
    """An immutable array that compares by element type, shape and bits."""

    __slots__ = ("array",)

    def __init__(self, values: ArrayLike, dtype: str | None = None) -> None:
        self.array: Array = np.array(values, dtype=dtype and numpy_dtype(dtype), order="C")
        self.array.flags.writeable = False

    @property
    def dtype(self) -> str:
        return dtype_name(self.array)

    @property
    def shape(self) -> Shape:
        return self.array.shape

    def _key(self) -> tuple[object, ...]:
        return self.dtype, self.shape, tuple(self.array.flat) if self.dtype == "string" else self.array.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tensor) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.shape)}, {self.array.reshape(-1)[:16].tolist()})"


Dims: TypeAlias = tuple[int | str | None, ...]
Container: TypeAlias = Literal["", "sequence", "optional", "optional-sequence", "int64-map", "string-map", "sparse"]


@dataclass(frozen=True)
class Input:
    """A run-time input, or any other declared value. An empty `dtype` leaves the whole type open.

    Each of `dims` is static, a symbol, or None if unknown; `dims=None` leaves the rank open. With a `container`, the
    type is that of the tensors in it, which an input set holds as members: see `members`.
    """

    name: str
    dtype: str
    dims: Dims | None
    container: Container = ""


@dataclass(frozen=True)
class Floats:
    """A list attribute. It has a class so that an empty one has a type."""

    values: tuple[float, ...]


@dataclass(frozen=True)
class Strings:
    values: tuple[str, ...]


# A Program is a subgraph, and an Input stands for its type.
Attribute: TypeAlias = "int | float | str | tuple[int, ...] | Floats | Strings | Tensor | Program | Input"


@dataclass(frozen=True)
class Node:
    """One operator call. An empty name among `inputs` or `outputs` is an omitted optional one."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    domain: str = ""


@dataclass(frozen=True)
class Program:
    """Nodes in execution order. `opset` is the version of the operator set that they come from.

    A subgraph may read the values around it, and has the opsets of the outermost program.
    """

    opset: int
    inputs: tuple[Input, ...]
    constants: Mapping[str, Tensor]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    domains: Mapping[str, int] = field(default_factory=dict)  # the opsets of the other domains
    declared: tuple[Input, ...] = ()  # those outputs whose type and shape are not left to the system


def subgraphs(program: Program) -> Iterator[Program]:
    """At every depth."""
    for node in program.nodes:
        for value in node.attributes.values():
            if isinstance(value, Program):
                yield value
                yield from subgraphs(value)


Feed: TypeAlias = Mapping[str, Tensor]


def members(feed: Feed, name: str) -> dict[str, Tensor]:
    """The tensors in the container `name`, which the feed has as `name.MEMBER`.

    Those of a sequence or an optional are numbered from 0. A map has "keys" and "values", and a sparse tensor "shape",
    "indices" and "values". So whatever edits tensors edits containers too.
    """
    prefix = f"{name}."
    return {key.removeprefix(prefix): tensor for key, tensor in feed.items() if key.startswith(prefix)}


class Change(NamedTuple):
    """One step away from a valid call."""

    operand: str
    aspect: str  # such as "extent", "rank" or "value"


@dataclass(frozen=True)
class Case:
    """A program, its input sets, and the system's own settings (such as the optimization level).

    `changes` says how the case was made from a valid call, if it was. With none, it is that call.
    """

    program: Program
    feeds: tuple[Feed, ...]
    options: Mapping[str, str] = field(default_factory=dict)
    changes: tuple[Change, ...] | None = None


def unusual_part(program: Program) -> str | None:
    """The first thing in it beyond tensors of `DTYPES`, in nodes of the default domain without subgraphs."""
    for declared in (*program.inputs, *program.declared):
        if declared.container or declared.dtype not in DTYPES:
            return f"the type of {declared.name}"
    tensors = list(program.constants.values())
    for node in program.nodes:
        if node.domain:
            return f"the domain {node.domain}"
        for name, value in node.attributes.items():
            if isinstance(value, Program | Input):
                return f"the attribute {name}"
            if isinstance(value, Tensor):
                tensors.append(value)
    return next((f"the type {tensor.dtype}" for tensor in tensors if tensor.dtype not in DTYPES), None)
