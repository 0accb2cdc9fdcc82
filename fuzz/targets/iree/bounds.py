"""`iree-bounds`: programs with dynamic, bounded dimensions, compiled and run on a sweep of sizes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from ....oracles.tensor import Case, codec, evaluate
from ....oracles.tensor.onnx import ONNX
from ....strategies.bounded import OPERATORS, bounded_cases
from ...clues import Clues
from ...observation import Observation, Request
from ...target import Facts, Probe, Reproduction, Subject, Target
from ...verdicts import Failure, Stage, Verdict, last_line
from ..tensor import simplify
from ..tensor.options import with_options
from . import judging, programs
from .judging import ImpossibleAllocation
from .mlir import Writer
from .programs import CHOICES, option
from .reproducer import bounds_reproducer
from .system import IREE

_SPECIAL_TO_A_SHELL = re.compile(r"""[\s'"$&;()<>|`\\]""")
_INTERCHANGEABLE = ("Add", "Sub", "Mul", "Max", "Min")  # Which of them it is makes no difference to a defect.


def _without_options(case: Case, *names: str) -> Case:
    return replace(case, options={name: value for name, value in case.options.items() if name not in names})


def _with_one_feed(case: Case, failure: Failure) -> Case:
    """A failure that needs no run needs no sizes, so it keeps the smallest, which come last."""
    kept = failure.input_set if failure.stage is Stage.RUN else -1
    return replace(case, feeds=(case.feeds[kept],))


def _candidates(case: Case, failure: Failure) -> Iterator[Case]:
    if len(case.feeds) > 1:
        yield _with_one_feed(case, failure)
        return
    yield _without_options(case, "backend", "device")
    yield _without_options(case, "entry")
    yield _without_options(case, "bound", "least")
    yield from simplify.candidates(case, 0, ONNX)


class BoundsTarget(Target[Case]):
    name = "iree-bounds"
    summary = "Slices, pads, gathers and convolutions over bounded dynamic dimensions"
    system = IREE
    share = 2.0
    batch = 1
    shrink_runs = 14
    signs_early = True

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        backends = ["llvm-cpu"] * 16 + ["cuda", "hip"]
        if not facts["missing"]["vulkan"]:
            backends += ["vulkan"] * 4
        entries = ["mlir"] * 3
        if facts["onnx"]:
            entries.append("onnx")

        def placed(case: Case, backend: str, entry: str, dims: str) -> Case:
            chosen = {"entry": entry} if entry == "onnx" else {**case.options, "dims": dims}
            on_backend = self.configure(replace(case, options={**chosen, "backend": backend}), options)
            if backend == "vulkan" and programs.fault(on_backend):
                return replace(case, options=chosen)
            return on_backend

        cases = st.builds(
            placed,
            bounded_cases(),
            st.sampled_from(backends),
            st.sampled_from(entries),
            st.sampled_from(CHOICES["dims"]),
        )
        return cases.filter(lambda case: not programs.fault(case))

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(op, "operator", "exact", ("arithmetic",) if op in _INTERCHANGEABLE else ()) for op in OPERATORS]

    def strategy_for(self, names: Sequence[str], facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[Case]:
        return self.strategy(facts, options).filter(lambda case: any(node.op in names for node in case.program.nodes))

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
        if settings.get("entry") == "onnx" and not facts["onnx"]:
            return "onnx is not installed beside IREE"
        return None

    def render(self, case: Case) -> Request:
        build = programs.build(case)
        program = programs.model(case).SerializeToString() if option(case, "entry") == "onnx" else Writer(case).text
        feeds = case.feeds if build["driver"] else ()
        input_sets = [[feed[declared.name].array for declared in case.program.inputs] for feed in feeds]
        return Request(program, input_sets, [build], proofs=1)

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
        size = simplify.size(case, ONNX)
        entry_rank, backend_rank, *_ = CHOICES.ranks(case)
        return (
            size.feeds,
            entry_rank,
            backend_rank,
            size.nodes,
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
        subject = tuple(sorted({"arithmetic" if op in _INTERCHANGEABLE else op for op in subject}))
        features = tuple(sorted(failure.features))
        if failure.stage is Stage.COMPILE:
            return Clues(subject, symptom=" ".join(["crash", *features]), backend=backend)
        return Clues(subject, features=features, backend=backend)

    def _wrong_alone(self, case: Case, failure: Failure, probe: Probe[Case]) -> tuple[str] | None:
        """The operator of the first node that is in one of the failure's boundary classes, if it fails alone."""
        for candidate in self.simplify(case, failure):
            program = candidate.program
            if len(program.nodes) == 1 and failure.features & evaluate(program, candidate.feeds[0], ONNX).classes[0]:
                return (program.nodes[0].op,) if probe.fails(candidate) else None
        return None
