"""What makes two shrunk findings one defect."""

import hashlib
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from ..verdicts import Failure

__all__ = ["Signature", "cause_of"]

_MAX_ID = 96


@dataclass(frozen=True)
class Signature:
    id: str
    subject: tuple[str, ...]  # operators, then the guilty pass if there is one
    cause: str
    backend: str = ""  # only if the default one does not fail too

    @classmethod
    def named(
        cls, system: str, subject: Sequence[str], cause: str, backend: str = "", *, also: Sequence[str] = ()
    ) -> "Signature":
        """`also` are further subjects with the same defect, which stay out of the id.

        The id is a readable folder name. A hash is added only where shortening or respelling could merge two.
        """
        text = " ".join(filter(None, (system, *subject, cause, backend))).lower()
        slug = re.sub(r"[^a-z0-9]+", "-", text).strip("-")
        if len(slug) > _MAX_ID or re.search(r"[^a-z0-9 _-]", text):
            slug = f"{slug[: _MAX_ID - 9].rstrip('-')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        return cls(slug, (*subject, *also), cause, backend)


def cause_of(failure: Failure, vague: Set[str] = frozenset()) -> str:
    """The broken rule, or else the boundary classes that shrinking left.

    One cause has many symptoms, so the kind counts only where there is no class but `vague` ones.
    """
    specific = failure.features - vague
    return failure.rule or " ".join(sorted(specific) or [failure.kind, *sorted(failure.features)])
