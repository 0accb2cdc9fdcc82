"""`torch-calls`: one call of any ATen operator, held against another of PyTorch's own forms of it."""

import re
import signal
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles.aten import COMPILED_FORMS, Argument, AtenCall, Operand, all_operands, is_defined, is_internal, mapped
from ....oracles.expectation import Unspecified
from ....strategies.torch.aten import Overload, aten_calls
from ...clues import Clues, template_of
from ...observation import Observation, Outcome, Request
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import PASS, Failure, Kind, Verdict, judge_outcome
from ...worker.calls.torch_errors import split_error
from ...worker.calls.torch_types import CallProgram, CallReport, Survey, SurveyBuild, operator_of
from ..tensor.judging import counted
from . import calls_text
from .calls_reproducer import reproducer
from .eager import EXCUSED
from .system import TORCH_SYSTEM

_SHARES = 16
_FORMS = {
    "strides": "with its operands in another layout",
    "meta": "on fake tensors",
    "decomposition": "by its decomposition",
    "inductor-decomposition": "by Inductor's decomposition",
    "out": "with out=",
    "in-place": "in place",
    "backward": "in the backward pass, with another layout",
}
_LARGEST_REAL = 1 << 31


def operators(surveys: Sequence[Survey]) -> dict[str, list[Overload]]:
    """Those that have a valid call. One that only passes it on to a public operator would repeat that one's defects."""
    merged: Survey = {}
    for survey in surveys:
        for name, overload in survey.items():
            known = merged.setdefault(name, {**overload, "samples": []})
            known["samples"] += overload["samples"]
            if known["alias_of"] != overload["alias_of"]:
                known["alias_of"] = None
    found = defaultdict(list)
    for name, overload in sorted(merged.items()):
        if overload["samples"] and (overload["alias_of"] is None or is_internal(overload["alias_of"])):
            samples = [
                {key: calls_text.argument_of(value) for key, value in each.items()} for each in overload["samples"]
            ]
            found[operator_of(name)].append(
                Overload(
                    name=name,
                    types=overload["parameters"],
                    written=overload["written"],
                    out=overload["out"],
                    in_place=overload["in_place"],
                    traits=frozenset(overload["traits"]),
                    samples=sorted(samples, key=_elements),
                )
            )
    return found


def _elements(arguments: Mapping[str, Argument]) -> int:
    return sum(operand.values.array.size for operand in all_operands(arguments))


def _contiguous(call: AtenCall, *names: str) -> AtenCall:
    def plain(argument: Argument) -> Argument:
        return replace(argument, layout="contiguous") if isinstance(argument, Operand) else argument

    return replace(call, arguments={**call.arguments, **{name: mapped(plain, call.arguments[name]) for name in names}})


def _alone(call: AtenCall) -> AtenCall:
    return replace(call, check="survival", twin="", extra_layout="")


def _is_far_fetched(call: AtenCall) -> bool:
    """Whether a change has put in an integer that no real program has."""
    changed = [call.arguments.get(change.operand) for change in call.changes]
    numbers = [item for argument in changed for item in (argument if isinstance(argument, tuple) else [argument])]
    return any(isinstance(number, int) and abs(number) >= _LARGEST_REAL - 2 for number in numbers)


def _unchecked(call: AtenCall, kind: Kind) -> str | None:
    """What an internal operator has taken on trust. Where its public callers let that through, they fail too."""
    if not is_internal(call.op):
        return None
    if not call.is_valid:
        return "unchecked-operand"
    layouts = {call.extra_layout, *(operand.layout for operand in all_operands(call.arguments))}
    is_of_layout = call.check not in COMPILED_FORMS or kind in ("crash", "out-of-bounds")
    return "unchecked-layout" if is_of_layout and layouts - {"", "contiguous"} else None


