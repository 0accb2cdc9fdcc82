"""Floating-point arithmetic. Each result is rounded once.

An approximate instruction gets the nearest result, which is within its bounds, unless the ISA says that it must not.
Where the ISA leaves a NaN's sign and payload open, they are the host's.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from ..values import Array, from_bfloat16, to_bfloat16
from .rounding import canonical, exact_sum, flushed, fused_double, rectified, residual_of, rounded, saturated
from .syntax import ROUNDING, Form, Function, Mnemonic, Syntax, uniform

SYNTAX = Syntax()

_HALVES = "f16|f16x2"
_BRAINS = "bf16|bf16x2"


def then(first: Function, second: Function) -> Function:
    return lambda *operands: second(first(*operands))


def on_each(convert: Function, function: Function) -> Function:
    return lambda *operands: function(*map(convert, operands))


def _element(mnemonic: Mnemonic) -> str:
    return mnemonic.types[0].removesuffix("x2")


def _mode(mnemonic: Mnemonic) -> str:
    return mnemonic.choice(ROUNDING.split("|"), "rn")


def _form(mnemonic: Mnemonic, count: int, function: Function) -> Form:
    """`function` gets numbers, with bfloat16 as float32. Its result is rounded here only if that is bfloat16."""
    if mnemonic.has("ftz"):
        function = then(on_each(flushed, function), flushed)
    if mnemonic.has("sat"):
        function = then(function, saturated)
    if mnemonic.has("relu"):
        function = then(function, rectified)
    if _element(mnemonic) == "bf16":
        function = then(on_each(from_bfloat16, function), to_bfloat16)
    return uniform(mnemonic.types[0], count, function)


def _double(x: Array) -> Array:
    return x.astype(np.float64)


_NEAREST: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "fma": fused_double,
}
_EXCESS: dict[str, Callable[..., Fraction]] = {
    "add": lambda result, a, b: a + b - result,
    "sub": lambda result, a, b: a - b - result,
    "mul": lambda result, a, b: a * b - result,
    "div": lambda result, a, b: a / b - result,
    "rcp": lambda result, a: 1 / a - result,
    "sqrt": lambda result, a: a - result * result,
    "fma": lambda result, a, b, c: a * b + c - result,
}
_SUMMANDS: dict[str, Callable[..., tuple[Array, Array]]] = {
    "add": lambda a, b: (a, b),
    "sub": lambda a, b: (a, -b),
    "fma": lambda a, b, c: (a * b, c),
}


def _directed(operation: str, type_: str, mode: str) -> Function:
    """An IEEE 754 operation that rounds towards zero or an infinity."""

    def exact(*operands: Array) -> tuple[Array, Array | None]:
        if type_ == "f64":
            nearest = _NEAREST[operation](*operands)
            residual = residual_of(_EXCESS[operation], nearest, *operands)
            if operation in ("div", "rcp"):
                residual = np.where(operands[-1] == 0, 0, residual)
            return nearest, residual
        if operation in _SUMMANDS:
            return exact_sum(*_SUMMANDS[operation](*operands))
        # A product of float32 is exact in float64, and an inexact quotient or root is 2^-49 or more from any float32.
        return _NEAREST[operation](*operands), None

    def function(*operands: Array) -> Array:
        nearest, residual = exact(*operands)
        if mode == "rm" and operation in _SUMMANDS:
            # Downwards, a sum that is exactly zero is +0 only if both summands are.
            left, right = _SUMMANDS[operation](*operands)
            cancels = (nearest == 0) & (residual == 0) & (np.signbit(left) != np.signbit(right))
            nearest = np.where(cancels, -0.0, nearest)
        return rounded(type_, mode, nearest, residual)

    return on_each(_double, function)


@SYNTAX(
    f"add|sub|mul [{ROUNDING}] [ftz] [sat] f32",
    f"add|sub|mul [{ROUNDING}] [ftz] f32x2",
    f"add|sub|mul [{ROUNDING}] f64",
    f"add|sub|mul [rn] [ftz] [sat] {_HALVES}",
    f"add|sub|mul [rn] {_BRAINS}",
    f"div|rcp|sqrt {ROUNDING} [ftz] f32",
    f"div|rcp|sqrt {ROUNDING} f64",
    "div full [ftz] f32",
    "rcp|sqrt approx [ftz] f32",
)
def _basic(mnemonic: Mnemonic) -> Form:
    """The 16-bit types round through float32, which has over twice their precision and so changes nothing."""
    count = 1 if mnemonic.opcode in ("rcp", "sqrt") else 2
    if _mode(mnemonic) == "rn":
        return _form(mnemonic, count, _NEAREST[mnemonic.opcode])
    return _form(mnemonic, count, _directed(mnemonic.opcode, _element(mnemonic), _mode(mnemonic)))


def _fused_single(a: Array, b: Array, c: Array) -> Array:
    product = _double(a) * b
    total = product + c
    result = total.astype(np.float32)
    # Rounding twice goes wrong only if the first lands between two float32, where the last 28 bits are zero.
    tail = total.view(np.uint64) << 36
    if np.count_nonzero(tail) == tail.size or not np.count_nonzero((tail == 0) & (result != total)):
        return result
    return rounded("f32", "rn", *exact_sum(product, _double(c)))


@SYNTAX(
    f"fma|mad {ROUNDING} [ftz] [sat] f32",
    f"fma {ROUNDING} [ftz] f32x2",
    f"fma|mad {ROUNDING} f64",
    f"fma rn [ftz] [sat|relu] {_HALVES}",
    f"fma rn [relu] {_BRAINS}",
)
def _fused(mnemonic: Mnemonic) -> Form:
    type_ = _element(mnemonic)
    if _mode(mnemonic) != "rn":
        return _form(mnemonic, 3, _directed("fma", type_, _mode(mnemonic)))
    if type_ in ("f32", "f64"):
        return _form(mnemonic, 3, _fused_single if type_ == "f32" else fused_double)
    return _form(mnemonic, 3, lambda a, b, c: rounded(type_, "rn", *exact_sum(_double(a) * b, _double(c))))


@SYNTAX("div approx [ftz] f32")
def _fast_divide(mnemonic: Mnemonic) -> Form:
    """It multiplies by a reciprocal, which is flushed to zero for a huge divisor."""
    return _form(mnemonic, 2, lambda a, b: np.where(abs(b) > 2.0**126, a * np.copysign(0, b), a / b))


_FUNCTIONS: dict[str, Function] = {
    "rcp": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
}


@SYNTAX(
    "rsqrt|sin|cos|lg2|ex2 approx [ftz] f32",
    "rsqrt approx f64",
    f"tanh approx f32|{_HALVES}|{_BRAINS}",
    f"ex2 approx {_HALVES}",
    f"ex2 approx ftz {_BRAINS}",
)
def _approximate(mnemonic: Mnemonic) -> Form:
    """Through float64, since the error of NumPy's float32 functions depends on the CPU."""
    type_ = _element(mnemonic)
    function = _FUNCTIONS[mnemonic.opcode]
    return _form(mnemonic, 1, lambda a: rounded(type_, "rn", function(_double(a))))


