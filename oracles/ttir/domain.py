"""What the interpreter asks of a value domain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .integers import Bits
from .syntax import Op, Type


class Undefined(Exception):
    """The run has no defined meaning from here on, or is beyond our limits."""


class Value(NamedTuple):
    """A scalar or a tensor. `data` and `undefined` are the domain's; None stands for "no lane is undefined"."""

    type: Type
    data: Any
    undefined: Any = None
    base: str | None = None  # the parameter that a symbolic pointer is an offset from
    terms: int = 1  # the length of the float sum that made it, which a later addition may be folded into
    deps: int = 0  # one bit for each of the program's accesses whose result reaches it lane for lane
    mixed: int = 0  # and for each whose result reaches it in any other way


class Atomic(NamedTuple):
    """`operation` is one of `rules.ATOMIC_OPERATIONS` or "cas"; the others are of `rules.SEMANTICS` and `SCOPES`."""

    operation: str
    semantics: str
    scope: str


class Access(NamedTuple):
    op: Op
    number: int  # among the program's accesses
    block_path: tuple[int, ...]
    pointer: Value
    mask: Value | None
    value: Value | None = None
    compare: Value | None = None
    atomic: Atomic | None = None

    @property
    def kind(self) -> str:
        return "atomic" if self.atomic else "load" if self.value is None else "store"

    @property
    def deps(self) -> int:
        operands = () if self.value is None else (self.value, self.mask, self.compare)
        return union(each.deps for each in operands if each)


class Trip(NamedTuple):
    """One trip of a loop: the values for the next; and for `scf.while` whether it goes on, and its results if not."""

    carried: list[Value]
    goes_on: Value | None = None
    results: Sequence[Value] = ()


class Loop(NamedTuple):
    """`bounds` are the start, end and step of `scf.for`. `trip` takes its counter, or None, and the carried values."""

    op: Op
    block_path: tuple[int, ...]
    bounds: Sequence[Value]
    initial: list[Value]
    trip: Callable[[Value | None, list[Value]], Trip]


Arm = Callable[[], list[Value]]
Combine = Callable[[list[Value], list[Value]], list[Value]]


def union(sets: Any) -> int:
    result = 0
    for each in sets:
        result |= each
    return result


def either(*flags: Any) -> Any:
    result = None
    for flag in flags:
        if flag is not None:
            result = flag if result is None or result is flag else result | flag
    return result


class Domain(ABC):
    bits: Bits
    accesses = 0  # so far in this program
    strict: bool  # Whether signed overflow in index arithmetic leaves a lane undefined.

    @abstractmethod
    def spend(self, op: Op, lanes: int) -> None:
        """Called for each operation. It may end the run."""

    @abstractmethod
    def constant(self, op: Op, type_: Type, values: Sequence[int | float | str]) -> Value: ...

    @abstractmethod
    def arange(self, start: int, length: int) -> Any: ...

    @abstractmethod
    def position(self, axis: int, *, count: bool) -> Any:
        """The program's id, or the number of programs."""

    @abstractmethod
    def select(self, op: Op, condition: Value, a: Value, b: Value) -> Value: ...

    @abstractmethod
    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        """An elementwise operation that is not one of integers alone."""

    @abstractmethod
    def reshape(self, x: Value, shape: tuple[int, ...]) -> Value: ...

    @abstractmethod
    def broadcast(self, x: Value, shape: tuple[int, ...]) -> Value: ...

    @abstractmethod
    def transpose(self, x: Value, order: Sequence[int]) -> Value: ...

    @abstractmethod
    def gather(self, x: Value, at: Value, axis: int) -> Value:
        """Indices that are out of range may give anything."""

    @abstractmethod
    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        """A reduction, scan, dot or histogram."""

    @abstractmethod
    def require(self, op: Op, broken: Any, what: str, *, fatal: bool = True) -> None:
        """Behaviour is undefined if any lane of `broken` is true. If not `fatal`, hardware would go on."""

    @abstractmethod
    def note(self, op: Op, what: str) -> None:
        """The result is one of several that a compiler may choose."""

    @abstractmethod
    def hinted(self, op: Op, x: Value) -> None:
        """The kernel claims a divisibility, contiguity or constancy for this value."""

    @abstractmethod
    def access(self, access: Access) -> Value | None:
        """What a load or an atomic finds, on the lanes that its mask leaves."""

    @abstractmethod
    def fence(self, op: Op, block_path: tuple[int, ...], spaces: int) -> None: ...

    @abstractmethod
    def branch(self, op: Op, condition: Value, then: Arm, otherwise: Arm) -> list[Value]: ...

    @abstractmethod
    def loop(self, loop: Loop) -> list[Value]: ...
