"""The Gather and Scatter families."""

import math

import numpy as np

from .. import numeric
from ..case import Array
from ..operator import Call
from ..values import Inexact
from .registry import NAN, operator

_CLASSES = "empty negative-index"


def _indices(c: Call, indices: Array, extents: int | tuple[int, ...], touched: int) -> Array:
    """Indices made non-negative. `touched` is the number of elements that they move."""
    indices, limit = indices.astype(np.int64), np.array(extents, np.int64)
    inside = ((indices >= -limit) & (indices < limit)).all()
    c.unspecified(not inside and not touched, "an index that is never used need not be checked")
    c.require(inside, "index-out-of-range")
    c.note("negative-index", (indices < 0).any())
    c.note("empty", indices.size == 0)
    return np.where(indices < 0, indices + limit, indices)


@operator("Gather", rules="axis-out-of-range index-out-of-range", classes=f"{_CLASSES} negative-axis")
def gather(c: Call, x: Array, indices: Array, axis: int = 0) -> Array:
    axis = c.axis(axis, x.ndim)
    touched = indices.size * math.prod(x.shape[:axis] + x.shape[axis + 1 :])
    return x[(*(slice(None),) * axis, _indices(c, indices, x.shape[axis], touched), ...)]


_ELEMENT_RULES = "axis-out-of-range rank-mismatch indices-exceed-data index-out-of-range"


def _coordinates(c: Call, x: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    axis = c.axis(axis, x.ndim)
    c.require(indices.ndim == x.ndim, "rank-mismatch")
    exceeds = any(indices.shape[other] > x.shape[other] for other in range(x.ndim) if other != axis)
    c.unspecified(exceeds and not indices.size, "no element lies outside the data")
    c.require(not exceeds, "indices-exceed-data")
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[axis] = _indices(c, indices, x.shape[axis], indices.size)
    return tuple(coordinates)


@operator("GatherElements", rules=_ELEMENT_RULES, classes=f"{_CLASSES} negative-axis")
def gather_elements(c: Call, x: Array, indices: Array, axis: int = 0) -> Array:
    return x[_coordinates(c, x, indices, axis)]


@operator(
    "GatherND",
    rules="scalar-operand batch-dims-out-of-range batch-mismatch tuple-length index-out-of-range",
    classes=f"{_CLASSES} batched",
)
def gather_nd(c: Call, x: Array, indices: Array, batch_dims: int = 0) -> Array:
    c.require(x.ndim and indices.ndim, "scalar-operand")
    c.require(0 <= batch_dims < min(x.ndim, indices.ndim), "batch-dims-out-of-range")
    c.require(x.shape[:batch_dims] == indices.shape[:batch_dims], "batch-mismatch")
    end = batch_dims + indices.shape[-1]
    c.require(batch_dims < end <= x.ndim, "tuple-length")
    c.note("batched", batch_dims)
    tuples = _indices(c, indices, x.shape[batch_dims:end], indices.size * math.prod(x.shape[end:]))
    return x[(*np.indices(indices.shape[:-1])[:batch_dims], *np.moveaxis(tuples, -1, 0), ...)]


_REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _scatter(c: Call, x: Array, places: Array, updates: Array, reduction: str) -> Array | Inexact:
    """`places` are the flat positions in `x` that `updates` go to."""
    c.unspecified(reduction in ("max", "min") and c.opset < 18, "max and min came with opset 18")
    c.undecided(reduction == "mean" and c.opset >= 29, "no oracle for a scatter's mean")
    c.require(reduction == "none" or reduction in _REDUCTIONS, "unknown-reduction")
    places, updates = places.reshape(-1), updates.reshape(-1)
    most = int(np.bincount(places).max(initial=0))

    def combined(data: Array, changes: Array) -> Array:
        result = data.astype(np.result_type(data, changes)).reshape(-1)
        if reduction == "none":
            result[places] = changes
        else:
            _REDUCTIONS[reduction].at(result, places, changes)
        return result.reshape(x.shape)

    if reduction == "none":
        c.unspecified(most > 1, "two updates go to one element")
        return combined(x, updates)
    c.note("reduction")
    c.note("repeated-index", most > 1)
    c.unspecified(x.dtype.kind not in "iuf", "arithmetic on a type that has none")
    if reduction in ("max", "min"):
        c.unspecified(numeric.has_nan(x, updates), NAN)
        return combined(x, updates)
    return numeric.sum_of_products(combined, x, updates, terms=most, degree=most if reduction == "mul" else 1)


_SCATTER_CLASSES = f"{_CLASSES} reduction repeated-index"


@operator(
    "ScatterElements",
    rules=f"{_ELEMENT_RULES} updates-shape unknown-reduction",
    classes=f"{_SCATTER_CLASSES} negative-axis",
)
def scatter_elements(
    c: Call, x: Array, indices: Array, updates: Array, axis: int = 0, reduction: str = "none"
) -> Array | Inexact:
    c.require(updates.shape == indices.shape, "updates-shape")
    return _scatter(c, x, np.arange(x.size).reshape(x.shape)[_coordinates(c, x, indices, axis)], updates, reduction)


@operator(
    "ScatterND",
    rules="scalar-operand tuple-length updates-shape index-out-of-range unknown-reduction",
    classes=_SCATTER_CLASSES,
)
def scatter_nd(c: Call, x: Array, indices: Array, updates: Array, reduction: str = "none") -> Array | Inexact:
    c.require(x.ndim and indices.ndim, "scalar-operand")
    length = indices.shape[-1]
    c.require(length <= x.ndim, "tuple-length")
    c.require(updates.shape == indices.shape[:-1] + x.shape[length:], "updates-shape")
    c.unspecified(length == 0, "the index tuples are empty")
    tuples = _indices(c, indices, x.shape[:length], updates.size)
    places = np.arange(x.size).reshape(x.shape)[(*np.moveaxis(tuples, -1, 0), ...)]
    return _scatter(c, x, places, updates, reduction)
