"""What a finding says of each of the kernel's own faults."""

from typing import NamedTuple

from .....oracles.ttir import Rule


class Wording(NamedTuple):
    expected: str
    summary: str  # for a title


_IN_BOUNDS_AND_ORDERED = "every access of the kernel is in bounds, and ordered with those that it conflicts with"
WORDINGS = {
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
}


def expectation_of(rule: Rule | None) -> str:
    return WORDINGS[rule].expected if rule else _IN_BOUNDS_AND_ORDERED
