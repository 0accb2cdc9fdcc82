"""The functions of CUDA's libdevice, by their names without `__nv_`.

The errors are those of the appendix "Mathematical Functions" of the CUDA C++ Programming Guide, 13.0.
"""

import math
import re
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from . import casts, ends, intervals, ranges
from .ends import ANYTHING, Interval, corners, magnitude, overridden
from .formats import FORMATS, Array, Direction
from .intervals import Operation, approximate, correctly_rounded, falling, reciprocal, rising, square_root, wave
from .lanes import unsigned


class Integers(NamedTuple):
    data: Array
    undefined: Array | None = None


class Function(NamedTuple):
    """`apply` takes an interval for each float and an array for each integer."""

    operands: tuple[str, ...]
    result: str
    apply: Callable[..., Interval | Integers]


def _in_any_direction(operation: Operation) -> Operation:
    """From one that rounds to the nearest: another rounding gives that number or its neighbour."""

    def apply(*given: Any) -> Interval:
        to = given[-1]
        low, high = (np.asarray(end, f"f{to.bits // 8}") for end in operation(*given))
        neighbours = np.nextafter(low, -np.inf).astype(np.float64), np.nextafter(high, np.inf).astype(np.float64)
        return ends.with_either_zero(ends.flushed(neighbours, to))

    return apply


def _without_subnormals(function: Function) -> Function:
    """Triton links libdevice with flushing on. Only some of a function's steps then flush, and `cbrtf` gives a NaN."""

    def apply(*operands: Any) -> Interval:
        floats = [x for x, element in zip(operands, function.operands, strict=True) if element == "f32"]
        subnormal = [(end != 0) & (abs(end) < FORMATS["f32"].tiny) for x in floats for end in x]
        result: Any = function.apply(*operands)
        return overridden(ends.any_of(subnormal), ANYTHING, result)

    return function._replace(apply=apply)


class _Approximate(NamedTuple):
    bounds: ranges.Bounds
    single: float  # ulps in float32
    double: float | None  # None if Python's own float64 result is not close enough to judge by
    arity: int = 1


