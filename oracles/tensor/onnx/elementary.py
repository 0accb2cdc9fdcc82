"""Elementary functions and activations, element by element."""

import math
from collections.abc import Callable

import numpy as np

from .. import numeric
from ..bounded import Bounded, bounded, growth, where
from ..case import Array
from ..operator import Call, broadcasts_to
from ..values import Inexact
from .registry import VALUES, operator

_CLASSES = f"empty scalar {VALUES}"
Result = Array | Inexact

_erf = np.vectorize(math.erf, otypes=[np.float64])


def _logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _leaky(x: Bounded, negative: Bounded) -> Bounded:
    """`x` where it is positive. A kernel may blend the two branches, so one that is not finite spoils both."""
    return where(x.value > 0, x, negative).opened(~np.isfinite(negative.value))


def _leaky_relu(x: Bounded, alpha: float = 0.01) -> Bounded:
    return _leaky(x, x.clip(-np.inf, 0) * alpha)


def _hard_sigmoid(x: Bounded, alpha: float = 0.2, beta: float = 0.5) -> Bounded:
    return (x * alpha + beta).clip(0, 1)


def _elu(x: Bounded, alpha: float = 1.0) -> Bounded:
    return _leaky(x, (x.clip(-np.inf, 0).exp() - 1) * alpha)


def _selu(x: Bounded, alpha: float = 1.67326319217681884765625, gamma: float = 1.05070102214813232421875) -> Bounded:
    """The two coefficients may be multiplied first."""
    return (_elu(x, alpha) * gamma).opened(np.isinf((bounded(alpha, x.dtype) * gamma).error))


def _celu(x: Bounded, alpha: float = 1.0) -> Bounded:
    return x.clip(0, np.inf) + (((x / alpha).exp() - 1) * alpha).clip(-np.inf, 0)


def _softplus(x: Bounded) -> Bounded:
    """As the spec writes it, so that it is open where the exponential overflows."""
    return (x.exp() + 1).through(np.log)


def _softsign(x: Bounded) -> Bounded:
    return x / (where(x.value < 0, -x, x) + 1)


def _wave(function: Callable[[Array], Array], x: Bounded) -> Bounded:
    """Its slope is at most 1. Reducing the argument to one period may round it."""
    return x.rounded(function(x.value), x.error + x.peak * growth(1, x.dtype)).approximated(1.0)


FUNCTIONS: dict[str, Callable[..., Bounded]] = {
    "Exp": Bounded.exp,
    "Log": lambda x: x.through(np.log),
    "Reciprocal": lambda x: bounded(1.0, x.dtype) / x,
    "Sigmoid": lambda x: x.through(_logistic),
    "Tanh": lambda x: x.through(np.tanh),
    "Erf": lambda x: x.through(_erf),
    "LeakyRelu": _leaky_relu,
    "HardSigmoid": _hard_sigmoid,
    "Elu": _elu,
    "Selu": _selu,
    "Celu": _celu,
    "Softplus": _softplus,
    "Softsign": _softsign,
    "Sin": lambda x: _wave(np.sin, x),
    "Cos": lambda x: _wave(np.cos, x),
    "Tan": lambda x: _wave(np.sin, x) / _wave(np.cos, x),
    "Sinh": lambda x: x.through(np.sinh),
    "Cosh": lambda x: x.through(np.cosh),
    "Asin": lambda x: x.through(np.arcsin),
    "Acos": lambda x: x.through(np.arccos),
    "Atan": lambda x: x.through(np.arctan),
    "Asinh": lambda x: x.through(np.arcsinh),
    "Acosh": lambda x: x.through(np.arccosh),
    "Atanh": lambda x: x.through(np.arctanh),
}


@operator(" ".join(FUNCTIONS), classes=_CLASSES)
def function(c: Call, x: Array, **attributes: float) -> Result:
    c.unspecified(x.dtype.kind != "f", "the spec does not say how the result becomes an integer")
    c.note_values(x)
    c.may_refuse(c.operator.name == "Celu" and attributes.get("alpha") == 0, "it divides by alpha")
    return FUNCTIONS[c.operator.name](bounded(x), **attributes).result()


