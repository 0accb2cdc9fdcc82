"""Reductions, scans and selections along axes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .registry import NAN, VALUES, operator

Result = Array | Inexact


def _total(rows: Array) -> Array:
    return np.asarray(rows.sum(-1), rows.dtype)


def _sum(rows: Array) -> Result:
    return numeric.sum_of_products(_total, rows, terms=rows.shape[-1])


def _l1(rows: Array) -> Result:
    return numeric.sum_of_products(lambda each: _total(abs(each)), rows, terms=rows.shape[-1])


def _sum_square(rows: Array) -> Result:
    return numeric.sum_of_products(lambda each: _total(each * each), rows, terms=rows.shape[-1], degree=2)


def _prod(rows: Array) -> Result:
    values, count = numeric.wide(rows), rows.shape[-1]
    product, peak = values.prod(-1), np.maximum(abs(values), 1).prod(-1)  # No partial product is above `peak`.
    if rows.dtype.kind != "f":
        return numeric.integers(product, rows.dtype, magnitude=peak)
    least = np.where(values == 0, 1, np.minimum(abs(values), 1)).prod(-1)
    result = numeric.floats(product, abs(product), rows.dtype, steps=count, unit=numeric.quantum(rows) ** count)
    return numeric.opened(result, (peak > np.finfo(rows.dtype).max) | (least < np.finfo(rows.dtype).tiny))


def _then(inner: Callable[[Array], Result], outer: Callable[[Array], Array]) -> Callable[[Array], Result]:
    """An increasing function of a sum, whose bound follows from the sum's."""

    def reduce(rows: Array) -> Result:
        total = inner(rows)
        middle, slack = (total.array, total.slack) if isinstance(total, Inexact) else (total, 0.0)
        low, value, high = (outer(middle.astype(np.float64) + offset) for offset in (-slack, 0, slack))
        return _bounded(value, np.where(slack == 0, 0, np.maximum(value - low, high - value)), rows.dtype)

    return reduce


def _bounded(value: Array, error: Array, dtype: numeric.Dtype) -> Result:
    """`value` within `error`, plus what a library function adds. An integer may be rounded either way."""
    value = np.asarray(value)
    if dtype.kind == "f":
        error = error + np.where(np.isfinite(value), (abs(value) + 1) * 8 * float(np.finfo(dtype).eps), 0)
        error = np.where(np.isnan(value), np.inf, error)
        return numeric.within(value.astype(dtype), np.nan_to_num(error, nan=np.inf, posinf=np.inf))
    known = np.isfinite(value) & np.isfinite(error) & (abs(value) < 2**53)
    return numeric.opened(numeric.within(np.where(known, value, 0).astype(dtype), 1.0), ~known)


