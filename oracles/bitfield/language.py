"""The programs as plain data. A member is named by its position in `Record.members`, an object by its in `objects`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

Architecture: TypeAlias = Literal["x86_64", "aarch64", "riscv64"]
ARCHITECTURES: tuple[Architecture, ...] = get_args(Architecture)
Storage: TypeAlias = Literal["stack", "heap", "pointer", "filled"]
Operator: TypeAlias = Literal["=", "+=", "-=", "*=", "&=", "|=", "^=", ">>=", "++", "--"]

INPUTS = 4
MAX_BITS = 512
_SIZES = {"int": 32, "char": 8, "short": 16, "long": 64, "long long": 64, "__int128": 128}
INTEGERS = (*(f"{sign} {name}" for name in _SIZES for sign in ("unsigned", "signed")), "int", "char", "_Bool")
FLOATS = ("float", "double")


@dataclass(frozen=True)
class Member:
    """`type` is one of `INTEGERS` or `FLOATS`, or `signed _BitInt(N)` or `unsigned _BitInt(N)`."""

    type: str
    width: int | None = None  # of a bit-field
    named: bool = True

    @property
    def precise(self) -> bool:
        return "_BitInt" in self.type

    @property
    def type_bits(self) -> int:
        """The most that a bit-field of its type can have."""
        if precise := re.fullmatch(r"(?:un)?signed _BitInt\((\d{1,3})\)", self.type):
            return int(precise[1])
        if self.type not in (*INTEGERS, *FLOATS):
            raise ValueError(f"{self.type!r} is not a type")
        return {**_SIZES, "_Bool": 1, "float": 32, "double": 64}[self.type.split("signed ")[-1]]

    @property
    def bits(self) -> int:
        return self.type_bits if self.width is None else self.width

    def is_signed(self, architecture: Architecture) -> bool:
        return self.type.startswith(("signed", "int")) or (self.type == "char" and architecture == "x86_64")


@dataclass(frozen=True)
class Record:
    """A struct has one alternative. In a union, one of several members is an anonymous struct."""

    alternatives: tuple[tuple[Member, ...], ...]
    packing: Literal["plain", "packed", "ms_struct"] = "plain"

    @property
    def is_union(self) -> bool:
        return len(self.alternatives) > 1

    @property
    def members(self) -> list[Member]:
        return [member for each in self.alternatives for member in each]

    def siblings(self, member: int) -> list[int]:
        """The named members of the alternative that this one is in."""
        owners = [at for at, each in enumerate(self.alternatives) for _ in each]
        return [at for at, each in enumerate(self.members) if each.named and owners[at] == owners[member]]


@dataclass(frozen=True)
class Operand:
    """64 bits: the constant `number`, the input of that number, or a member of the object of that number."""

    source: Literal["constant", "input", "member"]
    number: int
    member: int = 0


@dataclass(frozen=True)
class Assign:
    """A float takes only a small constant. With `signed`, a plain assignment extends the operand's sign."""

    object: int
    member: int
    operand: Operand
    operator: Operator = "="
    signed: bool = False
    kind: Literal["assign"] = "assign"


@dataclass(frozen=True)
class Fill:
    """An initialiser, or the assignment of a compound literal. The members' other siblings become zero."""

    object: int
    values: tuple[tuple[int, Operand], ...]
    kind: Literal["fill"] = "fill"


@dataclass(frozen=True)
class Read:
    object: int
    member: int
    kind: Literal["read"] = "read"


@dataclass(frozen=True)
class Copy:
    object: int
    source: int
    kind: Literal["copy"] = "copy"


@dataclass(frozen=True)
class Call:
    """Passes an object by value, behind arguments that use up registers, to a function that reads these members."""

    object: int
    members: tuple[int, ...]
    integers: int = 0
    floats: int = 0
    returned_to: int | None = None
    kind: Literal["call"] = "call"


@dataclass(frozen=True)
class If:
    """On the operand's lowest bit."""

    operand: Operand
    body: tuple["Statement", ...]
    otherwise: tuple["Statement", ...] = ()
    kind: Literal["if"] = "if"


Statement: TypeAlias = Assign | Fill | Read | Copy | Call | If


@dataclass(frozen=True)
class Program:
    """`void f(T *p, const u64 *in, u64 *out)`. At most one object is `*p`, which the caller may have `filled`."""

    record: Record
    objects: tuple[Storage, ...]
    body: tuple[Statement, ...]
    architecture: Architecture = "x86_64"

    @property
    def shared(self) -> int | None:
        return next((at for at, each in enumerate(self.objects) if each in ("pointer", "filled")), None)


def statements(body: Sequence[Statement]) -> Iterator[Statement]:
    for each in body:
        yield each
        if isinstance(each, If):
            yield from statements((*each.body, *each.otherwise))


def allows(member: Member, operator: Operator) -> bool:
    """Whether the operator is defined on every value, whatever the sign of `char`."""
    if member.type in FLOATS or operator == "=":
        return operator == "="
    signed = not member.type.startswith("unsigned")
    if operator in ("++", "--"):  # In `int` if that holds every value, and otherwise in its own type.
        return member.type != "_Bool" and (
            member.bits < min(31, member.type_bits if member.precise else 31) or (not signed and member.bits > 31)
        )
    if operator in ("+=", "-=", "*="):  # In 64 unsigned bits, or in its own type if that is wider.
        return not signed or member.type_bits <= 64 or max(member.bits, 64) + 9 <= member.type_bits
    return operator != ">>=" or member.bits > 1
