"""The operations of a concrete run that combine lanes: reductions, scans, matrix products and histograms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import intervals, sums
from .domain import Combine, Value, either
from .formats import Array
from .lanes import BITS, blurred, float_value, format_of, if_any, interval_of, joined, moved
from .syntax import Op, Type, Unmodelled


class Step(NamedTuple):
    """A float operation that a combining region has done."""

    name: str
    operands: Sequence[Value]
    result: Value


def _part(rows: Sequence[Value], part: slice) -> list[Value]:
    return [moved(x, lambda lanes: lanes[part]) for x in rows]


def _histogram(type_: Type, x: Value, mask: Value | None = None) -> Value:
    """A number that has no bin is not counted. Triton's manual does not say so, but its tests require it."""
    counted = np.ravel(x.data) if mask is None else x.data[mask.data]
    unsure = False
    if x.undefined is not None:
        unsure = np.any(x.undefined if mask is None else x.undefined & mask.data)
    if mask is not None and mask.undefined is not None:
        unsure = unsure or np.any(mask.undefined)
    counted = counted.astype(np.int64)
    counts = np.bincount(counted[(counted >= 0) & (counted < type_.lanes)], minlength=type_.lanes)
    return Value(type_, counts.astype(np.int32), np.ones(type_.shape, bool) if unsure else None)


def _integer_dot(a: Value, b: Value, c: Value) -> Value:
    """A sum that does not fit is left undefined, since it may wrap or saturate."""
    exact = np.float64 if a.type.bits <= 16 else np.int64  # NumPy multiplies matrices of floats far faster.
    total = (a.data.astype(exact) @ b.data.astype(exact)).astype(np.int64) + c.data
    result = BITS.resize(total, c.type.bits, True)
    rows = None if a.undefined is None else a.undefined.any(-1, keepdims=True)
    columns = None if b.undefined is None else b.undefined.any(-2, keepdims=True)
    return Value(c.type, result, if_any(either(result != total, c.undefined, rows, columns)))


def _float_dot(op: Op, a: Value, b: Value, c: Value) -> Value:
    precision = op.attrs.get("inputPrecision", "ieee") if a.type.element == "f32" else "ieee"
    if precision not in sums.PRECISIONS:
        raise Unmodelled(op.line, f"tt.dot with the precision {precision}")
    formats = format_of(op, a.type), format_of(op, c.type)
    result = sums.dot(interval_of(a), interval_of(b), interval_of(c), *formats, sums.PRECISIONS[precision])
    return float_value(c.type, result, terms=a.type.shape[-1])


class Collectives:
    """A plain float sum, product or extreme has a bound for every order.

    Any other combining region is run along one tree. Triton requires it to be associative, so other trees differ only
    by rounding. Each addition or multiplication in it has the error of one that moves among the lanes that remain.
    """

    tf32_sums = False
    """Whether the compiler may have made a TF32 matrix product of a sum of products."""

    _terms = 1  # how many lanes are still to be combined
    _tile: tuple[int, ...] = ()  # A combining region is written for scalars, and run on tiles of this shape.
    _steps: list[Step] | None = None  # They are recorded while a region is probed.

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        if op.name == "tt.dot":
            return [_float_dot(op, *operands) if types[0].kind == "float" else _integer_dot(*operands)]
        if op.name == "tt.histogram":
            return [_histogram(types[0], *operands)]
        if self._tile:
            raise Unmodelled(op.line, f"{op.name} inside a combining region")
        axis = op.attrs["axis"]
        order = slice(None, None, -1 if op.attrs.get("reverse") is True else 1)
        rows = [moved(x, lambda lanes: np.moveaxis(lanes, axis, 0)[order]) for x in operands]
        if op.name == "tt.reduce":
            return self._reduced(op, rows, combine)
        return [moved(x, lambda lanes: np.moveaxis(lanes[order], 0, axis)) for x in self._scanned(op, rows, combine)]

    def _combined(self, combine: Combine, left: list[Value], right: list[Value], terms: int) -> list[Value]:
        shape = left[0].type.shape
        self._tile = shape
        self._terms = terms
        try:
            results = combine(*([x._replace(type=Type(x.type.element)) for x in side] for side in (left, right)))
        finally:
            self._tile = ()
            self._terms = 1
        if self._steps is not None:
            return results
        return [moved(x, lambda lanes: np.broadcast_to(lanes, shape)) for x in results]

    def _plain_operation(self, rows: list[Value], combine: Combine) -> str | None:
        """The name of the sum, product or extreme of its two float arguments, if that is all that a region does.

        The region is run on one pair to find out, since the front end's is a call of a function.
        """
        if len(rows) > 1 or rows[0].type.kind != "float" or rows[0].type.shape[0] == 1:
            return None
        (left,), (right,) = _part(rows, slice(0, 1)), _part(rows, slice(1, 2))
        steps = self._steps = []
        try:
            (result,) = self._combined(combine, [left], [right], 1)
        finally:
            self._steps = None
        if len(steps) != 1 or steps[0].result.data is not result.data:
            return None
        name, operands, _ = steps[0]
        on_both = {id(x.data) for x in operands} == {id(left.data), id(right.data)}
        return name if on_both and (name in ("addf", "mulf") or name in intervals.EXTREMES) else None

    def _folded(self, op: Op, name: str, x: Value, fold: sums.Fold) -> Value:
        to = format_of(op, x.type)
        if name == "addf":
            result = sums.total(interval_of(x), fold, to, truncated=self.tf32_sums)
        elif name == "mulf":
            result = sums.product(interval_of(x), fold, to)
        else:
            result = sums.extreme(name, interval_of(x), fold, to)
        terms = x.type.shape[0] if name == "addf" and op.name == "tt.reduce" else 1
        return float_value(Type(x.type.element, np.shape(result[0])), result, terms)

    def _reduced(self, op: Op, rows: list[Value], combine: Combine) -> list[Value]:
        if name := self._plain_operation(rows, combine):
            return [self._folded(op, name, rows[0], _reduction)]
        length = rows[0].type.shape[0]
        while (remaining := rows[0].type.shape[0]) > 1:
            left = _part(rows, slice(0, remaining - 1, 2))
            right = _part(rows, slice(1, None, 2))
            one_way = self._combined(combine, left, right, remaining)
            other_way = self._combined(combine, right, left, remaining)  # Which comes first is the compiler's choice.
            pairs = list(map(blurred, one_way, other_way))
            if remaining % 2:
                pairs = list(map(joined, zip(pairs, _part(rows, slice(-1, None)), strict=True)))
            rows = pairs
        return [moved(x, lambda lanes: np.asarray(lanes[0]))._replace(terms=length) for x in rows]

    def _scanned(self, op: Op, rows: list[Value], combine: Combine) -> list[Value]:
        if name := self._plain_operation(rows, combine):
            return [self._folded(op, name, rows[0], _scan)]
        length = rows[0].type.shape[0]
        step = 1
        while step < length:
            earlier = _part(rows, slice(None, -step))
            later = _part(rows, slice(step, None))
            combined = self._combined(combine, earlier, later, -(-length // step))
            rows = list(map(joined, zip(_part(rows, slice(step)), combined, strict=True)))
            step *= 2
        return rows


def _reduction(operation: np.ufunc, lanes: Array) -> Array:
    return operation.reduce(lanes)


def _scan(operation: np.ufunc, lanes: Array) -> Array:
    return operation.accumulate(lanes)
