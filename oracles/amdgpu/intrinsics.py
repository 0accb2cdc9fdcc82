"""The intrinsics that compute a thread's result from its own operands. An approximate one gives the nearest result."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ptx.arithmetic import TABLE as PTX
from ..ptx.arithmetic.rounding import flushed, rounded
from ..ptx.simt.errors import Unknown
from ..ptx.values import Array
from .instructions import Function, binary, on_floats, on_signed, on_unsigned, side_by_side
from .state import SATURATES, Computation, Operand, applied
from .types import Type, as_float, from_float, signed, wrapped

Intrinsic = Callable[[Type, Sequence[Operand]], Computation]
"""It takes the type of the result, and the arguments."""

_FLOAT8 = {"fp8": (3, 8), "bf8": (2, 16)}  # the bits of the fraction, and the bias
_FLOAT8_NAN = 0x80
_SATURATION_FIELD = 1 | 23 << 6  # one bit of register 1, MODE, at offset 23


@functools.cache
def float8_values(name: str) -> Array:
    """The number that each byte stands for. gfx942's formats have no infinity, and NaN in place of -0."""
    fraction_bits, bias = _FLOAT8[name]
    codes = np.arange(256)
    exponents = (codes & 0x7F) >> fraction_bits
    significands = (codes & (1 << fraction_bits) - 1) + np.where(exponents, 1 << fraction_bits, 0)
    values = np.ldexp(np.where(codes >> 7, -1.0, 1.0) * significands, np.maximum(exponents, 1) - bias - fraction_bits)
    values[_FLOAT8_NAN] = np.nan
    return values.astype(np.float32)


def _to_float8(x: Array, name: str, saturates: Array) -> Array:
    """To nearest even. A finite number that is too large becomes the largest, or else NaN."""
    positive = float8_values(name)[:_FLOAT8_NAN]
    x = np.where(saturates & np.isfinite(x), x.clip(-positive[-1], positive[-1]), x)
    ladder = np.append(positive, 2 * positive[-1] - positive[-2])
    above = np.searchsorted(ladder, abs(x)).clip(1, _FLOAT8_NAN)
    middle = (ladder[above] + ladder[above - 1]) / 2
    codes = above - ((abs(x) < middle) | ((abs(x) == middle) & (above % 2 == 1)))
    return np.where((x < 0) & (codes > 0), codes | 0x80, codes).astype(np.uint32)


def _pack_float8(name: str, result: Type, arguments: Sequence[Operand]) -> Computation:
    def pack(saturates: Array, a: Array, b: Array, old: Array, is_high: Array) -> Array:
        pair = _to_float8(a, name, saturates) | _to_float8(b, name, saturates) << 8
        return np.where(is_high, old & 0xFFFF | pair << 16, old & 0xFFFF0000 | pair)

    return applied(pack, Operand(Type("int", 1), lambda block: block.values[SATURATES]), *arguments)


def _set_register(result: Type, arguments: Sequence[Operand]) -> Computation:
    """Only conversions to 8 bits follow the bit here. LLVM's own operations on halves do not depend on it."""
    field, value = arguments
    if field.number != _SATURATION_FIELD:
        raise Unknown(f"s.setreg of the field {field.number}")
    return lambda block, mask: block.write(SATURATES, (value.read(block) & 1).astype(bool), mask)


def _unpack_float8(name: str, word: Array, byte: Array) -> Array:
    return float8_values(name)[word >> 8 * byte & 0xFF]


def _unpack_two_float8(name: str, word: Array, is_high: Array) -> Array:
    return _unpack_float8(name, word, 2 * is_high.astype(np.uint32) + np.arange(2, dtype=np.uint32))


def _permute_bytes(high: Array, low: Array, selectors: Array) -> Array:
    """0 to 7 name a byte, 8 to 11 the sign of a half, 12 gives 0, and more gives 0xFF."""
    both = high.astype(np.uint64) << 32 | low
    shifts = np.arange(0, 32, 8, dtype=np.uint32)
    chosen = selectors >> shifts & 0xFF
    signs = (both >> 16 * (chosen & 3) + 15 & 1) * 0xFF
    parts = np.select(
        [chosen < 8, chosen < 12, chosen == 12], [both >> 8 * (chosen & 7) & 0xFF, signs, np.uint64(0)], np.uint64(0xFF)
    )
    return parts.astype(np.uint8, order="C").view(np.uint32)


