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
_ASSEMBLER = re.compile(r"ptxas.*?(?:error|fatal) *: ([^\n]{1,120})")
_NO_COMPLAINT = "Failures have been detected"  # MLIR says this after any failure, and alone after a segfault.
_TYPE = re.compile(r"<.*>|\('.*")  # MLIR's, which differ from one kernel to the next
_UNREACHABLE = re.compile(r"UNREACHABLE executed at \S*/(\w+)\S*")
_FAILED_PASS = re.compile(r"Pipeline failed while executing \[`(?:\w+::)*(\w+)")
_PASS_AFFIXES = re.compile(r"^(?:TritonAMDGPU|TritonNvidiaGPU|TritonGPU|Triton|NVGPU)|Pass$")
_CAMEL_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z][a-z0-9]+")
# Only limits on what a kernel's author has written or asked for. One on a layout that the compiler chose is its fault.
_STATED_LIMIT = re.compile(r"we only support tensor pointer usages inside|requires num_warps|Insufficient registers")
_ADMISSION = re.compile(r"\b(?:TODO|NYI|unsupported|not (?:yet )?(?:support|implement))", re.IGNORECASE)
_DETAIL_WORDS = 6


@dataclass(frozen=True)
class Crash:
    """The witness of a failure to compile."""

    place: str  # the pass, or else the stage
    is_in_pass: bool
    words: str  # the first of the complaint
    is_admitted: bool  # The complaint says that the compiler cannot do this yet.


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
    found = _ASSERTION.search(load.log) or _ASSEMBLER.search(load.message)
    return next(filter(None, found.groups())) if found else last_line(load.message)


def _pass_name(load: Outcome) -> str:
    """As the function that adds it spells it, as far as MLIR's name for it shows that."""
    found = _FAILED_PASS.search(load.log)
    words = _CAMEL_WORD.findall(_PASS_AFFIXES.sub("", found[1])) if found else []
    return "_".join(words).lower()


def _crash(load: Outcome) -> Crash:
    complaint = _complaint(load)
    if complaint.startswith(_NO_COMPLAINT):
        complaint = "without message"
    complaint = _UNREACHABLE.sub(r"unreachable in \1", complaint)
    words = re.findall(r"[A-Za-z]{3,}", _TYPE.sub("", complaint))
    failed_pass = _pass_name(load)
    return Crash(
        place=failed_pass or load.step or "lowering",
        is_in_pass=bool(failed_pass),
        words=" ".join(words[:_DETAIL_WORDS]) or "compiler",
        is_admitted=_ADMISSION.search(_complaint(load)) is not None,
    )


def _compiled(load: Outcome) -> Verdict:
    match load.status:
        case "returned":
            return PASS
        case "unsupported":
            return Verdict("unsupported", load.message)
        case "refused" | "died" if limit := _STATED_LIMIT.search(load.log + load.message):
            return Verdict("unsupported", f"the compiler states a limit: {limit[0]}")
        case "refused" | "died":
            crash = _crash(load)
            return finding(
                "crash",
                load,
                stage=Stage.COMPILE,
                expected=COMPILES,
                observed=f"{last_line(load.message)}: {_complaint(load)}",
                detail=f"{crash.place}: {crash.words}",
                witness=crash,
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
    return f"crash {failure.witness.words}".lower()
