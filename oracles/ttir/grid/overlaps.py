"""Which programs touch the same bytes."""

from collections.abc import Sequence

import numpy as np

from ..intervals import Array
from .footprints import Runs


def concatenated(runs: Sequence[Runs]) -> Runs:
    return Runs(*map(np.concatenate, zip(*runs, strict=True)))


class Sorted:
    """Runs in the order of their starts."""

    def __init__(self, runs: Runs) -> None:
        self.order = np.argsort(runs.starts, kind="stable")
        self.starts, self.ends, self.owners = (each[self.order] for each in runs)
        self._reach = np.maximum.accumulate(self.ends)

    def new_bytes(self) -> Array:
        """For each run, how many of its bytes no earlier one has."""
        return self._reach - np.maximum(self.starts, np.append(0, self._reach[:-1]))

    def meeting_each_other(self) -> tuple[Array, Array]:
        """As `meeting`, of its own runs. Most stores are disjoint, which is quickly seen."""
        if np.all(self.starts[1:] >= self._reach[:-1]):
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        mine, theirs = self.meeting(Runs(self.starts, self.ends, self.owners))
        return self.order[mine], theirs

    def meeting(self, runs: Runs) -> tuple[Array, Array]:
        """Each of `runs` that may share a byte with another program's run, and one such, as indices of those given.

        None is missed. One is named wrongly only where runs of different programs overlap among the sorted ones.
        """
        count = len(self.starts)
        first = np.searchsorted(self._reach, runs.starts, side="right")
        changes = np.append(np.flatnonzero(self.owners[1:] != self.owners[:-1]) + 1, count)
        own = np.flatnonzero((first < count) & (self.owners[np.minimum(first, count - 1)] == runs.owners))
        first[own] = changes[np.searchsorted(changes, first[own], side="right")]
        found = np.flatnonzero((first < count) & (self.starts[np.minimum(first, count - 1)] < runs.ends))
        return found, self.order[first[found]]


def bytes_by_owner(runs: Runs, owners: int) -> Array:
    """How many different bytes each owner touches. They are numbered from 0."""
    shifts = runs.owners * int(runs.ends.max())  # Each owner gets a range of its own.
    ordered = Sorted(Runs(runs.starts + shifts, runs.ends + shifts, runs.owners))
    return np.bincount(ordered.owners, ordered.new_bytes(), owners)


def touching(edges: Array, starts: Array, ends: Array) -> Array:
    """Whether each range shares a byte with the spans that have these edges."""
    before = np.searchsorted(edges, starts, side="right")
    return (before & 1 == 1) | (np.searchsorted(edges, ends, side="left") > before)


def spans_of(starts: Array, ends: Array, most: int) -> list[tuple[int, int]]:
    """The union of these ranges. If it has more than `most` spans, the narrowest gaps between them are closed."""
    order = np.argsort(starts, kind="stable")
    starts = starts[order]
    reach = np.maximum.accumulate(ends[order])
    widths = starts[1:] - reach[:-1]
    gaps = np.flatnonzero(widths > 0)
    if len(gaps) >= most:
        gaps = np.sort(gaps[np.argsort(-widths[gaps], kind="stable")[: most - 1]])
    return list(zip(starts[np.append(0, gaps + 1)].tolist(), reach[np.append(gaps, -1)].tolist(), strict=True))
