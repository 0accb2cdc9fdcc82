"""The instructions that compute one thread's result from its own operands, after the PTX ISA.

An entry takes the instruction's types and its other modifiers. It returns the result's type, the operands' types and
the function between them, having removed from the modifiers each one that it honours.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .errors import Unknown
from .values import BITS, TYPES, Array, from_bfloat16, pack, to_bfloat16, unpack, width

Function = Callable[..., Array]
Form = tuple[str, list[str], Function]
Entry = Callable[[list[str], set[str]], Form]
TABLE: dict[str, Entry] = {}


def _entry(*opcodes: str) -> Callable[[Entry], Entry]:
    def register(entry: Entry) -> Entry:
        TABLE.update(dict.fromkeys(opcodes, entry))
        return entry

    return register


def take(modifiers: set[str], *names: str) -> str | None:
    """Which of these modifiers is there. It counts as honoured from now on."""
    found = next((name for name in names if name in modifiers), None)
    modifiers.discard(found or "")
    return found


def _is_float(type_: str) -> bool:
    return type_.startswith(("f", "bf"))


def _flush(x: Array) -> Array:
    return np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x)


def _lifted(type_: str, modifiers: set[str], function: Function) -> Function:
    """`function` on the numbers that a type holds: two to a register, or in bfloat16, or with subnormals flushed."""
    if _is_float(type_):
        take(modifiers, "rn", "approx", "full")  # An approximation gets the exact result, which is within its bounds.
        if take(modifiers, "ftz"):
            function = (lambda f: lambda *xs: _flush(f(*map(_flush, xs))))(function)
    if type_.startswith("bf16"):
        function = (lambda f: lambda *xs: to_bfloat16(f(*map(from_bfloat16, xs))))(function)
    if type_.endswith("x2"):
        function = (lambda f: lambda *xs: pack(f(*(unpack(x, TYPES[type_[:-2]]) for x in xs))))(function)
    return function


def _plain(opcode: str, count: int, function: Function) -> None:
    TABLE[opcode] = lambda types, modifiers: (types[0], [types[0]] * count, _lifted(types[0], modifiers, function))


def _fused(a: Array, b: Array, c: Array) -> Array:
    """The product is exact in the wider type. In float64 it is kept to 64 bits."""
    return (a.astype(np.longdouble if a.itemsize == 8 else np.float64) * b + c).astype(a.dtype)


def _remainder(a: Array, b: Array) -> Array:
    """The sign is the dividend's. For a zero divisor the ISA leaves the value open."""
    return np.fmod(a, np.where((b == 0) | (b == -1), 1, b).astype(b.dtype))


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else np.where(b == 0, ~b, (a - _remainder(a, b)) // np.where(b == 0, ~b, b))


for _opcode, _function in {"add": np.add, "sub": np.subtract, "div": _divide, "rem": _remainder}.items():
    _plain(_opcode, 2, _function)
for _opcode, _function in {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}.items():
    _plain(_opcode, 2, _function)
for _opcode, _function in {"neg": np.negative, "abs": np.abs, "not": np.invert, "sqrt": np.sqrt}.items():
    _plain(_opcode, 1, _function)
for _opcode, _function in {"ex2": np.exp2, "lg2": np.log2, "sin": np.sin, "cos": np.cos, "tanh": np.tanh}.items():
    _plain(_opcode, 1, _function)
_plain("rcp", 1, lambda a: 1 / a)
_plain("rsqrt", 1, lambda a: 1 / np.sqrt(a))
_plain("fma", 3, _fused)
_plain("copysign", 2, lambda a, b: np.copysign(b, a))
_plain("cnot", 1, lambda a: (a == 0).astype(a.dtype))


def _extreme(types: list[str], modifiers: set[str], *, larger: bool) -> Form:
    keep_nan, relu = take(modifiers, "NaN") or not _is_float(types[0]), take(modifiers, "relu")
    pick = ((np.fmin, np.fmax), (np.minimum, np.maximum))[bool(keep_nan)][larger]

    def function(a: Array, b: Array) -> Array:
        result = pick(a, b)
        if result.dtype.kind == "f":  # +0 counts as greater than -0. NumPy gives either.
            result = np.where((a == 0) & (b == 0), a + b if larger else -(-a - b), result)
        return np.maximum(result, 0) if relu else result

    return types[0], [types[0]] * 2, _lifted(types[0], modifiers, function)


TABLE["min"], TABLE["max"] = functools.partial(_extreme, larger=False), functools.partial(_extreme, larger=True)


@_entry("mul")
def _mul(types: list[str], modifiers: set[str]) -> Form:
    (type_,), part = types, take(modifiers, "lo", "hi", "wide")
    if part in (None, "lo"):
        return type_, [type_] * 2, _lifted(type_, modifiers, np.multiply)
    bits = width(type_)
    if part == "wide":
        double = f"{type_[0]}{2 * bits}"
        return double, [type_] * 2, lambda a, b: a.astype(TYPES[double]) * b
    exact = object if bits == 64 else TYPES[f"{type_[0]}64"]
    return type_, [type_] * 2, lambda a, b: (a.astype(exact) * b.astype(exact) >> bits).astype(a.dtype)


@_entry("mad")
def _mad(types: list[str], modifiers: set[str]) -> Form:
    if _is_float(types[0]):
        return TABLE["fma"](types, modifiers)
    result, operands, multiply = _mul(types, modifiers)
    return result, [*operands, result], lambda a, b, c: multiply(a, b) + c


@_entry("shl")
def _shl(types: list[str], modifiers: set[str]) -> Form:
    """An amount beyond the width is clamped to it, as NumPy does too."""
    return types[0], [types[0], "u32"], lambda a, n: a << np.minimum(n, 64).astype(a.dtype)


@_entry("shr")
def _shr(types: list[str], modifiers: set[str]) -> Form:
    return types[0], [types[0], "u32"], lambda a, n: a >> np.minimum(n, 64).astype(a.dtype)


def _joined(low: Array, high: Array) -> Array:
    return high.astype(np.uint64) << 32 | low


@_entry("shf")
def _funnel(types: list[str], modifiers: set[str]) -> Form:
    left, wraps = take(modifiers, "l", "r") == "l", take(modifiers, "wrap", "clamp") == "wrap"

    def shift(low: Array, high: Array, amount: Array) -> Array:
        amount = amount & 31 if wraps else np.minimum(amount, 32)
        return (_joined(low, high) >> (32 - amount if left else amount)).astype(np.uint32)

    return "b32", ["b32", "b32", "u32"], shift


def _ones(count: Array, dtype: np.dtype[Any]) -> Array:
    return ~(~np.zeros_like(count, dtype) << np.minimum(count, 64).astype(dtype))


@_entry("bfe")
def _extract(types: list[str], modifiers: set[str]) -> Form:
    def extract(a: Array, start: Array, length: Array) -> Array:
        start, length = np.minimum(start & 255, 64), length & 255
        field, ones = a >> start.astype(a.dtype), _ones(length, a.dtype)
        if a.dtype.kind == "u":
            return field & ones
        negative = (length > 0) & (field & ones & ~_ones(np.maximum(length, 1) - 1, a.dtype) != 0)
        return np.where(negative | (length > 8 * a.itemsize) & (field < 0), field | ~ones, field & ones)

    return types[0], [types[0], "u32", "u32"], extract


@_entry("bfi")
def _insert(types: list[str], modifiers: set[str]) -> Form:
    def insert(field: Array, into: Array, start: Array, length: Array) -> Array:
        start = np.minimum(start & 255, 64).astype(into.dtype)
        place = _ones(length & 255, into.dtype) << start
        return into & ~place | field << start & place

    return types[0], [types[0], types[0], "u32", "u32"], insert


@_entry("prmt")
def _permute(types: list[str], modifiers: set[str]) -> Form:
    def permute(a: Array, b: Array, selectors: Array) -> Array:
        nibbles = selectors[:, None] >> np.array([0, 4, 8, 12], np.uint32)
        chosen = (_joined(a, b)[:, None] >> (nibbles & 7) * 8).astype(np.uint8)
        return pack(np.where(nibbles & 8, (chosen >> 7) * 255, chosen).astype(np.uint8))

    return "b32", ["b32"] * 3, permute


@_entry("lop3")
def _lookup(types: list[str], modifiers: set[str]) -> Form:
    def combine(a: Array, b: Array, c: Array, table: Array) -> Array:
        rows = [row for row in range(8) if int(table[0]) >> row & 1]
        terms = ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) for row in rows)
        return functools.reduce(np.bitwise_or, terms, a & 0)

    return "b32", ["b32"] * 4, combine