@SYNTAX("rcp|rsqrt approx ftz f64")
def _approximate_upper_word(mnemonic: Mnemonic) -> Form:
    """The operand's lower word is not read, and the result's is zero."""
    function = _FUNCTIONS[mnemonic.opcode]

    def upper(x: Array) -> Array:
        return (x.view(np.uint64) >> 32 << 32).view(np.float64)

    return _form(mnemonic, 1, lambda a: upper(canonical(function(upper(a)))))


@SYNTAX(f"abs|neg [ftz] f32|{_HALVES}", f"abs|neg f64|{_BRAINS}")
def _sign(mnemonic: Mnemonic) -> Form:
    if mnemonic.opcode == "neg":
        return _form(mnemonic, 1, np.negative)
    if mnemonic.types == ("f64",):
        return _form(mnemonic, 1, lambda a: np.where(np.isnan(a), a, abs(a)))
    return _form(mnemonic, 1, np.abs)


@SYNTAX("copysign f32|f64")
def _copy_sign(mnemonic: Mnemonic) -> Form:
    return _form(mnemonic, 2, lambda sign, magnitude: np.copysign(magnitude, sign))


@SYNTAX(
    f"min|max [ftz] [NaN] f32|{_HALVES}",
    f"min|max [ftz] [NaN] xorsign abs f32|{_HALVES}",
    f"min|max [NaN] {_BRAINS}",
    f"min|max [NaN] xorsign abs {_BRAINS}",
    "min|max f64",
)
def _extreme(mnemonic: Mnemonic) -> Form:
    larger = mnemonic.opcode == "max"
    pick = np.maximum if larger else np.minimum
    keeps_nan = mnemonic.has("NaN")

    def extreme(a: Array, b: Array) -> Array:
        result = pick(a, b)
        if np.count_nonzero(abs(result) > 0) == result.size:
            return result
        # +0 counts as greater than -0. NumPy gives either.
        result = np.where((a == 0) & (b == 0), a + b if larger else -(-a - b), result)
        if not keeps_nan:
            result = np.where(np.isnan(a), b, np.where(np.isnan(b), a, result))
        return canonical(result)

    def with_xor_of_signs(a: Array, b: Array) -> Array:
        magnitude = extreme(abs(a), abs(b))
        negative = (np.signbit(a) != np.signbit(b)) & ~np.isnan(magnitude)
        return np.where(negative, -magnitude, magnitude)

    return _form(mnemonic, 2, with_xor_of_signs if mnemonic.has("xorsign") else extreme)


_CLASSES: dict[str, Function] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda x: ~np.isnan(x),
    "notanumber": np.isnan,
    "normal": lambda x: np.isfinite(x) & (flushed(x) == x),  # The ISA counts zero as normal.
    "subnormal": lambda x: (flushed(x) == 0) & (x != 0),
}


@SYNTAX(f"testp {'|'.join(_CLASSES)} f32|f64")
def _classify(mnemonic: Mnemonic) -> Form:
    return "pred", [mnemonic.types[0]], _CLASSES[mnemonic.choice(_CLASSES)]
