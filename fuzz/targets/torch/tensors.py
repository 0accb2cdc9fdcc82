"""`torch-ops` and `torch-compile`: tensor programs, run eagerly or compiled."""

import itertools
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles.expectation import Rejects, Returns, Unspecified
from ....oracles.tensor import Case, Evaluation, Node, Tensor, codec, evaluate
from ....oracles.tensor.case import Attribute
from ....oracles.tensor.torch import TORCH, source
from ....oracles.tensor.torch.registry import NEEDS_DATA
from ....strategies.torch import call_cases, compile_cases
from ....strategies.torch.calls import GENERATORS, WHOLE_STORAGE
from ....strategies.torch.programs import OPERATORS
from ...clues import Clues, template_of
from ...identity import Signature
from ...observation import Observation, Outcome, Request
from ...pictures import Picture
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import Failure, Stage, Verdict, worst
from ...worker.calls.torch_errors import INDEX_CHECK, split_error
from ...worker.calls.torch_types import COMPILE_STEP, CompileBuild, EagerBuild, MachineReport
from ..tensor import judging, simplify
from ..tensor.options import Choices, with_options
from ..tensor.picture import picture
from . import ranges, symbolic
from .reproducer import reproducer, shapes_of
from .system import TORCH_SYSTEM

_EVERY_DEVICE = ("cpu", "meta", "fake")  # what the device "every" stands for
_VECTOR_BITS = "vector_bits"  # An option that only `with_vector_bits` sets. Without it, Inductor chooses.
_CHOICES = Choices(
    {
        "device": (*_EVERY_DEVICE, "every", "cuda"),
        "backend": ("aot_eager", "cpp", "triton"),
        "executor": ("ptx", "ttir"),
        "layout": ("contiguous", "transposed", "strided"),
        "guard": ("end", "start"),
    },
    others=(_VECTOR_BITS,),
)
_option = _CHOICES.of
_NO_DATA = ("meta", "fake")
_COMPILE_SECONDS = 180  # The first compilation builds a precompiled header.
_LAYERS = {"aot_eager": "tracing", "cpp": "inductor", "triton": "inductor-triton"}
_VAGUE_CLASSES = judging.VAGUE_CLASSES | {"ceil-mode"}
_ORDINARY_OPS = {"add", "sub", "iota", "arange"}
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