def _is_in_class(x: Array, classes: Array) -> Array:
    """A bit for each of: signalling and quiet NaN, then from -infinity through normal, subnormal and zero upwards."""
    distance = np.select([np.isinf(x), abs(x) >= np.finfo(x.dtype).tiny, x != 0], [3, 2, 1], 0)
    number = np.where(np.isnan(x), 1, np.where(np.signbit(x), 5 - distance, 6 + distance))
    return (classes >> number & 1).astype(bool)


def _fused(type_: Type) -> Function:
    if type_.kind == "bfloat":
        return on_floats(lambda a, b, c: a.astype(np.float64) * b + c, type_)
    fma = PTX["fma"]([f"f{type_.bits}"], {"rn"})[2]
    return lambda *values: fma(*np.broadcast_arrays(*values))


def _bit_length(x: Array) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        x = x | x >> shift
    return np.bitwise_count(x)


def _reversed(x: Array, bits: int, width: int) -> Array:
    """The order of its fields of `width` bits."""
    fields = ((x >> start & (1 << width) - 1) << bits - width - start for start in range(0, bits, width))
    return functools.reduce(np.bitwise_or, fields)


def _funnel(high: Array, low: Array, left: Array, bits: int) -> Array:
    return high << left | low >> bits - left


def _exact(operation: str, a: Array, b: Array, type_: Type) -> tuple[Array, int, int]:
    """The unbounded result of `sadd`, `usub` and the like, and the type's limits."""
    is_signed = operation[0] == "s"
    a, b = ((signed(x, type_.bits) if is_signed else x).astype(np.int64 if type_.bits < 32 else object) for x in (a, b))
    lowest = -(1 << type_.bits - 1) if is_signed else 0
    return (
        {"add": np.add, "sub": np.subtract, "mul": np.multiply}[operation[1:]](a, b),
        lowest,
        lowest + (1 << type_.bits) - 1,
    )


def _saturating(operation: str, type_: Type, a: Array, b: Array) -> Array:
    return wrapped(np.clip(*_exact(operation, a, b, type_)), type_)


def _with_overflow(operation: str, type_: Type, a: Array, b: Array) -> tuple[Array, Array]:
    result, lowest, highest = _exact(operation, a, b, type_)
    return wrapped(result, type_), (result < lowest) | (result > highest)


def _dot4(a: Array, b: Array, c: Array, clamps: Array) -> Array:
    left, right = (np.ascontiguousarray(x).view(np.int8).astype(np.int64) for x in (a, b))
    total = (left * right).sum(1, keepdims=True) + c.view(np.int32)
    return np.where(clamps, total.clip(-(1 << 31), (1 << 31) - 1), total).astype(np.uint32)


def _dot2(a: Array, b: Array, c: Array, clamps: Array) -> Array:
    total = ((a.astype(np.float64) * b).sum(1, keepdims=True) + c).astype(np.float32)
    return np.where(clamps, total.clip(0, 1), total)


def _truncated_pair(a: Array, b: Array) -> Array:
    return rounded("f16", "rz", side_by_side(a, b).astype(np.float64))


def _frexp(x: Array) -> tuple[Array, Array]:
    fraction, exponent = np.frexp(x)
    return fraction, exponent.view(np.uint32)


def _in_double(function: Function) -> Function:
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


def _in_hardware(function: Function) -> Function:
    """In single precision, subnormal operands and results become zeros."""
    exact = _in_double(function)
    return lambda x: flushed(exact(flushed(x))) if x.dtype == np.float32 else exact(x)


