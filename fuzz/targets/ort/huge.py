"""`ort-huge`: one operator on a tensor of more than 2^31 elements, where an index of 32 bits wraps."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx.parser
from hypothesis import strategies as st

from ....oracles.expectation import Returns
from ....oracles.tensor import Input, Node, Program, Tensor
from ....oracles.tensor.onnx import marked, text
from ....oracles.tensor.onnx.marked import Marked, MarkedCall
from ....strategies.onnx.huge import MOST_RESULT_BYTES, OPERATORS, byte_size, huge_calls
from ...clues import Clues
from ...observation import Observation, Request
from ...reproducer import indented, script
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import Failure, Kind, Verdict, judge_outcome
from ...worker.calls.ort_types import OrtProgram
from .. import plain
from ..excerpts import excerpt
from ..tensor.judging import counted, stage_of
from .base import build, serialized
from .errors import error_template
from .reproducer import opening
from .system import ORT, VARIABLES

_SECONDS = 120
_ROOM = 2 * MOST_RESULT_BYTES  # for the results, and as much again for the kernel's own use

_BODY = """\
feed = {{name: marked_array(**tensor) for name, tensor in {feed}.items()}}
expected = {expected}
model = pathlib.Path(__file__).with_name("model.onnx").read_bytes()
try:
    results = open_session(model, {how.options}, "ORT_DISABLE_ALL", {how.providers}).run(None, feed)
except Exception as error:
    print(error)
    return "refused"
observed = [marks_of(result, {most}) for result in results]
print(observed)
return "right" if observed == expected else "wrong"
"""


def program_of(call: MarkedCall) -> Program:
    inputs = tuple(Input(f"x{number}", x.dtype, x.shape) for number, x in enumerate(call.tensors))
    constants = {f"c{number}": Tensor(list(values), "int64") for number, values in enumerate(call.operands)}
    outputs = tuple(f"y{number}" for number, _ in enumerate(marked.results(call)))
    node = Node(call.op, (*(each.name for each in inputs), *constants), outputs, call.attributes)
    return Program(marked.OPSET, inputs, constants, (node,), outputs)


def _feed(call: MarkedCall) -> dict[str, Any]:
    return {f"x{number}": plain.encode(x) for number, x in enumerate(call.tensors)}


def _most_marks(expected: Sequence[Marked]) -> int:
    """One more than is right, so that a stray one at the end shows too."""
    return 1 + max(len(result.marks) for result in expected)


def _difference(expected: Sequence[Marked], observed: Sequence[Mapping[str, Any]]) -> str | None:
    for number, (right, seen) in enumerate(zip(expected, observed, strict=True)):
        if (right.dtype, list(right.shape)) != (seen["dtype"], seen["shape"]):
            return f"y{number} is {seen['dtype']}{seen['shape']}"
        for pair in itertools.zip_longest(right.marks, map(tuple, seen["marks"])):
            if pair[0] != pair[1]:
                place = min(mark[0] for mark in pair if mark)
                value, wanted = dict(seen["marks"]).get(place, 0), dict(right.marks).get(place, 0)
                return f"element {place} of y{number} is {value}, and should be {wanted}"
    return None


class HugeTensors(Target[MarkedCall]):
    name = "ort-huge"
    summary = "One operator on a tensor of more than 2^31 elements"
    system = ORT
    oracle = "the ONNX operator specification, as an independent oracle computes it on the elements that are not zero"
    inventory_of = "operators"
    opt_in = True
    memory = _ROOM
    signs_early = True
    batch = 1
    shrink_runs = 3

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[MarkedCall]:
        return huge_calls()

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(op, "operator", "exact") for op in OPERATORS]

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[MarkedCall]:
        return huge_calls(names)

    def inventory(self) -> frozenset[str]:
        return frozenset(f"{op}: huge" for op in OPERATORS)

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        return None if settings.get("provider", "CPU").upper() == "CPU" else f"{self.name} runs on the CPU only"

    def render(self, case: MarkedCall) -> Request:
        most = _most_marks(marked.results(case))
        program = OrtProgram(model=serialized(program_of(case)), guard="end", marks=most)
        guards = sum(byte_size(replace(x, shape=(2**32,))) for x in case.tensors)
        needs = {"seconds": _SECONDS, "memory": _ROOM, "address_space": guards + sum(map(byte_size, case.tensors))}
        return Request(program, [_feed(case)], [{**build("off", {}), **needs}])

    def judge(self, case: MarkedCall, observation: Observation) -> list[Verdict]:
        outcome = observation[0].runs[0]
        expected = marked.results(case)

        def fail(kind: Kind, observed: str) -> Failure:
            described = [f"{y.dtype}{list(y.shape)}, all zeros but for {dict(y.marks[:12])}" for y in expected]
            return Failure(
                kind=kind,
                subject=(case.op,),
                rule=None,
                features=frozenset({case.op}),
                expected="; ".join(described) + ", or a clean error",
                observed=observed,
                outcome=outcome,
                stage=stage_of(observation[0]),
            )

        if outcome.status == "refused":  # A kernel may set a limit to its sizes.
            return [Verdict("unsupported", f"refused at this size: {error_template(outcome.message)}")]
        if outcome.status == "timed-out":
            return [Verdict("inconclusive", "time limit")]
        verdict = judge_outcome(
            Returns(expected), outcome, compare=lambda _, observed: _difference(expected, observed), fail=fail
        )
        if not verdict.is_judged:
            return [verdict]
        return [replace(verdict, exercised=frozenset({f"{case.op}: huge"}), counts=counted(verdict, "exact"))]

    def clues(self, case: MarkedCall, failure: Failure, probe: Probe[MarkedCall]) -> Clues:
        return Clues(subject=failure.subject, features=("huge",), summary="a tensor of more than 2^31 elements")

    def size(self, case: MarkedCall) -> tuple[int, ...]:
        return sum(len(x.marks) for x in case.tensors), sum(map(byte_size, case.tensors))

    def is_tiny(self, case: MarkedCall) -> bool:
        return True  # Each run takes seconds, and its call is short already.

    def simplify(self, case: MarkedCall, failure: Failure) -> Iterator[MarkedCall]:
        for count in (1, 3):
            yield replace(case, tensors=tuple(replace(x, marks=x.marks[-count:]) for x in case.tensors))

    def encode(self, case: MarkedCall) -> Any:
        attributes = {name: plain.encode(value) for name, value in case.attributes.items()}
        return {**plain.encode(case), "attributes": attributes}

    def decode(self, data: Any) -> MarkedCall:
        case = plain.decode(MarkedCall, data)
        if fault := marked.fault(case):
            raise ValueError(fault)
        try:
            self.render(case)
        except (onnx.parser.ParseError, TypeError, LookupError, ArithmeticError) as error:
            raise ValueError(f"an attribute or operand has the wrong form ({error})") from None
        return case

    def reproducer(self, case: MarkedCall, what: Reproduction) -> dict[str, bytes]:
        program, expected, how = program_of(case), marked.results(case), opening("CPU")
        running = _BODY.format(
            feed=_feed(case), expected=plain.encode(tuple(expected)), how=how, most=_most_marks(expected)
        )
        steps = [excerpt("marked", "marked_array", "marks_of"), how.definitions, running]
        body = f'MODEL = """{text.render(program)}"""  # as in model.onnx\n\n\ndef attempt():\n'
        body += indented("\n".join(steps))
        right = ["right", "refused"]
        source = script(what, body, wrong="wrong", right=right, imports={"pathlib"}, variables=VARIABLES)
        return {"repro.py": source, "model.onnx": serialized(program)}


HUGE = HugeTensors()
