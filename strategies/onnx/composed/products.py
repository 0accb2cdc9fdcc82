"""Matrix products, and what is folded into them."""

import math

from ..graphs.builder import Value
from .activations import activation
from .composer import Composer
from .convolutions import batch_normalized
from .family import Operand, family

COLUMNS = (3, 4, 1, 8, 17)
MATRICES = Operand(ranks=(2,))
_BATCHES = Operand(ranks=(2, 3, 3, 4))


def projected(g: Composer, x: Value) -> Value:
    return g.add("MatMul", x, g.parameter([x.least(-1), g.pick(COLUMNS)], x.dtype))


def _gemm(g: Composer, x: Value, *, biased: bool) -> Value:
    columns, turned = g.pick(COLUMNS), g.pick((None, 1))
    weights = g.parameter([columns, x.least(-1)] if turned else [x.least(-1), columns], x.dtype)
    bias = g.parameter(g.pick(([columns], [], [1, columns], [x.static(0) or 1, 1])), x.dtype) if biased else None
    alpha, beta = (g.pick((None, None, 0.375, -2.0, 0.0)) for _ in range(2))
    return g.add("Gemm", x, weights, bias, transB=turned, alpha=alpha, beta=beta)


@family("MatMulAddFusion GemmActivationFusion", "MatMul Add", weight=2)
def linear(g: Composer, x: Value) -> Value:
    y = projected(g, x)
    y = g.either("Add", y, g.like(y) if g.one_in(5) else g.along(y))
    return activation(g, y) if g.one_in(2) else y


@family("GemmActivationFusion", "Gemm", MATRICES)
def gemm_activation(g: Composer, x: Value) -> Value:
    return activation(g, _gemm(g, x, biased=g.one_in(2)))


@family("GemmSumFusion", "Gemm Sum", MATRICES)
def gemm_sum(g: Composer, x: Value) -> Value:
    y = _gemm(g, x, biased=g.misses())
    terms = [g.like(y) if g.one_in(2) else g.along(y) for _ in range(g.usually(1, 0, 2))]
    return g.add("Sum", *g.shuffled([y, *terms]))


@family("GemmTransposeFusion", "Gemm Transpose", MATRICES)
def gemm_transpose(g: Composer, x: Value) -> Value:
    """Each operand and the result may be transposed by a node, and each operand by an attribute as well."""

    def turned(value: Value) -> Value:
        return g.add("Transpose", value, perm=g.usually(g.pick(([1, 0], None)), [0, 1])) if g.one_in(2) else value

    a, flip_a = turned(x), g.pick((0, 1))
    columns = g.pick(COLUMNS)
    inner = [shape[1 - flip_a] for shape in a.shapes]
    flip_b, by_node = g.pick((0, 1)), g.pick((0, 1))
    b = g.data([(columns, k) if flip_b != by_node else (k, columns) for k in inner], x.dtype)
    b = g.add("Transpose", b, perm=[1, 0]) if by_node else b
    bias = g.parameter([columns], x.dtype) if g.misses() else None
    return turned(g.add("Gemm", a, b, bias, transA=flip_a, transB=flip_b, alpha=g.pick((None, 0.375))))


@family("MatMul_BatchNormalization_Fusion", "MatMul BatchNormalization", MATRICES)
def matmul_batch_norm(g: Composer, x: Value) -> Value:
    """The matcher looks through a Reshape or a Transpose."""
    y = projected(g, x)
    if g.one_in(4):
        y = g.add("Reshape", y, shape=g.usually([-1, y.least(1)], [-1, 1], [-1, y.least(1), 1], [1, 1, -1]))
    elif y.static(0) and g.one_in(4):
        y = g.add("Transpose", y, perm=g.usually([0, 1], [1, 0]))
    return batch_normalized(g, y)


def _scaled(g: Composer, x: Value) -> Value:
    factor = g.along(x) if g.misses() else g.number(x, g.pick((math.sqrt(8), 0.125, -3)))
    return g.either("Mul", x, factor) if g.one_in(2) else g.ordered("Div", x, factor)


@family(
    "MatMulScaleFusion MatmulTransposeFusion MatMulActivationFusion", "MatMul Transpose Softmax", _BATCHES, weight=2
)
def scores(g: Composer, x: Value) -> Value:
    """The product of queries and transposed keys, scaled on any side. The matcher looks through a Cast."""
    axes = list(range(x.rank))
    keys = g.add("Transpose", g.like(x), perm=[*axes[:-2], axes[-1], axes[-2]])
    dtype = g.usually(x.dtype, "float32", "float64")
    operands = [_scaled(g, side) if g.one_in(3) else side for side in (g.cast(x, dtype), g.cast(keys, dtype))]
    y = g.add("MatMul", *g.usually(operands, operands[::-1]))
    y = _scaled(g, y) if g.one_in(2) else y
    return g.add("Softmax", y, axis=g.pick((-1, 0))) if g.one_in(3) else y
