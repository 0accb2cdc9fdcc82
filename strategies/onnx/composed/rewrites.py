"""Rules that drop, fold or share nodes. The moves of `graph_cases` already make the patterns of most."""

import numpy as np

from ..graphs import algebra, layout, sizes
from ..graphs.builder import Value
from .composer import Composer
from .family import Operand, family

_ANY = Operand(dtypes=("float32",) * 4 + ("float16", "float64", "int32", "int64"))
_MATRICES_AND_UP = Operand(ranks=(2, 3, 4))
_HALVES = Operand(dtypes=("float16",))

family("EliminateIdentity EliminateSlice ExpandElimination CastElimination", "Identity Slice Expand", _ANY)(
    layout.no_op
)
family("NoopElimination", "Add Sub Mul Div", _ANY)(algebra.neutral)
family("DivMulFusion", "Div Mul", _ANY)(algebra.reciprocal)
family("FuseReluClip", "Relu Clip")(algebra.activations)
family("NotWhereFusion", "Not Where", _ANY)(algebra.choose_between)
family("RemoveDuplicateCastTransformer", "Cast", _ANY)(algebra.casts)
family("CommonSubexpressionElimination ConstantSharing", "Flatten ConstantOfShape", _ANY)(algebra.near_twins)
family("TransposeOptimizer", "Transpose", _MATRICES_AND_UP, weight=2)(algebra.between_transposes)
family("ReshapeFusion ConstantFolding FreeDimensionOverrideTransformer", "Shape Reshape", Operand(extents=(2, 3, 1)))(
    sizes.reshape_by_shape
)
family("GatherToSliceFusion", "Range Gather", _ANY)(sizes.gather_a_range)


@family("GatherSliceToSplitFusion", "Gather Slice", Operand(widths=(2, 3, 4)))
def pieces(g: Composer, x: Value) -> Value | None:
    return (
        layout.pieces(g, x) if any(2 <= (x.static(axis) or 0) <= 5 for axis in range(x.rank)) else layout.gather(g, x)
    )


@family("UnsqueezeElimination ConstantFolding", "Unsqueeze")
def computed_constant(g: Composer, x: Value) -> Value:
    value = g.add("Unsqueeze", g.along(x), axes=g.pick(([0], [-2], [1, 0])))
    if g.one_in(2):
        value = g.add(g.pick(("Tanh", "Exp", "Softmax")), value)
    return g.either("Mul", x, value)


@family("PreShapeNodeElimination", "Cast Shape", _ANY)
def shape_of_cast(g: Composer, x: Value) -> Value:
    y = g.add("Transpose", x) if g.misses() else g.cast(x, "float64" if x.dtype == "float32" else "float32")
    return g.add("Reshape", x, g.add("Shape", y))


@family("CastChainElimination", "Cast")
def cast_chain(g: Composer, x: Value) -> Value:
    """The rule is opt-in because it drops a Cast that rounds. So it is turned on only where no Cast does."""
    if any(node.op == "Cast" for node in g.nodes):
        return g.add("Identity", x)
    y = g.cast(g.cast(x, "float64"), g.pick(("float32", "float16")))
    g.config["optimization.enable_cast_chain_elimination"] = "1"
    g.barred.add("Cast")
    return y


@family("CastFloat16Transformer FuseFp16InitializerToFp32NodeTransformer", "MatMul Cast", _HALVES)
def half_precision(g: Composer, x: Value) -> Value:
    """The CPU has few float16 kernels, so Casts are put around nodes, and folded into their constants."""
    for _ in range(g.integer(1, 3)):
        if g.one_in(2):
            x = g.add("MatMul", x, g.stored(g.reals([x.least(-1)] * 2, x.dtype) / np.float16(4)))
        else:
            x = g.either(g.pick(("Mul", "Add", "Max")), x, g.along(x))
    return x
