"""The ISA's arithmetic for one thread, in Python's integers and fractions. It shares no code with the machine."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

from fencepost.oracles.ptx import arithmetic
from fencepost.oracles.ptx.arithmetic.syntax import Mnemonic

# The bits of each format's exponent and fraction.
FIELDS = {"f64": (11, 52), "f32": (8, 23), "tf32": (8, 10), "bf16": (8, 7), "f16": (5, 10), "e5m2": (5, 2)}
FIELDS["e4m3"] = (4, 3)


def mnemonics():
    """Every instruction that the table allows."""
    found = set()
    for line in arithmetic.SYNTAX:
        choices = [*line.required, *({None, *each} for each in line.optional)]
        for opcode, types in itertools.product(line.opcodes, itertools.product(*line.types)):
            for chosen in itertools.product(*choices):
                found.add(Mnemonic(opcode, types, frozenset(filter(None, chosen))))
    return sorted(found, key=str)


class Number(NamedTuple):
    negative: bool
    size: Fraction | float  # a float only for infinity and NaN

    @property
    def value(self):
        return -self.size if self.negative else self.size

    @property
    def is_nan(self):
        return self.size != self.size


NAN = Number(False, math.nan)
ZERO = Number(False, Fraction(0))


def number(value, negative_zero=False):
    return Number(value < 0 or (value == 0 and negative_zero), abs(value))


def smallest_normal(format_):
    return Fraction(2) ** (2 - 2 ** (FIELDS[format_][0] - 1))


def decode(bits, format_):
    exponent_bits, fraction_bits = FIELDS[format_]
    if format_ == "tf32":
        bits >>= 13
    rest, fraction = divmod(bits, 2**fraction_bits)
    sign, exponent = divmod(rest, 2**exponent_bits)
    if exponent == 2**exponent_bits - 1 and (format_ != "e4m3" or fraction == 7):
        return Number(bool(sign), math.nan if fraction else math.inf)
    significand = Fraction(fraction, 2**fraction_bits) + min(exponent, 1)
    return Number(bool(sign), significand * smallest_normal(format_) * 2 ** max(exponent - 1, 0))


def largest(format_):
    exponent_bits, fraction_bits = FIELDS[format_]
    return 448 if format_ == "e4m3" else (2 - Fraction(1, 2**fraction_bits)) * 2 ** (2 ** (exponent_bits - 1) - 1)


def whole(x, mode):
    """The size of a number that is rounded to an integer."""
    if mode in ("rn", "rna"):
        return round(x.size) if mode == "rn" else math.floor(x.size + Fraction(1, 2))
    return math.ceil(x.size) if mode == ("rm" if x.negative else "rp") else math.floor(x.size)


def rounded(x, format_, mode):
    if x.is_nan or x.size in (0, math.inf):
        return x
    size = Fraction(x.size)
    binade = Fraction(2) ** (size.numerator.bit_length() - size.denominator.bit_length())
    if binade > size:
        binade /= 2
    unit = max(binade, smallest_normal(format_)) / 2 ** FIELDS[format_][1]
    result = whole(Number(x.negative, size / unit), mode) * unit
    if result > largest(format_):
        result = math.inf if mode in ("rn", "rna", "rm" if x.negative else "rp") else largest(format_)
    return Number(x.negative, result)


def flush(x, format_):
    return Number(x.negative, Fraction(0)) if x.size < smallest_normal(format_) else x


def _is_special(x):
    return isinstance(x.size, float)


def _coarse(x):
    """A float that stands for the number wherever a result is zero, infinite or NaN."""
    size = x.size if _is_special(x) else float(x.size > 0)
    return -size if x.negative else size


def add(a, b, mode):
    if _is_special(a) or _is_special(b):
        return number(_coarse(a) + _coarse(b))
    return number(a.value + b.value, a.negative if a.negative == b.negative else mode == "rm")


def multiply(a, b):
    special = _is_special(a) or _is_special(b)
    return Number(a.negative != b.negative, abs(_coarse(a) * _coarse(b)) if special else a.size * b.size)


def reciprocal(a):
    if a.is_nan:
        return a
    return Number(a.negative, math.inf if a.size == 0 else Fraction(0) if _is_special(a) else 1 / a.size)


def root(a):
    if a.value < 0:
        return NAN
    if _is_special(a) or a.size == 0:
        return a
    scaled = a.size * 4**700
    floor = math.isqrt(int(scaled))
    return Number(False, (floor + Fraction(floor * floor != scaled, 2)) / 2**700)


def _extreme(mnemonic, a, b):
    negative = a.negative != b.negative
    if mnemonic.has("abs"):
        a, b = Number(False, a.size), Number(False, b.size)
    numbers = [each for each in (a, b) if not each.is_nan]
    if len(numbers) < (2 if mnemonic.has("NaN") else 1):
        return NAN
    result = (max if mnemonic.opcode == "max" else min)(numbers, key=lambda x: (x.value, not x.negative))
    return Number(negative, result.size) if mnemonic.has("xorsign") else result


def _finish(mnemonic, x, format_):
    x = rounded(x, format_, mnemonic.choice(("rn", "rna", "rz", "rm", "rp"), "rn"))
    if mnemonic.has("ftz") and (mnemonic.opcode != "cvt" or format_ == "f32"):
        x = flush(x, format_)
    if mnemonic.has("satfinite") and not x.is_nan:
        x = Number(x.negative, min(x.size, largest(format_)))
    if mnemonic.has("sat"):
        x = ZERO if x.is_nan or x.negative else Number(False, min(x.size, 1))
    if mnemonic.has("relu") and x.negative and not x.is_nan:
        x = ZERO
    return x


FLOAT_OPCODES = ("add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "abs", "neg", "copysign", "min", "max")


def float_result(mnemonic, format_, *operands):
    if mnemonic.has("ftz"):
        operands = [flush(each, format_) for each in operands]
    mode = mnemonic.choice(("rm",))
    meanings = {
        "add": lambda a, b: add(a, b, mode),
        "sub": lambda a, b: add(a, Number(not b.negative, b.size), mode),
        "mul": multiply,
        "fma": lambda a, b, c: add(multiply(a, b), c, mode),
        "mad": lambda a, b, c: add(multiply(a, b), c, mode),
        "div": lambda a, b: multiply(a, reciprocal(b)),
        "rcp": reciprocal,
        "sqrt": root,
        "abs": lambda a: Number(False, a.size),
        "neg": lambda a: Number(not a.negative, a.size),
        "copysign": lambda a, b: Number(a.negative, b.size),
        "min": lambda a, b: _extreme(mnemonic, a, b),
        "max": lambda a, b: _extreme(mnemonic, a, b),
    }
    if mnemonic.opcode == "div" and mnemonic.has("approx") and operands[1].size > 2**126:
        operands = [operands[0], Number(operands[1].negative, math.inf)]
    return _finish(mnemonic, meanings[mnemonic.opcode](*operands), format_)


def limits(type_):
    bits = int(type_[1:])
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if type_[0] == "s" else (0, 2**bits - 1)


def wrap(value, type_):
    low, high = limits(type_)
    return (value - low) % (high - low + 1) + low


def clamp(value, type_):
    low, high = limits(type_)
    return min(max(value, low), high)


def converted(mnemonic, to, source, a):
    if source not in FIELDS:
        if to in FIELDS:
            return _finish(mnemonic, number(Fraction(a)), to)
        return clamp(a, to) if mnemonic.has("sat") else wrap(a, to)
    if mnemonic.has("ftz") and source == "f32":
        a = flush(a, source)
    if (mode := mnemonic.choice(("rni", "rzi", "rmi", "rpi"))) and not _is_special(a):
        a = Number(a.negative, Fraction(whole(a, mode[:2])))
    if to in FIELDS:
        return _finish(mnemonic, a, to)
    if a.is_nan:
        return wrap(2 ** (int(to[1:]) - 1), to) if source == "f64" or to.endswith("64") else 0
    return int(clamp(a.value, to))


def holds(mnemonic, source, a, b):
    """The relation of `set` or `setp`."""
    (name,) = mnemonic.modifiers - {"ftz", "and", "or", "xor"}
    if source in FIELDS:
        if a.is_nan or b.is_nan:
            return name == "nan" or name.endswith("u")
        a, b = (flush(each, source).value if mnemonic.has("ftz") else each.value for each in (a, b))
    ordered = {"eq": a == b, "ne": a != b, "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}
    others = {"lo": a < b, "ls": a <= b, "hi": a > b, "hs": a >= b, "num": True, "nan": False}
    return (ordered | others)[name.removesuffix("u")]


def _bit(value, place):
    return value >> place & 1


def _from_bits(bits):
    return sum(bit << place for place, bit in enumerate(bits))


def _bfe(type_, a, start, length):
    highest = int(type_[1:]) - 1
    start, length = start & 255, length & 255
    sign = _bit(a, min(start + length - 1, highest)) if type_[0] == "s" and length else 0
    return _from_bits(_bit(a, start + i) if i < length and start + i <= highest else sign for i in range(highest + 1))


def _bfi(field, into, start, length):
    start, length = start & 255, length & 255
    return _from_bits(_bit(field, i - start) if start <= i < start + length else _bit(into, i) for i in range(64))


# For each mode of `prmt`, the source of a byte of the result.
_MODES = {
    "f4e": lambda selector, byte: selector + byte,
    "b4e": lambda selector, byte: (selector - byte) % 8,
    "rc8": lambda selector, byte: selector,
    "ecl": max,
    "ecr": min,
    "rc16": lambda selector, byte: selector % 2 * 2 + byte % 2,
}


def _prmt(mnemonic, a, b, c):
    source = (b << 32 | a).to_bytes(8, "little")
    if mode := mnemonic.choice(_MODES):
        return int.from_bytes(bytes(source[_MODES[mode](c & 3, byte)] for byte in range(4)), "little")
    selectors = [c >> 4 * byte & 15 for byte in range(4)]
    chosen = [source[each] if each < 8 else 255 * _bit(source[each - 8], 7) for each in selectors]
    return int.from_bytes(bytes(chosen), "little")


def _dot(mnemonic, a, b, c):
    count = 4 if mnemonic.opcode == "dp4a" else 2
    size = 32 // count
    first = 2 if mnemonic.has("hi") else 0
    a_sign, b_sign = (each[0] for each in mnemonic.types)
    return c + sum(
        wrap(a >> size * i, f"{a_sign}{size}") * wrap(b >> 8 * (first + i), f"{b_sign}8") for i in range(count)
    )


def integer_result(mnemonic, type_, *operands):
    """Before it wraps or saturates. None where the ISA leaves the result open."""
    bits = 1 if type_ == "pred" else int(type_[1:])

    def product(a, b):
        if mnemonic.opcode.endswith("24"):
            return wrap(a, f"{type_[0]}24") * wrap(b, f"{type_[0]}24") >> (16 if mnemonic.has("hi") else 0)
        return a * b >> (bits if mnemonic.has("hi") else 0)

    def count(n):
        return n % 32 if mnemonic.has("wrap") else min(n, 32)

    def bfind(a):
        length = (~a if a < 0 else a).bit_length()
        return bits - length if length and mnemonic.has("shiftamt") else length - 1

    def unsigned(a):
        return a % 2**bits

    floor = [0] if mnemonic.has("relu") else []
    meanings = {
        "add": lambda a, b: unsigned(a) + unsigned(b) if mnemonic.has("cc") else a + b,
        "sub": lambda a, b: unsigned(a) - unsigned(b) if mnemonic.has("cc") else a - b,
        "addc": lambda a, b, flag: unsigned(a) + unsigned(b) + flag,
        "subc": lambda a, b, flag: unsigned(a) - unsigned(b) - flag,
        "mul": product,
        "mul24": product,
        "mad": lambda a, b, c: unsigned(product(a, b)) + unsigned(c) if mnemonic.has("cc") else product(a, b) + c,
        "mad24": lambda a, b, c: product(a, b) + c,
        "madc": lambda a, b, c, flag: unsigned(product(a, b)) + unsigned(c) + flag,
        "div": lambda a, b: math.trunc(Fraction(a, b)) if b else None,
        "rem": lambda a, b: a - b * math.trunc(Fraction(a, b)) if b else None,
        "min": lambda a, b: max([min(a, b), *floor]),
        "max": lambda a, b: max([a, b, *floor]),
        "abs": abs,
        "neg": lambda a: -a,
        "sad": lambda a, b, c: c + abs(a - b),
        "dp4a": lambda a, b, c: _dot(mnemonic, a, b, c),
        "dp2a": lambda a, b, c: _dot(mnemonic, a, b, c),
        "and": lambda a, b: a & b,
        "or": lambda a, b: a | b,
        "xor": lambda a, b: a ^ b,
        "not": lambda a: 2**bits - 1 - a,
        "cnot": lambda a: int(a == 0),
        "lop3": lambda a, b, c, table: _from_bits(
            _bit(table, 4 * _bit(a, i) + 2 * _bit(b, i) + _bit(c, i)) for i in range(32)
        ),
        "shl": lambda a, n: a << min(n, bits),
        "shr": lambda a, n: a >> min(n, bits),
        "shf": lambda a, b, n: (b << 32 | a) >> (32 - count(n) if mnemonic.has("l") else count(n)),
        "bfe": lambda a, start, length: _bfe(type_, a, start, length),
        "bfi": _bfi,
        "szext": lambda a, n: wrap(a, f"{type_[0]}{count(n)}") if count(n) else 0,
        "bmsk": lambda start, length: 2 ** count(length) - 1 << count(start),
        "prmt": lambda a, b, c: _prmt(mnemonic, a, b, c),
        "popc": int.bit_count,
        "clz": lambda a: bits - a.bit_length(),
        "bfind": bfind,
        "brev": lambda a: _from_bits(_bit(a, bits - 1 - i) for i in range(bits)),
    }
    return meanings[mnemonic.opcode](*operands)
