"""Where one job's next case for one target comes from. The constants were tuned on `benchmarks/suite`'s workloads."""

import math
from collections.abc import Collection
from random import Random
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from .choices import (
    UNTRIED,
    Choice,
    ChoiceSource,
    Leaning,
    Mutant,
    Origin,
    Promises,
    Replay,
    Seed,
    far,
    fresh,
    near,
)
from .draws import Drawer
from .libfuzzer import LibFuzzer

C = TypeVar("C")

_ORIGINS = tuple(Origin)
_EVEN_SHARE = 0.2  # of the cases, that go to the origins alike
_UNGUIDED_SHARE = 0.1  # of the fresh ones, so that no operator is starved
_MEMORY = 0.97  # How much of the earlier yield still counts after each find.
# The most that one case counts for, in average cases.
_MOST_WORTH = 20
_MOST_COST = 4
_MOST_PROMISES = 1 << 16
_SIGNATURE_WORTH = 1000  # in new blocks


class _PromiseTable:
    """For each value of each choice, what the recent cases that had it yielded for their time. The average is 1."""

    def __init__(self) -> None:
        self.promises: Promises = {}
        self._cases = 0
        self._usual_gain = 0.0
        self._usual_seconds = 0.0

    def credit(self, choices: list[Choice], discoveries: int, seconds: float) -> None:
        self._cases += 1
        gain = math.sqrt(discoveries)
        rate = max(self._cases**-0.75, 0.002)  # Early on the yield falls fast, so the past is soon forgotten.
        self._usual_gain += (gain - self._usual_gain) * rate
        self._usual_seconds += (seconds - self._usual_seconds) * rate
        worth = min(gain / (self._usual_gain or 1), _MOST_WORTH)
        cost = min(seconds / (self._usual_seconds or 1), _MOST_COST)
        step = math.sqrt(rate) / 2
        if len(self.promises) > _MOST_PROMISES:  # Choices among very many values would fill the memory.
            self.promises.clear()
        for choice in set(choices):
            before = self.promises.get(choice, UNTRIED)
            self.promises[choice] = before + step * (worth - before * cost)


class Search(Generic[C]):
    """Without a guide every case is fresh. With one, fresh cases and mutants share the time by what they yield."""

    def __init__(self, strategy: SearchStrategy[C], guide: LibFuzzer | None) -> None:
        self.drawer = Drawer(strategy)
        self.guide = guide
        self._table = _PromiseTable()
        self._yields = dict.fromkeys(_ORIGINS, 1.0)
        self._seconds = dict.fromkeys(_ORIGINS, 0.0)

    def next_source(self, rng: Random) -> ChoiceSource:
        if self.guide is None:
            return fresh(rng)
        origin = self._next_origin(rng)
        if origin is not Origin.FRESH:
            parent, other = self.guide.parents()
            if parent:
                choices = near(rng, parent) if origin is Origin.NEAR_MUTANT else far(rng, parent, other)
                return Mutant(rng, self._table.promises, choices, origin)
        return fresh(rng) if rng.random() < _UNGUIDED_SHARE else Leaning(rng, self._table.promises)

    def _next_origin(self, rng: Random) -> Origin:
        if rng.random() < _EVEN_SHARE:
            return rng.choice(_ORIGINS)
        floor = sum(self._seconds.values()) / 100 + 1e-9
        # Squared, so that the best gets most of the time.
        weights = [(self._yields[origin] / (self._seconds[origin] + floor)) ** 2 for origin in _ORIGINS]
        return rng.choices(_ORIGINS, weights)[0]

    def adopt(self, seed: Seed) -> None:
        """Another job's find. Drawing it again gives its choices their sites."""
        source = Replay(seed.values)
        if self.guide and self.drawer.draw(source) is not None:
            self.guide.report(source.choices, (), 1)

    def learn(
        self, source: ChoiceSource, classes: Collection[int], discoveries: int, seconds: float, *, keep: bool
    ) -> None:
        """`discoveries` counts what no case had reached before. Only with `keep` may the case become a parent."""
        if self.guide is None:
            return
        if keep and (discoveries or isinstance(source, Mutant)):
            self.guide.report(source.choices, classes, discoveries)
        if isinstance(source, Replay):
            return
        self._table.credit(source.choices, discoveries, seconds)
        self._seconds[source.origin] += seconds
        if discoveries:
            self._yields[source.origin] += math.log2(1 + discoveries)
            for origin in _ORIGINS:
                self._yields[origin] *= _MEMORY
                self._seconds[origin] *= _MEMORY

    def credit_signature(self, source: ChoiceSource) -> None:
        """The case showed a defect with a new signature, so its operators may well have more."""
        if self.guide:
            self._table.credit(source.choices, _SIGNATURE_WORTH, 0.0)
