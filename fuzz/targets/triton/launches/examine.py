"""Judging one launch: first the kernel itself, by the meaning of its TTIR, and then what the compiler made of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .....oracles import ptx, ttir
from .....oracles.ptx.values import Array
from .....oracles.ttir import spans
from .....oracles.ttir.execution import TooLong
from .....oracles.ttir.faults import grid_fault
from .....oracles.ttir.lowered import compare_changes
from .....oracles.ttir.watched import Watched, watch
from ....observation import Outcome
from ....verdicts import PASS, Place, Stage, Verdict
from ....worker.triton_types import Code
from .. import failures
from ..architectures import is_amd
from . import compiled, sampling
from .case import WORK, LaunchCase, Spans, read_ttir
from .compiled import Change
from .mild import with_mild_floats
from .rules import wording_of
from .simpler import Reductions, trimmed

_RETURNED = Outcome("returned")  # No worker takes part in a launch.
_MOST_WORK = 8 * WORK
_ON_MILD_FLOATS = "its results have no bounds on the script's data, and were compared on milder floats"


@dataclass(frozen=True)
class Examined:
    """What was found of a launch, and what it leaves in memory."""

    case: LaunchCase  # to store with a finding: with the `programs` that ran, and of large buffers only what they use
    verdicts: Sequence[Verdict]
    changes: Sequence[Change] = ()  # to write into the script's buffers
    written: Spans = field(default_factory=dict)  # No byte outside these is written. None inside is unwritten or stale.
    unknown: Spans = field(default_factory=dict)  # those of `written` where a GPU may have left something else
    executed: int = 0  # how many programs were judged
    gaps: Sequence[str] = ()  # why some addresses or values were not checked; empty if all were
    compared: ttir.Compared = field(default_factory=ttir.Compared)  # the elements that the judged programs wrote
    steered: bool = True  # Loaded values may have decided an address, a mask or a branch.

    @property
    def sampled(self) -> int | None:
        """How many programs were chosen, if not all."""
        return None if self.case.programs is None else len(self.case.programs)

    @property
    def results(self) -> dict[str, Array] | None:
        """Whole copies of the buffers that it changes."""
        results = {name: self.case.buffers[name].copy() for name in {name for name, _, _ in self.changes}}
        for name, start, data in self.changes:
            results[name][start : start + len(data)] = data
        return None if self.gaps and not self.changes else results


def _everything(case: LaunchCase) -> Spans:
    return {name: [(0, len(buffer))] for name, buffer in case.buffers.items() if len(buffer)}


def _written(run: ttir.Run) -> Spans:
    return {buffer.name: written for buffer in run.buffers if (written := buffer.written())}


def _meaning(run: ttir.Run) -> list[Change]:
    """The low end of each element that the run wrote. The bytes between are as they were."""
    changes = []
    for buffer in run.buffers:
        edges = spans.edges_of(buffer.written())
        for start, ends in buffer.segments() if len(edges) else ():
            end = start + ends.shape[1]
            data: Array = np.where(spans.contain(edges, np.arange(start, end)), ends[0], buffer.initial[start:end])
            changes.append((buffer.name, start, data))
    return changes


def _own_finding(case: LaunchCase, run: ttir.Run, fault: ttir.Fault) -> Verdict:
    wording = wording_of(fault.rule)
    verdict = failures.finding(
        fault.kind,
        _RETURNED,
        stage=Stage.RUN,
        expected=wording.expected,
        observed=fault.description,
        detail=fault.place,
        place=Place(line=fault.line),
        witness=Reductions(run.events, fault.programs),
    )
    features = frozenset([fault.rule.value] if fault.rule else [])
    return failures.with_failure(verdict, subject=(case.name,), blame=wording.blame, features=features)


def _unfinished(case: LaunchCase, verdicts: Sequence[Verdict], reason: object) -> Examined:
    """The launch was not run to its end, so it may have written anywhere."""
    return Examined(case, verdicts, written=_everything(case), unknown=_everything(case), gaps=[str(reason)])


def _no_meaning(reason: Exception) -> Verdict:
    return Verdict("inconclusive", f"the meaning of its TTIR is not known: {reason}")


def _blamed(case: LaunchCase, run: Watched, verdict: Verdict) -> Verdict:
    """The compiled code has departed from the reference run. That is the compiler's doing only if nothing allows it."""
    if verdict.failure is None:
        return verdict
    if hint := next(iter(run.latent.values()), None):
        description = f"{hint.description}, and in the compiled code {verdict.failure.observed}"
        return _own_finding(case, run, replace(hint, description=description))
    doubts = list(run.doubts)
    if run.waited:
        doubts.append("its programs wait for later ones, so their order is not that of the reference run")
    if verdict.failure.witness == failures.MachineFault("runaway"):
        doubts.append("the machine's limit on steps was reached")
    if doubts:
        return Verdict("inconclusive", f"{verdict.failure.observed}, but {doubts[0]}")
    return failures.with_failure(verdict, subject=(case.name,), witness=Reductions(run.events))


