"""Values, and memory as bytes that each remember the value that they are a part of."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import z3

from .syntax import Outside
from .words import FALSE, TRUE, Word, any_of, extract, joined, resize

_MAX_UNDEFS = 16


class Scalar(NamedTuple):
    """`undefs` are the variables in its bits that stand for undef: each use may see other values for them."""

    word: Word
    poison: Word = FALSE
    undefs: tuple[Any, ...] = ()


class Pointer(NamedTuple):
    region: str
    offset: int = 0


Value: TypeAlias = Scalar | Pointer | list["Value"]
Cell: TypeAlias = tuple[Scalar | Pointer, int] | None  # a value and which byte of it; None if never written


def undef(bits: int) -> Scalar:
    fresh = z3.FreshConst(z3.BitVecSort(bits), "undef")
    return Scalar(Word(bits, fresh), FALSE, (fresh,))


def poison(bits: int) -> Scalar:
    return Scalar(Word(bits, 0), TRUE)


def derived(word: Word, poisoned: Word, *sources: Scalar) -> Scalar:
    undefs = () if word.known and poisoned.known else {x.get_id(): x for each in sources for x in each.undefs}.values()
    return Scalar(word, any_of(poisoned, *(each.poison for each in sources)), tuple(undefs))


def used_again(x: Scalar) -> Scalar:
    """Past a limit the choices stay as they were, which can only hide a fault."""
    if not 0 < len(x.undefs) <= _MAX_UNDEFS:
        return x
    pairs = [(each, z3.FreshConst(each.sort(), "undef")) for each in x.undefs]
    word, poisoned = (each if each.known else Word(each.bits, z3.substitute(each.value, *pairs)) for each in x[:2])
    return Scalar(word, poisoned, tuple(fresh for _, fresh in pairs))


def frozen(x: Scalar) -> Scalar:
    if x.poison.known and not x.poison.value:
        return Scalar(x.word)
    return Scalar(Word(x.word.bits, z3.If(x.poison.term == 1, undef(x.word.bits).word.value, x.word.term)))


def cells_of(x: Scalar | Pointer) -> list[Cell]:
    if isinstance(x, Scalar):
        x = x._replace(word=resize(x.word, -(-x.word.bits // 8) * 8))
    return [(x, at) for at in range(x.word.bits // 8 if isinstance(x, Scalar) else 8)]


def value_of(cells: Sequence[Cell], bits: int, uninitialised: str) -> Scalar | Pointer:
    """One poison byte makes the whole value poison."""
    parts, runs = (
        [],
        itertools.groupby(enumerate(cells), lambda each: each[1] and (id(each[1][0]), each[1][1] - each[0])),
    )
    for _, run in runs:
        (_, first), *rest = run
        width = 8 * (1 + len(rest))
        if first is None:
            parts.append(undef(width) if uninitialised == "undef" else poison(width))
        elif isinstance(whole := first[0], Scalar):
            parts.append(used_again(whole._replace(word=extract(whole.word, 8 * first[1], width))))
        elif width == bits == 64:
            return whole
        else:
            raise Outside("a part of a pointer")
    return derived(resize(joined([each.word for each in parts]), bits), FALSE, *parts)


@dataclass
class Region:
    """One allocation. `written` has the offsets that have been stored to."""

    cells: list[Cell]
    alignment: int = 1
    written: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, content: Word | int, alignment: int = 8) -> "Region":
        """These bits, or so many bytes that are not initialised."""
        return cls([None] * content if isinstance(content, int) else cells_of(Scalar(content)), alignment)

    def copy(self) -> "Region":
        return replace(self, cells=list(self.cells), written=set(self.written))
