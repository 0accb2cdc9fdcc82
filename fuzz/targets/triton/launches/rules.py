"""What a finding says of each fault that the TTIR alone shows."""

from typing import Literal, NamedTuple

from .....oracles.ttir import Rule
from ....verdicts import Failure


class Wording(NamedTuple):
    expected: str
    summary: str  # for a title
    blame: Literal["input", "system"] = "input"


_PLAIN = Wording("every access of the kernel is in bounds, and ordered with those that it conflicts with", "")
_WORDINGS = {
    Rule.MASKED_OFF: Wording(
        "a lane that is masked off, and has no `other`, decides nothing", "the value of a masked-off lane is used"
    ),
    Rule.UNINITIALISED: Wording(
        "an element that nothing has written decides nothing", "an uninitialised element is used"
    ),
    Rule.DIVISION: Wording("an integer division by zero decides nothing", "the result of a division by zero is used"),
    Rule.HINT: Wording("every hint to the compiler is true", "a hint is false"),
    Rule.ASSUMPTION: Wording("every tl.assume is true", "an assumption is false"),
    Rule.ASSERTION: Wording("every tl.device_assert that is compiled in holds", "an assertion fails"),
    Rule.GRID: Wording("the grid is within the device's limits", "the grid is too large"),
    Rule.WRAP: Wording("an offset that can pass 2^31 is computed in 64 bits", "an offset wraps"),
    Rule.ONE_BIT_SUM: Wording("a sum of flags counts them", "the front end adds flags in one bit", "system"),
}


def wording_of(rule: Rule | None) -> Wording:
    return _WORDINGS[rule] if rule else _PLAIN


def rule_of(failure: Failure) -> Rule | None:
    return next((rule for rule in Rule if rule in failure.features), None)
