"""What is known of a value in the midst of a graph, and the vocabulary in which the rules for it are written."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ....expectation import Expectation, Returns, Undecided
from ... import numeric
from ...case import Array, Attribute, Node
from ...evaluate import apply
from ...operator import Dialect
from ...values import Inexact, Value


class NoBound(Exception):
    """Nothing can be said of a node's results."""


@dataclass(frozen=True, eq=False)
class Enclosure:
    """Every correct implementation has a value within `slack` of `center`. Infinite slack allows NaN too.

    The other fields describe the sum of products that gave it, which a rewrite may evaluate in any order.
    """

    center: Array
    slack: Array
    magnitude: Array  # that sum with every term made positive, so that no partial result is larger
    roundings: int = 0  # on the longest way through it; 0 for a value that was given, or has only been moved
    unit: float | None = None  # every term is a multiple of this; None if the value is its only term

    @classmethod
    def of(cls, value: Array | Inexact, roundings: int = 0) -> "Enclosure":
        center, slack = (value.array, value.slack) if isinstance(value, Inexact) else (value, np.zeros(()))
        magnitude = np.zeros(center.shape) if center.dtype.kind in "UO" else abs(center.astype(np.float64))
        return cls(center, np.broadcast_to(slack, center.shape), np.asarray(magnitude), roundings)

    @property
    def is_exact(self) -> bool:
        return not self.slack.any()

    @property
    def is_float(self) -> bool:
        return self.center.dtype.kind == "f"

    @property
    def wide(self) -> Array:
        return self.center.astype(np.float64)

    @property
    def quantum(self) -> float:
        return numeric.quantum(self.wide) if self.unit is None else self.unit

    def widened(self, amount: ArrayLike) -> "Enclosure":
        """An amount that is NaN opens the element, and so does leaving the range of the type."""
        slack = np.broadcast_to(self.slack + np.asarray(amount, np.float64), self.center.shape)
        dtype = self.center.dtype
        if dtype.kind == "f":
            fits = abs(self.wide) + slack <= float(np.finfo(dtype).max)
        elif dtype.kind in "iu":
            fits = abs(self.wide) + slack < 2.0**53  # Our own arithmetic on it is in float64.
        else:
            fits = False
        return replace(self, slack=np.where(fits | (slack == 0), slack, np.inf))

    def opened(self, where: ArrayLike = True) -> "Enclosure":
        return replace(self, slack=np.where(where, np.inf, self.slack))

    def ends(self) -> tuple[Array, Array]:
        """The least and the greatest value, rounded outwards to the element type."""
        dtype = self.center.dtype
        if self.is_exact:
            return self.center, self.center
        if dtype.kind not in "biuf":
            raise NoBound
        low, high = self.wide - self.slack, self.wide + self.slack
        if dtype.kind == "f":
            infinity = dtype.type(np.inf)
            low = np.where(np.isinf(self.slack), -infinity, np.nextafter(low.astype(dtype), -infinity))
            high = np.where(np.isinf(self.slack), infinity, np.nextafter(high.astype(dtype), infinity))
        else:
            least, most = max(int(numeric.lowest(dtype)), -(2**53)), min(int(numeric.highest(dtype)), 2**53)
            low = np.floor(low).clip(least, most).astype(dtype)
            high = np.ceil(high).clip(least, most).astype(dtype)
        return np.where(self.slack == 0, self.center, low), np.where(self.slack == 0, self.center, high)


def rounding(magnitude: Array, dtype: numeric.Dtype, roundings: int, unit: float = 0.0) -> Array:
    """The forward error bound of a sum of products, in any order."""
    return Enclosure.of(numeric.floats(magnitude, magnitude, dtype, steps=roundings, unit=unit)).slack


def hull(middle: Enclosure, others: Sequence[Enclosure]) -> Enclosure:
    """`middle`, widened to hold a result that lies between the others and rounds as badly as the worst of them."""
    distance = np.zeros(middle.center.shape)
    for other in others:
        apart = np.where(other.center == middle.center, 0, abs(other.wide - middle.wide))
        is_lost = (apart == 0) & (other.center != middle.center)  # Two integers that float64 cannot tell apart.
        distance = np.maximum(distance, np.where(is_lost, np.inf, apart))
    own = functools.reduce(np.maximum, [other.slack for other in others], middle.slack)
    return replace(middle, slack=own).widened(distance)


@dataclass(frozen=True)
class Step:
    """One node with what is known of its operands. A rule gets its values from the node's own oracle, through this."""

    dialect: Dialect
    opset: int
    node: Node
    operands: Sequence[Enclosure | None]

    @property
    def centers(self) -> list[Array | None]:
        return [operand.center if operand else None for operand in self.operands]

    @property
    def is_exact(self) -> bool:
        return all(operand.is_exact for operand in self.operands if operand)

    @functools.cached_property
    def _expectation(self) -> Expectation[tuple[Value, ...]]:
        return apply(self.dialect, self.opset, self.node, self.centers)[0]

    def has_oracle(self) -> bool:
        return not isinstance(self._expectation, Undecided)

    def operand(self, position: int) -> Enclosure:
        operand = self.optional(position)
        if operand is None:
            raise NoBound
        return operand

    def optional(self, position: int) -> Enclosure | None:
        return self.operands[position] if position < len(self.operands) else None

    def number(self, name: str, default: float) -> float:
        value = self.node.attributes.get(name, default)
        return value if isinstance(value, int | float) else math.nan

    def require_exact(self, *, but: Sequence[int] = ()) -> None:
        if not all(operand.is_exact for at, operand in enumerate(self.operands) if operand and at not in but):
            raise NoBound

    def at_centers(self) -> list[Enclosure]:
        """The oracle's results, within the node's own rounding."""
        return _enclosures(self._expectation)

    def own_results(self) -> list[Enclosure]:
        """The whole rule, if no operand is uncertain."""
        self.require_exact()
        return self.at_centers()

    def at(self, changed: dict[int, Array], op: str | None = None, **attributes: Attribute) -> list[Enclosure]:
        """The same for other values of some operands, and perhaps another operator or other attributes."""
        node = replace(self.node, op=op or self.node.op, attributes={**self.node.attributes, **attributes})
        operands = [np.asarray(changed[at]) if at in changed else center for at, center in enumerate(self.centers)]
        return _enclosures(apply(self.dialect, self.opset, node, operands)[0])


def _enclosures(expectation: Expectation[tuple[Value, ...]]) -> list[Enclosure]:
    if not isinstance(expectation, Returns):
        raise NoBound
    tensors = [value for value in expectation.values if isinstance(value, np.ndarray | Inexact)]
    if len(tensors) < len(expectation.values):
        raise NoBound
    return [Enclosure.of(tensor, roundings=1) for tensor in tensors]


Rule: TypeAlias = Callable[[Step], list[Enclosure]]
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    """Enters a rule for each of the space-separated operators."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register
