"""Judging one launch: first the kernel itself, by the meaning of its TTIR, and then what the compiler made of it."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .....oracles import ptx, ttir
from .....oracles.ptx.values import Array
from .....oracles.ttir.execution import TooLong, programs_of
from ....observation import Outcome
from ....verdicts import PASS, Failure, Kind, Verdict
from ..judging import FAULT_KINDS, SAFE

Program = tuple[int, ...]

WORK = 400_000  # of the TTIR interpreter, for a launch that is executed in full
_PTX_STEPS = 400  # for each unit of that work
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
class Examined:
    verdicts: Sequence[Verdict]
    results: Mapping[str, Array] | None = None  # what the launch leaves in the buffers
    steered: bool = True
    work: int = 0


def _execute(module: ttir.Module, case: LaunchCase, programs: Sequence[Program] | None, work: int) -> ttir.Run:
    return ttir.execute(
        module, module.kernel(), case.grid, case.arguments, case.buffers, programs=programs, max_work=work
    )


def sample(case: LaunchCase, most: int | None = None) -> tuple[Program, ...] | None:
    """The blocks at the edges of the grid, if all would be too many. Without `most`, two are run to see their cost."""
    grid, total = (*case.grid, 1, 1)[:3], math.prod(case.grid)
    if most is None and total > 1:
        try:
            ends = [(0, 0, 0), tuple(each - 1 for each in grid)]
            most = max(2, 2 * WORK // _execute(ttir.read(case.text), case, ends, 4 * WORK).work)
        except (ttir.Unreadable, ttir.Undefined) as reason:
            most = 2 if isinstance(reason, TooLong) else 256
    if most is None or total <= most:
        return None
    chosen = [(0, 0, 0), tuple(each - 1 for each in grid)][:most]
    for depth in (1, 2, 4):
        edges = [sorted({*range(min(depth, n)), *range(max(0, n - depth), n)}) for n in grid[::-1]]
        chosen = [each[::-1] for each in itertools.product(*edges)] if math.prod(map(len, edges)) <= most else chosen
    return tuple(chosen)


def _releases_wait(code: Mapping[str, Any] | None) -> bool:
    """Whether a barrier stands between each releasing atomic and the stores before it."""
    if code is None or code["threads"] == 32:
        return True
    marks = re.findall(
        r"\b(bar)(?:rier)?\.sync|\b(st)\.global|\b(?:atom|red)\.[\w.]*\b(release|acq_rel)\b", code["ptx"]
    )
    return not any(a[1] and b[2] for a, b in itertools.pairwise(marks))


def _own_faults(module: ttir.Module, case: LaunchCase, run: ttir.Run, policy: ttir.Policy) -> list[ttir.Fault]:
    faults = [*run.faults.values(), *itertools.islice(ttir.races(run.events, policy), 1)]
    if not faults and any(each.atomic and each.atomic.semantics != "relaxed" for each in run.events):
        # An acquire that nothing forces to read from its release happens to do so in launch order.
        try:
            other = _execute(module, case, (case.programs or programs_of(case.grid))[::-1], 4 * run.work)
        except ttir.Undefined:
            return []
        faults = [*other.faults.values(), *itertools.islice(ttir.races(other.events, policy), 1)]
    return faults


def _run_ptx(case: LaunchCase, code: Mapping[str, Any], work: int, seed: int | None) -> dict[str, Array]:
    results = {name: each.copy() for name, each in case.buffers.items()}
    arguments = {str(at): each for at, each in enumerate(case.arguments)}
    limits = {"shared": code["shared"], "threads": code["threads"], "max_steps": _PTX_STEPS * (work + 1000)}
    ptx.launch(code["ptx"], case.grid, arguments, **limits, buffers=results, blocks=case.programs, seed=seed)
    return results


def _smaller(case: LaunchCase, run: ttir.Run, programs: Sequence[Program] = ()) -> list[LaunchCase]:
    """Without the contents that the launch does not read, and with fewer programs."""
    kept = {name: np.zeros_like(each) for name, each in case.buffers.items()}
    for event in run.events:
        if event.kind in ("load", "atomic"):
            at = (event.offsets[:, None] + np.arange(event.size)).ravel()
            kept[event.buffer][at] = case.buffers[event.buffer][at]
    trimmed, all_ = replace(case, buffers=kept), case.programs or programs_of(case.grid)
    fewer = [tuple(dict.fromkeys(programs))] if programs else [(all_[0],), (all_[-1],)]
    zeros = {name: np.zeros_like(each) for name, each in kept.items()}
    return [*(replace(case, buffers=b, programs=each) for b in (zeros, kept) for each in fewer), trimmed]


def examine(case: LaunchCase, load: Outcome) -> Examined:
    """`load` is the compilation. If that failed, only the kernel is judged."""
    code = load.value if load.status == "returned" else None

    def finding(kind: Kind, expected: str, observed: str, **more: Any) -> Verdict:
        return Verdict(
            "finding",
            kind,
            Failure(kind, (case.name,), None, frozenset(), expected, observed, Outcome("returned"), **more),
        )

    try:
        module = ttir.read(case.text)
        run = _execute(module, case, case.programs, 8 * WORK)
    except (ttir.Unreadable, ttir.Undefined) as reason:
        verdict = Verdict("inconclusive", f"the meaning of its TTIR is not known: {reason}")
        try:
            return Examined(
                [verdict], _run_ptx(case, code, WORK, None) if code and not isinstance(reason, TooLong) else None
            )
        except (ptx.Fault, ptx.Unknown):
            return Examined([verdict])
    meaning = {each.name: each.ends[0, : each.size] for each in run.buffers}
    policy = ttir.Policy(lanes_keep_order=True, any_dependency=True, releases_wait=_releases_wait(code))
    if faults := _own_faults(module, case, run, policy):
        verdicts = [
            finding(
                FAULT_KINDS[each.kind],
                _OWN,
                each.description,
                blame="input",
                detail=each.place,
                witness=_smaller(case, run, each.programs),
            )
            for each in faults
        ]
        return Examined(verdicts, meaning, run.steered, run.work)
    if code is None:
        return Examined([], meaning)
    doubts = list(run.doubts)
    doubts += ["its programs wait for later ones, so their order is not that of the reference run"] * run.waited
    doubts += ["the compiler chose TF32 for a sum of products"] * (".tf32" in code["ptx"] and "tf32" not in case.text)
    try:
        results = _run_ptx(case, code, run.work, 1 if run.waited else None)
    except ptx.Unknown as unknown:
        return Examined([Verdict("inconclusive", f"the PTX machine does not know {unknown}")], meaning)
    except ptx.Fault as fault:
        doubts += ["the PTX machine's limit on steps was reached"] * (fault.kind == "runaway")
        results, verdict = meaning, finding(FAULT_KINDS[fault.kind], SAFE, str(fault), detail=fault.kind)
    else:
        wrong = ttir.mismatch(run, results)
        verdict = finding("wrong-result", *wrong) if wrong else PASS
    if verdict.failure and doubts:
        verdict = Verdict("inconclusive", f"{verdict.failure.observed}, but {doubts[0]}")
    elif verdict.failure:
        verdict = replace(verdict, failure=replace(verdict.failure, witness=_smaller(case, run)))
    return Examined([verdict], results, run.steered, run.work)
