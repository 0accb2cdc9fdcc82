"""Floats as intervals that hold the result of every legal implementation. NaN at either end means anything.

Each operation is rounded outwards to its type, which covers both a fused multiply-add and a separate one. A sum whose
order is the compiler's gets the bound for any order, and an approximate instruction that of NVIDIA's documentation.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Interval = tuple[Array, Array]


class Format(NamedTuple):
    precision: int
    tiny: float  # the least normal number
    largest: float
    storage: str

    @property
    def ulp(self) -> float:
        return 2.0 ** (1 - self.precision)


FORMATS = {
    "f16": Format(11, 2.0**-14, 65504.0, "f2"),
    "bf16": Format(8, 2.0**-126, 2.0**128 - 2.0**120, "f4"),
    "f32": Format(24, 2.0**-126, 2.0**128 - 2.0**104, "f4"),
    "f64": Format(53, 2.0**-1022, np.finfo(np.float64).max.item(), "f8"),
}
TF32 = FORMATS["f32"]._replace(precision=11)
_LIBRARY_ULPS = 16  # libdevice's worst case among the functions below


def decode(bits: Array, element: str) -> Array:
    bits = np.asarray(bits.astype(np.int32) << 16 if element == "bf16" else bits)
    return bits.view(FORMATS[element].storage).astype(np.float64)


def encode(values: Array, element: str) -> Array:
    """Values that the type holds exactly, as signed integers of its width."""
    stored = np.asarray(values.astype(FORMATS[element].storage))
    bits = stored.view(f"i{stored.itemsize}")
    return np.asarray(bits >> 16).astype(np.int16) if element == "bf16" else bits


def snapped(x: Array, to: Format, direction: Callable[[Array], Array]) -> Array:
    step = np.ldexp(to.ulp, np.frexp(np.maximum(abs(x), to.tiny))[1] - 1)
    return direction(x / step) * step


def outwards(low: Array, high: Array, to: Format) -> Interval:
    low, high = snapped(low, to, np.floor), snapped(high, to, np.ceil)
    if not np.all(np.maximum(-low, high) <= to.largest):
        low, high = np.where(low < -to.largest, -np.inf, low), np.where(high > to.largest, np.inf, high)
    if np.any(low > to.largest) or np.any(high < -to.largest):  # A fused operation does not overflow on the way.
        low = np.where(np.isfinite(low), np.minimum(low, to.largest), low)
        high = np.where(np.isfinite(high), np.maximum(high, -to.largest), high)
    return low, high


def _size(x: Interval) -> Array:
    size = np.maximum(abs(x[0]), abs(x[1]))
    return np.where(np.isinf(size), 0, size)


def _widened(x: Interval, slack: Array | float, to: Format) -> Interval:
    """A subnormal may be flushed, and the sign of a zero is not followed."""
    low, high = outwards(x[0] - slack, x[1] + slack, to)
    flushed = to.tiny if to.precision != 11 else 0.0
    return np.where((low >= 0) & (low <= flushed), -0.0, low), np.where((high <= 0) & (high >= -flushed), 0.0, high)


def _whole(x: Interval) -> Array:
    return (x[0] == x[1]) & (x[0] == np.floor(x[0]))


def _rounded(result: Interval, to: Format, *operands: Interval) -> Interval:
    """A float64 is computed in its own precision here, so it is exact only on operands that are much shorter."""
    if to.precision < 53:
        return _widened(result, 0.0, to)
    short = np.all([each == each.astype(np.float32) for x in operands for each in x], axis=0)
    return _widened(result, np.where(short, 0, 2 * to.ulp * _size(result)), to)


def hull(a: Interval, b: Interval) -> Interval:
    return np.minimum(a[0], b[0]), np.maximum(a[1], b[1])


def add(a: Interval, b: Interval, to: Format, terms: int = 1) -> Interval:
    """`terms` is the length of the sum that this addition may be moved within."""
    total = a[0] + b[0], a[1] + b[1]
    if terms == 1:
        return _rounded(total, to, a, b)
    size = _size(a) + _size(b)
    exact = np.all(_whole(a) & _whole(b)) and np.max(size) * terms * to.ulp <= 1
    return _widened(total, 0.0 if exact else terms * to.ulp * size, to)


def _corners(function: Callable[[Array, Array], Array], a: Interval, b: Interval) -> Interval:
    corners = [function(x, y) for x in a for y in b]
    return np.min(corners, axis=0), np.max(corners, axis=0)


def _negated(x: Interval) -> Interval:
    return -x[1], -x[0]


def multiply(a: Interval, b: Interval, to: Format, terms: int = 1) -> Interval:
    product = _corners(np.multiply, a, b)
    return _rounded(product, to, a, b) if terms == 1 else _widened(product, terms * to.ulp * _size(product), to)


def _divide(a: Interval, b: Interval, to: Format) -> Interval:
    quotient = _corners(np.divide, a, b)
    return _widened(quotient, np.where((b[0] > 0) | (b[1] < 0), 2 * to.ulp * _size(quotient), np.nan), to)


def _remainder(a: Interval, b: Interval, to: Format) -> Interval:
    """It may be computed as `a - trunc(a / b) * b`, which is right only for small whole numbers."""
    exact = _whole(a) & _whole(b) & (_size(a) * to.ulp < 0.25)
    return _widened((value := np.where(exact, np.fmod(a[0], b[0]), np.nan), value), 0.0, to)


def _absolute(x: Interval, to: Format) -> Interval:
    return np.where((x[0] < 0) & (x[1] > 0), 0, np.minimum(abs(x[0]), abs(x[1]))), np.maximum(abs(x[0]), abs(x[1]))


def _extreme(pick: Callable[[Array, Array], Array]) -> Callable[..., Interval]:
    return lambda a, b, to: _widened((pick(a[0], b[0]), pick(a[1], b[1])), 0.0, to)


def _monotonic(
    function: Callable[[Array], Array], *, scaled: bool = False, floor: float = 0
) -> Callable[..., Interval]:
    """`scaled`: the argument is first multiplied by a rounded constant. Below `floor`, the error is absolute."""

    def apply(x: Interval, to: Format) -> Interval:
        ends = function(x[0]), function(x[1])
        result = hull((ends[0], ends[0]), (ends[1], ends[1]))
        ulps = (_LIBRARY_ULPS if to.precision > 11 else 2) + 2 * scaled * _size(x)
        return _widened(result, ulps * to.ulp * np.maximum(_size(result), floor), to)

    return apply


def _wave(function: Callable[[Array], Array]) -> Callable[..., Interval]:
    return lambda x, to: _widened((y := function(x[0]), y), x[1] - x[0] + _LIBRARY_ULPS * to.ulp, to)


def _stepped(function: Callable[[Array], Array]) -> Callable[..., Interval]:
    return lambda x, to: _widened((function(x[0]), function(x[1])), 0.0, to)


_erf = np.vectorize(math.erf, otypes=[float])
UNARY: dict[str, Callable[..., Interval]] = {
    "negf": lambda x, to: _negated(x),
    "absf": _absolute,
    "exp": _monotonic(np.exp, scaled=True),
    "exp2": _monotonic(np.exp2),
    "expm1": _monotonic(np.expm1),
    "log": _monotonic(np.log, floor=1),
    "log2": _monotonic(np.log2, floor=1),
    "log1p": _monotonic(np.log1p),
    "sqrt": _monotonic(np.sqrt),
    "precise_sqrt": _monotonic(np.sqrt),
    "rsqrt": _monotonic(lambda x: 1 / np.sqrt(x)),
    "tanh": _monotonic(np.tanh, floor=1),
    "erf": _monotonic(_erf),
    "sin": _wave(np.sin),
    "cos": _wave(np.cos),
    "floor": _stepped(np.floor),
    "ceil": _stepped(np.ceil),
    "trunc": _stepped(np.trunc),
    "rint": _stepped(np.rint),
}
BINARY: dict[str, Callable[..., Interval]] = {
    "addf": add,
    "subf": lambda a, b, to, terms=1: add(a, _negated(b), to, terms),
    "mulf": multiply,
    "divf": _divide,
    "precise_divf": _divide,
    "remf": _remainder,
    **dict.fromkeys(("maxnumf", "maximumf"), _extreme(np.maximum)),
    **dict.fromkeys(("minnumf", "minimumf"), _extreme(np.minimum)),
}
TERNARY: dict[str, Callable[..., Interval]] = {
    "fma": lambda a, b, c, to: add(multiply(a, b, to), c, to),
    "clampf": lambda x, low, high, to: BINARY["minnumf"](BINARY["maxnumf"](x, low, to), high, to),
}
OPERATIONS = UNARY | BINARY | TERNARY
ARITIES = {name: count for count, table in enumerate((UNARY, BINARY, TERNARY), 1) for name in table}

# Where each relation certainly holds. An ordered and an unordered predicate differ only on NaN, which is undefined.
_CERTAIN: dict[str, Callable[[Interval, Interval], Array]] = {
    "lt": lambda a, b: a[1] < b[0],
    "le": lambda a, b: a[1] <= b[0],
    "gt": lambda a, b: a[0] > b[1],
    "ge": lambda a, b: a[0] >= b[1],
    "eq": lambda a, b: (a[0] == b[1]) & (a[1] == b[0]),
    "ne": lambda a, b: (a[1] < b[0]) | (a[0] > b[1]),
    "rd": lambda a, b: (a[0] <= a[1]) & (b[0] <= b[1]),
    "no": lambda a, b: np.zeros(np.shape(a[0]), bool),
}
_OPPOSITE = {"lt": "ge", "ge": "lt", "le": "gt", "gt": "le", "eq": "ne", "ne": "eq", "rd": "no", "no": "rd"}
PREDICATES = ("ord", "uno", *(order + relation for order in "ou" for relation in ("eq", "ne", "lt", "le", "gt", "ge")))


def compare(predicate: str, a: Interval, b: Interval) -> tuple[Array, Array]:
    """The result, and where it could be either."""
    holds, fails = _CERTAIN[predicate[1:]](a, b), _CERTAIN[_OPPOSITE[predicate[1:]]](a, b)
    return holds, ~((holds | fails) & _CERTAIN["rd"](a, b))


def dot(a: Interval, b: Interval, c: Interval, to: Format) -> Interval:
    (a_middle, a_radius), (b_middle, b_radius) = (((x[0] + x[1]) / 2, (x[1] - x[0]) / 2) for x in (a, b))
    middle, size = a_middle @ b_middle, (abs(a_middle) + a_radius) @ (abs(b_middle) + b_radius)
    radius = abs(a_middle) @ b_radius + a_radius @ (abs(b_middle) + b_radius)
    size += _size(c)
    exact = all(np.all(_whole(x)) for x in (a, b, c)) and np.max(size) * to.ulp <= 1
    rounding = 0.0 if exact else (a_middle.shape[-1] + 1) * (to.ulp * size + to.tiny)
    return _widened((middle + c[0], middle + c[1]), radius + rounding, to)