class _TensorTarget(Target[Case]):
    system = TORCH_SYSTEM

    def builds(self, case: Case) -> list[EagerBuild]:
        devices = _EVERY_DEVICE if _option(case, "device") == "every" else [_option(case, "device")]
        return [
            EagerBuild(
                device=device, gpu=device == "cuda", layout=_option(case, "layout"), guard=_option(case, "guard")
            )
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
        if problem := _CHOICES.fault(case):
            return problem
        if case.options.get(_VECTOR_BITS) not in (None, "256", "512"):
            return f"option {_VECTOR_BITS} must be 256 or 512"
        for name, tensor in (*case.program.constants.items(), *case.feeds[0].items()):
            if tensor.dtype == "string":
                return f"{name} holds strings, which PyTorch's tensors cannot"
        if _option(case, "layout") != "contiguous" and any(node.op in WHOLE_STORAGE for node in case.program.nodes):
            return "this operator needs a contiguous input"
        for node in case.program.nodes:
            if any(isinstance(value, Tensor) for value in node.attributes.values()):
                return f"{node.op} has a tensor for an attribute"
        try:
            if problem := source.fault(case.program):
                return problem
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
        return {"provider": _option(case, "device"), **case.options}

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        backend = settings.get("backend", "aot_eager")
        if backend != "aot_eager" and backend not in facts["backends"]:
            return f"the {backend} back end needs {'g++' if backend == 'cpp' else 'Triton'}"
        if settings.get("device") == "cuda" and facts["no_gpu"]:
            return f"there is no CUDA device: {facts['no_gpu']}"
        if _VECTOR_BITS in settings and int(settings[_VECTOR_BITS]) not in facts["vector_widths"]:
            return f"this CPU has no {settings[_VECTOR_BITS]}-bit vectors"
        return None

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
        return self.strategy_for(tuple(GENERATORS), facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(op, "operator", "exact") for op in GENERATORS]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return call_cases(names).map(lambda case: self.configure(with_options(case, device="every"), options))

    def size(self, case: Case) -> tuple[int, ...]:
        return *_CHOICES.ranks(case), *simplify.size(case, TORCH)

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


class CompileTarget(_TensorTarget):
    name = "torch-compile"
    summary = "torch.compile with dynamic shapes, through C++ and Triton"
    share = 3.0
    batch = 1
    shrink_runs = 12  # Some 6 go to finding the input set, the output and the layer.

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        backends = _backends(facts)
        placed = st.builds(
            lambda case, backend: with_options(case, backend=backend), compile_cases(), st.sampled_from(backends)
        )
        return placed.filter(lambda case: not self.fault(case)).map(lambda case: self.configure(case, options))

    def subjects(self, facts: Facts) -> list[Subject]:
        layers = [Subject(_LAYERS[backend], "pass", "exact") for backend in dict.fromkeys(_backends(facts))]
        return [*(Subject(op, "operator", "exact") for op in OPERATORS), *layers]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        def is_wanted(case: Case) -> bool:
            return _LAYERS[_option(case, "backend")] in names or any(node.op in names for node in case.program.nodes)

        return self.strategy(facts, options).filter(is_wanted)

    def builds(self, case: Case) -> list[EagerBuild]:
        options = {}
        if _VECTOR_BITS in case.options:  # Inductor's caches are keyed by the flags that this selects.
            options["cpp.simdlen"] = int(case.options[_VECTOR_BITS])
        build = CompileBuild(
            **super().builds(case)[0],
            backend=_option(case, "backend"),
            executor=_option(case, "executor"),
            options=options,
            indices=symbolic.sources(case.program),
            seconds=_COMPILE_SECONDS,
            timed=False,
        )
        return [build]

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        analyses = observation[0].load.value or {}
        verdicts = super().judge(case, observation)
        for position, verdict in enumerate(verdicts):
            failure = verdict.failure
            if failure and (found := symbolic.misevaluation(case, failure, analyses)):
                verdicts[position] = replace(verdict, failure=replace(failure, detail=found.step.value, witness=found))
        return verdicts

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        """An invalid input set before the failing one would end the script early, so it is left out."""
        failure = what.failure
        earlier = [
            feed
            for feed in case.feeds[: failure.input_set]
            if isinstance(evaluate(case.program, feed, TORCH).expectation, Returns)
        ]
        case = replace(case, feeds=(*earlier, case.feeds[failure.input_set]))
        return super().reproducer(case, replace(what, failure=replace(failure, input_set=len(earlier))))

    def vector_bits(self, case: Case, signature: Signature, facts: Facts) -> int | None:
        if not _is_cpp(case):
            return None
        return int(case.options[_VECTOR_BITS]) if _VECTOR_BITS in case.options else facts["vector_bits"]

    def with_vector_bits(self, case: Case, bits: int, facts: Facts) -> Case | None:
        """The width is set even if it is this CPU's default, since the reproducer will run on others."""
        if not _is_cpp(case):
            return case
        if bits in facts["vector_widths"]:
            return with_options(case, vector_bits=str(bits))
        return super().with_vector_bits(case, bits, facts)

    def size(self, case: Case) -> tuple[int, ...]:
        size = simplify.size(case, TORCH)
        return min(size.feeds, 3), size.nodes, _CHOICES["backend"].index(_option(case, "backend"))

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        for candidate in _simpler_compilations(case, failure):
            if candidate.program.nodes and not self.fault(candidate) and _can_show(candidate, failure):
                yield candidate

    def clues(self, case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
        if isinstance(failure.witness, symbolic.Misevaluation):
            return ranges.clues_of(failure.witness.expression, failure.witness.step)
        layer = _layer_at_fault(case, probe)
        if failure.kind == "rejected-valid":  # The error says which defect it is.
            return Clues(guilty_pass=layer, template=failure.detail, also=failure.subject)
        ops = set(failure.subject)
        if "iota" in ops:  # The size is only the length of a range. Arithmetic on sizes goes through other code.
            ops.discard("size")
        # The layer is no `guilty_pass` here, since these IDs have always had it before the operators.
        needed = sorted(ops - _ORDINARY_OPS) or failure.subject
        return Clues((layer, *needed), rule=failure.rule or "", culprit=f"{' + '.join(needed)} compiled by {layer}")


def _backends(facts: Facts) -> list[str]:
    """Repeated by weight: a Triton kernel compiles several times sooner than a C++ one."""
    return [name for name in ("triton", "triton", "cpp") if name in facts["backends"]] or ["aot_eager"]


def _layer_at_fault(case: Case, probe: Probe[Case]) -> str:
    """The first that shows the failure: tracing, Inductor, its Triton back end, or Triton."""
    own = _option(case, "backend")
    for backend in itertools.takewhile(lambda backend: backend != own, _LAYERS):
        if probe.fails(with_options(case, backend=backend)):
            return _LAYERS[backend]
    if own == "triton" and _option(case, "device") == "cpu" and probe.passes(with_options(case, executor="ttir")):
        return "triton"
    return _LAYERS[own]


def _is_cpp(case: Case) -> bool:
    """On a GPU, Inductor writes Triton whatever the case's back end."""
    return _option(case, "backend") == "cpp" and _option(case, "device") != "cuda"


def _simpler_compilations(case: Case, failure: Failure) -> Iterator[Case]:
    if len(case.feeds) > 1:
        failing = case.feeds[failure.input_set]
        yield replace(case, feeds=(failing,))
        yield replace(case, feeds=(case.feeds[0], failing))  # What is compiled depends on the first.
    outputs = case.program.outputs
    if failure.place and failure.place.name in outputs:
        outputs = (failure.place.name,)
    for name in outputs:
        yield simplify.tidy(replace(case, program=replace(case.program, outputs=(name,))))
    for backend in ("aot_eager", "cpp"):
        yield with_options(case, backend=backend)
    for node in case.program.nodes:
        if node.inputs:
            yield _bypassing(case, node)


def _bypassing(case: Case, skipped: Node) -> Case:
    """Without one node, whose first operand takes the place of its result."""

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(skipped.inputs[0] if name == skipped.outputs[0] else name for name in names)

    nodes = tuple(replace(node, inputs=renamed(node.inputs)) for node in case.program.nodes)
    program = replace(case.program, nodes=nodes, outputs=renamed(case.program.outputs))
    return simplify.tidy(replace(case, program=program))


def _can_show(case: Case, failure: Failure) -> bool:
    """Whether the last input set is valid or invalid as the failure's was, and all before it are valid."""
    *earlier, last = [evaluate(case.program, feed, TORCH).expectation for feed in case.feeds]
    if not all(isinstance(expectation, Returns) for expectation in earlier):
        return False
    return isinstance(last, Rejects if failure.rule else Returns)
