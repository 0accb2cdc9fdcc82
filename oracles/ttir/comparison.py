"""Whether one concrete run refines another. This is what confirms a solver's counterexample."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from . import intervals, rules
from .domain import Atomic, Undefined
from .execution import Pointer, Run, TooLong, execute
from .flow import flow_of
from .memory import Buffer, Endless
from .results import written_as
from .syntax import Module
from .trace import Event

_MAX_WORK = 6000


@dataclass(frozen=True)
class Inputs:
    """One program's. A buffer has no end, and holds small positive numbers except where `memory` gives the bits."""

    arguments: Mapping[str, int | float]  # the parameters that are not pointers
    program: tuple[int, ...] = (0, 0, 0)
    grid: tuple[int, ...] = (1, 1, 1)
    memory: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # by parameter and byte offset

    def __str__(self) -> str:
        parts = [f"{name} = {value}" for name, value in self.arguments.items()]
        parts += [
            f"{name} + {at} bytes holds {bits}" for name, each in self.memory.items() for at, bits in each.items()
        ]
        return ", ".join(parts + [f"program {list(self.program)} of {list(self.grid)}"] * (self.grid != (1, 1, 1)))


def run_on(module: Module, name: str | None, inputs: Inputs, names: Sequence[str] = (), *, strict: bool) -> Run:
    """`names` take the place of the function's own."""
    function, buffers, arguments = module.kernel(name), list[Buffer](), []
    for number, parameter in enumerate(function.parameters):
        called = names[number] if names else parameter.name
        if pointer := parameter.type.kind == "pointer":
            buffers.append(Endless(called, parameter.type.pointee, inputs.memory.get(called, {}), number))
        arguments.append(Pointer(called) if pointer else inputs.arguments[called])
    return execute(
        module, function, inputs.grid, arguments, buffers, programs=[inputs.program], strict=strict, max_work=_MAX_WORK
    )


def is_weaker(after: Atomic, before: Atomic) -> bool:
    kept = before.semantics in ("relaxed", after.semantics) or after.semantics == "acq_rel"
    return not kept or rules.SCOPES.index(after.scope) < rules.SCOPES.index(before.scope)


def _bytes(event: Event) -> np.ndarray:
    return event.offsets[:, None] + np.arange(event.size)


def _extra_read(before: Run, after: Run) -> str | None:
    known = defaultdict(lambda: [np.zeros(0, np.int64)])
    for event in before.events:
        if event.kind in ("load", "atomic"):
            known[event.buffer].append(_bytes(event).ravel())
    read = {name: np.unique(np.concatenate(parts)) for name, parts in known.items()}
    for event in after.events:
        if event.kind == "load" and (extra := ~np.isin(_bytes(event), read.get(event.buffer, ())).all(1)).any():
            return f"{event.witness(extra.argmax())}, reads {event.cell(extra.argmax())}, which BEFORE does not read"
    return None


def _other_memory(
    before: Run,
    after: Run,
) -> str | None:
    elements = {each.name: written_as(before.events + after.events, each.name) for each in before.buffers}
    for side, run in (("", after), (" in BEFORE", before)):
        for event in reversed(run.events):
            if event.kind not in ("store", "atomic"):
                continue
            found = (next(b for b in each.buffers if b.name == event.buffer) for each in (before, after))
            want, got = (
                cells[:, places] for cells, places in (each.cells(event.offsets, event.size) for each in found)
            )
            if (element := elements[event.buffer]) in intervals.FORMATS:
                want, got = intervals.decode(want, element), intervals.decode(got, element)
                wrong = (got[0] > want[1]) | (got[1] < want[0]) | ((want[0] == want[1]) & np.isnan(got[0]))
                wrong &= ~np.isnan(want[0])
                known = ~np.isnan(got[0])
            else:
                wrong, known = (want[0] == want[1]) & (got != want).any(0), got[0] == got[1]
            if wrong.any():
                at = wrong.argmax()
                value = got[0, at] if known[at] else "undefined"
                return f"{event.cell(at)} ends as {value} and not {want[0, at]}: see {event.witness(at)}{side}"
    return None


