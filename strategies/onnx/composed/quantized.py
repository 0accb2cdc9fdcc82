"""Quantized models: operators between DequantizeLinear and QuantizeLinear, and products of integers."""

from dataclasses import replace

import numpy as np

from ..graphs import layout
from ..graphs.builder import Value
from .activations import activation
from .composer import Composer
from .convolutions import IMAGES, filter_for, pooled, resized, window
from .family import Operand, family, since
from .grids import Grid, dequantized_weights, draw_grid, integers, weight_grid
from .products import COLUMNS

_SINGLES = Operand(dtypes=("float32",))
_MATRICES = replace(_SINGLES, ranks=(2,))
_IMAGES = replace(IMAGES, dtypes=("float32",))
_LONG_ROWS = Operand(ranks=(3, 3, 2), widths=(16, 32, 24, 40), extents=(1, 2), batched=True)  # Blocks have 16 or more.
_SELECTORS = "QDQSelectorActionTransformer"


def _entered(g: Composer, x: Value, dtype: str | None = None) -> tuple[Value, Grid]:
    """`x` on a grid."""
    grid = draw_grid(g, dtype)
    return grid.rounded(g, x), grid


def _left(g: Composer, y: Value, grid: Grid) -> Value:
    return grid.quantized(g, y) if g.one_in(4) else grid.rounded(g, y)


def _same(g: Composer, grid: Grid) -> Grid:
    """A near miss differs in the scale, in the zero point, or in all."""
    if not g.misses():
        return grid
    other = draw_grid(g, grid.dtype)
    return g.pick((other, replace(grid, scale=other.scale), replace(other, scale=grid.scale)))


