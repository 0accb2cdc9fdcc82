"""Contrib products and convolutions of floats, most with a transpose, a scale or an activation fused in."""

from typing import Any

import numpy as np

from ...roles import Choice, Data, Indices, Scalar, Sizes
from ..calls import Call, Context, Members, declare
from .elementwise import broadcastable
from .windows import convolution, window

# With the parameters that each takes.
_CONVOLUTION_ACTIVATIONS = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "LeakyRelu": (0.125,),
    "Clip": (-1.0, 2.0),
    "HardSigmoid": (0.25, 0.5),
}
_GEMM_ACTIVATIONS = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Elu": ("alpha",),
    "LeakyRelu": ("alpha",),
    "ThresholdedRelu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "ScaledTanh": ("alpha", "beta"),
    "ParametricSoftplus": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}


def convolution_activation(c: Context) -> dict[str, Any]:
    name, is_fused = c.pick(list(_CONVOLUTION_ACTIVATIONS)), not c.one_in(4)
    parameters = _CONVOLUTION_ACTIVATIONS[name]
    return {
        "activation": c.when(is_fused, Choice(list(_CONVOLUTION_ACTIVATIONS), name)),
        "activation_params": c.when(is_fused and parameters, np.array(parameters or (1.0,))),
    }


def matrix(rows: int, columns: int, transposed: bool) -> tuple[int, int]:
    return (columns, rows) if transposed else (rows, columns)


@declare("contrib-FusedConv")
def fused_convolution(c: Context) -> Call:
    if not c.one_in(3):
        image, weights, attributes = convolution(c)
        return Call(
            Data(image), Data(weights), c.optional(Data(weights[:1])), **attributes, **convolution_activation(c)
        )
    slide = window(c, c.pick((2, 1, 3)))
    batch, channels, filters = (c.integer(1, 3) for _ in range(3))
    return Call(
        Data((batch, channels, *slide.image)),
        W=Data((filters, channels, *slide.kernel)),
        B=c.optional(Data((filters,))),
        Z=Data((batch, filters, *slide.positions)),
        **slide.attributes(c),
        **convolution_activation(c),
    )


@declare("contrib-FusedGemm")
def fused_gemm(c: Context) -> Call:
    rows, depth, columns = c.shape(3, 0)
    left, right, activation = c.one_in(2), c.one_in(2), c.pick(list(_GEMM_ACTIVATIONS))
    return Call(
        Data(matrix(rows, depth, left)),
        Data(matrix(depth, columns, right)),
        C=c.optional(Data(broadcastable(c, (rows, columns)))),
        transA=left,
        transB=right,
        alpha=c.optional(Scalar()),
        beta=c.optional(Scalar((1.0, 0.0, 0.5))),
        activation=Choice(list(_GEMM_ACTIVATIONS), activation),
        **{f"activation_{name}": Scalar() for name in _GEMM_ACTIVATIONS[activation]},
    )


@declare("contrib-FusedMatMul contrib-TransposeMatMul")
def fused_matmul(c: Context) -> Call:
    """With `transBatch`, a factor has its rows first, ahead of its batch."""
    batch = tuple(c.integer(1, 3) for _ in range(c.integer(0, 2)))
    rows, depth, columns = c.shape(3, 0)
    moves = bool(batch) and c.has("transBatchA") and c.one_in(3)
    factors, attributes = [], {}
    for name, extents in (("A", (rows, depth)), ("B", (depth, columns))):
        transposed, moved = c.one_in(2), moves and c.one_in(2)
        first, last = matrix(*extents, transposed)
        leading = batch if moves else broadcastable(c, batch)
        if not moves and not transposed and c.one_in(8):
            factors.append(Data((depth,)))
        else:
            factors.append(Data((first, *leading, last) if moved else (*leading, first, last)))
        attributes |= {f"trans{name}": transposed, f"transBatch{name}": moved}
    return Call(*factors, alpha=c.optional(Scalar()), **attributes)


@declare("contrib-CDist")
def distances(c: Context) -> Call:
    left, right, features = c.shape(3)
    return Call(Data((left, features)), Data((right, features)), metric=Choice(("sqeuclidean", "euclidean")))


@declare("contrib-SparseToDenseMatMul")
def sparse_product(c: Context) -> Call:
    """The sparse factor lists the row and the column of each value."""
    rows, depth, columns = c.shape(3)
    left, right, count = c.one_in(2), c.one_in(2), c.integer(1, min(rows, depth))
    members = {
        "shape": Sizes(matrix(rows, depth, left)),
        "values": Data((count,)),
        "indices": Indices((count, 2), min(rows, depth), distinct=True),
    }
    return Call(
        Members("sparse", members),
        Data(matrix(depth, columns, right), dtype=c.dtype(container="sparse")),
        transA=left,
        transB=right,
        alpha=c.optional(Scalar()),
    )
