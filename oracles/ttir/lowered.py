"""Whether compiled code keeps a kernel's synchronisation and results, judged on what the PTX machine saw it do."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from . import rules
from .comparison import is_weaker
from .domain import Atomic
from .execution import Run
from .intervals import Array
from .memory import zeros
from .races import Policy, races
from .results import Compared, compare
from .syntax import Function
from .trace import Event, Meeting

# A lane is a warp here. Warps that hold copies of one element all load it, and only one of them stores it, so within a
# block a write after a read is not judged.
_POLICY = Policy(lanes_keep_order=True, any_dependency=True)
_TF32_ELEMENT = 11  # as a tensor map numbers it


def _event(touch: Any) -> Event:
    """`touch` is a `ptx.Touch`."""
    access, modifiers, place = touch.instruction.access, touch.instruction.modifiers, f"`{touch.instruction.text}`"
    if not touch.buffer:
        return Event("fence", touch.block, place)
    semantics = next((each for each in modifiers if each in rules.SEMANTICS), None)
    scope, atomic = next((each for each in modifiers if each in rules.SCOPES), "gpu"), None
    if access == "atomic" or semantics:
        atomic = Atomic(
            next((each for each in modifiers if each in ("cas", "exch")), "add"), semantics or "relaxed", scope
        )
    kind = "load" if access == "load" else "atomic" if atomic else "store"
    fields = touch.buffer, touch.size, touch.offsets, touch.warps, touch.changed
    return Event(kind, touch.block, place, *fields, (32,) if len(touch.offsets) > 1 else (), atomic=atomic, mixed=-1)


def lost_ordering(events: Sequence[Event], touches: Iterable[Any]) -> str | None:
    """`events` are those of a race-free run of the TTIR, and `touches` those of a run of its PTX."""
    lowered = [_event(each) for each in touches]
    orderings: defaultdict[object, dict[Atomic, Event]] = defaultdict(dict)
    for each in lowered:
        if each.atomic:
            orderings[each.buffer, each.atomic.operation][each.atomic] = each
    for each in events:
        if each.atomic and each.kind == "atomic":
            operation = each.atomic.operation if each.atomic.operation in ("cas", "exch") else "add"
            found = orderings[each.buffer, operation]
            if found and all(is_weaker(atomic, each.atomic) for atomic in found):
                became = next(iter(found.values())).place
                return f"the {' '.join(each.atomic[1:])} atomic at {each.place} has become {became}"
    return next((fault.description.replace(" lane ", " warp ") for fault in races(lowered, _POLICY)), None)


def with_tensor_maps(
    kernel: Function, arguments: Sequence[Any], layouts: Sequence[Mapping[str, Any]], make: Callable[..., Any]
) -> list[Any]:
    """The arguments for a GPU that takes each descriptor as a tensor map, from those of the TTIR.

    `layouts` are Triton's `tensordesc_meta`, and `make` is `ptx.TensorMap`.
    """
    given = iter(arguments)
    unused = iter(layouts)
    passed = []
    for parameter in kernel.parameters:
        parts = [next(given) for _ in parameter.type.parts]
        if parameter.type.descriptor:
            base, *numbers, pads_with_nan, rounds = parts
            rank = len(parameter.type.shape)
            layout = next(unused)
            element = _TF32_ELEMENT if rounds else layout["elem_type"]
            shape, strides = numbers[:rank], numbers[rank:]
            parts = [make(base, shape, strides, layout["block_size"], element, layout["swizzle"], bool(pads_with_nan))]
        passed += parts
    return passed


def is_kept_apart(meeting: Meeting, program: tuple[int, ...], touches: Iterable[Any]) -> bool:
    """Whether the compiled code orders two accesses of one program that its TTIR does not.

    It does if a barrier stands between each write of the element and every other access to it, unless both are atomic.
    Authors also count on a reduction, in which all warps meet. That holds if the code has a barrier among the element's
    accesses, or if one warp makes all the writes: the others then only hold copies, and the reduction's shuffles keep
    that one together.
    """
    phases: list[list[str]] = [[]]  # between barriers, the kinds of the accesses to the element
    writers = set()
    for event in (_event(touch) for touch in touches if touch.block == program):
        if event.kind == "fence":
            phases.append([])
        elif event.kind != "load":
            writers.update(event.lanes.tolist())
        if event.buffer == meeting.buffer:
            distances = meeting.offset - event.offsets
            if ((distances >= 0) & (distances < event.size)).any():
                phases[-1].append(event.kind)
    phases = [kinds for kinds in phases if kinds]
    if meeting.across_reduction:
        return len(phases) > 1 or len(writers) == 1
    return len(phases) > 1 and all(len(kinds) == 1 or set(kinds) in ({"load"}, {"atomic"}) for kinds in phases)


def compare_changes(run: Run, changes: Mapping[str, Sequence[tuple[int, Array]]]) -> Compared:
    """`changes` are what `ptx.launch` returns. Only the pages that either side has written are read."""
    results = {}
    for buffer in run.buffers:
        pieces = [(start, buffer.initial[start : start + ends.shape[1]]) for start, ends in buffer.segments()]
        pieces += changes.get(buffer.name, ())
        if pieces:
            results[buffer.name] = zeros(buffer.size)
        for start, data in pieces:
            results[buffer.name][start : start + len(data)] = data
    events = [event for event in run.events if event.buffer in results]
    touched = replace(run, buffers=[buffer for buffer in run.buffers if buffer.name in results], events=events)
    stored = {name: [(start, start + len(data)) for start, data in pages] for name, pages in changes.items()}
    return compare(touched, results, stored)
