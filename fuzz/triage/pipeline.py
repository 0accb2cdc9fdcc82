"""The one way from a failure to a stored finding:

    due? -> repeat -> shrink -> sign -> claim -> confirm -> classify -> publish

Each command enters at the step that it needs. A run's search takes them all, and `check` starts at shrinking. A case of
the corpus has its signature already. `replay` only classifies, and a cluster's driver only publishes what its shards
have taken through the rest.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from hypothesis.strategies import SearchStrategy

from ..errors import FatalError, explain
from ..findings.corpus import Entry
from ..findings.finding import Finding
from ..findings.status import Found
from ..findings.store import Store
from ..findings.writeup import write_up
from ..identity import Signature, bucket_of, core_of, has_shrunk_to, rank
from ..runner.confirm import confirm
from ..search.choices import ChoiceSource
from ..verdicts import Failure, Verdict
from .claims import Claims
from .classifier import Classifier
from .describing import Failing, describe, reproduction
from .harness_errors import HarnessErrors
from .shrinking import Shrinker

_WHILE_SHRINKING = "The error came while this case was being shrunk."


class Drawn(NamedTuple):
    """How a case came about, so that Hypothesis can shrink it."""

    strategy: SearchStrategy[Any]
    source: ChoiceSource


@dataclass
class Pipeline:
    store: Store
    classifier: Classifier
    errors: HarnessErrors
    announce: Callable[[Found], object]
    claims: Claims = field(default_factory=Claims)
    shrinking_is_over: Callable[[], bool] = lambda: False
    all_is_over: Callable[[], bool] = lambda: False
    first_findings: int = 0  # IDs that it was the first of the run to confirm

    def is_due(self, failure: Failure) -> bool:
        """Whether this failure of a search is one of the few that go on to `from_search`."""
        return self.claims.is_due(bucket_of(failure))

    def from_search(self, failing: Failing[Any], drawn: Drawn | None = None) -> Verdict | None:
        """If the failure does not hold up, the verdict to count in its place."""
        kind = failing.failure.kind
        failing.worker.refresh()
        shrinker = self._shrinker(failing)
        if not shrinker.fails(failing.case):
            return Verdict("inconclusive", f"{kind} that a fresh worker did not repeat")
        # A failure is not dropped because shrinking it has raised: it goes on as far as it was shrunk.
        with self.errors.guard(failing.target, failing.case, description=_WHILE_SHRINKING):
            if not self._shrink_unless_repeat(failing, shrinker, drawn):
                return None
        self.claims.add_core(core_of(failing.failure, shrinker.failure))
        if not self._save(_shrunk(failing, shrinker), shrinker.signature()):
            return Verdict("inconclusive", f"{kind} that its reproducer did not show")
        return None

    def from_check(self, failing: Failing[Any]) -> Verdict:
        """A failure of the user's own model or script. If it holds up, the verdict's reason is its ID."""
        shrinker = self._shrinker(failing)
        with self.errors.guard(failing.target, failing.case, description=_WHILE_SHRINKING):
            shrinker.by_structure()
        signature = shrinker.signature()
        is_repeat = self.claims.is_claimed(signature.id, shrinker.failure.kind)
        if is_repeat or self._save(_shrunk(failing, shrinker), signature, users_own=True):
            return Verdict("finding", signature.id, shrinker.failure)
        return Verdict("inconclusive", f"{failing.failure.kind} that its reproducer did not show")

    def from_corpus(self, failing: Failing[Any], entry: Entry) -> None:
        """A run has replayed this entry, and it fails."""
        self.claims.add_core(bucket_of(failing.failure))
        self._save(failing, entry.signature, vector_bits=entry.vector_bits)

    def from_replay(self, failing: Failing[Any], stored: Entry | Finding, path: Path) -> Found:
        """`replay` has run what is stored at `path`, and it fails."""
        entry = stored if isinstance(stored, Entry) else None
        status = self.classifier.status(stored.id, failing.target, failing.case, failing.worker, entry)
        kind = failing.failure.kind
        return Found(
            stored.id,
            stored.target,
            kind,
            tuple(stored.subject),
            status,
            path,
            stored.private,
            severity=stored.severity,
        )

    def from_shard(self, found: Found, contents: Mapping[str, bytes]) -> None:
        """A finding that another machine has made, with the files of its folder."""
        with self._saving():
            self._announce(self.store.adopt(contents), found)

    def _shrinker(self, failing: Failing[Any]) -> Shrinker[Any]:
        return Shrinker(
            failing.target, failing.worker, failing.case, failing.failure, self.shrinking_is_over, self.errors
        )

    def _shrink_unless_repeat(self, failing: Failing[Any], shrinker: Shrinker[Any], drawn: Drawn | None) -> bool:
        """False as soon as it proves to be a defect that the run already has."""
        target = failing.target
        if target.signs_early and self.claims.is_claimed(shrinker.signature().id):
            return False
        cores = self.claims.cores(bucket_of(failing.failure).manner)
        is_repeat: bool | None = None

        def has_proved_a_repeat() -> bool:
            """It is signed once, when it has shrunk as far as an earlier failure. Most of the work comes after."""
            nonlocal is_repeat
            if is_repeat is None and any(has_shrunk_to(shrinker.failure, core) for core in cores):
                is_repeat = self.claims.is_claimed(shrinker.signature().id, shrinker.failure.kind)
            return bool(is_repeat)

        shrinker.by_structure(has_proved_a_repeat)
        if is_repeat:
            return False
        if drawn is None or target.is_tiny(shrinker.case):
            return True
        if self.claims.claim_full_shrink(shrinker.signature().id, shrinker.failure.kind):
            shrinker.by_choices(drawn.strategy, drawn.source.seed.values)
        return True

    def _save(
        self, failing: Failing[Any], signature: Signature, *, users_own: bool = False, vector_bits: int | None = None
    ) -> bool:
        """Whether the run now has this finding, or a better one with its ID."""
        candidate = rank(failing.failure.kind, failing.target.size(failing.case))
        if not self.claims.claim(signature.id, candidate):
            return True
        is_confirmed = False
        try:
            is_confirmed = self._confirm_and_publish(failing, signature, users_own, vector_bits)
        finally:
            if self.claims.settle(signature.id, candidate, is_confirmed):
                self.first_findings += 1
        return is_confirmed

    def _confirm_and_publish(
        self, failing: Failing[Any], signature: Signature, users_own: bool, vector_bits: int | None
    ) -> bool:
        target, worker, failure = failing.target, failing.worker, failing.failure
        case = failing.case
        vector_bits = vector_bits or target.vector_bits(case, signature, worker.facts)
        if vector_bits and (fitted := target.with_vector_bits(case, vector_bits, worker.facts)) is not None:
            case = fitted  # So that the reproducer sets the width, where the system allows.
        what = reproduction(worker, signature, failure)
        contents = target.reproducer(case, what)
        with self._saving(), self.store.draft(contents) as draft:
            confirmation = confirm(draft, failure.kind, target.system, worker.environment, self.all_is_over)
            if not confirmation.reproduced:
                return False
            status = self.classifier.status(signature.id, target, case, worker)
            private = users_own or self._is_undisclosed_memory_error(failing, signature)
            record = describe(failing, signature, confirmation, contents, private=private, vector_bits=vector_bits)
            report = write_up(record, target.system, what.title, contents["repro.py"].decode(), users_own=users_own)
            standing = self.store.publish(draft, record, report)
        self._announce(standing, Found(record.id, target.name, record.kind, signature.subject, status, draft))
        return True

    def _is_undisclosed_memory_error(self, failing: Failing[Any], signature: Signature) -> bool:
        is_sensitive = failing.failure.kind == "out-of-bounds" and failing.target.system.security_contact is not None
        return is_sensitive and not self.classifier.is_disclosed(signature.id, failing.worker.release)

    def _announce(self, standing: Finding, found: Found) -> None:
        """`standing` is what the store now has under that ID, which may be a better finding of an earlier run."""
        path = self.store.folder / standing.id
        self.announce(
            replace(
                found,
                kind=standing.kind,
                private=standing.private,
                path=path,
                severity=standing.severity,
                aliases=tuple(standing.aliases),
            )
        )

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FatalError(f"cannot save to {self.store.folder}: {explain(error)}") from None


def _shrunk(failing: Failing[Any], shrinker: Shrinker[Any]) -> Failing[Any]:
    return replace(failing, case=shrinker.case, failure=shrinker.failure)
