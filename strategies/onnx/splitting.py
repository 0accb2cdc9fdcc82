"""Generators for Split and SplitToSequence."""

from collections.abc import Iterator

import numpy as np

from ...oracles.checked import INT32, INT64
from ..integers import boundary
from ..splits import sizes_of_kind
from .draft import Draft, Operands, drafts


def _sizes(g: Draft, extent: int, count: int, dtype: str = "int64") -> list[int]:
    # The kinds that get past a check of the total have double weight.
    kinds = ("short", "long", "wrong-count", *("cancelling", "wrapping") * 2) if g.breaks(2) else ("valid", "zeros")
    return sizes_of_kind(g.choose, g.pick(kinds), extent, count, INT64 if dtype == "int64" else INT32)


@drafts("Split")
def split(g: Draft) -> Iterator[Operands]:
    explicit = not g.one_in(4)
    dtype, rank, count = g.dtype(), g.rank(1), g.pick((1, 2, 2, 3, 3, 3, 4, 5))
    written, axis = g.axis(rank)
    num_outputs = None
    if g.has("num_outputs"):
        if explicit:
            num_outputs = count if g.breaks(8) else None
        else:
            num_outputs = g.beyond(count, count) if g.breaks(2) else count
    for _ in g.sweep():
        shape = list(g.shape(rank))
        if not explicit and not g.breaks(2):
            shape[axis] *= count
        sizes = _sizes(g, shape[axis], count) if explicit else None
        yield g.call(g.data(shape, dtype), outputs=count, split=sizes, axis=written or None, num_outputs=num_outputs)


@drafts("SplitToSequence")
def split_to_sequence(g: Draft) -> Iterator[Operands]:
    form = g.pick(("list", "list", "list", "scalar", "omitted"))
    dtype, index, rank = g.dtype(), g.pick(("int64", "int64", "int32")), g.rank(1)
    written, axis = g.axis(rank)
    keepdims = g.pick((None, None, 0, 1))
    for _ in g.sweep():
        shape = g.shape(rank)
        sizes = None
        if form == "list":
            sizes = np.array(_sizes(g, shape[axis], g.integer(1, 4), index), index)
        elif form == "scalar":
            info = np.iinfo(index)
            if g.breaks(2):
                chunk = boundary(g.choose, info.min, 0) if g.one_in(2) else 0
            else:
                chunk = boundary(g.choose, 1, info.max) if g.one_in(3) else g.integer(1, shape[axis] + 1)
            sizes = np.array(chunk, index)
        yield g.call(g.data(shape, dtype), split=sizes, axis=written or None, keepdims=keepdims)
