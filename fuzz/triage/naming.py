"""Which defect a signed failure belongs to: one of the corpus, one that the run has, or one of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..identity import Signature, is_bare, marks, sites_differ, with_site
from ..verdicts import Failure
from .claims import Claims
from .classifier import Classifier
from .describing import Failing
from .recognition import Recogniser
from .shrinking import Shrinker


@dataclass(frozen=True)
class Namer:
    classifier: Classifier
    claims: Claims
    recogniser: Recogniser
    shrinker_of: Callable[[Failing[Any]], Shrinker[Any]]

    def repeated(self, shrinker: Shrinker[Any]) -> Signature | None:
        """The defect that explains the failure as it stands, if the run has it with a symptom at least as bad."""
        signature = self._linked(shrinker.failure, shrinker.signature())
        if signature.clues and signature.clues.tentative:
            return None
        if is_bare(signature, shrinker.failure) and not self.claims.linked(marks(signature, shrinker.failure)):
            return None
        return signature if self.claims.is_claimed(signature.id, shrinker.failure.kind) else None

    def identify(self, failing: Failing[Any], signature: Signature) -> Signature:
        """The signature of a shrunk failure, under the ID of the defect that explains it, if one does."""
        linked = self._linked(failing.failure, signature)
        if is_bare(signature, failing.failure) and self._dies_elsewhere(linked.id, failing):
            signature = with_site(signature, failing.failure)
            linked = self._linked(failing.failure, signature)
        is_unheard_of = not self.classifier.catalogue.entries(linked.id) and not self.claims.is_claimed(linked.id)
        if is_unheard_of and (stored := self.recogniser.stored_defect(signature, failing, self.shrinker_of)):
            id_ = self.classifier.catalogue.id_of(stored.id)
            self.claims.link(linked.id, id_)
            linked = replace(signature, id=id_)
        self.link(failing, linked)
        return linked

    def link(self, failing: Failing[Any], signature: Signature) -> None:
        """Tell the other jobs what this defect looks like on this build."""
        for mark in marks(signature, failing.failure):
            self.claims.link(mark, signature.id)
        if site := failing.failure.outcome.site:
            self.claims.add_site(signature.id, site)

    def _linked(self, failure: Failure, signature: Signature) -> Signature:
        """Under the ID that the corpus or this run already has for its defect."""
        id_ = self.classifier.catalogue.id_for(signature)
        if signature.clues and not self.classifier.catalogue.entries(id_):
            id_ = self.claims.linked([id_, *marks(signature, failure)]) or id_
        return replace(signature, id=id_)

    def _dies_elsewhere(self, id_: str, failing: Failing[Any]) -> bool:
        """Whether the defect with this ID has been seen to die on this build, and never where this failure does."""
        known = [*self.claims.sites(id_), *self.classifier.sites(id_, failing.worker)]
        return bool(known) and all(sites_differ(site, failing.failure.outcome.site) for site in known)