def _verdict_on(compared: ttir.Compared, run: ttir.Run) -> Verdict:
    """A kernel that writes nothing passes if its compiled code writes nothing either."""
    if compared.mismatch:
        return failures.wrong_result(compared.mismatch, _RETURNED)
    if compared.judged or not compared.written:
        return PASS
    reason = f"none of the {compared.written} elements that it writes has a value to compare with"
    return Verdict("inconclusive", _with_cause(reason, run))


def _with_cause(reason: str, run: ttir.Run) -> str:
    return f"{reason}: {run.unmodelled[0]} is not modelled" if run.unmodelled else reason


def _value_gaps(compared: ttir.Compared, run: ttir.Run) -> list[str]:
    """A few elements without a bound, such as quotients by nearly zero, are no gap."""
    if compared.judged and compared.open and (run.unmodelled or compared.open > compared.judged):
        return [_with_cause("some elements that it writes have no value to compare with", run)]
    return []


def _compared(launch: ttir.Launch, run: Watched, pages: compiled.Pages) -> ttir.Compared:
    """An undefined lane leaves open all that it is summed into, even times zero. Any one filling is a legal result."""
    compared = compare_changes(run, pages)
    if compared.mismatch or not run.open_writers or compared.open <= compared.judged:
        return compared
    filled = watch(launch, {})
    with_zeros = compared if filled.stopped else compare_changes(filled, pages)
    return compared if with_zeros.mismatch else with_zeros


def _examine_code(case: LaunchCase, code: Code, launch: ttir.Launch, run: Watched) -> Examined:
    written = _written(run)
    try:
        pages = compiled.execute(case, code, run.work, seed=1 if run.waited else None)
    except (ptx.Fault, ptx.Unknown) as error:
        verdict = _blamed(case, run, failures.machine_stopped(error, _RETURNED))
        is_exact = not (run.read_unknown or run.open_writers or run.unmodelled or run.doubts)
        return Examined(case, [verdict], _meaning(run), written, {} if is_exact else written)
    compared = _compared(launch, run, pages)
    verdict = _blamed(case, run, _verdict_on(compared, run))
    unknown = written if run.read_unknown or compared.mismatch else {}
    gaps = _value_gaps(compared, run)
    return Examined(case, [verdict], compiled.as_changes(pages), written, unknown, gaps=gaps, compared=compared)


def _with_second_look(examined: Examined, mild: Examined) -> Examined:
    """A fault of the kernel's own on floats that the script never gave it is none."""
    if any(verdict.failure and verdict.failure.blame == "system" for verdict in mild.verdicts):
        return replace(examined, case=mild.case, verdicts=mild.verdicts, unknown=examined.written)
    if mild.verdicts == [PASS] and mild.compared.judged > examined.compared.judged:
        return replace(examined, verdicts=[PASS], compared=mild.compared, gaps=[_ON_MILD_FLOATS, *mild.gaps])
    return examined


