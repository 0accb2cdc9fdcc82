"""What the oracles make of an observation."""

import enum
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from ..oracles.expectation import Expectation, Huge, Rejects, Returns, Undecided, Unspecified
from .observation import Outcome

__all__ = ["KINDS", "RESULTS", "Failure", "Kind", "Place", "Stage", "Verdict", "judge_outcome", "worst"]

T = TypeVar("T")

Kind: TypeAlias = Literal[
    "out-of-bounds", "crash", "hang", "race", "wrong-result", "unsound-rewrite", "accepted-invalid", "rejected-valid"
]
KINDS: tuple[Kind, ...] = get_args(Kind)  # worst first

Result: TypeAlias = Literal["pass", "finding", "unsupported", "inconclusive"]
RESULTS: tuple[Result, ...] = get_args(Result)
UNJUDGED_RESULTS: tuple[Result, ...] = ("unsupported", "inconclusive")

_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z]{2,}(?=[.,:]?(?:\s|$))")


class Stage(enum.Enum):
    """When a failure showed."""

    COMPILE = "compile"
    LOAD = "load"  # for a system that prepares a program without compiling it
    RUN = "run"
    PROOF = "proof"  # in a check of what the compiler emitted, with nothing run


@dataclass(frozen=True)
class Place:
    """Where a failure showed, as far as that is known."""

    name: str = ""  # of the output or buffer
    element: int | None = None  # the flat index of its first wrong element
    byte: int | None = None  # the offset of an access that should not have been made
    line: int | None = None  # in the program's source


@dataclass(frozen=True)
class Failure:
    """One way in which a system was wrong. `expected` and `observed` are for people: no code reads them."""

    kind: Kind
    subject: tuple[str, ...]  # the operators or constructs involved
    rule: str | None  # the validity rule that the input breaks; None if the input is not invalid
    features: frozenset[str]  # the boundary classes that the input is in
    expected: str
    observed: str
    outcome: Outcome
    input_set: int = 0
    build: int = 0
    detail: str = ""  # tells failures of one kind apart before shrinking, such as the assertion that failed
    kin: frozenset[str] = frozenset()  # subjects that likely share their code with these, and so their defects
    blame: Literal["system", "input"] = "system"
    witness: Any = field(default=None, compare=False)  # the target's own, such as a solver's counterexample
    stage: Stage = Stage.RUN
    place: Place | None = None
    maybe_invalid: bool = False  # The input is a valid one with a change, and no oracle knows its rules.
    shows_heap: bool = False  # A result depends on what fresh memory held.

    @property
    def symptom(self) -> str:
        """The way of dying, or the words of the system's error without its numbers, types and source locations."""
        if self.detail:
            return self.detail
        if self.kind == "rejected-valid":
            return " ".join(plain_words(self.outcome.message)[-4:])
        if self.kind == "crash" and not self.rule:
            return self.outcome.message
        return ""


@dataclass(frozen=True)
class Verdict:
    """The judgement of one input set. `exercised` names the rules and boundary classes that it reached."""

    result: Result
    reason: str = ""
    failure: Failure | None = None
    exercised: frozenset[str] = frozenset()
    counts: frozenset[str] = frozenset()  # what to count it as, whatever its result: see `Target.must_count`

    @classmethod
    def of(cls, failure: Failure) -> "Verdict":
        return cls("finding", failure.kind, failure)

    @property
    def is_judged(self) -> bool:
        return self.result not in UNJUDGED_RESULTS


PASS = Verdict("pass")
_ORDER = {"finding": 0, "inconclusive": 1, "unsupported": 2, "pass": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict that speaks for several builds of one input set: the first of the most serious."""
    return min(verdicts, key=_gravity)


def _gravity(verdict: Verdict) -> tuple[int, int]:
    kind = KINDS.index(verdict.failure.kind) if verdict.failure else 0
    return _ORDER[verdict.result], kind


def is_worse(kind: Kind, other: Kind) -> bool:
    return KINDS.index(kind) < KINDS.index(other)


def judge_outcome(
    expectation: Expectation[T],
    outcome: Outcome,
    *,
    compare: Callable[[Returns[T] | Huge, Any], str | None],
    fail: Callable[[Kind, str], Failure],
) -> Verdict:
    """The table that most targets judge by.

    `compare(expectation, results)` describes the first difference, if any. `fail(kind, observed)` builds the Failure.
    """

    def finding(kind: Kind, observed: str) -> Verdict:
        return Verdict.of(fail(kind, observed))

    match outcome.status, expectation:
        case "broken", _:
            return Verdict("inconclusive", f"worker error: {last_line(outcome.message)}")
        case "died", _:
            kind = "out-of-bounds" if outcome.out_of_bounds else "crash"
            return finding(kind, f"the process died: {outcome.message}")
        case "timed-out", Returns(may_refuse=None) | Rejects():
            return finding("hang", outcome.message)
        case "timed-out", _:
            return Verdict("inconclusive", "time limit")
        case "unsupported", _:
            return Verdict("unsupported", outcome.message)
        case _, Undecided(reason):
            return Verdict("inconclusive", reason)
        case "exhausted", Returns(may_refuse=None):
            return Verdict("inconclusive", "memory limit")
        case "refused", Returns(may_refuse=None):
            return finding("rejected-valid", f"an error: {outcome.message.strip()}")
        case "returned", Rejects():
            return finding("accepted-invalid", "results, and no error")
        case "returned", Returns() | Huge():
            if difference := compare(expectation, outcome.value):
                return finding("wrong-result", difference)
            return PASS if isinstance(expectation, Returns) else Verdict("inconclusive", "too large to check")
        case _:
            return PASS


def expected_text(expectation: Expectation[T], describe: Callable[[T], str]) -> str:
    match expectation:
        case Returns(values, may_refuse):
            return describe(values) + (", or a clean error" if may_refuse else "")
        case Huge(shape):
            return f"a clean error, or a result of shape {list(shape)}"
        case Rejects(rule):
            return f"a clean error, because the input breaks the rule {rule}"
        case Unspecified(reason) | Undecided(reason):
            return f"anything but a crash ({reason})"


def plain_words(message: str) -> list[str]:
    """Without its numbers, types and source locations."""
    return _PLAIN_WORD.findall(message)


def last_line(text: str) -> str:
    lines = text.strip().splitlines()
    return re.sub(r"\s+", " ", lines[-1])[:200] if lines else ""
