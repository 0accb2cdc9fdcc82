"""Index expressions over exact integers. Division and `mod` round down, as in Python."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass


class Ambiguous(ValueError):
    """The expression has no one value here."""


def _unsigned_remainder(a: int, b: int) -> int:
    if a < 0 or b < 0:
        raise Ambiguous("Inductor prints this remainder as C's in one place and as Python's in another")
    return a % b


def _ceiling(a: int, b: int) -> int:
    if b < 0:
        raise Ambiguous("PyTorch counts blocks with this, and never by a negative size")
    return -(-a // b)


OPERATIONS: dict[str, Callable[..., int]] = {
    "add": lambda *terms: sum(terms),
    "mul": lambda *factors: math.prod(factors),
    "floordiv": lambda a, b: a // b,
    "ceildiv": _ceiling,
    "mod": lambda a, b: a % b,
    "unsigned_mod": _unsigned_remainder,
    "modular": lambda a, b, c: _unsigned_remainder(a // b, c) + 0 * _unsigned_remainder(a, b),
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "power": lambda a, b: a ** _unsigned_remainder(b, b + 1),
}


@dataclass(frozen=True)
class Index:
    """One of `OPERATIONS` on `args`; or the "constant" `number`; or the "symbol" of that number."""

    op: str
    args: tuple["Index", ...] = ()
    number: int = 0

    def parts(self) -> Iterator["Index"]:
        yield self
        for each in self.args:
            yield from each.parts()

    def at(self, point: Mapping[int, int] | tuple[int, ...]) -> int:
        if not self.args:
            return point[self.number] if self.op == "symbol" else self.number
        try:
            return OPERATIONS[self.op](*(each.at(point) for each in self.args))
        except ZeroDivisionError:
            raise Ambiguous("a division by zero") from None


@dataclass(frozen=True)
class IndexCase:
    """Each symbol lies between its two bounds, which it may equal."""

    expression: Index
    bounds: tuple[tuple[int, int], ...]

    def values(self) -> dict[tuple[int, ...], int]:
        """At every point. Raises `Ambiguous`."""
        return {
            point: self.expression.at(point) for point in itertools.product(*(range(a, b + 1) for a, b in self.bounds))
        }