_ON_FLOATS: dict[str, Function] = {
    "fabs": np.abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), np.rint),
    "round": _in_double(lambda x: np.trunc(x + np.copysign(np.nextafter(0.5, 0), x))),
    "copysign": np.copysign,
    **dict.fromkeys(("minnum", "minimumnum"), np.fmin),
    **dict.fromkeys(("maxnum", "maximumnum"), np.fmax),
    "minimum": np.minimum,
    "maximum": np.maximum,
    "canonicalize": np.positive,
    **{name: _in_double(getattr(np, name)) for name in ("exp", "exp2", "log", "log2", "log10", "sin", "cos")},
    "amdgcn.exp2": _in_hardware(np.exp2),
    "amdgcn.log": _in_hardware(np.log2),
    "amdgcn.sqrt": _in_hardware(np.sqrt),
    "amdgcn.rcp": _in_hardware(np.reciprocal),
    "amdgcn.rsq": _in_hardware(lambda x: 1 / np.sqrt(x)),
    "amdgcn.sin": _in_double(lambda turns: np.sin(2 * np.pi * turns)),
    "amdgcn.cos": _in_double(lambda turns: np.cos(2 * np.pi * turns)),
    "amdgcn.fract": lambda x: np.minimum(x - np.floor(x), np.nextafter(x.dtype.type(1), x.dtype.type(0))),
    "amdgcn.fmed3": lambda a, b, c: np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c)),
    "amdgcn.frexp.mant": lambda x: np.frexp(x)[0],
}
_AS_HELD: dict[str, Callable[..., Any]] = {
    "umin": np.minimum,
    "umax": np.maximum,
    "ctpop": lambda x: np.bitwise_count(x).astype(x.dtype),
    "expect": lambda x, likely: x,
    "frexp": _frexp,
    "amdgcn.frexp.exp": lambda x: _frexp(x)[1],
    **dict.fromkeys(("is.fpclass", "amdgcn.class"), _is_in_class),
    "amdgcn.perm": _permute_bytes,
    "amdgcn.sdot4": _dot4,
    "amdgcn.fdot2": _dot2,
    "amdgcn.cvt.pkrtz": _truncated_pair,
    **{f"amdgcn.cvt.f32.{name}": functools.partial(_unpack_float8, name) for name in _FLOAT8},
    **{f"amdgcn.cvt.pk.f32.{name}": functools.partial(_unpack_two_float8, name) for name in _FLOAT8},
}
# Each takes the type of the first argument.
_BY_TYPE: dict[str, Callable[[Type], Callable[..., Any]]] = {
    **{name: functools.partial(on_floats, function) for name, function in _ON_FLOATS.items()},
    **{name: lambda type_, function=function: function for name, function in _AS_HELD.items()},
    **dict.fromkeys(("fma", "fmuladd"), _fused),
    "ldexp": lambda t: lambda x, n: from_float(np.ldexp(as_float(x, t), n.view(f"i{n.itemsize}")), t),
    "smin": functools.partial(on_signed, np.minimum),
    "smax": functools.partial(on_signed, np.maximum),
    "abs": lambda t: lambda x, is_poison: wrapped(abs(signed(x, t.bits)), t),
    "ctlz": lambda t: lambda x, is_poison: wrapped(t.bits - _bit_length(x), t),
    "cttz": lambda t: lambda x, is_poison: wrapped(np.bitwise_count(wrapped(~x & x - 1, t)), t),
    "bswap": lambda t: lambda x: _reversed(x, t.bits, 8),
    "bitreverse": lambda t: lambda x: _reversed(x, t.bits, 1),
    "fshl": lambda t: on_unsigned(lambda a, b, n: _funnel(a, b, n % t.bits, t.bits), t),
    "fshr": lambda t: on_unsigned(lambda a, b, n: _funnel(a, b, t.bits - n % t.bits, t.bits), t),
    **{
        f"{name}.sat": lambda t, name=name: functools.partial(_saturating, name, t)
        for name in ("sadd", "uadd", "ssub", "usub")
    },
    **{
        f"{name}.with.overflow": lambda t, name=name: functools.partial(_with_overflow, name, t)
        for name in ("sadd", "uadd", "ssub", "usub", "smul", "umul")
    },
}


def combining(name: str, type_: Type) -> Function:
    """The function of two values that an instruction or an intrinsic of this name computes."""
    return _BY_TYPE[name](type_) if name in _BY_TYPE else binary(name, type_)


def _elementwise(name: str, result: Type, arguments: Sequence[Operand]) -> Computation:
    return applied(_BY_TYPE[name](arguments[0].type), *arguments)


def _reduction(name: str, result: Type, arguments: Sequence[Operand]) -> Computation:
    """That of floats has a first value before the vector."""
    combine = combining(name, result)

    def reduce(*values: Array) -> Array:
        *first, vector = values
        return functools.reduce(combine, [*first, *np.hsplit(vector, vector.shape[1])])

    return applied(reduce, *arguments)


_REDUCTIONS = {
    name: name for name in ("add", "mul", "and", "or", "xor", "smax", "smin", "umax", "umin", "fadd", "fmul")
}
_REDUCTIONS |= {"fmax": "maxnum", "fmin": "minnum"}

TABLE: dict[str, Intrinsic] = {
    "amdgcn.s.setreg": _set_register,
    **{f"amdgcn.cvt.pk.{name}.f32": functools.partial(_pack_float8, name) for name in _FLOAT8},
    **{name: functools.partial(_elementwise, name) for name in _BY_TYPE},
    **{f"vector.reduce.{name}": functools.partial(_reduction, each) for name, each in _REDUCTIONS.items()},
}
