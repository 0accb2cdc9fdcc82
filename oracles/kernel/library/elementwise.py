"""Functions of each lane by itself, beyond the operators."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..dtypes import DTYPES, FLOAT8S, NUMBERS, holds_floats, numpy_dtype, spelled
from ..language import Type
from ..operations import BINARY, Array, Lanes, cast, exactly
from ..shapes import broadcast, require
from .operation import Operation, called, helper

BESIDE_FLOAT8 = ("float32", "float16", "bfloat16")
_STEPS = 16  # to the unit, to which an approximate result is rounded
_MARGIN = 1 / 32  # of a step, within which the rounding could go either way
_MODEST = 64


def _alike(count: int, dtypes: Sequence[str]) -> Callable[..., Type]:
    def rule(operands: list[Type]) -> Type:
        (dtype,) = {each.dtype for each in operands}
        require(len(operands) == count and dtype in dtypes, "a function takes its own types")
        return Type(dtype, broadcast(*(each.shape for each in operands)))

    return rule


def _lanewise(function: Callable[..., Lanes]) -> Callable[..., Lanes]:
    """A lane is undefined if that of any operand is."""

    def meaning(operands: list[Lanes], *attributes: object) -> Lanes:
        value, unknown = function(*(values for values, _ in operands), *attributes)
        for _, undefined in operands:
            unknown = unknown | undefined
        return value, unknown

    return meaning


def _fma(a: Array, b: Array, c: Array) -> Lanes:
    product, inexact = BINARY["*"][0](a, b)
    total, unknown = BINARY["+"][0](product, c)
    return total, inexact | unknown


def _high_product(a: Array, b: Array) -> Lanes:
    return np.asarray(a.astype(object) * b.astype(object) >> 8 * a.itemsize).astype(a.dtype), False


def _cast_rule(operands: list[Type], dtype: str, *rounding: str) -> Type:
    (x,) = operands
    require(dtype in DTYPES and x.dtype in DTYPES, "a cast is between element types")
    for one, other in ((x.dtype, dtype), (dtype, x.dtype)):
        require(one not in FLOAT8S or other in BESIDE_FLOAT8, "an 8-bit float is cast to or from a wider float")
    is_narrowing = x.dtype == "float32" and dtype in ("float16", "bfloat16")
    require(not rounding or (rounding == ("rtz",) and is_narrowing), "only a narrower float is rounded")
    return Type(dtype, x.shape)


def _bitcast_rule(operands: list[Type], dtype: str) -> Type:
    (x,) = operands
    require(dtype in NUMBERS and x.dtype in NUMBERS, "a bitcast is between numbers")
    require(numpy_dtype(dtype).itemsize == numpy_dtype(x.dtype).itemsize, "a bitcast keeps the width")
    return Type(dtype, x.shape)


def _bitcast(x: Array, dtype: str) -> Lanes:
    """The sign of a float's zero is not followed."""
    value = np.array(x).view(numpy_dtype(dtype))
    unknown = holds_floats(x.dtype) and x.astype(np.float64) == 0
    return value, unknown | (holds_floats(value.dtype) and exactly(value.astype(np.float64), value.dtype)[1])


def _philox(seed: Array, counter: Array) -> Array:
    """The first word of Philox 4x32 with 10 rounds (Salmon and others, 2011)."""
    low = np.uint64(0xFFFFFFFF)
    key = seed.astype(np.int64).astype(np.uint64)
    k0, k1 = key & low, key >> np.uint64(32)
    c0 = counter.astype(np.uint32).astype(np.uint64)
    c1 = c2 = c3 = np.zeros_like(c0)
    for _ in range(10):
        first, second = c0 * np.uint64(0xD2511F53), c2 * np.uint64(0xCD9E8D57)
        c0, c1, c2, c3 = second >> 32 ^ c1 ^ k0, second & low, first >> 32 ^ c3 ^ k1, first & low
        k0, k1 = k0 + np.uint64(0x9E3779B9) & low, k1 + np.uint64(0xBB67AE85) & low
    return np.asarray(c0).astype(np.uint32)


def _random_rule(operands: list[Type]) -> Type:
    seed, counter = operands
    require(seed == Type("int32") and counter.dtype == "int32", "a seed and a counter are int32")
    return Type("uint32", counter.shape)


