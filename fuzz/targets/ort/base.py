"""What every ONNX Runtime target does with a tensor Case."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import onnx.parser

from ....oracles.tensor import Case, codec, evaluate
from ....oracles.tensor.onnx import text
from ....oracles.tensor.onnx.schema import OPSETS, program_fault
from ...findings.signature import Signature
from ...observation import Observation, Request
from ...target import Reproduction, Target
from ...verdicts import Failure, Verdict
from ..tensor import judging, simplify
from .dialect import DIALECT
from .reproducer import reproducer
from .system import ORT

LEVELS = {
    "off": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
# The values of each option, simplest first. "every" is each level in turn.
_CHOICES = {"optimize": (*LEVELS, "every"), "guard": ("end", "start")}
_PLAIN_OPSETS = (13, 18, 21)  # Preferred in this order, so that a shrunk case loads in old releases too.


def option(case: Case, name: str) -> str:
    return case.options.get(name, _CHOICES[name][0])


def with_options(case: Case, **options: str) -> Case:
    return replace(case, options={**case.options, **options})


def _levels(case: Case) -> list[str]:
    return list(LEVELS) if option(case, "optimize") == "every" else [option(case, "optimize")]


def _serialized(case: Case) -> bytes:
    return onnx.parser.parse_model(text.render(case.program)).SerializeToString()


class OrtTarget(Target[Case]):
    system = ORT

    def render(self, case: Case) -> Request:
        return Request(
            {"model": _serialized(case), "guard": option(case, "guard")},
            [{name: tensor.array for name, tensor in feed.items()} for feed in case.feeds],
            [{"level": LEVELS[level]} for level in _levels(case)],
        )

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        return judging.judge(case, observation, DIALECT)

    def encode(self, case: Case) -> Any:
        return codec.encode(case)

    def decode(self, data: Any) -> Case:
        case = codec.decode(data)
        if fault := program_fault(case.program):
            raise ValueError(fault)
        for name, allowed in _CHOICES.items():
            if option(case, name) not in allowed:
                raise ValueError(f"option {name} must be one of {', '.join(allowed)}")
        try:
            self.render(case)
            for feed in case.feeds:
                evaluate(case.program, feed, DIALECT)
        except (onnx.parser.ParseError, TypeError, LookupError) as error:
            raise ValueError(f"an attribute or operand has the wrong form ({error})") from None
        return case

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        feeds = case.feeds[: what.failure.input_set + 1]
        expectation = evaluate(case.program, feeds[-1], DIALECT).expectation
        settings = {**self.settings(case), "level": LEVELS[_levels(case)[what.failure.build]]}
        return reproducer(text.render(case.program), _serialized(case), feeds, expectation, settings, what)

    def signature(self, case: Case, failure: Failure, fails: Callable[[Case], bool]) -> Signature:
        return Signature.of(ORT.name, failure, judging.VAGUE_CLASSES)

    def settings(self, case: Case) -> Mapping[str, str]:
        return {"provider": "CPU", **{name: option(case, name) for name in _CHOICES}}

    def size(self, case: Case) -> tuple[int, ...]:
        feeds, *rest = simplify.size(case)
        optimize, guard = (allowed.index(option(case, name)) for name, allowed in _CHOICES.items())
        opset = case.program.opset
        return feeds, optimize, *rest, guard, _PLAIN_OPSETS.index(opset) if opset in _PLAIN_OPSETS else opset

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        def candidates() -> Iterator[Case]:
            if len(case.feeds) == 1:
                yield from (with_options(case, optimize=level) for level in LEVELS)
            yield from simplify.candidates(case, failure.input_set, DIALECT)
            yield with_options(case, guard="end")
            for opset in _PLAIN_OPSETS:
                yield replace(case, program=replace(case.program, opset=opset))

        # A model that breaks its schema is rightly refused, and must not be taken for a rejected valid one.
        return (each for each in candidates() if each.program.nodes and not program_fault(each.program))

    def neighbours(self, case: Case) -> Iterator[Case]:
        program, single = case.program, replace(case, feeds=case.feeds[:1])
        tensors = {name: tensor.array for name, tensor in (*single.feeds[0].items(), *program.constants.items())}
        inputs = simplify.with_values(single, tensors, constant=False)
        undeclared = tuple(replace(each, dims=None) for each in inputs.program.inputs)
        forms = [
            inputs,
            replace(inputs, program=replace(inputs.program, inputs=undeclared)),
            simplify.with_values(inputs, dict(list(tensors.items())[1:]), constant=True),
            replace(case, program=replace(program, opset=min(program.opset + 5, OPSETS[-1]))),
        ]
        for form in forms:
            if not program_fault(form.program):
                yield with_options(form, optimize="all", guard="end")
                yield with_options(form, optimize="off", guard="start")
