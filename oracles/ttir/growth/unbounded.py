"""A symbolic run of one program over unbounded integers, which notes wherever a wrapped value could matter.

A tensor is one term over a free index for each axis, and a loop is one arbitrary trip. Whatever is not followed, such
as a float or a reduction, is an unknown function that has wrapped if its operands have.
"""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import z3

from ..domain import Access, Arm, Combine, Domain, Loop, Value
from ..symbolic import OutOfTime
from ..syntax import Op, Type, Unmodelled
from .numbers import NEVER, Number, NumberBits, Term, any_of, provided, within

PROGRAM = tuple(z3.Int(f"program!{axis}") for axis in range(3))
PROGRAMS = tuple(z3.Int(f"programs!{axis}") for axis in range(3))

_MAX_LISTED = 256


class Site(NamedTuple):
    """An access. `offset` is the true one, in bytes from the parameter `base`, on the lanes that are `active`."""

    op: Op
    base: str
    offset: Term
    active: Term
    size: int


class Hazard(NamedTuple):
    """`what` has wrapped if `condition` holds. It has a `site` if it is an address."""

    op: Op
    what: str
    condition: Term
    site: Site | None = None


class Load(NamedTuple):
    """Of integers. Where its function is outside these bounds, it finds zero."""

    site: Site
    low: int
    high: int


@dataclass
class Record:
    sites: list[Site] = field(default_factory=list)
    hazards: list[Hazard] = field(default_factory=list)
    facts: list[Term] = field(default_factory=list)  # about the trips of `while` loops
    loads: dict[str, Load] = field(default_factory=dict)  # by the function of an offset that gives what each finds


def applications(*terms: Term) -> Iterator[Term]:
    """The variables and the applied unknown functions in these terms."""
    seen = set()
    pending = list(terms)
    while pending:
        term = pending.pop()
        if term.get_id() not in seen:
            seen.add(term.get_id())
            pending += term.children()
            if term.decl().kind() == z3.Z3_OP_UNINTERPRETED:
                yield term


def trips_in(term: Term) -> list[Term]:
    """The variables that say on which trip each loop is."""
    return [each for each in applications(term) if each.decl().name().startswith("trip!")]


def _lane(axis: int) -> Term:
    """Axes count from the last."""
    return z3.Int(f"lane!{axis}")


def _indices(shape: Sequence[int]) -> list[Term]:
    return [_lane(len(shape) - 1 - axis) % length if length > 1 else z3.IntVal(0) for axis, length in enumerate(shape)]


def _flat(shape: Sequence[int]) -> Term:
    return z3.Sum([z3.IntVal(0), *(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(_indices(shape)))])


def _at(x: Value, shape: tuple[int, ...], source: Sequence[Term]) -> Value:
    """The tensor of `shape` whose lanes are those of `x` at the `source` index."""
    pairs = [(_lane(axis), index) for axis, index in enumerate(reversed(source))]
    term, wraps = (z3.substitute(each, *pairs) for each in (x.data.term, x.data.wraps))
    return Value(Type(x.type.element, shape), Number(term, x.data.bits, wraps), base=x.base)


def _given(condition: Number, x: Value) -> Value:
    """`x` where a `while` loop goes on. That its condition may wrap is a hazard of its own."""
    term = z3.substitute(x.data.term, (condition.term, z3.BoolVal(True)))
    wraps = z3.substitute(x.data.wraps, (condition.term, z3.BoolVal(True)), (condition.wraps, NEVER))
    return x._replace(data=Number(term, x.data.bits, wraps))


