"""Verdicts on a tensor program."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....oracles.expectation import Huge, Rejects, Returns
from ....oracles.tensor import Case, Evaluation, Program, evaluate
from ....oracles.tensor.operator import Dialect
from ....oracles.tensor.values import Value, compare, describe
from ...observation import Build, Observation, Outcome
from ...target import Strength
from ...verdicts import Failure, Kind, Place, Stage, Verdict, expected_text, judge_outcome, worst

VAGUE_CLASSES = frozenset({"empty", "scalar", "huge", "negative-axis"})
"""Boundary classes so broad that one operator may well have several defects in each."""


def judge(
    case: Case, observation: Observation, dialect: Dialect, families: Mapping[str, Sequence[str]]
) -> list[Verdict]:
    """`families` gives the operators that share their code with each one."""
    verdicts = []
    for input_set, feed in enumerate(case.feeds):
        evaluation = evaluate(case.program, feed, dialect)
        verdict = worst(
            judge_one(case.program, evaluation, build.runs[input_set], input_set, number, stage=stage_of(build))
            for number, build in enumerate(observation)
        )
        failure = verdict.failure
        if failure:
            relatives = frozenset(other for op in failure.subject for other in families.get(op, ()))
            failure = replace(failure, kin=relatives)
        counts = counted(verdict, _strength(case.program, evaluation, dialect))
        verdicts.append(replace(verdict, failure=failure, exercised=exercised(case.program, evaluation), counts=counts))
    return verdicts


def _strength(program: Program, evaluation: Evaluation, dialect: Dialect) -> Strength:
    """By what the oracle had to say of this input set, which may be less than it knows of others."""
    match evaluation.expectation:
        case Returns() if all(dialect.operators[node.op].strength == "exact" for node in program.nodes):
            return "exact"
        case Returns() | Huge() | Rejects():
            return "shape"
        case _:
            return "consistency"


def counted(verdict: Verdict, strength: Strength) -> frozenset[str]:
    """For `Verdict.counts`, so that a summary says how much was judged at each strength."""
    return frozenset({f"strength: {strength}"} if verdict.is_judged else ())


def stage_of(build: Build) -> Stage:
    """For a system that loads a program and then runs it."""
    return Stage.RUN if build.load.status == "returned" else Stage.LOAD


def inventory(dialect: Dialect, ops: Sequence[str]) -> frozenset[str]:
    entries = [dialect.operators[op] for op in ops]
    return frozenset(f"{entry.name}: {name}" for entry in entries for name in ("valid", *entry.rules, *entry.classes))


def exercised(program: Program, evaluation: Evaluation) -> frozenset[str]:
    reached = list(zip(program.nodes, evaluation.classes, strict=False))
    if isinstance(evaluation.expectation, Rejects):
        return frozenset({f"{reached[-1][0].op}: {evaluation.expectation.rule}"})
    valid = ("valid",) if isinstance(evaluation.expectation, Returns) else ()
    return frozenset(f"{node.op}: {name}" for node, classes in reached for name in (*valid, *classes))


class _Difference(NamedTuple):
    output: str
    description: str


def _first_difference(
    outputs: Sequence[str], expected: Returns[tuple[Value, ...]] | Huge, results: list[Any]
) -> _Difference | None:
    if isinstance(expected, Huge):
        first = results[0]  # A worker sends only the shape of a very large result.
        shape = tuple(first["shape"]) if isinstance(first, dict) else np.shape(first)
        return None if shape == expected.shape else _Difference(outputs[0], f"{outputs[0]} has shape {list(shape)}")
    for name, value, result in zip(outputs, expected.values, results, strict=True):
        if mismatch := compare(value, result):
            whole = f" {describe(result)}:" if mismatch.aspect == "values" else ""
            return _Difference(name, f"{name} is{whole} {mismatch.detail}")
    return None


def judge_one(
    program: Program, evaluation: Evaluation, outcome: Outcome, input_set: int, build: int, *, stage: Stage = Stage.RUN
) -> Verdict:
    """`stage` is where the outcome came from. The place of a wrong result is the first output that is wrong."""
    expectation = evaluation.expectation
    place = None

    def describe_difference(expected: Returns[tuple[Value, ...]] | Huge, results: list[Any]) -> str | None:
        nonlocal place
        difference = _first_difference(program.outputs, expected, results)
        if difference is None:
            return None
        place = Place(name=difference.output)
        return difference.description

    def show(values: tuple[Value, ...]) -> str:
        return "; ".join(f"{name} = {describe(value)}" for name, value in zip(program.outputs, values, strict=True))

    def fail(kind: Kind, observed: str) -> Failure:
        rule = expectation.rule if isinstance(expectation, Rejects) else None
        # Evaluation stops at the node that breaks a rule.
        nodes = [program.nodes[len(evaluation.classes) - 1]] if rule else program.nodes
        if kind == "accepted-invalid":
            observed = f"no error, and {show(outcome.value)}"
        return Failure(
            kind=kind,
            subject=tuple(sorted({node.op for node in nodes})),
            rule=rule,
            features=frozenset().union(*evaluation.classes),
            expected=expected_text(expectation, show),
            observed=observed,
            outcome=outcome,
            input_set=input_set,
            build=build,
            stage=stage,
            place=place,
        )

    return judge_outcome(expectation, outcome, compare=describe_difference, fail=fail)
