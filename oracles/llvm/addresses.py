"""`getelementptr`, with constant indices."""

from collections.abc import Iterator, Sequence

from .layout import Layout
from .memory import NULL, Pointer, Region, Value, constant
from .paths import Path
from .syntax import Instruction, Outside, Type
from .words import Word, number, resize

_WRAP = 1 << 64


def _steps(type_: Type, indices: Sequence[Word], layout: Layout) -> Iterator[tuple[Word, int]]:
    """Each index and what it is multiplied by. A field of a struct counts as its offset, times one."""
    if indices:
        yield indices[0], layout.size(type_)
    for index in indices[1:]:
        if type_.kind in ("array", "vector"):
            type_ = type_.members[0]
            yield index, layout.size(type_)
        elif index.value >= len(type_.members):
            raise Outside("the address of a field that its type lacks")
        else:
            yield Word(64, layout.offsets(type_)[index.value]), 1
            type_ = type_.members[index.value]


def _fits_signed(value: int) -> bool:
    return -_WRAP // 2 <= value < _WRAP // 2


def _placements(region: Region | None) -> tuple[int, int]:
    """The lowest and highest address that an allocation may have. A flag must hold wherever it is."""
    if region is None:
        return 0, 0
    return region.alignment, (_WRAP - 1 - len(region.cells)) // region.alignment * region.alignment


def element_pointer(instruction: Instruction, values: Sequence[Value], layout: Layout, path: Path) -> Pointer:
    base = values[0]
    if not isinstance(base, Pointer) or any(isinstance(each, list) for each in values):
        raise Outside("an address from an integer, or a vector of addresses")
    flags = instruction.flags
    indices = [constant(each, "an index") for each in values[1:]]
    region = None if base.region == NULL.region else path.regions[base.region]
    signed_total = 0
    unsigned_total = 0
    offsets = [base.offset]
    broken = set()
    for index, scale in _steps(instruction.type, indices, layout):
        narrow = resize(index, 64, signed=True)
        signed_total += narrow.signed * scale
        unsigned_total += narrow.value * scale
        offsets.append(base.offset + signed_total)
        if narrow.signed != index.signed or not _fits_signed(narrow.signed * scale) or not _fits_signed(signed_total):
            broken |= {"nusw", "inbounds"}
        if index.value >= _WRAP:
            broken.add("nuw")
    lowest, highest = _placements(region)
    if lowest + min(offsets) < 0 or highest + max(offsets) >= _WRAP:
        broken.add("nusw")
    if highest + base.offset + unsigned_total >= _WRAP:
        broken.add("nuw")
    size = len(region.cells) if region else 0
    if any(each.value for each in indices) and not all(0 <= each <= size for each in offsets):
        broken.add("inbounds")
    result = base._replace(offset=number(64, offsets[-1]).signed)
    for flag in ("inbounds", "nusw", "nuw"):
        if flag in flags and flag in broken:
            return result._replace(poison=f"`{flag}` is false in {instruction.quoted}")
    return result
