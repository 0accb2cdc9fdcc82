"""How many bytes a function's allocations take, and whether a back end's limit allows them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .checked import INT64, Checked, IntType, Overflow

__all__ = ["CPU", "GPU", "Allocation", "Element", "Extent", "Policy", "Ruling", "checked_total", "rule", "total"]

DEFAULT_BOUND = 2**53 - 1
"""What IREE assumes of a dimension that nothing else bounds."""

SCALAR_BITS = {"i8": 8, "f32": 32, "i32": 32, "i16": 16, "f16": 16, "bf16": 16, "i64": 64, "f64": 64}
SCALAR_BITS |= {"i1": 1, "i2": 2, "i4": 4, "index": 64, "complex<f32>": 64, "complex<f64>": 128}


@dataclass(frozen=True)
class Extent:
    """Static, or dynamic with `size` as the upper bound that `affine.min` or an assumption gives it, or with none."""

    size: int
    bound: Literal["static", "min", "assume", "none"] = "static"


@dataclass(frozen=True)
class Element:
    """One of `SCALAR_BITS`, or with `lanes` a vector of them."""

    scalar: str = "i8"
    lanes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Allocation:
    extents: tuple[Extent, ...]
    element: Element = Element()
    alignment: int | None = None

    @property
    def bits(self) -> int:
        """Sub-byte elements are packed."""
        return math.prod([*(each.size for each in self.extents), *self.element.lanes, SCALAR_BITS[self.element.scalar]])


def total(allocations: Sequence[Allocation]) -> int:
    """In bytes: each is rounded up to a whole byte, and then to its alignment."""
    units = [(each.bits, 8 * (each.alignment or 1)) for each in allocations]
    return sum(bits + -bits % unit for bits, unit in units) // 8


def checked_total(allocations: Sequence[Allocation], width: IntType = INT64) -> Checked:
    """The same in a fixed width. An overflow's step is element, static, dynamic-bound, alignment or cumulative."""
    result: Checked = 0
    for each in allocations:
        bits: Checked = SCALAR_BITS[each.element.scalar]
        factors = [("element", size) for size in each.element.lanes]
        factors += [("static", extent.size) for extent in each.extents if extent.bound == "static"]
        factors += [("dynamic-bound", extent.size) for extent in each.extents if extent.bound != "static"]
        for step, factor in factors:
            bits = width.mul(bits, factor, step=step)
        bits = width.align_up(bits, 8 * each.alignment, step="alignment") if each.alignment else bits
        result = width.add(result, width.ceil_div(bits, 8), step="cumulative")
    return result


class Policy(NamedTuple):
    limit: int  # by default
    allows_dynamic: bool


CPU, GPU = Policy(32 << 10, allows_dynamic=True), Policy(64 << 10, allows_dynamic=False)


class Ruling(NamedTuple):
    """`accepted` is None where either answer is right. `size` is the only byte count that may be reported."""

    accepted: bool | None
    reason: str
    size: int | None = None
    overflow: Overflow | None = None


def rule(allocations: Sequence[Allocation], policy: Policy, limit: int | None = None) -> Ruling:
    limit, bounds = policy.limit if limit is None else limit, {x.bound for each in allocations for x in each.extents}
    if "none" in bounds or (bounds - {"static"} and not policy.allows_dynamic):
        return Ruling(False, "a dynamic extent has no bound that the back end accepts")
    size, checked = total(allocations), checked_total(allocations)
    if size > limit:
        overflow = checked if isinstance(checked, Overflow) else None
        return Ruling(False, str(overflow or f"{size} bytes exceed the limit of {limit}"), size, overflow)
    # Beside a zero extent, whether the others overflow depends on the order of multiplying.
    unzeroed = [Allocation(tuple(Extent(x.size or 1) for x in each.extents), each.element) for each in allocations]
    if any(isinstance(checked_total([each]), Overflow) for each in unzeroed):
        return Ruling(None, "a partial product overflows, and a zero extent makes the size 0", size)
    return Ruling(True, f"{size} bytes are within the limit of {limit}", size)
