"""A symbolic run of one program: every path at once, and each loop as one arbitrary trip or unrolled.

Memory is never written. Each buffer that the kernel writes has a clock, which counts the writes to it and the fences
and atomics so far, and a load is an uninterpreted function of the clock and the offset. Two programs that do the same
at each tick therefore load the same terms.

With a clock for `REPORTS`, an assertion is an effect that ends the path. Without one, it is taken for an assumption.
"""

import itertools
import re
import time
from collections.abc import Hashable, Sequence

import z3

from . import hints
from .domain import Access, Arm, Breach, Combine, Loop, Value
from .flow import flow_of
from .interpreter import Interpreter
from .parameters import hint_on, parts_of, written_parameters
from .records import REPORTS, SYNC, Hint, Opaque, Point, Record, Report, Requirement, Step, Summary, is_ordered
from .syntax import Module, Op, Type, Unmodelled
from .terms import (
    ABSOLUTE,
    Term,
    Terms,
    TooLarge,
    applied,
    false_hint,
    flag,
    identity,
    indices,
    previous,
    simplified,
    sort_of,
    symbols,
)

_MAX_CONSTANT_TRIPS = 64
_PARTIAL = ("tt.histogram",)  # Some operands that are defined give no defined result.


class OutOfTime(Exception):
    pass


def _argument(name: str, type_: Type) -> Value:
    symbol = f"parameter!{name}" if re.fullmatch(r"lane\d+", name) else name  # No other symbol lacks a `!`.
    anything = applied(symbol, sort_of(type_), *indices(type_.shape))
    if type_.kind != "pointer":
        return Value(type_, anything)
    return Value(type_, anything if type_.shape else z3.BitVecVal(0, 64), base=name)


def _is_lane_for_lane(op: Op) -> bool:
    """Assembly may take several lanes at once, or read a special register such as the thread's number."""
    return op.attrs.get("packed_element", 1) == 1 and "%" not in op.attrs.get("text", "")


def _fingerprint(x: Value) -> Hashable:
    """Z3 gives equal terms one id, for as long as they are kept."""
    return x.type, x.base, x.data.get_id(), None if x.undefined is None else x.undefined.get_id()


