"""The one way from a failure to a stored finding:

    due? -> repeat -> known already? -> shrink -> identify -> claim -> confirm -> publish -> classify

Each command enters at the step that it needs. A run's search takes them all, and `check` starts at shrinking. A stored
case has its signature already. `replay` only classifies, and a cluster's driver only publishes what its shards have
taken through the rest.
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
from ..findings.merging import is_as_good, rough_rank, stored_rank
from ..findings.status import NEWS, Found, Status
from ..findings.store import Store
from ..identity import Signature, bucket_of, core_of, has_shrunk_to
from ..runner.confirm import confirm
from ..search.choices import ChoiceSource
from ..severity import Severity, severity_of, worst_severity
from ..verdicts import Failure, Verdict, is_worse
from .claims import Claims
from .classifier import Classifier
from .describing import Failing, describe, reproduction, trigger
from .harness_errors import HarnessErrors
from .naming import Namer
from .recognition import Recogniser
from .shrinking import Shrinker

_WHILE_SHRINKING = "The error came while this case was being shrunk."


class Drawn(NamedTuple):
    """How a case came about, so that its choices can be shrunk."""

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
    recogniser: Recogniser = field(default_factory=Recogniser)
    first_findings: int = 0  # IDs that it was the first of the run to confirm

    @property
    def namer(self) -> Namer:
        return Namer(self.classifier, self.claims, self.recogniser, self._shrinker)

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
            if repeated := self._shrink_unless_repeat(failing, shrinker, drawn):
                self.claims.add_core(core_of(failing.failure, shrinker.failure))
                self._add_trigger(_shrunk(failing, shrinker), repeated)
                return None
        if excuse := shrinker.excuse():
            return Verdict("unsupported", excuse)
        self.claims.add_core(core_of(failing.failure, shrinker.failure))
        shrunk = _shrunk(failing, shrinker)
        if not self._save(shrunk, self.namer.identify(shrunk, shrinker.signature())):
            return Verdict("inconclusive", f"{kind} that its reproducer did not show")
        return None

    def from_check(self, failing: Failing[Any]) -> Verdict:
        """A failure of the user's own model or script. If it holds up, the verdict's reason is its ID."""
        shrinker = self._shrinker(failing)
        with self.errors.guard(failing.target, failing.case, description=_WHILE_SHRINKING):
            shrinker.by_structure()
        if excuse := shrinker.excuse():
            return Verdict("unsupported", excuse)
        shrunk = _shrunk(failing, shrinker)
        signature = self.namer.identify(shrunk, shrinker.signature())
        if self.claims.is_claimed(signature.id, shrunk.failure.kind) or self._save(shrunk, signature, users_own=True):
            return Verdict("finding", signature.id, shrunk.failure)
        return Verdict("inconclusive", f"{failing.failure.kind} that its reproducer did not show")

    def from_stored(self, failing: Failing[Any], stored: Entry | Finding) -> None:
        """A run has replayed this entry of the corpus or earlier finding, and it fails."""
        signature = replace(stored.signature, id=self.classifier.catalogue.id_of(stored.id))
        self.claims.add_core(bucket_of(failing.failure))
        self.namer.link(failing, signature)
        self._save(failing, signature, stored=stored, users_own=stored.users_own)

    def from_replay(self, failing: Failing[Any], stored: Entry | Finding, path: Path) -> Found:
        """`replay` has run what is stored at `path`, and it fails."""
        kind = failing.failure.kind
        status = self.classifier.status(stored.signature, failing, stored if isinstance(stored, Entry) else None)
        severity = stored.severity
        if is_worse(kind, stored.kind):
            severity = worst_severity([severity, severity_of(kind)])
        private = stored.private or self.classifier.is_private(stored.signature, failing)
        return replace(_found(stored, status, path), kind=kind, severity=severity, private=private)

    def from_shard(self, found: Found, contents: Mapping[str, bytes]) -> None:
        """A finding that another machine has made, with the files of its folder."""
        with self._saving():
            self._announce(self.store.adopt(contents), found.status)

    def _shrinker(self, failing: Failing[Any]) -> Shrinker[Any]:
        return Shrinker(
            failing.target, failing.worker, failing.case, failing.failure, self.shrinking_is_over, self.errors
        )

    def _shrink_unless_repeat(
        self, failing: Failing[Any], shrinker: Shrinker[Any], drawn: Drawn | None
    ) -> Signature | None:
        """It ends as soon as the failure proves to be a defect that the run already has, and returns that one."""
        target = failing.target
        if target.signs_early and (repeated := self.namer.repeated(shrinker)):
            return repeated
        cores = self.claims.cores(bucket_of(failing.failure).manner)
        repeated = None
        signed = {bucket_of(shrinker.failure)} if target.signs_early else set()

        def has_proved_a_repeat() -> bool:
            """It is signed when it has shrunk as far as an earlier failure. Most of the work comes after."""
            nonlocal repeated
            bucket = bucket_of(shrinker.failure)
            if bucket not in signed and any(has_shrunk_to(shrinker.failure, core) for core in cores):
                signed.add(bucket)
                repeated = self.namer.repeated(shrinker)
            return repeated is not None

        shrinker.by_structure(has_proved_a_repeat)
        if repeated or drawn is None or target.is_tiny(shrinker.case):
            return repeated
        # Lowering is cheap, and may show that a failure is not the defect whose ID it has so far.
        if target.lowers_choices or self.claims.claim_full_shrink(shrinker.signature().id, shrinker.failure.kind):
            shrinker.by_choices(drawn.strategy, drawn.source)
        return None

    def _add_trigger(self, failing: Failing[Any], signature: Signature) -> None:
        with self._saving():
            self.store.add_trigger(
                signature.id, trigger(failing), private=self.classifier.is_private(signature, failing)
            )

    def _save(
        self,
        failing: Failing[Any],
        signature: Signature,
        *,
        stored: Entry | Finding | None = None,
        users_own: bool = False,
    ) -> bool:
        """Whether the run now has this finding, or a better one of its defect. `stored` is where the case came from."""
        entry = stored if isinstance(stored, Entry) else None
        candidate = rough_rank(failing.failure.kind, failing.target.encode(failing.case), users_own=users_own)
        if not self.claims.claim(signature.id, candidate):
            if not users_own:
                self._add_trigger(failing, signature)
            # One trigger of a known defect may have regressed while another has always failed.
            if entry and (status := self.classifier.status(signature, failing, entry)) in NEWS:
                self._announce(self.store.get(signature.id) or entry, status)
            return True
        standing = None
        try:
            with self._saving():
                standing = self._in_store(failing, signature) or self._confirmed(failing, signature, stored, users_own)
                standing = standing and self._as_rated(standing)
            if standing:
                self._announce(standing, self.classifier.status(signature, failing, entry))
        finally:
            if self.claims.settle(signature.id, candidate, standing is not None):
                self.first_findings += 1
        return standing is not None

    def _as_rated(self, standing: Finding) -> Finding:
        """The corpus has the last word on the severity of what it knows, since the user may have set it there."""
        entries = self.classifier.catalogue.entries(standing.id)
        rated: list[Severity] = [entry.severity for entry in entries if not is_worse(standing.kind, entry.kind)]
        if not rated or worst_severity(rated) == standing.severity:
            return standing
        return self.store.amend(
            standing.id, lambda record: record.model_copy(update={"severity": worst_severity(rated)})
        )

    def _in_store(self, failing: Failing[Any], signature: Signature) -> Finding | None:
        """What an earlier run has confirmed on this very build needs no second confirmation, unless this is better."""
        earlier = self.store.get(signature.id)
        build = failing.worker.release, failing.worker.facts.get("commit")
        fresh = stored_rank(failing.failure.kind, failing.target.encode(failing.case))
        if earlier is None or earlier.users_own or not is_as_good(earlier, build, fresh):
            return None
        if self.classifier.is_private(signature, failing) and not earlier.private:
            return None
        return earlier

    def _confirmed(
        self, failing: Failing[Any], signature: Signature, stored: Entry | Finding | None, users_own: bool
    ) -> Finding | None:
        """What stands in the store once it is published. None if its reproducer does not show it."""
        target, worker, failure = failing.target, failing.worker, failing.failure
        case = failing.case
        vector_bits = (stored and stored.vector_bits) or target.vector_bits(case, signature, worker.facts)
        if vector_bits and (fitted := target.with_vector_bits(case, vector_bits, worker.facts)) is not None:
            case = fitted  # So that the reproducer sets the width, where the system allows.
        what = reproduction(worker, signature, failure)
        contents = target.reproducer(case, what)
        with self.store.draft(contents) as draft:
            environment = replace(worker.environment, memory=what.memory)
            confirmation = confirm(
                draft, failure.kind, target.system, environment, self.all_is_over, what.timeout, worker.launcher
            )
            if not confirmation.reproduced:
                return None
            record = describe(failing, signature, confirmation, contents)
            update = {
                "aliases": self.classifier.catalogue.names(signature.id)[1:],
                "private": users_own or self.classifier.is_private(signature, failing),
                "users_own": users_own,
                "vector_bits": vector_bits,
            }
            return self.store.publish(draft, record.model_copy(update=update))

    def _announce(self, standing: Entry | Finding, status: Status) -> None:
        """`standing` is what the store now has of the defect, which may be a better finding of an earlier run."""
        self.announce(_found(standing, status, self.store.folder / standing.id))

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FatalError(f"cannot save to {self.store.folder}: {explain(error)}") from None


def _found(stored: Entry | Finding, status: Status, path: Path) -> Found:
    return Found(
        id=stored.id,
        target=stored.target,
        kind=stored.kind,
        subject=tuple(stored.subject),
        status=status,
        path=path,
        private=stored.private,
        severity=stored.severity,
        aliases=tuple(stored.aliases),
    )


def _shrunk(failing: Failing[Any], shrinker: Shrinker[Any]) -> Failing[Any]:
    return replace(failing, case=shrinker.case, failure=shrinker.failure)