_APPROXIMATE = {
    "exp": _Approximate(rising(np.exp), 2, 1),
    "exp2": _Approximate(rising(np.exp2), 2, 1),
    "exp10": _Approximate(ranges.exp10, 2, 1),
    "expm1": _Approximate(rising(np.expm1), 1, 1),
    "log": _Approximate(rising(np.log), 1, 1),
    "log2": _Approximate(rising(np.log2), 1, 1),
    "log10": _Approximate(rising(np.log10), 2, 1),
    "log1p": _Approximate(rising(np.log1p), 1, 1),
    "sqrt": _Approximate(square_root, 1, 0),
    "rsqrt": _Approximate(lambda x: reciprocal(square_root(x)), 2, 1),
    "cbrt": _Approximate(rising(np.cbrt), 1, 1),
    "rcbrt": _Approximate(lambda x: reciprocal(ends.mapped(np.cbrt, x)), 1, 1),
    "sin": _Approximate(wave(np.sin), 2, 2),
    "cos": _Approximate(wave(np.cos), 2, 2),
    "tan": _Approximate(ranges.tangent, 4, 2),
    "asin": _Approximate(rising(np.arcsin), 2, 2),
    "acos": _Approximate(falling(np.arccos), 2, 2),
    "atan": _Approximate(rising(np.arctan), 2, 2),
    "atan2": _Approximate(ranges.angle, 3, 2, arity=2),
    "sinh": _Approximate(rising(np.sinh), 3, 2),
    "cosh": _Approximate(lambda x: ends.mapped(np.cosh, magnitude(x)), 2, 1),
    "tanh": _Approximate(rising(np.tanh), 2, 1),
    "asinh": _Approximate(rising(np.arcsinh), 3, 3),
    "acosh": _Approximate(rising(np.arccosh), 4, 3),
    "atanh": _Approximate(rising(np.arctanh), 3, 2),
    "pow": _Approximate(ranges.power, 4, 2, arity=2),
    "hypot": _Approximate(ranges.norm, 3, 2, arity=2),
    "norm3d": _Approximate(ranges.norm, 3, 2, arity=3),
    "norm4d": _Approximate(ranges.norm, 3, 2, arity=4),
    "rhypot": _Approximate(ranges.reciprocal_norm, 2, 1, arity=2),
    "rnorm3d": _Approximate(ranges.reciprocal_norm, 2, 1, arity=3),
    "rnorm4d": _Approximate(ranges.reciprocal_norm, 2, 1, arity=4),
    "erf": _Approximate(rising(intervals.erf), 2, 2),
    "erfc": _Approximate(falling(ranges.erfc), 4, 5),
    "erfinv": _Approximate(ranges.inside(-1, 1, rising(ranges.scalar(ranges.inverse_erf))), 2, 5),
    "normcdf": _Approximate(rising(lambda x: ranges.erfc(-x / math.sqrt(2)) / 2), 5, None),
    "normcdfinv": _Approximate(ranges.inside(0, 1, rising(ranges.scalar(NormalDist().inv_cdf))), 5, 8),
    "tgamma": _Approximate(ranges.at_points(ranges.scalar(math.gamma)), 5, 10),
    "lgamma": _Approximate(
        ranges.at_points(ranges.scalar(math.lgamma), lambda x: (x < -10.001) | (x > -2.264)), 6, None
    ),
    "cyl_bessel_i0": _Approximate(ranges.inside(-700, 700, lambda x: ends.mapped(np.i0, magnitude(x))), 6, None),
}
_OF_BOTH_TYPES: dict[str, tuple[int, Operation]] = {
    **{name: (1, intervals.UNARY[name]) for name in ("floor", "ceil", "trunc", "rint")},
    "nearbyint": (1, intervals.UNARY["rint"]),
    "round": (1, correctly_rounded(rising(ranges.rounded_away))),
    "fabs": (1, intervals.UNARY["absf"]),
    "fmax": (2, intervals.BINARY["maxnumf"]),
    "fmin": (2, intervals.BINARY["minnumf"]),
    "fma": (3, intervals.TERNARY["fma"]),
    "fmod": (2, correctly_rounded(ranges.at_points(np.fmod))),
    "remainder": (2, correctly_rounded(ranges.at_points(ranges.scalar(math.remainder)))),
    "fdim": (2, correctly_rounded(ranges.at_points(lambda a, b: np.maximum(a - b, 0)))),
    "logb": (
        1,
        correctly_rounded(ranges.at_points(lambda x: np.frexp(x)[1] - 1.0, lambda x: np.isfinite(x) & (x != 0))),
    ),
    "copysign": (2, ranges.copysign),
    "nextafter": (2, ranges.next_after),
    "sinpi": (1, approximate(wave(lambda x: np.sin(np.pi * np.fmod(x, 2)), np.pi), 2, absolute=2)),
    "cospi": (1, approximate(wave(lambda x: np.cos(np.pi * np.fmod(x, 2)), np.pi), 2, absolute=2)),
}
_OF_FLOAT32: dict[str, tuple[int, Operation]] = {
    "fast_expf": (1, intervals.UNARY["exp"]),
    "fast_exp10f": (1, approximate(ranges.exp10, 2, per_unit=2.97)),
    "fast_logf": (1, intervals.UNARY["log"]),
    "fast_log2f": (1, intervals.UNARY["log2"]),
    "fast_log10f": (1, approximate(rising(np.log10), 3, absolute=1)),
    # The bound for operands up to 100 pi is the PTX ISA's. Beyond, there is none.
    "fast_sinf": (1, approximate(ranges.inside(-314, 314, wave(np.sin)), 0, absolute=2**8.3)),
    "fast_cosf": (1, approximate(ranges.inside(-314, 314, wave(np.cos)), 0, absolute=2**8.3)),
    "fast_tanhf": (1, approximate(rising(np.tanh), 2**12)),
    "fast_fdividef": (2, intervals.BINARY["approx_divf"]),
    "frsqrt_rn": (1, intervals.UNARY["rsqrt"]),
    "saturatef": (1, correctly_rounded(lambda x: overridden(np.isnan(x[0]), ANYTHING, rising(_saturated)(x)))),
}
_WITH_A_ROUNDING: dict[str, tuple[int, Operation]] = {
    "add": (2, intervals.add),
    "sub": (2, intervals.subtract),
    "mul": (2, correctly_rounded(lambda a, b: corners(np.multiply, a, b))),
    "div": (2, intervals.BINARY["precise_divf"]),
    "rcp": (1, correctly_rounded(reciprocal)),
    "sqrt": (1, intervals.UNARY["precise_sqrt"]),
}
_FLUSHING_CLEANLY = {"exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos"}
_DIRECTIONS: dict[str, Direction] = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}
_C_TYPES = {"float": "f32", "double": "f64", "int": "i32", "uint": "i32", "ll": "i64", "ull": "i64"}
BITCASTS = frozenset(
    {"int_as_float", "uint_as_float", "float_as_int", "float_as_uint", "longlong_as_double", "double_as_longlong"}
)


