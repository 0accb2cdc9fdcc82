"""Where one job's next case for one target comes from."""

from collections import deque
from collections.abc import Mapping
from random import Random
from typing import Generic, TypeVar

from hypothesis.strategies import SearchStrategy

from .choices import ChoiceSource, Mutant, Origin, Part, Replay, Trait, fresh
from .draws import Drawer
from .libfuzzer import LibFuzzer
from .mutation import change_choices, change_parts

C = TypeVar("C")

_ORIGINS = tuple(Origin)
_EVEN_SHARE = 0.09  # of the cases, that go to the origins alike
# For the same new code, a mutant finds fewer defects than a fresh case: see docs/search.md.
_WORTH = {Origin.FRESH: 1.0, Origin.FAR_MUTANT: 0.6, Origin.NEAR_MUTANT: 0.5}
_PRIOR = 0.03  # the share of all origins' record that each is given beside its own
_CHILDREN = 4  # of one parent
_DONORS = 16  # the last parents, which give parts to the next
_MEMORY = 0.995  # How much of the earlier yield still counts after each find.


class Search(Generic[C]):
    """Without a guide every case is fresh. With one, fresh cases and mutants share the time by what they yield."""

    def __init__(self, strategy: SearchStrategy[C], guide: LibFuzzer | None) -> None:
        self.drawer = Drawer(strategy)
        self.guide = guide
        self._parents: deque[Part] = deque(maxlen=_DONORS)
        self._children_left = 0  # of the last of those
        self._gains = dict.fromkeys(_ORIGINS, 1.0)
        self._seconds = dict.fromkeys(_ORIGINS, 0.0)

    def next_source(self, rng: Random, promises: Mapping[Trait, float] | None = None) -> ChoiceSource:
        if self.guide is None:
            return fresh(rng)
        origin = self._next_origin(rng)
        parent = None if origin is Origin.FRESH else self._next_parent(self.guide)
        if parent is None:
            return fresh(rng, promises)
        child = parent.copy()
        if origin is Origin.NEAR_MUTANT:
            change_choices(rng, child)
        else:
            change_parts(rng, child, self._parents)
        return Mutant(child, rng, promises, origin)

    def _next_parent(self, guide: LibFuzzer) -> Part | None:
        """It is drawn again, which gives its choices their sites and parts. Several children share that cost."""
        if not self._children_left:
            values = guide.parent()
            source = Replay(values)
            if not values or self.drawer.draw(source) is None:
                return None
            self._parents.append(source.whole)
            self._children_left = _CHILDREN
        self._children_left -= 1
        return self._parents[-1]

    def _next_origin(self, rng: Random) -> Origin:
        if rng.random() < _EVEN_SHARE:
            return rng.choice(_ORIGINS)
        return max(_ORIGINS, key=self._worth_of_a_second)

    def _worth_of_a_second(self, origin: Origin) -> float:
        """One that has had little time is taken to yield about as the others do."""
        gain = self._gains[origin] + _PRIOR * sum(self._gains.values())
        seconds = self._seconds[origin] + _PRIOR * sum(self._seconds.values())
        return _WORTH[origin] * gain / (seconds or 1)

    def credit(self, origin: Origin, is_novel: bool, seconds: float) -> None:
        """Defects are too rare to tell the origins apart."""
        self._seconds[origin] += seconds
        if is_novel:
            self._gains[origin] += 1
            for each in _ORIGINS:
                self._gains[each] *= _MEMORY
                self._seconds[each] *= _MEMORY
