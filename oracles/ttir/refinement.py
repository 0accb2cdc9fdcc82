"""A symbolic run of a rewritten kernel beside the original's, and what must hold for it to refine that.

The conditions are sufficient, not necessary: each loop and reduction has a partner, each write, atomic, fence,
assertion and print has one at the same tick, and each load has one on the same lane. One that fails is only a doubt.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import z3

from .comparison import is_weaker
from .domain import Access, Loop, Value
from .records import REPORTS, SYNC, Clocks, Hint, Report, Step, Summary, is_ordered
from .solver import Solver
from .symbolic import Symbolic
from .syntax import Op, Type, Unmodelled
from .terms import Term, address, identity, refines, simplified

_Effect = TypeVar("_Effect", Step, Report, Hint)


class Unpaired(Exception):
    """A loop has no partner. `doubt` says when the likeliest one differs."""

    def __init__(self, op: Op, doubt: Term) -> None:
        self.op = op
        self.doubt = doubt


class Claim(NamedTuple):
    """In words, something to prove: `subject`, the place of `op` if it has one, and `predicate`."""

    subject: str
    op: Op | None = None
    predicate: str = ""

    def text(self, *, with_place: bool) -> str:
        place = f"at {self.op.place}" if self.op and with_place else ""
        return " ".join(filter(None, (self.subject, place, self.predicate)))

    @staticmethod
    def paired(what: str, op: Op) -> "Claim":
        return Claim(f"the {what}", op, "has its like in BEFORE")


def _same_time(a: Clocks, b: Clocks) -> Term:
    return z3.And([a[name] == b[name] for name in a])


def _all_refine(ours: Sequence[Value], theirs: Sequence[Value]) -> Term:
    if len(ours) != len(theirs):
        return z3.BoolVal(False)
    return z3.And([refines(a, b) for a, b in zip(ours, theirs, strict=True)])


def _as_number(x: Value) -> Value:
    """Outside the function, a pointer is only its address."""
    return x._replace(data=address(x), base=None) if x.type.kind == "pointer" else x


def _are_alike(ours: Access, theirs: Access) -> bool:
    if (ours.kind, ours.pointer.base, ours.pointer.type) != (theirs.kind, theirs.pointer.base, theirs.pointer.type):
        return False
    if ours.atomic and theirs.atomic:
        return ours.atomic.operation == theirs.atomic.operation and not is_weaker(ours.atomic, theirs.atomic)
    return ours.atomic is theirs.atomic and is_ordered(ours) == is_ordered(theirs)


def _covers_fence(ours: Step, theirs: Step) -> Term | None:
    if theirs.access or theirs.spaces & ~ours.spaces or ours.at.loops != theirs.at.loops:
        return None
    return z3.And(theirs.at.path, _same_time(ours.at.clocks, theirs.at.clocks))


def _covers_access(ours: Step, theirs: Step) -> Term | None:
    """When `theirs` does what `ours` does. An idle store shares its tick with the next, so it is nobody's partner."""
    a, b, clocks = ours.access, theirs.access, ours.at.clocks
    if a is None or b is None or theirs.idle or not _are_alike(a, b):
        return None
    is_plain_load = a.kind == "load" and not is_ordered(a)
    place = a.pointer.data == b.pointer.data
    if is_plain_load and a.pointer.base not in clocks and REPORTS not in clocks:
        # It may have left a loop, whose first trip then stands for it.
        left = [trip for trip in theirs.at.trips if not any(map(trip.eq, ours.at.trips))]
        return z3.substitute(z3.And(theirs.active, place), *((trip, z3.BitVecVal(0, trip.size())) for trip in left))
    if ours.at.loops != theirs.at.loops:
        return None
    ticks = [name for name in clocks if is_ordered(a) or name in (a.pointer.base, SYNC, REPORTS)]
    timely = simplified(z3.And([clocks[name] == theirs.at.clocks[name] for name in ticks]))
    if z3.is_false(timely):
        return None
    if is_plain_load:
        return z3.And(timely, theirs.active, place)
    values = [refines(x, y) for x, y in ((a.value, b.value), (a.compare, b.compare)) if x and y]
    same = z3.And(ours.active == theirs.active, z3.Implies(ours.active, z3.And(place, *values)))
    return z3.And(timely, theirs.at.path, same)