def _softmax(x: Array) -> Array:
    return np.exp(x) / np.exp(x).sum()


_erf = np.vectorize(math.erf, otypes=[float])
APPROXIMATE: dict[str, Callable[..., Array]] = {
    **{f"tl.{name}": getattr(np, name) for name in ("exp", "exp2", "log", "log2", "sin", "cos", "sqrt")},
    "tl.sqrt_rn": np.sqrt,
    "tl.rsqrt": lambda x: 1 / np.sqrt(x),
    "tl.erf": _erf,
    "tl.sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tl.softmax": _softmax,
    "tl.fdiv": np.divide,
    "tl.div_rn": np.divide,
    **{f"libdevice.{name}": getattr(np, name) for name in ("tanh", "log1p", "expm1", "trunc", "hypot")},
}
OF_TWO = ("tl.fdiv", "tl.div_rn", "libdevice.hypot")


def _approximate_rule(operands: list[Type], name: str) -> Type:
    require(name in APPROXIMATE and len({each.shape for each in operands}) == 1, "an approximate function is known")
    require(name != "tl.softmax" or len(operands[0].shape) == 1, "releases agree on the softmax of a row")
    return _alike(2 if name in OF_TWO else 1, ["float32"])(operands)


def _approximate(operands: list[Lanes], name: str) -> Lanes:
    """Rounded so coarsely that every legal result gives the same, except in lanes that are then left undefined."""
    values = [each.astype(np.float64) for each, _ in operands]
    exact = np.asarray(APPROXIMATE[name](*values))
    scaled = exact * _STEPS + 0.5
    unknown = ~((abs(exact) <= _MODEST) & (abs(scaled - np.rint(scaled)) > _MARGIN))
    for value, (_, undefined) in zip(values, operands, strict=True):
        doubtful = undefined | ~(abs(value) <= _MODEST)
        unknown = unknown | (doubtful.any() if name == "tl.softmax" else doubtful)
    return np.where(unknown, 0, np.floor(scaled)).astype(np.float32), unknown


def _mapped_rule(operands: list[Type]) -> Type:
    a, b = operands
    require(a == b and a.shape, "two tiles of one type are mapped")
    return _alike(2, ("int32", "int64", "float32"))(operands)


_WIDE_FLOATS = ("float32", "float64")
HELPERS = helper("larger_of", "a, b", "if a > b:", "    return a", "else:", "    return b")
TABLE = {
    "fma": Operation(_alike(3, ("float16", *_WIDE_FLOATS)), _lanewise(_fma), called("fma")),
    "floor": Operation(_alike(1, _WIDE_FLOATS), _lanewise(lambda x: (np.floor(x), False)), called("floor")),
    "ceil": Operation(_alike(1, _WIDE_FLOATS), _lanewise(lambda x: (np.ceil(x), False)), called("ceil")),
    "clamp": Operation(
        _alike(3, ("float16", *_WIDE_FLOATS)),
        _lanewise(lambda x, low, high: (np.minimum(np.maximum(x, low), high), low > high)),
        called("clamp"),
    ),
    "umulhi": Operation(_alike(2, ("uint32", "uint64")), _lanewise(_high_product), called("umulhi")),
    "cast": Operation(
        _cast_rule,
        _lanewise(lambda x, dtype, *rounding: cast(x, numpy_dtype(dtype))),
        lambda x, dtype, *rounding: f"{x[0]}.to({', '.join([spelled(dtype), *map(repr, rounding)])})",
    ),
    "bitcast": Operation(
        _bitcast_rule, _lanewise(_bitcast), lambda x, dtype: f"{x[0]}.to({spelled(dtype)}, bitcast=True)"
    ),
    "randint": Operation(
        _random_rule,
        _lanewise(lambda seed, counter: (_philox(seed, counter), False)),
        lambda x: f"tl.randint({', '.join(x)}).to(tl.uint32)",
    ),
    "approximate": Operation(
        _approximate_rule, _approximate, lambda x, name: f"tl.floor({name}({', '.join(x)}) * {_STEPS}.0 + 0.5)"
    ),
    "map": Operation(
        _mapped_rule,
        _lanewise(lambda a, b: (np.maximum(a, b), False)),
        lambda x: f"tl.map_elementwise(larger_of, {', '.join(x)})",
    ),
}
