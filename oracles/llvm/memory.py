"""Values, and memory as bytes that each remember the value that they are a part of."""

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import z3

from .syntax import Outside
from .words import FALSE, TRUE, Word, any_of, choose, compare, extract, joined, resize

_MAX_UNDEFS = 16


class Scalar(NamedTuple):
    """`undefs` are the variables in its bits that stand for undef: each use may see other values for them."""

    word: Word
    poison: Word = FALSE
    undefs: tuple[Any, ...] = ()

    @property
    def may_be_poison(self) -> bool:
        return not self.poison.known or self.poison.value == 1

    @property
    def is_indeterminate(self) -> bool:
        """Whether it has undef bits, or is poison for every input."""
        return bool(self.undefs) or (self.poison.known and self.poison.value == 1)


class Pointer(NamedTuple):
    region: str
    offset: int = 0
    based_on: tuple[int, ...] = ()  # the arguments of calls that it derives from, by their serial numbers
    poison: str = ""  # why it is poison, if it is


NULL = Pointer("null")


class Semantics(NamedTuple):
    """The points on which releases of LLVM, or proposals for it, differ."""

    uninitialised: str = "undef"  # or "poison"
    pads_with_zeros: bool = False  # whether a store of a type such as i20 defines the rest of its last byte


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


def scalar(x: Value) -> Scalar:
    if not isinstance(x, Scalar):
        raise Outside("a pointer used as an integer")
    return x


def constant(x: Value, what: str) -> Word:
    if not scalar(x).word.known or scalar(x).may_be_poison:
        raise Outside(f"{what} that is not a constant")
    return scalar(x).word


def lanewise(function: Callable[..., Value], *values: Value) -> Value:
    """On the scalars and pointers of vectors or aggregates. An operand that is not one goes to every lane."""
    lists = [each for each in values if isinstance(each, list)]
    if not lists:
        return function(*values)
    return [lanewise(function, *(x[at] if isinstance(x, list) else x for x in values)) for at in range(len(lists[0]))]


def selected(condition: Value, a: Value, b: Value) -> Value:
    flag = scalar(condition)
    if flag.word.known and not flag.may_be_poison:
        return a if flag.word.value else b
    if isinstance(a, Pointer) or isinstance(b, Pointer):
        raise Outside("a choice between pointers")
    a = scalar(a)
    b = scalar(b)
    merged = derived(choose(flag.word, a.word, b.word), FALSE, flag, a, b)
    return merged._replace(poison=any_of(flag.poison, choose(flag.word, a.poison, b.poison)))


def used_again(x: Scalar) -> Scalar:
    """Past a limit the choices stay as they were, which can only hide a fault."""
    return chosen_again(x) if 0 < len(x.undefs) <= _MAX_UNDEFS else x


def chosen_again(x: Scalar) -> Scalar:
    pairs = [(each, z3.FreshConst(each.sort(), "undef")) for each in x.undefs]
    word, poisoned = (each if each.known else Word(each.bits, z3.substitute(each.value, *pairs)) for each in x[:2])
    return Scalar(word, poisoned, tuple(fresh for _, fresh in pairs))


def frozen(x: Value) -> Value:
    if isinstance(x, Pointer):
        if x.poison:
            raise Outside("a frozen poison pointer")
        return x
    x = scalar(x)
    return Scalar(choose(x.poison, undef(x.word.bits).word, x.word))


def cells_of(x: Scalar | Pointer) -> list[Cell]:
    bits = x.word.bits if isinstance(x, Scalar) else 64
    return [(x, at) for at in range(-(-bits // 8))]


def _padded(x: Scalar, semantics: Semantics) -> Scalar:
    missing = -x.word.bits % 8
    if not missing:
        return x
    padding = Scalar(Word(missing, 0)) if semantics.pads_with_zeros else undef(missing)
    return derived(joined([x.word, padding.word]), FALSE, x, padding)


def value_of(cells: Sequence[Cell], bits: int, semantics: Semantics) -> Scalar | Pointer:
    """One poison byte makes the whole value poison."""
    parts = []
    runs = itertools.groupby(enumerate(cells), lambda each: each[1] and (id(each[1][0]), each[1][1] - each[0]))
    for _, run in runs:
        (_, first), *rest = run
        width = 8 * (1 + len(rest))
        if first is None:
            parts.append(undef(width) if semantics.uninitialised == "undef" else poison(width))
            continue
        whole, start = first
        is_all = start == 0 and width == 8 * len(cells)
        if isinstance(whole, Pointer):
            if is_all and bits == 64:
                return whole
            raise Outside("a part of a pointer")
        if is_all and whole.word.bits == bits:
            return used_again(whole)
        whole = _padded(whole, semantics)
        parts.append(used_again(whole._replace(word=extract(whole.word, 8 * start, width))))
    word = joined([each.word for each in parts])
    if word.bits == bits:
        return derived(word, FALSE, *parts)
    # A type that does not fill its bytes, which no store of the same type wrote.
    narrow = resize(word, bits)
    if semantics.pads_with_zeros:
        return derived(narrow, compare("ne", resize(narrow, word.bits), word), *parts)
    arbitrary = undef(bits)
    return derived(arbitrary.word, FALSE, arbitrary, *parts)


class Storage(enum.Enum):
    GIVEN = enum.auto()  # by whoever calls the function
    STACK = enum.auto()
    HEAP = enum.auto()
    CONSTANT = enum.auto()


class Life(enum.Enum):
    LIVE = enum.auto()
    DEAD = enum.auto()  # a stack object outside its lifetime: a load gives poison, and a store is undefined
    RELEASED = enum.auto()  # freed, or on the stack of a function that has returned


@dataclass
class Region:
    """One allocation. `written` has the offsets that have been stored to."""

    cells: list[Cell]
    alignment: int = 1
    written: set[int] = field(default_factory=set)
    storage: Storage = Storage.GIVEN
    life: Life = Life.LIVE
    serial: int = -1  # Allocations, calls and their arguments are numbered in the order in which they come about.

    @classmethod
    def of(cls, content: Word | int, alignment: int = 8) -> "Region":
        """These bits, or so many bytes that are not initialised."""
        return cls([None] * content if isinstance(content, int) else cells_of(Scalar(content)), alignment)

    def copy(self) -> "Region":
        return replace(self, cells=list(self.cells), written=set(self.written))