def _saturated(x: Array) -> Array:
    return x.clip(0, 1)


def _bits(a: Array) -> Array:
    """Along a new last axis, the lowest first."""
    return a[..., None] >> np.arange(8 * a.itemsize, dtype=a.dtype) & 1


def _trailing_zeros(bits: Array) -> Array:
    return (bits.cumsum(-1) == 0).sum(-1)


def _reversed(a: Array) -> Array:
    return (_bits(a)[..., ::-1].astype(np.int64) << np.arange(8 * a.itemsize)).sum(-1)


def _high_half(a: Array, b: Array) -> Array:
    product = np.asarray(a).astype(object) * np.asarray(b).astype(object)
    return np.array((product >> 8 * a.itemsize) % (1 << 64), np.uint64)


def _permuted(a: Array, b: Array, selectors: Array) -> Array:
    both = b.astype(np.int64) << 32 | unsigned(a)
    return np.sum([(both >> 8 * (selectors >> 4 * byte & 7) & 255) << 8 * byte for byte in range(4)], axis=0)


def _signed_24(a: Array) -> Array:
    return a << 8 >> 8


def _wide(a: Array) -> Array:
    return a.astype(np.int64)


# The operands' types, the result's, and its value in any integer type that holds its bits.
_OF_INTEGERS: dict[str, tuple[str, str, Callable[..., Array]]] = {
    "popc": ("i32", "i32", lambda a: np.bitwise_count(unsigned(a))),
    "clz": ("i32", "i32", lambda a: _trailing_zeros(_bits(a)[..., ::-1])),
    "ffs": ("i32", "i32", lambda a: np.where(a == 0, 0, _trailing_zeros(_bits(a)) + 1)),
    "brev": ("i32", "i32", _reversed),
    "abs": ("i32", "i32", np.abs),
    "mulhi": ("i32 i32", "i32", _high_half),
    "umulhi": ("i32 i32", "i32", lambda a, b: _high_half(unsigned(a), unsigned(b))),
    "mul24": ("i32 i32", "i32", lambda a, b: _signed_24(a) * _signed_24(b)),
    "umul24": ("i32 i32", "i32", lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF)),
    "hadd": ("i32 i32", "i32", lambda a, b: _wide(a) + b >> 1),
    "rhadd": ("i32 i32", "i32", lambda a, b: _wide(a) + b + 1 >> 1),
    "uhadd": ("i32 i32", "i32", lambda a, b: _wide(unsigned(a)) + unsigned(b) >> 1),
    "urhadd": ("i32 i32", "i32", lambda a, b: _wide(unsigned(a)) + unsigned(b) + 1 >> 1),
    "sad": ("i32 i32 i32", "i32", lambda a, b, c: abs(_wide(a) - b) + c),
    "usad": ("i32 i32 i32", "i32", lambda a, b, c: abs(_wide(unsigned(a)) - unsigned(b)) + c),
    "byte_perm": ("i32 i32 i32", "i32", _permuted),
}
_OF_INTEGERS |= {f"{name}ll": ("i64", "i32", _OF_INTEGERS[name][2]) for name in ("popc", "clz", "ffs")}
_OF_INTEGERS |= {
    "brevll": ("i64", "i64", _reversed),
    "llabs": ("i64", "i64", np.abs),
    "mul64hi": ("i64 i64", "i64", _high_half),
    "umul64hi": ("i64 i64", "i64", _OF_INTEGERS["umulhi"][2]),
}


def _is_infinite(x: Interval) -> Integers:
    certainly = np.isinf(x[0]) & (x[0] == x[1])
    return Integers(certainly, ends.is_anything(x) | ((np.isinf(x[0]) | np.isinf(x[1])) & ~certainly))


def _is_finite(x: Interval) -> Integers:
    infinite = _is_infinite(x)
    return Integers(~infinite.data & ~ends.is_nan(x), infinite.undefined)


_CLASSES: dict[tuple[str, str], Callable[[Interval], Integers]] = {
    ("isnanf", "isnand"): lambda x: Integers(ends.is_nan(x), ends.is_anything(x)),
    ("isinff", "isinfd"): _is_infinite,
    ("finitef", "isfinited"): _is_finite,
    ("signbitf", "signbitd"): lambda x: Integers(np.signbit(x[0]), ends.has_either_sign(x)),
}


def _of_floats(element: str, arity: int, operation: Operation) -> Function:
    return Function((element,) * arity, element, lambda *operands: operation(*operands, FORMATS[element]))


