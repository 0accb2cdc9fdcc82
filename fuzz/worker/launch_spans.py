"""Sets of a buffer's bytes, as arrays of sorted, disjoint ranges: a row for each, with its start and its end."""

from __future__ import annotations

from typing import Any

import numpy as np

Spans = np.ndarray


def spans_of(pairs: Any) -> Spans:
    return np.array(pairs, np.int64).reshape(-1, 2)


NOTHING = spans_of([])


def whole(size: int) -> Spans:
    return spans_of([(0, size)]) if size else NOTHING


def runs(marks: np.ndarray) -> Spans:
    """Where a boolean array is true."""
    return spans_of(np.flatnonzero(np.diff(marks, prepend=False, append=False)))


def holds(spans: Spans, positions: Any) -> np.ndarray:
    return np.searchsorted(spans.ravel(), positions, "right") % 2 == 1


def _where(edges: np.ndarray, inside: np.ndarray) -> Spans:
    """`inside` says it of the bytes from each edge to the next."""
    return spans_of(edges[np.diff(inside, prepend=False)])


def union(first: Spans, second: Spans) -> Spans:
    edges = np.union1d(first, second)
    return _where(edges, holds(first, edges) | holds(second, edges))


def without(spans: Spans, removed: Spans) -> Spans:
    edges = np.union1d(spans, removed)
    return _where(edges, holds(spans, edges) & ~holds(removed, edges))


def common(first: Spans, second: Spans) -> Spans:
    edges = np.union1d(first, second)
    return _where(edges, holds(first, edges) & holds(second, edges))
