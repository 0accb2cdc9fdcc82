"""Ordinary floats: one legal result of each operation, rounded to nearest. All but `f64` are held as float32."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from .. import formats
from ..arrays import Arrays, from_bits, to_bits
from ..intervals import Array
from ..syntax import Op, Type, Unmodelled

_ERF = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)


def _erf(x: Array) -> Array:
    """Abramowitz and Stegun's 7.1.26, whose error is below 1.5e-7."""
    size = abs(x).astype(np.float64)
    return np.copysign(1 - np.polyval(_ERF, 1 / (1 + 0.3275911 * size)) * np.exp(-size * size), x)


# The common operations. Any other is the middle of its interval.
QUICK: dict[str, Callable[..., Array]] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "negf": np.negative,
    "absf": np.abs,
    "remf": np.fmod,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "pow": np.power,
    **dict.fromkeys(("divf", "precise_divf", "approx_divf"), np.divide),
    **dict.fromkeys(("sqrt", "precise_sqrt"), np.sqrt),
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "tanh", "sin", "cos")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "rint")},
}
_QUICK_BELOW_F64 = {"erf": _erf}
_LIBDEVICE = {
    f"__nv_{name}{suffix}": name
    for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "tanh", "sin", "cos", "sqrt", "rsqrt", "pow", "erf")
    for suffix in ("", "f")
}
_RELATIONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def quick(op: Op, name: str, type_: Type) -> Callable[..., Array] | None:
    name = _LIBDEVICE.get(op.attrs.get("symbol", ""), name)
    return QUICK.get(name) or (_QUICK_BELOW_F64.get(name) if type_.bits < 64 else None)


def compared(predicate: str, a: Array, b: Array) -> Array:
    unordered = np.isnan(a) | np.isnan(b)
    if predicate in ("ord", "uno"):
        return unordered if predicate == "uno" else ~unordered
    holds = _RELATIONS[predicate[1:]](a, b)
    return holds | unordered if predicate[0] == "u" else holds & ~unordered


def rounded(x: Array, element: str, *, towards_zero: bool = False) -> Array:
    if element == "f64":
        return x.astype(np.float64, copy=False)
    if not towards_zero and element == "f32":
        return x.astype(np.float32, copy=False)
    if not towards_zero and element == "f16":
        return x.astype(np.float16).astype(np.float32)
    if not towards_zero and element == "bf16" and x.dtype == np.float32 and not np.isnan(x).any():
        bits = x.view(np.uint32)
        return (bits + (bits >> 16 & 1) + 0x7FFF & 0xFFFF0000).view(np.float32)
    to = formats.FORMATS[element]
    wide = x.astype(np.float64)
    if to.bits == 8:  # These conversions saturate.
        wide = wide.clip(-to.largest, to.largest)
    return formats.rounded(wide, to, np.trunc if towards_zero else np.rint).astype(np.float32)


@functools.cache
def _table(element: str) -> Array:
    size = Type(element).bytes
    with np.errstate(invalid="ignore"):
        return formats.decode(np.arange(1 << 8 * size).astype(f"i{size}"), element).astype(np.float32)


def decoded(bits: Array, element: str) -> Array:
    if bits.itemsize >= 4:
        return bits.view(f"f{bits.itemsize}")
    if element == "bf16":
        return (bits.astype(np.int32) << 16).view(np.float32)
    return _table(element).take(bits.view(f"u{bits.itemsize}"))


def encoded(x: Array, element: str) -> Array:
    if element in ("f32", "f64"):
        return x.view(f"i{x.itemsize}")
    if element == "bf16":
        return (x.view(np.int32) >> 16).astype(np.int16)
    return x.astype(np.float16).view(np.int16) if element == "f16" else formats.encode(x, element)


def by_intervals(op: Op, name: str, operands: Sequence[tuple[Type, Array]], types: Sequence[Type]) -> list[Array]:
    """An operation as the careful interpreter has it. Operands, each with its type, and results are bits."""
    arrays = np.broadcast_arrays(*(bits for _, bits in operands))
    shape = arrays[0].shape if arrays else (1,)
    given = [
        from_bits(op, Type(type_.element, shape), np.array([bits, bits]))
        for (type_, _), bits in zip(operands, arrays, strict=True)
    ]
    results = []
    for result in Arrays().floating(op, name, given, [Type(each.element, shape) for each in types]):
        low, high = to_bits(op, result)
        if np.all((low == -1) & (high == 0)):
            raise Unmodelled(op.line, f"the result of {op.attrs.get('symbol') or op.name}")
        if result.type.kind == "float":
            element = result.type.element
            middle = formats.decode(low, element) / 2 + formats.decode(high, element) / 2
            low = np.where(low == high, low, encoded(rounded(middle, element), element))
        results.append(low)
    return results
