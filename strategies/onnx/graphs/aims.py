"""Which moves make an operator, and which make the patterns that an optimizer pass looks for."""

from collections.abc import Set
from typing import NamedTuple

from . import algebra, layout, sizes
from .builder import Move


class Aim(NamedTuple):
    moves: tuple[Move, ...]
    needs: tuple[frozenset[str], ...]  # A graph meets the aim if it has an operator of each set.

    def is_met_by(self, ops: Set[str]) -> bool:
        return all(ops & choices for choices in self.needs)


def _aim(needs: str, *moves: Move) -> Aim:
    """`needs` is written as in "Pad Conv|MaxPool"."""
    return Aim(moves, tuple(frozenset(choices.split("|")) for choices in needs.split()))


_MADE_BY: dict[Move, str] = {
    algebra.elementwise: "Add Mul Sub Max Min Neg Abs Relu Equal Less",
    algebra.neutral: "Add Sub Mul Div",
    algebra.activations: "Relu Clip",
    algebra.choose_between: "Not Where",
    algebra.casts: "Cast",
    algebra.reduce: "ReduceSum ReduceMax ReduceMin ReduceMean ReduceL1 ArgMax ArgMin CumSum",
    algebra.between_transposes: "Transpose",
    algebra.product: "MatMul Gemm Sum",
    algebra.window: "Conv MaxPool AveragePool Pad",
    algebra.quantized: "QuantizeLinear DequantizeLinear",
    layout.no_op: "Identity Cast Expand Slice Tile Concat",
    layout.transpose: "Transpose",
    layout.tile: "Tile",
    layout.reshapes: "Reshape",
    layout.squeezing: "Squeeze Unsqueeze Flatten",
    layout.slice_: "Slice",
    layout.pad: "Pad",
    layout.gather: "Gather",
    layout.concat: "Concat",
    layout.pieces: "Split Gather Slice",
    sizes.reshape_by_shape: "Shape Reshape",
    sizes.like: "Shape Size ConstantOfShape Expand",
    sizes.gather_a_range: "Range Gather",
    sizes.slice_by_shape: "Slice Mod",
}

OPERATOR_AIMS = {
    op: _aim(op, *(move for move, made in _MADE_BY.items() if op in made.split()))
    for op in " ".join(_MADE_BY.values()).split()
}

PASS_AIMS = {
    "CastElimination": _aim("Cast", layout.no_op, algebra.casts),
    "ClipQuantRewrite": _aim("Clip QuantizeLinear", algebra.quantized),
    "CommonSubexpressionElimination": _aim("Identity Flatten|ConstantOfShape|Add", algebra.near_twins),
    "ConstantFolding": _aim("Shape", sizes.like, sizes.reshape_by_shape, sizes.slice_by_shape),
    "ConvActivationFusion": _aim("Conv Relu|Clip", algebra.window),
    "ConvAddFusion": _aim("Conv Add", algebra.window),
    "ConvMulFusion": _aim("Conv Mul", algebra.window),
    "DivMulFusion": _aim("Div Mul", algebra.reciprocal),
    "EliminateIdentity": _aim("Identity", layout.no_op),
    "EliminateSlice": _aim("Slice", layout.no_op),
    "ExpandElimination": _aim("Expand", layout.no_op),
    "FuseReluClip": _aim("Relu Clip", algebra.activations),
    "GatherSliceToSplitFusion": _aim("Gather|Slice", layout.pieces),
    "GatherToSliceFusion": _aim("Range Gather", sizes.gather_a_range),
    "GemmActivationFusion": _aim("Gemm Relu|Clip", algebra.product),
    "GemmSumFusion": _aim("Gemm Sum", algebra.product),
    "GemmTransposeFusion": _aim("Gemm Transpose", algebra.product),
    "MatMulAddFusion": _aim("MatMul Add", algebra.product),
    "MatMulScaleFusion": _aim("MatMul Mul|Div", algebra.product),
    "MatmulTransposeFusion": _aim("MatMul Transpose", algebra.product),
    "NchwcTransformer": _aim("Conv|MaxPool|AveragePool", algebra.window),
    "NoopElimination": _aim("Add|Sub|Mul|Div", algebra.neutral),
    "NotWhereFusion": _aim("Not Where", algebra.choose_between),
    "Pad_Fusion": _aim("Pad Conv|MaxPool|AveragePool", algebra.window),
    "QDQPropagationTransformer": _aim("DequantizeLinear Transpose|Unsqueeze|MaxPool", algebra.quantized),
    "ReluQuantRewrite": _aim("Relu QuantizeLinear", algebra.quantized),
    "ReshapeFusion": _aim("Reshape", sizes.reshape_by_shape, layout.reshapes),
    "TransposeOptimizer": _aim("Transpose", algebra.between_transposes),
}
"""By ONNX Runtime's names. Such a graph has the pass's pattern or a near miss of it, so the pass may leave it alone."""
