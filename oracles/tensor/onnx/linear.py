"""Matrix products."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence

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


@operator("Det", rules="not-square", classes="empty", strength="shape")
def determinant(c: Call, x: Array) -> Array | Inexact:
    c.require(x.ndim >= 2 and x.shape[-1] == x.shape[-2], "not-square")
    c.may_refuse(x.shape[-1] == 0, "the matrices are empty")
    return numeric.opened(np.zeros(x.shape[:-2], x.dtype))


_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_Labels = list[str]


def _labels(c: Call, term: str, rank: int) -> _Labels:
    """One for each axis. Those of an ellipsis are numbers, counted from its end."""
    before, ellipsis, after = term.partition("...")
    hidden = rank - len(before) - len(after)
    c.require(hidden == 0 or (hidden > 0 and ellipsis), "rank-mismatch")
    return [*before, *map(str, reversed(range(hidden))), *after]


def _equation(c: Call, equation: str, ranks: list[int]) -> tuple[list[_Labels], _Labels]:
    """The labels of each operand, and of the result."""
    c.unspecified(re.search(r"[-.] +[>.]", equation), "a space within an arrow or an ellipsis")
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    c.require(all(map(_TERM.fullmatch, (*terms, right))), "malformed-equation")
    c.require(len(terms) == len(ranks), "operand-count")
    c.may_refuse("" in terms, "a scalar's term is empty")
    inputs = [_labels(c, term, rank) for term, rank in zip(terms, ranks, strict=True)]
    hidden = {sum(map(str.isdigit, labels)) for term, labels in zip(terms, inputs, strict=True) if "..." in term}
    c.may_refuse(len(hidden) > 1, "by the spec every ellipsis stands for as many axes")
    if not arrow:
        right = "..." + "".join(sorted(label for label, n in Counter(left).items() if n == 1 and label.isalpha()))
    c.unspecified(any(hidden) and "..." not in right, "NumPy refuses to sum over an ellipsis, and PyTorch does it")
    c.may_refuse(arrow and "..." in right and not hidden, "only the result has an ellipsis")
    result = _labels(c, right, len(right.replace("...", "")) + max(hidden, default=0))
    c.require(len(set(result)) == len(result) and set(result) <= set().union(*inputs), "result-labels")
    return inputs, result


@operator(
    "Einsum",
    rules="malformed-equation operand-count rank-mismatch result-labels not-broadcastable size-overflow",
    classes=f"empty scalar huge diagonal {VALUES}",
)
def einsum(c: Call, *operands: Array, equation: str) -> Array | Inexact:
    inputs, result = _equation(c, equation, [operand.ndim for operand in operands])
    seen: dict[str, set[int]] = {}
    for labels, operand in zip(inputs, operands, strict=True):
        c.note("diagonal", len(set(labels)) < len(labels))
        for label, extent in zip(labels, operand.shape, strict=True):
            seen.setdefault(label, set()).add(extent)
    extents = {label: c.broadcast(*([extent] for extent in found))[0] for label, found in seen.items()}
    c.unspecified(any(len(seen[label]) > 1 for label in seen if label.isalpha()), "NumPy broadcasts a named axis too")
    c.note_values(*operands)
    shape = c.sized((extents[label] for label in result), operands[0].dtype)
    c.undecided(len(seen) > 32 or math.prod(filter(None, extents.values())) > 64 * c.max_elements, "too many products")
    numbers = {label: number for number, label in enumerate(seen)}

    def formula(*arrays: Array) -> Array:
        pairs = [(array, [numbers[label] for label in labels]) for array, labels in zip(arrays, inputs, strict=True)]
        total = np.einsum(*itertools.chain(*pairs), [numbers[label] for label in result])
        return np.asarray(total, arrays[0].dtype).reshape(shape)

    terms = math.prod(extent for label, extent in extents.items() if label not in result)
    # An operand may be summed, or multiplied with another, before it meets a factor that keeps the total finite.
    is_unsafe = len(operands) > 1 and operands[0].dtype.kind == "f" and not _stays_normal(operands, terms)
    return numeric.opened(numeric.sum_of_products(formula, *operands, terms=terms), is_unsafe)


def _stays_normal(operands: Sequence[Array], terms: int) -> bool:
    """Whether every sum of products of some of the operands is finite, and no such product is subnormal."""
    info = np.finfo(operands[0].dtype)
    sizes = [abs(operand[operand != 0].astype(np.float64)) for operand in operands]
    most = terms * math.prod(size.max(initial=1) for size in sizes)
    return most < float(info.max) / 2 and math.prod(size.min(initial=1) for size in sizes) >= float(info.tiny)
