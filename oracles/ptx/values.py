"""PTX's types. A register holds unsigned bits, one array element for each thread, and an instruction views them."""

import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .simt.errors import Unknown

Array = NDArray[Any]

BITS = {8: np.dtype(np.uint8), 16: np.dtype(np.uint16), 32: np.dtype(np.uint32), 64: np.dtype(np.uint64)}
TYPES: dict[str, np.dtype[Any]] = {
    **{f"{kind}{bits}": dtype for kind in "bu" for bits, dtype in BITS.items()},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in BITS},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "pred": np.dtype(bool),
    **dict.fromkeys(("e4m3", "e5m2"), BITS[8]),
    **dict.fromkeys(("bf16", "e4m3x2", "e5m2x2"), BITS[16]),
    **dict.fromkeys(("tf32", "f16x2", "bf16x2", "s16x2", "u16x2"), BITS[32]),
    "f32x2": BITS[64],
}

_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_INTEGERS = {
    16: re.compile(r"(-?0[xX][0-9a-fA-F]+)U?"),
    10: re.compile(r"(-?[1-9]\d*)U?"),
    8: re.compile(r"(-?0[0-7]*)U?"),
    2: re.compile(r"(-?0[bB][01]+)U?"),
}


def width(type_: str) -> int:
    return TYPES[type_].itemsize * 8


def literal(text: str, dtype: np.dtype[Any]) -> Array:
    """A 0-d array. A float literal gives its value to a float type, and its bits to another type of its size."""
    if _FLOAT_BITS.fullmatch(text):
        raw = bytes.fromhex(text[2:])
        if len(raw) == dtype.itemsize:
            return np.array(int(text[2:], 16), BITS[8 * len(raw)]).view(dtype)
        if dtype.kind == "f":
            return np.array(struct.unpack(f">{text[1].lower()}", raw)[0], dtype)
    elif dtype.kind == "f" and _DECIMAL.fullmatch(text):
        return np.array(float(text), dtype)
    elif (number := _integer(text)) is not None:
        if dtype.kind == "b":
            return np.array(number != 0)
        bits = 8 * dtype.itemsize
        return np.array(number % (1 << bits), BITS[bits]).view(dtype)
    raise Unknown(f"operand {text}")


def _integer(text: str) -> int | None:
    if text == "WARP_SZ":
        return 32
    for base, pattern in _INTEGERS.items():
        if digits := pattern.fullmatch(text):
            return int(digits[1], base)
    return None


def from_bfloat16(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bfloat16(value: Array) -> Array:
    """Floats, rounded once to nearest even."""
    single = value.astype(np.float32, copy=False)
    bits = single.view(np.uint32)
    if value.itemsize == 8:
        # Truncating to float32 and setting the last bit of an inexact result keeps it off the ties of bfloat16.
        bits = (bits - (abs(single) > abs(value))) | (single != value)
    return np.where(np.isnan(single), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_float8(bits: Array, type_: str) -> Array:
    """`e4m3` or `e5m2`, as the float16 that holds each exactly."""
    wide = bits.astype(np.uint16)
    if type_ == "e5m2":
        return (wide << 8).view(np.float16)
    scaled = ((wide & 0x80) << 8 | (wide & 0x7F) << 7).view(np.float16)
    return np.where(wide & 0x7F == 0x7F, np.float16("nan"), scaled * np.float16(256))  # The biases are 15 and 7.


def to_float8(value: Array, type_: str) -> Array:
    """The encoding of numbers that the type holds exactly."""
    if type_ == "e5m2":
        bits = value.astype(np.float16).view(np.uint16) >> 8
    else:
        scaled = (value / 256).astype(np.float16).view(np.uint16)
        bits = scaled >> 8 & 0x80 | scaled >> 7 & 0x7F
    return np.where(np.isnan(value), 0x7F, bits).astype(np.uint8)


def unpack(bits: Array, dtype: np.dtype[Any]) -> Array:
    """The narrower values in each element, lowest first, along a new last axis."""
    return np.ascontiguousarray(bits)[..., None].view(dtype)


def pack(parts: Array) -> Array:
    return np.ascontiguousarray(parts).view(BITS[8 * parts.itemsize * parts.shape[-1]])[..., 0]
