"""Moves that compute, arranged as the producers and consumers that optimizers fuse."""

from typing import Any

import numpy as np

from ....oracles.tensor.onnx.types import TYPE_CODES
from .builder import Builder, Value, move
from .layout import any_axis, concat, gather, has_axes, pad, slice_, squeezing, tile, transpose


def _numeric(x: Value) -> bool:
    return x.dtype != "bool"


def _real(x: Value) -> bool:
    return x.dtype.startswith("float")


def _partner(g: Builder, x: Value) -> Value:
    """Something that broadcasts with `x`: a constant, an input, or a value that the graph has already."""
    style, start = g.integer(0, 3), g.integer(0, x.rank)
    if style == 3:
        return g.pick([each for each in g.pool if (each.shapes, each.dtype) == (x.shapes, x.dtype)] or [x])
    if style == 2:
        return g.data([shape[start:] for shape in x.shapes], x.dtype)
    shape = [1 if (n := x.static(axis)) is None or g.one_in(3) else n for axis in range(start, x.rank)]
    return g.weights([1] * (start + 1) * g.one_in(6) + shape, x.dtype)


def _number(g: Builder, x: Value, value: float) -> Value:
    """One number, in a shape that may raise the rank of what it meets."""
    return g.constant(np.full([1] * g.pick((0, 0, 1, x.rank, x.rank + 1)), value), x.dtype)


@move(_numeric, weight=4)
def elementwise(g: Builder, x: Value) -> Value:
    op = g.pick(("Add", "Mul", "Sub", "Max", "Min", "Neg", "Abs", "Relu", "Equal", "Less"))
    return g.add(op, x) if op in ("Neg", "Abs", "Relu") else g.add(op, *g.shuffled([x, _partner(g, x)]))


@move(_numeric, weight=2)
def neutral(g: Builder, x: Value) -> Value:
    """Arithmetic with 0 or 1, on either side."""
    op, value = g.pick((("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Mul", 0), ("Add", 1)))
    operands = [x, _number(g, x, value)]
    return g.add(op, *(operands if op == "Div" else g.shuffled(operands)))


@move(_numeric)
def reciprocal(g: Builder, x: Value) -> Value:
    divisor = g.input([np.full(shape, g.pick((2, 1, 4)), x.dtype) for shape in x.shapes])
    return g.add("Mul", *g.shuffled([g.add("Div", _number(g, x, g.pick((1, 1, 4))), divisor), x]))


def _activation(g: Builder, x: Value) -> Value:
    if g.one_in(2):
        return g.add("Relu", x)

    def bound(*options: int) -> Value | None:
        value, style = np.array(g.pick(options)).astype(x.dtype), g.integer(0, 4)
        return None if style == 4 else g.input([value] * g.feeds) if style == 3 else g.constant(value)

    return g.add("Clip", x, bound(0, -1, 1, -2), bound(2, 6, 0, -1))


@move(_numeric, weight=3)
def activations(g: Builder, x: Value) -> Value:
    return _activation(g, _activation(g, x))


@move()
def choose_between(g: Builder, x: Value) -> Value:
    condition = g.add("Less", x, _partner(g, x)) if _numeric(x) and g.one_in(2) else g.data(x.shapes, "bool")
    for _ in range(g.pick((1, 0, 2))):
        condition = g.add("Not", condition)
    return g.add("Where", condition, *g.shuffled([x, _partner(g, x)]))


@move(weight=3)
def casts(g: Builder, x: Value) -> Value:
    """A chain, which may come back to where it began after losing something on the way."""
    types = [
        g.pick(("float32", "int32", "int64", "float16", "bool", "float64", "int8", "uint8"))
        for _ in range(g.integer(1, 2))
    ]
    for dtype in types + [x.dtype] * g.one_in(2):
        x = g.add("Cast", x, to=TYPE_CODES[dtype])
    return x


