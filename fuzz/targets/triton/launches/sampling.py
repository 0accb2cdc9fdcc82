"""Which programs of a large launch are executed and judged, and how its outputs are made."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .....oracles import ttir
from .....oracles.ttir import grid
from .....oracles.ttir.grid import Outputs, Survey, Suspects
from .case import LaunchCase, Program, read_ttir

# In the work of the careful interpreter. The PTX machine's is roughly in proportion.
_IN_FULL = 60_000  # for a launch to be executed in full
_ALWAYS_IN_FULL = 3_000  # and at any effort above none
_SAMPLE = 12_000  # for the programs that stand for a larger launch
_PER_PROGRAM = 30  # on top of its operations
_MAX_SAMPLE = 32  # programs

_MAY_HAVE = {
    "out-of-bounds": "an access out of bounds",
    "misaligned": "a misaligned access",
    "wrap": "integer overflow",
    "undefined": "a division by zero, other undefined behaviour or a failed assertion",
    "false-hint": "a false hint",
    "unwritten": "a read of unwritten bytes",
    "race": "a race",
    "clash": "two lanes that store to one element",
}


@dataclass(frozen=True)
class Plan:
    programs: tuple[Program, ...] | None = None  # to execute and judge, in launch order; None stands for all
    survey: Survey | None = None  # of the whole grid, unless all its programs are executed
    gaps: Sequence[str] = ()  # what is checked neither by the survey nor by executing `programs`


def _extents(case: LaunchCase) -> tuple[int, ...]:
    return (*case.grid, 1, 1)[:3]


def _launch(case: LaunchCase) -> grid.Launch:
    """Raises `Unreadable`."""
    module = read_ttir(case.text)
    return grid.Launch(module, module.kernel(), _extents(case), case.kernel_arguments(module), case.buffers)


def _survey(case: LaunchCase) -> Survey:
    try:
        launch = _launch(case)
    except ttir.Unreadable as refusal:
        everything = {name: [(0, buffer.size)] for name, buffer in case.buffers.items() if buffer.size}
        return Survey(written=everything, gaps=[f"the addresses of its programs: {refusal}"])
    return grid.survey(launch, unwritten=case.unwritten, unknown=case.unknown)


def _edges(extents: Sequence[int]) -> Iterator[Program]:
    """The first and the last program, the other corners, and then those further and further in."""
    yield tuple(0 for _ in extents)
    yield tuple(extent - 1 for extent in extents)
    for depth in range(1, max(extents) + 1):
        near = [sorted({*range(min(depth, extent)), *range(max(0, extent - depth), extent)}) for extent in extents]
        yield from itertools.product(*near)


def _representatives(survey: Survey, extents: Sequence[int], work: float, most: int) -> list[Program]:
    """The cheapest program that writes, whatever it costs. Then one of each behaviour and the edges, if affordable."""
    costs = {behaviour.program: behaviour.work + _PER_PROGRAM for behaviour in survey.behaviours}
    dearest = max(costs.values(), default=_SAMPLE // 4)
    writers = [behaviour.program for behaviour in survey.behaviours if behaviour.writes]
    first = min(writers or costs, key=costs.__getitem__, default=(0, 0, 0))
    chosen = {first: None}
    work -= costs.get(first, dearest)
    for program in itertools.chain(costs, itertools.islice(_edges(extents), 8 * most)):
        cost = costs.get(program, dearest)
        if len(chosen) < most and program not in chosen and cost <= work:
            chosen[program] = None
            work -= cost
    return list(chosen)


def _is_affordable(survey: Survey, size: int, effort: float) -> bool:
    surveyed = sum(behaviour.total for behaviour in survey.behaviours)
    work = sum(behaviour.total * (behaviour.work + _PER_PROGRAM) for behaviour in survey.behaviours)
    return surveyed == size and work <= max(_IN_FULL * effort, _ALWAYS_IN_FULL)


def _unconfirmed(suspects: Suspects) -> str:
    others = suspects.total - len(suspects.programs)
    return f"{others} more of its programs, which may have {_MAY_HAVE[suspects.kind]} at {suspects.place}"


def plan(case: LaunchCase, blocks: int | None = None, effort: float = 1.0) -> Plan:
    """`blocks` is the user's limit, and `effort` scales the budget. Suspects are executed whatever both say."""
    extents = _extents(case)
    size = math.prod(extents)
    if size <= 0 or (effort > 0 and size <= (blocks or 1)):
        return Plan()
    survey = _survey(case)
    if effort > 0 and blocks is None and _is_affordable(survey, size, effort):
        return Plan()
    chosen = dict.fromkeys(program for suspects in survey.suspects for program in suspects.programs)
    if effort > 0:
        work = _SAMPLE * effort if blocks is None else math.inf
        most = math.ceil(_MAX_SAMPLE * effort) if blocks is None else blocks
        for program in _representatives(survey, extents, work, most):
            if blocks is None or len(chosen) < blocks:
                chosen[program] = None
    if len(chosen) == size:
        return Plan()
    gaps = [*survey.gaps, *(_unconfirmed(each) for each in survey.suspects if each.total > len(each.programs))]
    return Plan(tuple(sorted(chosen, key=lambda program: program[::-1])), survey, gaps)


def outputs(case: LaunchCase, survey: Survey | None = None, *, wanted: bool = True) -> Outputs:
    """What the whole launch leaves in memory. If that is not `wanted`, only where it writes."""
    survey = survey or _survey(case)
    if not wanted:
        return Outputs(survey.written, declined="nothing needs them")
    try:
        return grid.compute(_launch(case), survey)
    except ttir.Unreadable as refusal:
        return Outputs(survey.written, declined=str(refusal))
