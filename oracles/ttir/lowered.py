"""Whether compiled code keeps a kernel's synchronisation, judged on what the PTX machine saw it do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from . import rules
from .comparison import is_weaker
from .domain import Atomic
from .races import Policy, races
from .trace import Event

# A lane is a warp here. Warps that hold copies of one element all load it, and only one of them stores it, so within a
# block a write after a read is not judged.
_POLICY = Policy(lanes_keep_order=True, any_dependency=True)


def _event(touch: Any) -> Event:
    """`touch` is a `ptx.Touch`."""
    opcode, modifiers, place = touch.instruction.opcode, touch.instruction.modifiers, f"`{touch.instruction.text}`"
    if not touch.buffer:
        return Event("fence", touch.block, place)
    semantics = next((each for each in modifiers if each in rules.SEMANTICS), None)
    scope, atomic = next((each for each in modifiers if each in rules.SCOPES), "gpu"), None
    if opcode in ("atom", "red") or semantics:
        atomic = Atomic(
            next((each for each in modifiers if each in ("cas", "exch")), "add"), semantics or "relaxed", scope
        )
    kind = "load" if opcode in ("ld", "cp") else "atomic" if atomic else "store"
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
