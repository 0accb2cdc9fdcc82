"""The part of a concrete domain that has no effects: constants, elementwise float operations and moves."""

import functools
import weakref
from collections.abc import Callable, Sequence

import numpy as np

from . import casts, ends, intervals, libdevice
from .collectives import Collectives, Step
from .domain import Value, either
from .formats import TF32, Array, Direction, decode, rounded
from .lanes import (
    BITS,
    anything,
    float_value,
    format_of,
    from_bits,
    if_any,
    interval_of,
    moved,
    to_bits,
    unsigned,
)
from .syntax import Op, Type, Unmodelled

__all__ = ["BITS", "Arrays", "atomic_sum", "format_of", "from_bits", "moved", "to_bits"]

_ROUNDINGS: dict[str, Direction] = {"rtne": np.rint, "rtz": np.trunc}
_LIBDEVICE = "__nv_"
_ATOMIC_TERMS = 4
_IDENTITIES = {"addf": 0, "subf": 0, "mulf": 1, "divf": 1}


def atomic_sum(op: Op, a: Value, b: Value, terms: int) -> Value:
    """`terms` lanes of one access meet at an element.

    How many other accesses add to it, and in what order, is not known here. Each is therefore allowed a few roundings
    of the sum so far.
    """
    total = intervals.add(interval_of(a), interval_of(b), format_of(op, a.type), max(terms, _ATOMIC_TERMS))
    return float_value(a.type, total)


def _terms_left(name: str, a: Value, b: Value) -> int:
    """An operation that changes nothing may be dropped, and a later addition then folded into the sum before it."""
    return max(x.terms if np.all(other.data == _IDENTITIES[name]) else 1 for x, other in ((a, b), (b, a)))


def _pattern(value: int | float | str, bits: int) -> Array:
    whole = int(value, 16) if isinstance(value, str) else int(value)
    return BITS.resize(np.array(whole % (1 << 64), np.uint64), bits, False)


def _bitcast(op: Op, x: Value, type_: Type) -> Value:
    if x.type.element == type_.element:
        return Value(type_, x.data, x.undefined)
    whole = from_bits(op, x.type.of(f"i{x.type.bits}"), to_bits(op, x))
    return from_bits(op, type_, to_bits(op, whole)) if type_.kind == "float" else whole


def _called(function: libdevice.Function, operands: Sequence[Value], type_: Type) -> Value:
    given = [interval_of(x) if x.type.kind == "float" else np.asarray(x.data) for x in operands]
    result = function.apply(*given)
    undefined = either(*(x.undefined for x in operands))
    if isinstance(result, libdevice.Integers):
        data = np.asarray(result.data).astype(f"i{type_.bytes}")
        return Value(type_, data, if_any(either(result.undefined, undefined)))
    return float_value(type_, result if undefined is None else ends.chosen(undefined, ends.ANYTHING, result))


