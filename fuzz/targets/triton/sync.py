"""`triton-sync`: does the compiler keep a race-free kernel so?"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles import ptx, synchronisation, ttir
from ....oracles.synchronisation import Phase, SyncCase
from ....oracles.ttir.comparison import weakened_in_launch
from ....oracles.ttir.lowered import lost_ordering
from ....strategies.synchronisation import sync_cases
from ...clues import Clues
from ...observation import Observation, Outcome, Request
from ...reproducer import FIND_ORACLES
from ...target import Facts, Probe, Reproduction, Subject
from ...verdicts import PASS, Failure, Stage, Verdict
from ...worker.triton_types import Artefacts, KernelProgram
from . import builds, failures, judging, machines, scripts
from .base import CompilingTarget
from .system import TRITON

SCHEDULES = (1, 2, 3)  # seeds of the interleavings
_MAX_STEPS = 400_000
_KEPT = "atomics keep their ordering and scope, and accesses stay on their side of each fence"
_MOST_STAGES = 7
# What shrinking resets to its default.
_PHASE_OPTIONS = [field for field in dataclasses.fields(Phase) if field.name != "protocol"]
_CASE_OPTIONS = [
    field for field in dataclasses.fields(SyncCase) if field.name not in ("phases", "without", *builds.OWN_PASSES)
]

_MEANING = f"""\
{FIND_ORACLES}
import ptx, ttir, ttir.lowered  # fencepost's PTX machine, and its TTIR interpreter
arrays = {{arrays}}
def meaning(text):
    module = ttir.read(text)
    return ttir.execute(module, module.kernel(), {{grid}}, [*map(ttir.Pointer, arrays), {{n}}], arrays)
run = meaning(before)"""
_CHECK_TTIR = """\
if found := ttir.comparison.weakened_in_launch(run, meaning(after)):
    print(found)
    return "unsound"
return "right\""""
_CHECK_PTX = """\
results, touches = {{name: array.copy() for name, array in arrays.items()}}, []
try:
    ptx.launch(code, {grid}, {{**results, "n": {n}}}, shared=metadata["shared"], seed={seed}, watch=touches.append)
except ptx.Fault as fault:
    print(fault)
    return "wrong"
if found := ttir.lowered.lost_ordering(run.events, touches) or ttir.mismatch(run, results):
    print(found)
    return "wrong"
return "right\""""


def _arrays(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}


def _program(case: SyncCase) -> KernelProgram:
    """The buffers come first, and all are aligned."""
    arguments = synchronisation.arguments(case)
    arrays = _arrays(arguments)
    types = {name: f"*i{8 * arrays[name].itemsize}" if name in arrays else "i32" for name in arguments}
    return KernelProgram(
        source=synchronisation.source(case), signature=types, ones=[], aligned=list(range(len(arrays)))
    )


def _run(text: str, case: SyncCase, seed: int | None = None) -> ttir.Run:
    module = ttir.read(text)
    arguments = synchronisation.arguments(case)
    values = [ttir.Pointer(name) if isinstance(value, np.ndarray) else value for name, value in arguments.items()]
    return ttir.execute(module, module.kernel(), (case.programs,), values, _arrays(arguments), seed=seed)


@functools.lru_cache(maxsize=8)
def _race_free(text: str, case: SyncCase) -> ttir.Run | str:
    """The kernel's meaning, or why it cannot serve as a test."""
    in_order = _run(text, case)
    interleaved = _run(text, case, SCHEDULES[0])
    for run in (in_order, interleaved):
        fault = next(iter(run.faults.values()), None) or next(ttir.races(run.events), None)
        if fault:
            return f"the generated kernel has a fault of its own ({fault.kind})"
    if any((one.ends != other.ends).any() for one, other in zip(in_order.buffers, interleaved.buffers, strict=True)):
        return "the generated kernel's result depends on the schedule"
    return in_order


def _judge_schedule(case: SyncCase, load: Outcome, meaning: ttir.Run, seed: int) -> Verdict:
    artefacts: Artefacts = load.value
    arguments = synchronisation.arguments(case)
    touches: list[ptx.Touch] = []
    try:
        machines.launch(artefacts, (case.programs,), arguments, max_steps=_MAX_STEPS, seed=seed, watch=touches.append)
    except (ptx.Fault, ptx.Unknown) as error:
        return failures.machine_stopped(error, load)
    if lost := lost_ordering(meaning.events, touches):
        return failures.finding("race", load, stage=Stage.RUN, expected=_KEPT, observed=lost, detail="ordering")
    mismatch = ttir.first_mismatch(meaning, _arrays(arguments))
    return failures.wrong_result(mismatch, load) if mismatch else PASS


def _for_all(verdict: Verdict) -> list[Verdict]:
    """For each schedule, and for the check of the TTIR."""
    return [verdict] * (len(SCHEDULES) + 1)


def _judge_compiled(case: SyncCase, load: Outcome) -> list[Verdict]:
    before, after = judging.ttir_texts(load.value)
    try:
        meaning = _race_free(before, replace(case, without=None))
        if isinstance(meaning, str):
            return _for_all(Verdict("inconclusive", meaning))
        rewritten = _run(after, case)
    except ttir.Unreadable as refusal:
        return _for_all(Verdict("inconclusive", f"TTIR: {refusal.problem}"))
    except ttir.Undefined as reason:
        return _for_all(Verdict("inconclusive", f"TTIR: {reason}"))
    verdicts = [
        failures.with_failure(_judge_schedule(case, load, meaning, seed), input_set=index)
        for index, seed in enumerate(SCHEDULES)
    ]
    if weakened := weakened_in_launch(meaning, rewritten):
        verdicts.append(failures.finding("unsound-rewrite", load, stage=Stage.PROOF, expected=_KEPT, observed=weakened))
    else:
        verdicts.append(PASS)
    return [judging.counted(verdicts[0], load.value), *verdicts[1:]]


