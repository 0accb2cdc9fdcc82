"""Small choices, from which every strategy here is built.

Drawing is a large part of a case's cost, and each `@st.composite` layer adds to it. So generators are plain functions
of a `Chooser`, and only the public entry points are strategies. Every choice is a small integer, which has the same
distribution under `@given` as under `fuzz_one_input`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")


@functools.lru_cache(maxsize=1024)
def _up_to(high: int) -> st.SearchStrategy[int]:
    return st.integers(0, high)


class Chooser:
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def integer(self, low: int, high: int) -> int:
        """Shrinks towards `low`."""
        # Even a forced value is drawn: to Hypothesis fewer choices are simpler, whatever they build.
        return min(low + self._draw(_up_to(max(high - low, 1))), max(low, high))

    def pick(self, options: Sequence[T]) -> T:
        """Shrinks towards the first. Repeat an option to give it more weight."""
        return options[self.integer(0, len(options) - 1)]

    def one_in(self, odds: int) -> bool:
        """Shrinks towards False."""
        return self.integer(1, odds) == odds

    def shuffled(self, items: Sequence[T]) -> list[T]:
        """Shrinks towards the given order."""
        pool = list(items)
        return [pool.pop(self.integer(0, len(pool) - 1)) for _ in items]


@st.composite
def chosen(draw: st.DrawFn, generate: Callable[[Chooser], T]) -> T:
    """The strategy of whatever `generate` builds."""
    return generate(Chooser(draw))