@move(lambda x: x.rank and _numeric(x), weight=3)
def reduce(g: Builder, x: Value) -> Value:
    op = g.pick(("ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceL1", "ArgMax", "ArgMin", "CumSum"))
    (written, _), keepdims = any_axis(g, x), g.pick((None, 0))
    if op == "CumSum":
        return g.add(op, x, g.constant(written, "int64"))
    if op.startswith("Arg"):
        return g.add(op, x, axis=written, keepdims=keepdims)
    axes = g.pick(([written], [written], None, g.shuffled(range(x.rank))[:2]))
    noop = 1 if axes is None and g.has(op, "noop_with_empty_axes") and g.one_in(2) else None
    return g.add(op, x, axes=axes, keepdims=keepdims, noop_with_empty_axes=noop)


@move(lambda x: x.rank > 1, weight=4)
def between_transposes(g: Builder, x: Value) -> Value | None:
    """An optimizer pushes the first through the node between them, so that the two cancel."""
    perm = g.shuffled(range(x.rank))
    inner = g.pick((slice_, pad, squeezing, gather, concat, tile, elementwise, reduce))(
        g, g.add("Transpose", x, perm=perm)
    )
    if inner is None or inner.rank != x.rank:
        return inner and (transpose(g, inner) if inner.rank else inner)
    return g.add("Transpose", inner, perm=np.argsort(perm).tolist())


@move(has_axes)
def near_twins(g: Builder, x: Value) -> Value:
    """Two nodes that are the same, or differ in one attribute or constant: only the first kind may be merged."""
    style = g.integer(0, 2)

    def twin() -> Value:
        if style == 0:
            return g.add("Flatten", x, axis=g.integer(0, 1))
        if style == 1:
            return g.add(
                "ConstantOfShape", g.add("Shape", x), value=np.array([g.pick((0, 1))], g.pick(("float32", "int32")))
            )
        return g.add("Add", x, _number(g, x, g.pick((1, 2))))

    return g.add("Identity", g.pick([twin(), twin()]))


def _scaled(g: Builder, x: Value) -> Value:
    op = g.pick(("Mul", "Div"))
    operands = [x, _number(g, x, g.pick((2, 0.5, -1)) if _real(x) else 2)]
    return g.add(op, *(g.shuffled(operands) if op == "Mul" else operands))


def _swapped(g: Builder, x: Value) -> Value:
    """The last two axes exchanged, or the first moved behind the batch."""
    axes = list(range(x.rank))
    orders = [[*axes[:-2], axes[-1], axes[-2]], [*axes[1:-1], 0, axes[-1]], [*axes[1:], 0]]
    return g.add("Transpose", x, perm=g.pick(orders))


@move(lambda x: x.rank and x.dtype in ("float32", "float64", "float16", "int32", "int64"), weight=6)
def product(g: Builder, x: Value) -> Value:
    """MatMul or Gemm, with what can be folded into it from before and behind."""
    x = _swapped(g, x) if x.rank > 1 and g.one_in(3) else x
    x = _scaled(g, x) if g.one_in(4) else x
    gemm = x.rank == 2 and _real(x) and g.one_in(3)
    flip = gemm and g.one_in(3)
    columns, inner = g.pick((2, 1, 3, 0)), [shape[0 if flip else -1] for shape in x.shapes]
    turned, vector = g.one_in(3), not gemm and g.one_in(6)
    shapes = [(k,) if vector else (columns, k) if turned else (k, columns) for k in inner]
    other = g.weights(shapes[0], x.dtype) if len(set(inner)) == 1 and g.one_in(2) else g.data(shapes, x.dtype)
    attributes: dict[str, Any] = {}
    if turned and gemm and g.one_in(2):
        attributes["transB"] = 1
    elif turned:
        other = g.add("Transpose", other, perm=[0] if vector else g.pick(([1, 0], None)))
    if gemm:
        bias = g.weights(g.pick(((columns,), (), (1, columns))), x.dtype) if g.one_in(2) else None
        scales = {name: g.pick((None, 2.0, 0.5)) for name in ("alpha", "beta")}
        y = g.add("Gemm", x, other, bias, transA=1 if flip else None, **attributes, **scales)
    else:
        y = g.add("MatMul", x, other)
    for _ in range(g.pick((1, 1, 2, 0))):
        match g.integer(0, 4):
            case 0 | 1:
                y = g.add(g.pick(("Add", "Add", "Sum")) if _real(y) else "Add", *g.shuffled([y, _partner(g, y)]))
            case 2:
                y = _scaled(g, y)
            case 3:
                y = _swapped(g, y) if y.rank > 1 else y
            case _:
                y = _activation(g, y)
    return y