def _staged(events: Sequence[Event], shared: set[str]) -> Iterator[tuple[Event, tuple[int, int, int]]]:
    """The plain accesses that another thread could notice, with the fences, acquires and releases before each."""
    fences = acquires = releases = 0
    for event in events:
        if event.kind == "fence":
            fences += 1
        elif event.kind == "atomic" and event.atomic:
            acquires += event.atomic.semantics in ("acquire", "acq_rel")
            releases += event.atomic.semantics in ("release", "acq_rel")
        elif event.buffer in shared:
            yield event, (fences, acquires, releases)


def weakened(before: Sequence[Event], after: Sequence[Event], shared: set[str]) -> str | None:
    """How one program fails to keep its atomics and fences, or its accesses to `shared` buffers among them."""
    old, new = ([e for e in events if e.kind == "fence" or (e.atomic and len(e.offsets))] for events in (before, after))
    left = iter(new)
    for event in old:
        kept = next((each for each in left if event.kind == "fence" or each.kind != "fence"), None)
        same = kept and (kept.kind, kept.buffer, set(kept.offsets)) == (event.kind, event.buffer, set(event.offsets))
        if kept is None or not same:
            return f"the {event.kind} at {event.place} of BEFORE is not kept in its place"
        if event.atomic and kept.atomic and is_weaker(kept.atomic, event.atomic):
            return f"{kept.witness(0)}, is {' '.join(kept.atomic[1:])}, and was {' '.join(event.atomic[1:])}"
    if extra := next((each for each in left if each.kind == "atomic"), None):
        return f"{extra.witness(0)}, is not in BEFORE"
    if [each.atomic for each in old] != [each.atomic for each in new]:
        return None  # With stronger or added ones, the counts below do not correspond.
    earlier: defaultdict[tuple[str, str], dict[tuple[int, ...], set[int]]] = defaultdict(dict)
    for event, stage in _staged(before, shared):
        earlier[event.kind, event.buffer].setdefault(stage, set()).update(event.offsets.tolist())
    for event, (fences, acquires, releases) in _staged(after, shared):
        moved, here = set(), set(event.offsets.tolist())
        for stage, offsets in earlier[event.kind, event.buffer].items():
            if stage[0] == fences and stage[1] <= acquires and stage[2] >= releases:
                here -= offsets
            else:
                moved |= here & offsets
        if moved & here:
            at = np.argmax(event.offsets == min(moved & here))
            return f"{event.witness(at)}, has moved across a fence, an acquire or a release"
    return None


def weakened_in_launch(before: Run, after: Run) -> str | None:
    """The same for each program of two runs under one schedule."""
    shared = {each.buffer for each in before.events if each.kind != "load"}
    for program in dict.fromkeys(each.program for each in before.events):
        old, new = ([each for each in run.events if each.program == program] for run in (before, after))
        if found := weakened(old, new, shared):
            return found
    return None


def written_parameters(module: Module, name: str | None) -> set[int]:
    """The positions of the pointers that a kernel may write through."""
    return {at for at, each in enumerate(module.kernel(name).entry.arguments) if each in flow_of(module).written}


def difference(before: Module, after: Module, inputs: Inputs, name: str | None = None) -> str | None:
    """How AFTER fails to refine BEFORE on these inputs. Raises `Undefined` if BEFORE is, or if a run is too long."""
    parameters = before.kernel(name).parameters
    old = run_on(before, name, inputs, strict=True)
    if old.doubts:
        raise Undefined(old.doubts[0])
    try:
        new = run_on(after, name, inputs, [each.name for each in parameters], strict=False)
    except TooLong:
        raise
    except Undefined as reason:
        return f"in AFTER, {reason}"
    if new.false_assumption:
        return f"in AFTER, {new.false_assumption}"
    shared = {parameters[at].name for at in written_parameters(before, name)}
    return _extra_read(old, new) or weakened(old.events, new.events, shared) or _other_memory(old, new)
