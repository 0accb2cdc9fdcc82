"""Operators that take their positions from data."""

import numpy as np

from ..case import Array
from ..operator import Call
from .registry import along, operator

_RULES, _CLASSES = "axis-out-of-range index-out-of-range shape-mismatch", "empty negative-axis negative-index"


def _positions(c: Call, index: Array, extent: int, *, wraps: bool, idle: bool) -> Array:
    """`idle`: no element is moved, so no index need be looked at."""
    c.unspecified(index.dtype != np.int64, "only some releases take other indices")
    inside = (index >= -extent * wraps) & (index < extent)
    c.unspecified(idle and not inside.all(), "an index that selects nothing")
    c.may_refuse(extent == 0, "an empty axis is indexed")
    c.require(inside.all(), "index-out-of-range")
    c.note("negative-index", (index < 0).any())
    return index % (extent or 1)


def _taken(c: Call, x: Array, index: Array, axis: int, *, wraps: bool) -> Array:
    idle = 0 in x.shape[:axis] + x.shape[axis + 1 :]
    return along(x, axis, _positions(c, index, x.shape[axis], wraps=wraps, idle=idle))


@operator("index_select", "{0}.index_select({dim}, {1})", _RULES, _CLASSES)
def index_select(c: Call, x: Array, index: Array, dim: int) -> Array:
    c.unspecified(index.ndim != 1, "the index should be a vector")
    return _taken(c, x, index, c.axis(dim, x.ndim), wraps=False)


@operator("index", "{0}[{1}]", _RULES, _CLASSES)
def index_(c: Call, x: Array, index: Array) -> Array:
    c.unspecified(index.ndim == 0, "a scalar is a plain position")
    return _taken(c, x, index, c.axis(0, x.ndim), wraps=True)


@operator("take", "{0}.take({1})", _RULES, _CLASSES)
def take(c: Call, x: Array, index: Array) -> Array:
    return _taken(c, x.reshape(-1), index, 0, wraps=True)


@operator("embedding", "torch.nn.functional.embedding({1}, {0})", _RULES, _CLASSES)
def embedding(c: Call, x: Array, index: Array) -> Array:
    c.unspecified(x.ndim != 2, "the weights should be a matrix")
    return _taken(c, x, index, 0, wraps=False)


def _places(c: Call, x: Array, index: Array, dim: int) -> tuple[Array, ...]:
    axis = c.axis(dim, x.ndim)
    c.unspecified(index.size == 0 or index.ndim == 0, "the shape of an empty or scalar index is not checked")
    c.require(
        index.ndim == x.ndim and all(n <= x.shape[at] or at == axis for at, n in enumerate(index.shape)),
        "shape-mismatch",
    )
    places: list[Array] = [*np.indices(index.shape, sparse=True)]
    places[axis] = _positions(c, index, x.shape[axis], wraps=False, idle=x.size == 0)
    return tuple(places)


@operator("gather", "{0}.gather({dim}, {1})", _RULES, _CLASSES)
def gather(c: Call, x: Array, index: Array, dim: int) -> Array:
    return x[_places(c, x, index, dim)]


@operator("scatter", "{0}.scatter({dim}, {1}, 7)", _RULES, _CLASSES)
def scatter(c: Call, x: Array, index: Array, dim: int) -> Array:
    (result := x.copy())[_places(c, x, index, dim)] = 7
    return result


@operator("scatter_add", "{0}.scatter_add({dim}, {1}, {0}.new_ones({1}.shape))", _RULES, _CLASSES)
def scatter_add(c: Call, x: Array, index: Array, dim: int) -> Array:
    np.add.at(result := x.copy(), _places(c, x, index, dim), 1)
    return result


@operator("index_fill", "{0}.index_fill({dim}, {1}, 7)", _RULES, _CLASSES)
def index_fill(c: Call, x: Array, index: Array, dim: int) -> Array:
    axis = c.axis(dim, x.ndim)
    c.unspecified(index.ndim != 1, "the index should be a vector")
    (result := x.copy())[
        (slice(None),) * axis + (_positions(c, index, x.shape[axis], wraps=True, idle=x.size == 0),)
    ] = 7
    return result
