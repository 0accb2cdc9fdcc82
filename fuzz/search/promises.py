"""Which operators, types and constructs still yield. The jobs of a run report their cases, and share the answer."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .choices import MOST_PROMISE, UNTRIED, Trait

DEFECT_WORTH = 30.0  # against 1 for a case that reached something new
_LEAST_PROMISE = 0.1  # so that nothing is starved
# It takes about so many cases to move a promise far from 1. A target whose cases are dear must learn from few.
_PRIOR_SHARE = 0.05  # of the cases so far
_LEAST_PRIOR = 15
_MOST_PRIOR = 150
_CASES_TO_TRY = 3  # After so many, half of the bonus for being untried is left.
_MEMORY = 20_000  # cases, after which the earlier ones count half


class Lesson(NamedTuple):
    """What one case has taught."""

    traits: Collection[Trait]
    gain: float
    seconds: float


@dataclass
class _Record:
    """Gain and cost are counted in the usual cases of their time, since a run's yield falls as it goes on."""

    cases: int = 0
    gain: float = 0.0
    cost: float = 0.0

    def add(self, gain: float, cost: float) -> None:
        self.cases += 1
        self.gain += gain
        self.cost += cost
        if self.cost > _MEMORY:
            self.gain /= 2
            self.cost /= 2

    def promise(self, prior: float) -> float:
        bonus = 1 + (UNTRIED - 1) / (1 + self.cases / _CASES_TO_TRY)
        return max(_LEAST_PROMISE, min(bonus * (self.gain + prior) / (self.cost + prior), MOST_PROMISE))


class Promises:
    """For each trait of one target, what the cases that had it have yielded for their time. The average is 1."""

    def __init__(self) -> None:
        self.by_trait: dict[Trait, float] = {}
        self._records: defaultdict[Trait, _Record] = defaultdict(_Record)
        self._cases = 0
        self._usual_gain = 0.0
        self._usual_seconds = 0.0

    def learn(self, lessons: Iterable[Lesson]) -> None:
        for traits, gain, seconds in lessons:
            self._cases += 1
            rate = max(self._cases**-0.75, 0.001)  # Early on the yield falls fast, so the past is soon forgotten.
            self._usual_gain += (gain - self._usual_gain) * rate
            self._usual_seconds += (seconds - self._usual_seconds) * rate
            prior = max(_LEAST_PRIOR, min(_PRIOR_SHARE * self._cases, _MOST_PRIOR))
            for trait in traits:
                record = self._records[trait]
                record.add(gain / (self._usual_gain or 1), seconds / (self._usual_seconds or 1))
                self.by_trait[trait] = record.promise(prior)
