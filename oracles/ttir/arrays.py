"""The values of a concrete run: integers as NumPy arrays, and floats as intervals along a first axis of two."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import intervals
from .domain import Combine, Value, either
from .intervals import Array, Format, Interval
from .syntax import Op, Type, Unmodelled


def _unsigned(a: Array) -> Array:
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
        return (a if signed else _unsigned(a)).astype(object if bits > 64 else f"i{bits // 8}")

    def pick(self, condition: Array, a: Array, b: Array) -> Array:
        return np.where(condition, a, b)

    def quotient(self, a: Array, b: Array, signed: bool) -> Array:
        return (a - np.fmod(a, b)) // b if signed else (_unsigned(a) // _unsigned(b)).astype(a.dtype)

    def remainder(self, a: Array, b: Array, signed: bool) -> Array:
        return np.fmod(a, b) if signed else (_unsigned(a) % _unsigned(b)).astype(a.dtype)

    def logical_shift(self, a: Array, amount: Array) -> Array:
        return (_unsigned(a) >> _unsigned(amount)).astype(a.dtype)

    def below(self, a: Array, b: Array) -> Array:
        return _unsigned(a) < _unsigned(b)


BITS = ArrayBits()


def format_of(op: Op, type_: Type) -> Format:
    if type_.element not in intervals.FORMATS:
        raise Unmodelled(op.line, f"arithmetic in {type_.element}")
    return intervals.FORMATS[type_.element]


def _interval(x: Value) -> Interval:
    return x.data[0], x.data[1]


def _float(type_: Type, ends: Interval, terms: int = 1) -> Value:
    return Value(type_, np.array(ends), terms=terms)


def _flags(flags: Any) -> Any:
    """None, where that says the same: it keeps the common case quick."""
    return flags if flags is not None and np.any(flags) else None


def to_bits(op: Op, x: Value) -> Array:
    """The two ends, as memory keeps them."""
    if x.type.kind == "float":
        format_of(op, x.type)
        ends, unknown = intervals.encode(x.data, x.type.element), np.isnan(x.data).any(0)
    else:
        ends, unknown = np.array([x.data] * 2, f"i{x.type.bytes}"), x.undefined
    return (
        ends if _flags(unknown) is None else np.array([np.where(unknown, -1, ends[0]), np.where(unknown, 0, ends[1])])
    )


def from_bits(op: Op, type_: Type, ends: Array) -> Value:
    if type_.kind == "float":
        format_of(op, type_)
        values = intervals.decode(ends, type_.element)
        return Value(type_, np.where(np.isnan(values).any(0), np.nan, values))
    return Value(type_, ends[0] != 0 if type_.bits == 1 else ends[0], _flags(ends[0] != ends[1]))


def moved(x: Value, move: Callable[[Array], Array]) -> Value:
    data = np.array([move(end) for end in x.data]) if x.type.kind == "float" else move(np.asarray(x.data))
    undefined = None if x.undefined is None else move(np.asarray(x.undefined))
    return Value(Type(x.type.element, data.shape[x.type.kind == "float" :]), data, undefined)


def _blurred(a: Value, b: Value) -> Value:
    """A value that could be either."""
    if a.type.kind == "float":
        return _float(a.type, intervals.hull(_interval(a), _interval(b)))
    return Value(a.type, a.data, _flags(either(a.undefined, b.undefined, a.data != b.data)))


class Arrays:
    """The part of a concrete domain that has no effects."""

    bits = BITS
    _terms = 1  # of the reduction whose first round is being computed
    _tile: tuple[int, ...] = ()  # A combining region is written for scalars, and run on tiles of this shape.

    def constant(self, op: Op, type_: Type, values: Sequence[int | float | str]) -> Value:
        shape = type_.shape or self._tile

        def shaped(flat: Array) -> Array:
            return np.broadcast_to(flat[0], shape) if len(flat) == 1 else flat.reshape(shape)

        def pattern(value: int | float | str) -> Array:
            whole = int(value, 16) if isinstance(value, str) else int(value)
            return BITS.resize(np.array(whole % (1 << 64), np.uint64), type_.bits, False)

        if type_.kind != "float":
            return Value(type_, shaped(np.array([pattern(each) for each in values])))
        to = format_of(op, type_)
        numbers = [intervals.decode(pattern(x), type_.element) if isinstance(x, str) else float(x) for x in values]
        return _float(type_, (nearest := shaped(intervals.snapped(np.array(numbers), to, np.rint)), nearest))

    def arange(self, start: int, length: int) -> Array:
        return np.arange(start, start + length).astype(np.int32)

    def select(self, op: Op, condition: Value, a: Value, b: Value) -> Value:
        data, open_ = np.where(condition.data, a.data, b.data), condition.undefined
        if a.type.kind == "float":
            if open_ is not None:  # Where both arms are the same object, it stands for "anything".
                data = np.where(open_, np.nan if a is b else _blurred(a, b).data, data)
            return Value(a.type, data)
        if a.undefined is None and b.undefined is None:
            return Value(a.type, data, _flags(open_))
        chosen = np.where(condition.data, *(False if each.undefined is None else each.undefined for each in (a, b)))
        return Value(a.type, data, _flags(either(chosen, open_)))

    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        type_ = types[0]
        if name == "extern_elementwise" and all(each.type == type_ for each in operands) and type_.kind == "float":
            known = re.fullmatch(r"__nv_(\w+?)f?", str(op.attrs.get("symbol")))
            name = {"er": "erf"}.get(known[1], known[1]) if known else name
        if intervals.ARITIES.get(name) == len(operands):
            terms = max(self._terms, *(each.terms for each in operands if name != "mulf"), 1)
            more = [terms] if name in ("addf", "subf", "mulf") else []
            return [_float(type_, intervals.OPERATIONS[name](*map(_interval, operands), format_of(op, type_), *more))]
        if op.name.endswith(("extern_elementwise", "inline_asm")):
            shape = type_.shape or self._tile
            return [
                from_bits(op, each, np.array([np.full(shape, -1), np.zeros(shape)], f"i{each.bytes}")) for each in types
            ]
        return [self._converted(op, name, operands, type_)]

    def _converted(self, op: Op, name: str, operands: Sequence[Value], type_: Type) -> Value:
        x = operands[0]
        match name:
            case "cmpf":
                holds, open_ = intervals.compare(op.words[0], *map(_interval, operands))
                return Value(type_, holds, _flags(open_))
            case "bitcast":
                return from_bits(op, type_, to_bits(op, x))
            case "ptr_to_int" | "int_to_ptr":
                return Value(type_, BITS.resize(x.data, type_.bits, False), x.undefined)
            case "sitofp" | "uitofp":
                whole = BITS.resize(x.data, 64, name == "sitofp")
                value = (whole if name == "sitofp" else _unsigned(whole)).astype(np.float64)
                value = value if x.undefined is None else np.where(x.undefined, np.nan, value)
                slack = np.where(abs(value) < 2**53, 0, abs(value) * 2.0**-52)
                return _float(type_, intervals.outwards(value - slack, value + slack, format_of(op, type_)))
            case "fptosi" | "fptoui":
                low, high = np.trunc(x.data)
                span = 2.0 ** (type_.bits - (name == "fptosi"))
                fits = (low == high) & (low >= -span * (name == "fptosi")) & (high < min(span, 2.0**63))
                return Value(
                    type_, BITS.resize(np.where(fits, low, 0).astype(np.int64), type_.bits, True), _flags(~fits)
                )
        return _float(type_, intervals.outwards(*_interval(x), format_of(op, type_)))

    def reshape(self, x: Value, shape: tuple[int, ...]) -> Value:
        return moved(x, lambda each: each.reshape(shape))

    def broadcast(self, x: Value, shape: tuple[int, ...]) -> Value:
        return moved(x, lambda each: np.broadcast_to(each, shape))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        return moved(x, lambda each: each.transpose(order))

    def gather(self, x: Value, at: Value, axis: int) -> Value:
        return moved(x, lambda each: np.take_along_axis(each, at.data % each.shape[axis], axis))

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        if op.name == "tt.dot":
            return [self._dot(op, *operands)]
        if op.name == "tt.histogram":
            x, *mask = operands
            counted = x.data[mask[0].data] if mask else x.data.ravel()
            inside = (counted >= 0) & (counted < types[0].lanes)
            unsure = not inside.all() or any(np.any(each.undefined) for each in operands)
            counts = np.bincount(counted[inside], minlength=types[0].lanes).astype(np.int32)
            return [Value(types[0], counts, np.ones(types[0].shape, bool) if unsure else None)]
        axis, backwards = op.attrs["axis"], op.name == "tt.scan" and op.attrs.get("reverse") is True
        rows = [moved(x, lambda each: np.moveaxis(each, axis, 0)[:: -1 if backwards else 1]) for x in operands]
        length = rows[0].type.shape[0]
        if length & length - 1 or self._tile:
            raise Unmodelled(op.line, f"{op.name} over {length} lanes, or inside another")

        def combined(a: slice, b: slice, first: bool) -> list[Value]:
            left, right = ([moved(x, lambda each, part=part: each[part]) for x in rows] for part in (a, b))
            self._tile, self._terms = left[0].type.shape, length if first else 1
            scalars = [[x._replace(type=Type(x.type.element)) for x in side] for side in (left, right)]
            results = combine(*scalars)
            if op.name == "tt.reduce":  # Its order is the compiler's choice.
                results = [_blurred(*pair) for pair in zip(results, combine(*scalars[::-1]), strict=True)]
            shape, self._tile, self._terms = self._tile, (), 1
            return [moved(x, lambda each: np.broadcast_to(each, shape)) for x in results]

        for step in (1 << power for power in range(length.bit_length() - 1)):
            if op.name == "tt.reduce":
                rows = combined(slice(0, None, 2), slice(1, None, 2), step == 1)
            else:
                later = combined(slice(None, -step), slice(step, None), step == 1)
                later = [moved(x, lambda each, step=step: np.concatenate([each[:1]] * step + [each])) for x in later]
                done = np.arange(length).reshape(-1, *[1] * (len(rows[0].type.shape) - 1)) < step
                settled = Value(rows[0].type.of("i1"), np.broadcast_to(done, rows[0].type.shape))
                rows = [self.select(op, settled, a, b) for a, b in zip(rows, later, strict=True)]
        if op.name == "tt.reduce":
            return [moved(x, lambda each: np.asarray(each[0]))._replace(terms=length) for x in rows]
        return [moved(x, lambda each: np.moveaxis(each[:: -1 if backwards else 1], 0, axis)) for x in rows]

    def _dot(self, op: Op, a: Value, b: Value, c: Value) -> Value:
        if c.type.kind == "float":
            factors = [_interval(a), _interval(b)]
            if a.type.element == "f32" and op.attrs.get("inputPrecision", "ieee") != "ieee":
                factors = [intervals.outwards(*each, intervals.TF32) for each in factors]
            return _float(
                c.type, intervals.dot(factors[0], factors[1], _interval(c), format_of(op, c.type)), a.type.shape[-1]
            )
        total = a.data.astype(np.int64) @ b.data.astype(np.int64) + c.data
        result = BITS.resize(total, c.type.bits, True)
        rows, columns = (
            None if x.undefined is None else x.undefined.any(axis, keepdims=True) for x, axis in ((a, -1), (b, -2))
        )
        return Value(c.type, result, _flags(either(result != total, c.undefined, rows, columns)))  # It may saturate.