def _to_integer(source: str, result: str, signed: bool, direction: Direction) -> Function:
    def apply(x: Interval) -> Integers:
        return Integers(*casts.to_integer(ends.flushed(x, FORMATS[source]), int(result[1:]), signed, direction))

    return Function((source,), result, apply)


def _conversion(source: str, result: str, direction: Direction) -> Function | None:
    """Between two types of C."""
    given, made = _C_TYPES[source], _C_TYPES[result]
    if made not in FORMATS:
        return _to_integer(given, made, result[0] != "u", direction) if given in FORMATS else None
    to = FORMATS[made]
    if given in FORMATS:
        return Function(
            (given,), made, lambda x: ends.flushed(casts.between_floats(x, FORMATS[given], to, direction), to)
        )
    if given == "i64" and made == "f64" and direction is not np.rint:
        return None
    if source[0] == "u":
        return Function((given,), made, lambda a: casts.from_integer(unsigned(a).astype(np.uint64), to, direction))
    return Function((given,), made, lambda a: casts.from_integer(_wide(a), to, direction))


def _with_an_exponent(element: str) -> dict[str, Function]:
    """The functions of a float and an integer."""
    to = FORMATS[element]

    def scaled(x: Interval, exponent: Array) -> Interval:
        return approximate(rising(lambda end: np.ldexp(end, exponent)), 0)(x, to)

    def power(x: Interval, exponent: Array) -> Interval:
        """It is computed by repeated squaring, and then a division if the exponent is negative."""
        count = abs(exponent.astype(np.float64))
        result = ends.computed(
            lambda x: ends.widened(ranges.power(x, ends.point(count)), (count + 2) * to.ulp, to), [x], to
        )
        inverse = intervals.BINARY["divf"](ends.point(np.ones(count.shape)), result, to)
        return overridden(count * to.ulp > 0.01, ANYTHING, ends.chosen(exponent < 0, inverse, result))

    rules = {"ldexp": scaled, "scalbn": scaled, "powi": power}
    return {name: Function((element, "i32"), element, rule) for name, rule in rules.items()}


def _table() -> dict[str, Function]:
    table = {name: _of_floats("f32", *entry) for name, entry in _OF_FLOAT32.items()}
    for element, suffix, prefix in (("f32", "f", "f"), ("f64", "", "d")):
        for name, entry in _APPROXIMATE.items():
            ulps = entry.single if element == "f32" else entry.double
            if ulps is not None:
                table[name + suffix] = _of_floats(
                    element, entry.arity, approximate(entry.bounds, ulps, propagates=False)
                )
        table |= {name + suffix: _of_floats(element, *entry) for name, entry in _OF_BOTH_TYPES.items()}
        table |= {name + suffix: function for name, function in _with_an_exponent(element).items()}
        table[f"llrint{suffix}"] = _to_integer(element, "i64", True, np.rint)
        table[f"llround{suffix}"] = _to_integer(element, "i64", True, ranges.rounded_away)
        nearest = {prefix + name: entry for name, entry in _WITH_A_ROUNDING.items()}
        for name, (arity, operation) in (nearest | {f"fma{suffix}": _OF_BOTH_TYPES["fma"]}).items():
            table[f"{name}_rn"] = _of_floats(element, arity, operation)
            for mode in ("rz", "rd", "ru"):
                table[f"{name}_{mode}"] = _of_floats(element, arity, _in_any_direction(operation))
    for name in {*_APPROXIMATE, *_with_an_exponent("f32"), "fmod", "remainder", "logb"} - _FLUSHING_CLEANLY:
        table[f"{name}f"] = _without_subnormals(table[f"{name}f"])
    for (single, double), rule in _CLASSES.items():
        table[single] = Function(("f32",), "i32", rule)
        table[double] = Function(("f64",), "i32", rule)
    for name, (operands, result, value) in _OF_INTEGERS.items():
        table[name] = Function(tuple(operands.split()), result, lambda *xs, value=value: Integers(value(*xs)))
    return table


TABLE = _table()
_CONVERSION = re.compile(f"({'|'.join(_C_TYPES)})2({'|'.join(_C_TYPES)})_({'|'.join(_DIRECTIONS)})")


def find(name: str, operands: Sequence[str], result: str) -> Function | None:
    """The function of this name, if it is known and has these types."""
    if conversion := _CONVERSION.fullmatch(name):
        function = _conversion(conversion[1], conversion[2], _DIRECTIONS[conversion[3]])
    else:
        function = TABLE.get(name)
    return function if function and (function.operands, function.result) == (tuple(operands), result) else None
