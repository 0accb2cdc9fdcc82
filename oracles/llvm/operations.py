"""Integer instructions and intrinsics, after the Language Reference: each gives its bits, and when it is poison."""

from collections.abc import Callable, Container, Sequence

from .memory import Scalar, Value, derived, lanewise, scalar
from .syntax import Outside, Type
from .words import (
    FALSE,
    PREDICATES,
    TRUE,
    Word,
    any_of,
    binary,
    both,
    choose,
    compare,
    extract,
    joined,
    negated,
    number,
    resize,
)

Result = tuple[Word, Word]


def on_lanes(operation: Callable[..., Result], values: Sequence[Value]) -> Value:
    """A lane is also poison if it is in any operand."""

    def one(*lane: Value) -> Value:
        operands = [scalar(each) for each in lane]
        return derived(*operation(*(each.word for each in operands)), *operands)

    return lanewise(one, *values)


def _sign(a: Word) -> Word:
    return extract(a, a.bits - 1, 1)


def wraps(name: str, a: Word, b: Word, signed: bool) -> Word:
    wide = 2 * a.bits if name == "mul" else a.bits + 1
    exact = binary(name, resize(a, wide, signed), resize(b, wide, signed))
    return compare("ne", exact, resize(resize(exact, a.bits), wide, signed))


def arithmetic(name: str, flags: Container[str], a: Word, b: Word) -> Result:
    result = binary(name, a, b)
    poison = []
    if name in ("shl", "lshr", "ashr"):
        poison.append(compare("uge", b, number(b.bits, b.bits)) if b.bits > 1 else b)
    for flag, signed in (("nuw", False), ("nsw", True)):
        if flag in flags and name == "shl":
            poison.append(compare("ne", binary("ashr" if signed else "lshr", result, b), a))
        elif flag in flags:
            poison.append(wraps(name, a, b, signed))
    if "exact" in flags:
        poison.append(compare("ne", binary("shl" if name.endswith("shr") else "mul", result, b), a))
    if "disjoint" in flags:
        poison.append(compare("ne", binary("and", a, b), Word(a.bits, 0)))
    return result, any_of(*poison)


def traps(name: str, dividend: Scalar, divisor: Scalar) -> Word:
    """Where a division is undefined behaviour. Poison may stand for any value."""
    bits = divisor.word.bits
    is_least = any_of(dividend.poison, compare("eq", dividend.word, Word(bits, 1 << bits - 1)))
    overflows = both(is_least, compare("eq", divisor.word, number(bits, -1))) if name[0] == "s" else FALSE
    return any_of(divisor.poison, compare("eq", divisor.word, Word(bits, 0)), overflows)


def comparison(flags: Container[str], a: Word, b: Word) -> Result:
    predicate = next(each for each in PREDICATES if each in flags)
    return compare(predicate, a, b), binary("xor", _sign(a), _sign(b)) if "samesign" in flags else FALSE


def cast(name: str, flags: Container[str], a: Word, bits: int) -> Result:
    result = resize(a, bits, name == "sext")
    lost = [compare("ne", resize(result, a.bits, flag == "nsw"), a) for flag in ("nuw", "nsw") if flag in flags]
    return result, any_of(*lost, _sign(a) if "nneg" in flags else FALSE)


def outside_range(a: Word, bounds: Sequence[int]) -> Word:
    """Pairs of a start and an end, each of which may wrap."""
    pairs = zip(bounds[::2], bounds[1::2], strict=True)
    inside = (compare("ult", binary("sub", a, number(a.bits, low)), number(a.bits, high - low)) for low, high in pairs)
    return compare("eq", any_of(*inside), FALSE)


# The classes of `llvm.is.fpclass`, from the lowest bit of its mask up.
_FLOAT_CLASSES = ("snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf")
_FRACTION_BITS = {("float", 16): 10, ("bfloat", 16): 7, ("float", 32): 23, ("float", 64): 52, ("float", 128): 112}


def in_float_classes(a: Word, type_: Type, classes: Sequence[str]) -> Word:
    """Each of `classes` is a name such as `nan` or `pzero`, or a mask."""
    fraction_bits = _FRACTION_BITS.get((type_.kind, type_.bits))
    if fraction_bits is None:
        raise Outside("`nofpclass` on what is not a float")
    magnitude = extract(a, 0, a.bits - 1)
    normal = 1 << fraction_bits
    infinity = (1 << magnitude.bits) - normal
    quiet = infinity + normal // 2
    spans = {"zero": (0, 1), "sub": (1, normal), "norm": (normal, infinity), "inf": (infinity, infinity + 1)}

    def within(start: int, end: int) -> Word:
        return negated(outside_range(magnitude, [start, end]))

    tests = {"snan": within(infinity + 1, quiet), "qnan": within(quiet, 0), "nan": within(infinity + 1, 0), "all": TRUE}
    for name, span in spans.items():
        tests[name] = within(*span)
        tests[f"n{name}"] = both(_sign(a), tests[name])
        tests[f"p{name}"] = both(negated(_sign(a)), tests[name])
    names = []
    for each in classes:
        if each.isdigit():
            names += [name for bit, name in enumerate(_FLOAT_CLASSES) if int(each) >> bit & 1]
        elif each in tests:
            names.append(each)
        else:
            raise Outside(f"`nofpclass({each})`")
    return any_of(*(tests[name] for name in names))


def _funnel(left: bool) -> Callable[..., Result]:
    def shift(high: Word, low: Word, amount: Word) -> Result:
        amount = resize(binary("urem", amount, number(amount.bits, amount.bits)), 2 * low.bits)
        shifted = binary("shl" if left else "lshr", joined([low, high]), amount)
        return extract(shifted, low.bits if left else 0, low.bits), FALSE

    return shift


def _extreme(predicate: str) -> Callable[..., Result]:
    return lambda a, b: (choose(compare(predicate, a, b), a, b), FALSE)


def _reversed(unit: int) -> Callable[..., Result]:
    return lambda a: (joined([extract(a, at, unit) for at in range(0, a.bits, unit)][::-1]), FALSE)


def _absolute(a: Word, minimum_is_poison: Word) -> Result:
    least = compare("eq", a, Word(a.bits, 1 << a.bits - 1))
    return choose(_sign(a), binary("sub", Word(a.bits, 0), a), a), both(minimum_is_poison, least)


INTRINSICS: dict[str, tuple[Callable[..., Result], int]] = {  # with the number of operands that each takes
    "llvm.fshl": (_funnel(left=True), 3),
    "llvm.fshr": (_funnel(left=False), 3),
    "llvm.bswap": (_reversed(8), 1),
    "llvm.bitreverse": (_reversed(1), 1),
    "llvm.smax": (_extreme("sgt"), 2),
    "llvm.smin": (_extreme("slt"), 2),
    "llvm.umax": (_extreme("ugt"), 2),
    "llvm.umin": (_extreme("ult"), 2),
    "llvm.abs": (_absolute, 2),
}
