"""Generators for operators that keep, drop or add elements by their position."""

import math
from collections.abc import Iterator

import numpy as np

from ..integers import boundary
from .draft import Draft, Operands, drafts


def position(g: Draft, extent: int, dtype: str = "int64") -> int:
    """In the axis, just outside it, or at an end of the type."""
    info, style = np.iinfo(dtype), g.integer(0, 5)
    if style == 5:
        return boundary(g.choose, info.min, info.max)
    if style == 4:
        return g.pick((info.max, info.min))
    return g.integer(0, extent + 1) if style < 2 else -g.integer(1, extent + 2)


def step(g: Draft, dtype: str = "int64") -> int:
    info = np.iinfo(dtype)
    return (boundary(g.choose, info.min, info.max) or 1) if g.one_in(6) else g.pick((1, 1, -1, -1, 2, -2, 3))


@drafts("Slice")
def slice_(g: Draft) -> Iterator[Operands]:
    dtype, index, rank = g.dtype(), g.pick(("int64", "int64", "int32")), g.rank(1)
    written, chosen = (None, list(range(rank))) if g.one_in(3) else g.axes(rank, least=1)
    index = "int64" if any(abs(axis) >= 2**31 for axis in written or ()) else index
    stepped = not g.one_in(4)
    for _ in g.sweep():
        shape = g.shape(rank)
        lists = {name: [position(g, shape[axis], index) for axis in chosen] for name in ("starts", "ends")}
        if stepped:
            lists["steps"] = [0 if g.breaks(8) else step(g, index) for _ in chosen]
        if written is not None:
            lists["axes"] = written
        if g.breaks(6):
            name = g.pick(list(lists))
            lists[name] = g.miscounted(lists[name], 1)
        yield g.call(g.data(shape, dtype), **{name: np.array(each, index) for name, each in lists.items()})


@drafts("Pad")
def pad(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), 0 if g.one_in(20) else g.rank(1)
    mode = "mirror" if g.breaks(25) else g.pick((None, None, "reflect", "edge", *["wrap"] * (g.opset >= 19)))
    written, chosen = g.axes(rank, least=1) if g.has("axes") and g.one_in(3) else (None, list(range(rank)))
    valued = mode is None and not g.one_in(3)
    for _ in g.sweep():
        shape, crops = g.shape(rank), g.one_in(2)

        def amount(extent: int, crops: bool = crops) -> int:
            near = (0, 0, 1, 1, 2, extent - 1, extent, extent + 1, 2 * extent)
            return g.pick((*near, -1, -1, -1, 1 - extent, -extent, -extent, -extent - 1) if crops else near)

        pads = [amount(shape[axis]) for axis in chosen * 2]
        if pads and g.breaks(6):
            axis, size = g.integer(0, len(chosen) - 1), g.huge(math.prod(shape))
            pads[axis], pads[axis + len(chosen)] = g.shuffled(
                g.pick(((size, 0), (size, -size), (size, size), (-size, 0), (-size, -size)))
            )
        value = g.scalar(g.pick((7, 1, 0)), "U1" if dtype == "string" else dtype) if valued else None
        pads = g.miscounted(pads, 0) if g.breaks(12) else pads
        yield g.call(g.data(shape, dtype), pads=pads, constant_value=value, axes=written, mode=mode)


@drafts("Trilu")
def trilu(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.integer(0, 1) if g.breaks(8) else g.rank(2)
    upper, shifted = g.pick((None, 0)), not g.one_in(4)
    for _ in g.sweep():
        shape = g.shape(rank)
        k = g.scalar(position(g, max(shape, default=0)), "int64") if shifted else None
        yield g.call(g.data(shape, dtype), k=k, upper=upper)


@drafts("Compress")
def compress(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank(1)
    written, axis = (None, None) if g.one_in(3) else g.axis(rank)
    for _ in g.sweep():
        shape = g.shape(rank)
        length = math.prod(shape) if axis is None else shape[axis]
        yield g.call(g.data(shape, dtype), g.data([g.other(length) if g.one_in(2) else length], "bool"), axis=written)
