"""A survey of a whole grid."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..execution import Pointer
from ..flow import flow_of
from ..intervals import Array
from ..syntax import Op, Unreadable
from .batch import Budget, Launch, Spent
from .overlaps import touching
from .records import Records
from .reports import Spans, Survey
from .surveyor import Setting, Split, Surveyor

SURVEY_WORK = 1_500_000_000
_BATCH = 1 << 16
_MAX_PROGRAMS = 1 << 62
_MAX_EXTENT = (1 << 31) - 1


def writable(launch: Launch) -> list[str]:
    """The buffers that the kernel's text lets it write."""
    module = launch.module
    makes_pointers = any(
        op.name == "tt.int_to_ptr" or (op.name == "tt.load" and module.types[op.results[0]].kind == "pointer")
        for op in module.ops()
    )
    if makes_pointers:
        return list(launch.buffers)
    written = flow_of(module).written
    parameters = [each for each in launch.function.entry.arguments for _ in module.types[each].parts]
    given = zip(parameters, launch.arguments, strict=True)
    names = {argument.buffer for parameter, argument in given if isinstance(argument, Pointer) and parameter in written}
    return [name for name in launch.buffers if name in names]


def _edges(spans: Spans) -> dict[str, Array]:
    return {name: np.array(each, np.int64).ravel() for name, each in spans.items() if len(each)}


def _ends_first(count: int) -> Iterator[int]:
    """If the budget does not last, the ends of the grid have been seen."""
    yield from range(min(count, 1))
    yield from range(count - 1, 0, -1)


def _pass(launch: Launch, setting: Setting, budget: Budget) -> Records:
    records = Records(launch)
    done = 0
    try:
        if launch.size >= _MAX_PROGRAMS or max(launch.grid) > _MAX_EXTENT:
            raise Spent
        for index in _ends_first(-(-launch.size // _BATCH)):
            pending = [np.arange(index * _BATCH, min(launch.size, (index + 1) * _BATCH))]
            while pending:
                numbers = pending.pop()
                try:
                    Surveyor(launch, numbers, budget, setting, records).survey()
                    done += len(numbers)
                except Split as split:
                    pending += [split.parts[at] for at in _ends_first(len(split.parts))][::-1]
    except Spent:
        reason = "they take too much work"
    except Unreadable as refusal:
        reason = str(refusal)
    else:
        return records
    records.gaps[f"the addresses of {launch.size - done} of its {launch.size} programs: {reason}"] = None
    records.writes_anywhere = True
    records.plain_work = records.plain_work * launch.size // max(done, 1)
    return records


def _stale_loads(records: Records, written: Spans) -> set[Op]:
    edges = _edges(written)
    return {
        load.op
        for load in records.steering
        if load.buffer in edges and touching(edges[load.buffer], np.array(load.start), np.array(load.end))
    }


def survey(
    launch: Launch, *, unwritten: Spans | None = None, unknown: Spans | None = None, max_work: int = SURVEY_WORK
) -> Survey:
    """Check the accesses of every program. No buffer is changed, and only what steers is read.

    Loads find the memory that the launch starts with. If one that steers may read what the launch writes, the survey
    starts again without its result.
    """
    names = writable(launch)
    flow = flow_of(launch.module)
    flow = replace(flow, live=flow.indices | flow.quotients)
    setting = Setting(flow, frozenset(names), _edges(unwritten or {}), _edges(unknown or {}), frozenset())
    budget = Budget(max_work)
    records = _pass(launch, setting, budget)
    written = records.written(names)
    while stale := _stale_loads(records, written):
        setting = replace(setting, stale=setting.stale | stale)
        budget.left = max(budget.left, max_work // 2)
        records = _pass(launch, setting, budget)
        written = records.written(names)
    suspects = list(records.all_suspects())
    return Survey(suspects, records.ranked_behaviours(), written, list(records.gaps), records.plain_work)
