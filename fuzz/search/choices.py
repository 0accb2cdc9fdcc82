"""A case as the whole choices that drew it, and the ways of making those choices: afresh, again, or with changes.

Each choice is an integer below a span. Its site is the place in the strategy that asked for it.
"""

import sys
import zlib
from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeAlias

MOST_CHOICES = 3000
_MOST_RIVALS = 8
UNTRIED = 5.0  # The promise of a value that no case has had. That of an average one is 1.

Choices: TypeAlias = list[tuple[int, int]]  # site and value. Sites mean something only within one process.
Promise: TypeAlias = dict[tuple[int, int], float]


class Seed(NamedTuple):
    """The choices in a form that outlasts the process. `shape` shows whether a strategy still reads them alike."""

    values: tuple[int, ...]
    shape: int


class Unfit(BaseException):
    """The tape cannot serve the strategy. It passes through a strategy's own handlers."""


class Tape:
    """Uniform choices."""

    origin = "fresh"

    def __init__(self, source: Random) -> None:
        self._source, self._random = source, source.random
        self.choices: Choices = []
        self._spans: list[int] = []

    def below(self, span: int, site: int = 0) -> int:
        """By default the site is the caller's caller."""
        if not site:
            frame = sys._getframe(2)  # pyright: ignore[reportPrivateUsage]
            site = id(frame.f_code) + frame.f_lasti
        if len(self._spans) >= MOST_CHOICES:
            raise Unfit
        value = self._choose(span, site)
        self.choices.append((site, value))
        self._spans.append(span)
        return value

    def _choose(self, span: int, site: int) -> int:
        return int(self._random() * span) if span < 1 << 32 else self._source.randrange(span)

    @property
    def seed(self) -> Seed:
        return Seed(tuple(value for _, value in self.choices), zlib.crc32(repr(self._spans).encode()))


class Swarm(Tape):
    """Some sites keep to a few values for the whole case, so that a feature is either absent or there many times."""

    def __init__(self, source: Random) -> None:
        super().__init__(source)
        self._favourites: dict[tuple[int, int], list[int]] = {}

    def _choose(self, span: int, site: int) -> int:
        if (favourites := self._favourites.get((site, span))) is None:
            count = min(1 + int(self._random() * span / 3), 6) if self._random() < 0.5 else 0
            favourites = self._favourites[site, span] = [Tape._choose(self, span, site) for _ in range(count)]
        if favourites and self._random() < 0.85:  # Not always: a strategy may loop until it gets another value.
            return favourites[int(self._random() * len(favourites))]
        return Tape._choose(self, span, site)


def fresh(source: Random) -> Tape:
    return Swarm(source) if source.random() < 0.5 else Tape(source)


class Leaning(Tape):
    """Each choice is the most promising of a few uniform ones, so that no value is ever ruled out."""

    def __init__(self, source: Random, promise: Promise) -> None:
        super().__init__(source)
        self._promise = promise

    def _choose(self, span: int, site: int) -> int:
        best, most = 0, -1.0
        for _ in range(1 + int(self._random() * min(span, _MOST_RIVALS))):
            value = Tape._choose(self, span, site)
            if (promise := self._promise.get((site, value), UNTRIED)) > most:
                best, most = value, promise
        return best


class Simplest(Tape):
    def __init__(self) -> None:
        super().__init__(_NO_CHANCE)

    def _choose(self, span: int, site: int) -> int:
        return 0


class Replay(Tape):
    def __init__(self, values: Sequence[int]) -> None:
        super().__init__(_NO_CHANCE)
        self._values = iter(values)

    def _choose(self, span: int, site: int) -> int:
        if not 0 <= (value := next(self._values, -1)) < span:
            raise Unfit
        return value


_NO_CHANCE = Random(0)
_OTHER = -1  # In place of a value v, `_OTHER - v` asks for any value but v.


class Mutant(Leaning):
    """A parent's choices with some changed. Each site reads its own in turn, so a change does not shift the others."""

    def __init__(self, source: Random, promise: Promise, choices: Choices, origin: str) -> None:
        super().__init__(source, promise)
        self.origin = origin
        self._queues: defaultdict[int, list[int]] = defaultdict(list)
        for site, value in reversed(choices):
            self._queues[site].append(value)

    def _choose(self, span: int, site: int) -> int:
        if not (queue := self._queues.get(site)):
            return super()._choose(span, site)
        if (value := queue.pop()) >= 0:
            return value % span
        return (_OTHER - value + 1 + Tape._choose(self, max(span - 1, 1), site)) % span


def far(source: Random, parent: Choices, other: Choices) -> Choices:
    """Keeps about half of the parent. While much is unreached, a near copy seldom pays."""
    style = source.random()
    if style < 0.15:  # The first choices say which operator it is, so a short prefix gives that one more time.
        return parent[: 1 + int(len(parent) * source.random() ** 2)]
    if style < 0.4:
        return parent[: source.randint(0, len(parent))] + other[source.randint(0, len(other)) :]
    kept = {site for site in dict(parent) if source.random() < 0.5}
    return [each for each in parent if each[0] in kept] + [each for each in other if each[0] not in kept]


def near(source: Random, parent: Choices) -> Choices:
    """Changes a few choices, and perhaps drops or repeats a stretch."""
    choices, style, start = list(parent), source.random(), source.randrange(len(parent))
    stop = start + 1 + int(source.expovariate(1 / 6))
    if style < 0.1:
        del choices[start:stop]
    elif style < 0.25:
        choices[start:start] = choices[start:stop]
    # By site and not by position, since most choices only fill in sizes and data.
    places: defaultdict[int, list[int]] = defaultdict(list)
    for at, (site, _) in enumerate(choices):
        places[site].append(at)
    for site in source.sample(list(places), min(len(places), 1 << source.randrange(4))):
        at = source.choice(places[site])
        choices[at] = site, _OTHER - choices[at][1]
    return choices
