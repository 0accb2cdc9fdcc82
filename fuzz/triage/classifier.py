"""What the corpus, the baseline and the user's mutes say of a failure. `findings.status` makes a status of that."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..findings import corpus
from ..findings.corpus import Entry
from ..findings.status import Status, reason_to_mute, status_of
from ..runner.client import Unavailable, Worker, Workers
from ..target import Target
from .rerun import replay_case, rerun


class Classifier:
    """With `blind`, the corpus only says which defects are public."""

    def __init__(
        self,
        entries: Iterable[Entry] = (),
        *,
        blind: bool = False,
        options: Mapping[str, str] = {},
        muted: Mapping[str, str] = {},
        baseline: Workers | None = None,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._entries = corpus.by_id(entries)
        self._blind = blind
        self._options = options
        self._muted = muted
        self._baseline = baseline
        self._say = say

    def status(self, id_: str, target: Target[Any], case: Any, worker: Worker, entry: Entry | None = None) -> Status:
        """Of a case that has just failed on `worker`. If it is the case of an `entry`, that entry alone counts."""

        def still_fails(known: Entry) -> bool:
            if known is entry:
                return True
            result = replay_case(known, worker)
            if result.skipped:  # It may need something that only the options give, such as the user's own pass.
                result = replay_case(known, worker, self._options)
            return result.failure is not None

        in_corpus = [] if self._blind else self._entries[id_]
        return status_of(
            worker.release,
            [entry] if entry else in_corpus,
            still_fails=still_fails,
            is_muted=bool(reason_to_mute(id_, self._muted, known=bool(self._entries[id_]))),
            fails_on_baseline=self._fails_on_baseline(id_, target, case),
        )

    def is_disclosed(self, id_: str, release: str) -> bool:
        """A fix makes a defect public only on the releases before it: past it, this is a variant that it missed."""
        return any(entry.disclosed and entry.expected_to_fail(release) for entry in self._entries[id_])

    def _fails_on_baseline(self, id_: str, target: Target[Any], case: Any) -> bool | None:
        """None if there is no baseline, or it cannot say."""
        if self._baseline is None:
            return None
        try:
            verdict = rerun(target, case, self._baseline.get(target.system)).verdict
            if verdict.is_judged:
                return verdict.result == "finding"
            problem = verdict.reason
        except Unavailable as error:
            problem = str(error)
        self._say(f"the baseline cannot judge {id_}: {problem}")
        return None
