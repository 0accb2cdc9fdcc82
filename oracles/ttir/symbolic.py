"""A symbolic run of one program: every path at once, and each loop as one arbitrary trip or unrolled.

Memory is never written. Each buffer that the kernel writes has a clock, which counts the writes to it and the fences
and atomics so far, and a load is an uninterpreted function of the clock and the offset. Two programs that do the same
at each tick therefore load the same terms.
"""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import z3

from .comparison import written_parameters
from .domain import Access, Arm, Combine, Loop, Trip, Value
from .interpreter import Interpreter
from .syntax import Module, Op, Type, Unmodelled
from .terms import Term, Terms, applied, flag, indices, sort_of, symbols

SYNC = "!sync"
_MAX_CONSTANT_TRIPS = 64
Clocks = Mapping[str, Term]


class OutOfTime(Exception):
    pass


class Point(NamedTuple):
    """Where a run is. `loops` are the numbers of the summarised loops around it, and `trips` their trips."""

    path: Term
    loops: tuple[int, ...]
    trips: tuple[Term, ...]
    clocks: Clocks


class Step(NamedTuple):
    """An access, with what it finds; or a fence, with its address spaces."""

    op: Op
    at: Point
    block_path: tuple[int, ...]
    access: Access | None
    found: Value | None = None
    spaces: int = 0

    @property
    def active(self) -> Term:
        return z3.And(self.at.path, self.access.mask.data) if self.access and self.access.mask else self.at.path


@dataclass
class Summary:
    """A loop as one arbitrary trip."""

    number: int
    loop: Loop
    at: Point
    inside: Point
    carried: list[Value]
    trip: Trip
    clocks: Clocks  # at the end of the trip
    results: list[Value]
    steps: range


class Opaque(NamedTuple):
    """A reduction, scan, dot or histogram, whose results are unknown functions of the trips and the lane."""

    key: object
    at: Point
    operands: list[Value]
    results: list[Value]


class Requirement(NamedTuple):
    op: Op
    what: str
    holds: Term
    fatal: bool


@dataclass
class Record:
    steps: list[Step] = field(default_factory=list)
    loops: list[Summary] = field(default_factory=list)
    opaque: list[Opaque] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    cuts: list[Term] = field(default_factory=list)  # that each unrolled loop has ended


