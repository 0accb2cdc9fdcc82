"""What a target can learn of a failure's cause. `identity.py` names the defect from these."""

import re
from dataclasses import dataclass

__all__ = ["Clues", "template_of"]

_TEMPLATE_WORDS = 7
_LOOSE_ENDS = frozenset("and be but expected for got in is must not of or the to with".split())  # noqa: SIM905
# What differs from one program to the next: quotations, and whatever stands in brackets.
_PARTICULAR = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|`[^`]*`|<.*>|\([^()]*\)|\[[^][]*\]|\{[^{}]*\}""")
_WORD = re.compile(r"(?<!\S)[A-Za-z][A-Za-z_]+(?=[.,:;!]?(?:\s|$))")


@dataclass(frozen=True)
class Clues:
    """Each is something without which the failure goes away, or the system's own word on it."""

    subject: tuple[str, ...] = ()  # the guilty node's operator, or the operators and constructs that are needed
    guilty_pass: str = ""  # the pass or layer whose absence cures it
    rule: str = ""  # that the input breaks
    template: str = ""  # of the system's error or failed assertion: see `template_of`
    features: tuple[str, ...] = ()  # of the input, each of whose removal cures it
    symptom: str = ""  # names the cause if no other clue does, in place of the failure's kind
    backend: str = ""  # only if the default one does not fail too
    also: tuple[str, ...] = ()  # further subjects with the same defect, which stay out of the ID
    far_fetched: bool = False  # It needs a value that no real program has, such as a stride of 2^63 - 1.
    grouped: bool = False  # It gathers the operators that lack one kind of check, which their vendor ranks lowest.
    # For a title, where the clues above do not read well: what is at fault, and the cause.
    culprit: str = ""
    summary: str = ""
    tentative: bool = False  # The case may hold a second defect, which only shrinking would tell apart.
    operand: str = ""  # where no rule is known: the one that is overrun, or else whose change causes the failure
    sites_vary: bool = False  # One defect dies in several places, such as once for each element type.
    formerly: str = ""  # the ID that an earlier release gave such a case, by which users may have muted it


def template_of(message: str) -> str:
    """The first words of an error, without its names, numbers, types and paths."""
    words = [word.lower() for word in _WORD.findall(_PARTICULAR.sub(" ", message))[:_TEMPLATE_WORDS]]
    while len(words) > 1 and words[-1] in _LOOSE_ENDS:
        words.pop()
    return " ".join(words)
