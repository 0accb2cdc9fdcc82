"""The element types, by Triton's names, and the types of what addresses them."""

import functools
from typing import Any

import ml_dtypes
import numpy as np

INTEGERS = ("int32", "int64", "int16", "int8", "uint32", "uint64", "uint16", "uint8")
FLOATS = ("float32", "float16", "float64")
FLOAT8S = ("float8e5", "float8e4nv", "float8e4b8", "float8e5b16")
NUMBERS = (*INTEGERS, *FLOATS, "bfloat16", *FLOAT8S)
DTYPES = (*NUMBERS, "bool")

# Each of these, followed by an element type, is a type too. A window is the tile of a tensor that a block pointer or
# a descriptor stands at. It is read or written at once, and never kept in a variable.
POINTER = "*"
BLOCK = "block of "
DESCRIPTOR = "descriptor of "
WINDOW = "window of "

_BEYOND_NUMPY = {
    "bfloat16": ml_dtypes.bfloat16,
    "float8e5": ml_dtypes.float8_e5m2,
    "float8e4nv": ml_dtypes.float8_e4m3fn,
    "float8e4b8": ml_dtypes.float8_e4m3fnuz,
    "float8e5b16": ml_dtypes.float8_e5m2fnuz,
}


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(_BEYOND_NUMPY.get(name, name))


def is_float(name: str) -> bool:
    return name in FLOATS or name in _BEYOND_NUMPY


def holds_floats(dtype: np.dtype[Any]) -> bool:
    return dtype.kind not in "iub"


def kind(name: str) -> str:
    """As NumPy's "i", "u", "f" and "b", with "h" for bfloat16, "8" for the 8-bit floats, and "p" for the rest."""
    if name in _BEYOND_NUMPY:
        return "8" if name in FLOAT8S else "h"
    return np.dtype(name).kind if name in DTYPES else "p"


def element(name: str) -> str:
    """The type that a pointer, block pointer, descriptor or window addresses."""
    return name.removeprefix(POINTER).rpartition(" ")[2]


def spelled(name: object) -> str:
    return "tl.int1" if name == "bool" else f"tl.{name}"
