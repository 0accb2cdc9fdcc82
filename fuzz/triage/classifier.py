"""Whether a finding is news: what the baseline, the user's mutes and the corpus say of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..findings.corpus import Entry
from ..findings.finding import Status, reason_to_mute
from ..runner.client import Unavailable, Worker, Workers
from ..target import Target
from .rerun import replay_case, rerun


class Standing:
    """With `blind`, the corpus only says which defects are public."""

    def __init__(
        self,
        corpus: Iterable[Entry] = (),
        *,
        blind: bool = False,
        options: Mapping[str, str] = {},
        muted: Mapping[str, str] = {},
        baseline: Workers | None = None,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.options, self._blind, self._muted, self._baseline, self._say = options, blind, muted, baseline, say
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in corpus:
            self._entries[entry.id].append(entry)

    def _fails_on_baseline(self, id_: str, target: Target[Any], case: Any) -> bool | None:
        """None if there is no baseline, or it cannot say."""
        if self._baseline is None:
            return None
        try:
            verdict = rerun(target, case, self._baseline.get(target.system)).verdict
            if verdict.result in ("pass", "finding"):
                return verdict.result == "finding"
            problem = verdict.reason
        except Unavailable as error:
            problem = str(error)
        self._say(f"the baseline cannot judge {id_}: {problem}")
        return None

    def settle(self, id_: str, target: Target[Any], case: Any, by_corpus: Status) -> Status:
        """A known defect that the baseline lacks is a regression: the change under test has brought it in."""
        if before := self._fails_on_baseline(id_, target, case):
            return "preexisting"
        if reason_to_mute(id_, self._muted, known=bool(self._entries[id_])):
            return "muted"
        return "regressed" if by_corpus == "known" and before is False else by_corpus

    def status(self, id_: str, target: Target[Any], case: Any, worker: Worker) -> Status:
        def still_fails(entry: Entry) -> bool:
            """As it is stored, unless it needs something that only the options give, such as the user's own pass."""
            result = replay_case(entry, worker)
            return bool((replay_case(entry, worker, self.options) if result.skipped else result).failure)

        entries = [] if self._blind else self._entries[id_]
        expected = [entry for entry in entries if entry.expected_to_fail(worker.facts["release"])]
        status = "known" if any(map(still_fails, expected)) else "regressed" if entries and not expected else "new"
        return self.settle(id_, target, case, status)

    def is_disclosed(self, id_: str, release: str) -> bool:
        """A fix makes a defect public only on the releases before it: past it, this is a variant that it missed."""
        return any(entry.disclosed and entry.expected_to_fail(release) for entry in self._entries[id_])
