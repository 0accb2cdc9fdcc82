"""Matrix products."""

import numpy as np

from .. import numeric
from ..case import Array, Shape
from ..operator import Call
from ..values import Inexact
from .registry import VALUES, operator

MATMUL_RULES = "scalar-operand inner-mismatch not-broadcastable"
MATMUL_CLASSES = "empty empty-inner vector broadcast"


def product_shape(c: Call, a: Array, b: Array) -> Shape:
    c.require(a.ndim and b.ndim, "scalar-operand")
    inner = a.shape[-1]
    c.require(inner == b.shape[max(b.ndim - 2, 0)], "inner-mismatch")
    batch = c.broadcast(a.shape[:-2], b.shape[:-2])
    c.note("empty-inner", inner == 0)
    c.note("vector", 1 in (a.ndim, b.ndim))
    c.note("broadcast", a.shape[:-2] != b.shape[:-2])
    return *batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ())


@operator("MatMul", rules=MATMUL_RULES, classes=f"{MATMUL_CLASSES} {VALUES}")
def matmul(c: Call, a: Array, b: Array) -> Array | Inexact:
    product_shape(c, a, b)
    c.note_values(a, b)
    return numeric.sum_of_products(np.matmul, a, b, terms=a.shape[-1])


@operator(
    "Gemm",
    rules="rank-not-two vector-operand inner-mismatch not-broadcastable",
    classes=f"empty empty-inner transposed scaled {VALUES}",
)
def gemm(
    c: Call,
    a: Array,
    b: Array,
    bias: Array | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array | Inexact:
    c.require(b.ndim == 2 and a.ndim and (a.ndim <= 2 or c.opset >= 29), "rank-not-two")
    c.require(a.ndim > 1 or c.opset >= 29, "vector-operand")
    a, b = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a, b.T if transB else b
    bias = np.zeros((), a.dtype) if bias is None else bias
    c.require(a.shape[-1] == b.shape[0], "inner-mismatch")
    shape = *a.shape[:-1], b.shape[1]
    c.require(c.broadcast(shape, bias.shape) == shape, "not-broadcastable")
    c.note("empty-inner", len(b) == 0)
    c.note("transposed", transA or transB)
    c.note("scaled", (alpha, beta) != (1, 1))
    c.note_values(a, b, bias)
    scales = np.array([alpha, beta], np.float32)
    c.unspecified((scales.astype(a.dtype) != scales).any(), "the element type cannot hold alpha or beta")

    def formula(a: Array, b: Array, bias: Array, scales: Array) -> Array:
        return scales[0] * (a @ b) + scales[1] * bias

    result = numeric.sum_of_products(formula, a, b, bias, scales.astype(a.dtype), terms=len(b) + 1)
    # A factor below 1 hides an overflow of the product itself, and one above 1 may be applied to an operand first.
    return numeric.opened(result, "scaled" in c.classes and bool(c.classes & set(VALUES.split())))
