"""The first build that fails a stored case, and the first that is fixed."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import BadInput
from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..runner.client import Unavailable, Worker
from ..runner.environment import Environment
from ..target import Target
from ..triage.rerun import replay_case


@dataclass(frozen=True)
class Candidate:
    name: str
    start: Callable[[], Environment]  # It installs, if need be.


@dataclass
class Bisection:
    """Candidates are in order, oldest first. The range is the one around a failing candidate."""

    stored: Entry | Finding
    target: Target[Any]
    candidates: Sequence[Candidate]
    options: dict[str, str]
    say: Callable[[str], None]
    failed: dict[int, bool | None] = field(default_factory=dict)  # None: it could not be tried
    releases: dict[int, str] = field(default_factory=dict)  # as each system calls itself

    def _fails(self, at: int) -> bool | None:
        if at not in self.failed:
            self.failed[at], why = self._attempt(at)
            word = {True: "fails", False: "passes", None: "skipped"}[self.failed[at]]
            self.say(f"{word:8} {self.candidates[at].name}{': ' * bool(why)}{why}")
        return self.failed[at]

    def _attempt(self, at: int) -> tuple[bool | None, str]:
        try:
            with Worker(self.target.system, self.candidates[at].start()) as worker:
                result, self.releases[at] = replay_case(self.stored, worker, self.options), worker.facts["release"]
        except (BadInput, Unavailable) as error:
            return None, str(error)[:200]
        if (failure := result.failure) is None:
            return (False, "") if result.verdict.result == "pass" else (None, result.verdict.reason)
        # An invalid input's symptoms vary. But an old release may refuse a valid one, or crash, for another reason.
        if failure.kind != self.stored.kind and not failure.rule and failure.kind in ("rejected-valid", "crash"):
            return None, f"it fails in another way: {failure.observed[:200]}"
        return True, ""

    def _edge(self, failing: int, beyond: int) -> tuple[int, int | None]:
        """From `failing` towards `beyond`, which is off the list: the last that fails, and the first that passes."""
        passing, step = None, 1 if beyond > failing else -1
        while between := [at for at in range(failing + step, beyond, step) if self.failed.get(at, True) is not None]:
            at = between[-1] if passing is None else between[len(between) // 2]
            if self._fails(at):
                failing = at
            elif self._fails(at) is not None:
                passing = beyond = at
        return failing, passing

    def search(self, likely: Sequence[int]) -> tuple[int, int | None] | None:
        """The first failing and the first fixed candidate. None if none fails. `likely` are tried first."""
        last = len(self.candidates) - 1
        failing = next((at for at in (*likely, last, 0, *_spread(0, last)) if self._fails(at)), None)
        return None if failing is None else (self._edge(failing, -1)[0], self._edge(failing, last + 1)[1])

    def untried_before(self, at: int) -> list[str]:
        """Those just before this one that could not be tried, and so may be the true answer."""
        start = at
        while start and self.failed.get(start - 1, True) is None:
            start -= 1
        return [each.name for each in self.candidates[start:at]]

    @functools.cached_property
    def verdicts(self) -> dict[str, bool]:
        """Whether each release fails, after the search. Builds that share a release and disagree say nothing of it."""
        seen: dict[str, set[bool]] = {}
        for at, release in self.releases.items():
            if (failed := self.failed[at]) is not None:
                seen.setdefault(release.partition("+")[0], set()).add(failed)
        return {release: each.pop() for release, each in seen.items() if len(each) == 1}


def _spread(low: int, high: int) -> Iterator[int]:
    """What lies between, the middle first and then ever finer."""
    gaps = [(low, high)]
    for low, high in gaps:
        if high - low > 1:
            yield (middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]
