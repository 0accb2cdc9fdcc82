"""Matrix products."""

import numpy as np

from ..dtypes import FLOAT8S, numpy_dtype, spelled
from ..language import Type
from ..operations import Array, Lanes, exactly, in_full, summed
from ..shapes import require, tile
from .operation import Operation

SUMS = {
    "float16": ("float32", "float16"),
    "bfloat16": ("float32",),
    "float32": ("float32",),
    "float64": ("float64",),
    "int8": ("int32",),
    **dict.fromkeys(FLOAT8S, ("float32", "float16")),
}
"""For the type of the factors, those that the product may have. The first is the default."""
PRECISIONS = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
FORMATS = {"float8e5": "e5m2", "float8e4nv": "e4m3", "uint8": "e2m1", "bfloat16": "bf16", "float16": "fp16"}
"""Of `dot_scaled`. A byte of e2m1 holds two neighbours along K, the first in its low bits."""
SCALED_RUN = 32  # elements along K that share a scale

_E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
_SCALE_BIAS = 127
_LARGEST_IN_SIXTEENTHS = 128  # that float16 holds. A product of two quarters is one.


def least_depth(dtype: str) -> int:
    return 32 if numpy_dtype(dtype).itemsize == 1 else 16


def _product_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    require(len(a) == len(b) > 1 and a[:-2] == b[:-2] and a[-1] == b[-2], "the factors' shapes agree")
    return tile((*a[:-1], b[-1]))


def _dot_rule(operands: list[Type], dtype: str | None = None, precision: str | None = None) -> Type:
    a, b, *addend = operands
    require(a.dtype == b.dtype and a.dtype in SUMS and dtype in (None, *SUMS[a.dtype]), "a dot takes its own types")
    require(precision is None or (precision in PRECISIONS and a.dtype == "float32"), "only float32 has a precision")
    result = Type(dtype or SUMS[a.dtype][0], _product_shape(a.shape, b.shape))
    require(a.shape[-1] >= least_depth(a.dtype) and addend in ([], [result]), "a dot is deep enough, and adds its like")
    return result


def _product(a: Lanes, b: Lanes, addend: list[Lanes], dtype: str) -> Lanes:
    def formula(left: Array, right: Array, start: Array | int = 0) -> Array:
        return (left.astype(np.float64) @ right.astype(np.float64)).astype(left.dtype) + start

    value, unknown = summed(formula, numpy_dtype(dtype), a[0], b[0], *(each for each, _ in addend))
    if dtype == "float16":
        sizes = (abs(each.astype(np.float64)) for each, _ in (a, b, *addend))
        unknown = unknown | (formula(*sizes) > _LARGEST_IN_SIXTEENTHS)
    unknown = unknown | in_full(a).any(-1, keepdims=True) | in_full(b).any(-2, keepdims=True)
    return value, unknown | addend[0][1] if addend else unknown


def _narrowed(x: Lanes, dtype: str) -> Lanes:
    return x[0], x[1] | exactly(x[0].astype(np.float64), numpy_dtype(dtype))[1]


def _dot(operands: list[Lanes], dtype: str | None = None, precision: str | None = None) -> Lanes:
    """Tensor cores read only some bits of a wide float."""
    a, b, *addend = operands
    if a[0].dtype in (np.float32, np.float64):
        narrow = "bfloat16" if precision in ("bf16x3", "bf16x6") else "float16"
        a, b = _narrowed(a, narrow), _narrowed(b, narrow)
    default = {np.dtype(np.int8): "int32", np.dtype(np.float64): "float64"}.get(a[0].dtype, "float32")
    return _product(a, b, addend, dtype or default)


def _dot_spelling(x: list[str], dtype: str | None = None, precision: str | None = None) -> str:
    words = list(x)
    if precision:
        words.append(f"input_precision={precision!r}")
    if dtype not in (None, "float32"):
        words.append(f"out_dtype={spelled(dtype)}")
    return f"tl.dot({', '.join(words)})"


def _scaled_rule(operands: list[Type], a_format: str, b_format: str, scaled: str) -> Type:
    """The operands are A, B, the scales of those that `scaled` names, and perhaps an addend."""
    a, b, *rest = operands
    require((FORMATS.get(a.dtype), FORMATS.get(b.dtype)) == (a_format, b_format), "a format is that of its factor")
    (rows, a_depth), (b_depth, columns) = a.shape, b.shape
    depth = a_depth * (2 if a_format == "e2m1" else 1)
    require(depth == b_depth * (2 if b_format == "e2m1" else 1) >= SCALED_RUN, "the factors' shapes agree")
    require(scaled in ("a", "b", "ab"), "a factor is scaled")
    scales = [Type("uint8", (rows if name == "a" else columns, depth // SCALED_RUN)) for name in scaled]
    result = Type("float32", tile((rows, columns)))
    require(rest in (scales, [*scales, result]), "each row of A and column of B has its scales")
    return result


def _upcast(x: Lanes, format_: str, scale: Lanes | None) -> Lanes:
    """With K as the last axis. Releases do this in bfloat16."""
    values, unknown = x[0], in_full(x)
    if format_ == "e2m1":
        values = _E2M1[np.stack([values & 15, values >> 4], -1).reshape(len(values), -1)]
        unknown = unknown.repeat(2, 1)
    values, unknown = _narrowed((values.astype(np.float64), unknown), "bfloat16")
    if scale:
        values = values * np.exp2(scale[0].astype(np.float64) - _SCALE_BIAS).repeat(SCALED_RUN, 1)
        unknown = unknown | (in_full(scale) | (abs(scale[0].astype(int) - _SCALE_BIAS) > 8)).repeat(SCALED_RUN, 1)
    return _narrowed((values, unknown), "bfloat16")


def _transposed(x: Lanes) -> Lanes:
    return x[0].T, in_full(x).T


def _dot_scaled(operands: list[Lanes], a_format: str, b_format: str, scaled: str) -> Lanes:
    a, b, *rest = operands
    scales = dict(zip(scaled, rest, strict=False))
    right = _transposed(_upcast(_transposed(b), b_format, scales.get("b")))
    return _product(_upcast(a, a_format, scales.get("a")), right, rest[len(scaled) :], "float32")


def _scaled_spelling(x: list[str], a_format: str, b_format: str, scaled: str) -> str:
    a, b, *rest = x
    scales = dict(zip(scaled, rest, strict=False))
    words = [a, scales.get("a", "None"), repr(a_format), b, scales.get("b", "None"), repr(b_format)]
    return f"tl.dot_scaled({', '.join(words + rest[len(scaled) :])})"


TABLE = {
    "dot": Operation(_dot_rule, _dot, _dot_spelling),
    "dot_scaled": Operation(_scaled_rule, _dot_scaled, _scaled_spelling),
}
