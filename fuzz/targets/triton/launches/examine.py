"""Judging one launch: first the kernel itself, by the meaning of its TTIR, and then what the compiler made of it."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .....oracles import ptx, ttir
from .....oracles.ptx.values import Array
from .....oracles.ttir.execution import TooLong, programs_of
from ....observation import Outcome
from ....verdicts import PASS, Place, Stage, Verdict
from ....worker.triton_types import Code
from .. import failures

Program = tuple[int, ...]

WORK = 400_000  # of the TTIR interpreter, for a launch that is executed in full
_PTX_STEPS = 400  # for each unit of that work
_UNKNOWN_COST_BLOCKS = 256  # to run, if the TTIR cannot say what one costs
_WARP = 32
_STORE_OR_FENCE = re.compile(
    r"\b(?P<barrier>bar)(?:rier)?\.sync|\b(?P<store>st)\.global|\b(?:atom|red)\.[\w.]*\b(?P<release>release|acq_rel)\b"
)
_RETURNED = Outcome("returned")  # No worker takes part in a launch.
_OWN = "every access of the kernel is in bounds, and ordered with those that it conflicts with"


@dataclass(frozen=True)
class LaunchCase:
    """`text` is the TTIR that the front end made. `buffers` are the bytes of whole allocations."""

    name: str
    text: str
    options: Mapping[str, Any]
    arch: int
    grid: tuple[int, ...]
    arguments: tuple[int | float | ttir.Pointer, ...]
    buffers: Mapping[str, Array]
    programs: tuple[Program, ...] | None = None  # those to run, if not all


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


def _execute(module: ttir.Module, case: LaunchCase, programs: Sequence[Program] | None, work: int) -> ttir.Run:
    return ttir.execute(
        module, module.kernel(), case.grid, case.arguments, case.buffers, programs=programs, max_work=work
    )


def _affordable_blocks(case: LaunchCase, corners: Sequence[Program]) -> int:
    """The two corners are run, to see what a block costs."""
    try:
        run = _execute(ttir.read(case.text), case, corners, 4 * WORK)
    except TooLong:
        return len(corners)
    except (ttir.Unreadable, ttir.Undefined):
        return _UNKNOWN_COST_BLOCKS
    return max(len(corners), len(corners) * WORK // run.work)


def sample(case: LaunchCase, most: int | None = None) -> tuple[Program, ...] | None:
    """The blocks at the edges of the grid, if all would be more than `most`, or than can be afforded."""
    grid = (*case.grid, 1, 1)[:3]
    total = math.prod(grid)
    corners = [(0, 0, 0), tuple(extent - 1 for extent in grid)]
    if most is None and total > 1:
        most = _affordable_blocks(case, corners)
    if most is None or total <= most:
        return None
    chosen = corners[:most]
    for depth in (1, 2, 4):
        edges = [sorted({*range(min(depth, extent)), *range(max(0, extent - depth), extent)}) for extent in grid]
        if math.prod(map(len, edges)) <= most:
            chosen = [(x, y, z) for z, y, x in itertools.product(*reversed(edges))]  # in launch order
    return tuple(chosen)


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
        backwards = _execute(module, case, (case.programs or programs_of(case.grid))[::-1], 4 * run.work)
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
        run = _execute(module, case, case.programs, 8 * WORK)
    except (ttir.Unreadable, ttir.Undefined) as reason:
        return _without_meaning(case, code, reason)
    meaning = {buffer.name: buffer.ends[0, : buffer.size] for buffer in run.buffers}
    policy = ttir.Policy(lanes_keep_order=True, any_dependency=True, releases_wait=_releases_wait(code))
    if faults := _own_faults(module, case, run, policy):
        return Examined([_own_finding(case, run, fault) for fault in faults], meaning, run.steered, run.work)
    if code is None:
        return Examined([], meaning)
    return _examine_code(case, code, run, meaning)
