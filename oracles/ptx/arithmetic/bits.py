"""Logic, shifts and bit fields. A shift by the width or more gives what NumPy gives: zeros, or copies of the sign."""

from typing import Any

import numpy as np

from ..values import BITS, Array, pack, unpack, width
from .syntax import INTEGERS, UNTYPED, Form, Function, Mnemonic, Syntax, uniform

SYNTAX = Syntax()
LOGIC: dict[str, Function] = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@SYNTAX(f"and|or|xor pred|{UNTYPED}")
def _logic(mnemonic: Mnemonic) -> Form:
    return uniform(mnemonic.types[0], 2, LOGIC[mnemonic.opcode])


@SYNTAX(f"not pred|{UNTYPED}")
def _not(mnemonic: Mnemonic) -> Form:
    return uniform(mnemonic.types[0], 1, np.invert)


@SYNTAX(f"cnot {UNTYPED}")
def _logical_not(mnemonic: Mnemonic) -> Form:
    return uniform(mnemonic.types[0], 1, lambda a: (a == 0).astype(a.dtype))


@SYNTAX("lop3 b32")
def _lookup(mnemonic: Mnemonic) -> Form:
    def combine(a: Array, b: Array, c: Array, table: Array) -> Array:
        rows = int(table.flat[0])  # The ISA demands a constant.
        result = a & b & c & 0
        for row in range(8):
            if rows >> row & 1:
                result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    return uniform("b32", 4, combine)


def _amount(count: Array, dtype: np.dtype[Any]) -> Array:
    """A count of bits, as a type that may be too narrow for it."""
    return count if count.dtype == dtype else np.minimum(count, 64).astype(dtype)


@SYNTAX(f"shl {UNTYPED}", f"shr {UNTYPED}|{INTEGERS}")
def _shift(mnemonic: Mnemonic) -> Form:
    (type_,) = mnemonic.types
    shift = np.left_shift if mnemonic.opcode == "shl" else np.right_shift
    if type_ in ("b32", "u32"):
        return type_, [type_, "u32"], shift
    return type_, [type_, "u32"], lambda a, count: shift(a, _amount(count, a.dtype))


def _joined(low: Array, high: Array) -> Array:
    return high.astype(np.uint64) << 32 | low


def _limited(mnemonic: Mnemonic) -> Function:
    """What `.wrap` or `.clamp` makes of a count of bits."""
    if mnemonic.has("wrap"):
        return lambda count: count & 31
    return lambda count: np.minimum(count, 32)


@SYNTAX("shf l|r wrap|clamp b32")
def _funnel(mnemonic: Mnemonic) -> Form:
    left = mnemonic.has("l")
    limited = _limited(mnemonic)

    def shift(low: Array, high: Array, count: Array) -> Array:
        count = limited(count)
        return (_joined(low, high) >> (32 - count if left else count)).astype(np.uint32)

    return "b32", ["b32", "b32", "u32"], shift


def _ones(count: Array, dtype: np.dtype[Any]) -> Array:
    return ~(~dtype.type(0) << _amount(count, dtype))


def _extended(a: Array, length: Array) -> Array:
    """The lowest `length` bits, extended as the type's sign demands."""
    bits = 8 * a.itemsize
    unused = (bits - np.minimum(length, bits)).astype(a.dtype)
    return a << unused >> unused


@SYNTAX("bfe u32|u64|s32|s64")
def _extract(mnemonic: Mnemonic) -> Form:
    def extract(a: Array, start: Array, length: Array) -> Array:
        return _extended(a >> _amount(start & 255, a.dtype), length & 255)

    return mnemonic.types[0], [mnemonic.types[0], "u32", "u32"], extract


@SYNTAX("bfi b32|b64")
def _insert(mnemonic: Mnemonic) -> Form:
    def insert(field: Array, into: Array, start: Array, length: Array) -> Array:
        start = _amount(start & 255, into.dtype)
        place = _ones(length & 255, into.dtype) << start
        return into & ~place | field << start & place

    (type_,) = mnemonic.types
    return type_, [type_, type_, "u32", "u32"], insert


@SYNTAX("szext wrap|clamp u32|s32")
def _extend(mnemonic: Mnemonic) -> Form:
    limited = _limited(mnemonic)
    return mnemonic.types[0], [mnemonic.types[0], "u32"], lambda a, length: _extended(a, limited(length))


@SYNTAX("bmsk wrap|clamp b32")
def _mask(mnemonic: Mnemonic) -> Form:
    limited = _limited(mnemonic)
    return uniform("b32", 2, lambda start, length: _ones(limited(length), BITS[32]) << limited(start))


# The selectors that each mode of `prmt` stands for, by the two lowest bits of its last operand.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _permuted(a: Array, b: Array, selectors: Array) -> Array:
    source = _joined(a, b)
    result = np.uint64(0)
    for place in range(4):
        selector = selectors >> 4 * place
        byte = source >> (selector & 7) * 8 & 255
        if np.count_nonzero(selector & 8):
            byte = np.where(selector & 8, (byte >> 7) * 255, byte)
        result = result | byte << 8 * place
    return np.asarray(result).astype(np.uint32)


@SYNTAX(f"prmt b32 [{'|'.join(_PERMUTATIONS)}]")
def _permute(mnemonic: Mnemonic) -> Form:
    mode = mnemonic.choice(_PERMUTATIONS)
    if not mode:
        return uniform("b32", 3, _permuted)
    selectors = np.array(_PERMUTATIONS[mode], np.uint32)
    return uniform("b32", 3, lambda a, b, c: _permuted(a, b, selectors[c & 3]))


def _bit_length(a: Array) -> Array:
    """Of values that are not negative."""
    for shift in (1, 2, 4, 8, 16, 32):
        a = a | a >> shift
    return np.bitwise_count(a).astype(np.uint32)


@SYNTAX("popc b32|b64")
def _count_ones(mnemonic: Mnemonic) -> Form:
    return "u32", [mnemonic.types[0]], lambda a: np.bitwise_count(a).astype(np.uint32)


@SYNTAX("clz b32|b64")
def _count_leading_zeros(mnemonic: Mnemonic) -> Form:
    return "u32", [mnemonic.types[0]], lambda a: 8 * a.itemsize - _bit_length(a)


@SYNTAX("bfind [shiftamt] u32|u64|s32|s64")
def _find_highest(mnemonic: Mnemonic) -> Form:
    (type_,) = mnemonic.types

    def find(a: Array) -> Array:
        length = _bit_length(np.where(a < 0, ~a, a))
        found = width(type_) - length if mnemonic.has("shiftamt") else length - 1
        return np.where(length == 0, np.uint32(0xFFFFFFFF), found)

    return "u32", [type_], find


@SYNTAX("brev b32|b64")
def _reverse(mnemonic: Mnemonic) -> Form:
    def reverse(a: Array) -> Array:
        bits = np.unpackbits(unpack(a, BITS[8]), axis=-1, bitorder="little")
        return pack(np.packbits(bits[..., ::-1], -1, "little"))

    return uniform(mnemonic.types[0], 1, reverse)