def _failure(call: AtenCall, outcome: Outcome, kind: Kind, observed: str, expected: str, detail: str = "") -> Failure:
    return Failure(
        kind=kind,
        subject=(operator_of(call.op),),
        rule=_unchecked(call, kind),
        features=frozenset(),
        expected=f"{calls_text.summary(call)} gives {expected}",
        observed=observed,
        outcome=outcome,
        detail=detail,
        maybe_invalid=not call.is_valid,
        shows_heap=detail == "unwritten-memory",
    )


def _judge_report(call: AtenCall, outcome: Outcome) -> Verdict:
    report = CallReport(**outcome.value)
    if not report:
        return PASS
    aspect, description = report.get("aspect", ""), report.get("description", "")
    form = f"{_FORMS[call.check]} ({call.extra_layout})" if call.extra_layout else _FORMS[call.check]
    observed = f"{form}, {description}"
    if aspect == "refusal":
        if call.check not in COMPILED_FORMS:  # A layout or an `out=` may be refused.
            return PASS
        # After a change of shape or of a number, it may be the kernel that lacks a check.
        if any(change.aspect not in ("type", "data") for change in call.changes):
            return Verdict("unsupported", f"refused only {_FORMS[call.check]}")
        detail = f"refusal {template_of(split_error(description)[1])}"
        return Verdict.of(_failure(call, outcome, "rejected-valid", observed, "results, as its kernel does", detail))
    if not is_defined(
        operator_of(call.op), call.arguments, report.get("output", 0), values=aspect not in ("shape", "type")
    ):
        return PASS
    if aspect == "excused":
        return EXCUSED
    if aspect == "unwritten":
        expected = "results that do not depend on what fresh memory holds"
        return Verdict.of(_failure(call, outcome, "wrong-result", description, expected, "unwritten-memory"))
    expected = f"the same results {_FORMS[call.check]}"
    # In those forms, shapes, types and values are each worked out by other lines.
    cause = aspect if call.check in COMPILED_FORMS else call.check
    return Verdict.of(_failure(call, outcome, "wrong-result", observed, expected, cause))


def _cause_of_death(call: AtenCall, failure: Failure, probe: Probe[AtenCall]) -> str:
    """What it needs, in the words of a wrong result: the same fault may as well give one."""
    if not probe.fails(_alone(call)):
        return call.check
    if not probe.fails(_contiguous(_alone(call), *call.arguments)):
        return "strides"
    return "hang" if failure.kind == "hang" else "crash"


def _cause_of_difference(call: AtenCall, failure: Failure, probe: Probe[AtenCall]) -> str:
    """A decomposition that fails as the meta kernel does is taken to serve as that too, as most do."""
    cause = failure.detail.partition(" ")[0]
    if call.check not in COMPILED_FORMS or failure.shows_heap:
        return cause
    is_shared = call.check == "meta" and probe.fails(replace(call, check="decomposition"))
    return f"{'decomposition' if is_shared else call.check}-{cause}"


def _is_polynomial_at_nan(call: AtenCall) -> bool:
    """Those functions are copies of one recurrence, which NaN does not enter."""
    return "_polynomial_" in call.op and any(np.isnan(x.values.array).any() for x in all_operands(call.arguments))


