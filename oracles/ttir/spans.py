"""Sets of a buffer's bytes, as sorted and disjoint ranges."""

from collections.abc import Sequence

import numpy as np

from .intervals import Array

Span = tuple[int, int]
"""A start and an end."""


def covering(starts: Array, ends: Array) -> list[Span]:
    """The union of these ranges, which may overlap and be in any order."""
    if not len(starts):
        return []
    order = np.argsort(starts, kind="stable")
    starts = starts[order]
    reach = np.maximum.accumulate(ends[order])
    gaps = np.flatnonzero(starts[1:] > reach[:-1])
    return list(zip(starts[np.append(0, gaps + 1)].tolist(), reach[np.append(gaps, -1)].tolist(), strict=True))


def union(*sets: Sequence[Span]) -> list[Span]:
    bounds = np.array([span for spans in sets for span in spans], np.int64).reshape(-1, 2)
    return covering(bounds[:, 0], bounds[:, 1])


def where(flags: Array, start: int = 0) -> list[Span]:
    """The runs of true flags, of which the first stands for byte `start`."""
    edges = start + np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def edges_of(spans: Sequence[Span]) -> Array:
    """The form that `contain` takes."""
    return np.array(spans, np.int64).ravel()


def contain(edges: Array, offsets: Array) -> Array:
    return np.searchsorted(edges, offsets, side="right") & 1 == 1
