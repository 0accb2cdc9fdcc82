"""`torch-ranges`: the symbolic layer on whose word Inductor drops masks and bounds checks."""

import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import strategies as st

from ....oracles.indices import Ambiguous, Index, IndexCase
from ....strategies.torch import index_cases
from ...clues import Clues
from ...observation import Observation, Outcome, Request
from ...reproducer import indented, script
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import PASS, Failure, Stage, Verdict, last_line
from ...worker.calls.torch_types import IndexAnalysis, IndexSource
from .. import plain
from ..excerpts import excerpt
from .system import TORCH_SYSTEM

_FUNCTIONS = {
    "floordiv": "FloorDiv",
    "ceildiv": "CeilDiv",
    "mod": "PythonMod",
    "modular": "ModularIndexing",
    "min": "Min",
    "max": "Max",
}
_OPERATORS = {"add": "+", "mul": "*"}
_LEAVES = {"constant", "symbol"}
_ARITIES = dict.fromkeys(_LEAVES, 0) | dict.fromkeys([*_OPERATORS, *_FUNCTIONS], 2) | {"modular": 3}
_MAX_POINTS = 4096
_IMPORTS = """\
from sympy import S, Symbol
from torch.utils._sympy.functions import {names}
from torch.utils._sympy.value_ranges import ValueRanges"""


class Step(enum.Enum):
    """What PyTorch does with an expression, in order. The values are keys of `IndexAnalysis`."""

    BUILT = "built"
    RANGE = "range"
    SIMPLIFIED = "simplified"


_CAUSES = {Step.BUILT: "evaluation", Step.RANGE: "range", Step.SIMPLIFIED: "simplify-with-ranges"}


@dataclass(frozen=True)
class _Witness:
    step: Step
    point: tuple[int, ...]  # a value for each symbol


def _spelled(index: Index) -> str:
    if index.op == "symbol":
        return f"s{index.number}"
    if index.op == "constant":
        return f"S({index.number})"
    arguments = [_spelled(argument) for argument in index.args]
    if index.op in _OPERATORS:
        return f"({arguments[0]} {_OPERATORS[index.op]} {arguments[1]})"
    return f"{_FUNCTIONS[index.op]}({', '.join(arguments)})"


def _by_symbol(values: Iterable[object]) -> str:
    return "{" + ", ".join(f"s{number}: {value}" for number, value in enumerate(values)) + "}"


def _sign(low: int) -> str:
    """A symbol carries the sign that its range has, as PyTorch's own do."""
    if low > 0:
        return ", positive=True"
    return ", nonnegative=True" if low == 0 else ""


def source(case: IndexCase) -> str:
    lines = [f's{at} = Symbol("s{at}", integer=True{_sign(low)})' for at, (low, _) in enumerate(case.bounds)]
    lines.append(f"e = {_spelled(case.expression)}")
    lines.append("bounds = " + _by_symbol(f"ValueRanges({low}, {high})" for low, high in case.bounds))
    if all(low == 0 for low, _ in case.bounds):
        lines.append("loops = " + _by_symbol(high + 1 for _, high in case.bounds))
    return "\n".join(lines) + "\n"


def index_of(tree: list[Any]) -> Index:
    op, arguments, number = tree
    return Index(op, tuple(map(index_of, arguments)), number)


def _ops(index: Index) -> set[str]:
    return {part.op for part in index.parts()} - _LEAVES


def _contradiction(step: Step, found: list[Any], point: tuple[int, ...], want: int) -> list[Any] | int | None:
    """A range that leaves the value out, or the other value that an expression has."""
    if step is Step.RANGE:
        low, high = found
        is_inside = (low is None or low <= want) and (high is None or want <= high)
        return None if is_inside else found
    try:
        got = index_of(found).at(point)
    except Ambiguous:
        return None
    return None if got == want else got


def _first_failure(case: IndexCase, outcome: Outcome) -> Failure | None:
    values = case.values()
    for step in Step:
        if step.value not in outcome.value:
            continue
        for point, want in values.items():
            got = _contradiction(step, outcome.value[step.value], point, want)
            if got is not None:
                return Failure(
                    kind="wrong-result",
                    subject=tuple(sorted(_ops(case.expression) - _OPERATORS.keys())),
                    rule=None,
                    features=frozenset(),
                    expected=f"{_spelled(case.expression)} is {want} at {point}",
                    observed=f"{step.value}: {got}",
                    outcome=outcome,
                    detail=step.value,
                    witness=_Witness(step, point),
                    stage=Stage.COMPILE,
                )
    return None