@operator("PRelu", rules="not-broadcastable", classes=_CLASSES)
def prelu(c: Call, x: Array, slope: Array) -> Result:
    c.require(broadcasts_to(slope.shape, x.shape), "not-broadcastable")
    c.note_values(x, slope)
    if x.dtype.kind != "f":
        return numeric.integers(np.where(x < 0, numeric.wide(x) * numeric.wide(slope), numeric.wide(x)), x.dtype)
    return _leaky(bounded(x), bounded(x).clip(-np.inf, 0) * slope).result()


@operator("ThresholdedRelu", classes=_CLASSES)
def thresholded_relu(c: Call, x: Array, alpha: float = 1.0) -> Result:
    """The threshold may be rounded to the element type."""
    c.note_values(x)
    above, above_rounded = (x > np.asarray(np.float32(alpha), dtype) for dtype in (np.float64, x.dtype))
    return numeric.opened(np.where(above, x, 0).astype(x.dtype), above != above_rounded)


@operator("Sqrt", classes=_CLASSES)
def sqrt(c: Call, x: Array) -> Result:
    c.note_values(x)
    root = bounded(x).sqrt()
    # The spec promises NaN for a negative number.
    return numeric.exact_at(root.result(), np.isfinite(x) & (x <= -np.finfo(x.dtype).tiny))


@operator("Gelu", classes=f"{_CLASSES} approximate")
def gelu(c: Call, x: Array, approximate: str = "none") -> Result:
    c.unspecified(approximate not in ("none", "tanh"), "an unknown approximation")
    c.note("approximate", approximate == "tanh")
    c.note_values(x)
    v = bounded(x)
    if approximate == "tanh":
        gate = ((v + v * v * v * 0.044715) * math.sqrt(2 / math.pi)).through(np.tanh)
    else:
        gate = (v * math.sqrt(0.5)).through(_erf)
    return (v * (gate + 1) * 0.5).result()


def _integer_power(base: int, exponent: int) -> int:
    """Beyond 64, an exponent matters only by its parity: any base but 0, 1 and -1 has overflowed."""
    return base ** min(abs(exponent), 64 + exponent % 2)


@operator("Pow", rules="not-broadcastable size-overflow", classes=f"{_CLASSES} huge")
def pow_(c: Call, x: Array, y: Array) -> Result:
    c.sized(c.broadcast(x.shape, y.shape), x.dtype)
    c.note_values(x, y)
    exponent = y.astype(np.float64)
    if x.dtype.kind == "f":
        # The exponent may be converted to the base's type, and so lose its parity or its fraction.
        changed = (exponent.astype(x.dtype) != exponent) | (abs(exponent) >= 2**53)
        return bounded(x).power(exponent).opened(~np.isfinite(exponent) | (changed & (x <= 0))).result()
    if y.dtype.kind == "f":
        # The spec does not say in which type the power is taken, nor how it becomes an integer.
        power = bounded(x, np.dtype(np.float32)).power(exponent)
        known = (power.peak < np.iinfo(x.dtype).max) & (abs(exponent) < 2**24)
        values = np.where(known, power.value, 0).astype(x.dtype)
        return numeric.within(values, np.where(known, power.error + 1, np.inf))
    exact = np.frompyfunc(_integer_power, 2, 1)(numeric.wide(x), numeric.wide(y))
    return numeric.opened(numeric.integers(exact, x.dtype), y < 0)


@operator("Dropout", rules="not-a-scalar ratio-out-of-range", classes=f"{_CLASSES} training")
def dropout(
    c: Call, x: Array, ratio: Array | float | None = None, training_mode: Array | None = None, seed: int = 0
) -> tuple[Result, Result]:
    c.note_values(x)
    share = np.asarray(0.5 if ratio is None else ratio)
    kept = np.ones(x.shape, bool)
    if training_mode is None or not c.scalar(training_mode):
        c.may_refuse(share.ndim or not 0 <= share < 1, "the ratio is invalid, though it is not used")
        return x, numeric.opened(kept, c.opset < 12)  # Until then the spec gave the mask no value in inference.
    c.note("training")
    share = c.scalar(share)
    c.unspecified(share != share, "the ratio is NaN")
    c.require(0 <= share < 1, "ratio-out-of-range")
    c.may_refuse(np.float32(share) == 1, "the ratio rounds to 1")
    return numeric.opened(x, share > 0), numeric.opened(kept, share > 0)
