"""What the interpreter asks of a value domain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from .integers import Bits
from .syntax import Op, Type


class Undefined(Exception):
    """The run has no defined meaning from here on, or is beyond our limits."""


class Breach(StrEnum):
    """What `Domain.require` is told has gone wrong. Each is also the sentence that says so."""

    ASSERTION = "an assertion fails"
    OPEN_ASSERTION = "what is asserted is undefined"
    ASSUMPTION = "an assumption is false"
    OPEN_ASSUMPTION = "what is assumed is undefined"
    HINT = "a hint is false"
    MASK = "a mask is undefined"
    ADDRESS = "an address is undefined"
    CONDITION = "a condition or a bound is undefined"
    DIVISION = "a division by zero, or of the minimum by -1"
    POISON_DIVISOR = "a division by poison"
    STEP = "a loop's step is not positive"
    COUNTER = "a loop's counter overflows"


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
    """`operation` is one of `rules.ATOMIC_OPERATIONS`, "cas", "load" or "store".

    The others are of `rules.SEMANTICS` and `rules.SCOPES`.
    """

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
        return "load" if self.value is None else "atomic" if self.atomic else "store"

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
    watches_wraps = False  # Whether `wrapped` is called.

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
        """Behaviour is undefined if any lane of `broken` is true. If not `fatal`, hardware would go on.

        From the interpreter, `what` is always a `Breach`.
        """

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

    def computed(self, op: Op, operands: Sequence[Value], results: list[Value]) -> list[Value]:
        """Called after each operation. A domain may take note of its results, or settle lanes that are undefined."""
        return results

    def poison(self, op: Op, type_: Type) -> Value:
        """A value whose every lane is undefined."""
        zero = self.constant(op, type_, [0])
        unknown = self.constant(op, type_.of("i1"), [1])
        return self.select(op, unknown._replace(undefined=unknown.data), zero, zero)

    def masked_off(self, access: Access, type_: Type) -> Value:
        """What a load with no `other`, or an atomic, gives on the lanes that its mask leaves out."""
        return self.poison(access.op, type_)

    def asserted(self, op: Op, condition: Value) -> None:
        """A `tt.assert`, which ends the launch if any lane is false."""
        self.claimed(op, condition, Breach.ASSERTION, Breach.OPEN_ASSERTION)

    def claimed(self, op: Op, condition: Value, if_false: Breach, if_undefined: Breach) -> None:
        """The kernel says that every lane is true."""
        if condition.undefined is None:
            self.require(op, ~condition.data, if_false, fatal=False)
        else:
            self.require(op, ~condition.data & ~condition.undefined, if_false, fatal=False)
            self.require(op, condition.undefined, if_undefined, fatal=False)

    def printed(self, op: Op, operands: list[Value]) -> None:  # noqa: B027
        """A `tt.print`, which changes no memory."""

    def divided_by_poison(self, op: Op, lanes: Any) -> None:  # noqa: B027
        """A rewrite may not add this. It is not a `require`, since kernels do it on lanes that they mask off."""

    def wrapped(self, op: Op, lanes: Any, a: Value, b: Value) -> None:  # noqa: B027
        """A signed +, - or * of `a` and `b`, behind an address, a mask or a condition, overflows on `lanes`."""

    def reordered(self, op: Op, x: Value) -> Value:
        """`x` with its lanes in an order of the compiler's choice. It is not asked where the order cannot matter."""
        self.note(op, "the compiler may reorder these lanes")
        return x
