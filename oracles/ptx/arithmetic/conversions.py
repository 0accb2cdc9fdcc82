"""`cvt`. Stochastic rounding and the formats of under 8 bits, which came with sm_100, are not modelled."""

import functools
import itertools
from typing import Any

import numpy as np

from ..values import BITS, TYPES, Array, from_bfloat16, from_float8, pack, to_bfloat16, to_float8, unpack, width
from .floats import then
from .rounding import FORMATS, TO_INTEGER, canonical, exact_sum, flushed, rectified, rounded, saturated
from .syntax import INTEGERS, ROUNDING, Form, Function, Mnemonic, Syntax

SYNTAX = Syntax()

_INTEGERS = f"u8|s8|{INTEGERS}"
_WHOLE = "rni|rzi|rmi|rpi"
_FLOAT8 = ("e4m3", "e5m2")


def _chain(steps: list[Function]) -> Function:
    return functools.reduce(then, steps) if steps else lambda a: a


def _clamped(a: Array, dtype: np.dtype[Any]) -> Array:
    source = np.iinfo(a.dtype)
    target = np.iinfo(dtype)
    return np.clip(a, max(source.min, target.min), min(source.max, target.max)).astype(dtype)


def _may_overflow(to: str, source: str) -> bool:
    return not np.can_cast(TYPES[source], TYPES[to])


_PAIRS = list(itertools.product(_INTEGERS.split("|"), repeat=2))


@SYNTAX(
    f"cvt {_INTEGERS} {_INTEGERS}", *(f"cvt sat {to} {source}" for to, source in _PAIRS if _may_overflow(to, source))
)
def _integer_to_integer(mnemonic: Mnemonic) -> Form:
    to, source = mnemonic.types
    dtype = TYPES[to]
    if mnemonic.has("sat"):
        return to, [source], lambda a: _clamped(a, dtype)
    return to, [source], lambda a: a.astype(dtype)


@SYNTAX("cvt pack sat u16|s16 s32", "cvt pack sat u8|s8 s32 b32")
def _pack_integers(mnemonic: Mnemonic) -> Form:
    part = mnemonic.types[0]
    bits = width(part)

    def field(a: Array) -> Array:
        return _clamped(a, TYPES[part]).view(BITS[bits]).astype(np.uint32)

    if bits == 16:
        return "u32", ["s32", "s32"], lambda a, b: field(a) << 16 | field(b)
    return "u32", ["s32", "s32", "b32"], lambda a, b, c: c << 16 | field(a) << 8 | field(b)


def _reading(mnemonic: Mnemonic, source: str) -> list[Function]:
    """The steps from a float operand to its number, or to the whole number that the instruction rounds it to."""
    steps: list[Function] = []
    if source == "bf16":
        steps.append(from_bfloat16)
    elif source in _FLOAT8:
        steps.append(lambda a: from_float8(a, source))
    elif source == "f32" and mnemonic.has("ftz"):
        steps.append(flushed)
    if whole := mnemonic.choice(_WHOLE.split("|")):
        steps.append(TO_INTEGER[whole.removesuffix("i")])
    return steps


def _writing(mnemonic: Mnemonic, to: str) -> list[Function]:
    """The steps from a rounded number to a float result."""
    steps: list[Function] = []
    if to == "f32" and mnemonic.has("ftz"):
        steps.append(flushed)
    if mnemonic.has("satfinite"):
        steps.append(lambda x: np.clip(x, -FORMATS[to].largest, FORMATS[to].largest))
    if mnemonic.has("sat"):
        steps.append(saturated)
    if mnemonic.has("relu"):
        steps.append(rectified)
    if to == "bf16":
        steps.append(to_bfloat16)
    elif to == "tf32":
        steps.append(lambda x: canonical(x).view(np.uint32) & 0xFFFFE000)
    elif to in _FLOAT8:
        steps.append(lambda x: to_float8(x, to))
    return steps