def _smaller(index: Index) -> Iterator[Index]:
    yield from index.args
    if index.op == "constant":
        for number in (1, 2, 3, -1, -2, -3, abs(index.number), index.number // 2):
            yield replace(index, number=number)
    elif index.op == "symbol":
        yield from (Index("constant", number=2), Index("symbol"))
    elif index.op != "floordiv":
        yield Index("floordiv", index.args[:2])
    for at, argument in enumerate(index.args):
        for smaller in _smaller(argument):
            yield replace(index, args=(*index.args[:at], smaller, *index.args[at + 1 :]))


def _fault(case: IndexCase) -> str | None:
    parts = list(case.expression.parts())
    if any(len(part.args) != _ARITIES.get(part.op) for part in parts):
        return "an unknown operation"
    symbols = {part.number for part in parts if part.op == "symbol"}
    lengths = [high - low + 1 for low, high in case.bounds]
    if (
        not symbols
        or not symbols <= set(range(len(lengths)))
        or len(lengths) > 2
        or min(lengths) <= 0
        or max(lengths) ** 2 > _MAX_POINTS
    ):
        return "no symbol, or ranges that are missing or too long"
    try:
        case.values()
    except Ambiguous as reason:
        return str(reason)
    return None


def _weight(number: int) -> int:
    return 2 * number if number >= 0 else 1 - 2 * number


def clues_of(expression: Index, step: Step) -> Clues:
    """For an expression that is wrong while its operands are right: the outermost operation's rule is at fault."""
    outermost = expression.op
    subject = (outermost,)
    if step is Step.BUILT and expression.args[0].op == outermost:
        subject = ("nested", outermost)
    also = tuple(sorted(_ops(expression) - {outermost}))
    return Clues(
        subject, symptom=_CAUSES[step], also=also, culprit=f"The symbolic {_CAUSES[step]} of {' '.join(subject)}"
    )


class RangesTarget(Target[IndexCase]):
    name = "torch-ranges"
    summary = "Simplification and value ranges of index expressions"
    system = TORCH_SYSTEM
    share = 0.5
    batch = 30

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[IndexCase]:
        return index_cases()

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(op, "operator", "exact") for op in (*_OPERATORS, *_FUNCTIONS)]

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[IndexCase]:
        return self.strategy(facts, options).filter(lambda case: not _ops(case.expression).isdisjoint(names))

    def render(self, case: IndexCase) -> Request:
        return Request(program=None, inputs=[IndexSource(source=source(case))])

    def judge(self, case: IndexCase, observation: Observation) -> list[Verdict]:
        outcome = observation[0].runs[0]
        if outcome.status != "returned":
            result = "unsupported" if outcome.status == "unsupported" else "inconclusive"
            return [Verdict(result, last_line(outcome.message))]
        if failure := _first_failure(case, outcome):
            return [Verdict.of(failure)]
        analysis: IndexAnalysis = outcome.value
        if "error" in analysis:  # These functions are private, and assert what their callers give them.
            return [Verdict("unsupported", f"it raises {analysis['error']}")]
        return [PASS]

    def encode(self, case: IndexCase) -> Any:
        return plain.encode(case)

    def decode(self, data: Any) -> IndexCase:
        case = plain.decode(IndexCase, data)
        if problem := _fault(case):
            raise ValueError(problem)
        return case

    def size(self, case: IndexCase) -> tuple[int, ...]:
        parts = list(case.expression.parts())
        numbers = [part.number for part in parts] + [end for ends in case.bounds for end in ends]
        rare = sum(part.op not in ("floordiv", "add", "mul", "constant") for part in parts)
        return rare, len(parts), len(case.bounds), sum(map(_weight, numbers))

    def is_tiny(self, case: IndexCase) -> bool:
        return True

    def simplify(self, case: IndexCase, failure: Failure) -> Iterator[IndexCase]:
        bounds = case.bounds
        candidates = [replace(case, expression=smaller) for smaller in _smaller(case.expression)]
        candidates.append(replace(case, bounds=bounds[:1]))
        for at, (low, high) in enumerate(bounds):
            for ends in ((0, high - low), (low, high - 1)):
                candidates.append(replace(case, bounds=(*bounds[:at], ends, *bounds[at + 1 :])))
        return (candidate for candidate in candidates if not _fault(candidate))

    def clues(self, case: IndexCase, failure: Failure, probe: Probe[IndexCase]) -> Clues:
        """It blames the smallest part of the expression that fails alone."""
        witness: _Witness = failure.witness
        for part in sorted(case.expression.parts(), key=lambda part: len(list(part.parts())))[:-1]:
            alone = replace(case, expression=part)
            if part.args and not _fault(alone) and probe.fails(alone):
                return clues_of(part, witness.step)
        return clues_of(case.expression, witness.step)

    def reproducer(self, case: IndexCase, what: Reproduction) -> dict[str, bytes]:
        witness: _Witness = what.failure.witness
        want = case.expression.at(witness.point)
        names = sorted(_FUNCTIONS[op] for op in _ops(case.expression) if op in _FUNCTIONS)
        steps = [_IMPORTS.format(names=", ".join(names or ["FloorDiv"]))]
        is_right = f"found.subs({_by_symbol(witness.point)}) == {want}"
        match witness.step:
            case Step.BUILT:
                found = "e"
            case Step.RANGE:
                steps.append(excerpt("torch_ranges", "value_range"))
                found = "value_range(e, bounds)"
                is_right = f"found.lower <= {want} <= found.upper"
            case Step.SIMPLIFIED:
                steps.append(excerpt("torch_ranges", "simplified"))
                found = "simplified(e, loops)"
        steps += [source(case).rstrip(), f"found = {found}", "print(found)"]
        steps.append(f'return "right" if {is_right} else "wrong"')
        body = "def attempt():\n" + indented("\n".join(steps))
        return {"repro.py": script(what, body, wrong="wrong", right=["right"], imports=set(), variables={})}
