"""Fixed-width integer arithmetic that names the step that overflowed.

Every operation takes an `Overflow` in place of an operand and passes it on, so a calculation reads as one expression
and ends with either its value or the first step that did not fit.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

__all__ = ["INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64", "Checked", "IntType", "Overflow"]


@dataclass(frozen=True)
class Overflow:
    """The first step whose true result, `exact`, is outside `type`."""

    step: str
    operands: tuple[int, ...]
    exact: int
    type: "IntType"

    def __str__(self) -> str:
        return f"{self.step}({', '.join(map(str, self.operands))}) = {self.exact} does not fit {self.type}"


Checked: TypeAlias = int | Overflow


@dataclass(frozen=True)
class IntType:
    """A two's-complement or unsigned integer type of any width. Pass `step=` to give a step your own name."""

    bits: int
    signed: bool = True

    def __post_init__(self) -> None:
        if self.bits < 1:
            raise ValueError(f"an integer type needs at least 1 bit, not {self.bits}")

    def __str__(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.bits}"

    @property
    def min(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def max(self) -> int:
        return (1 << (self.bits - self.signed)) - 1

    def fits(self, value: int) -> bool:
        return self.min <= value <= self.max

    def wrap(self, value: int) -> int:
        """What unchecked hardware arithmetic leaves of `value`."""
        return (value - self.min) % (1 << self.bits) + self.min

    def narrow(self, value: Checked, *, step: str = "narrow") -> Checked:
        """Convert from a wider type."""
        if isinstance(value, Overflow) or self.fits(value):
            return value
        return Overflow(step, (value,), value, self)

    def add(self, a: Checked, b: Checked, *, step: str = "add") -> Checked:
        return self._apply(step, a, b, lambda a, b: a + b)

    def sub(self, a: Checked, b: Checked, *, step: str = "sub") -> Checked:
        return self._apply(step, a, b, lambda a, b: a - b)

    def mul(self, a: Checked, b: Checked, *, step: str = "mul") -> Checked:
        return self._apply(step, a, b, lambda a, b: a * b)

    def ceil_div(self, a: Checked, b: Checked, *, step: str = "ceil_div") -> Checked:
        """The quotient rounded towards positive infinity. A zero divisor raises `ZeroDivisionError`."""
        return self._apply(step, a, b, lambda a, b: -(-a // b))

    def align_up(self, value: Checked, alignment: Checked, *, step: str = "align_up") -> Checked:
        """The least multiple of a positive `alignment` that is not below `value`."""
        if isinstance(alignment, int) and alignment < 1:
            raise ValueError(f"an alignment must be positive, not {alignment}")
        return self._apply(step, value, alignment, lambda a, b: -(-a // b) * b)

    def product(self, factors: Iterable[Checked], *, step: str = "product") -> Checked:
        """Multiply from the left. A later zero does not undo an overflow; the step is named `product[INDEX]`."""
        total: Checked = 1
        for index, factor in enumerate(factors):
            name = f"{step}[{index}]"
            total = self.mul(total, factor, step=name) if index else self.narrow(factor, step=name)
        return self.narrow(total, step=step)

    def _apply(self, step: str, a: Checked, b: Checked, exact: Callable[[int, int], int]) -> Checked:
        if isinstance(a, Overflow):
            return a
        if isinstance(b, Overflow):
            return b
        for value in (a, b, result := exact(a, b)):
            if not self.fits(value):
                return Overflow(step, (a, b), value, self)
        return result


INT8, INT16, INT32, INT64 = (IntType(bits) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (IntType(bits, signed=False) for bits in (8, 16, 32, 64))