def _image(g: Builder, x: Value) -> Value:
    """`x` if it is fit for a window to slide over, or else a new input that is."""
    if x.dtype == "float32" and 3 <= x.rank <= 4 and x.static(1) and not x.empty:
        return x
    channels, axes = g.pick((1, 1, 2, 3, 8, 16)), [g.extents(low=1) for _ in range(g.pick((2, 3, 3)))]
    return g.data([(min(batch, 2), channels, *rest) for batch, *rest in zip(*axes, strict=True)], "float32")


@move(weight=7)
def window(g: Builder, x: Value) -> Value:
    """A convolution or a pool, with what can be folded into it from before and behind."""
    x, op = _image(g, x), g.pick(("Conv", "Conv", "MaxPool", "AveragePool"))
    rank, channels = x.rank - 2, x.least(1)
    if g.one_in(2):
        sides = [[0, 0, *(g.pick((0, 1, 1, 2)) for _ in range(rank))] for _ in range(2)]
        value = np.array(g.pick((0, 0, 1)), np.float32) if g.one_in(2) else None
        x = g.add("Pad", x, pads=sides[0] + sides[1], constant_value=value, mode=g.pick((None,) * 5 + ("edge",)))
    kernel = [min(g.pick((2, 2, 1, 3)), x.least(2 + axis)) for axis in range(rank)]
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": g.pick((None, None, [2] * rank))}
    if g.one_in(3):
        attributes["pads"] = [g.integer(0, each - 1) for each in kernel * 2]
    elif g.one_in(6):
        attributes["auto_pad"] = "VALID" if attributes["strides"] else g.pick(("SAME_UPPER", "SAME_LOWER"))
    if op == "MaxPool":
        return g.add_many(op, g.pick((1, 1, 1, 2)), x, **attributes)[0]
    if op == "AveragePool":
        return g.add(op, x, count_include_pad=g.pick((None, 1)), **attributes)
    group = g.pick((1, 1, channels))
    maps = group * g.pick((1, 2) if group > 1 else (1, 2, 3, 8))
    bias = g.weights([maps], "float32") if g.one_in(2) else None
    y = g.add(op, x, g.weights([maps, channels // group, *kernel], "float32"), bias, group=group, **attributes)
    for _ in range(g.pick((1, 2, 0))):
        if g.one_in(3):
            y = _activation(g, y)
        else:
            other = g.weights([*[1] * g.one_in(2), maps, *[1] * rank], "float32") if g.one_in(2) else _partner(g, y)
            y = g.add(g.pick(("Add", "Mul")), *g.shuffled([y, other]))
    return y


@move(lambda x: x.dtype == "float32", weight=2)
def quantized(g: Builder, x: Value) -> None:
    """Nothing builds on the result: around quantized arithmetic, optimizers change values on purpose."""
    x = _activation(g, x) if g.one_in(2) else x
    dtype = g.pick(("uint8", "int8"))
    scale = g.constant(g.pick((1, 0.5, 2)), "float32")
    zero = g.constant(g.pick((0, np.iinfo(dtype).min, 3, np.iinfo(dtype).max - 2)), dtype)
    y = g.add("DequantizeLinear", g.add("QuantizeLinear", x, scale, zero), scale, zero)
    if g.one_in(2):
        y = g.add("Transpose", y) if g.one_in(2) else g.add("Unsqueeze", y, axes=[0])
        if g.one_in(2):
            g.add("QuantizeLinear", y, scale, zero)
