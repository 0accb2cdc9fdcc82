"""IREE's LinalgExt dialect."""

import numpy as np

from ..case import Array
from ..operator import Call
from .registry import exactly, expect, operator, peak


@operator("sort")
def sort(c: Call, x: Array, axis: int, descending: int) -> Array:
    expect(c, 0 <= axis < x.ndim, "an axis")
    ascending = np.sort(x, axis)
    return np.flip(ascending, axis) if descending else ascending


@operator("topk")
def topk(c: Call, x: Array, axis: int, k: int) -> Array:
    """Only the values: the positions of equal ones are open."""
    expect(c, 0 <= axis < x.ndim and 0 < k <= x.shape[axis], "an axis of at least k elements")
    return sort(c, x, axis, descending=1).take(range(k), axis)


@operator("scan")
def scan(c: Call, x: Array, axis: int, inclusive: int) -> Array:
    """Running sums from zero."""
    expect(c, 0 <= axis < x.ndim and x.shape[axis], "an axis that is not empty")

    def sums(values: Array) -> Array:
        return values.cumsum(axis) - (0 if inclusive else values)

    return exactly(c, sums, x, dtype=x.dtype, bound=peak(x) * x.shape[axis])


@operator("scatter")
def scatter(c: Call, x: Array, rows: Array, updates: Array, accumulate: int) -> Array:
    """`rows` has shape [N, 1]. They must be distinct, unless the updates are added."""
    expect(c, x.ndim and x.dtype == updates.dtype and rows.dtype == np.int32 and rows.shape[1:] == (1,), "other types")
    expect(c, updates.shape == (len(rows), *x.shape[1:]), "an update for each row")
    expect(c, ((rows >= 0) & (rows < len(x))).all(), "rows that exist")
    if not accumulate:
        expect(c, len(np.unique(rows)) == len(rows), "distinct rows")
        result = x.copy()
        result[rows[:, 0]] = updates
        return result

    def added(values: Array, terms: Array) -> Array:
        np.add.at(values, rows[:, 0], terms)
        return values

    return exactly(c, added, x, updates, dtype=x.dtype, bound=peak(x) + peak(updates) * len(rows))
