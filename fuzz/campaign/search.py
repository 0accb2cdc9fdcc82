"""Where one job's next case for one target comes from."""

import math
from collections.abc import Collection
from random import Random
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from .draws import Drawer
from .libfuzzer import LibFuzzer
from .tapes import Mutant, Replay, Seed, Tape, fresh

C = TypeVar("C")

_LEAST_SHARE = 0.1  # of the cases, for fresh ones and for mutants
_MEMORY = 0.97  # How much of the earlier yield still counts after each find.
_OPENING = 2  # choices that say which operator a case has


class Search(Generic[C]):
    """Without a guide every case is fresh. With one, fresh cases and mutants share the time by what they yield."""

    def __init__(self, strategy: SearchStrategy[C], guide: LibFuzzer | None) -> None:
        self.drawer, self.guide = Drawer(strategy), guide
        self._yields, self._seconds = [1.0, 1.0], [0.0, 0.0]  # of fresh cases and of mutants

    def tape(self, source: Random) -> Tape:
        if self.guide:
            # Squared, so that the better one gets most of the time.
            plain, mutated = (
                (found / (seconds + sum(self._seconds) / 100 + 1e-9)) ** 2
                for found, seconds in zip(self._yields, self._seconds, strict=True)
            )
            if source.random() < min(max(mutated / (plain + mutated), _LEAST_SHARE), 1 - _LEAST_SHARE):
                parent, other = self.guide.parents()
                if parent:
                    return Mutant(source, parent, other)
        return fresh(source)

    def adopt(self, seed: Seed) -> None:
        """Another job's find. Drawing it again gives its choices their sites."""
        if self.guide and self.drawer.draw(tape := Replay(seed.values)) is not None:
            self.guide.report(tape.choices, (), 1)

    def learn(self, tape: Tape, classes: Collection[int], news: int, seconds: float) -> None:
        """`news` counts what no case had reached before."""
        if self.guide is None:
            return
        mutant = isinstance(tape, Mutant)
        if news or mutant:
            self.guide.report(tape.choices, classes, news)
        if not isinstance(tape, Replay):
            self._seconds[mutant] += seconds
            if news:
                self._yields[mutant] += math.log2(1 + news)
                self._yields, self._seconds = ([each * _MEMORY for each in x] for x in (self._yields, self._seconds))

    def signed(self, tape: Tape) -> None:
        """A defect with a new signature. Mutants of its case would only repeat it, but its operator may have more."""
        if self.guide:
            self.guide.report(tape.choices[:_OPENING], (), 1)
