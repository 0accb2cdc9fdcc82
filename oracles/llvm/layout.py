"""The sizes and alignments that a module's `datalayout` gives its types, in bytes."""

import functools
import re

from .syntax import Outside, Type

_ALIGNMENT = re.compile(r"([ifv])(\d+):(\d+)(?::\d+)?")
# What is assumed here, and what cannot matter: little-endian, pointers of 64 bits, no alignment of aggregates;
# mangling, other address spaces, native widths, and the alignments of the stack and of functions.
_ACCEPTED = re.compile(r"e|p0?:64(?::64)+|a0?:[08](?::\d+)?|m:\w|p[a-z]*[1-9]\d*:.*|ni?:?[\d:]+|S\d+|F[in]\d+|")


class Layout:
    def __init__(self, specification: str) -> None:
        self._stated = {("i", 8): 1, ("i", 16): 2, ("i", 32): 4, ("i", 64): 4}
        for part in specification.split("-"):
            if found := _ALIGNMENT.fullmatch(part):
                self._stated[found[1], int(found[2])] = int(found[3]) // 8
            elif not _ACCEPTED.fullmatch(part):
                raise Outside(f"the data layout {part}")
        self.alignment = functools.cache(self._alignment)
        self.offsets = functools.cache(self._offsets)

    def _alignment(self, type_: Type) -> int:
        match type_.kind:
            case "int":
                widths = sorted(bits for kind, bits in self._stated if kind == "i")
                return self._stated["i", next((bits for bits in widths if bits >= type_.bits), widths[-1])]
            case "struct" | "array":
                return max(map(self.alignment, type_.members), default=1)
            case "packed":
                return 1
        size = self.stored_size(type_)
        kind = {"vector": "v", "float": "f", "bfloat": "f"}.get(type_.kind, "")
        return self._stated.get((kind, 8 * size), 1 << (size - 1).bit_length())

    def stored_size(self, type_: Type) -> int:
        """What a load or store may touch. That of a struct includes its padding at the end."""
        if type_.is_scalar:
            return -(-type_.bits // 8)
        if type_.kind == "vector":
            return -(-type_.lane.bits * type_.length // 8)
        if type_.kind == "array":
            return type_.length * self.size(type_.members[0])
        if not type_.members:
            return 0
        return _rounded_up(self.offsets(type_)[-1] + self.size(type_.members[-1]), self.alignment(type_))

    def size(self, type_: Type) -> int:
        return _rounded_up(self.stored_size(type_), self.alignment(type_))

    def _offsets(self, type_: Type) -> list[int]:
        """Of each element."""
        if type_.kind == "vector" and type_.lane.bits % 8:
            raise Outside("a vector of bits in memory")
        found = []
        end = 0
        for each in type_.elements:
            found.append(_rounded_up(end, self.alignment(each)) if type_.kind == "struct" else end)
            end = found[-1] + (each.bits // 8 if type_.kind == "vector" else self.size(each))
        return found


def _rounded_up(size: int, alignment: int) -> int:
    return size + -size % alignment
