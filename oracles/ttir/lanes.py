"""How a concrete run keeps a value: integers as a NumPy array, and floats as two ends along a first axis."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import ends
from .domain import Value, either
from .ends import Interval
from .formats import FORMATS, Array, Format, decode, encode
from .syntax import Op, Type, Unmodelled


def unsigned(a: Array) -> Array:
    return np.asarray(a).view(f"u{a.itemsize}")


class ArrayBits:
    def width(self, a: Array) -> int:
        return 8 * a.itemsize

    def resize(self, a: Array, bits: int, signed: bool) -> Array:
        if not isinstance(a, np.ndarray | np.generic) or a.dtype == object:  # of 128 bits
            return np.array(a % (1 << 64), np.uint64).astype(np.int64)
        if bits == 1:
            return a if a.dtype == bool else a & 1 != 0
        if a.dtype == bool:
            return -a.astype(f"i{bits // 8}") if signed else a.astype(f"i{bits // 8}")
        return (a if signed else unsigned(a)).astype(object if bits > 64 else f"i{bits // 8}")

    def pick(self, condition: Array, a: Array, b: Array) -> Array:
        return np.where(condition, a, b)

    def quotient(self, a: Array, b: Array, signed: bool) -> Array:
        return (a - np.fmod(a, b)) // b if signed else (unsigned(a) // unsigned(b)).astype(a.dtype)

    def remainder(self, a: Array, b: Array, signed: bool) -> Array:
        return np.fmod(a, b) if signed else (unsigned(a) % unsigned(b)).astype(a.dtype)

    def logical_shift(self, a: Array, amount: Array) -> Array:
        return (unsigned(a) >> unsigned(amount)).astype(a.dtype)

    def below(self, a: Array, b: Array) -> Array:
        return unsigned(a) < unsigned(b)


BITS = ArrayBits()


def format_of(op: Op, type_: Type) -> Format:
    if type_.element not in FORMATS:
        raise Unmodelled(op.line, f"arithmetic in {type_.element}")
    return FORMATS[type_.element]


def interval_of(x: Value) -> Interval:
    low = x.data[0]
    return low, low if x.data.strides[0] == 0 else x.data[1]


def float_value(type_: Type, interval: Interval, terms: int = 1) -> Value:
    """Ends that are one object are kept once, with a stride of 0 between them."""
    low, high = interval
    if low is high:
        return Value(type_, np.broadcast_to(low, (2, *low.shape)), terms=terms)
    if low.shape != high.shape:
        low, high = np.broadcast_arrays(low, high)
    return Value(type_, np.array((low, high)), terms=terms)


def if_any(flags: Any) -> Any:
    """None, where that says the same: it keeps the common case quick."""
    return flags if flags is not None and np.any(flags) else None


def undefined_lanes(x: Value) -> Any:
    """Where it may be anything, or None."""
    return if_any(ends.is_anything(interval_of(x)) if x.type.kind == "float" else x.undefined)


def anything(type_: Type, shape: tuple[int, ...]) -> Value:
    if type_.kind == "float":
        return float_value(type_, ends.mapped(lambda end: np.broadcast_to(end, shape), ends.ANYTHING))
    return Value(type_, np.zeros(shape, bool if type_.bits == 1 else f"i{type_.bytes}"), np.ones(shape, bool))


def to_bits(op: Op, x: Value) -> Array:
    """The two ends, as memory keeps them."""
    if x.type.kind == "float":
        format_of(op, x.type)
        bits = np.array(ends.mapped(lambda end: encode(end, x.type.element), interval_of(x)))
    else:
        bits = np.array([x.data, x.data], f"i{x.type.bytes}")
    unknown = undefined_lanes(x)
    if unknown is None:
        return bits
    return np.array([np.where(unknown, -1, bits[0]), np.where(unknown, 0, bits[1])])


def from_bits(op: Op, type_: Type, bits: Array) -> Value:
    differ = if_any(bits[0] != bits[1])
    if type_.kind != "float":
        return Value(type_, bits[0] != 0 if type_.bits == 1 else bits[0], differ)
    format_of(op, type_)
    low = decode(bits[0], type_.element)
    if differ is None:
        return float_value(type_, ends.point(low))
    both = low, decode(bits[1], type_.element)
    undefined = (bits[0] == -1) & (bits[1] == 0)
    says_nothing = undefined | ~((both[0] <= both[1]) | ends.is_nan(both))
    return float_value(type_, ends.overridden(says_nothing, ends.ANYTHING, both))


def moved(x: Value, move: Callable[[Array], Array]) -> Value:
    if x.type.kind == "float":
        interval = ends.mapped(lambda end: move(np.asarray(end)), interval_of(x))
        return float_value(Type(x.type.element, interval[0].shape), interval)
    data = move(np.asarray(x.data))
    undefined = None if x.undefined is None else move(np.broadcast_to(x.undefined, np.shape(x.data)))
    return Value(Type(x.type.element, data.shape), data, undefined)


def joined(parts: Sequence[Value]) -> Value:
    """Along the first axis."""
    first = parts[0].type
    type_ = Type(first.element, (sum(x.type.shape[0] for x in parts), *first.shape[1:]))
    if type_.kind == "float":
        return Value(type_, np.concatenate([x.data for x in parts], axis=1))
    flags = [np.broadcast_to(False if x.undefined is None else x.undefined, x.type.shape) for x in parts]
    return Value(type_, np.concatenate([x.data for x in parts]), if_any(np.concatenate(flags)))


def blurred(a: Value, b: Value) -> Value:
    """A value that could be either."""
    if a.type.kind == "float":
        return float_value(a.type, ends.hull(interval_of(a), interval_of(b)))
    return Value(a.type, a.data, if_any(either(a.undefined, b.undefined, a.data != b.data)))
