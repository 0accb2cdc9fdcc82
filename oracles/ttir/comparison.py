"""Whether one concrete run refines another. Every counterexample comes from here."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from . import formats, rules
from .domain import Atomic, Breach, Undefined, Value
from .execution import Run
from .formats import Array
from .lanes import to_bits
from .parameters import written_parameters
from .syntax import Module, Op
from .trace import Event
from .trial import WORK, Inputs, Trial, run_on

_WRITES = ("store", "atomic")
_MORE_WORK = 4  # A rewrite may do so many times the work of its original.


def is_weaker(after: Atomic, before: Atomic) -> bool:
    kept = before.semantics in ("relaxed", after.semantics) or after.semantics == "acq_rel"
    return not kept or rules.SCOPES.index(after.scope) < rules.SCOPES.index(before.scope)


def _bytes(event: Event) -> Array:
    return event.offsets[:, None] + np.arange(event.size)


def _extra_access(before: Trial, after: Trial, kind: str, verb: str) -> str | None:
    """A load or a store of bytes that BEFORE leaves alone. An atomic may be either."""
    touched = defaultdict(lambda: [np.zeros(0, np.int64)])
    for event in before.events:
        if event.kind in (kind, "atomic"):
            touched[event.buffer].append(_bytes(event).ravel())
    for buffer in after.buffers:
        events = [event for event in after.events if event.kind == kind and event.buffer == buffer.name]
        known = np.concatenate(touched[buffer.name])
        if not events or np.isin(np.concatenate([_bytes(event).ravel() for event in events]), known).all():
            continue
        for event in events:
            if (extra := ~np.isin(_bytes(event), known).all(1)).any():
                at = extra.argmax()
                return f"{event.witness(at)}, {verb}s {event.cell(at)}, which BEFORE does not {verb}"
    return None


def _wrong_elements(want: Array, got: Array, element: str, *, inexact: bool) -> Array:
    """Both are two ends of bits. If AFTER is `inexact`, what it leaves open may well be right."""
    if element not in formats.FORMATS:
        is_open = got[0] != got[1]
        return (want[0] == want[1]) & np.where(is_open, not inexact, got[0] != want[0])
    want, got = formats.decode(want, element), formats.decode(got, element)
    # A NaN at both ends is certain, and at one end stands for anything.
    wanted_nans, found_nans = np.isnan(want).sum(0), np.isnan(got).sum(0)
    apart = (wanted_nans != found_nans) | (got[0] > want[1]) | (got[1] < want[0])
    return (wanted_nans != 1) & np.where(found_nans == 1, not inexact, apart)


def _shown(ends: Array, element: str) -> str:
    if element not in formats.FORMATS:
        return str(ends[0]) if ends[0] == ends[1] else "undefined"
    low, high = formats.decode(ends, element)
    if np.isnan(low) != np.isnan(high):
        return "undefined"
    return f"between {low} and {high}" if low < high else str(high)


def _other_memory(before: Trial, after: Trial) -> str | None:
    for old, new in zip(before.buffers, after.buffers, strict=True):
        writes = [
            (event, side)
            for side, run in (("", after), (" in BEFORE", before))
            for event in reversed(run.events)
            if event.kind in _WRITES and event.buffer == old.name
        ]
        elements = {event.element for event, _ in writes}
        # The ends of a float mean something only as that float. Among mixed types only exact bits count.
        mixed = len(elements) > 1
        inexact = after.inexact or (mixed and not elements.isdisjoint(formats.FORMATS))
        for size in sorted({event.size for event, _ in writes}):
            sized = [(event, side) for event, side in writes if event.size == size]
            offsets = np.concatenate([event.offsets for event, _ in sized])
            element = f"i{8 * size}" if mixed else sized[0][0].element
            want, got = old.read(offsets, size), new.read(offsets, size)
            wrong = _wrong_elements(want, got, element, inexact=inexact)
            if wrong.any():
                at = int(wrong.argmax())
                event, side = next((event, side) for event, side in sized if offsets[at] in event.offsets)
                lane = np.argmax(event.offsets == offsets[at])
                values = f"{_shown(got[:, at], element)} and not {_shown(want[:, at], element)}"
                return f"{event.cell(lane)} ends as {values}: see {event.witness(lane)}{side}"
    return None


def _other_value(op: Op, what: str, wanted: Sequence[Value], found: Sequence[Value], *, inexact: bool) -> str | None:
    for number, (old, new) in enumerate(zip(wanted, found, strict=True)):
        want, got = (to_bits(op, x).reshape(2, -1) for x in (old, new))
        element = old.type.element
        wrong = _wrong_elements(want, got, element, inexact=inexact)
        if wrong.any():
            at = wrong.argmax()
            lane = f", lane {', '.join(map(str, np.unravel_index(at, old.type.shape)))}," if old.type.shape else ""
            return f"{what} {number}{lane} is {_shown(got[:, at], element)} and not {_shown(want[:, at], element)}"
    return None


def _other_prints(before: Trial, after: Trial) -> str | None:
    for (old, wanted), (new, found) in zip(before.prints, after.prints, strict=False):
        if old.attrs != new.attrs or [x.type for x in wanted] != [x.type for x in found]:
            return f"the print at {new.place} is not the one at {old.place} of BEFORE"
        if other := _other_value(new, f"in the print at {new.place}, value", wanted, found, inexact=after.inexact):
            return other
    if len(before.prints) != len(after.prints):
        return f"AFTER prints {len(after.prints)} times and not {len(before.prints)}"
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


class Baseline:
    """A run of BEFORE, to compare rewrites with. Raises `Undefined` if it is, or is too long, and `Unmodelled`."""

    def __init__(
        self, before: Module, name: str | None, inputs: Inputs, *, work: int = WORK, deadline: float = math.inf
    ) -> None:
        self._module = before
        self._function = before.kernel(name)
        self._deadline = deadline
        self.inputs = inputs
        self.run = run_on(before, name, inputs, strict=True, work=work, deadline=deadline)
        if self.run.undefined:
            raise Undefined(self.run.undefined)

    def difference(self, after: Module) -> str | None:
        """How AFTER fails to refine it. Raises `Undefined` if these runs cannot tell, and `Unmodelled`."""
        if self.run.choice:
            raise Undefined(self.run.choice)
        function = self._function
        old = self.run
        new = self._as_rewrite(after)
        if new.undefined and (new.inexact or self._needs_undefined_lanes):
            raise Undefined(new.undefined)
        if new.undefined:
            return f"in AFTER, {new.undefined}"
        if new.poison_divisor and not (old.poison_divisor or new.inexact):
            return f"in AFTER, {Breach.POISON_DIVISOR} at {new.poison_divisor.place}"
        if old.failed and not new.failed:
            return f"the assertion at {old.failed.place} of BEFORE fails, and none does in AFTER"
        if new.failed and not old.failed:
            return f"in AFTER, the assertion at {new.failed.place} fails"
        if old.failed:  # Nothing that they leave can be seen.
            return _extra_access(old, new, "load", "read")
        shared = {function.parameters[at].name for at in written_parameters(self._module, function.name)}
        ending = Op("tt.return", function.line)
        return (
            _extra_access(old, new, "load", "read")
            or weakened(old.events, new.events, shared)
            or _other_memory(old, new)
            or _extra_access(old, new, "store", "write")
            or _other_value(ending, "result", old.returned, new.returned, inexact=new.inexact)
            or _other_prints(old, new)
        )

    def _as_rewrite(self, module: Module) -> Trial:
        name = counterpart(self._function.name, module)
        names = [each.name for each in self._function.parameters]
        work = _MORE_WORK * self.run.work + sum(1 for _ in module.ops()) + WORK // 10
        return run_on(module, name, self.inputs, names, strict=False, work=work, deadline=self._deadline)

    @functools.cached_property
    def _needs_undefined_lanes(self) -> bool:
        """In a rewrite a lane that overflows has a value. If that is a divisor of zero, BEFORE would refute itself."""
        return self._as_rewrite(self._module).undefined is not None


def counterpart(name: str, after: Module) -> str | None:
    """The function of AFTER that a function of BEFORE has become: its namesake, or else the first."""
    return name if name in after.public else None


def check_signatures(before: Module, after: Module, name: str | None) -> None:
    """Raises `ValueError` if the two functions cannot be called alike, or if one is missing."""
    old = before.kernel(name)
    new = after.kernel(name or counterpart(old.name, after))
    if [each.type for each in old.parameters] != [each.type for each in new.parameters]:
        raise ValueError(f"@{old.name} has other parameters in AFTER")
    if old.results != new.results:
        raise ValueError(f"@{old.name} has other results in AFTER")


def difference(before: Module, after: Module, inputs: Inputs, name: str | None = None) -> str | None:
    """How AFTER fails to refine BEFORE on these inputs. Raises `Undefined` if BEFORE is, or if a run is too long."""
    check_signatures(before, after, name)
    return Baseline(before, name, inputs).difference(after)
