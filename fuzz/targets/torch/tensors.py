"""`torch-ops`, and what it shares with `torch-compile`: tensor programs with an exact oracle."""

import itertools
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles.expectation import Rejects, Returns, Unspecified
from ....oracles.tensor import Case, Evaluation, Tensor, codec, evaluate
from ....oracles.tensor.case import Attribute
from ....oracles.tensor.torch import TORCH, source
from ....oracles.tensor.torch.registry import NEEDS_DATA
from ....strategies.torch import call_cases
from ....strategies.torch.calls import GENERATORS, WHOLE_STORAGE
from ...clues import Clues, template_of
from ...observation import Observation, Outcome, Request
from ...pictures import Picture
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import Failure, Stage, Verdict, worst
from ...worker.calls.torch_errors import INDEX_CHECK, split_error
from ...worker.calls.torch_types import COMPILE_STEP, EagerBuild, MachineReport
from ..tensor import judging, simplify
from ..tensor.options import Choices, with_options
from ..tensor.picture import picture
from . import eager
from .reproducer import reproducer, shapes_of
from .system import TORCH_SYSTEM

_EVERY_DEVICE = ("cpu", "meta", "fake")  # what the device "every" stands for
VECTOR_BITS = "vector_bits"  # Without this option, Inductor chooses.
CHOICES = Choices(
    {
        "device": (*_EVERY_DEVICE, "every", "cuda"),
        "backend": ("aot_eager", "cpp", "triton"),
        "executor": ("ptx", "ttir"),
        "layout": ("contiguous", "transposed", "strided"),
        "guard": ("end", "start"),
        "oracle": ("exact", "eager"),
        "shapes": ("dynamic", "static"),
        "backward": ("no", "yes"),
    },
    others=(VECTOR_BITS,),
)
option = CHOICES.of
_NO_DATA = ("meta", "fake")
_VAGUE_CLASSES = judging.VAGUE_CLASSES | {"ceil-mode"}
# A meta tensor goes through the CPU's own checks of these operators' arguments. For others it has checks in Python.
_VIEWS = {
    *("split", "split_with_sizes", "chunk", "tensor_split", "narrow", "slice", "select"),
    *("as_strided", "unfold", "view", "reshape", "expand", "transpose"),
}
_MODEST = 1 << 10
_LARGEST_REAL = 1 << 40  # No real program has a larger size, stride or index.


def _evaluated(case: Case, input_set: int, device: str) -> Evaluation:
    evaluation = evaluate(case.program, case.feeds[input_set], TORCH)
    expectation = evaluation.expectation
    if device in _NO_DATA and isinstance(expectation, Rejects) and expectation.rule in NEEDS_DATA:
        return replace(evaluation, expectation=Unspecified("a tensor with no data cannot know"))
    return evaluation


def _filled(got: Any, want: Any) -> Any:
    """A tensor with no data is right if its shape is."""
    if isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
        return list(map(_filled, got, want))
    if isinstance(got, dict) and isinstance(want, np.ndarray) and shapes_of(got) == shapes_of(want):
        return want
    return got


def _comparable(outcome: Outcome, evaluation: Evaluation) -> Outcome:
    if outcome.died_of(signal.SIGABRT) and INDEX_CHECK in outcome.log:
        return Outcome("refused", message=INDEX_CHECK)
    if outcome.status == "returned" and isinstance(evaluation.expectation, Returns):
        return replace(outcome, value=_filled(outcome.value, list(evaluation.expectation.values)))
    return outcome


def _judged(case: Case, outcome: Outcome, input_set: int, build: int, device: str) -> Verdict:
    if isinstance(outcome.value, dict):
        report = MachineReport(**outcome.value)
        if "unknown" in report:
            return Verdict("inconclusive", report["unknown"][:100])
        outcome = replace(outcome, value=[report.get("fault")] * len(case.program.outputs))
    evaluation = _evaluated(case, input_set, device)
    # PyTorch compiles inside the first call, so a death there cannot be told from one of the compiled code.
    stage = Stage.COMPILE if outcome.step == COMPILE_STEP else Stage.RUN
    comparable = _comparable(outcome, evaluation)
    verdict = judging.judge_one(case.program, evaluation, comparable, input_set, build, stage=stage)
    failure = verdict.failure
    if failure and failure.kind == "rejected-valid":
        error_class, text = split_error(comparable.message)
        failure = replace(failure, detail=template_of(text) or error_class.lower())
    return replace(verdict, failure=failure, exercised=judging.exercised(case.program, evaluation))


def _clamped(case: Case, limit: int) -> Case:
    """With no attribute, and no element of an index tensor, further from zero than this."""

    def attribute(value: Attribute) -> Attribute:
        if isinstance(value, tuple):
            return tuple(max(-limit, min(limit, number)) for number in value)
        return max(-limit, min(limit, value)) if isinstance(value, int) else value

    def tensors(given: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: Tensor(tensor.array.clip(-limit, limit)) if tensor.dtype == "int64" else tensor
            for name, tensor in given.items()
        }

    nodes = tuple(
        replace(node, attributes={name: attribute(value) for name, value in node.attributes.items()})
        for node in case.program.nodes
    )
    program = replace(case.program, nodes=nodes, constants=tensors(case.program.constants))
    return replace(case, program=program, feeds=tuple(map(tensors, case.feeds)))


