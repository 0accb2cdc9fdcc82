"""Generators for the Gather and Scatter families."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...oracles.tensor.case import Array
from .draft import Draft, Operands, drafts


def _indices(g: Draft, shape: Sequence[int], extent: int, dtype: str = "int64") -> Array:
    """Within an axis of `extent`, unless one of them breaks that rule."""
    indices = g.numbers(shape, range(-extent if g.one_in(2) else 0, extent) or range(1), dtype)
    if indices.size and g.breaks(3):
        info = np.iinfo(dtype)
        indices.flat[g.pick((0, -1))] = g.beyond(-extent, extent - 1, info.min, info.max)
    return indices


def _distinct(g: Draft, shape: Sequence[int], axis: int, extent: int, dtype: str) -> Array:
    """Indices that differ along `axis`, as far as `extent` allows."""
    first = _indices(g, [1 if each == axis else n for each, n in enumerate(shape)], extent, dtype)
    steps = np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
    valid = (first >= -extent) & (first < extent)
    return np.where(valid, (first + steps) % max(extent, 1) - extent * (first < 0), first).astype(dtype)


def _reduction(g: Draft) -> str | None:
    if not g.has("reduction"):
        return None
    return "sum" if g.breaks(20) else g.pick((None, "add", "mul", *("max", "min") * (g.opset >= 18)))


@drafts("Gather")
def gather(g: Draft) -> Iterator[Operands]:
    dtype, index, rank, index_rank = g.dtype(), g.dtype(1), g.rank(1), g.rank(0, 2)
    written, axis = g.axis(rank)
    for _ in g.sweep():
        shape = g.shape(rank)
        yield g.call(g.data(shape, dtype), _indices(g, g.shape(index_rank), shape[axis], index), axis=written or None)


@drafts("GatherElements ScatterElements")
def elements(g: Draft) -> Iterator[Operands]:
    dtype, index, rank, reduction = g.dtype(), g.dtype(1), g.rank(1), _reduction(g)
    written, axis = g.axis(rank)
    scatters = g.op == "ScatterElements"
    for _ in g.sweep():
        shape = g.shape(rank)
        part = [extent if not g.one_in(3) else g.integer(0, extent) for extent in shape]
        part[axis] = part[axis] if scatters and not reduction else g.extent()
        part = g.bent(part) if g.breaks(4) else part
        if scatters and not reduction and len(part) == rank:
            indices = _distinct(g, part, axis, shape[axis], index)
        else:
            indices = _indices(g, part, shape[axis], index)
        updates = g.data(g.bent(part) if g.breaks(6) else part, dtype) if scatters else None
        yield g.call(g.data(shape, dtype), indices, updates, axis=written or None, reduction=reduction)


def _tuples(g: Draft, outer: Sequence[int], extents: Sequence[int], *, distinct: bool = False) -> Array:
    """Index tuples into `extents`, along the last axis."""
    if not extents:
        return np.zeros((*outer, 0), np.int64)
    columns = [_indices(g, outer, extent) for extent in extents]
    if distinct:
        axis = int(np.argmax(extents))
        columns[axis] = _distinct(g, [math.prod(outer)], 0, extents[axis], "int64").reshape(outer)
    return np.stack(columns, -1)


def _tuple_extents(g: Draft, shape: Sequence[int], length: int) -> list[int]:
    return g.pick(([*shape, 1], [])) if g.breaks(10) else list(shape[:length])


@drafts("GatherND")
def gather_nd(g: Draft) -> Iterator[Operands]:
    dtype, rank, extra = g.dtype(), g.rank(1), g.rank(0, 2)
    batch = g.integer(0, rank - 1) if g.has("batch_dims") else 0
    length = g.integer(1, rank - batch)
    written = g.beyond(0, min(rank, batch + extra + 1) - 1) if g.has("batch_dims") and g.breaks(8) else batch
    for _ in g.sweep():
        shape = g.shape(rank)
        outer = g.bent(shape[:batch], rank=False) if batch and g.breaks(3) else shape[:batch]
        indices = _tuples(g, [*outer, *g.shape(extra)], _tuple_extents(g, shape[batch:], length))
        if g.breaks(20):
            shape, indices = g.pick((((), indices), (shape, np.array(0))))
        yield g.call(g.data(shape, dtype), indices, batch_dims=written or None)


@drafts("ScatterND")
def scatter_nd(g: Draft) -> Iterator[Operands]:
    dtype, rank, extra, reduction = g.dtype(), g.rank(1), g.rank(0, 2), _reduction(g)
    length = g.integer(1, rank)
    for _ in g.sweep():
        shape, outer = g.shape(rank), [min(extent, 3) for extent in g.shape(extra)]
        indices = _tuples(g, outer, _tuple_extents(g, shape, length), distinct=not reduction)
        updates = [*outer, *shape[indices.shape[-1] :]]
        if g.breaks(20):
            shape, indices = g.pick((((), indices), (shape, np.array(0))))
        yield g.call(
            g.data(shape, dtype),
            indices,
            g.data(g.bent(updates) if g.breaks(5) else updates, dtype),
            reduction=reduction,
        )
