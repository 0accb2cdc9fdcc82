"""The race oracle: conflicting accesses with no happens-before edge between them, in one run.

Between programs, an edge exists only where an acquire reads from a release, or from the chain of atomics after it, and
both have a scope that covers the grid. A spin loop adds no edge: it only makes sure of that read. Within a program,
whose lanes are separate threads, edges come from fences and from dependencies.

A write of the value that is there already conflicts only as a read does.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .intervals import Array
from .trace import Event, Fault, Meeting

_MAX_PAIRS = 1 << 22
_MAX_REWRITES = 1000


@dataclass(frozen=True)
class Policy:
    """What is taken for granted beyond the rules above. A kernel that is race-free with none of it certainly is."""

    lanes_keep_order: bool = False  # One lane's accesses to an element stay in one thread, and so in order.
    any_dependency: bool = False  # A write comes after each load that it depends on, through a reduction too.
    releases_wait: bool = False  # The compiler puts a barrier before a release by one thread.


def _strong(event: Event) -> bool:
    return event.atomic is not None and event.atomic.scope != "cta"


class _Touches:
    """Every lane of every access to one buffer, by element and then in order of time."""

    def __init__(self, events: Sequence[Event], numbers: Sequence[int]) -> None:
        self.unit = unit = min(events[each].size for each in numbers)
        columns = []
        for number in numbers:
            event = events[number]
            count, parts = len(event.offsets), event.size // unit
            changed = event.changed if event.kind != "load" else np.zeros(count, bool)
            for part in range(parts):
                columns.append(
                    [event.offsets // unit + part, np.full(count, number), np.arange(count), event.lanes, changed]
                )
        table = np.concatenate(columns, axis=1)
        self.cell, self.event, self.index, self.lane, changed = table[:, np.argsort(table[0], kind="stable")]
        self.changed = changed != 0

    def nearest(self, marked: Array, *, later: bool = False) -> tuple[Array, Array]:
        """Each touch that has a marked one before it, or after it, on its element; and that one."""
        at = np.arange(len(marked))
        found = np.maximum.accumulate(np.where(marked[::-1] if later else marked, at, -1))
        found = np.append(-1, found[:-1])
        found = np.where(found < 0, -1, len(at) - 1 - found)[::-1] if later else found
        known = (found >= 0) & (self.cell[found] == self.cell)
        return at[known], found[known]

    def pairs(self, left: Array, right: Array) -> tuple[Array, Array]:
        """All pairs of one of each on the same element."""
        a, b = np.flatnonzero(left), np.flatnonzero(right)
        start, end = (np.searchsorted(self.cell[b], self.cell[a], side) for side in ("left", "right"))
        counts = (end - start) * (np.cumsum(end - start) <= _MAX_PAIRS)
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(a, counts), b[np.repeat(start, counts) + within]


class _Order:
    """Vector clocks. Each program has two entries: for its tile stores, which a release may overtake, and the rest."""

    def __init__(self, events: Sequence[Event], reads_from: dict[int, set[int]], policy: Policy) -> None:
        self.events, self.policy = events, policy
        self.slots = {program: 2 * at for at, program in enumerate(dict.fromkeys(each.program for each in events))}
        nothing = np.full(2 * len(self.slots), -1)
        known, fenced, released = dict.fromkeys(self.slots, nothing), dict.fromkeys(self.slots, -1), dict[int, Array]()
        self.known: list[Array] = []  # for each event, the last event of each entry that happens before it
        self.fenced: list[int] = []  # and its program's last fence
        for number, event in enumerate(events):
            program, slot = event.program, self.slots[event.program]
            if event.kind == "fence":
                fenced[program] = number
            elif event.atomic:
                chain = np.max([nothing, *(released.get(each, nothing) for each in reads_from.get(number, ()))], axis=0)
                semantics = event.atomic.semantics if _strong(event) else "relaxed"
                if semantics in ("acquire", "acq_rel"):
                    known[program] = np.maximum(known[program], chain)
                if semantics in ("release", "acq_rel") and (event.atomic.operation != "cas" or event.changed.any()):
                    chain = np.maximum(chain, known[program])
                    chain[slot : slot + 2] = number, number if policy.releases_wait or event.shape else fenced[program]
                released[number] = chain
            self.known.append(known[program])
            self.fenced.append(fenced[program])

    def holds(self, first: int, second: int, same_lane: bool) -> bool:
        a, b = self.events[first], self.events[second]
        if a.program != b.program:
            entry = self.slots[a.program] + (a.kind == "store" and bool(a.shape))
            return (_strong(a) and _strong(b)) or self.known[second][entry] >= first
        same_lane = same_lane and [n for n in a.shape if n > 1] == [n for n in b.shape if n > 1]
        return (
            bool(a.atomic and b.atomic)
            or self.fenced[second] > first
            or (same_lane and (self.policy.lanes_keep_order or bool(b.deps >> a.number & 1)))
            or (self.policy.any_dependency and a.kind != "store" and bool(b.mixed >> a.number & 1))
        )


def _has_conflicts(accesses: Sequence[Event]) -> bool:
    """A quick test for the two common buffers: one that is only read, and one whose elements are each touched once."""
    if not any(event.changed.any() for event in accesses):
        return False
    if any(event.size != accesses[0].size for event in accesses):
        return True
    offsets = np.sort(np.concatenate([event.offsets for event in accesses]), kind="stable")
    return bool((offsets[1:] == offsets[:-1]).any())


def _reads_from(events: Sequence[Event], written: Sequence[_Touches]) -> dict[int, set[int]]:
    """For each atomic, the writes whose values it finds."""
    atomic = np.array([event.atomic is not None for event in events])
    writes = np.array([event.kind != "load" for event in events])
    sources_of: defaultdict[int, set[int]] = defaultdict(set)
    for touches in written if atomic.any() else ():
        readers, sources = touches.nearest(writes[touches.event])
        wanted = atomic[touches.event[readers]]
        for pair in np.unique(touches.event[readers[wanted]] * len(events) + touches.event[sources[wanted]]).tolist():
            sources_of[pair // len(events)].add(pair % len(events))
    return sources_of


def _conflicts(touches: _Touches, atomic: Array, strong: Array) -> Iterator[tuple[int, int]]:
    """Pairs of touches, the earlier first: one for each two events, and another if their lanes are the same."""
    is_atomic = atomic[touches.event]
    plain = touches.changed & ~is_atomic
    candidates = [touches.nearest(plain), touches.nearest(plain, later=True)]
    if is_atomic.any():
        candidates.append(touches.pairs(~strong[touches.event], touches.changed & is_atomic))
    one, other = np.concatenate(candidates, axis=1)
    first = np.minimum(one, other)
    second = np.maximum(one, other)
    same_lane = touches.lane[first] == touches.lane[second]
    keys = (touches.event[first] * len(atomic) + touches.event[second]) * 2 + same_lane
    chosen = np.unique(keys, return_index=True)[1]
    return zip(first[chosen].tolist(), second[chosen].tolist(), strict=True)


def _is_ordered(order: _Order, touches: _Touches, first: int, second: int) -> bool:
    return order.holds(touches.event[first], touches.event[second], touches.lane[first] == touches.lane[second])


def _is_harmless(order: _Order, touches: _Touches, first: int, second: int) -> bool:
    """Whether either order gives the same value."""
    if touches.changed[second]:
        return False

    def is_store(touch: int) -> bool:
        return order.events[touches.event[touch]].kind == "store"

    rewrites = itertools.islice(filter(is_store, range(first + 1, second)), _MAX_REWRITES)
    return (is_store(first) and is_store(second)) or any(_is_ordered(order, touches, k, second) for k in rewrites)


def races(events: Sequence[Event], policy: Policy | None = None) -> Iterator[Fault]:
    """One witness for each pair of places that race: between programs, within one, and there across a reduction."""
    by_buffer: defaultdict[str, list[int]] = defaultdict(list)
    for number, event in enumerate(events):
        if len(event.offsets):
            by_buffer[event.buffer].append(number)
    written = [_Touches(events, each) for each in by_buffer.values() if _has_conflicts([events[n] for n in each])]
    if not written:
        return
    atomic = np.array([event.atomic is not None for event in events])
    strong = np.array([_strong(event) for event in events])
    order = _Order(events, _reads_from(events, written), policy or Policy())
    reported = set()
    for touches in written:
        for first, second in _conflicts(touches, atomic, strong):
            a = events[touches.event[first]]
            b = events[touches.event[second]]
            within = a.program == b.program
            across_reduction = within and a.reductions != b.reductions
            key = a.place, b.place, within, across_reduction
            if a is b or key in reported:
                continue
            if _is_ordered(order, touches, first, second) or _is_harmless(order, touches, first, second):
                continue
            reported.add(key)
            index = touches.index[first]
            needs = "barrier or dependency" if within else "release and acquire"
            both = f"{a.witness(index)}, and {b.witness(touches.index[second])}"
            description = f"{both}, both touch {a.cell(index)} with no {needs} between"
            meeting = Meeting(a.buffer, int(touches.cell[first]) * touches.unit, across_reduction)
            yield Fault("race", b.place, description, (a.program, b.program), b.line, meeting=meeting)