def _bit_list(a: Array) -> Array:
    return np.unpackbits(unpack(a, BITS[8]), axis=-1, bitorder="little")


TABLE["popc"] = lambda types, _: ("u32", types, lambda a: _bit_list(a).sum(-1, np.uint32))
TABLE["clz"] = lambda types, _: ("u32", types, lambda a: (_bit_list(a)[:, ::-1].cumsum(-1) == 0).sum(-1, np.uint32))
TABLE["brev"] = lambda types, _: (types[0], types, lambda a: pack(np.packbits(_bit_list(a)[:, ::-1], -1, "little")))
TABLE["selp"] = lambda types, _: (types[0], [types[0], types[0], "pred"], lambda a, b, p: np.where(p, a, b))


_CLASSES: dict[str, Function] = {"finite": np.isfinite, "infinite": np.isinf, "notanumber": np.isnan}
TABLE["testp"] = lambda types, modifiers: ("pred", types, _CLASSES[take(modifiers, *_CLASSES) or ""])


@_entry("dp4a")
def _dot_bytes(types: list[str], modifiers: set[str]) -> Form:
    left, right = (TYPES[f"{each[0]}8"] for each in types)
    return (
        "s32",
        [*types, "s32"],
        lambda a, b, c: c + (unpack(a, left).astype(np.int32) * unpack(b, right)).sum(-1, np.int32),
    )


