"""Integer arithmetic, with and without the carry flag."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ..values import BITS, TYPES, Array, unpack, width
from .syntax import INTEGERS, SIGNED, Form, Function, Mnemonic, Syntax, uniform

SYNTAX = Syntax()


def _remainder(a: Array, b: Array) -> Array:
    """The sign is the dividend's. For a zero divisor the ISA leaves the value open."""
    return np.fmod(a, np.where((b == 0) | (b == -1), 1, b).astype(b.dtype))


def _quotient(a: Array, b: Array) -> Array:
    divisor = np.where(b == 0, ~b, b)
    return np.where(b == 0, ~b, (a - _remainder(a, b)) // divisor)


def _saturated(exact: Array) -> Array:
    return np.clip(exact, -(2**31), 2**31 - 1).astype(np.int32)


_BINARY: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "div": _quotient,
    "rem": _remainder,
    "min": np.minimum,
    "max": np.maximum,
}


@SYNTAX(f"add|sub|div|rem|min|max {INTEGERS}", "add|min|max u16x2|s16x2")
def _binary(mnemonic: Mnemonic) -> Form:
    return uniform(mnemonic.types[0], 2, _BINARY[mnemonic.opcode])


@SYNTAX("add|sub sat s32")
def _saturating(mnemonic: Mnemonic) -> Form:
    operation = _BINARY[mnemonic.opcode]
    return uniform("s32", 2, lambda a, b: _saturated(operation(a.astype(np.int64), b)))


@SYNTAX("min|max relu s16x2|s32")
def _rectified(mnemonic: Mnemonic) -> Form:
    operation = _BINARY[mnemonic.opcode]
    return uniform(mnemonic.types[0], 2, lambda a, b: np.maximum(operation(a, b), 0))


@SYNTAX(f"abs|neg {SIGNED}")
def _unary(mnemonic: Mnemonic) -> Form:
    return uniform(mnemonic.types[0], 1, np.abs if mnemonic.opcode == "abs" else np.negative)


@SYNTAX(f"sad {INTEGERS}")
def _absolute_difference(mnemonic: Mnemonic) -> Form:
    return uniform(mnemonic.types[0], 3, lambda a, b, c: c + np.where(a < b, b - a, a - b))


def _high_half(a: Array, b: Array) -> Array:
    bits = 8 * a.itemsize
    if bits < 64:
        return (a.astype(f"{a.dtype.kind}8") * b >> bits).astype(a.dtype)
    # Long multiplication in digits of 32 bits. Only the upper digits have a sign.
    a_low = a & 0xFFFFFFFF
    b_low = b & 0xFFFFFFFF
    lowest = ((a_low * b_low).view(np.uint64) >> 32).view(a.dtype)
    middle = (a >> 32) * b_low + lowest
    other_middle = a_low * (b >> 32) + (middle & 0xFFFFFFFF)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other_middle >> 32)


def _product(mnemonic: Mnemonic) -> tuple[str, Function]:
    """The type of the part of a product that an instruction keeps, and how to get it."""
    (type_,) = mnemonic.types
    if mnemonic.opcode.endswith("24"):
        shift = 16 if mnemonic.has("hi") else 0
        return type_, lambda a, b: ((a << 8 >> 8).astype(np.int64) * (b << 8 >> 8) >> shift).astype(a.dtype)
    if mnemonic.has("wide"):
        double = f"{type_[0]}{2 * width(type_)}"
        dtype = TYPES[double]
        return double, lambda a, b: a.astype(dtype) * b
    return type_, _high_half if mnemonic.has("hi") else np.multiply


@SYNTAX(f"mul lo|hi {INTEGERS}", "mul wide u16|u32|s16|s32", "mul24 lo|hi u32|s32")
def _multiply(mnemonic: Mnemonic) -> Form:
    result, multiply = _product(mnemonic)
    return result, [mnemonic.types[0]] * 2, multiply


@SYNTAX(f"mad lo|hi {INTEGERS}", "mad wide u16|u32|s16|s32", "mad24 lo|hi u32|s32", "mad|mad24 hi sat s32")
def _multiply_add(mnemonic: Mnemonic) -> Form:
    result, multiply = _product(mnemonic)
    operands = [mnemonic.types[0], mnemonic.types[0], result]
    if mnemonic.has("sat"):
        return result, operands, lambda a, b, c: _saturated(multiply(a, b).astype(np.int64) + c)
    return result, operands, lambda a, b, c: multiply(a, b) + c


@SYNTAX("dp4a u32|s32 u32|s32", "dp2a lo|hi u32|s32 u32|s32")
def _dot_product(mnemonic: Mnemonic) -> Form:
    a_type, b_type = mnemonic.types
    a_part = TYPES[a_type[0] + ("8" if mnemonic.opcode == "dp4a" else "16")]
    b_part = TYPES[f"{b_type[0]}8"]
    used = {"lo": slice(0, 2), "hi": slice(2, 4), "": slice(0, 4)}[mnemonic.choice(("lo", "hi"))]

    def dot(a: Array, b: Array, c: Array) -> Array:
        products = unpack(a, a_part).astype(np.int32) * unpack(b, b_part)[..., used]
        return c + products.sum(-1, np.int32)

    return "s32", [a_type, b_type, "s32"], dot


class Carry(NamedTuple):
    """How an instruction uses the carry flag, which its text does not name.

    One that reads the flag takes it as its last operand. One that writes it returns a pair: its result and the flag.
    """

    reads: bool
    writes: bool


def carry(opcode: str, modifiers: Collection[str]) -> Carry:
    return Carry(reads=opcode in ("addc", "subc", "madc"), writes="cc" in modifiers)


def _add_with_carry(a: Array, b: Array, flag: Array | bool) -> tuple[Array, Array]:
    partial = a + b
    total = partial + flag
    return total, (partial < a) | (total < partial)


def _subtract_with_borrow(a: Array, b: Array, flag: Array | bool) -> tuple[Array, Array]:
    return a - b - flag, (a < b) | (a == b) & flag


@SYNTAX(
    "add|sub cc u32|s32|u64|s64",
    "addc|subc [cc] u32|s32|u64|s64",
    "mad lo|hi cc u32|s32|u64|s64",
    "madc lo|hi [cc] u32|s32|u64|s64",
)
def _extended_precision(mnemonic: Mnemonic) -> Form:
    (type_,) = mnemonic.types
    unsigned = BITS[width(type_)]
    use = carry(mnemonic.opcode, mnemonic.modifiers)
    step = _subtract_with_borrow if mnemonic.opcode.startswith("sub") else _add_with_carry
    multiply = _product(mnemonic)[1] if mnemonic.opcode.startswith("mad") else None

    def function(*operands: Array) -> Any:
        flag = operands[-1] if use.reads else False
        if multiply:
            operands = (multiply(operands[0], operands[1]), operands[2])
        result, carried = step(operands[0].view(unsigned), operands[1].view(unsigned), flag)
        result = result.view(TYPES[type_])
        return (result, carried) if use.writes else result

    types = [type_] * (3 if multiply else 2)
    if use.reads:
        types.append("pred")
    return type_, types, function
