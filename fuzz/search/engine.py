"""Where one job's next case for one target comes from. The constants were tuned on `benchmarks/suite`'s workloads."""

import math
from collections.abc import Collection
from random import Random
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from .choices import UNTRIED, Choices, Leaning, Mutant, Promise, Replay, Seed, Tape, far, fresh, near
from .draws import Drawer
from .libfuzzer import LibFuzzer

C = TypeVar("C")

_ORIGINS: tuple[str, ...] = ("fresh", "far", "near")
_EVEN_SHARE = 0.2  # of the cases, that go to the origins alike
_UNGUIDED_SHARE = 0.1  # of the fresh ones, so that no operator is starved
_MEMORY = 0.97  # How much of the earlier yield still counts after each find.
_MOST_WORTH, _MOST_COST = 20, 4  # of one case, in average cases
_MOST_PROMISES = 1 << 16
_SIGNATURE = 1000  # new blocks that a new signature is worth


class _Promises:
    """For each value of each choice, what the recent cases that had it yielded for their time. The average is 1."""

    def __init__(self) -> None:
        self.table: Promise = {}
        self._cases, self._usual_gain, self._usual_seconds = 0, 0.0, 0.0

    def credit(self, choices: Choices, news: int, seconds: float) -> None:
        gain, self._cases = math.sqrt(news), self._cases + 1
        rate = max(self._cases**-0.75, 0.002)  # Early on the yield falls fast, so the past is soon forgotten.
        self._usual_gain += (gain - self._usual_gain) * rate
        self._usual_seconds += (seconds - self._usual_seconds) * rate
        worth = min(gain / (self._usual_gain or 1), _MOST_WORTH)
        cost, step = min(seconds / (self._usual_seconds or 1), _MOST_COST), math.sqrt(rate) / 2
        if len(self.table) > _MOST_PROMISES:  # Choices among very many values would fill the memory.
            self.table.clear()
        for key in set(choices):
            before = self.table.get(key, UNTRIED)
            self.table[key] = before + step * (worth - before * cost)


class Search(Generic[C]):
    """Without a guide every case is fresh. With one, fresh cases and mutants share the time by what they yield."""

    def __init__(self, strategy: SearchStrategy[C], guide: LibFuzzer | None) -> None:
        self.drawer, self.guide, self._promises = Drawer(strategy), guide, _Promises()
        self._yields, self._seconds = dict.fromkeys(_ORIGINS, 1.0), dict.fromkeys(_ORIGINS, 0.0)

    def _origin(self, source: Random) -> str:
        if source.random() < _EVEN_SHARE:
            return source.choice(_ORIGINS)
        floor = sum(self._seconds.values()) / 100 + 1e-9
        # Squared, so that the best gets most of the time.
        return source.choices(_ORIGINS, [(self._yields[x] / (self._seconds[x] + floor)) ** 2 for x in _ORIGINS])[0]

    def tape(self, source: Random) -> Tape:
        if self.guide is None:
            return fresh(source)
        if (origin := self._origin(source)) != "fresh":
            parent, other = self.guide.parents()
            if parent:
                choices = near(source, parent) if origin == "near" else far(source, parent, other)
                return Mutant(source, self._promises.table, choices, origin)
        return fresh(source) if source.random() < _UNGUIDED_SHARE else Leaning(source, self._promises.table)

    def adopt(self, seed: Seed) -> None:
        """Another job's find. Drawing it again gives its choices their sites."""
        if self.guide and self.drawer.draw(tape := Replay(seed.values)) is not None:
            self.guide.report(tape.choices, (), 1)

    def learn(self, tape: Tape, classes: Collection[int], news: int, seconds: float, *, keep: bool) -> None:
        """`news` counts what no case had reached before. Only with `keep` may the case become a parent."""
        if self.guide is None:
            return
        if keep and (news or isinstance(tape, Mutant)):
            self.guide.report(tape.choices, classes, news)
        if not isinstance(tape, Replay):
            self._promises.credit(tape.choices, news, seconds)
            self._seconds[tape.origin] += seconds
            if news:
                self._yields[tape.origin] += math.log2(1 + news)
                for each in _ORIGINS:
                    self._yields[each] *= _MEMORY
                    self._seconds[each] *= _MEMORY

    def signed(self, tape: Tape) -> None:
        """The case showed a defect with a new signature, so its operators may well have more."""
        if self.guide:
            self._promises.credit(tape.choices, _SIGNATURE, 0.0)
