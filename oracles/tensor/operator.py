"""The vocabulary in which an operator's rules are written."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

import numpy as np

from ..checked import INT64, Checked, Overflow
from ..expectation import Huge, Rejects, Undecided, Unspecified
from .case import Array, Shape

MAX_ELEMENTS = 1 << 17
"""A result that is this much larger than its operands warrant is not computed."""

# An empty tensor may have any extents, but an implementation may loop over them or keep them in 32 bits.
_MAX_EMPTY_SPAN = 1 << 24

Strength = Literal["exact", "shape"]
"""An exact oracle gives the values. A shape oracle gives the rules and the shapes, and leaves the values open."""


class Stop(Exception):
    """Ends an evaluation early, with what is then expected."""

    def __init__(self, expectation: Rejects | Unspecified | Undecided | Huge) -> None:
        self.expectation = expectation


@dataclass(frozen=True)
class Operator:
    """One operator's meaning, with the names of the validity rules and boundary classes that it can report."""

    name: str
    meaning: Callable[..., Any]
    rules: tuple[str, ...]
    classes: tuple[str, ...]
    strength: Strength = "exact"


@dataclass(frozen=True)
class Dialect:
    """One system's operators, and the `(operator, rule or class)` pairs on which it deliberately differs, with why."""

    operators: Mapping[str, Operator]
    deviations: Mapping[tuple[str, str], str] = field(default_factory=dict)
    flags: frozenset[str] = frozenset()  # attributes whose meaning is given only for 0 and 1
    max_elements: int = MAX_ELEMENTS


@dataclass
class Call:
    """One node on one input set. The operator's meaning gets it as its first argument, and reports through it."""

    operator: Operator
    opset: int
    outputs: int
    max_elements: int
    classes: set[str] = field(default_factory=set)
    excuse: str | None = None

    def reject(self, rule: str, overflow: Overflow | None = None) -> NoReturn:
        if rule not in self.operator.rules:
            raise LookupError(f"{self.operator.name} does not declare the rule {rule}")
        raise Stop(Rejects(rule, overflow))

    def require(self, holds: object, rule: str) -> None:
        """The input is invalid unless this holds."""
        if not holds:
            self.reject(rule)

    def note(self, name: str, present: object = True) -> None:
        """The input is in this boundary class."""
        if name not in self.operator.classes:
            raise LookupError(f"{self.operator.name} does not declare the class {name}")
        if present:
            self.classes.add(name)

    def unspecified(self, when: object, reason: str) -> None:
        """The spec does not say what happens."""
        if when:
            raise Stop(Unspecified(reason))

    def undecided(self, when: object, reason: str) -> None:
        """The spec may say, but this oracle cannot."""
        if when:
            raise Stop(Undecided(reason))

    def may_refuse(self, when: object, reason: str) -> None:
        """A clean error is as good as the result."""
        if when:
            self.excuse = reason

    def axis(self, axis: int, rank: int) -> int:
        self.unspecified(rank == 0 and axis in (0, -1), "NumPy lets a scalar have an axis")
        self.require(-rank <= axis < rank, "axis-out-of-range")
        self.note("negative-axis", axis < 0)
        return axis % rank

    def ints(self, operand: Array | Sequence[int]) -> list[int]:
        """A list of integers, whether it came as an attribute or as a 1-D tensor."""
        if not isinstance(operand, np.ndarray):
            return list(operand)
        self.unspecified(operand.ndim != 1, "runtimes commonly flatten a list operand of another rank")
        return operand.tolist()

    def axes(self, operand: Array | Sequence[int], rank: int, *, repeats: str | None = None) -> list[int]:
        """Distinct axes. A repeat breaks the rule `repeats`, or else is undefined."""
        axes = [self.axis(each, rank) for each in self.ints(operand)]
        if len(set(axes)) < len(axes):
            self.unspecified(repeats is None, "an axis is repeated")
            self.reject(str(repeats))
        return axes

    def scalar(self, operand: Array) -> Any:
        """The value of an operand that must have one element."""
        self.unspecified(operand.size == 0, "an empty tensor may stand for an omitted one")
        self.require(operand.size == 1, "not-a-scalar")
        self.may_refuse(operand.ndim > 0, "one element in place of a scalar")
        return operand.reshape(()).item()

    def broadcast(self, *shapes: Sequence[int]) -> Shape:
        result = []
        for extents in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
            sizes = set(extents) - {1}
            self.require(len(sizes) <= 1, "not-broadcastable")
            result.append(max(sizes, default=1))
        return tuple(reversed(result))

    def note_values(self, *arrays: Array) -> None:
        """Notes values that a detour through float32, or arithmetic that assumes finite numbers, would not keep."""
        for array in arrays:
            if array.size and array.dtype.kind in "iuf":
                peak = max(-array.min().item(), array.max().item())
                if array.dtype.kind == "f" and not math.isfinite(peak):
                    self.note("non-finite")
                else:
                    self.note("large-values", peak >= (2**11 if array.dtype == np.float16 else 2**24))

    def _fits(self, size: Checked) -> None:
        if isinstance(size, Overflow):
            self.reject("size-overflow", size)

    def sized(self, extents: Iterable[int], dtype: np.dtype[Any]) -> Shape:
        """The shape of a result, once it is known to be small enough to compute."""
        shape = tuple(extents)
        span = math.prod(extent for extent in shape if extent)
        if span <= self.max_elements:
            return shape
        self._fits(INT64.narrow(max(shape), step="extent"))
        if 0 in shape:
            self.note("huge")
            self.may_refuse(True, "an empty result with huge extents")
            if span <= _MAX_EMPTY_SPAN:
                return shape
        else:
            self._fits(INT64.product((*shape, dtype.itemsize), step="bytes"))
            self.note("huge")
        raise Stop(Huge(shape))


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(extent in (1, wanted) for extent, wanted in pairs)


def table(operators: dict[str, Operator]) -> Callable[..., Callable[[Callable[..., Any]], Callable[..., Any]]]:
    """A decorator that enters a meaning in `operators` under each of the space-separated names."""

    def entry(
        names: str, *, rules: str = "", classes: str = "", strength: Strength = "exact"
    ) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        def register(meaning: Callable[..., Any]) -> Callable[..., Any]:
            for name in names.split():
                operators[name] = Operator(name, meaning, tuple(rules.split()), tuple(classes.split()), strength)
            return meaning

        return register

    return entry