def _differences(value: Any, plain: Any) -> int:
    """How many fields of a dataclass are not as in `plain`."""
    return sum(getattr(value, field.name) != getattr(plain, field.name) for field in dataclasses.fields(value))


class SyncTarget(CompilingTarget[SyncCase]):
    name = "triton-sync"
    summary = "Race-free kernels with barriers, locks, flags and atomics"
    system = TRITON
    case_type = SyncCase
    share = 0.3
    batch = 2
    shrink_runs = 60

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[SyncCase]:
        return sync_cases().map(lambda case: self.configure(case, options))

    def subjects(self, facts: Facts) -> list[Subject]:
        return [Subject(protocol, "construct", "exact") for protocol in synchronisation.PROTOCOLS]

    def strategy_for(
        self, names: Sequence[str], facts: Facts, options: Mapping[str, str]
    ) -> st.SearchStrategy[SyncCase]:
        return self.strategy(facts, options).filter(lambda case: any(phase.protocol in names for phase in case.phases))

    def render(self, case: SyncCase) -> Request:
        return Request(_program(case), [[case.programs, seed] for seed in SCHEDULES], [builds.to_ptx(case)], proofs=1)

    def decode(self, data: Any) -> SyncCase:
        case = super().decode(data)
        trips_fit = all(0 < phase.trips <= synchronisation.MAX_TRIPS for phase in case.phases)
        stages_fit = all(0 < (phase.stages or 1) <= _MOST_STAGES for phase in case.phases)
        if not (trips_fit and stages_fit and 0 < len(case.phases) <= synchronisation.MAX_PHASES):
            raise ValueError("too many or too few phases, trips or stages")
        return case

    def settings(self, case: SyncCase) -> Mapping[str, str]:
        return {"provider": machines.describe(case.arch), **super().settings(case)}

    def judge(self, case: SyncCase, observation: Observation) -> list[Verdict]:
        load = observation[0].load
        compiled = failures.compilation(observation)
        verdicts = _judge_compiled(case, load) if compiled.result == "pass" else _for_all(compiled)
        subject = tuple(sorted({phase.protocol for phase in case.phases}))
        return [failures.with_failure(verdict, subject=subject) for verdict in verdicts]

    def size(self, case: SyncCase) -> tuple[int, ...]:
        unusual = _differences(case, SyncCase(case.phases))
        unusual += sum(_differences(phase, Phase(phase.protocol)) for phase in case.phases)
        return len(case.phases), unusual, sum(phase.trips for phase in case.phases)

    def simplify(self, case: SyncCase, failure: Failure) -> Iterator[SyncCase]:
        phases = case.phases
        if len(phases) > 1:
            for index, phase in enumerate(phases):
                yield replace(case, phases=(phase,))
                yield replace(case, phases=phases[:index] + phases[index + 1 :])
        for index, phase in enumerate(phases):
            plainer = [replace(phase, **{option.name: option.default}) for option in _PHASE_OPTIONS]
            for variant in (*plainer, replace(phase, trips=2)):
                yield replace(case, phases=(*phases[:index], variant, *phases[index + 1 :]))
        for option in _CASE_OPTIONS:
            yield replace(case, **{option.name: option.default})

    def clues(self, case: SyncCase, failure: Failure, probe: Probe[SyncCase]) -> Clues:
        guilty = self.guilty(case, failure, probe)
        if failure.stage is Stage.COMPILE:
            return Clues(guilty_pass=guilty, template=failures.crash_cause(failure), also=failure.subject)
        return Clues(guilty_pass=guilty, symptom="synchronisation", also=failure.subject)

    def reproducer(self, case: SyncCase, what: Reproduction) -> dict[str, bytes]:
        program = _program(case)
        build = builds.to_ptx(case)
        attempt = scripts.define_kernel(program, build)
        attempt.add(scripts.front_end(program, build))
        if what.failure.stage is Stage.COMPILE:
            attempt.add(scripts.crash_check(build), 'return "right"')
            return attempt.files(what, wrong="crash")
        arguments = synchronisation.arguments(case)
        arrays = []
        for name in _arrays(arguments):
            length, dtype, period = synchronisation.initial(name, case)
            arrays.append(f'"{name}": np.arange({length}, dtype="{dtype}") % {period}')
        grid = (case.programs,)
        meaning = _MEANING.format(arrays="{" + ", ".join(arrays) + "}", grid=grid, n=arguments["n"])
        if what.failure.stage is Stage.PROOF:
            attempt.add(scripts.ttir_stage(build), meaning, _CHECK_TTIR)
            return attempt.files(what, wrong="unsound") | scripts.ttir_files(what, build)
        check = _CHECK_PTX.format(grid=grid, n=arguments["n"], seed=SCHEDULES[what.failure.input_set])
        attempt.add(scripts.lowering(build, texts=True), meaning, check)
        return attempt.files(what, wrong="wrong")


SYNC_TARGET = SyncTarget()
