"""Generators for elementwise operators, matrix products, casts and quantization."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...oracles.tensor.case import DTYPES, Array
from ...oracles.tensor.onnx.types import TYPE_CODES
from ..tensors import limits
from .draft import Draft, Operands, drafts


def _broadcasting(g: Draft, rank: int, count: int) -> list[list[int]]:
    whole = g.shape(rank)
    shapes = [g.broadcast_part(whole) for _ in range(count)]
    if count > 1 and g.breaks(3):
        shapes[-2:] = g.shuffled([list(whole), g.bent(whole, rank=False)])
    return shapes


@drafts("Add Sub Mul Div Mod Equal Less LessOrEqual Greater GreaterOrEqual And Or Max Min Sum Neg Abs Relu Not")
def elementwise(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank()
    count = 1 if g.op in ("Neg", "Abs", "Relu", "Not") else g.pick((2, 1, 3)) if g.op in ("Max", "Min", "Sum") else 2
    fmod = 1 if g.op == "Mod" and ("float" in dtype or g.one_in(3)) else None
    for _ in g.sweep():
        shapes = _broadcasting(g, rank, count)
        if dtype.startswith("int") and g.one_in(4):  # The ends of the type against the units, where overflow begins.
            palettes = g.shuffled([(np.iinfo(dtype).min, np.iinfo(dtype).max), (1, -1)])
            operands = [g.numbers(shape, palettes[i % 2], dtype) for i, shape in enumerate(shapes)]
        else:
            operands = [g.data(shape, dtype, extreme=True) for shape in shapes]
        yield g.call(*operands, fmod=fmod)


@drafts("Where")
def where(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(1), g.rank()
    for _ in g.sweep():
        condition, *branches = g.shuffled(_broadcasting(g, rank, 3))
        yield g.call(g.data(condition, "bool"), *(g.data(shape, dtype, extreme=True) for shape in branches))


@drafts("Clip")
def clip(g: Draft) -> Iterator[Operands]:
    dtype, rank, bounded = g.dtype(), g.rank(), [not g.one_in(3) for _ in range(2)]
    for _ in g.sweep():
        bounds = [g.scalar(g.data((), dtype, extreme=True), dtype) if given else None for given in bounded]
        yield g.call(g.data(g.shape(rank), dtype, extreme=True), *bounds)


@drafts("MatMul")
def matmul(g: Draft) -> Iterator[Operands]:
    dtype, batch, vectors = g.dtype(), g.rank(0, 2), [g.one_in(4) for _ in range(2)]
    for _ in g.sweep():
        (m, k, n), (left, right) = g.shape(3), (each[-2:] for each in _broadcasting(g, batch, 2))
        inner = g.other(k) if g.breaks(5) else k
        shapes = [[k] if vectors[0] else [*left, m, k], [inner] if vectors[1] else [*right, inner, n]]
        if g.breaks(20):
            shapes[g.integer(0, 1)] = []
        extreme = g.one_in(3)
        yield g.call(*(g.data(shape, dtype, extreme=extreme) for shape in shapes))


@drafts("Gemm")
def gemm(g: Draft) -> Iterator[Operands]:
    dtype, biased = g.pick(("float32", g.dtype())), not g.one_in(3)
    flips = {name: g.pick((None, 1)) for name in ("transA", "transB")}
    scales = {name: g.pick((None, None, 2.0, 0.5, -1.0, 0.0)) for name in ("alpha", "beta")}
    for _ in g.sweep():
        m, k, n = g.shape(3)
        shapes = [[k, m] if flips["transA"] else [m, k], [n, k] if flips["transB"] else [k, n]]
        shapes += [g.broadcast_part((m, n))] * biased
        extreme = g.one_in(4)
        yield g.call(
            *(g.data(g.bent(s) if g.breaks(7) else s, dtype, extreme=extreme) for s in shapes), **flips, **scales
        )


@drafts("Cast")
def cast(g: Draft) -> Iterator[Operands]:
    dtype, to, rank = g.dtype(without=["string"]), g.pick(DTYPES[:-1]), g.rank()
    for _ in g.sweep():
        x = g.data(g.shape(rank), dtype, extreme=True)
        if x.size and dtype != "bool" and g.one_in(2):  # Around the limits of the other type too.
            with np.errstate(all="ignore"):
                x = g.numbers(x.shape, limits(to), to).astype(dtype)
        yield g.call(x, to=TYPE_CODES[to])


def _parameter_shape(shape: Sequence[int], axis: int, form: str, block: int) -> list[int]:
    if form == "blocked":
        return [-(-extent // block) if each == axis else extent for each, extent in enumerate(shape)]
    return [shape[axis]] if form == "per-axis" else []


@drafts("QuantizeLinear DequantizeLinear")
def quantization(g: Draft) -> Iterator[Operands]:
    quantizes = g.op == "QuantizeLinear"
    real = "float16" if g.opset >= 19 and g.one_in(4) else "float32"
    stored = g.dtype(2) if quantizes or g.one_in(2) else g.pick(("uint8", "int8"))
    form = g.pick(["per-tensor", *["per-axis"] * g.has("axis"), *["blocked"] * g.has("block_size")])
    rank = g.rank({"per-tensor": 0, "per-axis": 2, "blocked": 1}[form])
    written, axis = (None, 0) if form == "per-tensor" else g.axis(rank)
    block = written_block = g.pick((2, 1, 3, 4)) if form == "blocked" else 0
    if block and g.breaks(5):
        written_block = g.pick((block + 1, -block, g.huge()))
    centred = stored != "int32" and not g.one_in(3)
    for _ in g.sweep():
        shape = g.shape(rank)
        extents = _parameter_shape(shape, axis, form, block)
        extents = g.bent(extents) if g.has("axis") and g.breaks(4) else extents
        scale = g.numbers(extents, (1, 0.5, 2, 0.25, 3) if g.one_in(4) else (1, 0.5, 2, 0.25), real)
        zero: Array | None = None
        if centred or (quantizes and stored != "uint8"):
            zero = g.data(g.bent(extents) if g.breaks(8) else extents, stored, extreme=True)
        x = g.data(shape, real if quantizes else stored, extreme=True)
        yield g.call(x, scale, zero, axis=written, block_size=written_block or None)
