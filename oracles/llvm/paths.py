"""One path through a program: its memory, the calls in progress, and where it is undefined."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .memory import NULL, Cell, Life, Pointer, Region, Scalar, Storage, Value, cells_of, chosen_again, poison
from .syntax import Outside
from .words import FALSE, TRUE, Word, any_of, both, compare

_MAX_BYTES = 1 << 20
POISON_BYTE = cells_of(poison(8))[0]


class Fault(NamedTuple):
    """A condition under which behaviour is undefined."""

    condition: Word
    cause: str
    out_of_bounds: Pointer | None = None  # where the access starts, if that is the cause


class Stop(Exception):
    """The path has met undefined behaviour, and cannot go on."""


class Access(NamedTuple):
    at: Pointer
    size: int
    what: str
    writes: bool = False
    frees: bool = False
    tag: str = ""  # its `!tbaa`

    @property
    def bytes(self) -> range:
        return range(self.at.offset, self.at.offset + self.size)

    def overlaps(self, other: "Access") -> bool:
        if self.at.region != other.at.region:
            return False
        return max(self.bytes.start, other.bytes.start) < min(self.bytes.stop, other.bytes.stop)


class Blindfold(NamedTuple):
    """While a call lasts, these loads give poison, apart from bytes that such an access has stored since it began."""

    call: int  # its serial number
    start: int  # the length of the log when it began
    through: frozenset[int]  # the arguments that a pointer must be based on,
    inverted: bool = False  # or must not be
    only: tuple[range, ...] | None = None  # offsets in the region

    def covers(self, at: Pointer) -> bool:
        return self.through.isdisjoint(at.based_on) == self.inverted


@dataclass
class Path:
    regions: dict[str, Region]
    condition: Word = TRUE
    faults: list[Fault] = field(default_factory=list)
    log: list[Access] = field(default_factory=list)
    blindfolds: tuple[Blindfold, ...] = ()
    # Arguments of calls that have returned and promised not to keep them, and whether a load is still allowed.
    expired: dict[int, bool] = field(default_factory=dict)
    frozen_at: frozenset[tuple[str, int]] = frozenset()  # by `freeze.first`
    serials: Iterator[int] = field(default_factory=itertools.count)

    def taking(self, condition: Word) -> "Path":
        return replace(
            self,
            regions={name: each.copy() for name, each in self.regions.items()},
            condition=both(self.condition, condition),
            faults=list(self.faults),
            log=list(self.log),
            expired=dict(self.expired),
        )

    def fault(self, condition: Word, cause: str, out_of_bounds: Pointer | None = None) -> None:
        if not condition.known or condition.value:
            self.faults.append(Fault(condition, cause, out_of_bounds))

    def stop(self, cause: str, out_of_bounds: Pointer | None = None) -> Stop:
        self.fault(TRUE, cause, out_of_bounds)
        return Stop()

    def defined(self, x: Value, where: str) -> Value:
        """It is undefined behaviour for any part of the value to be undef or poison."""
        if isinstance(x, list):
            return [self.defined(each, where) for each in x]
        if isinstance(x, Pointer):
            if x.poison:
                self.fault(TRUE, f"poison reaches {where}: {x.poison}")
            return x._replace(poison="")
        varies = compare("ne", x.word, chosen_again(x).word) if x.undefs else FALSE
        self.fault(any_of(x.poison, varies), f"undef or poison reaches {where}")
        return Scalar(x.word)

    def allocate(self, name: str, size: int, alignment: int, storage: Storage) -> Pointer:
        if size > _MAX_BYTES:
            raise Outside(f"an allocation of {size} bytes")
        serial = next(self.serials)
        label = name if name not in self.regions else f"{name} ({serial})"
        self.regions[label] = Region([None] * size, alignment, storage=storage, serial=serial)
        return Pointer(label)

    def pointer(self, x: Value, what: str) -> Pointer:
        """An operand that must point into an allocation."""
        if isinstance(x, Pointer) and x.region != NULL.region:
            return x
        if isinstance(x, Scalar) and not x.is_indeterminate:
            raise Outside("an integer used as a pointer")
        raise self.stop(f"{what} goes through no valid pointer")

    def is_aligned(self, at: Pointer, alignment: int) -> bool:
        """Wherever its allocation may be placed."""
        return at.offset % alignment == 0 and (
            at.region == NULL.region or self.regions[at.region].alignment >= alignment
        )

    def require_inside(self, at: Pointer, size: int, what: str) -> Region:
        """The bytes must belong to an allocation that still exists."""
        region = self.regions[at.region]
        if not 0 <= at.offset <= len(region.cells) - size:
            span = f"bytes {at.offset} to {at.offset + size - 1} of {at.region}, which has {len(region.cells)}"
            raise self.stop(f"out of bounds: {what} touches {span}", out_of_bounds=at)
        if at.poison:
            raise self.stop(f"{what} goes through poison: {at.poison}")
        if region.life is Life.RELEASED:
            raise self.stop(f"{what} touches {at.region}, which has been released")
        return region

    def record(self, access: Access, alignment: int = 1) -> Region:
        at, what = access.at, access.what
        region = self.require_inside(at, access.size, what)
        if not self.is_aligned(at, alignment):
            self.fault(TRUE, f"misaligned: {what} is at byte {at.offset} of {at.region}, aligned to {region.alignment}")
        if access.writes and region.storage is Storage.CONSTANT:
            self.fault(TRUE, f"{what} writes to the constant {at.region}")
        if access.writes and region.life is Life.DEAD:
            self.fault(TRUE, f"{what} writes to {at.region} outside its lifetime")
        for argument in at.based_on:
            if argument in self.expired and (access.writes or not self.expired[argument]):
                self.fault(TRUE, f"{what} uses a pointer that a call promised not to capture")
        self.log.append(access)
        return region

    def load(self, access: Access, alignment: int = 1) -> list[Cell]:
        self.record(access, alignment)
        return self.visible(access.at, access.size)

    def visible(self, at: Pointer, size: int) -> list[Cell]:
        """What a load of these bytes gives."""
        region = self.regions[at.region]
        if region.life is Life.DEAD:
            return [POISON_BYTE] * size
        cells = region.cells[at.offset : at.offset + size]
        for blindfold in self.blindfolds:
            is_private = region.serial > blindfold.call or region.storage is Storage.CONSTANT
            if not blindfold.covers(at) or (is_private and blindfold.only is None):
                continue
            for byte in set(range(at.offset, at.offset + size)) - self.stored_under(blindfold, at.region):
                if blindfold.only is None or any(byte in each for each in blindfold.only):
                    cells[byte - at.offset] = POISON_BYTE
        return cells

    def stored_under(self, blindfold: Blindfold, region: str) -> set[int]:
        stores = (each for each in self.log[blindfold.start :] if each.writes and each.at.region == region)
        return {byte for each in stores if blindfold.covers(each.at) for byte in each.bytes}

    def store(self, access: Access, cells: Sequence[Cell], alignment: int = 1) -> None:
        region = self.record(access, alignment)
        region.cells[access.bytes.start : access.bytes.stop] = cells
        region.written.update(access.bytes)