def _mean(rows: Array) -> Result:
    count = rows.shape[-1]
    if count == 0:
        return numeric.opened(np.zeros(rows.shape[:-1], rows.dtype))
    values = numeric.wide(rows)
    total, magnitude = _total(values), _total(abs(values))
    if rows.dtype.kind != "f":  # The spec does not say how the quotient is rounded.
        return numeric.integers(total // count, rows.dtype, magnitude=magnitude, slack=int(count > 1))
    unit = numeric.quantum(rows) / count if count.bit_count() == 1 else 0.0
    mean = numeric.floats(total / count, magnitude / count, rows.dtype, steps=count + 2, unit=unit)
    return numeric.opened(mean, magnitude > np.finfo(rows.dtype).max)


def _log_sum_exp(rows: Array) -> Result:
    values = rows.astype(np.float64)
    value = np.logaddexp.reduce(values, -1)
    if rows.dtype.kind != "f":  # Each step may be rounded to an integer, in a way that the spec does not give.
        return numeric.opened(np.zeros(value.shape, rows.dtype))
    peak, info = abs(values).max(-1, initial=0), np.finfo(rows.dtype)
    error = np.where(np.isfinite(value), (rows.shape[-1] + 8 * peak + 8) * float(info.eps), 0)
    return numeric.opened(_bounded(value, error, rows.dtype), peak + rows.shape[-1] > -math.log(info.tiny))


_REDUCERS: dict[str, Callable[[Array], Result]] = {
    "ReduceSum": _sum,
    "ReduceProd": _prod,
    "ReduceMean": _mean,
    "ReduceMax": lambda rows: rows.max(-1, initial=numeric.lowest(rows.dtype)),
    "ReduceMin": lambda rows: rows.min(-1, initial=numeric.highest(rows.dtype)),
    "ReduceL1": _l1,
    "ReduceSumSquare": _sum_square,
    "ReduceL2": _then(_sum_square, lambda total: np.sqrt(total.clip(0))),
    "ReduceLogSum": _then(_sum, np.log),
    "ReduceLogSumExp": _log_sum_exp,
}


@operator(" ".join(_REDUCERS), rules="axis-out-of-range", classes=f"empty scalar negative-axis no-op {VALUES}")
def reduce(
    c: Call, x: Array, axes: Array | Sequence[int] | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Result:
    chosen = [] if axes is None else c.axes(axes, x.ndim)
    c.note("no-op", not chosen and noop_with_empty_axes)
    c.note_values(x)
    chosen = chosen or ([] if noop_with_empty_axes else list(range(x.ndim)))
    count = math.prod(x.shape[axis] for axis in chosen)
    c.unspecified(c.opset < 13 and (count == 0 or x.ndim == 0), "opset 11 says nothing of scalars and empty sets")
    c.unspecified(c.operator.name in ("ReduceMax", "ReduceMin") and numeric.has_nan(x), NAN)
    roots = c.operator.name in ("ReduceLogSum", "ReduceLogSumExp", "ReduceL2")
    c.may_refuse(roots and x.dtype.kind != "f", "the spec defines it through operators that take no integers")
    shape = [1 if axis in chosen else extent for axis, extent in enumerate(x.shape) if keepdims or axis not in chosen]
    rows = np.moveaxis(x, chosen, range(x.ndim - len(chosen), x.ndim)).reshape(*shape, count)
    return _REDUCERS[c.operator.name](rows)


@operator("ArgMax ArgMin", rules="axis-out-of-range", classes=f"empty negative-axis last-index {VALUES}")
def arg_extreme(c: Call, x: Array, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Array:
    axis = c.axis(axis, x.ndim)
    c.unspecified(x.shape[axis] == 0, "an empty axis has no extreme")
    c.unspecified(numeric.has_nan(x), NAN)
    c.note_values(x)
    c.note("last-index", select_last_index)
    find = np.argmax if c.operator.name == "ArgMax" else np.argmin
    found = find(np.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims))
    return np.asarray(x.shape[axis] - 1 - found if select_last_index else found, np.int64)


@operator("CumSum", rules="not-a-scalar axis-out-of-range", classes=f"empty negative-axis exclusive reverse {VALUES}")
def cumsum(c: Call, x: Array, axis: Array, exclusive: int = 0, reverse: int = 0) -> Result:
    along = c.axis(c.scalar(axis), x.ndim)
    c.note("exclusive", exclusive)
    c.note("reverse", reverse)
    c.note_values(x)

    def scan(values: Array) -> Array:
        values = np.moveaxis(values, along, 0)[:: -1 if reverse else 1]
        if exclusive:
            values = np.concatenate([np.zeros_like(values[:1]), values[:-1]])
        return np.moveaxis(values.cumsum(0)[:: -1 if reverse else 1], 0, along)

    return numeric.sum_of_products(scan, x, terms=x.shape[along])


@operator(
    "TopK",
    rules="axis-out-of-range not-a-scalar negative-k k-exceeds-axis",
    classes=f"empty negative-axis unsorted ties {VALUES}",
)
def top_k(c: Call, x: Array, k: Array, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Result, Result]:
    along = x.ndim - 1 if axis == -1 and x.ndim else c.axis(axis, x.ndim)
    c.require(k.size == 1, "not-a-scalar")
    count = k.item()
    c.require(count >= 0, "negative-k")
    c.require(count <= x.shape[along], "k-exceeds-axis")
    c.may_refuse(count == 0 or k.ndim != 1, "K is to be a 1-D tensor of one positive value")
    c.unspecified(numeric.has_nan(x), NAN)
    c.note_values(x)
    order = np.argsort((-x if x.dtype.kind == "f" else ~x) if largest else x, along, kind="stable")
    c.note("ties", (np.diff(np.take_along_axis(x, order, along), axis=along) == 0).any())
    order = order.take(np.arange(count), along).astype(np.int64)
    c.note("unsorted", not sorted)
    anyhow = not sorted and count > 1
    return numeric.opened(np.take_along_axis(x, order, along), anyhow), numeric.opened(order, anyhow)