def _whole_to_integer(whole: Array, dtype: np.dtype[Any]) -> Array:
    """Clamped to the type. NaN becomes 0, or the highest bit alone if either type has 64 bits."""
    info = np.iinfo(dtype)
    wide = whole.astype(np.float64)
    too_large = wide >= float(info.max + 1)
    inside = np.where(too_large | np.isnan(wide), 0, np.maximum(wide, info.min)).astype(dtype)
    result = np.where(too_large, dtype.type(info.max), inside)
    if 8 in (dtype.itemsize, whole.itemsize):
        highest_bit = np.array(1 << info.bits - 1, BITS[info.bits]).view(dtype)
        return np.where(np.isnan(wide), highest_bit, result)
    return result


@SYNTAX(
    f"cvt {_WHOLE} [sat] {_INTEGERS} f16|f64",
    f"cvt {_WHOLE} [ftz] [sat] {_INTEGERS} f32",
    f"cvt {_WHOLE} {_INTEGERS} bf16",
)
def _float_to_integer(mnemonic: Mnemonic) -> Form:
    to, source = mnemonic.types
    return to, [source], _chain([*_reading(mnemonic, source), lambda x: _whole_to_integer(x, TYPES[to])])


@SYNTAX(
    f"cvt {ROUNDING} [sat] f16|f64 {_INTEGERS}",
    f"cvt {ROUNDING} [ftz] [sat] f32 {_INTEGERS}",
    f"cvt {ROUNDING} bf16 {_INTEGERS}",
)
def _integer_to_float(mnemonic: Mnemonic) -> Form:
    to, source = mnemonic.types
    mode = mnemonic.choice(TO_INTEGER)

    def convert(a: Array) -> Array:
        if a.itemsize < 8:
            return rounded(to, mode, a.astype(np.float64))
        return rounded(to, mode, *exact_sum((a >> 32) * 2.0**32, (a & 0xFFFFFFFF).astype(np.float64)))

    return to, [source], _chain([convert, *_writing(mnemonic, to)])


@SYNTAX(
    # To a whole number, or to the same or a wider type.
    f"cvt [{_WHOLE}] [sat] f16 f16",
    f"cvt [{_WHOLE}] bf16 bf16",
    f"cvt [{_WHOLE}] [ftz] [sat] f32 f32",
    f"cvt [{_WHOLE}] [sat] f64 f64",
    "cvt [ftz] [sat] f32 f16",
    f"cvt [{ROUNDING}] [ftz] f32 bf16",
    "cvt [sat] f64 f16",
    f"cvt [{ROUNDING}] f64 bf16",
    "cvt [ftz] [sat] f64 f32",
    "cvt rn [relu] f16x2 e4m3x2|e5m2x2",
    # To a type that may not hold the number.
    f"cvt {ROUNDING} [ftz] [sat] f32 f64",
    f"cvt {ROUNDING} [ftz] [sat] f16 f32",
    f"cvt {ROUNDING} [sat] f16 f64",
    f"cvt {ROUNDING} [ftz] bf16 f32",
    f"cvt {ROUNDING} bf16 f64",
    f"cvt [{ROUNDING}] bf16 f16",
    f"cvt [{ROUNDING}] f16 bf16",
    "cvt rn|rz [relu] [satfinite] f16|f16x2|bf16|bf16x2|tf32 f32",
    "cvt rna [satfinite] tf32 f32",
    "cvt rn satfinite [relu] e4m3x2|e5m2x2 f32|f16x2",
)
def _float_to_float(mnemonic: Mnemonic) -> Form:
    to, source = mnemonic.types
    to_element = to.removesuffix("x2")
    source_element = source.removesuffix("x2")
    mode = mnemonic.choice(TO_INTEGER, "rn")
    steps = _reading(mnemonic, source_element)
    encoding_rounds = to_element == "bf16" and mnemonic.modifiers == {"rn"}
    if to != source and not encoding_rounds:
        steps.append(lambda x: rounded(to_element, mode, x))
    convert = _chain([*steps, *_writing(mnemonic, to_element)])
    if source != source_element:
        return to, [source], lambda a: pack(convert(unpack(a, TYPES[source_element])))
    if to != to_element:
        return to, [source, source], lambda high, low: pack(convert(np.stack(np.broadcast_arrays(low, high), -1)))
    return to, [source], convert
