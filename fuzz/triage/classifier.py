"""What the corpus, the baseline and the user's settings say of a failure. `findings.status` makes a status of that."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from ..findings import privacy
from ..findings.catalogue import Catalogue
from ..findings.corpus import Entry, keys_of
from ..findings.status import Status, reason_to_mute, status_of
from ..identity import Signature
from ..runner.client import Unavailable, Worker, Workers
from ..verdicts import Failure, Kind, is_worse
from .describing import Failing
from .rerun import replay_case, rerun


class Classifier:
    """With `blind`, the corpus only says which IDs are aliases, and which defects are public or private."""

    def __init__(
        self,
        entries: Iterable[Entry] = (),
        *,
        blind: bool = False,
        options: Mapping[str, str] = {},
        muted: Mapping[str, str] = {},
        private: Collection[str] = (),
        baseline: Workers | None = None,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.catalogue = Catalogue(entries)
        self._blind = blind
        self._options = options
        self._muted = muted
        self._private = private
        self._baseline = baseline
        self._say = say
        self._shown: dict[tuple[str, str], Failure | None] = {}

    def status(self, signature: Signature, failing: Failing[Any], entry: Entry | None = None) -> Status:
        """If the case that has failed is that of an `entry`, that entry alone counts."""
        kind = failing.failure.kind
        known = self.catalogue.entries(signature.id)
        entries = [] if self._blind else known
        if entry:
            entries = [entry]
            self._shown[keys_of(entry)[0]] = failing.failure

        def shows(known: Entry) -> Kind | None:
            failure = self._failure_of(known, failing.worker)
            return failure.kind if failure else None

        return status_of(
            failing.worker.release,
            kind,
            entries,
            shows=shows,
            is_muted=bool(reason_to_mute(self._names(signature), self._muted, known=bool(known))),
            fails_on_baseline=self._fails_on_baseline(signature.id, failing),
        )

    def sites(self, id_: str, worker: Worker) -> list[str]:
        """Where the corpus's cases of this defect die on this build."""
        entries = [] if self._blind else self.catalogue.entries(id_)
        failures = [self._failure_of(entry, worker) for entry in entries]
        return [failure.outcome.site for failure in failures if failure and failure.outcome.site]

    def is_private(self, signature: Signature, failing: Failing[Any]) -> bool:
        """Whether the defect is, whoever's case this may be."""
        entries = self.catalogue.entries(signature.id)
        if privacy.is_listed(self._names(signature), entries, self._private):
            return True
        if failing.target.system.security_contact is None or not privacy.may_be_memory_error(failing.failure):
            return False
        return not privacy.is_disclosed(failing.failure.kind, failing.worker.release, entries)

    def _names(self, signature: Signature) -> Sequence[str]:
        """An ID that has split stays with the defect of its stored case."""
        names = self.catalogue.names(signature.id)
        formerly = signature.clues.formerly if signature.clues else ""
        return [*names, formerly] if formerly and not self.catalogue.entries(formerly) else names

    def _failure_of(self, entry: Entry, worker: Worker) -> Failure | None:
        key = keys_of(entry)[0]
        if key not in self._shown:
            result = replay_case(entry, worker)
            if result.skipped:  # It may need something that only the options give, such as the user's own pass.
                result = replay_case(entry, worker, self._options)
            self._shown[key] = result.failure
        return self._shown[key]

    def _fails_on_baseline(self, id_: str, failing: Failing[Any]) -> bool | None:
        """None if there is no baseline, or it cannot say. A milder symptom there is no excuse."""
        if self._baseline is None:
            return None
        try:
            verdict = rerun(failing.target, failing.case, self._baseline.get(failing.target.system)).verdict
            if verdict.failure:
                # The symptoms of an invalid input vary with what lies in memory.
                return bool(failing.failure.rule) or not is_worse(failing.failure.kind, verdict.failure.kind)
            if verdict.is_judged:
                return False
            problem = verdict.reason
        except Unavailable as error:
            problem = str(error)
        self._say(f"the baseline cannot judge {id_}: {problem}")
        return None
