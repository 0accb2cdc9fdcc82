"""The values of many programs at once, kept unexpanded.

Every array has the programs on its first axis, and then the axes of the tile. An axis along which nothing varies has
length 1. An integer is a sum of such arrays and a flag is a conjunction of them, so `base + rows[:, None] + columns`
costs its three parts, not their product. What cannot be done part by part is done on the expanded arrays.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from ..intervals import Array

Move = Callable[[Array], Array]


class Host(Protocol):
    """The batch that values belong to. Only its `active` programs need right values."""

    active: Array

    def charge(self, work: int) -> None: ...

    def afford(self, *shapes: tuple[int, ...]) -> None:
        """Called before arrays of these shapes are broadcast into one."""

    def isolate(self, programs: Array, *shapes: tuple[int, ...]) -> None:
        """Likewise, where only these programs need the expansion."""

    def overflowed(self, programs: Array) -> None:
        """In these programs, the running operation overflowed."""


def expanded_size(shapes: Sequence[tuple[int, ...]]) -> int:
    return math.prod(map(max, zip(*shapes, strict=True)))


def lane_axes(array: Array) -> tuple[int, ...]:
    return tuple(range(1, array.ndim))


def is_per_program(array: Array) -> bool:
    """Whether all the lanes of a program are alike."""
    return array.size == len(array)


def lifted(per_program: Array, ndim: int) -> Array:
    return per_program.reshape(-1, *[1] * (ndim - 1))


def in_any_lane(flags: Array) -> Array:
    return np.asarray(flags.any(lane_axes(flags))) if flags.ndim > 1 else flags


def joined(host: Host, join: Callable[[Array, Array], Array], arrays: Sequence[Array]) -> Array:
    if len(arrays) > 1:
        host.afford(*(each.shape for each in arrays))
    return functools.reduce(join, sorted(arrays, key=np.size))


class Flags:
    """The conjunction of `factors`, of which no two vary along the same set of a tile's axes."""

    def __init__(self, host: Host, factors: Iterable[Array]) -> None:
        by_shape: dict[tuple[int, ...], Array] = {}
        for factor in factors:
            twin = by_shape.get(factor.shape[1:])
            by_shape[factor.shape[1:]] = factor if twin is None else twin & factor
        self.host = host
        self.factors = list(by_shape.values())
        self.ndim = self.factors[0].ndim

    @classmethod
    def uniform(cls, host: Host, value: bool, ndim: int) -> "Flags":
        return cls(host, [np.full((1,) * ndim, value)])

    @classmethod
    def of(cls, host: Host, array: Array) -> "Flags":
        count = int(np.count_nonzero(array))
        return cls.uniform(host, count > 0, array.ndim) if count in (0, array.size) else cls(host, [array])

    def is_always(self, value: bool) -> bool:
        """Whether that is plain without a look at the lanes."""
        settled = (each.size == 1 and each.item() == value for each in self.factors)
        return all(settled) if value else any(settled)

    def dense(self) -> Array:
        return joined(self.host, operator.and_, self.factors)

    def programs(self) -> Array:
        """The active programs in which some lane is true."""
        if self.is_always(False):
            return np.zeros_like(self.host.active)
        return in_any_lane(self.dense()) & self.host.active

    def moved(self, move: Move) -> "Flags":
        return Flags(self.host, map(move, self.factors))

    def __and__(self, other: "Flags") -> "Flags":
        if self.is_always(True) or other.is_always(False):
            return other
        if other.is_always(True) or self.is_always(False):
            return self
        return Flags(self.host, [*self.factors, *other.factors])

    def __or__(self, other: "Flags") -> "Flags":
        if self.is_always(False) or other.is_always(True):
            return other
        if other.is_always(False) or self.is_always(True):
            return self
        return Flags.of(self.host, joined(self.host, operator.or_, [self.dense(), other.dense()]))

    def __xor__(self, other: "Flags") -> "Flags":
        return Flags.of(self.host, joined(self.host, operator.xor, [self.dense(), other.dense()]))

    def __invert__(self) -> "Flags":
        return Flags.of(self.host, ~self.dense())
