"""Layer normalization: spelled out as exporters write it, and behind a residual connection."""

from ..graphs.builder import Value
from .composer import Composer
from .family import Operand, family, since

_EPSILONS = (1e-5, 0.25, 1e-12, 1e-2)  # Only a large one shows when a fusion loses it.
_ROWS = Operand(dtypes=("float32",) * 5 + ("float16", "float64"))
_SEQUENCES = Operand(ranks=(3,) * 6 + (2, 4), batched=True)  # batch, position, feature


def _axes(g: Composer, x: Value) -> list[int]:
    """The last axis or the last two, counted from either end."""
    trailing = list(range(-min(g.pick((1, 1, 1, 2)), x.rank), 0))
    axes = g.usually(trailing, [-x.rank], trailing[::-1], sorted({-x.rank, -1}))
    return [axis + x.rank for axis in axes] if g.one_in(3) else axes


def _mean(g: Composer, x: Value, axes: list[int]) -> Value:
    return g.add("ReduceMean", x, axes=g.usually(axes, [-1], [0], None), keepdims=g.usually(g.pick((None, 1)), 0))


def _root_mean_square(g: Composer, x: Value, axes: list[int]) -> Value:
    mean = _mean(g, g.add("Pow", x, g.number(x, g.usually(2, 4, 1, 3))), axes)
    return g.add("Sqrt", g.either("Add", mean, g.number(x, g.pick(_EPSILONS))))


def _affine(g: Composer, op: str, x: Value, axes: list[int]) -> Value:
    shape = [x.static(axis) or 1 for axis in range(-len(axes), 0)]
    return g.either(op, x, g.along(x) if len(axes) == 1 else g.parameter(g.usually(shape, shape[1:]), x.dtype))


@family("LayerNormFusionL1 LayerNormFusionL2", "ReduceMean Sub Pow Sqrt Div", _ROWS, weight=3)
def layer_norm(g: Composer, x: Value) -> Value:
    """Exporters repeat the subtraction, and compute float16 in float32."""
    axes = _axes(g, x)
    wide = g.cast(x, g.pick((x.dtype, "float32")))
    mean = _mean(g, wide, axes)
    centred = g.ordered("Sub", wide, mean)
    numerator = g.ordered("Sub", wide, mean) if g.one_in(4) else centred
    y = g.ordered("Div", numerator, _root_mean_square(g, centred, axes))
    y = g.cast(y, g.pick((x.dtype, y.dtype)))
    return _affine(g, g.usually("Add", "Sub"), _affine(g, "Mul", y, axes), axes)


@family("SimplifiedLayerNormFusion", "Pow ReduceMean Sqrt Div", _ROWS, weight=2)
def rms_norm(g: Composer, x: Value) -> Value:
    axes = _axes(g, x)
    wide = g.cast(x, g.pick((x.dtype, "float32")))
    numerator = g.data(x.shapes, wide.dtype) if g.misses() else wide
    y = g.ordered("Div", numerator, _root_mean_square(g, wide, axes))
    return _affine(g, "Mul", g.cast(y, g.pick((x.dtype, y.dtype))), axes)


def normalized(g: Composer, x: Value) -> Value:
    """LayerNormalization as one node where the opset has it, and spelled out for an earlier fusion to find."""
    if g.opset < 17:
        centred = g.add("Sub", x, g.add("ReduceMean", x, axes=[-1]))
        y = g.add("Div", centred, _root_mean_square(g, centred, [-1]))
        return g.add("Add", g.add("Mul", y, g.along(y)), g.along(y))
    axis = g.usually(g.pick((-1, x.rank - 1)), 0, max(x.rank - 2, 0))
    shape = [x.static(each) or 1 for each in range(axis % x.rank, x.rank)]
    shape = g.usually(shape, shape[-1:])
    scale = g.parameter(shape, x.dtype)
    bias = None if g.misses() else g.parameter(shape, x.dtype)
    epsilon = g.pick((None, *_EPSILONS))
    return g.add_many("LayerNormalization", g.usually(1, 2, 3), x, scale, bias, axis=axis, epsilon=epsilon)[0]


def _residual(g: Composer, x: Value) -> Value:
    """Another value of the same shape. A near miss broadcasts over the batch or the positions."""
    unit = g.usually(None, 0, x.rank - 2)
    shapes = [[1 if axis == unit else extent for axis, extent in enumerate(shape)] for shape in x.shapes]
    return g.data([shape[1:] for shape in shapes] if g.misses() else shapes, x.dtype)


@family("SkipLayerNormFusion", "Add LayerNormalization", _SEQUENCES, weight=2)
def skip_layer_norm(g: Composer, x: Value) -> Value:
    skip = x if g.misses() else _residual(g, x)
    total = g.either("Add", g.either("Add", x, g.along(x)) if g.one_in(2) else x, skip)
    y = normalized(g, total)
    return g.add("Add", y, total) if g.one_in(6) else y


@family("BiasSkipLayerNormFusion", "MatMul Add LayerNormalization", _SEQUENCES, opsets=since(17), weight=2)
def projected_skip_layer_norm(g: Composer, x: Value) -> Value:
    """A bias on the left is not taken by SkipLayerNormFusion, and so is left for this one. It looks through a Cast."""
    y = g.add("MatMul", x, g.parameter([x.least(-1)] * 2, x.dtype))
    y = g.cast(y, g.pick((y.dtype, "float32")))
    y = g.ordered("Add", g.along(y), y)
    return normalized(g, g.either("Add", y, _residual(g, y)))
