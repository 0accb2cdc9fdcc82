"""LLVM's types, and how their values are held.

A value is an array with a row for each thread, or one row for all, and a column for each element. Integers and
pointers are unsigned, and a `bfloat` is its bits. A structure is a tuple of values.
"""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np

from ..ptx.simt.errors import Unknown
from ..ptx.simt.shared import UNSET
from ..ptx.values import Array, from_bfloat16, to_bfloat16

GLOBAL_SPACES = (0, 1, 4)  # generic, global and constant
SHARED_SPACE = 3
RESOURCE_SPACE = 8  # Such a pointer is two columns: a buffer's address, and its length.


class Type(NamedTuple):
    kind: Literal["int", "float", "bfloat", "pointer", "struct", "array", "void"]
    bits: int = 0  # of an element
    length: int = 1  # of a vector or an array
    space: int = 0  # of a pointer
    members: tuple["Type", ...] = ()  # of a structure; or an array's one

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtype(self.kind, self.bits)

    @property
    def size(self) -> int:
        """In memory, in bytes."""
        if self.kind == "array":
            return self.length * self.members[0].size
        if self.bits == 1:
            return -(-self.length // 8)
        if self.kind == "struct" or self.bits not in (8, 16, 32, 64) or self.space == RESOURCE_SPACE:
            raise Unknown(f"{self.bits} bits of a {self.kind} in memory")
        return self.length * self.bits // 8


@functools.cache
def _dtype(kind: str, bits: int) -> np.dtype[Any]:
    """An integer of more than 64 bits is one of Python's."""
    if kind == "float":
        return np.dtype(f"float{bits}")
    if bits == 1:
        return np.dtype(bool)
    return np.dtype(next((f"uint{width}" for width in (8, 16, 32, 64) if bits <= width), object))


def pointer(space: int) -> Type:
    if space == RESOURCE_SPACE:
        return Type("pointer", 64, 2, space)
    return Type("pointer", 64 if space in GLOBAL_SPACES else 32, 1, space)


def wrapped(value: Array, type_: Type) -> Array:
    """Integers, as the type holds their low bits."""
    if type_.bits == 1:
        return value if value.dtype == bool else (value & 1).astype(bool)
    if type_.bits > 64:
        return value.astype(object) & (1 << type_.bits) - 1
    if value.dtype == object:
        value = (value & (1 << 64) - 1).astype(np.uint64)
    value = value.astype(type_.dtype, copy=False)
    return value if type_.bits == 8 * value.itemsize else value & (1 << type_.bits) - 1


def signed(value: Array, bits: int) -> Array:
    if bits == 1:
        return -value.astype(np.int8)
    if bits > 64:
        return value - (value >> bits - 1 << bits)
    spare = 8 * value.itemsize - bits
    return (value << spare).view(f"i{value.itemsize}") >> spare if spare else value.view(f"i{value.itemsize}")


def as_float(value: Array, type_: Type) -> Array:
    return from_bfloat16(value) if type_.kind == "bfloat" else value


def from_float(value: Array, type_: Type) -> Array:
    """Rounded to nearest even."""
    return to_bfloat16(value) if type_.kind == "bfloat" else value.astype(type_.dtype, copy=False)


def reinterpreted(value: Array, source: Type, target: Type) -> Array:
    """`bitcast`."""
    if max(source.bits, target.bits) > 64:
        raise Unknown("a bitcast of more than 64 bits")
    if source.bits == 8 * value.itemsize and target.bits == 8 * target.dtype.itemsize:
        return (
            value.view(target.dtype) if source.bits == target.bits else np.ascontiguousarray(value).view(target.dtype)
        )
    words = value.view(f"u{value.itemsize}").astype(np.uint64)
    bits = words[..., None] >> np.arange(source.bits, dtype=np.uint64) & np.uint64(1)
    joined = (bits.reshape(len(value), -1, target.bits) << np.arange(target.bits, dtype=np.uint64)).sum(2)
    return joined.astype(f"u{target.dtype.itemsize}").view(target.dtype)


def undefined(type_: Type) -> Any:
    """What `poison` and `undef` are here: the bytes of memory that nothing has written."""
    if type_.kind == "struct":
        return tuple(map(undefined, type_.members))
    if type_.kind == "array":
        return (undefined(type_.members[0]),) * type_.length
    if type_.bits > 64 or type_.bits == 1:
        return np.zeros((1, type_.length), type_.dtype)
    value = np.full((1, type_.length * type_.dtype.itemsize), UNSET, np.uint8).view(type_.dtype)
    return wrapped(value, type_) if type_.kind == "int" else value
