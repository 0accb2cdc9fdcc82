"""The scales and zero points of quantized values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....oracles.tensor.case import Array
from ..graphs.builder import Value
from .composer import Composer

_SCALES = (0.03, 0.0625, 0.011, 0.17, 0.5)
# Without VNNI, x86 adds pairs of 8-bit products in 16 bits. It is documented to saturate unless weights have 7 bits.
_LARGEST_WEIGHT = 63


@dataclass(frozen=True)
class Grid:
    scale: Value
    zero: Value | None
    dtype: str
    axis: int | None = None
    block: int | None = None

    def quantized(self, g: Composer, x: Value) -> Value:
        return g.add("QuantizeLinear", x, self.scale, self.zero, axis=self.axis, block_size=self.block)

    def dequantized(self, g: Composer, x: Value) -> Value:
        return g.add("DequantizeLinear", x, self.scale, self.zero, axis=self.axis, block_size=self.block)

    def rounded(self, g: Composer, x: Value) -> Value:
        return self.dequantized(g, self.quantized(g, x))


def _middle(dtype: str) -> int:
    info = np.iinfo(dtype)
    return (info.min + info.max + 1) // 2


def draw_grid(g: Composer, dtype: str | None = None) -> Grid:
    """One scale for a whole tensor. A near miss has another type than `dtype`, or no zero point."""
    if dtype is None or g.misses():
        dtype = g.pick(("uint8", "int8", "uint8", "int8", "uint16", "int16") if g.opset >= 21 else ("uint8", "int8"))
    info = np.iinfo(dtype)
    scale = g.stored(np.array(g.pick(_SCALES), np.float32))
    if dtype == "uint8" and g.misses():
        return Grid(scale, None, dtype)
    zero = g.pick((_middle(dtype), _middle(dtype) - 9, _middle(dtype) + 20, info.min, info.max))
    return Grid(scale, g.stored(np.array(zero, dtype)), dtype)


def integers(g: Composer, shape: Sequence[int], dtype: str, reach: int = _LARGEST_WEIGHT) -> Array:
    """Within `reach` of the middle of the type."""
    return (g.spread(shape, np.arange(-reach, reach + 1)) + _middle(dtype)).astype(dtype)


def weight_grid(g: Composer, shape: Sequence[int], axis: int) -> Grid:
    """One scale for the whole tensor, or one for each output along `axis`. A near miss has them along another."""
    dtype = g.pick(("int8", "uint8"))
    axis = g.usually(axis, axis - len(shape), g.integer(0, len(shape) - 1))
    each = [shape[axis]] if g.opset >= 13 and len(shape) > 1 and shape[axis] > 1 and g.one_in(2) else []
    scale = g.stored((g.spread(each, np.array(_SCALES)) / 4).astype(np.float32))
    zero = None if g.misses() else g.stored(integers(g, each, dtype, reach=g.pick((0, 0, 5))))
    return Grid(scale, zero, dtype, axis if each else None)


def dequantized_weights(g: Composer, shape: Sequence[int], grid: Grid) -> Value:
    # By default, a product with such weights has its other operand rounded to 8 bits on purpose.
    g.config["session.qdq_matmulnbits_accuracy_level"] = "1"
    return grid.dequantized(g, g.stored(integers(g, shape, grid.dtype)))