def _covers_report(ours: Report, theirs: Report) -> Term | None:
    if identity(ours.op) != identity(theirs.op) or ours.at.loops != theirs.at.loops:
        return None
    return z3.And(
        theirs.at.path, _same_time(ours.at.clocks, theirs.at.clocks), _all_refine(ours.operands, theirs.operands)
    )


def _excuses_hint(ours: Hint, theirs: Hint) -> Term | None:
    """BEFORE may make a false claim of a lane that it leaves undefined, and AFTER may keep it."""
    if ours.claim != theirs.claim or ours.value.type != theirs.value.type or ours.at.loops != theirs.at.loops:
        return None
    return z3.And(theirs.at.path, theirs.false, ours.value.data == theirs.value.data)


class Rewritten(Symbolic):
    def __init__(self, written: set[str], reference: Symbolic, solver: Solver, unroll: int | None) -> None:
        super().__init__(written, reference.deadline, strict=False, unroll=unroll)
        self._reference = reference
        self._solver = solver
        self._claims: list[tuple[Claim, Term]] = []

    def opaque(
        self, op: Op, operands: list[Value], types: Sequence[Type], *, may_be_undefined: bool = False
    ) -> list[Value]:
        alike = [
            other
            for other in self._reference.record.opaque
            if identity(other.op) == identity(op)
            and [each.type for each in other.results] == list(types)
            and self.at.is_within(other.at)
        ]
        claims = [z3.Implies(self.at.path, _all_refine(operands, other.operands)) for other in alike]
        found = self._solver.first_proved(claims)
        if may_be_undefined:  # Only a partner that runs too shows that it is not.
            runs = z3.BoolVal(False) if found is None else alike[found].at.path
            self._claims.append((Claim.paired(op.name, op), z3.Implies(self.at.path, runs)))
        return super().opaque(op, operands, types) if found is None else alike[found].results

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
        outer = self.at
        types = [each.type for each in loop.bounds]
        alike = [
            other
            for other in self._reference.record.loops
            if other.at.loops == outer.loops and [each.type for each in other.loop.bounds] == types
        ]
        used = [each.number for each in self.record.loops]
        doubts = []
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
        outer = self.at
        counter = self.enter(loop, other.number)
        trip = loop.trip(counter, [other.carried[at] for at in partners])
        theirs = other.trip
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

    def _any(self, covers: Callable[[_Effect, _Effect], Term | None], ours: _Effect, theirs: Sequence[_Effect]) -> Term:
        partners = []
        for other in theirs:
            self.check_time()
            if (when := covers(ours, other)) is not None:
                partners.append(when)
        return z3.Or(partners)

    def claims(self) -> Iterator[tuple[Claim, Term]]:
        """What must be proved, once the run is over."""
        reference = self._reference
        if fence := reference.record.combining_fence or self.record.combining_fence:
            raise Unmodelled(fence.line, f"{fence.name} in a combining region")
        for step in self.record.steps:
            access = step.access
            if access is None:
                covered = self._any(_covers_fence, step, reference.record.steps)
                yield Claim.paired("fence", step.op), z3.Implies(step.at.path, covered)
            elif not step.idle:
                takes_tick = access.kind != "load" or is_ordered(access)
                covered = self._any(_covers_access, step, reference.record.steps)
                yield (
                    Claim.paired(access.kind, step.op),
                    z3.Implies(step.at.path if takes_tick else step.active, covered),
                )
        for report in self.record.reports:
            covered = self._any(_covers_report, report, reference.record.reports)
            yield Claim.paired(report.op.name, report.op), z3.Implies(report.at.path, covered)
        yield from self._claims
        for requirement in self.record.requirements:
            yield Claim(f"it cannot be that {requirement.what}", requirement.op), requirement.holds
        for hint in self.record.hints:
            excused = self._any(_excuses_hint, hint, reference.record.hints)
            yield Claim("the hint", hint.op, "is true"), z3.Implies(z3.And(hint.at.path, hint.false), excused)
        excused = z3.Or([when for _, when in reference.record.poison_divisors])
        for op, when in self.record.poison_divisors:
            yield Claim("the divisor", op, "is not poison"), z3.Implies(when, excused)
        returned = _all_refine([*map(_as_number, self.returned)], [*map(_as_number, reference.returned)])
        yield Claim("it returns the same"), z3.Implies(self.at.path, returned)
        none_lost = z3.Implies(self.at.path, _same_time(self.at.clocks, reference.at.clocks))
        yield Claim("no write, atomic, fence, assertion or print is lost"), none_lost
        yield Claim("its loops end within the bound"), z3.And(self.record.cuts)
