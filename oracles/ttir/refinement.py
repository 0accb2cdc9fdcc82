"""A symbolic run of a rewritten kernel beside the original's, and what must hold for it to refine that.

The conditions are sufficient, not necessary: each loop and reduction has a partner, each write, atomic and fence has
one at the same tick, and each load has one on the same lane. One that fails is only a doubt.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import z3

from .comparison import is_weaker
from .domain import Loop, Value
from .solver import Solver
from .symbolic import SYNC, Clocks, Step, Summary, Symbolic
from .syntax import Op, Type
from .terms import Term, refines


class Unpaired(Exception):
    """A loop has no partner. `doubt` says when the likeliest one differs."""

    def __init__(self, op: Op, doubt: Term) -> None:
        self.op, self.doubt = op, doubt


class Claim(NamedTuple):
    """In words, something to prove: `subject`, the place of `op` if it has one, and `predicate`."""

    subject: str
    op: Op | None = None
    predicate: str = ""

    def text(self, *, with_place: bool) -> str:
        place = f"at {self.op.place}" if self.op and with_place else ""
        return " ".join(filter(None, (self.subject, place, self.predicate)))


def _same_time(a: Clocks, b: Clocks) -> Term:
    return z3.And([a[name] == b[name] for name in a])


def _is_volatile(step: Step) -> bool:
    return step.op.attrs.get("isVolatile") is True


class Rewritten(Symbolic):
    def __init__(self, written: set[str], reference: Symbolic, solver: Solver, unroll: int | None) -> None:
        super().__init__(written, reference.deadline, strict=False, unroll=unroll)
        self._reference, self._solver = reference, solver
        self._claims: list[tuple[Claim, Term]] = []

    def opaque(self, key: object, operands: list[Value], types: Sequence[Type]) -> list[Value]:
        for other in self._reference.record.opaque:
            if other.key == key and self.at.loops[: len(other.at.loops)] == other.at.loops:
                same = z3.And([refines(a, b) for a, b in zip(operands, other.operands, strict=False)])
                if len(operands) == len(other.operands) and self._solver.proves(z3.Implies(self.at.path, same)):
                    return other.results
        return super().opaque(key, operands, types)

    def _partners(self, ours: Sequence[Value], theirs: Sequence[Value], path: Term) -> list[int] | None:
        """For each of our values one of theirs that it refines: the first that is free, or else any."""
        found: list[int] = []
        for value in ours:
            order = sorted(range(len(theirs)), key=lambda at: at in found)
            at = next((at for at in order if self._solver.proves(z3.Implies(path, refines(value, theirs[at])))), None)
            if at is None:
                return None
            found.append(at)
        return found

    def summarised(self, loop: Loop) -> list[Value]:
        doubts, outer = [], self.at
        shape = [each.type for each in loop.bounds]
        alike = [
            s
            for s in self._reference.record.loops
            if s.at.loops == outer.loops and [b.type for b in s.loop.bounds] == shape
        ]
        used = [each.number for each in self.record.loops]
        for other in sorted(alike, key=lambda each: used.count(each.number)):
            bounds = (a.data == b.data for a, b in zip(loop.bounds, other.loop.bounds, strict=True))
            same = z3.Implies(outer.path, z3.And(other.at.path, _same_time(outer.clocks, other.at.clocks), *bounds))
            if not self._solver.proves(same):
                doubts.append(z3.Not(same))
            elif (partners := self._partners(loop.initial, other.loop.initial, outer.path)) is not None:
                return self._beside(loop, other, partners)
        raise Unpaired(loop.op, z3.And(outer.path, *doubts))

    def _beside(self, loop: Loop, other: Summary, partners: list[int]) -> list[Value]:
        """The step of an induction: from carried values that refine their partners', a trip makes such values again."""
        outer, counter = self.at, self.enter(loop, other.number)
        trip, theirs = loop.trip(counter, [other.carried[at] for at in partners]), other.trip
        kept = [refines(value, theirs.carried[at]) for value, at in zip(trip.carried, partners, strict=True)]
        if trip.goes_on and theirs.goes_on:
            kept.append(trip.goes_on.data == theirs.goes_on.data)
            found = self._partners(trip.results, theirs.results, z3.And(self.at.path, z3.Not(trip.goes_on.data)))
            if found is None:
                raise Unpaired(loop.op, self.at.path)
            partners = found
        claim = z3.Implies(self.at.path, z3.And(*kept, _same_time(self.at.clocks, other.clocks)))
        self._claims.append((Claim("the loop", loop.op, "keeps in step"), claim))
        self.record.loops.append(other)
        self.leave(other, outer)
        return [other.results[at] for at in partners]

    def _covered(self, ours: Step, theirs: Step) -> Term | None:
        """When `theirs` does what `ours` does."""
        a, b, clocks = ours.access, theirs.access, ours.at.clocks
        if a is None or b is None:
            alike = a is b and ours.spaces | theirs.spaces == ours.spaces and ours.at.loops == theirs.at.loops
            return z3.And(theirs.at.path, _same_time(clocks, theirs.at.clocks)) if alike else None
        base, place = a.pointer.base or "", a.pointer.data == b.pointer.data
        if (a.kind, base, a.pointer.type, _is_volatile(ours)) != (
            b.kind,
            b.pointer.base,
            b.pointer.type,
            _is_volatile(theirs),
        ):
            return None
        if a.kind == "load" and base not in clocks and not _is_volatile(ours):
            # It may have left a loop, whose first trip then stands for it.
            extra = [
                (each, z3.BitVecVal(0, each.size())) for each in theirs.at.trips if not any(map(each.eq, ours.at.trips))
            ]
            return z3.substitute(z3.And(theirs.active, place), *extra)
        if ours.at.loops != theirs.at.loops:
            return None
        if a.atomic and b.atomic and (a.atomic.operation != b.atomic.operation or is_weaker(a.atomic, b.atomic)):
            return None
        ticks = [name for name in clocks if a.atomic or _is_volatile(ours) or name in (base, SYNC)]
        timely = z3.And(theirs.at.path, *(clocks[name] == theirs.at.clocks[name] for name in ticks))
        if a.kind == "load" and not _is_volatile(ours):
            return z3.And(timely, theirs.active, place)
        values = [refines(x, y) for x, y in ((a.value, b.value), (a.compare, b.compare)) if x and y]
        return z3.And(timely, ours.active == theirs.active, z3.Implies(ours.active, z3.And(place, *values)))

    def claims(self) -> Iterator[tuple[Claim, Term]]:
        """What must be proved, once the run is over."""
        for step in self.record.steps:
            kind = step.access.kind if step.access else "fence"
            partners = [
                each for other in self._reference.record.steps if (each := self._covered(step, other)) is not None
            ]
            idle = kind == "store" and z3.is_false(z3.simplify(step.active))
            needed = step.active if idle or (kind == "load" and not _is_volatile(step)) else step.at.path
            yield Claim(f"the {kind}", step.op, "has its like in BEFORE"), z3.Implies(needed, z3.Or(partners))
        yield from self._claims
        for op, what, holds, fatal in self.record.requirements:
            if fatal or not what.startswith("a division"):  # A GPU divides by zero without a trap.
                yield Claim(f"it cannot be that {what}", op), holds
        yield Claim("no write, atomic or fence is lost"), _same_time(self.at.clocks, self._reference.at.clocks)
        yield Claim("its loops end within the bound"), z3.And(self.record.cuts)
