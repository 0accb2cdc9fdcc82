"""The Triton targets, which differ in the kernels that they draw and in whose passes they run."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from ....oracles.kernel import For, KernelCase, Launch, check
from ....oracles.kernel.language import statements
from ....strategies.kernels import kernel_cases, mask_kernel_cases
from ...identity import Signature
from ...observation import Observation, Request
from ...pictures import Picture
from ...target import Engine, Facts, Probe, Reproduction, System
from ...verdicts import Failure, Verdict
from . import builds, judging, simplify
from .base import CompilingTarget
from .launches.target import LAUNCH_TARGET
from .picture import picture
from .reproducer import reproducer
from .sync import SYNC_TARGET
from .system import TRITON, XPU

_RANGE_OPTIONS = {"stages": "num_stages", "flatten": "flatten", "unroll": "loop_unroll_factor"}
# These take part in lowering everything, so they do not say which defect it is. The constructs must.
_GENERAL_PASSES = ("coalesce", "remove_layout_conversions", "optimize_module", "lowering")
# The constructs that tell apart the defects of one pass.
_TELLING = {
    "remove_masks": ("other-size", "other-width"),
    "fuse_nested_loops": ("loaded-inner-bound",),
    "pipeline": ("extreme-bound",),
    "loop_unroll": ("extreme-bound",),
    **dict.fromkeys(("rewrite", "setup"), ("other-size", "other-width", "extreme-bound")),
}
_MAX_PROGRAMS = 4096


@dataclasses.dataclass(eq=False)
class KernelTarget(CompilingTarget[KernelCase]):
    name: str
    summary: str
    system: System
    cases: Callable[..., st.SearchStrategy[KernelCase]]
    backends: tuple[str, ...]  # repeated by weight
    share: float = 1.0
    proves: bool = True
    batch: int = 5
    shrink_runs: int = 200
    engine: Engine = "hypothesis"
    case_type = KernelCase

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[KernelCase]:
        cases = self.cases(
            backends=[each for each in self.backends if each in facts["backends"]],
            loop_options=[ours for ours, theirs in _RANGE_OPTIONS.items() if theirs in facts["range_options"]],
        )

        def prepared(case: KernelCase) -> KernelCase:
            # Of a loop that Triton unrolls there is only a bounded proof, which costs ten times its launches.
            unrolled = any(isinstance(each, For) and each.unroll for each in statements(case.kernel.body))
            return self.configure(
                replace(case, prove=bool(self.must_count(options)) or (self.proves and not unrolled)), options
            )

        return cases.map(prepared)

    def configure(self, case: KernelCase, options: Mapping[str, str]) -> KernelCase:
        case = super().configure(case, options)
        return replace(case, device="cuda") if options.get("device") == "cuda" else case

    def lacks(self, facts: Facts, settings: Mapping[str, str]) -> str | None:
        if problem := super().lacks(facts, settings):
            return problem
        backend, device = settings.get("backend", self.backends[0]), settings.get("device", "machine")
        if backend not in facts["backends"]:
            return f"this Triton lacks the {backend} back end; {self.system.install}"
        if device not in ("machine", "cuda"):
            return f"--device {device}: choose machine or cuda"
        return f"there is no CUDA device: {facts['no_gpu']}" if device == "cuda" and facts["no_gpu"] else None

    def settings(self, case: KernelCase) -> Mapping[str, str]:
        where = "a CUDA device" if case.device == "cuda" else f"sm_{case.arch}, executed by fencepost's PTX machine"
        return {
            "provider": where,
            "backend": case.backend,
            "device": case.device,
            **super().settings(case),
        }

    def render(self, case: KernelCase) -> Request:
        # The buffers' contents are no part of the program, but they do make a launch another one.
        inputs: list[Any] = [[*each.grid, *each.arguments, repr(case.kernel.buffers)] for each in case.launches]
        if case.device == "cuda":  # An undefined launch is left out: it could take the device down.
            expected = [builds.effects(case.kernel, each) for each in case.launches]
            inputs = [
                None if isinstance(e, str) else builds.launch_of(case.kernel, each, e)
                for each, e in zip(case.launches, expected, strict=True)
            ]
        return Request(builds.program(case.kernel), inputs, builds.builds(case), proofs=case.prove)

    def judge(self, case: KernelCase, observation: Observation) -> list[Verdict]:
        return judging.judge(case, observation)

    def decode(self, data: Any) -> KernelCase:
        case = super().decode(data)
        check(case.kernel)
        for launch in case.launches:
            fits = len(launch.arguments) == len(case.kernel.scalars) and all(
                -(2**bits) <= value < 2**bits
                for value, bits in zip(
                    launch.arguments, (int(s.dtype[3:]) - 1 for s in case.kernel.scalars), strict=True
                )
            )
            if (
                not fits
                or len(launch.grid) not in (1, 2)
                or min(launch.grid) < 1
                or math.prod(launch.grid) > _MAX_PROGRAMS
            ):
                raise ValueError("a launch does not fit the kernel")
        if not case.launches:
            raise ValueError("a case needs a launch")
        return case

    def reproducer(self, case: KernelCase, what: Reproduction) -> dict[str, bytes]:
        return reproducer(case, what)

    def picture(self, case: KernelCase, observed: str) -> Picture | None:
        return picture(case, observed)

    def size(self, case: KernelCase) -> tuple[int, ...]:
        return simplify.size(case)

    def simplify(self, case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
        launched = failure.expected not in (judging.COMPILES, judging.REFINES)
        return simplify.candidates(case, failure.input_set, launched=launched, proof=failure.kind == "unsound-rewrite")

    def suggested(self, case: KernelCase, failure: Failure) -> Iterator[KernelCase]:
        if (inputs := failure.witness) and math.prod(inputs.grid) <= _MAX_PROGRAMS:
            values = iter(inputs.arguments.values())
            launch = Launch(
                inputs.grid[:2], tuple(1 if s.known == "one" else next(values) for s in case.kernel.scalars)
            )
            if not isinstance(builds.effects(case.kernel, launch), str):
                yield replace(case, launches=(launch,), prove=False)

    def neighbours(self, case: KernelCase) -> Iterator[KernelCase]:
        yield replace(case, arch=90 if case.arch == 80 else 80)
        yield replace(case, warps=1 if case.warps > 1 else 4)

    def signature(self, case: KernelCase, failure: Failure, probe: Probe[KernelCase]) -> Signature:
        probed = replace(case, prove=failure.kind == "unsound-rewrite")
        guilty, backend = self.guilty(probed, failure, probe, case.backend), case.backend * (case.backend == "amd")
        if failure.expected == judging.COMPILES:  # The assertion says which defect it is.
            return Signature.named(
                self.system.name, [guilty], f"crash {failure.detail}".lower(), backend, also=failure.subject
            )
        if guilty in _GENERAL_PASSES:
            return Signature.named(
                self.system.name,
                failure.subject or ["plain"],
                "lowering",
                backend,
                also=[guilty] * (guilty != "lowering"),
            )
        # Whether it then reads too far or computes the wrong thing is chance. What fooled the pass is the defect.
        cause = " ".join(each for each in _TELLING.get(guilty, ()) if each in failure.subject)
        return Signature.named(self.system.name, [guilty], cause or "miscompile", backend, also=failure.subject)


_MOSTLY_CUDA = ("cuda",) * 11 + ("amd",)
TARGETS = (
    KernelTarget(
        "triton-masks",
        "Loops over a size in masked tiles, and their near misses",
        TRITON,
        mask_kernel_cases,
        _MOSTLY_CUDA,
        0.15,
    ),
    KernelTarget(
        "triton-kernels",
        "Tile kernels: indexing, loops, reductions, dots, atomics",
        TRITON,
        kernel_cases,
        _MOSTLY_CUDA,
        2.5,
        proves=False,
        engine="atheris",
    ),
    KernelTarget("xpu-masks", "Intel's RemoveMasks pass", XPU, mask_kernel_cases, ("xpu",)),
    SYNC_TARGET,
    LAUNCH_TARGET,
)
