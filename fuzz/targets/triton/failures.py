"""The findings that all the Triton targets make, and the one place where Triton's and CUDA's own errors are read."""

import re
from dataclasses import dataclass, replace
from typing import Any

from ....oracles import ptx, ttir
from ...observation import Observation, Outcome
from ...verdicts import PASS, Failure, Kind, Place, Stage, Verdict, last_line, worst

COMPILES = "the kernel compiles"
SAFE = "every access is aligned, in bounds and ordered, and the kernel ends"
FAULT_KINDS: dict[str, Kind] = {
    "out-of-bounds": "out-of-bounds",
    "misaligned": "crash",
    "trap": "crash",
    "race": "race",
    "divergent-barrier": "hang",
    "runaway": "hang",
}
_DEVICE_ERRORS: dict[str, Kind] = {
    "ILLEGAL_ADDRESS": "out-of-bounds",
    "MISALIGNED_ADDRESS": "crash",
    "ILLEGAL_INSTRUCTION": "crash",
}
_ASSERTION = re.compile(
    r"Assertion [`'](.{1,120})|error: ([^\n]{1,120})|(LLVM ERROR[^\n]{0,120}|UNREACHABLE[^\n]{0,120})"
)
_DETAIL_WORDS = 6


@dataclass(frozen=True)
class MachineFault:
    """The witness of a failure at which the PTX machine stopped."""

    kind: str  # as in `ptx.Fault`
    rule: str = ""


def finding(
    kind: Kind,
    outcome: Outcome,
    *,
    stage: Stage,
    expected: str,
    observed: str,
    detail: str = "",
    place: Place | None = None,
    witness: Any = None,
) -> Verdict:
    """It has no subject yet: `with_failure` adds what only the target knows."""
    failure = Failure(
        kind=kind,
        subject=(),
        rule=None,
        features=frozenset(),
        expected=expected,
        observed=observed,
        outcome=outcome,
        detail=detail,
        witness=witness,
        stage=stage,
        place=place,
    )
    return Verdict.of(failure)


def with_failure(verdict: Verdict, **fields: object) -> Verdict:
    """The verdict with these fields set in its failure, if it has one."""
    return replace(verdict, failure=replace(verdict.failure, **fields)) if verdict.failure else verdict


def wrong_result(mismatch: ttir.Mismatch, outcome: Outcome) -> Verdict:
    return finding(
        "wrong-result",
        outcome,
        stage=Stage.RUN,
        expected=mismatch.expected,
        observed=mismatch.observed,
        place=Place(name=mismatch.buffer, element=mismatch.element),
    )


def machine_stopped(error: ptx.Fault | ptx.Unknown, outcome: Outcome) -> Verdict:
    if isinstance(error, ptx.Unknown):
        return Verdict("inconclusive", f"the machine does not know {error}")
    return finding(
        FAULT_KINDS[error.kind],
        outcome,
        stage=Stage.RUN,
        expected=SAFE,
        observed=str(error),
        detail=error.rule or error.kind,
        place=None if error.buffer is None else Place(name=error.buffer, byte=error.byte),
        witness=MachineFault(error.kind, error.rule),
    )


def device_stopped(outcome: Outcome) -> Verdict:
    """A launch on a real GPU did not return. Only some of CUDA's errors are the kernel's doing."""
    kind: Kind | None = "hang" if outcome.status == "timed-out" else None
    for error, kind_of_error in _DEVICE_ERRORS.items():
        if error in outcome.message:
            kind = kind_of_error
    if kind is None:
        return Verdict("inconclusive", f"the device: {last_line(outcome.message) or outcome.status}")
    return finding(kind, outcome, stage=Stage.RUN, expected=SAFE, observed=outcome.message)


def _complaint(load: Outcome) -> str:
    """The compiler's first word on why it failed."""
    found = _ASSERTION.search(load.log)
    return next(filter(None, found.groups())) if found else last_line(load.message)


def _compiled(load: Outcome) -> Verdict:
    match load.status:
        case "returned":
            return PASS
        case "unsupported":
            return Verdict("unsupported", load.message)
        case "refused" | "died":
            complaint = _complaint(load)
            words = re.findall(r"[A-Za-z]{3,}", re.sub(r"<.*>", "", complaint))
            return finding(
                "crash",
                load,
                stage=Stage.COMPILE,
                expected=COMPILES,
                observed=f"{last_line(load.message)}: {complaint}",
                detail=" ".join(words[:_DETAIL_WORDS]) or "compiler",
            )
        case "broken":
            return Verdict("inconclusive", f"compiling: broken: {last_line(load.message)}")
        case _:
            return Verdict("inconclusive", f"compiling: {load.status}")


def compilation(observation: Observation) -> Verdict:
    """The verdict on the worst of the builds' loads."""
    return worst(with_failure(_compiled(build.load), build=number) for number, build in enumerate(observation))


def crash_cause(failure: Failure) -> str:
    """For the ID of a failure to compile: the compiler's complaint says which defect it is."""
    return f"crash {failure.detail}".lower()
