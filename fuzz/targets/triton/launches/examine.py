"""Judging one launch: first the kernel itself, by the meaning of its TTIR, and then what the compiler made of it."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .....oracles import ptx, ttir
from .....oracles.ptx.values import Array
from .....oracles.ttir.execution import TooLong, programs_of
from ....observation import Outcome
from ....verdicts import PASS, Place, Stage, Verdict
from ....worker.triton_types import Code
from .. import failures
from .case import WORK, LaunchCase, Program

_PTX_STEPS = 400  # for each unit of the TTIR interpreter's work
_WARP = 32
_STORE_OR_FENCE = re.compile(
    r"\b(?P<barrier>bar)(?:rier)?\.sync|\b(?P<store>st)\.global|\b(?:atom|red)\.[\w.]*\b(?P<release>release|acq_rel)\b"
)
_RETURNED = Outcome("returned")  # No worker takes part in a launch.
_OWN = "every access of the kernel is in bounds, and ordered with those that it conflicts with"


@dataclass(frozen=True)
class Reductions:
    """The witness of a failed launch: simpler ones that its run suggests, boldest first."""

    cases: tuple[LaunchCase, ...]


@dataclass(frozen=True)
class Examined:
    verdicts: Sequence[Verdict]
    results: Mapping[str, Array] | None = None  # what the launch leaves in the buffers
    steered: bool = True
    work: int = 0


def _releases_wait(code: Code | None) -> bool:
    """Whether a barrier stands between each releasing atomic and the stores before it."""
    if code is None or code["threads"] == _WARP:
        return True
    marks = [match.lastgroup for match in _STORE_OR_FENCE.finditer(code["ptx"])]
    return ("store", "release") not in itertools.pairwise(marks)


def _faults_of(run: ttir.Run, policy: ttir.Policy) -> list[ttir.Fault]:
    return [*run.faults.values(), *itertools.islice(ttir.races(run.events, policy), 1)]


def _own_faults(module: ttir.Module, case: LaunchCase, run: ttir.Run, policy: ttir.Policy) -> list[ttir.Fault]:
    faults = _faults_of(run, policy)
    if faults or not any(event.atomic and event.atomic.semantics != "relaxed" for event in run.events):
        return faults
    # An acquire that nothing forces to read from its release happens to do so in launch order.
    try:
        backwards = case.execute(module, (case.programs or programs_of(case.grid))[::-1], 4 * run.work)
    except ttir.Undefined:
        return []
    return _faults_of(backwards, policy)


def _run_ptx(case: LaunchCase, code: Code, work: int, seed: int | None) -> dict[str, Array]:
    results = {name: buffer.copy() for name, buffer in case.buffers.items()}
    ptx.launch(
        code["ptx"],
        case.grid,
        {str(position): argument for position, argument in enumerate(case.arguments)},
        shared=code["shared"],
        threads=code["threads"],
        max_steps=_PTX_STEPS * (work + 1000),
        buffers=results,
        blocks=case.programs,
        seed=seed,
    )
    return results


def _reductions(case: LaunchCase, run: ttir.Run, involved: Sequence[Program] = ()) -> Reductions:
    """Without the contents that the launch does not read, and with only the programs that are `involved`."""
    read = {name: np.zeros_like(buffer) for name, buffer in case.buffers.items()}
    for event in run.events:
        if event.kind in ("load", "atomic"):
            offsets = (event.offsets[:, None] + np.arange(event.size)).ravel()
            read[event.buffer][offsets] = case.buffers[event.buffer][offsets]
    zeros = {name: np.zeros_like(buffer) for name, buffer in case.buffers.items()}
    if involved:
        selections = [tuple(dict.fromkeys(involved))]
    else:
        launched = case.programs or programs_of(case.grid)
        selections = [(launched[0],), (launched[-1],)]
    fewer = [replace(case, buffers=buffers, programs=chosen) for buffers in (zeros, read) for chosen in selections]
    return Reductions((*fewer, replace(case, buffers=read)))


def _own_finding(case: LaunchCase, run: ttir.Run, fault: ttir.Fault) -> Verdict:
    verdict = failures.finding(
        failures.FAULT_KINDS[fault.kind],
        _RETURNED,
        stage=Stage.RUN,
        expected=_OWN,
        observed=fault.description,
        detail=fault.place,
        place=Place(line=fault.line),
        witness=_reductions(case, run, fault.programs),
    )
    return failures.with_failure(verdict, subject=(case.name,), blame="input")


def _without_meaning(case: LaunchCase, code: Code | None, reason: Exception) -> Examined:
    """Nothing is judged, but the script still gets its results if the PTX machine can make them."""
    verdict = Verdict("inconclusive", f"the meaning of its TTIR is not known: {reason}")
    if code is None or isinstance(reason, TooLong):
        return Examined([verdict])
    try:
        return Examined([verdict], _run_ptx(case, code, WORK, seed=None))
    except (ptx.Fault, ptx.Unknown):
        return Examined([verdict])


def _doubts(case: LaunchCase, code: Code, run: ttir.Run, verdict: Verdict) -> Iterator[str]:
    """Why the compiled code may differ from the reference run, with no fault of the compiler's."""
    yield from run.doubts
    if run.waited:
        yield "its programs wait for later ones, so their order is not that of the reference run"
    if ".tf32" in code["ptx"] and "tf32" not in case.text:
        yield "the compiler chose TF32 for a sum of products"
    if verdict.failure and verdict.failure.witness == failures.MachineFault("runaway"):
        yield "the PTX machine's limit on steps was reached"


def _examine_code(case: LaunchCase, code: Code, run: ttir.Run, meaning: Mapping[str, Array]) -> Examined:
    try:
        results = _run_ptx(case, code, run.work, seed=1 if run.waited else None)
    except ptx.Unknown as unknown:
        return Examined([failures.machine_stopped(unknown, _RETURNED)], meaning)
    except ptx.Fault as fault:
        results = meaning
        verdict = failures.machine_stopped(fault, _RETURNED)
    else:
        mismatch = ttir.first_mismatch(run, results)
        verdict = failures.wrong_result(mismatch, _RETURNED) if mismatch else PASS
    if verdict.failure:
        doubt = next(_doubts(case, code, run, verdict), None)
        if doubt:
            verdict = Verdict("inconclusive", f"{verdict.failure.observed}, but {doubt}")
        else:
            verdict = failures.with_failure(verdict, subject=(case.name,), witness=_reductions(case, run))
    return Examined([verdict], results, run.steered, run.work)


def examine(case: LaunchCase, load: Outcome) -> Examined:
    """`load` is the compilation. If that failed, only the kernel is judged."""
    code: Code | None = load.value if load.status == "returned" else None
    try:
        module = ttir.read(case.text)
        run = case.execute(module, case.programs, 8 * WORK)
    except (ttir.Unreadable, ttir.Undefined) as reason:
        return _without_meaning(case, code, reason)
    meaning = {buffer.name: buffer.ends[0, : buffer.size] for buffer in run.buffers}
    policy = ttir.Policy(lanes_keep_order=True, any_dependency=True, releases_wait=_releases_wait(code))
    if faults := _own_faults(module, case, run, policy):
        return Examined([_own_finding(case, run, fault) for fault in faults], meaning, run.steered, run.work)
    if code is None:
        return Examined([], meaning)
    return _examine_code(case, code, run, meaning)
