"""Integer instructions and intrinsics, after the Language Reference: each gives its bits, and when it is poison."""

from collections.abc import Callable, Container, Sequence

from .syntax import Outside
from .words import FALSE, PREDICATES, Word, any_of, binary, both, choose, compare, extract, joined, number, resize

Result = tuple[Word, Word]


def _sign(a: Word) -> Word:
    return extract(a, a.bits - 1, 1)


def wraps(name: str, a: Word, b: Word, signed: bool) -> Word:
    wide = 2 * a.bits if name == "mul" else a.bits + 1
    exact = binary(name, resize(a, wide, signed), resize(b, wide, signed))
    return compare("ne", exact, resize(resize(exact, a.bits), wide, signed))


def arithmetic(name: str, flags: Container[str], a: Word, b: Word) -> Result:
    result, poison = binary(name, a, b), []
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


def traps(name: str, a: Word, b: Word) -> Word:
    """Where a division is undefined behaviour."""
    overflow = both(compare("eq", a, Word(a.bits, 1 << a.bits - 1)), compare("eq", b, number(b.bits, -1)))
    return any_of(compare("eq", b, Word(b.bits, 0)), overflow if name[0] == "s" else FALSE)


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


def _funnel(left: bool) -> Callable[..., Result]:
    def shift(high: Word, low: Word, amount: Word) -> Result:
        amount = resize(binary("urem", amount, number(amount.bits, amount.bits)), 2 * low.bits)
        return extract(binary("shl" if left else "lshr", joined([low, high]), amount), low.bits * left, low.bits), FALSE

    return shift


def _extreme(predicate: str) -> Callable[..., Result]:
    return lambda a, b: (choose(compare(predicate, a, b), a, b), FALSE)


def _reversed(unit: int) -> Callable[..., Result]:
    return lambda a: (joined([extract(a, at, unit) for at in range(0, a.bits, unit)][::-1]), FALSE)


def _absolute(a: Word, minimum_is_poison: Word) -> Result:
    least = compare("eq", a, Word(a.bits, 1 << a.bits - 1))
    return choose(_sign(a), binary("sub", Word(a.bits, 0), a), a), both(minimum_is_poison, least)


_INTRINSICS: dict[str, Callable[..., Result]] = {
    **{"fshl": _funnel(True), "fshr": _funnel(False), "bswap": _reversed(8), "bitreverse": _reversed(1)},
    **{"smax": _extreme("sgt"), "smin": _extreme("slt"), "umax": _extreme("ugt"), "umin": _extreme("ult")},
    "abs": _absolute,
}


def intrinsic(name: str) -> Callable[..., Result]:
    if name not in _INTRINSICS:
        raise Outside(f"the intrinsic llvm.{name}")
    return _INTRINSICS[name]
