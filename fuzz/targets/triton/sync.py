"""`triton-sync`: does the compiler keep a race-free kernel so?"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ....oracles import ptx, synchronisation, ttir
from ....oracles.synchronisation import Phase, SyncCase
from ....oracles.ttir.comparison import weakened_in_launch
from ....oracles.ttir.lowered import lost_ordering
from ....strategies.synchronisation import sync_cases
from ...identity import Signature
from ...observation import Observation, Request
from ...reproducer import FIND_ORACLES
from ...target import Facts, Probe, Reproduction
from ...verdicts import PASS, Failure, Kind, Verdict
from . import builds, judging, reproducer
from .base import CompilingTarget
from .system import TRITON

SCHEDULES = (1, 2, 3)  # seeds of the interleavings
_MAX_STEPS = 400_000
_KEPT = "atomics keep their ordering and scope, and accesses stay on their side of each fence"

_RUN = f"""\
code = triton.compile(source, target, options)
{FIND_ORACLES}
import ptx, ttir, ttir.lowered  # fencepost's PTX machine, and its TTIR interpreter
arrays = {{arrays}}
def meaning(text):
    module = ttir.read(text)
    return ttir.execute(module, module.kernel(), {{grid}}, [*map(ttir.Pointer, arrays), {{n}}], arrays)
run = meaning(texts[-2])
{{check}}
return "right\""""
_CHECK_TTIR = """\
if found := ttir.comparison.weakened_in_launch(run, meaning(texts[-1])):
    print(found)
    return "unsound\""""
_CHECK_PTX = """\
results, touches = {{name: array.copy() for name, array in arrays.items()}}, []
how = {{"shared": code.metadata.shared, "seed": {seed}, "watch": touches.append}}
try:
    ptx.launch(code.asm["ptx"], {grid}, {{**results, "n": {n}}}, **how)
except ptx.Fault as fault:
    print(fault)
    return "wrong"
if found := ttir.lowered.lost_ordering(run.events, touches) or ttir.mismatch(run, results):
    print(found)
    return "wrong\""""


def _program(case: SyncCase) -> dict[str, Any]:
    given = synchronisation.arguments(case)
    types = {k: f"*i{8 * v.itemsize}" if isinstance(v, np.ndarray) else "i32" for k, v in given.items()}
    return {"source": synchronisation.source(case), "signature": types, "ones": [], "aligned": [*range(len(given) - 1)]}


def _arrays(case: SyncCase) -> dict[str, Any]:
    return {name: each for name, each in synchronisation.arguments(case).items() if isinstance(each, np.ndarray)}


def _run(text: str, case: SyncCase, seed: int | None = None) -> ttir.Run:
    module, given = ttir.read(text), synchronisation.arguments(case)
    values = [ttir.Pointer(name) if isinstance(each, np.ndarray) else each for name, each in given.items()]
    return ttir.execute(module, module.kernel(), (case.programs,), values, _arrays(case), seed=seed)


