"""Shrinking a case by lowering the choices that drew it. It needs far fewer runs than Hypothesis's shrinker."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from .choices import ChoiceSource, Edited, Part, Replay
from .draws import Drawer
from .mutation import every_part, is_repeated, places

C = TypeVar("C")


def lower(strategy: SearchStrategy[C], values: Sequence[int], fails: Callable[[C], bool]) -> None:
    """Show `fails` ever simpler cases, starting from the one that these choices draw."""
    drawer = Drawer(strategy)
    original = Replay(values)
    if drawer.draw(original) is not None:
        lowering = _Lowering(drawer, original, fails)
        lowering.drop_parts()
        lowering.zero_stretches()
        lowering.halve_choices()


class _Lowering(Generic[C]):
    def __init__(self, drawer: Drawer[C], best: ChoiceSource, fails: Callable[[C], bool]) -> None:
        self._drawer = drawer
        self._best = best
        self._fails = fails

    def drop_parts(self) -> None:
        """Only repeated ones, such as nodes, and outer ones first. The next takes its place, or else the simplest."""
        index = 0
        found = places(self._best.whole)
        while index < len(found):
            holder, position = found[index]
            part = holder.parts[position]
            if is_repeated(part, holder) and any(_values(part)) and self._is_kept_without(index):
                found = places(self._best.whole)
            else:
                index += 1

    def _is_kept_without(self, index: int) -> bool:
        edited = self._best.whole.copy()
        holder, position = places(edited)[index]
        del holder.parts[position]
        return self._is_kept(edited)

    def zero_stretches(self) -> None:
        for length in _lengths(len(self._best.values)):
            for start in range(0, len(self._best.values), length):
                self._is_kept_with(start, [0] * length)

    def halve_choices(self) -> None:
        for position in range(len(self._best.values)):
            while self._is_kept_halved(position):
                pass

    def _is_kept_halved(self, position: int) -> bool:
        values = _values(self._best.whole)
        return position < len(values) and self._is_kept_with(position, [values[position] // 2])

    def _is_kept_with(self, start: int, lowered: Sequence[int]) -> bool:
        values = _values(self._best.whole)
        stop = min(start + len(lowered), len(values))
        if not any(values[start:stop]):
            return False
        values[start:stop] = lowered[: stop - start]
        return self._is_kept(_with_values(self._best.whole, iter(values)))

    def _is_kept(self, edited: Part) -> bool:
        source = Edited(edited)
        case = self._drawer.draw(source)
        if case is None or sum(source.values) >= sum(self._best.values) or not self._fails(case):
            return False
        self._best = source
        return True


def _values(whole: Part) -> list[int]:
    return [value for part in every_part(whole) for _, value in part.choices]


def _with_values(part: Part, values: Iterator[int]) -> Part:
    """They come in the order of `_values`."""
    choices = [(site, next(values)) for site, _ in part.choices]
    return Part(part.label, choices, [_with_values(inner, values) for inner in part.parts])


def _lengths(count: int) -> Iterator[int]:
    """Long stretches first, since most choices do not matter. Single choices twice, since one may free another."""
    while count > 4:
        count //= 3
        yield count
    yield from (1, 1)
