"""What every ONNX Runtime target does with a tensor Case."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import onnx.parser

from ....oracles.tensor import Case, Program, codec, evaluate
from ....oracles.tensor.onnx import text
from ....oracles.tensor.onnx.schema import OPSETS, program_fault
from ...clues import Clues
from ...identity import Signature
from ...observation import Observation, Request
from ...pictures import Picture
from ...target import Facts, Probe, Reproduction, Target
from ...verdicts import Failure, Verdict
from ...worker.calls.ort_types import OrtBuild, OrtProgram
from ..tensor import editing, graphs, judging, simplify
from ..tensor.options import Choices, with_options
from ..tensor.picture import picture
from . import families
from .clues import clues_of
from .dialect import DIALECT, dialect
from .errors import with_template
from .optimizers import lost_kernels_refused
from .reproducer import reproducer
from .sending import guarded_constants, sent_feed
from .system import ORT, provider_named, provider_problem, vector_bits_needed

LEVELS = {
    "off": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
# "every" is each level in turn.
_CHOICES = Choices({"optimize": (*LEVELS, "every"), "guard": ("end", "start")}, others=("provider",))
option = _CHOICES.of
_PLAIN_OPSETS = (13, 18, 21)  # Preferred in this order, so that a shrunk case loads in old releases too.


def provider(case: Case) -> str:
    return case.options.get("provider", "CPU")


def check_options(case: Case) -> None:
    if fault := _CHOICES.fault(case):
        raise ValueError(fault)
    if not provider(case).isalnum():
        raise ValueError("option provider must be a provider's name")


def _levels(case: Case) -> list[str]:
    return list(LEVELS) if option(case, "optimize") == "every" else [option(case, "optimize")]


def build(level: str, options: Mapping[str, str]) -> OrtBuild:
    """What the worker needs to know of one level. The option "without" is set only while looking for a guilty pass."""
    provider = options.get("provider", "CPU")
    without = options.get("without")
    return OrtBuild(
        level=LEVELS[level], provider=provider, gpu=provider != "CPU", without=without.split() if without else None
    )


def serialized(program: Program) -> bytes:
    return onnx.parser.parse_model(text.render(program)).SerializeToString()


def _undeclared(case: Case) -> Case:
    return editing.changed(case, inputs=tuple(replace(declared, dims=None) for declared in case.program.inputs))


class OrtTarget(Target[Case]):
    system = ORT
    oracle = "the ONNX operator specification, as an independent oracle computes it with checked arithmetic"
    signs_early = True
    stride = 50

    def render(self, case: Case) -> Request:
        return Request(
            program=self._program(case),
            inputs=[sent_feed(case.program, feed) for feed in case.feeds],
            builds=[build(level, case.options) for level in _levels(case)],
        )

    def _program(self, case: Case) -> OrtProgram:
        """The option "only" is set only while looking for the operand that is overrun."""
        program = OrtProgram(model=serialized(case.program), guard=option(case, "guard"))
        if "off" in _levels(case):
            program["constants"] = guarded_constants(case.program, provider(case))
        if "only" in case.options:
            program["only"] = case.options["only"].split()
        return program

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        if provider(case) == "CPU":
            observation = lost_kernels_refused(observation)
        verdicts = judging.judge(case, observation, dialect(provider(case)), families.kin(case))
        return [with_template(verdict) for verdict in verdicts]

    def encode(self, case: Case) -> Any:
        return codec.encode(case)

    def decode(self, data: Any) -> Case:
        case = codec.decode(data)
        if fault := program_fault(case.program):
            raise ValueError(fault)
        check_options(case)
        try:
            self.render(case)
            for feed in case.feeds:
                evaluate(case.program, feed, DIALECT)
        except (onnx.parser.ParseError, TypeError, LookupError) as error:
            raise ValueError(f"an attribute or operand has the wrong form ({error})") from None
        return case

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        feeds = case.feeds[: what.failure.input_set + 1]
        expectation = evaluate(case.program, feeds[-1], dialect(provider(case))).expectation
        return reproducer(
            what,
            text=text.render(case.program),
            model=serialized(case.program),
            feeds=feeds,
            expectation=expectation,
            build=build(_levels(case)[what.failure.build], case.options),
            guard=option(case, "guard"),
            program=case.program,
        )

    def clues(self, case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
        return clues_of(case, failure, probe, _levels(case)[failure.build])

    def excuse(self, case: Case, failure: Failure, probe: Probe[Case]) -> str | None:
        if failure.kind == "rejected-valid" and probe.is_unsupported(with_options(case, optimize="off")):
            return "refused in other words when optimized, and unsupported when not"
        return None

    def vector_bits(self, case: Case, signature: Signature, facts: Facts) -> int | None:
        return vector_bits_needed(signature, facts)

    def configure(self, case: Case, options: Mapping[str, str]) -> Case:
        return with_options(case, provider=provider_named(options["provider"])) if "provider" in options else case

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        return provider_problem(facts, provider_named(settings.get("provider", "CPU")))

    def settings(self, case: Case) -> Mapping[str, str]:
        return {"provider": provider(case), **{name: option(case, name) for name in _CHOICES}}

    def size(self, case: Case) -> tuple[int, ...]:
        size = simplify.size(case, DIALECT)
        opset = case.program.opset
        optimize, guard = _CHOICES.ranks(case)
        return (
            size.feeds,
            provider(case) != "CPU",
            optimize > 0,
            size.nodes,
            families.particularity(case),
            size.classes,
            families.rank(case),
            *size[size._fields.index("elements") :],
            optimize,
            guard,
            _PLAIN_OPSETS.index(opset) if opset in _PLAIN_OPSETS else opset,
        )

    def picture(self, case: Case, observed: str) -> Picture | None:
        return picture(case, DIALECT)

    def is_tiny(self, case: Case) -> bool:
        return simplify.size(case, DIALECT).tiny

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        def candidates() -> Iterator[Case]:
            if len(case.feeds) == 1:
                yield replace(case, options={name: option(case, name) for name in _CHOICES})  # On the CPU.
                yield from (with_options(case, optimize=level) for level in LEVELS)
                yield from families.substituted(case)
                if failure.rule:  # Shape inference may check for a relative what its kernel does not.
                    yield from families.substituted(_undeclared(case))
            yield from simplify.candidates(case, failure.input_set, DIALECT)
            if len(case.feeds) == 1:
                yield from graphs.with_stand_ins(case, DIALECT, families.STAND_INS)
            yield with_options(case, guard="end")
            for opset in _PLAIN_OPSETS:
                yield replace(case, program=replace(case.program, opset=opset))

        # A model that breaks its schema is rightly refused, and must not be taken for a rejected valid one.
        return (other for other in candidates() if other.program.nodes and not program_fault(other.program))

    def neighbours(self, case: Case) -> Iterator[Case]:
        program = case.program
        single = replace(case, feeds=case.feeds[:1])
        tensors = {name: tensor.array for name, tensor in (*single.feeds[0].items(), *program.constants.items())}
        inputs = editing.with_values(single, tensors, constant=False)
        forms = [
            inputs,
            _undeclared(inputs),
            editing.with_values(inputs, dict(list(tensors.items())[1:]), constant=True),
            replace(case, program=replace(program, opset=min(program.opset + 5, OPSETS[-1]))),
        ]
        for form in forms:
            if not program_fault(form.program):
                yield with_options(form, optimize="all", guard="end")
                yield with_options(form, optimize="off", guard="start")
