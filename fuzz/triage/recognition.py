"""Finding the stored defect behind a failure whose signature has another ID.

An error's words change between releases, an earlier fencepost named defects otherwise, and a crash site holds only for
one build. So the stored cases that resemble the failure are run and signed again, on the build under test.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .. import targets
from ..findings.catalogue import Catalogue
from ..findings.corpus import Entry, keys_of
from ..findings.finding import Finding
from ..findings.store import Store
from ..identity import Signature, is_bare, marks
from ..runner.client import Worker
from .describing import Failing
from .rerun import replay_case
from .shrinking import Shrinker


class Recogniser:
    def __init__(self, stored: Iterable[Entry | Finding] = (), options: Mapping[str, str] = {}) -> None:
        self._stored = list(stored)
        self._options = options
        self._marks: dict[tuple[str, str], set[str]] = {}

    def stored_defect(
        self, signature: Signature, failing: Failing[Any], shrinker_of: Callable[[Failing[Any]], Shrinker[Any]]
    ) -> Entry | Finding | None:
        """The one whose own case has the same signature here, or one of its marks."""
        if signature.clues is None:
            return None
        own = {signature.id, *marks(signature, failing.failure)}
        for stored in self._stored:
            if _resembles(stored, signature, failing) and own & self._marks_of(stored, failing.worker, shrinker_of):
                return stored
        return None

    def _marks_of(
        self, stored: Entry | Finding, worker: Worker, shrinker_of: Callable[[Failing[Any]], Shrinker[Any]]
    ) -> set[str]:
        key = keys_of(stored)[0]
        if key not in self._marks:
            self._marks[key] = set()
            try:
                result = replay_case(stored, worker, self._options)
            except (ValueError, RecursionError):  # Someone has edited its case.
                return set()
            if result.failure:
                shrinker = shrinker_of(Failing(targets.every()[stored.target], worker, result.case, result.failure))
                if stored.clues is None:  # It was shrunk by other rules.
                    shrinker.by_structure()
                signature = shrinker.signature()
                self._marks[key] = set(marks(signature, result.failure))
                if not is_bare(signature, result.failure):
                    self._marks[key].add(signature.id)
        return self._marks[key]


def recogniser_of(catalogue: Catalogue, store: Store, options: Mapping[str, str]) -> Recogniser:
    """For the corpus, and for earlier findings that it does not know."""
    earlier = [record for _, record in store.findings()] if store.folder.is_dir() else []
    untriaged = [record for record in earlier if not catalogue.entries(record.id) and not record.users_own]
    return Recogniser([*catalogue.standing, *untriaged], options)


def _resembles(stored: Entry | Finding, signature: Signature, failing: Failing[Any]) -> bool:
    target = targets.every().get(stored.target)
    if target is None or target.system is not failing.target.system:
        return False
    if failing.failure.rule and stored.clues and stored.clues.rule not in ("", failing.failure.rule):
        return False
    return not set(stored.subject).isdisjoint(failing.failure.subject or signature.subject)
