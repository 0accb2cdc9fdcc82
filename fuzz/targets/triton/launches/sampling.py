"""Which programs of a large launch are executed."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from .....oracles import ttir
from .....oracles.ttir.execution import TooLong
from .....oracles.ttir.grid import Outputs, Survey
from .case import WORK, LaunchCase, Program

_UNKNOWN_COST_BLOCKS = 256  # to run, if the TTIR cannot say what one costs


def _affordable_blocks(case: LaunchCase, corners: Sequence[Program]) -> int:
    """The two corners are run, to see what a block costs."""
    try:
        run = case.execute(ttir.read(case.text), corners, 4 * WORK)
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


@dataclass(frozen=True)
class Plan:
    programs: tuple[Program, ...] | None = None  # to execute and judge, in launch order; None stands for all
    survey: Survey | None = None  # of the whole grid, unless all its programs are executed
    gaps: Sequence[str] = ()  # what is checked neither by the survey nor by executing `programs`


def _everything(case: LaunchCase) -> dict[str, list[tuple[int, int]]]:
    return {name: [(0, buffer.size)] for name, buffer in case.buffers.items() if buffer.size}


def plan(case: LaunchCase, blocks: int | None = None, effort: float = 1.0) -> Plan:
    """`blocks` is the user's limit. `effort` scales the budget for programs that are not suspects."""
    programs = sample(case, blocks)
    if programs is None:
        return Plan()
    gaps = ["the addresses of the other programs were not checked"]
    return Plan(programs, Survey(written=_everything(case), gaps=gaps), gaps)


def outputs(case: LaunchCase, survey: Survey | None = None, *, wanted: bool = True) -> Outputs:
    """What the whole launch leaves in memory. If that is not `wanted`, only where it writes."""
    return Outputs(survey.written if survey else _everything(case), declined="only some of its programs were executed")