class CallsTarget(Target[AtenCall]):
    name = "torch-calls"
    summary = "A valid call of any ATen operator, with changes, against its other forms"
    system = TORCH_SYSTEM
    oracle = "PyTorch itself: the same operator's kernel, on contiguous operands"
    inventory_of = "CPU operators with a valid call"
    share = 4.0
    engine = "atheris"
    group = 50
    signs_early = True
    lowers_choices = True
    shrink_runs = 120
    survey = Request(_SHARES, range(_SHARES), [SurveyBuild(task="survey", seconds=300)])

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[AtenCall]:
        return aten_calls(operators(facts["survey"]))

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(name, "operator", "consistency") for name in operators(facts["survey"])]

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[AtenCall]:
        every = operators(facts["survey"])
        return aten_calls({name: every[name] for name in names})

    def inventory_on(self, facts: Facts) -> frozenset[str]:
        return frozenset(f"{name}: valid" for name in facts["operators"])

    def render(self, case: AtenCall) -> Request:
        call = CallProgram(
            op=case.op,
            arguments={name: calls_text.plain(argument) for name, argument in case.arguments.items()},
            check=case.check,
            twin=case.twin,
            layout=case.extra_layout,
            has_values=case.has_values,
            guard=case.guard,
            hurried=not case.is_valid,
        )
        return Request([], [call], [{"task": "call"}])  # As an input set, so that a group needs no shared program.

    def judge(self, case: AtenCall, observation: Observation) -> list[Verdict]:
        (outcome,) = observation[0].runs
        if outcome.died_of(signal.SIGPROF):
            return [Verdict("inconclusive", "time limit")]

        def fail(kind: Kind, observed: str) -> Failure:
            return _failure(case, outcome, kind, observed, "results or a clean error", "death")

        if outcome.status == "returned":
            verdict = _judge_report(case, outcome)
        elif outcome.status == "refused" and case.is_valid:
            verdict = Verdict("unsupported", "its kernel refuses this type or layout")
        elif outcome.status == "timed-out" and case.is_valid:
            verdict = Verdict.of(fail("hang", outcome.message))
        else:
            verdict = judge_outcome(Unspecified("no oracle knows it"), outcome, compare=lambda *_: None, fail=fail)
        exercised = [f"{operator_of(case.op)}: valid"] if outcome.status == "returned" and case.is_valid else []
        counts = counted(verdict, "consistency")
        if outcome.status == "returned" and verdict.is_judged and outcome.value.get("aspect") != "refusal":
            counts |= {f"check: {case.check}"}
        return [replace(verdict, exercised=frozenset(exercised), counts=counts)]

    def encode(self, case: AtenCall) -> Any:
        return calls_text.encode(case)

    def decode(self, data: Any) -> AtenCall:
        return calls_text.decode(data)

    def reproducer(self, case: AtenCall, what: Reproduction) -> dict[str, bytes]:
        return {"repro.py": reproducer(case, what)}

    def size(self, case: AtenCall) -> tuple[int, ...]:
        operands = all_operands(case.arguments)
        layouts = [case.extra_layout or "contiguous", *(operand.layout for operand in operands)]
        return (
            not case.is_valid,
            len(case.changes),
            case.check != "survival",
            len(layouts) - layouts.count("contiguous"),
            _elements(case.arguments),
            case.guard != "end",
            len(calls_text.summary(case)),
        )

    def is_tiny(self, case: AtenCall) -> bool:
        return not case.changes and _elements(case.arguments) <= 8

    def simplify(self, case: AtenCall, failure: Failure) -> Iterator[AtenCall]:
        """Only its form: any other edit would be one more change. Its choices shrink instead."""
        yield _alone(case)
        yield _contiguous(case, *case.arguments)
        yield from (_contiguous(case, name) for name in case.arguments)
        if case.extra_layout:
            yield replace(case, extra_layout="contiguous")
        yield replace(case, guard="end")

    def clues(self, case: AtenCall, failure: Failure, probe: Probe[AtenCall]) -> Clues:
        if failure.rule:
            return Clues(
                ("internal-operators",),
                rule=failure.rule,
                also=failure.subject,
                grouped=True,
                culprit="An internal operator",
                summary=f"it does not check its operands' {'layouts' if case.is_valid else 'shapes and values'}",
            )
        clues = Clues(failure.subject, sites_vary=True, far_fetched=_is_far_fetched(case))
        if failure.outcome.status == "returned":
            cause = _cause_of_difference(case, failure, probe)
            if failure.kind == "wrong-result" and _is_polynomial_at_nan(case):
                clues, cause = replace(clues, subject=("special_polynomials",), also=failure.subject), "nan"
            return replace(clues, features=(cause,), summary=re.sub(r"\s+", " ", failure.observed)[:100])
        return replace(clues, symptom=_cause_of_death(case, failure, probe), summary=calls_text.summary(case)[:100])
