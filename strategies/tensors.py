"""Tensor contents, from one choice each. Floats are small multiples of a half, so arithmetic on them is exact."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..oracles.tensor.case import Array, Shape, numpy_dtype
from .chooser import Chooser

_SEEDS = 15
_COMMON = ("float32", "int64", "int32")


def element_type(choose: Chooser, allowed: Sequence[str]) -> str:
    """The types that most kernels have get half of the weight."""
    common = [name for name in allowed if name in _COMMON]
    return choose.steered("type", [*common * (len(allowed) // max(len(common), 1)), *allowed])


def ramp(shape: Shape, dtype: str) -> Array:
    """1, 2, 3, ... in row-major order, starting again before a narrow type would overflow."""
    values = np.arange(math.prod(shape)) % (100 if dtype.endswith("int8") else 1000) + 1
    return (values % 2 if dtype == "bool" else values).astype(numpy_dtype(dtype)).reshape(shape)


@functools.cache
def _small(dtype: str) -> Array:
    values = np.arange(0 if dtype.startswith("u") or dtype == "bool" else -4, 2 if dtype == "bool" else 5)
    return (values / 2 if dtype.startswith("float") else values).astype(numpy_dtype(dtype))


@functools.cache
def limits(dtype: str) -> Array:
    """The ends of the type and of the ranges that a detour through a narrower type would keep, and small values."""
    if dtype.startswith("float"):
        info = np.finfo(dtype)
        exact = 2.0 ** (info.nmant + 1)
        return np.array([0, 1, -1, 2, -0.0, exact, 1 - exact, info.max, info.min, info.tiny, np.inf, -np.inf], dtype)
    if "int" not in dtype:
        return _small(dtype)
    info = np.iinfo(dtype)
    inner = [sign * (2**bits + step) for bits in (24, 31, 32, 53) for sign, step in ((1, 0), (1, 1), (-1, 1))]
    values = [0, 1, 1, -1, -1, 2, info.max, info.max - 1, info.min, info.min, info.min + 1, *inner]
    return np.array([value for value in values if info.min <= value <= info.max], dtype)


@functools.cache
def _noise(seed: int) -> Array:
    return np.random.default_rng(seed).integers(0, 1 << 30, 509)


def scattered(seed: int, shape: Shape, palette: Array) -> Array:
    """Members of `palette`, in an order that `seed` fixes."""
    return palette[_noise(seed).take(np.arange(math.prod(shape)), mode="wrap") % len(palette)].reshape(shape)


def contents(choose: Chooser, shape: Shape, dtype: str, *, extreme: bool = False, small: bool = False) -> Array:
    """A ramp, small values of both signs, or with `extreme` also values at the type's limits. Shrinks to the ramp.

    With `small`, a long ramp is not used, so that sums of many products stay exact.
    """
    style, seed = divmod(choose.integer(0, (4 if extreme else 2) * (_SEEDS + 1) - 1), _SEEDS + 1)
    if (seed == 0 or (style == 0 and seed < _SEEDS // 2)) and not (small and math.prod(shape) > 32):
        return ramp(shape, dtype)
    # More seeds here, so that even one-element tensors meet in every pair of limits.
    if style >= 2:
        return scattered(seed + (_SEEDS + 1) * choose.integer(0, _SEEDS), shape, limits(dtype))
    return scattered(seed, shape, _small(dtype))
