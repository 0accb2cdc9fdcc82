"""Where members lie, after the System V psABIs and AAPCS64, and after Microsoft's rules for `ms_struct`."""

from collections.abc import Sequence
from typing import NamedTuple

from .language import Architecture, Member, Record


class Layout(NamedTuple):
    size: int
    alignment: int
    starts: tuple[int, ...]  # of each member, in bits


def _up(value: int, multiple: int) -> int:
    return value + -value % multiple


def unit_of(member: Member) -> tuple[int, int]:
    """The size and alignment of its type, in bits. A wide `_BitInt` is an array of 64-bit chunks, as on x86-64."""
    if member.precise and member.type_bits > 64:
        return _up(member.type_bits, 64), 64
    size = max(8, 1 << (member.type_bits - 1).bit_length())
    return size, size


def _system_v(members: Sequence[Member], packed: bool, architecture: Architecture) -> tuple[int, int, list[int]]:
    end, alignment, starts = 0, 8, []
    for member in members:
        size, natural = unit_of(member)
        if member.width is None:
            end = _up(end, 8 if packed else natural)
        elif member.width == 0 or (not packed and end % natural + member.width > size):
            end = _up(end, natural)
        # Only on Arm does an unnamed bit-field align its struct. Packing does not apply to one of no width.
        if (member.named or architecture == "aarch64") and (not packed or member.width == 0):
            alignment = max(alignment, natural)
        starts.append(end)
        end += member.bits
    return end, alignment, starts


def _microsoft(members: Sequence[Member]) -> tuple[int, int, list[int]]:
    """Bit-fields share a whole unit of their type for as long as its size stays the same, and it is aligned to that."""
    end, alignment, starts, unit, free = 0, 8, [], 0, 0
    for member in members:
        size = unit_of(member)[0]
        if member.width and size == unit and member.width <= free:
            starts.append(end - free)
            free -= member.width
            continue
        if member.width != 0 or unit:  # One of no width counts only after a bit-field.
            end, alignment = _up(end, size), max(alignment, size)
        starts.append(end)
        end, unit, free = end + size * (member.width != 0), size * bool(member.width), size - member.bits
    return end, alignment, starts


def layout_of(record: Record, architecture: Architecture) -> Layout:
    parts = [
        _microsoft(each) if record.packing == "ms_struct" else _system_v(each, record.packing == "packed", architecture)
        for each in record.alternatives
    ]
    size = max(_up(end, alignment) for end, alignment, _ in parts)
    # A packed union does not take the alignment of the structs in it.
    alignment = 8 if record.is_union and record.packing == "packed" else max(each[1] for each in parts)
    return Layout(_up(size, alignment) // 8, alignment // 8, tuple(start for each in parts for start in each[2]))


def locations(record: Record) -> list[int]:
    """For each member, a number for its C11 memory location: adjacent bit-fields that have a width share one."""
    found: list[int] = []
    for at, member in enumerate(record.members):
        joins = at > 0 and (record.is_union or (member.width and record.members[at - 1].width))
        found.append(found[-1] if joins else at)
    return found
