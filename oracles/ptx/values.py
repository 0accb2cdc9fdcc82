"""PTX's types. A register holds unsigned bits, one array element for each thread, and an instruction views them."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import Unknown

Array = NDArray[Any]

BITS = {8: np.dtype(np.uint8), 16: np.dtype(np.uint16), 32: np.dtype(np.uint32), 64: np.dtype(np.uint64)}
TYPES: dict[str, np.dtype[Any]] = {
    **{f"{kind}{bits}": dtype for kind in "bu" for bits, dtype in BITS.items()},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in BITS},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "pred": np.dtype(bool),
    "bf16": BITS[16],
    **dict.fromkeys(("tf32", "f16x2", "bf16x2", "s16x2", "u16x2"), BITS[32]),
}


def width(type_: str) -> int:
    return TYPES[type_].itemsize * 8


def literal(text: str, dtype: np.dtype[Any]) -> Array:
    """A 0-d array. A float literal gives its bits to an integer type, and its value to a float type."""
    try:
        if text[:2].lower() in ("0f", "0d"):
            bits, code = int(text[2:], 16), text[1].lower()
            if dtype.kind == "f":
                return np.array(struct.unpack(f">{code}", bytes.fromhex(text[2:]))[0], dtype)
        elif dtype.kind == "f" and not text.lower().startswith("0x"):
            return np.array(float(text), dtype)
        else:
            bits = int(text.rstrip("U"), 0)
    except (ValueError, struct.error):
        raise Unknown(f"operand {text}") from None
    if dtype.kind == "b":
        return np.array(bits != 0)
    return np.array(bits % (1 << 8 * dtype.itemsize), BITS[8 * dtype.itemsize]).view(dtype)


def from_bfloat16(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bfloat16(value: Array) -> Array:
    """Rounded to nearest even."""
    value = value.astype(np.float32)
    bits = value.view(np.uint32)
    return np.where(np.isnan(value), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def unpack(bits: Array, dtype: np.dtype[Any]) -> Array:
    """The narrower values in each element, lowest first, along a new last axis."""
    return np.ascontiguousarray(bits)[..., None].view(dtype)


def pack(parts: Array) -> Array:
    return np.ascontiguousarray(parts).view(BITS[8 * parts.itemsize * parts.shape[-1]])[..., 0]
