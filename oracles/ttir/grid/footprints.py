"""The addresses that one access touches, for many programs at once and without expanding them."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..intervals import Array
from ..memory import REGION_BITS, address_of
from .lanes import Flags, expanded_size, in_any_lane, joined, lane_axes, lifted
from .sums import Integers, Term

_FAR = 1 << 62
_RUN = 12  # units of work


class Runs(NamedTuple):
    """Ranges of a buffer's bytes, each with the program that touches it."""

    starts: Array
    ends: Array
    owners: Array


class _Part(NamedTuple):
    """What varies along some axes of the tile. No other part varies along any of them."""

    offsets: Term
    mask: Array | None

    def ends(self) -> tuple[Array, Array]:
        if self.mask is None:
            return self.offsets.ends
        offsets, mask = np.broadcast_arrays(self.offsets.wide, self.mask)
        axes = lane_axes(mask)
        return np.where(mask, offsets, _FAR).min(axes), np.where(mask, offsets, -_FAR).max(axes)

    def is_one_run(self, size: int, programs: Array) -> bool:
        """Whether, in each of these programs, its lanes are the consecutive elements between its ends."""
        offsets = self.offsets.wide
        if self.mask is not None and expanded_size([offsets[:1].shape, self.mask[:1].shape]) != offsets[0].size:
            return False
        steps = np.diff(offsets.reshape(len(offsets), -1))
        distinct = (steps >= size).all(1) | (steps <= -size).all(1)
        lanes = offsets[0].size
        if self.mask is not None:
            lanes = self.mask.sum(lane_axes(self.mask)) * (lanes // self.mask[0].size)
        low, high = self.ends()
        return bool(np.all(distinct & (high - low == (lanes - 1) * size) | ~programs))


def _varying_axes(array: Array) -> frozenset[int]:
    return frozenset(axis for axis in lane_axes(array) if array.shape[axis] > 1)


def _parts_of(pointer: Integers, mask: Flags) -> list[_Part]:
    factors = [] if mask.is_always(True) else mask.factors
    groups: list[frozenset[int]] = []
    for axes in map(_varying_axes, [*(term.array for term in pointer.terms), *factors]):
        linked = [group for group in groups if group & axes or group == axes]
        groups = [group for group in groups if group not in linked] + [axes.union(*linked)]

    def belongs(array: Array, group: frozenset[int]) -> bool:
        axes = _varying_axes(array)
        return axes == group or bool(axes & group)

    parts = []
    for group in groups:
        terms = [term for term in pointer.terms if belongs(term.array, group)] or pointer.like(0).terms
        flags = [factor for factor in factors if belongs(factor, group)]
        if len(terms) + len(flags) > 1:
            pointer.host.afford(*(term.array.shape for term in terms), *(factor.shape for factor in flags))
        parts.append(
            _Part(functools.reduce(Term.plus, terms), functools.reduce(operator.and_, flags) if flags else None)
        )
    return parts


class Footprint:
    """The lanes of `pointer` that `mask` leaves, in some `programs`. Each touches `size` bytes."""

    def __init__(self, pointer: Integers, mask: Flags, size: int, programs: Array) -> None:
        self.pointer = pointer
        self.mask = mask
        self.size = size
        self._parts = _parts_of(pointer, mask)
        self._ends = [part.ends() for part in self._parts]
        masks = [in_any_lane(part.mask) for part in self._parts if part.mask is not None]
        self.programs = functools.reduce(operator.and_, masks, programs)  # that have a lane
        self.low = sum((low for low, _ in self._ends), np.zeros(len(programs), np.int64))
        self.high = sum((high for _, high in self._ends), np.full(len(programs), size))  # just past the last byte

    def hull(self) -> tuple[int, int]:
        if self.programs.all():
            return int(self.low.min()), int(self.high.max())
        return int(self.low[self.programs].min()), int(self.high[self.programs].max())

    def full(self) -> Array:
        """The programs whose mask leaves every lane."""
        masks = (~in_any_lane(~part.mask) for part in self._parts if part.mask is not None)
        return functools.reduce(operator.and_, masks, self.programs)

    def lane_counts(self, lanes: int) -> Array:
        """For each program, how many of the tile's `lanes` its mask leaves."""
        counts = self.programs * lanes
        for part in self._parts:
            if part.mask is not None:
                counts = counts // part.mask[0].size * part.mask.sum(lane_axes(part.mask))
        return counts

    def misaligned(self) -> Array | None:
        if not any(term.bits_set & self.size - 1 for term in self.pointer.terms):
            return None
        return ((self.pointer & self.size - 1 != 0) & self.mask).programs() & self.programs

    def runs(self, base: int, most: int) -> Runs | None:
        """Offsets from `base`, and owners as places in the batch. None if it may take more than `most` runs."""
        programs = np.flatnonzero(self.programs)
        by_length = sorted(range(len(self._parts)), key=lambda at: -self._parts[at].offsets.array[0].size)
        along = next(at for at in (*by_length, None) if at is None or self._is_one_run(at))
        low, high = (np.zeros(1, np.int64),) * 2 if along is None else self._ends[along]
        others = [part for at, part in enumerate(self._parts) if at != along]
        ndim = self.pointer.ndim
        offsets = [lifted(low - base, ndim), *(part.offsets.wide for part in others)]
        masks = [part.mask for part in others if part.mask is not None]
        shape = (len(programs), *np.broadcast_shapes(*(each.shape[1:] for each in (*offsets, *masks))))
        if math.prod(shape) > most:
            return None
        self.pointer.host.charge(_RUN * math.prod(shape))

        def chosen(array: Array) -> Array:
            return array if len(array) in (1, len(programs)) else array[programs]

        starts = np.broadcast_to(functools.reduce(operator.add, sorted(map(chosen, offsets), key=np.size)), shape)
        columns = (starts, starts + lifted(chosen(high - low + self.size), ndim), lifted(programs, ndim))
        if not masks:
            return _coalesced(Runs(*(np.broadcast_to(each, shape).ravel() for each in columns)))
        kept = np.broadcast_to(functools.reduce(operator.and_, map(chosen, masks)), shape)
        return _coalesced(Runs(*(np.broadcast_to(each, shape)[kept] for each in columns)))

    def _is_one_run(self, at: int) -> bool:
        part = self._parts[at]
        return part.offsets.array[0].size > 1 and part.is_one_run(self.size, self.programs)

    def elements(self, base: int) -> Array:
        """The index of each lane in the buffer at `base`. That of a lane that is left out may be anything."""
        shift = self.size.bit_length() - 1
        arrays = [term.wide for term in (self.pointer - base).terms]
        if any(term.bits_set & self.size - 1 for term in self.pointer.terms):
            return joined(self.pointer.host, operator.add, arrays) >> shift
        return joined(self.pointer.host, operator.add, [each >> shift for each in arrays])

    def lanes(self) -> Flags:
        """The mask, with the programs that take no part left out too."""
        return self.mask & Flags.of(self.mask.host, lifted(self.programs, self.mask.ndim))


def _coalesced(runs: Runs) -> Runs:
    """A run that goes on where the one before it in its program ends is joined to that."""
    starts, ends, owners = runs
    breaks = np.flatnonzero((starts[1:] != ends[:-1]) | (owners[1:] != owners[:-1]))
    firsts = np.append(0, breaks + 1)
    return Runs(starts[firsts], ends[np.append(breaks, -1)], owners[firsts])


def _region(addresses: Array) -> Array:
    """The number of the buffer that each is nearest to."""
    return (addresses + (1 << REGION_BITS - 1) >> REGION_BITS) - 1


def by_buffer(whole: Footprint, sizes: Sequence[int]) -> tuple[list[tuple[int, Footprint]], Array | None]:
    """The lanes inside each buffer, by its number; and the programs that have a lane outside them all, if any."""
    if not whole.programs.any():
        return [], None
    low, high = whole.hull()
    number = (low >> REGION_BITS) - 1
    if 0 <= number < len(sizes) and high <= address_of(number) + sizes[number]:
        return [(number, whole)], None

    inside = []
    straddling = []
    settled = np.zeros_like(whole.programs)
    for number in range(max(0, int(_region(np.array(low)))), min(len(sizes), int(_region(np.array(high - 1))) + 1)):
        start = address_of(number)
        end = start + sizes[number]
        within = whole.programs & (whole.low >= start) & (whole.high <= end)
        partly = whole.programs & ~within & (whole.low < end) & (whole.high > start)
        settled |= within
        if within.any():
            inside.append((number, Footprint(whole.pointer, whole.mask, whole.size, within)))
        if partly.any():
            straddling.append((number, start, end, partly))

    strays = whole.programs & ~settled
    if straddling:
        host = whole.mask.host
        undecided = functools.reduce(operator.or_, (partly for *_, partly in straddling))
        host.isolate(undecided, *whole.pointer.shapes)
        addresses = whole.pointer.exact()
        outside = whole.mask
        for number, start, end, partly in straddling:
            holds = Flags.of(host, (addresses >= start) & (addresses <= end - whole.size))
            outside = outside & ~holds
            part = Footprint(Integers.of(host, addresses), whole.mask & holds, whole.size, partly)
            if part.programs.any():
                inside.append((number, part))
        strays &= ~undecided | outside.programs()
    return inside, strays if strays.any() else None
