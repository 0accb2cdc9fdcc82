"""`iree-bounds`: programs with dynamic, bounded dimensions, compiled and run on a sweep of sizes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles.tensor import Case, codec, evaluate
from ....oracles.tensor.linalg import LINALG
from ....strategies.bounded import OPERATORS, linalg_cases
from ....strategies.chooser import Chooser, followed
from ...clues import Clues
from ...observation import Observation, Request
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import Failure, Stage, Verdict, last_line
from ...worker.calls.iree_messages import Call
from ..tensor import simplify
from ..tensor.editing import changed, tidy, with_values
from ..tensor.options import with_options
from . import judging, programs
from .judging import ImpossibleAllocation
from .mlir import Writer
from .programs import CHOICES, option
from .reproducer import bounds_reproducer
from .system import IREE

_SPECIAL_TO_A_SHELL = re.compile(r"""[\s'"$&;()<>|`\\]""")
_INTERCHANGEABLE = ("Add", "Sub", "Mul", "Max", "Min")  # Which of them it is makes no difference to a defect.
_FAMILIES = {**dict.fromkeys(_INTERCHANGEABLE, "arithmetic"), "Conv": "convolution"}  # as an ID names them
# Only cases with the same settings can share a compilation, so there are few. Each says whether data is tiled, since
# the default changes between releases.
_PROFILES: tuple[dict[str, str], ...] = (
    {"tiling": "off"},
    {"tiling": "on", "flags": "global-rewrites"},
    {"tiling": "on", "cpu": "x86-64-v3", "flags": "no-ukernels"},
    {"tiling": "on", "cpu": "x86-64-v4", "flags": "all-ukernels"},
    {"tiling": "off", "cpu": "x86-64-v3", "flags": "img2col"},
    {"tiling": "off", "cpu": "x86-64-v4", "flags": "o3"},
    {"backend": "vulkan"},
    {"backend": "cuda"},
    {"backend": "hip"},
)
_CPU_WEIGHT = 10
_ONNX_ODDS = 10  # among the programs that ONNX can express


def _without_options(case: Case, *names: str) -> Case:
    return replace(case, options={name: value for name, value in case.options.items() if name not in names})


def _plainest(case: Case) -> Case:
    """With the compiler's settings at their simplest."""
    plain = _without_options(case, "cpu", "flags")
    return with_options(plain, tiling="off") if option(case, "tiling") == "on" else plain


def _with_one_feed(case: Case, failure: Failure) -> Case:
    """A failure that needs no run needs no sizes, so it keeps the smallest, which come last."""
    kept = failure.input_set if failure.stage is Stage.RUN else -1
    return replace(case, feeds=(case.feeds[kept],))


def _with_dynamic_operands(case: Case) -> Iterator[Case]:
    """One node alone, and then without one node. The inputs that stand in are dynamic where the values were."""
    program = case.program
    produced = {name for node in program.nodes for name in node.outputs}
    values = evaluate(program, case.feeds[0], LINALG).values
    writer = Writer(case)

    def fed(names: set[str], outputs: tuple[str, ...]) -> Case:
        arrays = {name: np.asarray(values[name]) for name in sorted(names)}
        cut = tidy(with_values(changed(case, outputs=outputs), arrays, constant=False))
        dims = {
            name: tuple(dim if isinstance(dim, int) else None for dim in writer.tensor(name).dims) for name in names
        }
        return changed(cut, inputs=tuple(replace(x, dims=dims.get(x.name, x.dims)) for x in cut.program.inputs))

    if len(program.nodes) > 1:
        yield from (fed(produced.intersection(node.inputs), node.outputs) for node in reversed(program.nodes))
        yield from (fed({name}, program.outputs) for name in sorted(produced.difference(program.outputs)))


def _candidates(case: Case, failure: Failure) -> Iterator[Case]:
    if len(case.feeds) > 1:
        yield _with_one_feed(case, failure)
        return
    yield _without_options(case, "backend", "device")
    yield _without_options(case, "entry")
    yield _without_options(case, "bound", "least", "divisor")
    yield _plainest(case)
    yield from _with_dynamic_operands(case)
    yield from simplify.candidates(case, 0, LINALG)


class BoundsTarget(Target[Case]):
    name = "iree-bounds"
    summary = "Linalg, LinalgExt, reshapes and control flow over bounded dynamic dimensions"
    system = IREE
    share = 2.0
    batch = group = 60
    shrink_runs = 18
    signs_early = True

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self.strategy_for((), facts, options)

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(op, "operator", "exact", ("arithmetic",) if op in _INTERCHANGEABLE else ()) for op in OPERATORS]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        profiles = [profile for profile in _PROFILES if not self.lacks(facts, profile)] or [{}]
        profiles = [profile for profile in profiles for _ in range(1 if "backend" in profile else _CPU_WEIGHT)]

        def placed(case: Case, choose: Chooser) -> Case:
            profile = choose.pick(profiles)
            if choose.one_in(_ONNX_ODDS) and facts["onnx"] and programs.is_onnx(case):
                return self.configure(replace(case, options={"entry": "onnx"}), options)
            if profile.get("backend") == "vulkan" and not programs.suits_vulkan(case):
                profile = profiles[0]
            return self.configure(with_options(case, dims=choose.pick(CHOICES["dims"]), **profile), options)

        cases = followed(linalg_cases(names), placed)
        return cases.filter(lambda case: any(node.op in names for node in case.program.nodes)) if names else cases

    def configure(self, case: Case, options: Mapping[str, str]) -> Case:
        if options.get("device") == "cuda":
            return with_options(case, backend="cuda", device="cuda")
        return case

    def settings(self, case: Case) -> Mapping[str, str]:
        return {"provider": option(case, "backend"), **case.options}

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        for folder in facts["folders"]:
            if _SPECIAL_TO_A_SHELL.search(folder):  # Every program would be refused.
                return f"IREE cannot link, since it gives a shell this path unquoted: {folder}"
        drivers = [settings.get("device")]
        if settings.get("backend") == "vulkan":
            drivers.append("vulkan")
        for driver in drivers:
            if problem := facts["missing"].get(driver):
                return f"there is no {driver} device: {last_line(problem)}"
        bits = programs.CPU_VECTOR_BITS[settings.get("cpu", "generic")]
        if bits and bits not in facts["vector_widths"]:
            return f"this CPU cannot run code for {settings['cpu']}"
        for flag in programs.FLAG_SETS[settings.get("flags", "")]:
            if flag.partition("=")[0] not in facts["flags"]:
                return f"this IREE lacks the flag {flag}"
        if settings.get("entry") == "onnx" and not facts["onnx"]:
            return "onnx is not installed beside IREE"
        return None

    def render(self, case: Case) -> Request:
        build = programs.build(case)
        function = programs.function(case)
        input_sets = [
            Call(function=function["name"], arrays=[feed[declared.name].array for declared in case.program.inputs])
            for feed in (case.feeds if build["driver"] else ())
        ]
        return Request([function], input_sets, [build], proofs=1)

    def judge(self, case: Case, observation: Observation) -> list[Verdict]:
        (build,) = observation
        return judging.judge(case, build)

    def encode(self, case: Case) -> Any:
        return codec.encode(case)

    def decode(self, data: Any) -> Case:
        try:
            case = codec.decode(data)
            problem = programs.fault(case)
        except (TypeError, LookupError) as error:
            raise ValueError(f"an attribute or operand has the wrong form ({error})") from None
        if problem:
            raise ValueError(problem)
        return case

    def reproducer(self, case: Case, what: Reproduction) -> dict[str, bytes]:
        return bounds_reproducer(case, what)

    def size(self, case: Case) -> tuple[int, ...]:
        size = simplify.size(case, LINALG)
        entry_rank, backend_rank, *_ = CHOICES.ranks(case)
        return (
            size.feeds,
            entry_rank,
            backend_rank,
            size.nodes,
            _plainest(case) != case,
            programs.is_dynamic(case),
            "bound" in case.options,
            size.elements.bit_length(),
        )

    def is_tiny(self, case: Case) -> bool:
        return True  # Each attempt costs a compilation.

    def simplify(self, case: Case, failure: Failure) -> Iterator[Case]:
        for candidate in _candidates(case, failure):
            if candidate.program.nodes and not programs.fault(candidate):
                yield candidate

    def clues(self, case: Case, failure: Failure, probe: Probe[Case]) -> Clues:
        case = _with_one_feed(case, failure)
        backend = option(case, "backend")
        if backend == "llvm-cpu" or probe.fails(_without_options(case, "backend", "device")):
            backend = ""
        culprit = f"With {' + '.join(failure.subject)}, it"
        if isinstance(failure.witness, ImpossibleAllocation):
            cause = failure.witness.value
            clues = Clues(("impossible-allocation",), symptom=cause, backend=backend, also=failure.subject)
            return replace(clues, culprit=culprit, summary=f"an allocation that cannot be made is {cause}")
        if failure.kind == "rejected-valid":
            return Clues(("refusal",), template=failure.detail, backend=backend, also=failure.subject, culprit=culprit)
        subject = failure.subject
        if failure.kind == "wrong-result" and failure.features and len(subject) > 1:
            subject = self._wrong_alone(case, failure, probe) or subject
        subject = tuple(sorted({_FAMILIES.get(op, op) for op in subject}))
        features = tuple(sorted(failure.features))
        if failure.stage is Stage.COMPILE:
            return Clues(subject, symptom=" ".join(["crash", *features]), backend=backend)
        return Clues(subject, features=features, backend=backend)

    def _wrong_alone(self, case: Case, failure: Failure, probe: Probe[Case]) -> tuple[str] | None:
        """The operator of the first node that is in one of the failure's boundary classes, if it fails alone."""
        for candidate in self.simplify(case, failure):
            program = candidate.program
            if len(program.nodes) == 1 and failure.features & evaluate(program, candidate.feeds[0], LINALG).classes[0]:
                return (program.nodes[0].op,) if probe.fails(candidate) else None
        return None
