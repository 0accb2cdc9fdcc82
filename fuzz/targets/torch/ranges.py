"""`torch-ranges`: the symbolic layer on whose word Inductor drops masks and bounds checks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from ....oracles.indices import Ambiguous, Index, IndexCase
from ....strategies.torch import index_cases
from ...identity import Signature
from ...observation import Observation, Request
from ...reproducer import indented, script
from ...target import Facts, Probe, Reproduction, Target
from ...verdicts import PASS, Failure, Verdict, last_line
from .. import plain
from .system import TORCH_SYSTEM

_SPELLINGS = {"add": "({} + {})", "mul": "({} * {})", "floordiv": "FloorDiv({}, {})", "ceildiv": "CeilDiv({}, {})"}
_SPELLINGS |= {
    "mod": "PythonMod({}, {})",
    "modular": "ModularIndexing({}, {}, {})",
    "min": "Min({}, {})",
    "max": "Max({}, {})",
}
_STAGES = ("built", "range", "simplified")
_MAX_POINTS = 4096
_IMPORTS = """\
from sympy import S, Symbol
from torch._inductor.sizevars import SizeVarAllocator
from torch.utils._sympy.functions import {names}
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy
"""


def _spelled(index: Index) -> str:
    if not index.args:
        return f"s{index.number}" if index.op == "symbol" else f"S({index.number})"
    return _SPELLINGS[index.op].format(*map(_spelled, index.args))


def source(case: IndexCase) -> str:
    """A symbol carries the sign that its range has, as PyTorch's own do."""
    signs = [", positive=True" if low > 0 else ", nonnegative=True" * (low == 0) for low, _ in case.bounds]
    lines = [f's{at} = Symbol("s{at}", integer=True{sign})' for at, sign in enumerate(signs)]
    lines.append(f"e = {_spelled(case.expression)}")
    lines.append(f"bounds = {{{', '.join(f's{at}: ValueRanges{each}' for at, each in enumerate(case.bounds))}}}")
    if all(low == 0 for low, _ in case.bounds):
        lines.append(f"loops = {{{', '.join(f's{at}: {high + 1}' for at, (_, high) in enumerate(case.bounds))}}}")
    return "\n".join(lines) + "\n"


def _index(tree: list[Any]) -> Index:
    return Index(tree[0], tuple(map(_index, tree[1])), tree[2])


def _contradiction(stage: str, found: list[Any], point: tuple[int, ...], want: int) -> object:
    """A range that leaves the value out, or the other value that an expression has. None is an open end."""
    if stage == "range":
        low, high = (want if each is None else each for each in found)
        return None if low <= want <= high else found
    try:
        return None if (got := _index(found).at(point)) == want else got
    except Ambiguous:
        return None