class TensorTarget(Target[Case]):
    system = TORCH_SYSTEM

    def builds(self, case: Case) -> list[EagerBuild]:
        devices = _EVERY_DEVICE if option(case, "device") == "every" else [option(case, "device")]
        return [
            EagerBuild(device=device, gpu=device == "cuda", layout=option(case, "layout"), guard=option(case, "guard"))
            for device in devices
        ]

    def render(self, case: Case) -> Request:
        inputs = [[feed[declared.name].array for declared in case.program.inputs] for feed in case.feeds]
        return Request(program=source.render(case.program), inputs=inputs, builds=self.builds(case))

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        devices = [build["device"] for build in self.builds(case)]
        return [
            worst(
                _judged(case, observation[build].runs[input_set], input_set, build, device)
                for build, device in enumerate(devices)
            )
            for input_set in range(len(case.feeds))
        ]

    def fault(self, case: Case) -> str | None:
        if problem := CHOICES.fault(case):
            return problem
        if case.options.get(VECTOR_BITS) not in (None, "256", "512"):
            return f"option {VECTOR_BITS} must be 256 or 512"
        for name, tensor in (*case.program.constants.items(), *case.feeds[0].items()):
            if tensor.dtype == "string":
                return f"{name} holds strings, which PyTorch's tensors cannot"
        if option(case, "layout") != "contiguous" and any(node.op in WHOLE_STORAGE for node in case.program.nodes):
            return "this operator needs a contiguous input"
        for node in case.program.nodes:
            if any(isinstance(value, Tensor) for value in node.attributes.values()):
                return f"{node.op} has a tensor for an attribute"
        try:
            if problem := source.fault(case.program):
                return problem
            if option(case, "oracle") == "eager":
                return eager.fault(case)
            if odd := next((node.op for node in case.program.nodes if node.op not in TORCH.operators), None):
                return f"{odd} has no exact oracle"
            evaluate(case.program, case.feeds[0], TORCH)
        except (TypeError, LookupError, ValueError, OverflowError) as error:
            return f"an attribute or operand has the wrong form ({error})"
        return None

    def encode(self, case: Case) -> Any:
        return codec.encode(case)

    def decode(self, data: Any) -> Case:
        case = codec.decode(data)
        if problem := self.fault(case):
            raise ValueError(problem)
        return case

    def configure(self, case: Case, options: Mapping[str, str]) -> Case:
        return with_options(case, device="cuda") if options.get("device") == "cuda" else case

    def settings(self, case: Case) -> Mapping[str, str]:
        return {"provider": option(case, "device"), **case.options}

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        backend = settings.get("backend", "aot_eager")
        if backend != "aot_eager" and backend not in facts["backends"]:
            return f"the {backend} back end needs {'g++' if backend == 'cpp' else 'Triton'}"
        if settings.get("device") == "cuda" and facts["no_gpu"]:
            return f"there is no CUDA device: {facts['no_gpu']}"
        if VECTOR_BITS in settings and int(settings[VECTOR_BITS]) not in facts["vector_widths"]:
            return f"this CPU has no {settings[VECTOR_BITS]}-bit vectors"
        return None

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        build = self.builds(case)[what.failure.build]
        return reproducer(case, build, _evaluated(case, what.failure.input_set, build["device"]).expectation, what)

    def picture(self, case: Case, observed: str) -> Picture | None:
        return picture(case, TORCH) if option(case, "oracle") == "exact" else None

    def is_tiny(self, case: Case) -> bool:
        return True


class OpsTarget(TensorTarget):
    name = "torch-ops"
    summary = "Eager size arithmetic, on CPU, meta and fake tensors"
    share = 2.0
    engine = "atheris"
    signs_early = True
    batch = 50
    shrink_runs = 80

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self.strategy_for(tuple(GENERATORS), facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(op, "operator", "exact") for op in GENERATORS]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return call_cases(names).map(lambda case: self.configure(with_options(case, device="every"), options))

    def size(self, case: Case) -> tuple[int, ...]:
        return *CHOICES.ranks(case), *simplify.size(case, TORCH)

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        plain = [with_options(case, device=device) for device in _EVERY_DEVICE]
        plain += [with_options(case, layout="contiguous"), with_options(case, guard="end")]
        return itertools.filterfalse(self.fault, itertools.chain(plain, simplify.candidates(case, 0, TORCH)))

    def clues(self, case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
        device = self.builds(case)[failure.build]["device"]
        if device != "cpu" and probe.fails(with_options(case, device="cpu")):
            device = "cpu"
        case = with_options(case, device=device)
        real = _clamped(case, _LARGEST_REAL)
        clues = Clues(
            failure.subject,
            backend="" if device == "cpu" else device,
            far_fetched=real != case and not probe.fails(real),
        )
        if failure.rule:
            shares_checks = device == "meta" and _VIEWS.issuperset(failure.subject)
            return replace(clues, rule=failure.rule, backend="" if shares_checks else clues.backend)
        classes = failure.features
        modest = _clamped(case, _MODEST)
        if modest != case and probe.fails(modest):
            classes = frozenset().union(*_evaluated(modest, failure.input_set, device).classes)
        if specific := classes - _VAGUE_CLASSES:
            return replace(clues, features=tuple(sorted(specific)))
        if failure.kind == "rejected-valid":
            return replace(clues, template=failure.detail)
        return replace(clues, symptom=" ".join([failure.kind, *sorted(classes)]))
