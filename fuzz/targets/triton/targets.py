"""The Triton targets, which differ in the kernels that they draw and in whose passes they run."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles import ttir
from ....oracles.kernel import For, Kernel, KernelCase, Launch, check
from ....oracles.kernel.dtypes import FLOAT8S
from ....oracles.kernel.language import statements
from ....strategies.kernels import kernel_cases, mask_kernel_cases
from ...clues import Clues
from ...errors import BadInput
from ...observation import Observation, Request
from ...pictures import Picture
from ...target import Engine, Facts, Probe, Reproduction, Subject, System
from ...verdicts import Failure, Place, Stage, Verdict
from ...worker.triton_types import GpuLaunch
from . import architectures, builds, causes, judging, machines, simplify, subjects
from .architectures import is_amd, name_of
from .base import CompilingTarget
from .launches.target import LAUNCH_TARGET
from .picture import lane_map
from .reproducer import reproducer
from .sync import SYNC_TARGET
from .system import TRITON, XPU

_RANGE_OPTIONS = {"stages": "num_stages", "flatten": "flatten", "unroll": "loop_unroll_factor"}
_MAX_PROGRAMS = 4096


def _fits(launch: Launch, kernel: Kernel) -> bool:
    if len(launch.grid) not in (1, 2, 3) or min(launch.grid) < 1 or math.prod(launch.grid) > _MAX_PROGRAMS:
        return False
    if len(launch.arguments) != len(kernel.scalars):
        return False
    limits = [np.iinfo(scalar.dtype) for scalar in kernel.scalars]
    return all(limit.min <= value <= limit.max for value, limit in zip(launch.arguments, limits, strict=True))


def _chosen_archs(options: Mapping[str, str]) -> list[str]:
    return [name.strip().removeprefix("sm_") for name in options["gpus"].split(",")] if "gpus" in options else []


def _provider(case: KernelCase) -> str:
    if case.device == "cuda":
        return "a CUDA device"
    return machines.describe(case.arch) if builds.is_executed(case) else f"{name_of(case.arch)}, only compiled"


def _gpu_launch(kernel: Kernel, launch: Launch) -> GpuLaunch | None:
    """An undefined launch is left out: it could take the device down."""
    expected = builds.effects(kernel, launch)
    return None if isinstance(expected, str) else builds.launch_of(kernel, launch, expected)


@dataclasses.dataclass(eq=False)
class KernelTarget(CompilingTarget[KernelCase]):
    name: str
    summary: str
    system: System
    cases: Callable[..., st.SearchStrategy[KernelCase]]
    constructs: Sequence[str]  # those that `cases` has often enough to aim at
    backends: tuple[str, ...]  # repeated by weight
    share: float = 1.0
    proves: bool = True
    batch: int = 5
    shrink_runs: int = 200
    engine: Engine = "hypothesis"
    case_type = KernelCase

    def _grammar(self, facts: Facts) -> dict[str, list[str]]:
        """The arguments of `cases`."""
        return {
            "backends": [backend for backend in self.backends if backend in facts["backends"]],
            "loop_options": [ours for ours, theirs in _RANGE_OPTIONS.items() if theirs in facts["range_options"]],
        }

    def _drawn(self, facts: Facts, options: Mapping[str, str], names: Sequence[str]) -> st.SearchStrategy[KernelCase]:
        """`names` are the subjects that are wanted, if not all."""
        return self.cases(**self._grammar(facts))

    def _prepared(self, case: KernelCase, options: Mapping[str, str]) -> KernelCase:
        if not builds.is_executed(case):
            case = replace(case, launches=case.launches[:1])
        # Of a loop that Triton unrolls there is only a bounded proof, which costs ten times its launches.
        unrolled = any(isinstance(loop, For) and loop.unroll for loop in statements(case.kernel.body))
        has_own_pass = self.must_count(options) is not None
        return self.configure(replace(case, prove=has_own_pass or (self.proves and not unrolled)), options)

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[KernelCase]:
        return self._drawn(facts, options, ()).map(lambda case: self._prepared(case, options))

    def _vendors(self, facts: Facts) -> list[str]:
        """Whose passes its kernels may go through."""
        return self._grammar(facts)["backends"]

    def subjects(self, facts: Facts) -> list[Subject]:
        lacking = [ours for ours, theirs in _RANGE_OPTIONS.items() if theirs not in facts["range_options"]]
        lacking += [name for name, feature in subjects.FEATURES.items() if feature not in facts["language"]]
        return subjects.subjects([name for name in self.constructs if name not in lacking], self._vendors(facts))

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[KernelCase]:
        cases = self._drawn(facts, options, names).filter(lambda case: not subjects.involved(case).isdisjoint(names))
        return cases.map(lambda case: self._prepared(case, options))

    def configure(self, case: KernelCase, options: Mapping[str, str]) -> KernelCase:
        case = super().configure(case, options)
        return (
            replace(case, device="cuda") if options.get("device") == "cuda" and builds.suits_any_device(case) else case
        )

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        if problem := super().lacks(facts, settings):
            return problem
        backend = settings.get("backend", self.backends[0])
        device = settings.get("device", "machine")
        if backend not in facts["backends"]:
            return f"this Triton lacks the {backend} back end; {self.system.install}"
        supported = list(map(str, architectures.features(facts)))
        for arch in _chosen_archs(settings):
            if arch not in supported:
                return f"--gpus {arch}: this Triton compiles for {', '.join(supported)}"
        if device not in ("machine", "cuda"):
            return f"--device {device}: choose machine or cuda"
        if device == "cuda" and "gpus" in settings and "backend" not in settings:
            return "--gpus does not go with --device cuda, which compiles for the device"
        if device == "cuda" and facts["no_gpu"]:
            return f"there is no CUDA device: {facts['no_gpu']}"
        return None

    def settings(self, case: KernelCase) -> Mapping[str, str]:
        return {
            "provider": _provider(case),
            "gpus": str(case.arch),
            "backend": case.backend,
            "device": case.device,
            **super().settings(case),
            **{name: str(value) for name, value in case.options},
        }

    def render(self, case: KernelCase) -> Request:
        inputs: list[Any]
        if case.device == "cuda":
            inputs = [_gpu_launch(case.kernel, launch) for launch in case.launches]
        else:  # The buffers' contents are no part of the program, but they do make a launch another one.
            inputs = [[*launch.grid, *launch.arguments, repr(case.kernel.buffers)] for launch in case.launches]
        return Request(builds.program(case.kernel, case.arch), inputs, builds.builds(case), proofs=int(case.prove))

    def judge(self, case: KernelCase, observation: Observation) -> list[Verdict]:
        return judging.judge(case, observation)

    def decode(self, data: Any) -> KernelCase:
        case = super().decode(data)
        check(case.kernel)
        if not all(_fits(launch, case.kernel) for launch in case.launches):
            raise ValueError("a launch does not fit the kernel")
        if not builds.takes_options(case) or (is_amd(case.arch) and case.backend != "cuda"):
            raise ValueError(f"an option or the back end is not one for {name_of(case.arch)}")
        if not case.launches:
            raise ValueError("a case needs a launch")
        return case

    def reproducer(self, case: KernelCase, what: Reproduction) -> dict[str, bytes]:
        return reproducer(case, what)

    def picture_of_place(self, case: KernelCase, place: Place) -> Picture | None:
        return lane_map(case, place)

    def size(self, case: KernelCase) -> tuple[int, ...]:
        return simplify.size(case)

    def simplify(self, case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
        return simplify.candidates(case, failure.input_set, failure.stage)

    def suggested(self, case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
        """The launch of a proof's counterexample."""
        inputs = failure.witness
        if not isinstance(inputs, ttir.Inputs) or math.prod(inputs.grid) > _MAX_PROGRAMS:
            return
        values = iter(inputs.arguments.values())
        arguments = tuple(1 if scalar.known == "one" else int(next(values)) for scalar in case.kernel.scalars)
        launch = Launch(inputs.grid if inputs.grid[2:] > (1,) else inputs.grid[:2], arguments)
        if not isinstance(builds.effects(case.kernel, launch), str):
            yield replace(case, launches=(launch,), prove=False)

    def neighbours(self, case: KernelCase) -> Iterator[KernelCase]:
        if case.arch in (80, 90) and not case.options:
            yield replace(case, arch=90 if case.arch == 80 else 80)
        yield replace(case, warps=1 if case.warps > 1 else 4)

    def may_act(self, pass_name: str, case: KernelCase) -> bool:
        return subjects.may_act(pass_name, case)

    def clues(self, case: KernelCase, failure: Failure, probe: Probe[KernelCase]) -> Clues:
        case = replace(case, launches=(case.launches[failure.input_set],), prove=failure.stage is Stage.PROOF)
        return causes.clues(case, failure, probe, lambda each: self.guilty(each, failure, probe, each.backend))