class Symbolic(Terms):
    """With `unroll`, a loop whose end is not known is cut after so many trips."""

    def __init__(self, written: set[str], deadline: float, *, strict: bool, unroll: int | None = None) -> None:
        self.strict, self.unroll, self.deadline = strict, unroll, deadline
        self.record, self._zero = Record(), {name: z3.BitVecVal(0, 16) for name in (*sorted(written), SYNC)}
        self.at = Point(z3.BoolVal(True), (), (), self._zero)
        self.arguments: dict[str, Value] = {}
        self._names, self._combining = itertools.count(), False

    def run(self, module: Module, name: str | None, names: Sequence[str] = ()) -> None:
        """`names` take the place of the parameters' own."""
        function = module.kernel(name)
        for at, parameter in enumerate(function.parameters):
            called, type_ = names[at] if names else parameter.name, parameter.type
            if type_.window or type_.shape:
                raise Unmodelled(function.line, "a tensor or a descriptor as a kernel's parameter")
            pointer = Value(type_, z3.BitVecVal(0, 64), base=called)
            self.arguments[called] = (
                pointer if type_.kind == "pointer" else Value(type_, z3.Const(called, sort_of(type_)))
            )
        Interpreter(module, self).call(function, list(self.arguments.values()))

    def spend(self, op: Op, lanes: int) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def unknown(self, like: Value, *, defined: bool = False) -> Value:
        """Any function of the trips and the lane."""
        name, arguments = f"{type(self).__name__}!{next(self._names)}", (*self.at.trips, *indices(like.type.shape))
        undefined = None if defined else applied(f"{name}?", z3.BoolSort(), *arguments)
        return Value(like.type, applied(name, sort_of(like.type), *arguments), undefined, like.base)

    def require(self, op: Op, broken: Term, what: str, *, fatal: bool = True) -> None:
        if not self._combining and not z3.is_false(broken := z3.simplify(broken)):
            self.record.requirements.append(Requirement(op, what, z3.Implies(self.at.path, z3.Not(broken)), fatal))

    def note(self, op: Op, what: str) -> None:
        """Both runs of a proof make the same choice."""

    def hinted(self, op: Op, x: Value) -> None:
        claims = op.attrs.get("tt.divisibility")
        scalar = self.strict and x.type.kind == "integer" and x.type.bits > 1 and not x.type.shape
        if scalar and isinstance(claims, tuple) and claims and type(claims[0]) is int:
            self.require(op, z3.SRem(x.data, claims[0]) != 0, "a hint is false", fatal=False)

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        key: list[object] = [op.name, *types, *(op.attrs.get(each) for each in ("axis", "reverse", "inputPrecision"))]
        if op.regions:
            elements = [Type(each.type.element) for each in operands]
            a, b = ([Value(t, z3.Const(f"{side}!{at}", sort_of(t))) for at, t in enumerate(elements)] for side in "ab")
            outer, self._combining = self._combining, True
            combined = combine(a, b)
            self._combining = outer
            operands = operands + combined  # Two regions are the same if they agree on these variables.
        return self.opaque(tuple(key), operands, types)

    def opaque(self, key: object, operands: list[Value], types: Sequence[Type]) -> list[Value]:
        defined = all(each.undefined is None for each in operands)
        results = [self.unknown(Value(each, None), defined=defined) for each in types]
        self.record.opaque.append(Opaque(key, self.at, operands, results))
        return results

    def _tick(self, *names: str) -> None:
        clocks = {name: z3.simplify(now + 1) if name in names else now for name, now in self.at.clocks.items()}
        self.at = self.at._replace(clocks=clocks)

    def loaded(self, access: Access) -> Term:
        type_, base, at = access.pointer.type.pointee, access.pointer.base, self.at
        name = f"memory!{base}!{type_.bits}"
        if access.atomic or access.op.attrs.get("isVolatile") is True:
            return applied(
                f"{name}!{at.loops}!{type_}", sort_of(type_), *at.trips, at.clocks[SYNC], *indices(type_.shape)
            )
        if base and base in at.clocks:
            return applied(f"{name}!{at.loops}", sort_of(type_), *at.trips, at.clocks[base], access.pointer.data)
        return applied(name, sort_of(type_), access.pointer.data)

    def access(self, access: Access) -> Value | None:
        base, type_ = access.pointer.base, access.pointer.type.pointee
        if base is None or type_.kind == "pointer" or self._combining:
            raise Unmodelled(access.op.line, "a pointer in memory, or one with no known buffer")
        found = None if access.kind == "store" else Value(type_, self.loaded(access))
        self.record.steps.append(step := Step(access.op, self.at, access.block_path, access, found))
        if access.atomic or access.op.attrs.get("isVolatile") is True:
            self._tick(*self.at.clocks)
        elif access.kind == "store" and not z3.is_false(z3.simplify(step.active)):
            self._tick(base)
        return found

    def fence(self, op: Op, block_path: tuple[int, ...], spaces: int) -> None:
        if not self._combining:
            self.record.steps.append(Step(op, self.at, block_path, None, spaces=spaces))
            self._tick(*self.at.clocks)

    def branch(self, op: Op, condition: Value, then: Arm, otherwise: Arm) -> list[Value]:
        taken, start = z3.simplify(condition.data), self.at
        if self.unroll and (z3.is_true(taken) or z3.is_false(taken)):
            return then() if z3.is_true(taken) else otherwise()
        arms = []
        for arm, holds in ((then, taken), (otherwise, z3.Not(taken))):
            self.at = start._replace(path=z3.And(start.path, holds))
            arms.append((arm(), self.at.clocks))
        (a, first), (b, second) = arms
        self.at = start._replace(clocks={name: z3.simplify(z3.If(taken, first[name], second[name])) for name in first})
        return [self.select(op, Value(condition.type, taken), *pair) for pair in zip(a, b, strict=True)]

    def loop(self, loop: Loop) -> list[Value]:
        if self._combining:
            raise Unmodelled(loop.op.line, "a loop in a combining region")
        if loop.bounds and z3.is_false(z3.simplify(loop.bounds[0].data < loop.bounds[1].data)):
            return loop.initial
        return self._unrolled(loop, self.unroll) if self.unroll else self.summarised(loop)

    def _unrolled(self, loop: Loop, bound: int) -> list[Value]:
        def rest(number: int, carried: list[Value], budget: int) -> list[Value]:
            while True:
                counter, after = None, carried
                if loop.bounds:
                    start, end, step = loop.bounds
                    counter = Value(start.type, z3.simplify(start.data + number * step.data))
                    goes_on = z3.simplify(counter.data < end.data)
                else:
                    trip = loop.trip(None, carried)
                    assert trip.goes_on is not None
                    goes_on, carried, after = z3.simplify(trip.goes_on.data), trip.carried, list(trip.results)
                if not z3.is_true(goes_on) or number >= _MAX_CONSTANT_TRIPS:
                    break
                number, carried = number + 1, loop.trip(counter, carried).carried if counter else carried
            if not budget or z3.is_false(goes_on):
                self.record.cuts += [z3.Implies(self.at.path, z3.Not(goes_on))] * (not z3.is_false(goes_on))
                return after

            def more() -> list[Value]:
                return rest(number + 1, loop.trip(counter, carried).carried if counter else carried, budget - 1)

            return self.branch(loop.op, Value(Type("i1"), goes_on), more, lambda: after)

        return rest(0, loop.initial, bound)

    def enter(self, loop: Loop, number: int) -> Value | None:
        """Go to an arbitrary trip. Returns the counter."""
        at, counter = self.at, None
        trip = z3.BitVec(f"trip!{number}", loop.bounds[0].type.bits if loop.bounds else 32)
        if loop.bounds:
            bounds: list[Term] = [z3.simplify(each.data) for each in loop.bounds]
            start, end, step = bounds
            counter = Value(loop.bounds[0].type, z3.simplify(start + trip * step))
            last = self.bits.quotient(end - start - 1, step, False)
            runs = z3.And(start <= counter.data, counter.data < end, z3.simplify(z3.ULE(trip, last)))
        else:
            runs = applied(f"reached!{number}", z3.BoolSort(), *at.trips, trip)
        self.at = Point(z3.And(at.path, runs), (*at.loops, number), (*at.trips, trip), self._zero)
        return counter

    def leave(self, summary: Summary, outer: Point) -> None:
        self.at = outer
        self._tick(*(name for name, now in summary.clocks.items() if not now.eq(self._zero[name])))

    def summarised(self, loop: Loop) -> list[Value]:
        """A first trip on unknown values finds those that grow by a constant, or stay defined. The second is kept."""
        outer, number, record = self.at, next(self._names), self.record
        counter = self.enter(loop, number)
        inside, first_name = self.at, next(self._names)
        carried, steady = [self.unknown(each) for each in loop.initial], set()
        if carried:
            self.record, accesses = Record(), self.accesses
            ends = loop.trip(counter, carried).carried
            self.record, self.at, self.accesses = record, inside, accesses

            def varies(term: Term) -> bool:
                return any(self._is_newer(name, first_name, number) for name in symbols(term))

            flags = [(each.undefined, z3.BoolVal(False)) for each in carried]
            none_undefined = all(each.undefined is None for each in loop.initial) and all(
                z3.is_false(z3.simplify(z3.substitute(flag(each.undefined), *flags))) for each in ends
            )
            for at, (initial, now, end) in enumerate(zip(loop.initial, list(carried), ends, strict=True)):
                if initial.base and end.base and initial.base != end.base:
                    raise Unmodelled(loop.op.line, "a pointer that moves to another buffer")
                same = z3.simplify(flag(end.undefined)).eq(z3.simplify(now.undefined))
                now = now._replace(undefined=initial.undefined if same else None if none_undefined else now.undefined)
                if end.data.eq(now.data):
                    now, steady = now._replace(data=initial.data), steady | ({at} if same else set())
                elif (
                    now.type.kind != "float"
                    and now.type.bits > 1
                    and not varies(by := z3.simplify(end.data - now.data))
                ):
                    now = now._replace(
                        data=initial.data + self.bits.resize(inside.trips[-1], now.type.bits, False) * by
                    )
                carried[at] = now
        first_step = len(record.steps)
        trip = loop.trip(counter, carried)
        clocks, self.at = self.at.clocks, outer
        outcomes = carried if loop.bounds else trip.results
        results = [self.unknown(each, defined=each.undefined is None) for each in outcomes]
        results = [loop.initial[at] if loop.bounds and at in steady else each for at, each in enumerate(results)]
        summary = Summary(
            number, loop, outer, inside, carried, trip, clocks, results, range(first_step, len(record.steps))
        )
        record.loops.append(summary)
        self.leave(summary, outer)
        return results

    def _is_newer(self, name: str, first: int, loop: int) -> bool:
        """Whether a symbol belongs to the inside of a loop. A load from a written buffer names its trip."""
        kind, _, number = name.rstrip("?").partition("!")
        return name == f"trip!{loop}" or (kind in (type(self).__name__, "trip") and int(number) > first)


def written_names(name: str | None, reference: Module, *others: Module) -> set[str]:
    parameters = reference.kernel(name).parameters
    return {parameters[at].name for each in (reference, *others) for at in written_parameters(each, name)}
