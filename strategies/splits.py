"""Lists of sizes that cut an axis, or only look as if they do."""

from collections.abc import Sequence
from dataclasses import dataclass

from hypothesis import strategies as st

from ..oracles.checked import INT64, IntType
from ..oracles.partitions import Violation, partition
from .chooser import Chooser, chosen
from .integers import boundary
from .shapes import extent as small_extent

_VALID = ("valid", "zeros")
_INVALID = ("short", "long", "wrong-count", "cancelling", "wrapping")
SPLIT_KINDS = _VALID + _INVALID


@dataclass(frozen=True)
class SplitVector:
    """`sizes` for cutting an axis of `extent` into `count` parts."""

    extent: int
    sizes: tuple[int, ...]
    count: int

    @property
    def valid(self) -> bool:
        return not isinstance(partition(self.extent, self.sizes, count=self.count), Violation)


def _cut(choose: Chooser, extent: int, count: int, least: int = 0) -> list[int]:
    """`count` sizes that sum to `extent`, each at least `least` while there is enough left."""
    sizes = []
    for later in reversed(range(1, count)):
        size = choose.integer(min(least, extent), max(extent - later * least, min(least, extent)))
        sizes.append(size)
        extent -= size
    return [*sizes, extent]


def sizes_of_kind(choose: Chooser, kind: str, extent: int, count: int, width: IntType = INT64) -> list[int]:
    """Sizes for `count` parts. A kind that needs more parts or a longer axis than it has falls back on `long`."""
    # Choices whose number depends on `count` come last, so that the shrinker can lower it without disturbing the rest.
    # The order is mostly kept: a consumer stops at the first size that it cannot allocate, and shows nothing after it.
    excess, shuffle = 1, False
    if kind in ("long", "cancelling", "wrapping"):
        excess = boundary(choose, 1, width.max // 4) if choose.one_in(3) else choose.integer(1, 3)
        shuffle = choose.one_in(3)
    if kind == "wrong-count":
        return _cut(choose, extent, count + choose.pick((1, -1) if count > 1 else (1,)), least=1)
    if kind == "zeros" and count > 1:
        sizes = _cut(choose, extent, count - 1)
        sizes.insert(choose.integer(0, count - 1), 0)
        return sizes
    if kind in _VALID:
        return _cut(choose, extent, count, least=1)
    if kind == "short" and extent > 0:
        return _cut(choose, choose.integer(0, extent - 1), count, least=1)
    if kind == "wrapping" and count >= 2 + width.signed:
        sizes = _wrapping(choose, extent, count, width, excess)
    else:
        sizes = _cut(choose, extent, count, least=1)
        if kind == "cancelling" and count > 1 and width.signed:
            sizes[:2] = sizes[0] + sizes[1], -excess
        sizes[0] += excess
    return choose.shuffled(sizes) if shuffle else sizes


def _wrapping(choose: Chooser, extent: int, count: int, width: IntType, excess: int) -> list[int]:
    """Non-negative sizes that sum to `extent + 2^bits`: a few huge ones share what the others leave."""
    huge = choose.integer(1 + width.signed, count - 1)
    sizes = _cut(choose, extent, count - huge)
    sizes[0] += max(excess, (1 << width.bits) - huge * width.max)
    rest = extent + (1 << width.bits) - sum(sizes)
    return sizes + [rest // huge + (index < rest % huge) for index in range(huge)]


def _kind(choose: Chooser, kinds: Sequence[str] = SPLIT_KINDS) -> str:
    """Valid half of the time, where `kinds` allows both."""
    groups = [group for group in ([k for k in each if k in kinds] for each in (_VALID, _INVALID)) if group]
    return choose.pick(choose.pick(groups))


def split_vectors(
    extent: int | None = None, *, kinds: Sequence[str] = SPLIT_KINDS, max_count: int = 5, width: IntType = INT64
) -> st.SearchStrategy[SplitVector]:
    """Split vectors for an axis of `extent` (default: a small one), half of them valid.

    The kinds are `valid`; `zeros`, valid with an empty part; `short` and `long`, whose sum is off; `wrong-count`;
    `cancelling`, where a negative size offsets an oversized one; and `wrapping`, non-negative with a sum that wraps
    to the extent in `width`. Shrinks towards valid, short vectors of small numbers.
    """
    if unknown := set(kinds) - set(SPLIT_KINDS):
        raise ValueError(f"unknown kind {min(unknown)!r}: choose from {', '.join(SPLIT_KINDS)}")
    if not kinds or max_count < 3 or width.bits < 8:
        raise ValueError("split_vectors() needs a kind, max_count >= 3 and at least 8 bits")
    if extent is not None and not 0 <= extent <= width.max // 2:
        raise ValueError(f"extent must be between 0 and {width.max // 2} for {width}, not {extent}")
    impossible = {"short": extent == 0, "cancelling": not width.signed}
    possible = [kind for kind in kinds if not impossible.get(kind)]
    if not possible:
        raise ValueError(f"no {kinds[0]} vector exists for extent={extent} in {width}")

    def generate(choose: Chooser) -> SplitVector:
        kind = _kind(choose, possible)
        length = small_extent(choose, low=int(kind == "short")) if extent is None else extent
        count = choose.integer({"zeros": 2, "cancelling": 2, "wrapping": 3}.get(kind, 1), max_count)
        return SplitVector(length, tuple(sizes_of_kind(choose, kind, length, count, width)), count)

    return chosen(generate)
