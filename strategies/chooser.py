"""Small choices, from which every strategy here is built.

Drawing is a large part of a case's cost, and each `@st.composite` layer adds to it. So generators are plain functions
of a `Chooser`, and only the public entry points are strategies. Every choice is a small integer, which has the same
distribution under `@given` as in a campaign.
"""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from hypothesis import strategies as st

T = TypeVar("T")
U = TypeVar("U")


@functools.lru_cache(maxsize=1024)
def _below(span: int) -> st.SearchStrategy[int]:
    return st.integers(0, span - 1)


class Chooser:
    """Even a forced value is drawn: to Hypothesis fewer choices are simpler, whatever they build."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self._below = below  # Each method calls it directly, so that it can tell who is asking.

    def integer(self, low: int, high: int) -> int:
        """Shrinks towards `low`."""
        if high > low:
            return low + self._below(high - low + 1)
        self._below(2)
        return low

    def pick(self, options: Sequence[T]) -> T:
        """Shrinks towards the first. Repeat an option to give it more weight."""
        if len(options) > 1:
            return options[self._below(len(options))]
        self._below(2)
        return options[0]

    def steered(self, kind: str, options: Sequence[T], name: Callable[[T], str] = str) -> T:
        """As `pick`. A guided search learns which options of this kind still yield, by name, and draws those more."""
        return self.pick(options)

    def part(self, label: str) -> AbstractContextManager[object]:
        """The choices made inside are one operand, node or statement, which a search may change or move as a whole."""
        return nullcontext()

    def one_in(self, odds: int) -> bool:
        """Shrinks towards False."""
        return self._below(max(odds, 2)) == odds - 1 or odds == 1

    def shuffled(self, items: Sequence[T]) -> list[T]:
        """Shrinks towards the given order."""
        pool = list(items)
        return [pool.pop(self.integer(0, len(pool) - 1)) for _ in items]


def function_name(function: Callable[..., object]) -> str:
    """For `Chooser.steered`."""
    return function.__name__


SHORTCUT: ContextVar[Chooser | None] = ContextVar("shortcut", default=None)
"""Set by a campaign, whose Hypothesis back end would give the same values at ten times the cost."""


@st.composite
def _chosen(draw: st.DrawFn, generate: Callable[[Chooser], T]) -> T:
    return generate(SHORTCUT.get() or Chooser(lambda span: draw(_below(span))))


GENERATORS: WeakKeyDictionary[st.SearchStrategy[Any], Callable[[Chooser], Any]] = WeakKeyDictionary()
"""The function behind each strategy that `chosen` made."""


def chosen(generate: Callable[[Chooser], T]) -> st.SearchStrategy[T]:
    """The strategy of whatever `generate` builds."""
    GENERATORS[strategy := _chosen(generate)] = generate
    return strategy


def followed(first: st.SearchStrategy[T], then: Callable[[T, Chooser], U]) -> st.SearchStrategy[U]:
    """Like `map`, with further choices and no further layer. `first` must come from `chosen`."""
    generate = GENERATORS[first]
    return chosen(lambda choose: then(generate(choose), choose))
