"""The operations that have no effects, on the values of many programs at once."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import BITS
from ..domain import Combine, Domain, Value, either
from ..intervals import Array
from ..syntax import Op, Type, Unmodelled
from . import floats
from .bits import LaneBits
from .lanes import Flags, Move, is_per_program
from .sums import Integers

_INTERVAL = 100  # units of work, for one lane
PRODUCTS_PER_UNIT = 32  # BLAS does so many in the time of one elementwise operation.


def dense(x: Value) -> Array:
    """As one array, whose axes may still have length 1 where nothing varies."""
    return x.data if x.type.kind == "float" else x.data.dense()


def filled(x: Value, programs: int = 1) -> Array:
    """With every lane, for at least so many programs."""
    array = dense(x)
    return np.broadcast_to(array, (max(len(array), programs), *x.type.shape))


def as_bits(x: Value) -> Array:
    """As memory keeps it."""
    if x.type.kind == "float":
        return floats.encoded(x.data, x.type.element)
    return x.data.dense().astype(f"i{x.type.bytes}", copy=False)


def _moved(x: Value, shape: tuple[int, ...], move: Move) -> Value:
    data = move(x.data) if x.type.kind == "float" else x.data.moved(move)
    return Value(Type(x.type.element, shape), data, None if x.undefined is None else x.undefined.moved(move))


class Tiles(Domain):
    """The data of a float is an array, of an `i1` a `Flags`, and of any other integer or a pointer an `Integers`."""

    strict = False
    active: Array  # for each program, whether it runs the present operation

    def __init__(self) -> None:
        self.bits = LaneBits(self)
        self._constants: dict[tuple[Type, str], Value] = {}

    @abstractmethod
    def charge(self, work: int) -> None: ...

    @abstractmethod
    def afford(self, *shapes: tuple[int, ...]) -> None: ...

    @abstractmethod
    def isolate(self, programs: Array, *shapes: tuple[int, ...]) -> None: ...

    @abstractmethod
    def overflowed(self, programs: Array) -> None: ...

    @abstractmethod
    def without_meaning(self, refusal: Unmodelled, types: Sequence[Type]) -> list[Value]:
        """The results of an operation that cannot be computed."""

    @abstractmethod
    def combined(self, combine: Combine, left: list[Value], right: list[Value], programs: int) -> list[Value]:
        """Run a combining region. Each lane of so many programs is given to it as a program of its own."""

    def value(self, type_: Type, array: Array, undefined: Flags | None = None) -> Value:
        if type_.kind == "float":
            return Value(type_, array, undefined)
        return Value(type_, (Flags if type_.bits == 1 else Integers).of(self, array), undefined)

    def from_bits(self, type_: Type, bits: Array, undefined: Flags | None = None) -> Value:
        if type_.kind == "float":
            return Value(type_, floats.decoded(bits, type_.element), undefined)
        return self.value(type_, bits != 0 if type_.bits == 1 else bits, undefined)

    def constant(self, op: Op, type_: Type, values: Sequence[int | float | str]) -> Value:
        key = (type_, repr(values))
        if key not in self._constants:
            flat = np.concatenate([_number(type_, each) for each in values])
            shape = type_.shape if len(flat) > 1 else (1,) * len(type_.shape)
            self._constants[key] = self.value(type_, flat.reshape(1, *shape))
        return self._constants[key]

    def arange(self, start: int, length: int) -> Integers:
        return Integers.of(self, np.arange(start, start + length).astype(np.int32)[None])

    def select(self, op: Op, condition: Value, a: Value, b: Value) -> Value:
        holds: Flags = condition.data
        if a.type.kind != "float":
            data = self.bits.pick(holds, a.data, b.data)
        elif holds.is_always(True) or holds.is_always(False):
            data = a.data if holds.is_always(True) else b.data
        else:
            flags = holds.dense()
            self.afford(flags.shape, a.data.shape, b.data.shape)
            data = np.where(flags, a.data, b.data)
        chosen = None
        if a.undefined is not None or b.undefined is not None:
            never = Flags.uniform(self, False, holds.ndim)
            chosen = self.bits.pick(holds, a.undefined or never, b.undefined or never)
        return Value(a.type, data, either(condition.undefined, chosen))

    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        undefined = either(*(each.undefined for each in operands))
        if name in ("ptr_to_int", "int_to_ptr"):
            return [Value(types[0], self.bits.resize(operands[0].data, types[0].bits, False), undefined)]
        arrays = [dense(each) for each in operands]
        if arrays:
            self.afford(*(each.shape for each in arrays))
        array = _computed(op, name, operands, arrays, types[0])
        if array is not None:
            return [self.value(types[0], array, undefined)]
        if name == "bitcast":
            return [self.from_bits(types[0], as_bits(operands[0]), undefined)]
        try:
            results = floats.by_intervals(op, name, [(each.type, as_bits(each)) for each in operands], types)
        except Unmodelled as refusal:
            return self.without_meaning(refusal, types)
        self.charge(_INTERVAL * results[0].size)
        return [
            self.from_bits(type_, bits if operands else bits.reshape(1, *[1] * len(type_.shape)), undefined)
            for type_, bits in zip(types, results, strict=True)
        ]

    def reshape(self, x: Value, shape: tuple[int, ...]) -> Value:
        keeps_axes = [each for each in x.type.shape if each > 1] == [each for each in shape if each > 1]

        def move(array: Array) -> Array:
            if is_per_program(array):
                return array.reshape(len(array), *[1] * len(shape))
            if keeps_axes:
                lengths = (length for length, full in zip(array.shape[1:], x.type.shape, strict=True) if full > 1)
                return array.reshape(len(array), *[next(lengths) if each > 1 else 1 for each in shape])
            self.afford((len(array), *shape))
            return np.broadcast_to(array, (len(array), *x.type.shape)).reshape(len(array), *shape)

        return _moved(x, shape, move)

    def broadcast(self, x: Value, shape: tuple[int, ...]) -> Value:
        return Value(Type(x.type.element, shape), x.data, x.undefined)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        shape = tuple(x.type.shape[axis] for axis in order)
        return _moved(x, shape, lambda array: array.transpose(0, *(axis + 1 for axis in order)))

    def gather(self, x: Value, at: Value, axis: int) -> Value:
        indices = dense(at)

        def move(array: Array) -> Array:
            self.afford((max(len(array), len(indices)), *at.type.shape))
            return np.take_along_axis(array, indices % array.shape[axis + 1], axis + 1)

        # Two terms that differ only along the axis would no longer differ in shape, so they are added first.
        return _moved(self.value(x.type, dense(x), x.undefined), at.type.shape, move)

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        programs = max(len(dense(each)) for each in operands)
        for each in operands:
            self.afford((programs, *each.type.shape))
        match op.name:
            case "tt.dot":
                arrays = [self._dot(*operands)]
            case "tt.histogram":
                arrays = [_histogram(operands, programs, types[0].lanes)]
            case "tt.reduce" | "tt.scan":
                return self._along_axis(op, operands, types, combine, programs)
            case _:
                return self.without_meaning(Unmodelled(op.line, op.name), types)
        undefined = _any_undefined(self, operands, len(types[0].shape))
        return [self.value(type_, array, undefined) for type_, array in zip(types, arrays, strict=True)]

    def _dot(self, a: Value, b: Value, c: Value) -> Array:
        left, right = filled(a), filled(b)
        self.charge(max(len(left), len(right)) * c.type.lanes * a.type.shape[-1] // PRODUCTS_PER_UNIT)
        if c.type.kind == "float":
            return floats.rounded(_for_blas(left) @ _for_blas(right) + c.data, c.type.element)
        exact = np.float64 if a.type.bits <= 16 else np.int64
        product = (left.astype(exact) @ right.astype(exact)).astype(np.int64)
        return BITS.resize(product + dense(c), c.type.bits, True)

    def _along_axis(
        self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine, programs: int
    ) -> list[Value]:
        """A reduction folds one half onto the other. A scan doubles the distance that it looks back."""
        axis = op.attrs["axis"] + 1
        direction = -1 if op.attrs.get("reverse") else 1
        rows = [np.moveaxis(filled(each, programs), axis, 1)[:, ::direction] for each in operands]
        undefined = [_any_undefined(self, operands, len(types[0].shape))]

        def joined(first: slice, second: slice) -> list[Array]:
            shape = rows[0][:, first].shape
            left, right = (
                [self.value(Type(x.type.element), row[:, part].ravel()) for x, row in zip(operands, rows, strict=True)]
                for part in (first, second)
            )
            results = self.combined(combine, left, right, programs)
            if any(each.undefined is not None for each in results):
                undefined.append(Flags.uniform(self, True, 1 + len(types[0].shape)))
            return [np.broadcast_to(dense(each), math.prod(shape)).reshape(shape) for each in results]

        length = rows[0].shape[1]
        if length & length - 1:
            return self.without_meaning(Unmodelled(op.line, f"{op.name} over {length} lanes"), types)
        for step in (1 << power for power in range(length.bit_length() - 1)):
            if op.name == "tt.reduce":
                half = rows[0].shape[1] // 2
                rows = joined(slice(None, half), slice(half, None))
            else:
                later = joined(slice(None, -step), slice(step, None))
                rows = [np.concatenate([row[:, :step], rest], 1) for row, rest in zip(rows, later, strict=True)]
        arrays = [row[:, 0] if op.name == "tt.reduce" else np.moveaxis(row[:, ::direction], 1, axis) for row in rows]
        return [self.value(type_, array, either(*undefined)) for type_, array in zip(types, arrays, strict=True)]


def _number(type_: Type, value: int | float | str) -> Array:
    if type_.kind == "float" and not isinstance(value, str):
        return floats.rounded(np.array([float(value)]), type_.element)
    whole = int(value, 16) if isinstance(value, str) else int(value)
    bits = BITS.resize(np.array([whole % (1 << 64)], np.uint64), type_.bits, False)
    return floats.decoded(bits, type_.element) if type_.kind == "float" else bits


def _computed(op: Op, name: str, operands: Sequence[Value], arrays: list[Array], type_: Type) -> Array | None:
    """The result of a common operation on floats."""
    match name:
        case "cmpf":
            return floats.compared(op.words[0], *arrays)
        case "extf" if operands[0].type.bits < type_.bits < 64:
            return arrays[0]
        case "extf" | "truncf" | "fp_to_fp":
            return floats.rounded(arrays[0], type_.element, towards_zero=op.attrs.get("rounding") == "rtz")
        case "sitofp" | "uitofp":
            whole = BITS.resize(arrays[0], 64, name == "sitofp")
            return floats.rounded((whole if name == "sitofp" else whole.view(np.uint64)).astype(float), type_.element)
        case "fptosi" | "fptoui":
            return BITS.resize(arrays[0].astype(np.int64 if name == "fptosi" else np.uint64), type_.bits, False)
    function = floats.quick(op, name, type_)
    if function is None or any(each.type != type_ for each in operands):
        return None
    return floats.rounded(function(*arrays), type_.element)


def _for_blas(tiles: Array) -> Array:
    return np.ascontiguousarray(tiles) if 0 in tiles.strides[1:] else tiles


def _histogram(operands: Sequence[Value], programs: int, bins: int) -> Array:
    x, *masks = (filled(each, programs).reshape(programs, -1) for each in operands)
    counted = np.all([(x >= 0) & (x < bins), *masks], axis=0)
    places = x + bins * np.arange(programs)[:, None]
    return np.bincount(places[counted], minlength=programs * bins).astype(np.int32).reshape(programs, bins)


def _any_undefined(host: Any, operands: Sequence[Value], rank: int) -> Flags | None:
    """All the lanes of each program that has an undefined one."""
    programs = either(*(each.undefined.programs() for each in operands if each.undefined is not None))
    return None if programs is None else Flags.of(host, programs.reshape(-1, *[1] * rank))
