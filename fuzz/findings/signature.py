"""What makes two shrunk findings one defect."""

import hashlib
import re
from collections.abc import Set
from dataclasses import dataclass

from ..verdicts import Failure

_MAX_ID = 96


@dataclass(frozen=True)
class Signature:
    system: str
    subject: tuple[str, ...]  # operators, then the guilty pass if there is one
    cause: str  # the broken rule; for an input that is not invalid, the boundary classes that shrinking left
    backend: str = ""  # only if the default one does not fail too

    @classmethod
    def of(cls, system: str, failure: Failure, vague: Set[str] = frozenset()) -> "Signature":
        """One cause has many symptoms, so the kind counts only where the classes, `vague` ones aside, name none."""
        kind = [] if failure.features - vague else [failure.kind]
        return cls(system, failure.subject, failure.rule or " ".join([*kind, *sorted(failure.features)]))

    @property
    def id(self) -> str:
        """A readable folder name. A hash is added only where shortening or respelling could merge two signatures."""
        text = " ".join(filter(None, (self.system, *self.subject, self.cause, self.backend))).lower()
        slug = re.sub(r"[^a-z0-9]+", "-", text).strip("-")
        if len(slug) <= _MAX_ID and not re.search(r"[^a-z0-9 _-]", text):
            return slug
        return f"{slug[: _MAX_ID - 9].rstrip('-')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
