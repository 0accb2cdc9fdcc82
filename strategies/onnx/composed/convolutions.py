"""Convolutions and pools, what is folded into them, and the layouts that they are moved to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....oracles.checked import INT32, INT64
from ..graphs.builder import Cut, Value
from .activations import activation
from .composer import Composer
from .family import Operand, family, since

IMAGES = Operand(ranks=(4, 4, 4, 3), axis=1, widths=(2, 1, 3, 4, 8), extents=(3, 4, 2, 5, 1))
# The blocked layout packs 8 or 16 channels, and pads others to that.
_BLOCKS = Operand(ranks=(4,), dtypes=("float32",), axis=1, widths=(16, 16, 8, 3, 20, 32), extents=(2, 3, 1))
_UNBLOCKED = Operand(ranks=(4,), axis=1, widths=(2, 17, 18, 19), extents=(2, 3, 1))
_EVEN = Operand(ranks=(4,), axis=1, widths=(1, 2, 3), extents=(2, 4, 2, 4, 6, 3))
_CHANNELS_LAST = Operand(ranks=(4,), dtypes=("float32",), widths=(2, 1, 3, 16), extents=(2, 3, 4))


def window(g: Composer, x: Value, *, dilated: bool) -> dict[str, Any]:
    """The attributes of a window that fits `x`."""
    extents = [x.least(axis) for axis in range(2, x.rank)]
    if min(extents) == 0:
        raise Cut
    kernel = [min(g.pick((2, 1, 3)), extent) for extent in extents]
    attributes: dict[str, Any] = {"kernel_shape": kernel}
    match g.integer(0, 5):
        case 1 | 2:
            attributes["pads"] = [g.integer(0, width - 1) for width in kernel * 2]
        case 3:
            return attributes | {"auto_pad": g.pick(("SAME_UPPER", "SAME_LOWER", "VALID"))}
        case 4 if dilated:
            attributes["dilations"] = [1 + (2 * k - 1 <= n) for k, n in zip(kernel, extents, strict=True)]
        case _:
            pass
    return attributes | {"strides": [g.pick((2, 1)) for _ in kernel] if g.one_in(4) else None}


def filter_for(g: Composer, x: Value, maps: Sequence[int] = (2, 1, 3, 4)) -> tuple[list[int], dict[str, Any]]:
    """The shape of a convolution's weights, and its attributes."""
    channels = x.least(1)
    attributes = window(g, x, dilated=True)
    group = g.pick((1, 1, 1, channels, 2 - channels % 2))
    count = g.pick(maps) if group == 1 else g.pick((channels, channels, group, 2 * group))
    if count * channels // group > 128:
        attributes = {"kernel_shape": [1] * (x.rank - 2)}  # Keeps the weights few.
    return [count, channels // group, *attributes["kernel_shape"]], attributes | {"group": group}


def convolved(g: Composer, x: Value, maps: Sequence[int] = (2, 1, 3, 4)) -> Value:
    shape, attributes = filter_for(g, x, maps)
    weights = g.stored(g.reals(shape, x.dtype) / (1 if shape[1] < 8 else 8))
    return g.add("Conv", x, weights, None if g.one_in(3) else g.parameter(shape[:1], x.dtype), **attributes)


def pooled(g: Composer, x: Value) -> Value:
    op = g.pick(("MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"))
    if op.startswith("Global"):
        return g.add(op, x)
    attributes = window(g, x, dilated=g.has(op, "dilations"))
    if op == "AveragePool":
        attributes["count_include_pad"] = g.pick((None, 1))
    return g.add(op, x, ceil_mode=1 if g.misses() else None, **attributes)


def batch_normalized(g: Composer, x: Value) -> Value:
    channels = [x.least(1)]
    scale, bias, mean = (g.parameter(channels, x.dtype) for _ in range(3))
    operands = (x, scale, bias, mean, g.stored(abs(g.reals(channels, x.dtype))))
    epsilon = g.pick((1e-5, 0.25, None))
    if g.opset >= 14 and g.misses():
        return g.add_many("BatchNormalization", 3, *operands, epsilon=epsilon, training_mode=1)[0]
    return g.add("BatchNormalization", *operands, epsilon=epsilon)


def resized(g: Composer, x: Value, axes: Sequence[int] = (2, 3)) -> Value:
    """By whole factors, which is what the blocked layout has a kernel for."""
    factors = [g.pick((2, 1, 3)) if axis in axes else 1 for axis in range(x.rank)]
    mode = g.pick(("nearest", "linear"))
    transform = g.usually("asymmetric", "half_pixel", "align_corners")
    rounding = g.usually("floor", "ceil") if mode == "nearest" else None
    region = np.zeros(0, np.float32) if g.opset < 13 else None
    scales = g.stored(np.array(factors, np.float32))
    return g.add(
        "Resize",
        x,
        roi=region,
        scales=scales,
        mode=mode,
        coordinate_transformation_mode=transform,
        nearest_mode=rounding,
    )


@family("ConvBNFusion", "Conv BatchNormalization", IMAGES)
def conv_batch_norm(g: Composer, x: Value) -> Value:
    return batch_normalized(g, convolved(g, x))


@family("ConvAddFusion ConvMulFusion", "Conv Add Mul", IMAGES)
def conv_affine(g: Composer, x: Value) -> Value:
    y = convolved(g, x)
    for _ in range(g.integer(1, 2)):
        y = g.ordered(g.usually(g.pick(("Add", "Mul")), "Sub"), y, g.along(y, 1))
    return y


@family("ConvActivationFusion", "Conv", IMAGES)
def conv_activation(g: Composer, x: Value) -> Value:
    return activation(g, convolved(g, x))


@family("ConvAddActivationFusion", "Conv Add", _UNBLOCKED, weight=2)
def conv_residual(g: Composer, x: Value) -> Value:
    y = convolved(g, x, (2, 1, 3))
    y = g.either("Add", y, g.data([(*shape[:-1], 1) for shape in y.shapes], y.dtype) if g.misses() else g.like(y))
    return y if g.one_in(3) else activation(g, y)


@family("Pad_Fusion", "Pad Conv MaxPool AveragePool", IMAGES)
def padded_window(g: Composer, x: Value) -> Value:
    """The matcher looks through a Cast."""
    pads = [g.usually(g.pick((1, 0, 2)), -1) if axis > 1 else g.usually(0, 0, 1) for axis in [*range(x.rank)] * 2]
    value = g.stored(np.array(g.usually(0, 1), x.dtype)) if g.one_in(2) else None
    y = g.add("Pad", x, g.stored(np.array(pads)), value, mode=g.usually(None, "edge"))
    return g.pick((convolved, pooled))(g, g.cast(y, g.pick((y.dtype, "float32"))))


@family("NchwcTransformer", "Conv MaxPool AveragePool Concat Resize", _BLOCKS, weight=3)
def blocked(g: Composer, x: Value) -> Value:
    """A convolution enters the blocked layout, and the nodes after it can stay there."""
    y = convolved(g, x, _BLOCKS.widths)
    for _ in range(g.integer(1, 3)):
        match g.integer(0, 6):
            case 0:
                y = activation(g, y)
            case 1:
                y = pooled(g, y)
            case 2:
                y = batch_normalized(g, y)
            case 3:
                y = g.either(
                    g.pick(("Add", "Mul", "Sum")), y, g.add("GlobalAveragePool", y) if g.one_in(3) else g.like(y)
                )
            case 4:
                y = g.add("Concat", y, g.add("Relu", g.like(y)), axis=g.usually(1, -3, 2))
            case 5:
                y = resized(g, y)
            case _:
                y = convolved(g, y, _BLOCKS.widths)
        if not _BLOCKS.fits(y):
            break
    return g.add("Transpose", y, perm=g.usually([0, 2, 3, 1], [0, 3, 2, 1])) if g.one_in(4) else y


@family("TransposeOptimizer_CPUExecutionProvider", "Transpose Resize MaxPool", _CHANNELS_LAST, opsets=since(12))
def channels_last(g: Composer, x: Value) -> Value:
    """A node between two changes of layout. The CPU can pool 8-bit integers in either."""
    x = g.cast(g.add("Abs", x), g.pick(("uint8", "int8"))) if not g.one_in(3) else x
    y = g.add("Transpose", x, perm=g.usually([0, 3, 1, 2], [0, 3, 2, 1]))
    if g.one_in(2):
        y = resized(g, y)
    else:
        y = g.add_many("MaxPool", g.usually(1, 2), y, **window(g, y, dilated=True))[0]
    return g.add("Transpose", y, perm=g.usually([0, 2, 3, 1], [0, 3, 2, 1]))


@family("SliceConcatToSpaceToDepthFusion", "Slice Concat", _EVEN, weight=2)
def focus(g: Composer, x: Value) -> Value:
    """Every other row and column, in the four phases, stacked as channels."""
    phases = [[0, 0], [0, 1], [1, 0], [1, 1]]
    end = g.usually(g.pick((INT64.max, max(map(max, x.shapes)))), INT32.max, -1, 2)
    if any(extent % 2 for shape in x.shapes for extent in shape[2:]):
        end = min(x.least(2), x.least(3)) // 2 * 2  # The phases of an odd extent differ in size.
    axes = g.pick(([2, 3], [-2, -1], [3, 2]))
    parts = [
        g.add("Slice", x, starts=g.usually(phase, phase[::-1], [0, 0]), ends=[end, end], axes=axes, steps=[2, 2])
        for phase in (g.shuffled(phases) if g.one_in(2) else phases)
    ]
    return g.add("Concat", *parts, axis=g.usually(g.pick((1, -3)), 0, 2))
