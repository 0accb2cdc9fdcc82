"""Moves in which a size is computed from other shapes, or arrives at run time."""

import numpy as np

from ....oracles.checked import INT64
from .builder import Builder, Value, move
from .layout import any_axis, has_axes


def _extent(g: Builder, x: Value, axis: int, *, listed: bool) -> Value:
    """One extent of `x`, as a scalar or as a list of one."""
    if listed and g.has("Shape", "start") and g.one_in(3):
        return g.add("Shape", x, start=axis, end=axis + 1)
    shape, index = g.add("Shape", x), axis - x.rank * g.one_in(4)
    if not listed:
        return g.add("Gather", shape, g.constant(index, "int64"))
    if g.one_in(3):
        return g.add("Slice", shape, starts=[index], ends=[axis + 1])
    return g.add("Unsqueeze", g.add("Gather", shape, g.constant(index, "int64")), axes=[0])


@move(lambda x: x.rank and not x.empty, weight=3)
def reshape_by_shape(g: Builder, x: Value) -> Value:
    """As exporters write `x.view(x.size(i), -1)`. The extent may come from another axis, or from a twin of `x`."""
    source = g.data(x.shapes, x.dtype) if g.one_in(4) else x
    parts = [_extent(g, source, g.integer(0, x.rank - 1), listed=True), g.constant([-1], "int64")]
    parts += [g.constant([1], "int64")] * g.one_in(3)
    return g.add("Reshape", x, g.add("Concat", *g.shuffled(parts), axis=0))


@move(weight=2)
def like(g: Builder, x: Value) -> Value:
    """A tensor of the same shape."""
    shape = g.add("Shape", x)
    match g.integer(0, 3):
        case 0:
            filled = g.add("ConstantOfShape", shape, value=np.array([g.pick((0, 1))], x.dtype))
        case 1:
            filled = g.add("Expand", g.weights(g.pick(((), (1,))), x.dtype), shape)
        case 2:
            return g.add(
                "Reshape", g.add("Flatten", x, axis=0), shape, allowzero=1 if g.has("Reshape", "allowzero") else None
            )
        case _:
            return g.add("Size", x) if g.one_in(2) else shape
    return g.add(g.pick(("Add", "Mul")), x, filled)


@move(lambda x: x.rank and not x.empty, weight=3)
def gather_a_range(g: Builder, x: Value) -> Value:
    """Indices from Range, which an optimizer turns into a Slice."""
    written, axis = any_axis(g, x)
    least, dtype, delta = x.least(axis), g.pick(("int64", "int64", "int32")), g.pick((1, 1, 2, -1))
    start = g.integer(0, 2 * least - 1) - least if g.one_in(2) else 0
    if dtype == "int64" and delta > 0 and g.one_in(3):
        limit = _extent(g, x, axis, listed=False)
    else:
        limits = [g.integer(0, 2 * shape[axis]) - shape[axis] - (delta < 0) for shape in x.shapes]
        limit = g.input([np.array(each, dtype) for each in limits])
    return g.add("Gather", x, g.add("Range", g.constant(start, dtype), limit, g.constant(delta, dtype)), axis=written)


@move(has_axes, weight=2)
def slice_by_shape(g: Builder, x: Value) -> Value:
    """A bound that is arithmetic on an extent."""
    written, axis = any_axis(g, x)
    op, amount = g.pick((("Sub", 1), ("Div", 2), ("Sub", 3), ("Mul", -1), ("Add", 1), ("Mod", 2)))
    bound = g.add(op, _extent(g, x, g.pick((axis, 0)), listed=True), g.constant([amount], "int64"))
    starts, ends = g.pick((([0], bound), (bound, [INT64.max])))
    return g.add("Slice", x, starts=starts, ends=ends, axes=[written])
