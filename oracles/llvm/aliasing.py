"""Type-based alias analysis: accesses whose `!tbaa` tags cannot alias must not meet, if one of them writes."""

import collections
import itertools
from collections.abc import Iterator, Sequence

from .paths import Access
from .reader import Module
from .syntax import Outside


def _ancestry(tag: str, module: Module) -> list[tuple[str, int]]:
    """The tag's base type and offset, and each parent of those up to the root."""
    node, _, offset, *is_constant = module.metadata(tag)
    if is_constant not in ([], ["0"]):
        raise Outside("a `!tbaa` tag of constant memory, or in the new format")
    found = [(node, int(offset))]
    while fields := module.metadata(node)[1:]:
        place = found[-1][1]
        starts = [int(each) for each in fields[1::2]] or [0]  # A scalar's parent needs no offset.
        earlier = [(field, start) for field, start in zip(fields[::2], starts, strict=True) if start <= place]
        if not earlier:
            break
        node, start = earlier[-1]
        found.append((node, place - start))
    return found


def _may_alias(first: str, second: str, module: Module) -> bool:
    a = _ancestry(first, module)
    b = _ancestry(second, module)
    return a[0] in b or b[0] in a or a[-1][0] != b[-1][0]


def conflicts(log: Sequence[Access], module: Module) -> Iterator[str]:
    by_region: dict[str, dict[str, list[Access]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for access in log:
        if access.tag:
            by_region[access.at.region][access.tag].append(access)
    for by_tag in by_region.values():
        for first, second in itertools.combinations(by_tag, 2):
            pairs = itertools.product(by_tag[first], by_tag[second])
            meeting = next(((a, b) for a, b in pairs if (a.writes or b.writes) and a.overlaps(b)), None)
            if meeting and not _may_alias(first, second, module):
                yield f"{meeting[0].what} and {meeting[1].what} overlap, though their `!tbaa` says that they cannot"


def fields_of(node: str, module: Module) -> list[tuple[int, int, str]]:
    """The offset, size and tag of each field in a `!tbaa.struct`."""
    operands = module.metadata(node)
    return list(zip(map(int, operands[::3]), map(int, operands[1::3]), operands[2::3], strict=True))
