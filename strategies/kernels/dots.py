"""Matrix products, of any factors."""

import math

from ...oracles.kernel.dtypes import FLOAT8S, is_float, numpy_dtype
from ...oracles.kernel.language import Expr, Type
from ...oracles.kernel.library import products
from .builder import Builder
from .indices import read_offsets
from .leaves import Inner, converted, leaf, load
from .spans import op
from .types import any_dtype


def _factor_types(g: Builder, dtype: str) -> list[str]:
    """Those whose product may have this type."""
    names = ["float16"] * 6 + ["bfloat16"] * 2 + ["float32"] * 2 + ["int8"]
    names += [name for name in FLOAT8S if g.has(name)] + (["float64"] if g.has("dot.float64") else [])
    return [name for name in names if dtype in products.SUMS[name]]


def _widest(shape: tuple[int, ...]) -> int:
    """The elements of a product's larger factor, for each step of its depth."""
    return math.prod(shape[:-2]) * max(shape[-2:])


def can_dot(g: Builder, type_: Type) -> bool:
    """The factors, which are at least so deep, must not be far larger than a tile may be."""
    if len(type_.shape) < 2 or min(type_.shape[-2:]) < (1 if g.has("dot.small") else 16):
        return False
    return 32 * _widest(type_.shape) <= 2 * g.most_elements and bool(_factor_types(g, type_.dtype))


def _factor(g: Builder, type_: Type, inner: Inner) -> Expr:
    match g.weighted((("load", 8), ("transposed", 2), ("converted", 1), ("any", 5 if inner.depth else 2))):
        case "load":
            return load(g, type_, plain=True, small=True)
        case "transposed" if len(type_.shape) == 2:
            return op("trans", load(g, Type(type_.dtype, type_.shape[::-1]), plain=True, small=True))
        case "converted":
            source = any_dtype(g)
            return converted(g, load(g, Type(source, type_.shape), plain=True, small=True), source, type_.dtype)
        case _:
            source = "float32" if is_float(type_.dtype) and g.one_in(2) else type_.dtype
            return converted(g, inner.value(Type(source, type_.shape)), source, type_.dtype)


def _depth_of_product(g: Builder, shape: tuple[int, ...], least: int) -> int:
    return max(least, min(g.pick(g.extents), g.most_elements // _widest(shape)))


def _scaled_dot(g: Builder, type_: Type, inner: Inner, addend: list[Expr]) -> Expr:
    rows, columns = type_.shape
    k = _depth_of_product(g, type_.shape, 2 * products.SCALED_RUN)
    dtypes = [g.pick([name for name in products.FORMATS if name not in FLOAT8S or g.has(name)]) for _ in "ab"]
    if set(dtypes) == {"float16", "bfloat16"}:
        dtypes[0] = "uint8"
    scaled = "".join(name for name, dtype in zip("ab", dtypes, strict=True) if numpy_dtype(dtype).itemsize == 1) or "a"
    a_depth, b_depth = (k // 2 if dtype == "uint8" else k for dtype in dtypes)
    a = load(g, Type(dtypes[0], (rows, a_depth)), plain=True, small=True)
    b = load(g, Type(dtypes[1], (b_depth, columns)), plain=True, small=True)
    scales = []
    for name in scaled:
        shape = (rows if name == "a" else columns, k // products.SCALED_RUN)
        scales.append(Expr("load", (read_offsets(g, shape, plain=True),), (g.numbers_between(127, 128, "uint8"),)))
    return Expr("dot_scaled", (a, b, *scales, *addend), (*(products.FORMATS[dtype] for dtype in dtypes), scaled))


def dot(g: Builder, type_: Type, inner: Inner, addend: Expr | None = None) -> Expr:
    *batch, rows, columns = type_.shape
    addends = [addend] if addend else [leaf(g, type_)] if g.one_in(8) else []
    can_scale = type_.dtype == "float32" and not batch and min(rows, columns) >= 32 and g.has("dot_scaled.fast_math")
    if can_scale and _widest(type_.shape) <= 128 and g.one_in(12):
        return _scaled_dot(g, type_, inner, addends)
    dtype = g.pick(_factor_types(g, type_.dtype))
    k = _depth_of_product(g, type_.shape, products.least_depth(dtype))
    if dtype in ("float32", "float64") and math.prod(type_.shape) > 8 * g.threads:
        k = products.least_depth(dtype)  # It may become one instruction for each product.
    a = _factor(g, Type(dtype, (*batch, rows, k)), inner)
    b = _factor(g, Type(dtype, (*batch, k, columns)), inner if g.one_in(2) else inner.shallow())
    attributes = [type_.dtype]
    if dtype == "float32" and g.one_in(2):
        attributes.append(g.pick([name for name in products.PRECISIONS if name == "ieee" or g.has(name)]))
    return Expr("dot", (a, b, *addends), tuple(attributes))