class Symbolic(Terms):
    """`written` are the names that have a clock. With `unroll`, a loop whose end is not known is cut after so many
    trips.
    """

    def __init__(self, written: set[str], deadline: float, *, strict: bool, unroll: int | None = None) -> None:
        self.strict = strict
        self.unroll = unroll
        self.deadline = deadline
        self.record = Record()
        self._zero = {name: z3.BitVecVal(0, 32) for name in sorted({*written, SYNC})}
        self.at = Point(z3.BoolVal(True), (), (), self._zero)
        self.arguments: dict[str, Value] = {}
        self.returned: list[Value] = []
        self._names = itertools.count()
        self._steering = frozenset[int]()
        self._hazards: list[Term] | None = None  # Inside a combining region: when it is undefined.

    def run(self, module: Module, name: str | None, names: Sequence[str] = ()) -> None:
        """`names` take the place of the parameters' own."""
        function = module.kernel(name)
        self._steering = flow_of(module).indices
        for part in parts_of(function, names):
            self.arguments[part.name] = _argument(part.name, part.type)
            self.hinted(hint_on(function, part), self.arguments[part.name])
        try:
            self.returned = Interpreter(module, self).call(function, list(self.arguments.values()))
        except TooLarge:
            raise Unmodelled(function.line, TooLarge.WHAT) from None

    def check_time(self) -> None:
        if time.monotonic() >= self.deadline:
            raise OutOfTime

    def spend(self, op: Op, lanes: int) -> None:
        self.check_time()

    def unknown(self, like: Value, *, defined: bool = False) -> Value:
        """Any function of the trips and the lane."""
        name = f"{type(self).__name__}!{next(self._names)}"
        arguments = (*self.at.trips, *indices(like.type.shape))
        undefined = None if defined else applied(f"{name}?", z3.BoolSort(), *arguments)
        return Value(like.type, applied(name, sort_of(like.type), *arguments), undefined, like.base)

    def require(self, op: Op, broken: Term, what: str, *, fatal: bool = True) -> None:
        if z3.is_false(broken := simplified(broken)):
            return
        if self._hazards is None:
            self.record.requirements.append(Requirement(op, what, z3.Implies(self.at.path, z3.Not(broken)), fatal))
        else:
            self._hazards.append(z3.And(self.at.path, broken))

    def divided_by_poison(self, op: Op, lanes: Term) -> None:
        if self._hazards is None:
            self.record.poison_divisors.append((op, z3.And(self.at.path, lanes)))
        else:
            self.require(op, lanes, Breach.POISON_DIVISOR)

    def note(self, op: Op, what: str) -> None:
        """An address is a symbol here, and a fastmath flag is part of its operation's identity."""
        if op.name == "tt.map_elementwise":
            raise Unmodelled(op.line, "tt.map_elementwise of several lanes at once")

    def hinted(self, op: Op, x: Value) -> None:
        if x.type.kind == "float":
            return
        for name in hints.SPELLINGS:
            if name in op.attrs and len(op.attrs[name]) != max(1, len(x.type.shape)):
                raise Unmodelled(op.line, "a hint that has not one claim for each axis")
        for name in hints.SPELLINGS:
            for axis, claim in enumerate(op.attrs.get(name, ())):
                if claim <= 1:
                    continue
                false = simplified(false_hint(op, name, axis, x))
                if self._hazards is not None:
                    self.require(op, false, Breach.HINT, fatal=False)
                elif not z3.is_false(false):
                    self.record.hints.append(Hint(op, self.at, (name, axis, claim), x, false))
                    defined = z3.Not(z3.Or(flag(x.undefined), flag(previous(x, axis).undefined)))
                    self.record.assumed_of_hints.append(z3.Not(z3.And(self.at.path, defined, false)))

    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        if name == "int_to_ptr" and not self._steering.isdisjoint(op.results):
            raise Unmodelled(op.line, "a pointer made from an integer")
        if not _is_lane_for_lane(op):
            return self.opaque(op, list(operands), types)
        return super().floating(op, name, operands, types)

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        if any(each.kind == "pointer" for each in types):
            raise Unmodelled(op.line, f"{op.name} of pointers")
        if not op.regions:
            return self.opaque(op, operands, types)
        if self._hazards is not None:
            raise Unmodelled(op.line, f"{op.name} in a combining region")
        # Two regions are the same if they agree on these variables.
        elements = [Type(each.type.element) for each in operands]
        a, b = ([Value(t, z3.Const(f"{side}!{at}", sort_of(t))) for at, t in enumerate(elements)] for side in "ab")
        hazards = self._hazards = []
        combined = combine(a, b)
        self._hazards = None
        outcome = Value(Type("i1"), z3.BoolVal(True), z3.Or(hazards) if hazards else None)
        return self.opaque(op, [*operands, *combined, outcome], types, may_be_undefined=bool(hazards))

    def reordered(self, op: Op, x: Value) -> Value:
        if not any(re.fullmatch(r"lane\d+", name) for name in symbols(x.data) | symbols(flag(x.undefined))):
            return x
        return self.opaque(op, [x], [x.type])[0]._replace(base=x.base)

    def opaque(
        self, op: Op, operands: list[Value], types: Sequence[Type], *, may_be_undefined: bool = False
    ) -> list[Value]:
        """`may_be_undefined`: the operation can make the whole run so.

        One that repeats another has its results, or a rewrite's copy could be paired with the wrong one.
        """
        alike = self.record.opaque_by_operands.setdefault((identity(op), *types, *map(_fingerprint, operands)), [])
        results = next((each.results for each in alike if self.at.is_within(each.at)), None)
        if results is None:
            defined = op.name not in _PARTIAL and all(each.undefined is None for each in operands)
            results = [self.unknown(Value(each, None), defined=defined) for each in types]
            alike.append(Opaque(op, self.at, operands, results))
        self.record.opaque.append(Opaque(op, self.at, operands, results))
        return results

    def _tick(self, *names: str) -> None:
        clocks = {name: simplified(now + 1) if name in names else now for name, now in self.at.clocks.items()}
        self.at = self.at._replace(clocks=clocks)

    def _synchronise(self) -> None:
        self._tick(*(name for name in self.at.clocks if name != REPORTS))

    def _go_on_if(self, condition: Term) -> None:
        self.at = self.at._replace(path=z3.And(self.at.path, condition))

    def printed(self, op: Op, operands: list[Value]) -> None:
        if REPORTS in self.at.clocks:
            self._report(op, operands)

    def _report(self, op: Op, operands: list[Value]) -> None:
        if self._hazards is not None:
            raise Unmodelled(op.line, f"{op.name} in a combining region")
        self.record.reports.append(Report(op, self.at, operands))
        self._tick(REPORTS)

    def asserted(self, op: Op, condition: Value) -> None:
        """What follows a failed assertion is never run, so nothing may be concluded from its being defined."""
        if REPORTS not in self.at.clocks:
            super().asserted(op, condition)
            return
        self.require(op, flag(condition.undefined), Breach.OPEN_ASSERTION, fatal=False)
        if z3.is_true(simplified(condition.data)):
            return
        at = self.at
        self._report(op, [condition])
        if condition.type.shape:
            self._go_on_if(applied(f"passed!{at.loops}", z3.BoolSort(), *at.trips, at.clocks[REPORTS]))
            self.require(op, z3.Not(condition.data), Breach.ASSERTION, fatal=False)
        else:
            self._go_on_if(condition.data)

    def loaded(self, access: Access) -> Term:
        type_, base, at = access.pointer.type.pointee, access.pointer.base, self.at
        name = f"memory!{base}!{type_.bits}"
        if is_ordered(access):
            when = (*at.trips, at.clocks[SYNC])
            return applied(f"{name}!{at.loops}!{type_}", sort_of(type_), *when, *indices(type_.shape))
        if base and base in at.clocks:
            return applied(f"{name}!{at.loops}", sort_of(type_), *at.trips, at.clocks[base], access.pointer.data)
        return applied(name, sort_of(type_), access.pointer.data)

    def access(self, access: Access) -> Value | None:
        base, type_ = access.pointer.base, access.pointer.type.pointee
        is_traced = base not in (None, ABSOLUTE) and (access.kind == "load" or base in self.at.clocks)
        if base is None or not is_traced or type_.kind == "pointer" or self._hazards is not None:
            raise Unmodelled(access.op.line, "a pointer in memory, or one with no known buffer")
        found = None if access.kind == "store" else Value(type_, self.loaded(access))
        step = Step(access.op, self.at, access.block_path, access, found)
        if is_ordered(access):
            self._synchronise()
        elif access.kind == "store" and z3.is_false(simplified(step.active)):
            step = step._replace(idle=True)
        elif access.kind == "store":
            self._tick(base)
        self.record.steps.append(step)
        return found

    def fence(self, op: Op, block_path: tuple[int, ...], spaces: int) -> None:
        if self._hazards is None:
            self.record.steps.append(Step(op, self.at, block_path, None, spaces=spaces))
            self._synchronise()
        else:
            self.record.combining_fence = op

    def branch(self, op: Op, condition: Value, then: Arm, otherwise: Arm) -> list[Value]:
        taken = simplified(condition.data)
        start = self.at
        if self.unroll and (z3.is_true(taken) or z3.is_false(taken)):
            return then() if z3.is_true(taken) else otherwise()
        paths = z3.And(start.path, taken), z3.And(start.path, z3.Not(taken))
        self.at = start._replace(path=paths[0])
        a = then()
        first = self.at
        self.at = start._replace(path=paths[1])
        b = otherwise()
        second = self.at
        clocks = {name: simplified(z3.If(taken, first.clocks[name], second.clocks[name])) for name in start.clocks}
        both_return = first.path.eq(paths[0]) and second.path.eq(paths[1])
        self.at = start._replace(clocks=clocks, path=start.path if both_return else z3.Or(first.path, second.path))
        return [self.select(op, Value(condition.type, taken), *pair) for pair in zip(a, b, strict=True)]

    def loop(self, loop: Loop) -> list[Value]:
        if self._hazards is not None:
            raise Unmodelled(loop.op.line, "a loop in a combining region")
        if loop.bounds and z3.is_false(simplified(loop.bounds[0].data < loop.bounds[1].data)):
            return loop.initial
        return self._unrolled(loop, 0, loop.initial, self.unroll) if self.unroll else self.summarised(loop)

    def _unrolled(self, loop: Loop, number: int, carried: list[Value], budget: int) -> list[Value]:
        """From trip `number` on. Only a trip that may not happen takes from the `budget`."""
        while True:
            counter = None
            results = carried
            if loop.bounds:
                start, end, step = loop.bounds
                counter = Value(start.type, simplified(start.data + number * step.data))
                goes_on = simplified(counter.data < end.data)
            else:
                trip = loop.trip(None, carried)
                assert trip.goes_on is not None
                goes_on = simplified(trip.goes_on.data)
                carried = trip.carried
                results = list(trip.results)
            if not z3.is_true(goes_on) or number >= _MAX_CONSTANT_TRIPS:
                break
            number += 1
            if counter:
                carried = loop.trip(counter, carried).carried
        if z3.is_false(goes_on):
            return results
        if not budget:
            self.record.cuts.append(z3.Implies(self.at.path, z3.Not(goes_on)))
            return results

        def more() -> list[Value]:
            following = loop.trip(counter, carried).carried if counter else carried
            return self._unrolled(loop, number + 1, following, budget - 1)

        return self.branch(loop.op, Value(Type("i1"), goes_on), more, lambda: results)

    def enter(self, loop: Loop, number: int) -> Value | None:
        """Go to an arbitrary trip. Returns the counter."""
        at = self.at
        counter = None
        trip = z3.BitVec(f"trip!{number}", loop.bounds[0].type.bits if loop.bounds else 32)
        runs = applied(f"reached!{number}", z3.BoolSort(), *at.trips, trip)
        if loop.bounds:
            bounds: list[Term] = [simplified(each.data) for each in loop.bounds]
            start, end, step = bounds
            counter = Value(loop.bounds[0].type, simplified(start + trip * step))
            last = self.bits.quotient(end - start - 1, step, False)
            in_range = z3.And(start <= counter.data, counter.data < end, simplified(z3.ULE(trip, last)))
            runs = z3.And(in_range, runs) if REPORTS in at.clocks else in_range  # An earlier trip may have failed.
        self.at = Point(z3.And(at.path, runs), (*at.loops, number), (*at.trips, trip), self._zero)
        return counter

    def leave(self, summary: Summary, outer: Point) -> None:
        self.at = outer
        ticked = [name for name, now in summary.clocks.items() if not now.eq(self._zero[name])]
        self._tick(*ticked)
        if REPORTS in ticked:
            self._go_on_if(applied(f"left!{summary.number}", z3.BoolSort(), *outer.trips))

    def summarised(self, loop: Loop) -> list[Value]:
        outer = self.at
        number = next(self._names)
        counter = self.enter(loop, number)
        inside = self.at
        carried, steady = self._carried(loop, number, counter)
        first_step = len(self.record.steps)
        trip = loop.trip(counter, carried)
        clocks = self.at.clocks
        self.at = outer
        outcomes = carried if loop.bounds else trip.results
        results = [self.unknown(each, defined=each.undefined is None) for each in outcomes]
        results = [loop.initial[at] if loop.bounds and at in steady else each for at, each in enumerate(results)]
        steps = range(first_step, len(self.record.steps))
        summary = Summary(number, loop, outer, inside, carried, trip, clocks, results, steps)
        self.record.loops.append(summary)
        self.leave(summary, outer)
        return results

    def _carried(self, loop: Loop, number: int, counter: Value | None) -> tuple[list[Value], set[int]]:
        """The values at the start of an arbitrary trip, and the positions of those that never change.

        A trip on unknown values, which is not recorded, finds those that grow by a constant, or stay defined.
        """
        first_name = next(self._names)
        unknowns = [self.unknown(each) for each in loop.initial]
        if not unknowns:
            return [], set()
        saved = self.record, self.at, self.accesses
        self.record = Record()
        ends = loop.trip(counter, unknowns).carried
        self.record, self.at, self.accesses = saved
        flags = [(each.undefined, z3.BoolVal(False)) for each in unknowns]
        stay_defined = all(each.undefined is None for each in loop.initial) and all(
            z3.is_false(simplified(z3.substitute(flag(each.undefined), *flags))) for each in ends
        )
        carried = []
        steady = set()
        for at, (initial, now, end) in enumerate(zip(loop.initial, unknowns, ends, strict=True)):
            self.check_time()
            if end.base not in (None, initial.base):
                raise Unmodelled(loop.op.line, "a pointer that moves to another buffer")
            keeps_flags = simplified(flag(end.undefined)).eq(simplified(now.undefined))
            if keeps_flags or stay_defined:
                now = now._replace(undefined=initial.undefined)
            if end.data.eq(now.data):
                now = now._replace(data=initial.data)
                if keeps_flags:
                    steady.add(at)
            elif now.type.kind != "float" and now.type.bits > 1:
                growth = simplified(end.data - now.data)
                if not any(self._is_newer(name, first_name, number) for name in symbols(growth)):
                    trips = self.bits.resize(self.at.trips[-1], now.type.bits, False)
                    now = now._replace(data=initial.data + trips * growth)
            carried.append(now)
        return carried, steady

    def _is_newer(self, name: str, first: int, loop: int) -> bool:
        """Whether a symbol belongs to the inside of a loop. A load from a written buffer names its trip."""
        found = re.fullmatch(rf"(?:{type(self).__name__}|trip)!(\d+)\??", name)
        return name == f"trip!{loop}" or (found is not None and int(found[1]) > first)


def written_names(name: str | None, reference: Module, *others: Module) -> set[str]:
    parameters = reference.kernel(name).parameters
    return {parameters[at].name for each in (reference, *others) for at in written_parameters(each, name)}
