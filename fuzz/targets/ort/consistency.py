"""The oracles that every operator has: ONNX Runtime may not die, read what it never wrote, or contradict itself."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....oracles.expectation import Unspecified
from ....oracles.tensor import Case
from ....oracles.tensor.values import describe
from ....strategies.onnx.calls import operator_name
from ...observation import Build, Outcome
from ...verdicts import PASS, Failure, Kind, Place, Verdict, judge_outcome
from ...worker.calls.ort_shapes import contradicts
from ..tensor.judging import stage_of

UNWRITTEN = "unwritten-memory"
MISINFERRED = "inferred-shape"
"""The `detail` of the two kinds of wrong result."""

NO_ORACLE = Unspecified("no oracle knows this call's result")

_ASSERTION = re.compile(r"(\w+)(?:\.h)?:\d+: .*Assertion")  # of libstdc++, with the header that it is in
# Their results change from run to run in any case.
_RANDOM = frozenset(
    "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Multinomial Bernoulli Dropout Sampling".split()  # noqa: SIM905
)
# With one of these inputs or attributes, the operator's schema leaves a part of its results unspecified.
_PARTLY_UNSPECIFIED = {
    "GroupQueryAttention": {"query_seqlens", "sliding_window_cache"},
    "GatedDeltaNet": {"capture_count"},
}


def subject_of(case: Case) -> str:
    node = case.program.nodes[0]
    return operator_name(node.domain, node.op)


def is_repeatable(case: Case) -> bool:
    node = case.program.nodes[0]
    given = {*node.inputs, *(name for name, value in node.attributes.items() if value != 0)}
    if node.op == "VarlenCausalConvWithState":  # Likewise for malformed offsets, which any change may make.
        return case.changes == ()
    return node.op not in _RANDOM and given.isdisjoint(_PARTLY_UNSPECIFIED.get(node.op, ()))


def judge(case: Case, build: Build) -> Verdict:
    """Of a case with one node and one input set.

    A declaration is no oracle, so it is no finding when a call that it made is refused.
    """
    outcome = build.runs[0]
    is_valid = case.changes == ()

    def fail(kind: Kind, observed: str, expected: str = "", detail: str = "", output: str = "") -> Failure:
        return Failure(
            kind=kind,
            subject=(subject_of(case),),
            rule=None,
            # Operators that die in one routine each need their own check, and so do operands.
            features=frozenset({subject_of(case), *(f"changed {change.operand}" for change in case.changes or ())}),
            expected=expected or "results, or a clean error",
            observed=observed,
            outcome=outcome,
            detail=detail or _place_of_death(outcome),
            stage=stage_of(build),
            place=Place(name=output) if output else None,
            maybe_invalid=not is_valid,
            shows_heap=detail == UNWRITTEN,
        )

    match outcome.status:
        case "refused" if is_valid:
            return Verdict("unsupported", f"a declared call of {subject_of(case)} is refused")
        case "unsupported" if case.changes:
            return PASS
        case "timed-out" if is_valid:
            return Verdict.of(fail("hang", outcome.message))
        case "returned" if isinstance(outcome.value, dict):
            output, observed = _first_unsteady(case.program.outputs, **outcome.value)
            expected = "a clean error, or results that do not depend on what fresh memory holds"
            return Verdict.of(fail("wrong-result", observed, expected, UNWRITTEN, output))
        case "returned" if is_valid:
            for output, dims, result in zip(
                case.program.outputs, build.load.value["shapes"], outcome.value, strict=True
            ):
                if contradicts(dims, result):
                    expected = f"{output} of shape {dims}, as ONNX Runtime itself infers"
                    observed = f"{output} has shape {list(result.shape)}"
                    return Verdict.of(fail("wrong-result", observed, expected, MISINFERRED, output))
    return judge_outcome(NO_ORACLE, outcome, compare=lambda expected, results: None, fail=fail)


def last_words(outcome: Outcome) -> str:
    """Of a death that has left no stack. Damage to the heap shows wherever the allocator next looks, in any words."""
    if outcome.status != "died" or outcome.frames:
        return ""
    if outcome.out_of_bounds:
        return "damaged heap"
    assertion = _ASSERTION.search(outcome.log)
    return f"failed assertion in {assertion[1]}" if assertion else outcome.message


def _place_of_death(outcome: Outcome) -> str:
    """Shrinking keeps to it. Every failed check of a span ends in one function, so there the callers count too."""
    if not outcome.frames:
        return last_words(outcome)
    return outcome.frames[0] if outcome.fault else outcome.site


def _first_unsteady(outputs: Sequence[str], results: list[Any], refilled: list[Any]) -> tuple[str, str]:
    for name, first, second in zip(outputs, results, refilled, strict=True):
        if isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and first.tobytes() != second.tobytes():
            if first.dtype == bool:  # Any byte but 0 would read as True.
                first, second = first.view(np.uint8), second.view(np.uint8)
            return name, f"{name} is {describe(first)}, and with other bytes in fresh memory {describe(second)}"
    return "", "other results, with other bytes in fresh memory"