@family(f"{_SELECTORS} QDQS8ToU8Transformer", "QuantizeLinear Sigmoid LeakyRelu Softmax", _SINGLES)
def quantized_function(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    op = g.usually(g.pick(("Sigmoid", "LeakyRelu", "Softmax")), "Tanh")
    if op == "Softmax":
        y = g.add(op, x, axis=g.pick((-1, None, layout.any_axis(g, x)[0])))
    else:
        y = g.add(op, x, alpha=g.pick((None, 0.3, -2.0)) if op == "LeakyRelu" else None)
    return _left(g, y, draw_grid(g, grid.dtype))


@family(_SELECTORS, "QuantizeLinear Add Mul Concat Where", _SINGLES, weight=2)
def quantized_pair(g: Composer, x: Value) -> Value:
    op = g.usually(g.pick(("Add", "Mul", "Concat", "Where")), "Sub", "Max")
    other = g.along(x) if op != "Concat" and g.one_in(3) else g.like(x)
    x, grid = _entered(g, x)
    operands = g.shuffled([x, grid.rounded(g, other) if g.one_in(3) else _entered(g, other, grid.dtype)[0]])
    if op == "Where":
        operands.insert(0, g.data(x.shapes, "bool"))
    y = g.add(op, *operands, axis=layout.any_axis(g, x)[0] if op == "Concat" else None)
    return _left(g, y, grid if g.one_in(3) else draw_grid(g, grid.dtype))


_MOVES = (layout.transpose, layout.reshapes, layout.squeezing, layout.slice_, layout.gather, layout.tile, layout.no_op)


@family(f"{_SELECTORS} QDQPropagationTransformer", "QuantizeLinear DequantizeLinear", _SINGLES, weight=2)
def quantized_move(g: Composer, x: Value) -> Value | None:
    """A node that only moves or selects elements, with a grid before it, after it or both."""
    grid = draw_grid(g)
    if g.opset >= 13 and g.misses():
        grid = weight_grid(g, [x.static(axis) or 1 for axis in range(x.rank)], x.rank - 1)
    before, after = g.pick(((True, True), (True, False), (False, True)))
    x = grid.rounded(g, x) if before else x
    if g.one_in(5):
        y = g.add(g.pick(("ReduceMax", "ReduceMin")), x, axes=[layout.any_axis(g, x)[0]])
    else:
        y = g.pick((*_MOVES, layout.pieces) if 2 <= x.least(-1) <= 5 else _MOVES)(g, x)
    return _left(g, y, _same(g, grid)) if y and after else y


@family(_SELECTORS, "QuantizeLinear MaxPool AveragePool Resize", _IMAGES)
def quantized_pool(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    y = resized(g, x) if g.one_in(5) else pooled(g, x)
    return _left(g, y, draw_grid(g, grid.dtype) if g.one_in(3) else _same(g, grid))


def _bias(g: Composer, count: int, data: Grid, weights: Grid) -> Value | None:
    """In 32 bits, with the product of the two scales as its own. A near miss has another scale."""
    if g.one_in(3):
        return None
    scale = data.scale.arrays[0].reshape(()) * weights.scale.arrays[0] * np.float32(g.usually(1, 2))
    values = g.stored(integers(g, [count], "int32", reach=900))
    return g.add("DequantizeLinear", values, g.stored(scale), axis=0 if scale.ndim else None)


def _clipped(g: Composer, y: Value) -> Value:
    return activation(g, y) if g.one_in(4) else y


@family(f"{_SELECTORS} NhwcTransformer", "QuantizeLinear Conv", _IMAGES, weight=2)
def quantized_conv(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    shape, attributes = filter_for(g, x, (2, 1, 3, 16))
    weights = weight_grid(g, shape, 0)
    y = g.add("Conv", x, dequantized_weights(g, shape, weights), _bias(g, shape[0], grid, weights), **attributes)
    y, grid = _entered(g, _clipped(g, y), grid.dtype)
    return _left(g, g.add("MaxPool", y, **window(g, y, dilated=True)), grid) if g.one_in(4) else y


@family(_SELECTORS, "QuantizeLinear MatMul", _SINGLES)
def quantized_matmul(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    shape = [x.least(-1), g.pick(COLUMNS)]
    y = g.add("MatMul", x, dequantized_weights(g, shape, weight_grid(g, shape, 1)))
    return y if g.one_in(3) else _left(g, y, draw_grid(g, grid.dtype))


@family(_SELECTORS, "QuantizeLinear Gemm", _MATRICES)
def quantized_gemm(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    columns, turned = g.pick(COLUMNS), g.pick((0, 1))
    shape = [columns, x.least(-1)] if turned else [x.least(-1), columns]
    weights = weight_grid(g, shape, 1 - turned)
    operands = (x, dequantized_weights(g, shape, weights), _bias(g, columns, grid, weights))
    y = g.add("Gemm", *operands, transB=turned, alpha=g.usually(None, 0.5), beta=g.usually(None, 2.0))
    return y if g.one_in(3) else _left(g, y, draw_grid(g, grid.dtype))


@family("WeightBiasQuantization", "QuantizeLinear Conv", _IMAGES)
def unquantized_weights(g: Composer, x: Value) -> Value:
    """A convolution between grids, whose bias and perhaps weights were left as floats."""
    x, grid = _entered(g, x)
    shape, attributes = filter_for(g, x)
    weights = g.parameter(shape, x.dtype) if g.one_in(2) else dequantized_weights(g, shape, weight_grid(g, shape, 0))
    y = g.add("Conv", x, weights, g.parameter(shape[:1], x.dtype), **attributes)
    return _left(g, _clipped(g, y), draw_grid(g, grid.dtype))


@family("DoubleQDQPairsRemover", "QuantizeLinear DequantizeLinear", _SINGLES)
def rounded_twice(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    return (grid if g.one_in(3) else draw_grid(g, grid.dtype)).rounded(g, x)


@family("QDQFinalCleanupTransformer", "QuantizeLinear DequantizeLinear", _SINGLES)
def requantized(g: Composer, x: Value) -> Value:
    """Integers that are dequantized, and at once quantized again."""
    grid = draw_grid(g)
    y = grid.dequantized(g, g.input([integers(g, shape, grid.dtype, reach=127) for shape in x.shapes]))
    y = _same(g, grid).quantized(g, y)
    return g.either("Add", x, g.cast(y, x.dtype)) if g.one_in(3) else x


@family("EnsureUniqueDQForNodeUnit", "DequantizeLinear", _SINGLES)
def shared_dequantize(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    return _left(g, g.either("Add", x, _entered(g, activation(g, x), grid.dtype)[0]), grid)


@family("ClipQuantRewrite ReluQuantRewrite", "Clip Relu QuantizeLinear", _SINGLES)
def clipped_to_grid(g: Composer, x: Value) -> Value:
    """A clamp that the grid's own ends make needless. In a near miss, it is a step or so inside them."""
    dtype, step = g.pick(("uint8", "int8")), g.pick((0.011, 0.0078125))
    below = g.pick((0, g.usually(0, 1), 100))  # the steps below zero
    zero = g.stored(np.array(np.iinfo(dtype).min + below, dtype))
    if g.one_in(2):
        y = g.add("Relu", x)
    else:
        ends = (-below + g.usually(0, 1, 0.4, -1), 255 - below - g.usually(0, 1, 0.6, -1))
        y = g.add("Clip", x, *(g.stored(np.array(end * step, x.dtype)) for end in ends))
    return _left(g, y, Grid(g.stored(np.array(step, x.dtype)), zero, dtype))


@family("WhereDummyDq", "QuantizeLinear Where", _SINGLES)
def quantized_fill(g: Composer, x: Value) -> Value:
    x, grid = _entered(g, x)
    y = g.add("Where", g.data(x.shapes, "bool"), *g.shuffled([x, g.number(x, g.pick((0.7, 0, -1.3, -100)))]))
    return _left(g, y, grid if g.one_in(2) else draw_grid(g, grid.dtype))


@family(f"{_SELECTORS} MatMulNBitsFusion", "DequantizeLinear MatMul", _LONG_ROWS, opsets=since(21), weight=2)
def blocked_weights(g: Composer, x: Value) -> Value:
    """Only the weights are quantized, with a scale for each block of a column."""
    shape, dtype = [x.least(-1), g.pick(COLUMNS)], g.pick(("uint8", "int8"))
    axis, block = g.usually(0, 1, -2), g.usually(g.pick((16, 32)), 8, 24)
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // block)
    scale = g.stored(g.reals(blocks, x.dtype) / 128)
    zero = g.stored(integers(g, blocks, dtype, reach=5)) if g.one_in(2) else None
    y = g.add("MatMul", x, dequantized_weights(g, shape, Grid(scale, zero, dtype, axis, block)))
    return y if g.one_in(4) else g.either("Add", y, g.along(y))


@family(
    "MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion", "MatMulInteger DynamicQuantizeLinear", _SINGLES, weight=2
)
def integer_product(g: Composer, x: Value) -> Value:
    """The product of integers, cast and multiplied by both scales."""
    if g.one_in(3):
        grid = draw_grid(g, "uint8")
        a, scale, zero = grid.quantized(g, x), grid.scale, grid.zero
    else:
        a, scale, zero = g.add_many("DynamicQuantizeLinear", 3, x)
    shape = [x.least(-1), g.pick(COLUMNS)]
    weights = weight_grid(g, shape, 1)
    b = g.stored(integers(g, shape, weights.dtype))
    y = g.add("MatMulInteger", a, b, g.usually(zero, None), weights.zero)
    factors = g.usually((scale, weights.scale), (weights.scale, scale), (g.number(x, 0.01), weights.scale))
    y = g.ordered("Mul", g.cast(y, "float32"), g.add("Mul", *factors))
    return g.either("Add", y, g.along(y)) if g.one_in(2) else y