def _examine_programs(case: LaunchCase, module: ttir.Module, code: Code | None, *, retry: bool = False) -> Examined:
    """What it says of memory holds only for `case.programs`."""
    launch = ttir.Launch(
        module,
        case.grid,
        case.kernel_arguments(module),
        case.buffers,
        programs=case.programs,
        unwritten=case.unwritten,
        unknown=case.unknown,
        tf32_sums=compiled.has_tf32(code),
        max_work=_MOST_WORK,
        is_cuda=not is_amd(case.arch),
    )
    policy = ttir.Policy(lanes_keep_order=True, any_dependency=True, releases_wait=compiled.releases_wait(code))
    inspection = ttir.inspect(launch, policy, compiled.Barriers(case, code).prevent)
    run = inspection.run
    verdicts = [_own_finding(case, run, fault) for fault in inspection.faults]
    for fault in inspection.doubtful[:1]:
        verdicts.append(Verdict("inconclusive", f"{fault.description}, on values that an earlier launch left unknown"))
    if run.stopped:
        examined = _unfinished(case, verdicts or [_no_meaning(run.stopped)], run.stopped)
        if not verdicts and not isinstance(run.stopped, TooLong):
            examined = _with_unjudged_outputs(examined, code)
    elif verdicts or code is None:
        examined = Examined(case, verdicts, _meaning(run), _written(run), _written(run))
    else:
        examined = _examine_code(case, code, launch, run)
    examined = replace(examined, executed=0 if run.stopped else len(launch.chosen), steered=run.steered)
    if any(verdict.failure for verdict in examined.verdicts):
        return replace(examined, case=trimmed(case, run))
    compared = examined.compared
    if retry and compared.open > compared.judged and not compared.mismatch and not run.unmodelled:
        return _with_second_look(examined, _examine_programs(with_mild_floats(case, run), module, code))
    return examined


def _with_unjudged_outputs(examined: Examined, code: Code | None) -> Examined:
    """Nothing is judged, but the script still gets its results if the PTX machine can make them."""
    case = examined.case
    if code is None or case.programs is not None:
        return examined
    try:
        changes = compiled.as_changes(compiled.execute(case, code, WORK))
    except (ptx.Fault, ptx.Unknown):
        return examined
    return replace(examined, changes=changes, unknown=examined.unknown if any(case.unknown.values()) else {})


def _with_whole_grid(examined: Examined, case: LaunchCase, plan: sampling.Plan, *, wanted: bool) -> Examined:
    """The outputs of all the programs take the place of those of the executed ones."""
    outputs = sampling.outputs(case, plan.survey, wanted=wanted)
    has_failed = any(verdict.failure for verdict in examined.verdicts)
    is_unknown = outputs.declined or has_failed or any(case.unknown.values())
    verdicts = examined.verdicts
    if verdicts == [PASS] and not examined.compared.written and any(outputs.written.values()):
        verdicts = [Verdict("inconclusive", "the programs that were executed write nothing, and others may")]
    return replace(
        examined,
        verdicts=verdicts,
        changes=outputs.changes,
        written=outputs.written,
        unknown=outputs.written if is_unknown else {},
        gaps=[*examined.gaps, *plan.gaps],
    )


def examine(
    case: LaunchCase,
    load: Outcome,
    *,
    blocks: int | None = None,
    effort: float = 1.0,
    wanted: bool = True,
    retry: bool = False,
) -> Examined:
    """`load` is the compilation. If that failed, only the kernel is judged.

    A case that has `programs` is judged on those alone. For any other, `sampling.plan` chooses them by `blocks` and
    `effort`. The outputs of the programs that it leaves out are computed only if they are `wanted`. With `retry`, a
    launch whose results have no bounds is judged again on mild floats, and a finding then has that case.
    """
    code: Code | None = load.value if load.status == "returned" else None
    try:
        module = read_ttir(case.text)
        case.kernel_arguments(module)
    except ttir.Unreadable as reason:
        examined = _unfinished(case, [_no_meaning(reason)], reason)
        is_affordable = math.prod(case.grid) <= (blocks or compiled.MOST_UNJUDGED_BLOCKS)
        return _with_unjudged_outputs(examined, code) if wanted and is_affordable else examined
    is_too_large = not is_amd(case.arch) and grid_fault(module, case.grid)
    if case.programs is not None or is_too_large or not all(case.grid):
        return _examine_programs(case, module, code)
    plan = sampling.plan(case, blocks, effort)
    if plan.programs == ():
        examined = Examined(case, [Verdict("inconclusive", "its addresses were surveyed, and no program was executed")])
    else:
        examined = _examine_programs(replace(case, programs=plan.programs), module, code, retry=retry)
    has_no_outputs = bool(examined.gaps and examined.unknown and not examined.changes)
    if plan.programs is None and not has_no_outputs:
        return examined
    return _with_whole_grid(examined, case, plan, wanted=wanted)