class LanguageTarget(KernelTarget):
    """Its kernels are for every GPU, and use what the release offers there."""

    notable = (judging.ONLY_COMPILED,)

    def _vendors(self, facts: Facts) -> list[str]:
        return [backend for backend in ("cuda", "amd") if backend in facts["backends"]]

    def _drawn(self, facts: Facts, options: Mapping[str, str], names: Sequence[str]) -> st.SearchStrategy[KernelCase]:
        offered = architectures.features(facts)
        if options.get("device") == "cuda":
            offered = {80: offered[80] - {"make_tensor_descriptor", *FLOAT8S}}
        elif "gpus" in options:
            offered = {arch: each for arch, each in offered.items() if str(arch) in _chosen_archs(options)}
        elif self.must_count(options):  # The user's own pass is taken to be for NVIDIA's back end.
            offered = {arch: offered[arch] for arch in (80, 90)}
        if names:
            offered = {arch: each for arch, each in offered.items() if subjects.may_involve(names, arch, each)}
            if not offered:
                raise BadInput(f"--only {','.join(names)}: no kernel for the chosen GPUs has that")
        return self.cases(**self._grammar(facts), targets=offered)


_MOSTLY_CUDA = ("cuda",) * 11 + ("amd",)
TARGETS = (
    KernelTarget(
        name="triton-masks",
        summary="Loops over a size in masked tiles, and their near misses",
        system=TRITON,
        cases=mask_kernel_cases,
        constructs=subjects.IN_MASKED_LOOPS,
        backends=_MOSTLY_CUDA,
        share=0.15,
    ),
    LanguageTarget(
        name="triton-kernels",
        summary="The kernel language, on every GPU that the release compiles for",
        system=TRITON,
        cases=kernel_cases,
        constructs=subjects.IN_ANY_KERNEL,
        backends=("cuda",),
        share=2.5,
        proves=False,
        engine="atheris",
    ),
    KernelTarget(
        name="xpu-masks",
        summary="Intel's RemoveMasks pass",
        system=XPU,
        cases=mask_kernel_cases,
        constructs=subjects.IN_MASKED_LOOPS,
        backends=("xpu",),
    ),
    SYNC_TARGET,
    LAUNCH_TARGET,
)