def _smaller(index: Index) -> Iterator[Index]:
    yield from index.args
    if index.op == "constant":
        yield from (replace(index, number=each) for each in (1, 2, 3, -1, -2, -3, abs(index.number), index.number // 2))
    elif index.op == "symbol":
        yield from (Index("constant", number=2), Index("symbol"))
    elif index.op != "floordiv":
        yield Index("floordiv", index.args[:2])
    for at, arg in enumerate(index.args):
        yield from (replace(index, args=(*index.args[:at], each, *index.args[at + 1 :])) for each in _smaller(arg))


def _fault(case: IndexCase) -> str | None:
    parts, sizes = list(case.expression.parts()), [high - low + 1 for low, high in case.bounds]
    arities = {"constant": 0, "symbol": 0} | {op: text.count("{}") for op, text in _SPELLINGS.items()}
    if any(len(each.args) != arities.get(each.op) for each in parts):
        return "an unknown operation"
    symbols = [each.number for each in parts if each.op == "symbol"]
    if (
        not symbols
        or not set(symbols) <= set(range(len(sizes)))
        or len(sizes) > 2
        or not 0 < min(sizes) <= max(sizes) ** 2 <= _MAX_POINTS
    ):
        return "no symbol, or ranges that are missing or too long"
    try:
        case.values()
    except Ambiguous as reason:
        return str(reason)
    return None


class RangesTarget(Target[IndexCase]):
    name = "torch-ranges"
    summary = "Simplification and value ranges of index expressions"
    system = TORCH_SYSTEM
    share = 0.5
    batch = 30

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[IndexCase]:
        return index_cases()

    def render(self, case: IndexCase) -> Request:
        return Request(None, [{"source": source(case)}])

    def judge(self, case: IndexCase, observation: Observation) -> list[Verdict]:
        outcome, values = observation[0].runs[0], case.values()
        if outcome.status != "returned":
            return [
                Verdict(
                    "unsupported" if outcome.status == "unsupported" else "inconclusive", last_line(outcome.message)
                )
            ]
        for stage in (each for each in _STAGES if each in outcome.value):
            found = outcome.value[stage]
            for point, want in values.items():
                if (got := _contradiction(stage, found, point, want)) is not None:
                    subject = tuple(
                        sorted({each.op for each in case.expression.parts()} - {"constant", "symbol", "add", "mul"})
                    )
                    expected, observed = f"{_spelled(case.expression)} is {want} at {point}", f"{stage}: {got}"
                    failure = Failure(
                        "wrong-result",
                        subject,
                        None,
                        frozenset(),
                        expected,
                        observed,
                        outcome,
                        detail=stage,
                        witness=point,
                    )
                    return [Verdict("finding", "wrong-result", failure)]
        # These functions are private, and assert what their callers give them.
        return [Verdict("unsupported", f"it raises {outcome.value['error']}") if "error" in outcome.value else PASS]

    def encode(self, case: IndexCase) -> Any:
        return plain.encode(case)

    def decode(self, data: Any) -> IndexCase:
        if problem := _fault(case := plain.decode(IndexCase, data)):
            raise ValueError(problem)
        return case

    def size(self, case: IndexCase) -> tuple[int, ...]:
        parts = list(case.expression.parts())
        numbers = [each.number for each in parts] + [each for pair in case.bounds for each in pair]
        rare = sum(each.op not in ("floordiv", "add", "mul", "constant") for each in parts)
        return rare, len(parts), len(case.bounds), sum(2 * abs(each) + (each < 0) for each in numbers)

    def is_tiny(self, case: IndexCase) -> bool:
        return True

    def simplify(self, case: IndexCase, failure: Failure) -> Iterator[IndexCase]:
        bounds = case.bounds
        candidates = [
            *(replace(case, expression=each) for each in _smaller(case.expression)),
            replace(case, bounds=bounds[:1]),
        ]
        for at, (low, high) in enumerate(bounds):
            candidates += [
                replace(case, bounds=(*bounds[:at], each, *bounds[at + 1 :]))
                for each in ((0, high - low), (low, high - 1))
            ]
        return (each for each in candidates if not _fault(each))

    def signature(self, case: IndexCase, failure: Failure, probe: Probe[IndexCase]) -> Signature:
        """The outermost operation is the one whose rule is wrong."""
        inner = {each.op for arg in case.expression.args for each in arg.parts()} - {"constant", "symbol"}
        cause = {"built": "evaluation", "range": "range", "simplified": "simplify-with-ranges"}[failure.detail]
        nested = ["nested"] * (failure.detail == "built" and case.expression.args[0].op == case.expression.op)
        return Signature.named("torch", [*nested, case.expression.op], cause, also=sorted(inner - {case.expression.op}))

    def reproducer(self, case: IndexCase, what: Reproduction) -> dict[str, bytes]:
        point, names = (
            what.failure.witness,
            sorted({_SPELLINGS.get(x.op, "(").partition("(")[0] for x in case.expression.parts()} - {""}),
        )
        want, at = case.expression.at(point), ", ".join(f"s{number}: {each}" for number, each in enumerate(point))
        found = {
            "built": "e",
            "range": "bound_sympy(e, bounds)",
            "simplified": "SizeVarAllocator().simplify_with_ranges(e, loops)",
        }
        right = (
            f"found.lower <= {want} <= found.upper"
            if what.failure.detail == "range"
            else f"found.subs({{{at}}}) == {want}"
        )
        steps = f'print(found := {found[what.failure.detail]})\nreturn "right" if {right} else "wrong"'
        body = "def attempt():\n" + indented(
            _IMPORTS.format(names=", ".join(names or ["FloorDiv"])) + source(case) + steps
        )
        return {"repro.py": script(what, body, wrong="wrong", right=["right"], imports=set(), variables={})}
