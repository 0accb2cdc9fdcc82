"""A case as the whole choices that drew it, and the sources of those choices: afresh, again, or with changes.

Each choice is an integer below a span. Its site is the place in the strategy that asked for it. A strategy groups its
choices into labelled parts, such as an operand, a node or a statement, and a part may hold further parts.
"""

import enum
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import NamedTuple, TypeAlias

MOST_CHOICES = 3000
MOST_PROMISE = 8.0  # That of an average trait is 1.
UNTRIED = 2.0  # the promise of a trait that no case has had

_MOST_FAVOURITES = 6
_LOYALTY = 0.85  # to a favourite. It is not 1, since a strategy may loop until it gets another value.
_NO_CHANCE = Random(0)  # for the sources that never use it
_TRIES_FOR_ANOTHER = 8
_NARROW = 1 << 21  # values: more than Unicode has, so that a string is left as it was drawn
_ECHO = 0.4

Choice: TypeAlias = tuple[int, int]  # site and value. Sites mean something only within one process.
Label: TypeAlias = str | int
Trait: TypeAlias = tuple[str, str]  # a kind, such as "operator", and a name of that kind
Sampler: TypeAlias = Callable[[int], int]  # a random value below the span that it is given


def foreign_site(*constraints: object) -> int:
    """For a choice that Hypothesis asks for, on behalf of another package's strategy."""
    return -1 - abs(hash(constraints))


def _is_foreign(site: int) -> bool:
    return site < 0


class Part(NamedTuple):
    label: Label
    choices: list[Choice]  # its own, without those of its parts
    parts: list["Part"]

    def copy(self) -> "Part":
        return Part(self.label, list(self.choices), [part.copy() for part in self.parts])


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
    """Makes each choice at random, and records it. With `promises`, a trait is drawn in proportion to its own."""

    origin = Origin.FRESH

    def __init__(self, rng: Random, promises: Mapping[Trait, float] | None = None) -> None:
        self.rng = rng
        self.whole = Part("", [], [])
        self.values: list[int] = []  # in the order of drawing
        self.traits: list[Trait] = []
        self.is_foreign = False  # whether Hypothesis has asked for a choice, and not a `Chooser`
        self._promises = promises
        self._spans: list[int] = []
        self._open = [self.whole]

    def below(self, span: int, site: int = 0, sample: Sampler | None = None) -> int:
        """By default the site is the caller's caller, and a value that is made afresh is uniform."""
        if not site:
            frame = sys._getframe(2)  # pyright: ignore[reportPrivateUsage]
            site = id(frame.f_code) + frame.f_lasti
        if len(self.values) >= MOST_CHOICES:
            raise Unfit
        value = self._choose(span, site, sample or self.uniform)
        self._open[-1].choices.append((site, value))
        self.values.append(value)
        self._spans.append(span)
        return value

    def steered(self, kind: str, count: int, name_at: Callable[[int], str]) -> int:
        """One of `count` positions, each of which has a name."""
        promises = self._promises

        def promising(_: int) -> int:
            assert promises is not None
            while True:
                position = self.uniform(count)
                if self.rng.random() * MOST_PROMISE < promises.get((kind, name_at(position)), UNTRIED):
                    return position

        site = zlib.crc32(kind.encode()) + 1
        position = self.below(max(count, 2), site, promising if promises else None) % count
        self.traits.append((kind, name_at(position)))
        return position

    def enter(self, label: Label) -> None:
        part = Part(label, [], [])
        self._open[-1].parts.append(part)
        self._open.append(part)

    def leave(self) -> None:
        self._open.pop()

    def uniform(self, span: int) -> int:
        return int(self.rng.random() * span) if span < 1 << 32 else self.rng.randrange(span)

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        return sample(span)

    @property
    def seed(self) -> Seed:
        return Seed(tuple(self.values), zlib.crc32(repr(self._spans).encode()))


class Swarm(ChoiceSource):
    """Some sites keep to a few values for the whole case, so that a feature is either absent or there many times."""

    def __init__(self, rng: Random, promises: Mapping[Trait, float] | None = None) -> None:
        super().__init__(rng, promises)
        self._favourites: dict[tuple[int, int], list[int]] = {}  # by site and span

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        if _is_foreign(site):
            return self._echo(span, site, sample)
        random = self.rng.random
        favourites = self._favourites.get((site, span))
        if favourites is None:
            count = min(1 + int(random() * span / 3), _MOST_FAVOURITES) if random() < 0.5 else 0
            favourites = [sample(span) for _ in range(count)]
            self._favourites[site, span] = favourites
        if favourites and random() < _LOYALTY:
            return favourites[int(random() * len(favourites))]
        return sample(span)

    def _echo(self, span: int, site: int, sample: Sampler) -> int:
        """Each value keeps its distribution, but two wide ones are often equal, as under `@given`."""
        earlier = self._favourites.setdefault((site, span), [])
        if span > _NARROW and earlier and self.rng.random() < _ECHO:
            return self.rng.choice(earlier)
        earlier.append(sample(span))
        return earlier[-1]


def fresh(rng: Random, promises: Mapping[Trait, float] | None = None) -> ChoiceSource:
    return Swarm(rng, promises) if rng.random() < 0.5 else ChoiceSource(rng, promises)


class Replay(ChoiceSource):
    def __init__(self, values: Sequence[int]) -> None:
        super().__init__(_NO_CHANCE)
        self._recorded = iter(values)

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        value = next(self._recorded, None)
        if value is None or not 0 <= value < span:
            raise Unfit
        return value


class _Unread:
    """What is left of a recorded part. Each site and each label takes its own in turn, so none shifts another."""

    def __init__(self, part: Part) -> None:
        self.values: defaultdict[int, list[int]] = defaultdict(list)
        self.parts: defaultdict[Label, list[Part]] = defaultdict(list)
        for site, value in reversed(part.choices):
            self.values[site].append(value)
        for inner in reversed(part.parts):
            self.parts[inner.label].append(inner)


class Edited(ChoiceSource):
    """Recorded choices with some changed. Where they run out, it takes the simplest."""

    def __init__(self, recorded: Part, rng: Random = _NO_CHANCE, promises: Mapping[Trait, float] | None = None) -> None:
        super().__init__(rng, promises)
        self._unread = [_Unread(recorded)]

    def enter(self, label: Label) -> None:
        super().enter(label)
        recorded = self._unread[-1].parts.get(label)
        self._unread.append(_Unread(recorded.pop() if recorded else Part(label, [], [])))

    def leave(self) -> None:
        super().leave()
        self._unread.pop()

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        recorded = self._unread[-1].values.get(site)
        return min(recorded.pop(), span - 1) if recorded else 0


def other_than(value: int) -> int:
    """In a mutant's choices, this asks for any value but that one. It is its own inverse."""
    return -1 - value


class Mutant(Edited):
    """A parent's choices with some changed. Where they run out, it draws afresh."""

    def __init__(self, recorded: Part, rng: Random, promises: Mapping[Trait, float] | None, origin: Origin) -> None:
        super().__init__(recorded, rng, promises)
        self.origin = origin

    def _choose(self, span: int, site: int, sample: Sampler) -> int:
        recorded = self._unread[-1].values.get(site)
        if not recorded:
            return sample(span)
        value = recorded.pop()
        if value >= 0:
            return value % span
        unwanted = other_than(value)
        others = (drawn for _ in range(_TRIES_FOR_ANOTHER) if (drawn := sample(span)) != unwanted)
        return next(others, (unwanted + 1) % span)
