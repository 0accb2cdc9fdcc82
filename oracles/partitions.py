"""When a list of sizes cuts an axis into segments."""

from collections.abc import Sequence
from dataclasses import dataclass

from .checked import INT64, IntType

__all__ = ["Violation", "partition"]


@dataclass(frozen=True)
class Violation:
    """The named rule that an input breaks."""

    rule: str


def partition(
    extent: int, sizes: Sequence[int], *, count: int | None = None, width: IntType = INT64
) -> list[range] | Violation:
    """The segments of an axis of `extent`, or the first rule that `sizes` breaks.

    Each size must fit in what its predecessors left, because a consumer copies one segment at a time and never sees
    the total. `count` is the number of segments wanted, if fixed. `width` is the type in which a careless validator
    would add: it only tells `sum-wraps-to-extent` from `exceeds-remaining`.
    """
    if count is not None and len(sizes) != count:
        return Violation("wrong-count")
    if any(size < 0 for size in sizes):
        return Violation("negative-size")
    segments, remaining = [], extent
    for size in sizes:
        if size > remaining:
            return Violation("sum-wraps-to-extent" if width.wrap(sum(sizes)) == extent else "exceeds-remaining")
        start = extent - remaining
        segments.append(range(start, start + size))
        remaining -= size
    return segments if remaining == 0 else Violation("axis-not-covered")
