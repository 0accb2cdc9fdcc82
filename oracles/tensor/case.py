"""The tensor-program Case: one program, and the input sets to run it on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

FLOATS = ("float32", "float64", "float16")
SIGNED = ("int64", "int32", "int16", "int8")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
DTYPES = (*FLOATS, *SIGNED, *UNSIGNED, "bool", "string")
_NAMES = {np.dtype(name): name for name in DTYPES[:-1]}


def dtype_name(array: Array) -> str:
    """The element type as one of `DTYPES`, or by NumPy's name if it is none of them."""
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


Attribute: TypeAlias = int | float | str | tuple[int, ...] | Tensor
Dims: TypeAlias = tuple[int | str | None, ...]


@dataclass(frozen=True)
class Input:
    """A run-time input. Each of `dims` is static, a symbol, or None if unknown; `dims=None` leaves the rank open."""

    name: str
    dtype: str
    dims: Dims | None


@dataclass(frozen=True)
class Node:
    """One operator call. An empty name among `inputs` is an omitted optional operand."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Attribute] = field(default_factory=dict)


@dataclass(frozen=True)
class Program:
    """Nodes in execution order. `opset` is the version of the operator set that they come from."""

    opset: int
    inputs: tuple[Input, ...]
    constants: Mapping[str, Tensor]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]


Feed: TypeAlias = Mapping[str, Tensor]


@dataclass(frozen=True)
class Case:
    """A program, its input sets, and the system's own settings (such as the optimization level)."""

    program: Program
    feeds: tuple[Feed, ...]
    options: Mapping[str, str] = field(default_factory=dict)
