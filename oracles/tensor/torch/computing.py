"""Arithmetic, masks and reductions, on small whole numbers. A size, or a scalar constant, is a Python number."""

from collections.abc import Callable

import numpy as np

from ..case import Array
from ..operator import Call
from .registry import operator

_EXACT = 2**24


def _exact(c: Call, bound: object, dtype: np.dtype) -> None:
    c.undecided(
        np.any(np.asarray(bound) >= (_EXACT if dtype.kind == "f" else 2**62)), "the result may overflow or be rounded"
    )


def _binary(name: str, symbol: str, function: Callable[..., Array]) -> None:
    def meaning(c: Call, a: Array, b: Array) -> Array:
        c.broadcast(a.shape, b.shape)
        dtype = np.dtype(np.float32 if "f" in (a.dtype.kind, b.dtype.kind) else np.int64)
        c.undecided(not {a.dtype.name, b.dtype.name} <= {"int64", "float32"}, "no oracle for this element type")
        c.unspecified(symbol in ("//", "%") and (dtype.kind == "f" or not b.all()), "division by zero, or of floats")
        sizes = abs(a.astype(float)), abs(b.astype(float))
        _exact(c, sizes[0] * sizes[1] if symbol == "*" else sizes[0] + sizes[1], dtype)
        return function(a.astype(dtype), b.astype(dtype))

    operator(name, f"{{0}} {symbol} {{1}}", "not-broadcastable")(meaning)


_binary("add", "+", np.add)
_binary("sub", "-", np.subtract)
_binary("mul", "*", np.multiply)
_binary("floordiv", "//", np.floor_divide)
_binary("mod", "%", np.mod)
_binary("less", "<", np.less)


@operator("size", "{0}.shape[{dim}]", "axis-out-of-range", "negative-axis")
def size(c: Call, x: Array, dim: int) -> Array:
    return np.array(x.shape[c.axis(dim, x.ndim)])


@operator("iota", "torch.arange({0})")
def iota(c: Call, count: Array) -> Array:
    c.undecided(count.shape or count.dtype != np.int64 or not 0 <= count <= c.max_elements + _EXACT, "not a size")
    return np.arange(int(count), dtype=np.int64)


@operator("where", "torch.where({0}, {1}, {2})", "not-broadcastable")
def where(c: Call, condition: Array, a: Array, b: Array) -> Array:
    c.broadcast(condition.shape, a.shape, b.shape)
    c.undecided(condition.dtype != bool or not a.shape or (b.shape and a.dtype != b.dtype), "no oracle for these types")
    return np.where(condition, a, b.astype(a.dtype))


@operator("neg_", "{0}.neg_()")
def negate_in_place(c: Call, x: Array) -> Array:
    """Nothing else may use `x`."""
    c.undecided(x.dtype.kind not in "if", "no oracle for this element type")
    return -x


@operator("cat", "torch.cat([{0}, {1}], {dim})", "axis-out-of-range", "negative-axis")
def cat(c: Call, a: Array, b: Array, dim: int) -> Array:
    axis = c.axis(dim, a.ndim)
    alike = (
        a.dtype == b.dtype and a.ndim == b.ndim and np.array_equal(np.delete(a.shape, axis), np.delete(b.shape, axis))
    )
    c.unspecified(not alike, "types are promoted, and empty vectors skipped")
    return np.concatenate([a, b], axis)


@operator("flatten", "{0}.flatten()")
def flatten(c: Call, x: Array) -> Array:
    return x.reshape(-1)


@operator("sum", "{0}.sum({dim})", "axis-out-of-range", "negative-axis")
@operator("cumsum", "{0}.cumsum({dim})", "axis-out-of-range", "negative-axis")
def total(c: Call, x: Array, dim: int) -> Array:
    axis = c.axis(dim, x.ndim)
    _exact(c, abs(x.astype(float)).sum(axis), x.dtype)
    return getattr(x, c.operator.name)(axis)


@operator("amax", "{0}.amax({dim})", "axis-out-of-range", "negative-axis")
def largest(c: Call, x: Array, dim: int) -> Array:
    c.unspecified(x.size == 0, "there is no largest")
    return x.max(c.axis(dim, x.ndim))


@operator("argmax", "{0}.argmax()")
def place_of_largest(c: Call, x: Array) -> Array:
    c.unspecified(x.size == 0 or x.dtype == bool or (x == x.max()).sum() > 1, "there is no one largest")
    return np.array(x.argmax())
