"""When two failures are one defect, and which of them to keep. Nothing else decides that.

A `Bucket` guesses, at no cost. A `Signature` names the defect from its target's `Clues`, and within one build its
`marks` tie further failures to that name. While shrinking, `stands_for` keeps to one defect.
"""

import hashlib
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .clues import Clues
from .verdicts import KINDS, Failure, Kind, Stage, is_worse

__all__ = ["Signature", "cause_of"]

_MAX_ID = 96
_HASH_DIGITS = 8


class Manner(NamedTuple):
    """How a case fails."""

    kind: Kind
    rule: str | None
    symptom: str


class Bucket(NamedTuple):
    """A cheap key for "probably the same defect", known before shrinking."""

    manner: Manner
    involved: frozenset[str]  # the subjects, and for a valid input its boundary classes


def bucket_of(failure: Failure) -> Bucket:
    if not failure.rule and failure.outcome.site:
        return Bucket(Manner(failure.kind, None, failure.outcome.site), failure.features)
    involved = frozenset(failure.subject)
    if not failure.rule:
        involved |= failure.features
    return Bucket(Manner(failure.kind, failure.rule, failure.symptom), involved)


def core_of(original: Failure, shrunk: Failure) -> Bucket:
    """The bucket in which to gather later failures like `original`.

    Shrinking may have swapped a subject for another of its family, and later failures will come under the first name.
    """
    core = bucket_of(shrunk)
    involved = bucket_of(original).involved
    return core if core.involved <= involved else Bucket(core.manner, involved)


def has_shrunk_to(failure: Failure, core: frozenset[str]) -> bool:
    """Whether no more is left of this failure than was left of an earlier one."""
    return set(failure.subject) <= core <= bucket_of(failure).involved


def stands_for(failure: Failure, original: Failure) -> bool:
    """Whether shrinking may move from `original` to `failure`, without slipping to another defect."""
    subject = set(failure.subject)
    if failure.rule != original.rule or not subject <= {*original.subject, *original.kin}:
        return False
    is_relative = not subject <= set(original.subject)
    if is_relative and len(subject) == 1 and sites_differ(failure.outcome.site, original.outcome.site):
        return False  # The two operators do not share this code after all.
    if failure.rule is not None:  # An invalid input's symptoms vary: keep the worst.
        return not is_worse(original.kind, failure.kind)
    is_part = not is_relative and len(original.subject) > 1 and original.stage is not Stage.COMPILE
    if is_part and original.kind == "rejected-valid" and failure.kind == "wrong-result":
        return True  # What refused was only the consumer of a wrong result.
    same_manner = failure.kind == original.kind and failure.symptom == original.symptom
    return same_manner and failure.features <= original.features


def sites_differ(site: str, other: str) -> bool:
    """In the innermost frame, if both are known. The frames outside it are only two ways to get there."""
    return bool(site and other) and site.partition(" ")[0] != other.partition(" ")[0]


def may_be_recorded_defect(failure: Failure, recorded: Kind) -> bool:
    """Whether a stored case that fails so on another release may be showing the same defect.

    An invalid input's symptoms vary. But an old release may refuse a valid one, or crash, for another reason.
    """
    return failure.kind == recorded or bool(failure.rule) or failure.kind not in ("rejected-valid", "crash")


class Rank(NamedTuple):
    """Of two findings with one ID, the lower is the one to keep: the worse kind, then the simpler case."""

    mildness: int
    size: tuple[int, ...]


def rank(kind: Kind, size: tuple[int, ...]) -> Rank:
    return Rank(KINDS.index(kind), size)


@dataclass(frozen=True)
class Signature:
    id: str
    subject: tuple[str, ...]  # operators, then the guilty pass if there is one
    cause: str
    backend: str = ""  # only if the default one does not fail too
    clues: Clues | None = field(default=None, compare=False)  # from which it was made, if its target offers any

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
            start = slug[: _MAX_ID - _HASH_DIGITS - 1].rstrip("-")
            slug = f"{start}-{hashlib.sha256(text.encode()).hexdigest()[:_HASH_DIGITS]}"
        return cls(slug, (*subject, *also), cause, backend)


def signature_of(system: str, clues: Clues, kind: Kind) -> Signature:
    """The most telling clue is the cause. A pass's own error says enough, whichever operators led to it.

    Features come before the error, since one cause may end in an error or in a wrong result.
    """
    subject, also = clues.subject, clues.also
    if clues.guilty_pass and clues.template:
        subject, also = (), (*subject, *also)
    if clues.guilty_pass:
        subject = (*subject, clues.guilty_pass)
    cause = clues.rule or " ".join(clues.features) or clues.operand or clues.template or clues.symptom or kind
    return replace(Signature.named(system, subject, cause, clues.backend, also=also), clues=clues)


def marks(signature: Signature, failure: Failure) -> list[str]:
    """Failures of one build that have one of these in common are one defect, whatever their signatures."""
    clues = signature.clues
    if clues is None:
        return []
    found = []
    if failure.outcome.site and clues.operand:
        # Operators that each lack a check may well die in one routine. They share a defect if they share the way there.
        found += [" ".join([*clues.subject, failure.outcome.site]), " ".join(failure.outcome.frames)]
        found.append(f"{clues.operand} at {failure.outcome.site}")  # Or if they die there of the same operand.
    elif clues.operand:
        found.append(" ".join([*clues.subject, clues.operand]))
    elif failure.outcome.site:
        # In a kernel, each missing check needs its own fix, even where all end in one instruction.
        features = () if clues.guilty_pass else clues.features
        found.append(" ".join([failure.outcome.site, clues.rule, *features]))
        if _name_no_cause(clues):  # So that it meets the same death with a needless change to an operand.
            found.append(" ".join([*clues.subject, failure.outcome.site]))
    if clues.template and not clues.guilty_pass:
        found.append(" ".join([*clues.subject, clues.backend, clues.template]))
    return found


def is_bare(signature: Signature, failure: Failure) -> bool:
    """Whether it is a death with no clue to its cause but the site, which then has to tell two defects apart."""
    clues = signature.clues
    if clues is None or not failure.outcome.site:
        return False
    return _name_no_cause(clues) and not clues.sites_vary


def _name_no_cause(clues: Clues) -> bool:
    return not (clues.rule or clues.template or clues.features or clues.operand)


def with_site(signature: Signature, failure: Failure) -> Signature:
    """For a bare death whose ID another has. It holds for other builds only once a stored case lends it."""
    digest = hashlib.sha256(failure.outcome.site.partition(" ")[0].encode()).hexdigest()[:_HASH_DIGITS]
    return replace(signature, id=f"{signature.id}-at-{digest}")


def cause_of(failure: Failure, vague: Set[str] = frozenset()) -> str:
    """The broken rule, or else the boundary classes that shrinking left.

    One cause has many symptoms, so the kind counts only where there is no class but `vague` ones.
    """
    if failure.rule:
        return failure.rule
    if specific := failure.features - vague:
        return " ".join(sorted(specific))
    return " ".join([failure.kind, *sorted(failure.features)])
