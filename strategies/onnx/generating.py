"""Generators for operators whose result's size is one of their operands."""

import math
from collections.abc import Iterator

import numpy as np

from ...oracles.tensor.case import DTYPES
from ..integers import boundary
from ..shapes import wrapping_factors
from ..tensors import limits
from .draft import Draft, Operands, drafts


@drafts("ConstantOfShape")
def constant_of_shape(g: Draft) -> Iterator[Operands]:
    rank, value = g.rank(), None
    if not g.one_in(4):
        value = g.data([g.pick((2, 0)) if g.breaks(8) else 1], g.pick(DTYPES[:-1]), extreme=True)
    for _ in g.sweep():
        extents = list(g.shape(rank))
        if extents and g.breaks(2):
            match g.integer(0, 3):
                case 0:
                    extents[0] = g.negative()
                case 1:
                    extents = [-max(extent, 1) for extent in extents]
                case 2:
                    extents[0] = g.huge(math.prod(extents[1:]))
                case _:
                    extents[:2] = wrapping_factors(g.choose, g.integer(0, 4), g.pick((64, 32)))
        yield g.call(np.array(extents, np.int64), value=value)


@drafts("Range")
def range_(g: Draft) -> Iterator[Operands]:
    dtype = g.dtype()
    for _ in g.sweep():
        count, past = g.integer(-1, 5), g.integer(0, 1)
        if "float" in dtype:
            start, delta = g.integer(-4, 4) / 2, g.pick((1, -1, 0.5, 2, -0.25, 3, 0.1))
            limit = start + (count + past / 2) * delta
            if g.breaks(4):
                limit = g.pick((1, -1)) * g.pick((2.0**63, 2.0**64, 2.0**40, *limits(dtype)[-5:].tolist()))
        else:
            info = np.iinfo(dtype)
            start = boundary(g.choose, info.min, info.max) if g.one_in(2) else g.integer(-3, 3)
            delta = (boundary(g.choose, info.min, info.max) or 1) if g.one_in(4) else g.pick((1, -1, 2, -2, 3))
            limit = min(max(start + count * delta + past, info.min), info.max)
            if dtype == "int64" and g.breaks(6):
                start, limit, delta = g.pick((0, info.min, -1)), g.huge(8), g.pick((1, 2))
        delta = 0 if g.breaks(12) else delta
        yield g.call(g.scalar(start, dtype), g.scalar(limit, dtype), g.scalar(delta, dtype))


@drafts("OneHot")
def one_hot(g: Draft) -> Iterator[Operands]:
    index = g.dtype() if g.one_in(8) else g.pick(("int64", "int64", "int32", "float32"))
    counter = g.pick((index, index, "int64", "int32", "float32"))
    dtype, rank = g.pick(("float32", "float32", "int64", "int32", "string")), g.rank(0, 3)
    written = None if g.one_in(2) else g.axis(rank + 1)[0]
    for _ in g.sweep():
        shape, depth = g.shape(rank), g.integer(1, 4)
        lowest = 0 if index.startswith("u") else -depth - 2
        indices = g.numbers(shape, range(lowest, depth + 2), index)
        if indices.size and g.one_in(4):
            indices.flat[0] = indices.flat[0] + 0.5 if "float" in index else g.pick(limits(index).tolist())
        if counter in ("int64", "float32", "int32") and g.breaks(4):
            depth = g.pick((0, -1, g.huge(indices.size, 2**31 - 1 if counter == "int32" else 2**63 - 1)))
        values = g.data([g.pick((1, 3, 0)) if g.breaks(8) else 2], dtype)
        yield g.call(indices, g.scalar(depth, counter), values, axis=written)