class Unbounded(Domain):
    """A loaded integer is at most `most` in size."""

    bits = NumberBits()
    strict = False

    def __init__(self, most: int, deadline: float) -> None:
        self.record = Record()
        self._most = most
        self._deadline = deadline
        self._numbers = itertools.count()
        self._path: Term = z3.BoolVal(True)
        self._trips: tuple[Term, ...] = ()

    def spend(self, op: Op, lanes: int) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def _function(self, kind: str, sort: Term, *arguments: Term) -> Term:
        return z3.Function(f"{kind}!{next(self._numbers)}", *(each.sort() for each in arguments), sort)(*arguments)

    def _unknown(self, type_: Type, wraps: Term) -> Value:
        arguments = (*self._trips, *_indices(type_.shape))
        if type_.bits == 1:
            return Value(type_, Number(self._function("unknown", z3.BoolSort(), *arguments), 1, wraps))
        half = 1 << type_.bits - 1
        term = within(self._function("unknown", z3.IntSort(), *arguments), -half, half - 1)
        return Value(type_, Number(term, type_.bits, wraps))

    def _wraps_on_any_lane(self, operands: Sequence[Value]) -> Term:
        """Other variables take the place of the lanes, and the solver is free to choose them."""
        found = []
        for x in operands:
            elsewhere = [z3.Int(f"other!{next(self._numbers)}") for _ in x.type.shape]
            found.append(_at(x._replace(data=x.data.read()), (), elsewhere).data.wraps)
        return any_of(*found)

    def _hazard(self, op: Op, what: str, condition: Term, site: Site | None = None) -> None:
        if not z3.is_false(condition):
            self.record.hazards.append(Hazard(op, what, condition, site))

    def constant(self, op: Op, type_: Type, values: Sequence[int | float | str]) -> Value:
        if type_.kind == "float":
            return Value(type_, Number(z3.IntVal(0), type_.bits))
        if len(values) > _MAX_LISTED:
            return self._unknown(type_, NEVER)

        def spelled(value: int | float | str) -> Term:
            whole = int(value, 16) if isinstance(value, str) else int(value)
            half = 1 << type_.bits - 1
            return z3.BoolVal(bool(whole & 1)) if type_.bits == 1 else z3.IntVal((whole + half) % (2 * half) - half)

        term = spelled(values[0])
        for at, value in enumerate(values[1:], 1):
            term = z3.If(_flat(type_.shape) == at, spelled(value), term)
        return Value(type_, Number(term, type_.bits))

    def arange(self, start: int, length: int) -> Number:
        return Number(_indices((length,))[0] + start, 32)

    def position(self, axis: int, *, count: bool) -> Number:
        return Number((PROGRAMS if count else PROGRAM)[axis], 32)

    def select(self, op: Op, condition: Value, a: Value, b: Value) -> Value:
        if a.base and b.base and a.base != b.base:
            raise Unmodelled(op.line, "a pointer that may be into either of two buffers")
        return Value(a.type, self.bits.pick(condition.data, a.data, b.data), base=a.base or b.base)

    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        if any(each.kind == "pointer" for each in types):
            raise Unmodelled(op.line, "a pointer made from an integer")
        wraps = any_of(*(x.data.wraps if x.type.kind == "float" else x.data.read().wraps for x in operands))
        return [self._opaque(type_, wraps) for type_ in types]

    def _opaque(self, type_: Type, wraps: Term) -> Value:
        if type_.kind == "float":
            return Value(type_, Number(z3.IntVal(0), type_.bits, wraps))
        return self._unknown(type_, wraps)

    def reshape(self, x: Value, shape: tuple[int, ...]) -> Value:
        old = x.type.shape
        if [length for length in old if length > 1] == [length for length in shape if length > 1]:
            long = iter(at for at, length in zip(_indices(shape), shape, strict=True) if length > 1)
            return _at(x, shape, [next(long) if length > 1 else z3.IntVal(0) for length in old])
        return _at(x, shape, [_flat(shape) / math.prod(old[axis + 1 :]) for axis in range(len(old))])

    def broadcast(self, x: Value, shape: tuple[int, ...]) -> Value:
        return Value(Type(x.type.element, shape), x.data, base=x.base)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        shape = tuple(x.type.shape[axis] for axis in order)
        return _at(x, shape, [_indices(shape)[list(order).index(axis)] for axis in range(len(shape))])

    def gather(self, x: Value, at: Value, axis: int) -> Value:
        index = at.data.read()
        source = _indices(at.type.shape)
        source[axis] = index.term
        found = _at(x, at.type.shape, source)
        return found._replace(data=found.data.joined(index, found.data.term))

    def reordered(self, op: Op, x: Value) -> Value:
        return _at(x, x.type.shape, [self._unknown(x.type.of("i32"), NEVER).data.term for _ in x.type.shape])

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        wraps = self._wraps_on_any_lane(operands)
        results = [self._opaque(type_, wraps) for type_ in types]
        for at in self._summed(op, operands, combine):
            results[at] = self._true_sum(operands[at], results[at])
        return results

    def _summed(self, op: Op, operands: list[Value], combine: Combine) -> list[int]:
        """Which of the operands are integers of under 64 bits that it adds up."""
        narrow = [at for at, x in enumerate(operands) if x.type.kind == "integer" and 1 < x.type.bits < 64]
        if not narrow or op.name not in ("tt.reduce", "tt.scan"):
            return []
        a, b = ([self._opaque(Type(x.type.element), NEVER) for x in operands] for _ in range(2))
        combined = combine(a, b)
        return [at for at in narrow if (combined[at].data - a[at].data - b[at].data).constant() == 0]

    def _true_sum(self, x: Value, fitting: Value) -> Value:
        """It may leave its type, if any lane is large enough."""
        half = 1 << x.type.bits - 1
        elsewhere = [z3.Int(f"other!{next(self._numbers)}") for _ in x.type.shape]
        lane = _at(x, (), elsewhere).data.term
        is_large = z3.Or(lane * x.type.lanes >= half, lane * x.type.lanes < -half)
        wide = self._unknown(fitting.type.of("i64"), NEVER)
        term = z3.If(is_large, wide.data.term, fitting.data.term)
        return fitting._replace(data=replace(fitting.data, term=term))

    def require(self, op: Op, broken: Number, what: str, *, fatal: bool = True) -> None:
        """Other faults than a wrap are not looked for."""

    def note(self, op: Op, what: str) -> None:
        """No value here depends on the compiler's choice."""

    def hinted(self, op: Op, x: Value) -> None:
        """Nothing here relies on a hint."""

    def fence(self, op: Op, block_path: tuple[int, ...], spaces: int) -> None:
        """Any load may find any value, so their order does not matter."""

    def access(self, access: Access) -> Value | None:
        op, pointer, mask = access.op, access.pointer, access.mask
        type_ = pointer.type.pointee
        if pointer.base is None or type_.kind == "pointer":
            raise Unmodelled(op.line, "a pointer in memory, or one with no known buffer")
        active = z3.And(self._path, mask.data.term) if mask else self._path
        site = Site(op, pointer.base, pointer.data.term, active, type_.bytes)
        self.record.sites.append(site)
        self._hazard(op, "offset", provided(active, pointer.data.read().wraps), site)
        if mask:
            self._hazard(op, "mask", provided(self._path, mask.data.wraps))
        if access.kind == "store":
            return None
        if type_.kind == "float" or type_.bits == 1:
            return self._opaque(type_, NEVER)
        lanes = _indices(type_.shape) if access.atomic else []
        found = self._function("loaded", z3.IntSort(), site.offset, *self._trips, *lanes)
        half = 1 << type_.bits - 1
        load = Load(site, max(-half, -self._most), min(half - 1, self._most))
        self.record.loads[found.decl().name()] = load
        return Value(type_, Number(within(found, load.low, load.high), type_.bits))

    def branch(self, op: Op, condition: Value, then: Arm, otherwise: Arm) -> list[Value]:
        outer, taken = self._path, condition.data.term
        self._hazard(op, "condition", provided(outer, condition.data.wraps))
        self._path = z3.And(outer, taken)
        first = then()
        self._path = z3.And(outer, z3.Not(taken))
        second = otherwise()
        self._path = outer
        return [self.select(op, condition, a, b) for a, b in zip(first, second, strict=True)]

    def loop(self, loop: Loop) -> list[Value]:
        outer = self._path, self._trips
        number = next(self._numbers)
        trip = z3.Int(f"trip!{number}")
        last = self._function("unknown", z3.IntSort(), *self._trips)  # the trips that are made, unless bounds say
        counter = None
        runs = trip >= 0
        if loop.bounds:
            counter, last = self._counted(loop, trip)
            runs = z3.And(runs, counter.data.term < loop.bounds[1].data.term)
        self._path = z3.And(self._path, runs)
        self._trips = (*self._trips, trip)
        carried = self._carried(loop, counter, number)
        made = loop.trip(counter, carried)
        if made.goes_on:
            went_on = z3.substitute(made.goes_on.data.term, (trip, trip - 1))
            self.record.facts.append(z3.Implies(trip > 0, went_on))
        self._path, self._trips = outer

        def at_end(x: Value) -> Value:
            term, wraps = (z3.substitute(each, (trip, last)) for each in (x.data.term, x.data.wraps))
            return x._replace(data=Number(term, x.data.bits, wraps))

        return [at_end(x) for x in (carried if loop.bounds else made.results)]

    def _counted(self, loop: Loop, trip: Term) -> tuple[Value, Term]:
        """The counter of a `for` loop on this trip, and how many trips there are."""
        start, end, step = (bound.data.read() for bound in loop.bounds)
        self._hazard(loop.op, "bound", provided(self._path, any_of(start.wraps, end.wraps, step.wraps)))
        counter = Number(start.term + trip * step.term, start.bits)
        runs = z3.And(self._path, trip >= 0, counter.term < end.term, step.term > 0)
        self._hazard(loop.op, "counter", provided(runs, (counter + step).read().wraps))
        count = z3.If(start.term < end.term, (end.term - start.term - 1) / step.term + 1, 0)
        return Value(loop.bounds[0].type, counter), count

    def _carried(self, loop: Loop, counter: Value | None, number: int) -> list[Value]:
        """What an arbitrary trip starts with. A trial on unknown values finds those that grow by a constant."""
        trial = []
        for x in loop.initial:
            wraps = self._function("wrapped", z3.BoolSort(), *self._trips, *_indices(x.type.shape))
            trial.append(self._opaque(x.type, wraps)._replace(base=x.base))
        if not trial:
            return []
        record, accesses = self.record, self.accesses
        self.record = Record()
        made = loop.trip(counter, trial)
        ends = [_given(made.goes_on.data, x) for x in made.carried] if made.goes_on else made.carried
        self.record, self.accesses = record, accesses

        def varies(term: Term) -> bool:
            names = (each.decl().name().partition("!") for each in applications(term))
            return any(kind in ("trip", "unknown", "loaded", "wrapped") and int(n) >= number for kind, _, n in names)

        carried = []
        for initial, start, end in zip(loop.initial, trial, ends, strict=True):
            if initial.base and end.base and initial.base != end.base:
                raise Unmodelled(loop.op.line, "a pointer that moves to another buffer")
            added = z3.simplify(z3.substitute(end.data.wraps, (start.data.wraps, NEVER)))
            wraps = start.data.wraps if varies(added) else any_of(initial.data.wraps, added)
            data = replace(start.data, wraps=wraps)
            if start.type.kind != "float" and start.type.bits > 1:
                step = z3.simplify(end.data.term - start.data.term)
                if varies(step):  # It may have left its type by sums alone, which note no wrap.
                    data = start.data
                else:
                    data = replace(data, term=initial.data.term + self._trips[-1] * step)
            carried.append(start._replace(data=data))
        return carried