class Arrays(Collectives):
    bits = BITS

    def unmodelled(self, op: Op, what: str) -> None:
        """Told of a pure operation that has no meaning here, so that its results may be anything."""

    @functools.cached_property
    def _mergeable(self) -> weakref.WeakValueDictionary[int, Array]:
        """By identity, the results that a compiler may round only once if they are truncated next.

        LLVM computes a truncated product in the shorter type, and may then fuse it. MLIR converts an integer directly.
        """
        return weakref.WeakValueDictionary()

    def constant(self, op: Op, type_: Type, values: Sequence[int | float | str]) -> Value:
        shape = type_.shape or self._tile

        def shaped(flat: Array) -> Array:
            return np.broadcast_to(flat[0], shape) if len(flat) == 1 else flat.reshape(shape)

        if type_.kind != "float":
            return Value(type_, shaped(np.array([_pattern(value, type_.bits) for value in values])))
        to = format_of(op, type_)
        numbers = [decode(_pattern(x, type_.bits), type_.element) if isinstance(x, str) else float(x) for x in values]
        nearest = rounded(np.array(numbers), to)
        # A compiler may spell a NaN in its own way.
        interval = ends.overridden(np.isnan(nearest), ends.SOME_NAN, ends.point(nearest))
        return float_value(type_, ends.mapped(shaped, interval))

    def arange(self, start: int, length: int) -> Array:
        return np.arange(start, start + length).astype(np.int32)

    def select(self, op: Op, condition: Value, a: Value, b: Value) -> Value:
        """Where the condition is undefined and both arms are the same object, the result is anything."""
        open_ = if_any(condition.undefined)
        if open_ is None and not self._tile and condition.data.all():
            return Value(a.type, a.data, a.undefined, terms=a.terms)
        if a.type.kind == "float":
            arms = interval_of(a), interval_of(b)
            result = ends.chosen(condition.data, *arms)
            if open_ is not None:
                result = ends.chosen(open_, ends.ANYTHING if a is b else ends.hull(*arms), result)
            return float_value(a.type, result)
        data = np.where(condition.data, a.data, b.data)
        if a.undefined is None and b.undefined is None:
            return Value(a.type, data, open_)
        chosen = np.where(condition.data, *(False if x.undefined is None else x.undefined for x in (a, b)))
        return Value(a.type, data, if_any(either(chosen, open_)))

    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        if name in ("extern_elementwise", "elementwise_inline_asm"):
            return self._opaque(op, name, operands, types)
        if intervals.ARITIES.get(name) != len(operands):
            return [self._converted(op, name, operands, types[0])]
        result = self._arithmetic(op, name, operands, types[0])
        if name in _IDENTITIES and max(x.terms for x in operands) > 1:
            result = result._replace(terms=_terms_left(name, *operands))
        if self._steps is not None:
            self._steps.append(Step(name, operands, result))
        return [result]

    def _arithmetic(self, op: Op, name: str, operands: Sequence[Value], type_: Type) -> Value:
        to = format_of(op, type_)
        given = list(map(interval_of, operands))
        operation = intervals.OPERATIONS[name]
        if name in ("addf", "subf"):
            return float_value(type_, operation(*given, to, max(self._terms, *(x.terms for x in operands))))
        if name == "clampf":
            return float_value(type_, operation(*given, to, op.attrs.get("propagateNan") == "all"))
        if name != "mulf":
            return float_value(type_, operation(*given, to))
        if self.tf32_sums and type_.element == "f32" and len(type_.shape) == 3:  # No other product is rewritten.
            given = [ends.with_nans(ends.outwards(x, TF32), [x]) for x in given]
        product = float_value(type_, operation(*given, to, self._terms))
        self._mergeable[id(product.data)] = product.data
        return product

    def _opaque(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        symbol = str(op.attrs.get("symbol"))
        if name == "extern_elementwise" and symbol.startswith(_LIBDEVICE) and len(types) == 1:
            called = symbol.removeprefix(_LIBDEVICE)
            if called in libdevice.BITCASTS and [x.type.bits for x in operands] == [types[0].bits]:
                return [_bitcast(op, operands[0], types[0])]
            if function := libdevice.find(called, [x.type.element for x in operands], types[0].element):
                return [_called(function, operands, types[0])]
        self.unmodelled(op, f"the external function {symbol}" if name == "extern_elementwise" else "inline assembly")
        return [anything(type_, type_.shape or self._tile) for type_ in types]

    def _converted(self, op: Op, name: str, operands: Sequence[Value], type_: Type) -> Value:
        match name, operands:
            case "cmpf", [a, b]:
                holds, open_ = intervals.compare(op.words[0], interval_of(a), interval_of(b))
                return Value(type_, holds, if_any(open_))
            case "bitcast", [x]:
                return _bitcast(op, x, type_)
            case "ptr_to_int" | "int_to_ptr", [x]:
                return Value(type_, BITS.resize(x.data, type_.bits, False), x.undefined)
            case "sitofp" | "uitofp", [x]:
                return self._from_integer(op, x, type_, signed=name == "sitofp")
            case "fptosi" | "fptoui", [x]:
                whole, unknown = casts.to_integer(interval_of(x), type_.bits, name == "fptosi")
                return Value(type_, BITS.resize(whole, type_.bits, True), if_any(unknown))
            case "extf" | "truncf" | "fp_to_fp", [x]:
                return self._between_floats(op, name, x, type_)
        raise Unmodelled(op.line, op.name)

    def _from_integer(self, op: Op, x: Value, type_: Type, *, signed: bool) -> Value:
        to = format_of(op, type_)
        whole = np.asarray(BITS.resize(x.data, 64, signed))
        interval = casts.from_integer(whole if signed else unsigned(whole), to)
        if x.undefined is not None:
            interval = ends.chosen(x.undefined, ends.ANYTHING, interval)
        result = float_value(type_, interval)
        if np.any(abs(interval[0]) * to.ulp >= 2):
            self._mergeable[id(result.data)] = result.data
        return result

    def _between_floats(self, op: Op, name: str, x: Value, type_: Type) -> Value:
        to = format_of(op, type_)
        interval = interval_of(x)
        rounding = op.attrs.get("rounding", "rtne")
        if rounding not in _ROUNDINGS:
            raise Unmodelled(op.line, f"{op.name} with the rounding {rounding}")
        if name == "truncf" and id(x.data) in self._mergeable:
            return float_value(type_, ends.with_nans(ends.outwards(interval, to), [interval]))
        return float_value(type_, casts.between_floats(interval, format_of(op, x.type), to, _ROUNDINGS[rounding]))

    def _moved(self, x: Value, move: Callable[[Array], Array]) -> Value:
        result = moved(x, move)
        if id(x.data) in self._mergeable:  # To LLVM, a move may be only another name for a register.
            self._mergeable[id(result.data)] = result.data
        return result

    def reshape(self, x: Value, shape: tuple[int, ...]) -> Value:
        return self._moved(x, lambda lanes: lanes.reshape(shape))

    def broadcast(self, x: Value, shape: tuple[int, ...]) -> Value:
        return self._moved(x, lambda lanes: np.broadcast_to(lanes, shape))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        return self._moved(x, lambda lanes: lanes.transpose(order))

    def gather(self, x: Value, at: Value, axis: int) -> Value:
        return self._moved(x, lambda lanes: np.take_along_axis(lanes, at.data % lanes.shape[axis], axis))
