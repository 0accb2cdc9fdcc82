"""`torch-ops` and `torch-compile`: tensor programs, run eagerly or compiled."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles.expectation import Rejects, Returns, Unspecified
from ....oracles.tensor import Case, Evaluation, codec, evaluate
from ....oracles.tensor.torch import TORCH, source
from ....oracles.tensor.torch.registry import NEEDS_DATA
from ....strategies.torch import call_cases, compile_cases
from ....strategies.torch.calls import WHOLE_STORAGE
from ...identity import Signature, cause_of
from ...observation import Observation, Outcome, Request
from ...pictures import Picture
from ...target import Facts, Probe, Reproduction, Target
from ...verdicts import Failure, Verdict, worst
from ..tensor import judging, simplify
from ..tensor.options import Choices, with_options
from ..tensor.picture import picture
from .reproducer import reproducer, shapes_of
from .system import TORCH_SYSTEM

# "every" is each of the devices before it.
_CHOICES = Choices(
    {
        "device": ("cpu", "meta", "fake", "every", "cuda"),
        "backend": ("aot_eager", "cpp", "triton"),
        "executor": ("ptx", "ttir"),
        "layout": ("contiguous", "transposed", "strided"),
        "guard": ("end", "start"),
    }
)
_option = _CHOICES.of
_NO_DATA = ("meta", "fake")
_COMPILE_SECONDS = 180  # The first compilation builds a precompiled header.
_INDEX_CHECK = "index out of bounds"


def _evaluated(case: Case, index: int, device: str) -> Evaluation:
    evaluation = evaluate(case.program, case.feeds[index], TORCH)
    blind = (
        device in _NO_DATA and isinstance(evaluation.expectation, Rejects) and evaluation.expectation.rule in NEEDS_DATA
    )
    return replace(evaluation, expectation=Unspecified("a tensor with no data cannot know")) if blind else evaluation


def _comparable(outcome: Outcome, evaluation: Evaluation) -> Outcome:
    """A tensor with no data is right if its shape is. And an index check in compiled C++ refuses by aborting."""
    expectation = evaluation.expectation
    if outcome.status == "died" and outcome.message == "SIGABRT" and _INDEX_CHECK in outcome.log:
        return Outcome("refused", message=_INDEX_CHECK)
    if outcome.status != "returned" or not isinstance(expectation, Returns):
        return outcome

    def filled(got: Any, want: Any) -> Any:
        if isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
            return [filled(*pair) for pair in zip(got, want, strict=True)]
        return (
            want
            if isinstance(got, dict) and isinstance(want, np.ndarray) and shapes_of(got) == shapes_of(want)
            else got
        )

    return replace(outcome, value=filled(outcome.value, list(expectation.values)))


class _TensorTarget(Target[Case]):
    system = TORCH_SYSTEM

    def builds(self, case: Case) -> list[dict[str, Any]]:
        devices = _CHOICES["device"][:3] if _option(case, "device") == "every" else [_option(case, "device")]
        return [
            {"device": each, "gpu": each == "cuda", **{k: _option(case, k) for k in ("layout", "guard")}}
            for each in devices
        ]

    def render(self, case: Case) -> Request:
        inputs = [[feed[each.name].array for each in case.program.inputs] for feed in case.feeds]
        return Request(source.render(case.program), inputs, self.builds(case))

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        def judged(index: int, number: int, device: str) -> Verdict:
            evaluation, outcome = _evaluated(case, index, device), observation[number].runs[index]
            machine = outcome.value if isinstance(outcome.value, dict) else {}
            if "Unknown" in machine:
                return Verdict("inconclusive", machine["Unknown"][:100])
            outcome = replace(outcome, value=[machine["Fault"]] * len(case.program.outputs)) if machine else outcome
            verdict = judging.judge_one(case.program, evaluation, _comparable(outcome, evaluation), index, number)
            return replace(verdict, exercised=judging.exercised(case.program, evaluation))

        devices = [each["device"] for each in self.builds(case)]
        return [worst(judged(index, *each) for each in enumerate(devices)) for index in range(len(case.feeds))]

    def fault(self, case: Case) -> str | None:
        if problem := _CHOICES.fault(case):
            return problem
        if _option(case, "layout") != "contiguous" and any(each.op in WHOLE_STORAGE for each in case.program.nodes):
            return "this operator needs a contiguous input"
        try:
            if not (problem := source.fault(case.program)):
                evaluate(case.program, case.feeds[0], TORCH)
            return problem
        except (TypeError, LookupError, ValueError, OverflowError) as error:
            return f"an attribute or operand has the wrong form ({error})"

    def encode(self, case: Case) -> Any:
        return codec.encode(case)

    def decode(self, data: Any) -> Case:
        if problem := self.fault(case := codec.decode(data)):
            raise ValueError(problem)
        return case

    def configure(self, case: Case, options: Mapping[str, str]) -> Case:
        return with_options(case, device="cuda") if options.get("device") == "cuda" else case

    def settings(self, case: Case) -> Mapping[str, str]:
        return {"provider": _option(case, "device"), **case.options}

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        if settings.get("backend", "aot_eager") not in ("aot_eager", *facts["backends"]):
            return f"the {settings['backend']} back end needs {'g++' if settings['backend'] == 'cpp' else 'Triton'}"
        return (
            f"there is no CUDA device: {facts['no_gpu']}"
            if settings.get("device") == "cuda" and facts["no_gpu"]
            else None
        )

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        build = self.builds(case)[what.failure.build]
        return reproducer(case, build, _evaluated(case, what.failure.input_set, build["device"]).expectation, what)

    def picture(self, case: Case, observed: str) -> Picture | None:
        return picture(case, TORCH)

    def is_tiny(self, case: Case) -> bool:
        return True


class OpsTarget(_TensorTarget):
    name = "torch-ops"
    summary = "Eager size arithmetic, on CPU, meta and fake tensors"
    share = 2.0
    engine = "atheris"
    signs_early = True
    batch = 50
    shrink_runs = 80

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return call_cases().map(lambda case: self.configure(with_options(case, device="every"), options))

    def size(self, case: Case) -> tuple[int, ...]:
        return *_CHOICES.ranks(case), *simplify.size(case, TORCH)

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        plain = [with_options(case, device=each) for each in _CHOICES["device"][:3]]
        plain += [with_options(case, layout="contiguous"), with_options(case, guard="end")]
        return (x for group in (plain, simplify.candidates(case, 0, TORCH)) for x in group if not self.fault(x))

    def signature(self, case: Case, failure: Failure, probe: Probe[Case]) -> Signature:
        device = self.builds(case)[failure.build]["device"]
        cause = cause_of(failure, judging.VAGUE_CLASSES | {"ceil-mode"})
        return Signature.named("torch", failure.subject, cause, device * (device != "cpu"))


class CompileTarget(_TensorTarget):
    name = "torch-compile"
    summary = "torch.compile with dynamic shapes, through C++ and Triton"
    share = 3.0
    batch = 1
    shrink_runs = 8

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        # A Triton kernel compiles several times sooner than a C++ one.
        backends = [each for each in ("triton", "triton", "cpp") if each in facts["backends"]] or ["aot_eager"]
        placed = st.builds(
            lambda case, backend: with_options(case, backend=backend), compile_cases(), st.sampled_from(backends)
        )
        return placed.filter(lambda case: not self.fault(case)).map(lambda case: self.configure(case, options))

    def builds(self, case: Case) -> list[dict[str, Any]]:
        how = {name: _option(case, name) for name in ("backend", "executor")}
        return [{**super().builds(case)[0], **how, "seconds": _COMPILE_SECONDS}]

    def size(self, case: Case) -> tuple[int, ...]:
        size = simplify.size(case, TORCH)
        return min(size.feeds, 3), size.nodes, _CHOICES["backend"].index(_option(case, "backend"))

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        def candidates() -> Iterator[Case]:
            program, feeds = case.program, case.feeds
            if len(feeds) > 1:  # What is compiled depends on the first.
                yield from (
                    replace(case, feeds=each)
                    for each in ((feeds[failure.input_set],), (feeds[0], feeds[failure.input_set]))
                )
            wrong = failure.observed.partition(" ")[0]
            names = [wrong] if wrong in program.outputs else [*program.outputs]
            alone = (simplify.tidy(replace(case, program=replace(program, outputs=(name,)))) for name in names)
            yield from alone
            yield from (with_options(case, backend=each) for each in _CHOICES["backend"][:2])
            for node in program.nodes:  # Without one step, whose first operand takes its place.
                old, new = node.outputs[0], node.inputs[:1]
                nodes = tuple(
                    replace(x, inputs=tuple(new[0] if name == old else name for name in x.inputs))
                    for x in program.nodes
                    if new
                )
                outputs = tuple(new[0] if name == old and new else name for name in program.outputs)
                yield simplify.tidy(replace(case, program=replace(program, nodes=nodes, outputs=outputs)))

        return (
            each
            for each in candidates()
            if each.program.nodes and not self.fault(each) and self._is_judged(each, failure)
        )

    def _is_judged(self, case: Case, failure: Failure) -> bool:
        expectations = [evaluate(case.program, feed, TORCH).expectation for feed in case.feeds]
        return all(isinstance(each, Returns) for each in expectations[:-1]) and isinstance(
            expectations[-1], Rejects if failure.rule else Returns
        )

    def signature(self, case: Case, failure: Failure, probe: Probe[Case]) -> Signature:
        """The layer at fault is the first that shows it: tracing, Inductor, its Triton back end, or Triton."""
        layer = {"aot_eager": "tracing", "cpp": "inductor", "triton": "inductor-triton"}[_option(case, "backend")]
        if (
            layer == "inductor-triton"
            and _option(case, "device") == "cpu"
            and probe.passes(with_options(case, executor="ttir"))
        ):
            layer = "triton"
        if failure.kind == "rejected-valid":  # The error says which defect it is.
            return Signature.named("torch", [layer], failure.symptom.lower() or failure.kind, also=failure.subject)
        subject = sorted(set(failure.subject) - {"add", "sub", "size", "iota", "arange"}) or failure.subject
        return Signature.named("torch", [layer, *subject], failure.rule or failure.kind)
