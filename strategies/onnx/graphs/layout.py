"""Moves that rearrange a value, or leave it as it is."""

import math

import numpy as np

from ....oracles.checked import INT32, INT64
from ....oracles.tensor.onnx.types import TYPE_CODES
from ..reshaping import factors
from .builder import Builder, Value, move


def any_axis(g: Builder, x: Value) -> tuple[int, int]:
    """An axis as written, and as counted from the front."""
    axis = g.integer(0, x.rank - 1)
    return axis - x.rank * g.one_in(3), axis


def has_axes(x: Value) -> bool:
    return x.rank > 0


@move(weight=2)
def no_op(g: Builder, x: Value) -> Value:
    """A node that changes nothing, or only seems to change nothing."""
    match g.integer(0, 5) if x.rank else g.integer(0, 2):
        case 0:
            return g.add("Identity", x)
        case 1:
            return g.add("Cast", x, to=TYPE_CODES[x.dtype])
        case 2:
            target = [g.pick((1, x.static(axis) or 1)) for axis in range(g.integer(0, x.rank), x.rank)]
            return g.add("Expand", x, shape=[1] * (x.rank - len(target) + 1) * g.one_in(3) + target)
        case 3:
            end, step = g.pick((INT64.max, INT32.max, x.least(0))), g.pick((None, 1, 2))
            return g.add("Slice", x, starts=[0], ends=[end], axes=[0], steps=step and [step])
        case 4:
            return g.add("Tile", x, repeats=[g.pick((1, 1, 1, 2)) for _ in range(x.rank)])
        case _:
            return g.add("Concat", x, axis=any_axis(g, x)[0])


@move(has_axes, weight=4)
def transpose(g: Builder, x: Value) -> Value:
    return g.add("Transpose", x, perm=None if g.one_in(6) else g.shuffled(range(x.rank)))


@move(has_axes)
def tile(g: Builder, x: Value) -> Value:
    return g.add("Tile", x, repeats=[g.pick((1, 2, 1, 0)) for _ in range(x.rank)])


@move(weight=4)
def reshapes(g: Builder, x: Value) -> Value:
    """One to three in a row, with copied, inferred and zero extents."""
    for _ in range(g.pick((1, 2, 2, 3))):
        kept = g.integer(0, x.rank) if g.one_in(3) else 0
        rest = {math.prod(shape[kept:]) for shape in x.shapes}
        if any(0 in shape[:kept] for shape in x.shapes):
            kept, rest = 0, {array.size for array in x.arrays}
        target = factors(g.choose, math.gcd(*rest), g.pick((2, 1, 3)))
        allowzero = g.has("Reshape", "allowzero") and not kept and not g.one_in(3)
        if len(rest) > 1 or g.one_in(3) or (0 in target and not allowzero):
            target[target.index(0) if 0 in target else g.integer(0, len(target) - 1)] = -1
            target = [each or 1 for each in target]
        x = g.add(
            "Reshape", x, shape=[0] * kept + target, allowzero=1 if allowzero and (0 in target or g.one_in(4)) else None
        )
    return x


@move(weight=2)
def squeezing(g: Builder, x: Value) -> Value:
    units = [axis for axis in range(x.rank) if x.static(axis) == 1]
    style = g.integer(0, 3)
    if units and style < 2:
        return g.add("Squeeze", x, axes=[axis - x.rank * g.one_in(3) for axis in g.shuffled(units)[: 1 + style]])
    if style == 3:
        return g.add("Flatten", x, axis=g.integer(0, x.rank))
    rank = x.rank + g.integer(1, 2)
    return g.add("Unsqueeze", x, axes=[axis - rank * g.one_in(3) for axis in g.shuffled(range(rank))[: rank - x.rank]])


@move(has_axes, weight=3)
def slice_(g: Builder, x: Value) -> Value:
    written, axis = any_axis(g, x)
    extent, step = x.least(axis), g.pick((1, 1, 1, 2, -1))
    start = g.pick((0, 1, -1, extent, -extent, extent - 1))
    end = g.pick((INT64.max if step > 0 else INT64.min, extent, -1, 1, 0, extent + 1))
    return g.add(
        "Slice", x, starts=[start], ends=[end], axes=[written], steps=None if step == 1 and g.one_in(2) else [step]
    )


@move(has_axes, weight=2)
def pad(g: Builder, x: Value) -> Value:
    mode = None if x.empty else g.pick((None, None, "edge", "reflect"))
    most = [min(2, x.least(axis) - 1) if mode == "reflect" else 2 for axis in range(x.rank)] * 2
    pads = [g.integer(0, each) if g.one_in(2) else 0 for each in most]
    if mode is None and x.least(0) and g.one_in(4):
        pads[0] = -1
    value = np.array(g.pick((0, 1)), x.dtype) if mode is None and g.one_in(2) else None
    return g.add("Pad", x, pads=pads, constant_value=value, mode=mode)


@move(has_axes, weight=2)
def gather(g: Builder, x: Value) -> Value:
    written, axis = any_axis(g, x)
    shape = g.pick(((), (1,), (2,), (1, 2))) if x.least(axis) else (0,)
    indices = [g.integer(0, 2 * x.least(axis) - 1) - x.least(axis) for _ in range(math.prod(shape))]
    return g.add("Gather", x, g.constant(np.reshape(indices, shape), g.pick(("int64", "int32"))), axis=written)


@move(has_axes, weight=2)
def concat(g: Builder, x: Value) -> Value:
    written, axis = any_axis(g, x)
    shapes = [(*shape[:axis], extent, *shape[axis + 1 :]) for shape, extent in zip(x.shapes, g.extents(), strict=True)]
    return g.add("Concat", *g.shuffled([x, x if g.one_in(3) else g.data(shapes, x.dtype)]), axis=written)


@move(lambda x: any(2 <= (x.static(axis) or 0) <= 5 for axis in range(x.rank)), weight=3)
def pieces(g: Builder, x: Value) -> Value:
    """Gathers and slices that cover an axis, or nearly, which an optimizer turns into one Split."""
    axis = g.pick([axis for axis in range(x.rank) if 2 <= (x.static(axis) or 0) <= 5])
    extent, written = x.least(axis), axis - x.rank * g.one_in(3)
    if g.one_in(4):
        first = g.integer(0, extent)
        parts = g.add_many("Split", 2, x, split=[first, extent - first], axis=written)
        return g.add("Concat", *g.shuffled(parts), axis=written)
    parts, start = [], 0
    while start < extent:
        length, back = g.pick((1, 1, 2)), extent * g.one_in(4)
        if length == 1 and not g.one_in(3):
            parts.append(g.add("Gather", x, g.constant(g.pick((start - back, [start - back])), "int64"), axis=written))
        else:
            end = start + length + g.pick((0, 0, 0, 0, 1, -1))
            parts.append(
                g.add("Slice", x, starts=[start - back], ends=[end], axes=[written], steps=g.pick((None, [1], [2])))
            )
        start += length
    return g.pick(parts)