@_entry("cvta")
def _convert_address(types: list[str], modifiers: set[str]) -> Form:
    """A global address is a generic one here. Shared memory has no generic window."""
    take(modifiers, "to")
    take(modifiers, "global")
    return types[0], types, lambda a: a


_ORDERED: dict[str, Function] = {
    "eq": np.equal,
    "ne": lambda a, b: (a < b) | (a > b),
    **dict.fromkeys(("lt", "lo"), np.less),
    **dict.fromkeys(("le", "ls"), np.less_equal),
    **dict.fromkeys(("gt", "hi"), np.greater),
    **dict.fromkeys(("ge", "hs"), np.greater_equal),
    "num": lambda a, b: (a == a) & (b == b),
}
_OPPOSITES = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt", "nan": "num"}


def comparison(type_: str, modifiers: set[str]) -> Function:
    """For a packed type, the result has an axis of two."""
    name = take(modifiers, *_ORDERED, *_OPPOSITES)
    if name is None:
        raise Unknown("a comparison without a relation")
    relation = _ORDERED.get(name) or (lambda a, b: ~_ORDERED[_OPPOSITES[name]](a, b))
    steps: list[Function] = [lambda x: unpack(x, TYPES[type_[:-2]])] * type_.endswith("x2")
    steps += [from_bfloat16] * type_.startswith("bf16") + [_flush] * bool(take(modifiers, "ftz"))
    if not steps:
        return relation
    return lambda *operands: relation(*(functools.reduce(lambda x, step: step(x), steps, each) for each in operands))


_TO_INTEGER: dict[str, Function] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def _saturated(whole: Array, dtype: np.dtype[Any]) -> Array:
    """Floats that are integers already, clamped to the type. NaN becomes 0, except in the widest conversions."""
    info, wide = np.iinfo(dtype), whole.astype(np.float64)
    inside = np.where((wide >= info.min) & (wide < float(info.max + 1)), wide, 0).astype(dtype)
    result = np.where(wide >= float(info.max + 1), dtype.type(info.max), np.where(wide < info.min, info.min, inside))
    if 8 in (dtype.itemsize, whole.itemsize):
        result = np.where(np.isnan(wide), np.array(1 << info.bits - 1, BITS[info.bits]).view(dtype), result)
    return result.astype(dtype)


def _directed(exact: Array, dtype: np.dtype[Any], mode: str) -> Array:
    nearest, exact = exact.astype(dtype), exact.astype(np.longdouble)
    goal = np.where(mode == "rp" or (mode == "rz") & (exact < 0), np.inf, -np.inf).astype(dtype)
    return np.where(np.where(goal > 0, nearest < exact, nearest > exact), np.nextafter(nearest, goal), nearest)


@_entry("cvt")
def _convert(types: list[str], modifiers: set[str]) -> Form:
    to, source = types
    if to.endswith("x2"):
        _, _, one = _convert([to[:-2], source], modifiers)
        return to, [source] * 2, lambda high, low: pack(np.stack([one(low), one(high)], -1))
    dtype = TYPES[to]
    steps: list[Function] = [from_bfloat16] * (source == "bf16") + [_flush] * bool(take(modifiers, "ftz"))
    if rounding := take(modifiers, *_TO_INTEGER):
        steps.append(_TO_INTEGER[rounding])
    if to == "tf32" and take(modifiers, "rna"):
        steps.append(lambda x: (x.view(np.uint32) + 0x1000) & 0xFFFFE000)
    elif to == "bf16":
        take(modifiers, "rn")
        steps.append(to_bfloat16)
    elif _is_float(to):
        mode = take(modifiers, "rn", "rz", "rm", "rp") or "rn"
        steps.append((lambda x: x.astype(dtype)) if mode == "rn" else (lambda x: _directed(x, dtype, mode)))
        steps += [lambda x: np.nan_to_num(x).clip(0, 1)] * bool(take(modifiers, "sat"))
    elif _is_float(source):
        take(modifiers, "sat")
        steps.append(lambda x: _saturated(x, dtype))
    elif take(modifiers, "sat"):
        steps.append(lambda x: x.astype(object).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))
    else:
        steps.append(lambda x: x.astype(dtype))
    return to, [source], steps[0] if len(steps) == 1 else lambda a: functools.reduce(lambda x, step: step(x), steps, a)
