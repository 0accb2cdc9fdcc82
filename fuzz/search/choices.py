"""A case as the whole choices that drew it, and the sources of those choices: afresh, again, or with changes.

Each choice is an integer below a span. Its site is the place in the strategy that asked for it.
"""

import enum
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple, TypeAlias

MOST_CHOICES = 3000
UNTRIED = 5.0  # The promise of a value that no case has had. That of an average one is 1.

_MOST_RIVALS = 8
_MOST_FAVOURITES = 6
_LOYALTY = 0.85  # to a favourite. It is not 1, since a strategy may loop until it gets another value.
_NO_CHANCE = Random(0)  # for the sources that never use it
_OTHER = -1  # In a mutant's choices, `_OTHER - v` asks for any value but v.

Choice: TypeAlias = tuple[int, int]  # site and value. Sites mean something only within one process.
Promises: TypeAlias = dict[Choice, float]
Sampler: TypeAlias = Callable[[int], int]  # a random value below the span that it is given


class Seed(NamedTuple):
    """The choices in a form that outlasts the process. `shape` shows whether a strategy still reads them alike."""

    values: tuple[int, ...]
    shape: int


class Origin(enum.Enum):
    FRESH = enum.auto()
    FAR_MUTANT = enum.auto()
    NEAR_MUTANT = enum.auto()


class Unfit(BaseException):
    """The source cannot serve the strategy. It passes through a strategy's own handlers."""


class ChoiceSource:
    """Makes each choice at random, and records it."""

    origin = Origin.FRESH

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.choices: list[Choice] = []
        self._spans: list[int] = []

    def below(self, span: int, site: int = 0, sample: Sampler | None = None) -> int:
        """By default the site is the caller's caller, and a value that is made afresh is uniform."""
        if not site:
            frame = sys._getframe(2)  # pyright: ignore[reportPrivateUsage]
            site = id(frame.f_code) + frame.f_lasti
        if len(self._spans) >= MOST_CHOICES:
            raise Unfit
        value = self._choose(span, site, sample or self.uniform)
        self.choices.append((site, value))
        self._spans.append(span)
        return value

    def uniform(self, span: int) -> int:
        return int(self.rng.random() * span) if span < 1 << 32 else self.rng.randrange(span)

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        return sample(span)

    @property
    def seed(self) -> Seed:
        return Seed(tuple(value for _, value in self.choices), zlib.crc32(repr(self._spans).encode()))


class Swarm(ChoiceSource):
    """Some sites keep to a few values for the whole case, so that a feature is either absent or there many times."""

    def __init__(self, rng: Random) -> None:
        super().__init__(rng)
        self._favourites: dict[tuple[int, int], list[int]] = {}  # by site and span

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        random = self.rng.random
        favourites = self._favourites.get((site, span))
        if favourites is None:
            count = min(1 + int(random() * span / 3), _MOST_FAVOURITES) if random() < 0.5 else 0
            favourites = [sample(span) for _ in range(count)]
            self._favourites[site, span] = favourites
        if favourites and random() < _LOYALTY:
            return favourites[int(random() * len(favourites))]
        return sample(span)


def fresh(rng: Random) -> ChoiceSource:
    return Swarm(rng) if rng.random() < 0.5 else ChoiceSource(rng)


class Leaning(ChoiceSource):
    """Each choice is the most promising of a few random ones, so that no value is ever ruled out."""

    def __init__(self, rng: Random, promises: Promises) -> None:
        super().__init__(rng)
        self._promises = promises

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        best = 0
        best_promise = -1.0
        for _ in range(1 + int(self.rng.random() * min(span, _MOST_RIVALS))):
            value = sample(span)
            promise = self._promises.get((site, value), UNTRIED)
            if promise > best_promise:
                best, best_promise = value, promise
        return best


class Simplest(ChoiceSource):
    def __init__(self) -> None:
        super().__init__(_NO_CHANCE)

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        return 0


class Replay(ChoiceSource):
    def __init__(self, values: Sequence[int]) -> None:
        super().__init__(_NO_CHANCE)
        self._values = iter(values)

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        value = next(self._values, None)
        if value is None or not 0 <= value < span:
            raise Unfit
        return value


def _stacks_by_site(choices: Sequence[Choice]) -> dict[int, list[int]]:
    """Each site pops its own in turn, so a change does not shift the others."""
    stacks = defaultdict(list)
    for site, value in reversed(choices):
        stacks[site].append(value)
    return stacks


class Edited(ChoiceSource):
    """Recorded choices with some changed. Where they run out, it takes the simplest."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        super().__init__(_NO_CHANCE)
        self._stacks = _stacks_by_site(choices)

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        stack = self._stacks.get(site)
        return min(stack.pop(), span - 1) if stack else 0


class Mutant(Leaning):
    """A parent's choices with some changed."""

    def __init__(self, rng: Random, promises: Promises, choices: list[Choice], origin: Origin) -> None:
        super().__init__(rng, promises)
        self.origin = origin
        self._stacks = _stacks_by_site(choices)

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        stack = self._stacks.get(site)
        if not stack:
            return super()._choose(span, site, sample)
        value = stack.pop()
        if value >= 0:
            return value % span
        unwanted = _OTHER - value
        return (unwanted + 1 + self.uniform(max(span - 1, 1))) % span


def far(rng: Random, parent: list[Choice], other: list[Choice]) -> list[Choice]:
    """Keeps about half of the parent. While much is unreached, a near copy seldom pays."""
    style = rng.random()
    if style < 0.15:  # The first choices say which operator it is, so a short prefix gives that one more time.
        return parent[: 1 + int(len(parent) * rng.random() ** 2)]
    if style < 0.4:
        return parent[: rng.randint(0, len(parent))] + other[rng.randint(0, len(other)) :]
    kept = {site for site in dict(parent) if rng.random() < 0.5}
    from_parent = [(site, value) for site, value in parent if site in kept]
    from_other = [(site, value) for site, value in other if site not in kept]
    return from_parent + from_other


def near(rng: Random, parent: list[Choice]) -> list[Choice]:
    """Changes a few choices, and perhaps drops or repeats a stretch."""
    choices = list(parent)
    style = rng.random()
    start = rng.randrange(len(parent))
    stop = start + 1 + int(rng.expovariate(1 / 6))
    if style < 0.1:
        del choices[start:stop]
    elif style < 0.25:
        choices[start:start] = choices[start:stop]
    # By site and not by position, since most choices only fill in sizes and data.
    positions: defaultdict[int, list[int]] = defaultdict(list)
    for position, (site, _) in enumerate(choices):
        positions[site].append(position)
    for site in rng.sample(list(positions), min(len(positions), 1 << rng.randrange(4))):
        position = rng.choice(positions[site])
        _, value = choices[position]
        choices[position] = site, _OTHER - value
    return choices
