"""The first build that fails a stored case, and the first that is fixed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..errors import BadInput
from ..findings.corpus import Entry, without_local_suffix
from ..findings.finding import Finding
from ..identity import may_be_recorded_defect
from ..runner.client import Unavailable, Worker
from ..runner.environment import Environment
from ..target import Target
from ..triage.rerun import replay_case

_LONGEST_REASON = 200


@dataclass(frozen=True)
class Candidate:
    name: str
    start: Callable[[], Environment]  # It installs, if need be.


class Trial(NamedTuple):
    result: Literal["fails", "passes", "skipped"]
    reason: str = ""  # for skipping it
    release: str = ""  # as the system calls itself


class Range(NamedTuple):
    """Indices of candidates."""

    first_failing: int
    first_fixed: int | None


@dataclass
class Bisection:
    """Candidates are in order, oldest first. The range is the one around a failing candidate."""

    stored: Entry | Finding
    target: Target[Any]
    candidates: Sequence[Candidate]
    options: Mapping[str, str]
    say: Callable[[str], None]
    trials: dict[int, Trial] = field(default_factory=dict)  # by the candidate's index

    def search(self, likely: Sequence[int]) -> Range | None:
        """None if no candidate fails. `likely` are tried first."""
        last = len(self.candidates) - 1
        order = (*likely, last, 0, *_spread(0, last))
        failing = next((index for index in order if self._try(index).result == "fails"), None)
        if failing is None:
            return None
        first_failing, _ = self._edge(failing, -1)
        _, first_fixed = self._edge(failing, last + 1)
        return Range(first_failing, first_fixed)

    def skipped_before(self, index: int) -> list[str]:
        """Those just before this one that could not be tried, and so may be the true answer."""
        start = index
        while self._was_skipped(start - 1):
            start -= 1
        return [candidate.name for candidate in self.candidates[start:index]]

    def failed_by_release(self) -> dict[str, bool]:
        """Builds that share a release and disagree say nothing of it."""
        results: defaultdict[str, set[str]] = defaultdict(set)
        for trial in self.trials.values():
            if trial.result != "skipped":
                results[without_local_suffix(trial.release)].add(trial.result)
        return {release: seen == {"fails"} for release, seen in results.items() if len(seen) == 1}

    def _edge(self, failing: int, beyond: int) -> tuple[int, int | None]:
        """From `failing` towards `beyond`, which is off the list: the last that fails, and the first that passes."""
        step = 1 if beyond > failing else -1
        passing = None
        while between := [index for index in range(failing + step, beyond, step) if not self._was_skipped(index)]:
            index = between[-1] if passing is None else between[len(between) // 2]
            result = self._try(index).result
            if result == "fails":
                failing = index
            elif result == "passes":
                passing = beyond = index
        return failing, passing

    def _was_skipped(self, index: int) -> bool:
        return index in self.trials and self.trials[index].result == "skipped"

    def _try(self, index: int) -> Trial:
        if index not in self.trials:
            trial = self.trials[index] = self._attempt(self.candidates[index])
            line = f"{trial.result:8} {self.candidates[index].name}"
            self.say(f"{line}: {trial.reason}" if trial.reason else line)
        return self.trials[index]

    def _attempt(self, candidate: Candidate) -> Trial:
        try:
            with Worker(self.target.system, candidate.start()) as worker:
                result = replay_case(self.stored, worker, self.options)
        except (BadInput, Unavailable) as error:
            return Trial("skipped", str(error)[:_LONGEST_REASON])
        if not result.verdict.is_judged:
            return Trial("skipped", result.verdict.reason)
        if result.failure and not may_be_recorded_defect(result.failure, self.stored.kind):
            return Trial("skipped", f"it fails in another way: {result.failure.observed[:_LONGEST_REASON]}")
        return Trial("fails" if result.failure else "passes", release=worker.release)


def _spread(low: int, high: int) -> Iterator[int]:
    """What lies between, the middle first and then ever finer."""
    gaps = [(low, high)]
    for low, high in gaps:
        if high - low > 1:
            middle = (low + high) // 2
            yield middle
            gaps += [(low, middle), (middle, high)]
