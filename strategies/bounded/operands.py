"""Inputs, and the other operands that a step needs."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ..sweeps import Dim, Sweep
from ..tensors import scattered

Step: TypeAlias = Callable[[Sweep, str], str | None]
"""It adds a use of a value, and returns the result. None if it does not suit that value."""

DTYPES = ("float32", "float32", "float32", "int32", "int32", "int8", "int8", "int64", "float16", "int16")
ARITHMETIC = ("Add", "Sub", "Mul", "Max", "Min")
EXTENTS = (4, 3, 2, 6, 8, 9, 16, 1, 1, 17, 32)

_MOST_ELEMENTS = 1 << 14
_MOST_CONSTANT_ELEMENTS = 512
_SMALL = np.array([1, 2, -1, 0, 3, -2, 1, -3])


def small_input(g: Sweep, dims: Sequence[Dim], dtype: str) -> str:
    """Sums of its products stay exact, and no two of its rows are likely to be equal."""
    seed = g.choose.integer(0, 63)
    return g.input(dims, dtype, lambda shape, _: scattered(seed, shape, _SMALL))


def tensor(g: Sweep) -> str:
    choose = g.choose
    dims: list[Dim] = [choose.pick(EXTENTS) for _ in range(choose.pick((2, 1, 2, 2, 3, 3, 4, 4)))]
    for symbol in ("n", "m")[: choose.pick((1, 1, 1, 0, 0, 2))]:
        dims[choose.integer(0, len(dims) - 1)] = symbol
    while most_elements(g, dims) > _MOST_ELEMENTS:
        dims[dims.index(max(dim for dim in dims if isinstance(dim, int)))] = choose.pick((2, 1, 3))
    dtype = choose.pick(DTYPES)
    return small_input(g, dims, dtype) if choose.one_in(2) else g.input(dims, dtype)


def most_elements(g: Sweep, dims: Sequence[Dim]) -> int:
    return math.prod(dim if isinstance(dim, int) else max(g.sizes[dim]) for dim in dims)


def operand(g: Sweep, dims: Sequence[Dim], dtype: str, *, may_be_constant: bool = True) -> str | None:
    """An earlier value, a constant, which a compiler may fold or hoist, or a new input."""
    if most_elements(g, dims) > 4 * _MOST_ELEMENTS:
        return None
    earlier = [name for name in g.values if g.dtype(name) == dtype and g.dims(name) == list(dims)]
    style = g.choose.integer(0, 3)
    if style == 3 and earlier:
        return g.choose.pick(earlier)
    shape = tuple(dim for dim in dims if isinstance(dim, int))
    if style == 2 and may_be_constant and len(shape) == len(dims) and 0 < math.prod(shape) <= _MOST_CONSTANT_ELEMENTS:
        return g.constant(scattered(g.choose.integer(0, 63), shape, _SMALL), dtype)
    return small_input(g, dims, dtype)


def like(g: Sweep, x: str) -> str | None:
    return operand(g, g.dims(x), g.dtype(x))
