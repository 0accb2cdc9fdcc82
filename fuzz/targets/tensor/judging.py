"""Verdicts on a tensor program."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....oracles.expectation import Huge, Rejects, Returns
from ....oracles.tensor import Case, Evaluation, Program, evaluate
from ....oracles.tensor.operator import Dialect
from ....oracles.tensor.values import Value, compare, describe
from ...observation import Observation, Outcome
from ...verdicts import Failure, Kind, Verdict, expected_text, judge_outcome, worst

VAGUE_CLASSES = frozenset({"empty", "scalar", "huge", "negative-axis"})
"""Boundary classes so broad that one operator may well have several defects in each."""


def judge(case: Case, observation: Observation, dialect: Dialect, kin: Mapping[str, Sequence[str]]) -> list[Verdict]:
    """`kin` gives the operators that share their code with each one."""
    verdicts = []
    for index, feed in enumerate(case.feeds):
        evaluation = evaluate(case.program, feed, dialect)
        verdict = worst(
            judge_one(case.program, evaluation, build.runs[index], index, number)
            for number, build in enumerate(observation)
        )
        if failure := verdict.failure:
            relatives = frozenset(other for op in failure.subject for other in kin.get(op, ()))
            verdict = replace(verdict, failure=replace(failure, kin=relatives))
        verdicts.append(Verdict(verdict.result, verdict.reason, verdict.failure, exercised(case.program, evaluation)))
    return verdicts


def inventory(dialect: Dialect, ops: Sequence[str]) -> frozenset[str]:
    entries = [dialect.operators[op] for op in ops]
    return frozenset(f"{each.name}: {name}" for each in entries for name in ("valid", *each.rules, *each.classes))


def exercised(program: Program, evaluation: Evaluation) -> frozenset[str]:
    reached = list(zip(program.nodes, evaluation.classes, strict=False))
    if isinstance(evaluation.expectation, Rejects):
        return frozenset({f"{reached[-1][0].op}: {evaluation.expectation.rule}"})
    valid = ("valid",) if isinstance(evaluation.expectation, Returns) else ()
    return frozenset(f"{node.op}: {name}" for node, classes in reached for name in (*valid, *classes))


def judge_one(program: Program, evaluation: Evaluation, outcome: Outcome, input_set: int, build: int) -> Verdict:
    expectation = evaluation.expectation

    def difference(expected: Returns[tuple[Value, ...]] | Huge, results: list[Any]) -> str | None:
        if isinstance(expected, Huge):
            first = results[0]  # A worker sends only the shape of a very large result.
            shape = tuple(first["shape"]) if isinstance(first, dict) else np.shape(first)
            return None if shape == expected.shape else f"{program.outputs[0]} has shape {list(shape)}"
        for name, value, result in zip(program.outputs, expected.values, results, strict=True):
            if mismatch := compare(value, result):
                whole = f" {describe(result)}:" if mismatch.aspect == "values" else ""
                return f"{name} is{whole} {mismatch.detail}"
        return None

    def show(values: tuple[Value, ...]) -> str:
        return "; ".join(f"{name} = {describe(value)}" for name, value in zip(program.outputs, values, strict=True))

    def fail(kind: Kind, observed: str) -> Failure:
        rule = expectation.rule if isinstance(expectation, Rejects) else None
        nodes = [program.nodes[len(evaluation.classes) - 1]] if rule else program.nodes
        if kind == "accepted-invalid":
            observed = f"no error, and {show(outcome.value)}"
        subject, features = tuple(sorted({node.op for node in nodes})), frozenset().union(*evaluation.classes)
        expected = expected_text(expectation, show)
        return Failure(kind, subject, rule, features, expected, observed, outcome, input_set, build)

    return judge_outcome(expectation, outcome, compare=difference, fail=fail)
