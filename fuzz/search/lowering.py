"""Shrinking a case by lowering the choices that drew it. It needs far fewer runs than Hypothesis's shrinker."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from hypothesis.strategies import SearchStrategy

from .choices import Choice, Edited, Replay
from .draws import Drawer

C = TypeVar("C")


def lower(strategy: SearchStrategy[C], values: Sequence[int], fails: Callable[[C], bool]) -> None:
    """Show `fails` ever simpler cases, starting from the one that these choices draw."""
    drawer = Drawer(strategy)
    original = Replay(values)
    if drawer.draw(original) is None:
        return
    choices = original.choices

    def is_kept(start: int, lowered: Sequence[int]) -> bool:
        nonlocal choices
        edited = list(choices)
        for position, value in zip(range(start, len(edited)), lowered, strict=False):
            edited[position] = edited[position][0], value
        if edited == choices:
            return False
        source = Edited(edited)
        case = drawer.draw(source)
        if case is None or _total(source.choices) >= _total(choices) or not fails(case):
            return False
        choices = source.choices
        return True

    for length in _lengths(len(choices)):
        for start in range(0, len(choices), length):
            is_kept(start, [0] * length)
    for position in range(len(choices)):
        while position < len(choices) and is_kept(position, [choices[position][1] // 2]):
            pass


def _lengths(count: int) -> Iterator[int]:
    """Long stretches first, since most choices do not matter. Single choices twice, since one may free another."""
    while count > 4:
        count //= 3
        yield count
    yield from (1, 1)


def _total(choices: Sequence[Choice]) -> int:
    return sum(value for _, value in choices)
