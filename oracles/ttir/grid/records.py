"""What the batches of a survey have seen, and what follows once they are put together."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..intervals import Array
from ..syntax import Op
from .batch import Launch
from .footprints import Runs
from .overlaps import Sorted, concatenated, spans_of
from .reports import Behaviour, Suspects, Suspicion

MAX_RUNS = 1 << 22
_MAX_SPANS = 1 << 12  # of one buffer
_CONFLICTS = (("store", "store"), ("store", "load"), ("store", "atomic"), ("store", "atomic load"), ("atomic", "load"))
_MAX_PAIRS = 8  # of places that race on one buffer


class Touch(NamedTuple):
    """One access. `runs` are None if they were too many to keep, and their owners are numbers of programs."""

    op: Op
    kind: str  # "load", "store", "atomic" or "atomic load"
    buffer: str
    start: int
    end: int
    runs: Runs | None


@dataclass
class Records:
    launch: Launch
    suspects: defaultdict[tuple[Suspicion, str], list[Array]] = field(default_factory=lambda: defaultdict(list))
    touches: list[Touch] = field(default_factory=list)  # of the buffers that may be written
    steering: list[Touch] = field(default_factory=list)  # the loads whose results the survey has relied on
    behaviours: dict[int, Behaviour] = field(default_factory=dict)  # by a hash of what their programs did
    novel: dict[int, int] = field(default_factory=dict)  # for each block or state of a mask, a behaviour that has it
    gaps: dict[str, None] = field(default_factory=dict)
    writes_anywhere: bool = False  # Some write was not followed.
    runs: int = 0
    plain_work: int = 0

    def written(self, writable: list[str]) -> dict[str, list[tuple[int, int]]]:
        if self.writes_anywhere:
            return {name: [(0, size)] for name in writable if (size := self.launch.buffers[name].size)}
        bounds: defaultdict[str, list[tuple[Array, Array]]] = defaultdict(list)
        for touch in self.touches:
            if touch.kind in ("store", "atomic"):
                hull = (np.array([touch.start]), np.array([touch.end]))
                bounds[touch.buffer].append(hull if touch.runs is None else touch.runs[:2])
        written = {}
        for name, ranges in bounds.items():
            starts, ends = map(np.concatenate, zip(*ranges, strict=True))
            written[name] = spans_of(starts, ends, _MAX_SPANS)
        return written

    def ranked_behaviours(self) -> list[Behaviour]:
        """First those that between them have every block and state of a mask. Then the rare before the common."""
        novel = set(self.novel.values())
        ranked = sorted(self.behaviours.items(), key=lambda item: (item[0] not in novel, item[1].total, item[1].work))
        return [behaviour for _, behaviour in ranked]

    def all_suspects(self) -> Iterator[Suspects]:
        for (kind, place), found in self.suspects.items():
            numbers = _distinct(np.concatenate(found))
            yield Suspects(kind, place, tuple(map(self.launch.program, sorted({*numbers[[0, -1]]}))), len(numbers))
        for name in self.launch.buffers:
            yield from self._races([touch for touch in self.touches if touch.buffer == name])

    def _races(self, touches: list[Touch]) -> Iterator[Suspects]:
        for first, second in _CONFLICTS:
            writes = [touch for touch in touches if touch.kind == first]
            start = min((touch.start for touch in writes), default=0)
            end = max((touch.end for touch in writes), default=0)
            others = [touch for touch in touches if touch.kind == second and touch.start < end and touch.end > start]
            if not others:
                continue
            for touch in (*writes, *others):
                if touch.runs is None:
                    self.gaps[f"races of the {touch.kind} at {touch.op.place}, which touches too many ranges"] = None
            writes, others = ([touch for touch in each if touch.runs is not None] for each in (writes, others))
            if writes and others:
                yield from self._meetings(writes, others, among_themselves=first == second)

    def _meetings(self, writes: list[Touch], others: list[Touch], *, among_themselves: bool) -> Iterator[Suspects]:
        written = concatenated([touch.runs for touch in writes if touch.runs])
        if among_themselves:
            touched = written
            mine, theirs = Sorted(written).meeting_each_other()
        else:
            touched = concatenated([touch.runs for touch in others if touch.runs])
            mine, theirs = Sorted(written).meeting(touched)
        if not len(mine):
            return
        places = list(dict.fromkeys(touch.op.place for touch in (*writes, *others)))
        pairs = _places_of(others, places)[mine] * len(places) + _places_of(writes, places)[theirs]
        distinct = _distinct(pairs)
        if len(distinct) > _MAX_PAIRS:
            self.gaps[f"races on {writes[0].buffer}, which programs share at too many places"] = None
        for pair in distinct[:_MAX_PAIRS]:
            a = touched.owners[mine[pairs == pair]]
            b = written.owners[theirs[pairs == pair]]
            programs = tuple(map(self.launch.program, sorted((a[0], b[0]))))
            yield Suspects("race", places[pair // len(places)], programs, len(_distinct(np.append(a, b))))


def _distinct(numbers: Array) -> Array:
    ordered = np.sort(numbers)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def _places_of(touches: list[Touch], places: list[str]) -> Array:
    """For each run, the number of its place."""
    counts = [len(touch.runs.starts) for touch in touches if touch.runs]
    return np.repeat([places.index(touch.op.place) for touch in touches], counts)