@functools.lru_cache(maxsize=8)
def _race_free(text: str, case: SyncCase) -> ttir.Run | str:
    """The kernel's meaning, or why it cannot serve as a test."""
    runs = [_run(text, case, seed) for seed in (None, SCHEDULES[0])]
    for run in runs:
        if fault := next(iter(run.faults.values()), None) or next(ttir.races(run.events), None):
            return f"the generated kernel has a fault of its own ({fault.kind})"
    if any((a.ends != b.ends).any() for a, b in zip(runs[0].buffers, runs[1].buffers, strict=True)):
        return "the generated kernel's result depends on the schedule"
    return runs[0]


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

    def render(self, case: SyncCase) -> Request:
        return Request(_program(case), [[case.programs, seed] for seed in SCHEDULES], [builds.to_ptx(case)], proofs=1)

    def decode(self, data: Any) -> SyncCase:
        case = super().decode(data)
        sound = all(0 < each.trips <= synchronisation.MAX_TRIPS and 0 < (each.stages or 1) < 8 for each in case.phases)
        if not sound or not 0 < len(case.phases) <= synchronisation.MAX_PHASES:
            raise ValueError("too many or too few phases, trips or stages")
        return case

    def settings(self, case: SyncCase) -> Mapping[str, str]:
        return {"provider": f"sm_{case.arch}, executed by fencepost's PTX machine", **super().settings(case)}

    def judge(self, case: SyncCase, observation: Observation) -> list[Verdict]:
        load = observation[0].load

        def finding(kind: Kind, expected: str, observed: str, outcome: Any = load, **more: Any) -> Verdict:
            subject = tuple(sorted({each.protocol for each in case.phases}))
            return Verdict(
                "finding", kind, Failure(kind, subject, None, frozenset(), expected, observed, outcome, **more)
            )

        def scheduled(index: int, meaning: ttir.Run) -> Verdict:
            given, touches = synchronisation.arguments(case), list[ptx.Touch]()
            limits = {"shared": load.value["shared"], "threads": load.value["threads"], "max_steps": _MAX_STEPS}
            try:
                ptx.launch(code, (case.programs,), given, **limits, seed=SCHEDULES[index], watch=touches.append)
            except ptx.Unknown as unknown:
                return Verdict("inconclusive", f"the PTX machine does not know {unknown}")
            except ptx.Fault as fault:
                return finding(
                    judging.FAULT_KINDS[fault.kind], judging.SAFE, str(fault), input_set=index, detail=fault.kind
                )
            if lost := lost_ordering(meaning.events, touches):
                return finding("race", _KEPT, lost, input_set=index, detail="ordering")
            wrong = ttir.mismatch(meaning, given)  # pyright: ignore[reportArgumentType]
            return finding("wrong-result", *wrong, input_set=index) if wrong else PASS

        def rewritten(meaning: ttir.Run) -> Verdict:
            found = weakened_in_launch(meaning, _run(load.value["after"], case))
            return finding("unsound-rewrite", _KEPT, found) if found else PASS

        overall = judging.compilation(observation, finding)
        try:
            meaning = _race_free(load.value["before"], replace(case, without=None)) if overall is PASS else None
            if isinstance(meaning, ttir.Run):
                code = ptx.parse(load.value["ptx"])
                first, *rest = (scheduled(index, meaning) for index in range(len(SCHEDULES)))
                return [judging.counted(first, load.value), *rest, rewritten(meaning)]
        except (ttir.Unreadable, ttir.Undefined) as reason:
            meaning = f"TTIR: {getattr(reason, 'problem', reason)}"
        return [Verdict("inconclusive", meaning) if meaning else overall] * (len(SCHEDULES) + 1)

    def size(self, case: SyncCase) -> tuple[int, ...]:
        plain, settings = [Phase(each.protocol) for each in case.phases], SyncCase(case.phases)
        pairs = [*zip(case.phases, plain, strict=True), (case, settings)]
        odd = sum(a != b for x, y in pairs for a, b in zip(vars(x).values(), vars(y).values(), strict=True))
        return len(case.phases), odd, sum(each.trips for each in case.phases)

    def simplify(self, case: SyncCase, failure: Failure) -> Iterator[SyncCase]:
        phases = case.phases
        for at in range(len(phases) if len(phases) > 1 else 0):
            yield replace(case, phases=phases[at : at + 1])
            yield replace(case, phases=phases[:at] + phases[at + 1 :])
        for at, phase in enumerate(phases):
            changes = [{each.name: each.default} for each in dataclasses.fields(Phase)[1:]] + [{"trips": 2}]
            yield from (
                replace(case, phases=(*phases[:at], replace(phase, **each), *phases[at + 1 :])) for each in changes
            )
        yield from (replace(case, **{each.name: each.default}) for each in dataclasses.fields(SyncCase)[1:7])

    def signature(self, case: SyncCase, failure: Failure, probe: Probe[SyncCase]) -> Signature:
        guilty = self.guilty(case, failure, probe)
        cause = f"crash {failure.detail}".lower() if failure.expected == judging.COMPILES else "synchronisation"
        return Signature.named(self.system.name, [guilty], cause, also=failure.subject)

    def reproducer(self, case: SyncCase, what: Reproduction) -> dict[str, bytes]:
        failure, unsound = what.failure, what.failure.kind == "unsound-rewrite"
        steps = reproducer.preamble(_program(case), builds.to_ptx(case), texts=failure.expected != judging.COMPILES)
        if failure.expected == judging.COMPILES:
            return reproducer.files(what, [*steps, reproducer.ONLY_COMPILE], "crash")
        made = {name: synchronisation.initial(name, case) for name in _arrays(case)}
        arrays = ", ".join(
            f'"{name}": np.arange({n}, dtype="{dtype}") % {period}' for name, (n, dtype, period) in made.items()
        )
        fields = {"grid": (case.programs,), "n": synchronisation.arguments(case)["n"]}
        check = _CHECK_TTIR if unsound else _CHECK_PTX.format(**fields, seed=SCHEDULES[failure.input_set])
        steps.append(_RUN.format(**fields, arrays=f"{{{arrays}}}", check=check))
        return reproducer.files(
            what, steps, "unsound" if unsound else "wrong", reproducer.command_of(builds.to_ptx(case))
        )


SYNC_TARGET = SyncTarget()
