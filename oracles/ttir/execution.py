"""Concrete runs: programs, their memory accesses and their control flow."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from . import hints, rules, writes
from .arrays import Arrays, from_bits, to_bits
from .domain import Access, Arm, Atomic, Breach, Combine, Domain, Loop, Undefined, Value, union
from .interpreter import Interpreter
from .intervals import Array
from .memory import UNDEFINED, Buffer, address_of, by_buffer
from .syntax import Function, Module, Op, Type, Unmodelled
from .trace import Event, Fault, Symptom, whereabouts
from .turns import Turns

MAX_WORK = 1_000_000
"""A unit of work is one operation, and as much again for each 2,048 lanes."""

_GLOBAL = rules.SPACES["global_read"] | rules.SPACES["global_write"]
_VOLATILE = Atomic("load", "relaxed", "sys")


class TooLong(Undefined):
    """More work than was allowed."""


class Pointer(NamedTuple):
    """An argument that points so many bytes into a buffer."""

    buffer: str
    offset: int = 0


@dataclass
class Run:
    buffers: list[Buffer]
    events: list[Event] = field(default_factory=list)
    faults: dict[str, Fault] = field(default_factory=dict)  # the first of each access, by its place
    doubts: list[str] = field(default_factory=list)  # what lets a compiler do otherwise, such as a false hint
    masked_off: dict[str, str] = field(default_factory=dict)  # the first lane that each access leaves out, by its place
    work: int = 0
    steered: bool = False  # Loaded values decided an address, a mask or a branch.
    waited: bool = False  # A program had to wait for a later one.
    false_assumption: str = ""  # the first of the doubts that is a failed assertion or assumption
    unmodelled: list[str] = field(default_factory=list)  # operations whose results were taken to be anything


def programs_of(grid: Sequence[int]) -> list[tuple[int, ...]]:
    """In launch order, with the first axis fastest."""
    return [each[::-1] for each in itertools.product(*map(range, (*grid, 1, 1)[2::-1]))]


def part_count(function: Function) -> int:
    """How many arguments it takes. A descriptor takes one for each of its parts."""
    return sum(len(parameter.type.parts) for parameter in function.parameters)


def argument_values(
    domain: Domain, function: Function, arguments: Sequence[Any], addresses: Mapping[str, int]
) -> list[Value]:
    """What a kernel is called with. `addresses` are those of the buffers, by name."""
    start = Op("tt.func", function.line)
    parts = []
    for parameter in function.parameters:
        type_ = parameter.type
        if type_.shape and not type_.descriptor:
            raise Unmodelled(function.line, "a tensor or a block pointer as a kernel's parameter")
        parts += [(part, 1 if type_.window else parameter.divisibility) for part in type_.parts]
    values = []
    for given, (type_, divisibility) in zip(arguments, parts, strict=True):
        number = addresses[given.buffer] + given.offset if isinstance(given, Pointer) else given
        if divisibility > 1 and type_.kind != "float":
            domain.require(start, number % divisibility, "an argument is not as hinted", fatal=False)
        values.append(domain.constant(start, type_, [number]))
    return values


def execute(
    module: Module,
    function: Function,
    grid: Sequence[int],
    arguments: Sequence[Any],
    buffers: Mapping[str, Array] | list[Buffer],
    *,
    programs: Sequence[tuple[int, ...]] | None = None,
    seed: int | None = None,
    strict: bool = False,
    max_work: int = MAX_WORK,
) -> Run:
    """Run these programs of a launch, or all. Raises `Undefined` and `Unmodelled`.

    An argument is a number or a `Pointer`. The arrays are not changed. With `strict`, overflow in index arithmetic is
    undefined. A lane that is out of bounds is noted as a fault and then left out.
    """
    run = Run(buffers if isinstance(buffers, list) else [Buffer(name, data) for name, data in buffers.items()])

    def domain(turns: Turns, position: tuple[int, ...]) -> Concrete:
        return Concrete(run, turns, position, (*grid, 1, 1)[:3], strict, max_work)

    run_programs(run, module, function, arguments, programs_of(grid) if programs is None else programs, domain, seed)
    return run


def run_programs(
    run: Run,
    module: Module,
    function: Function,
    arguments: Sequence[Any],
    programs: Sequence[tuple[int, ...]],
    domain_of: Callable[[Turns, tuple[int, ...]], Domain],
    seed: int | None = None,
) -> None:
    """`domain_of` makes each program's domain, which records in `run`. If this raises, `run` has what came before."""
    if len(arguments) != part_count(function):
        raise ValueError(f"@{function.name} takes {part_count(function)} arguments, not {len(arguments)}")
    addresses = {each.name: address_of(number) for number, each in enumerate(run.buffers)}

    def start_program(position: tuple[int, ...]) -> None:
        domain = domain_of(turns, position)
        with np.errstate(all="ignore"):
            Interpreter(module, domain).call(function, argument_values(domain, function, arguments, addresses))

    turns = Turns([functools.partial(start_program, each) for each in programs], seed)
    try:
        turns.run()
    except MemoryError:
        raise TooLong("the run needs too much memory") from None
    finally:
        run.waited = turns.waited


@functools.cache
def _all_lanes(count: int) -> Array:
    lanes = np.arange(count)
    lanes.flags.writeable = False
    return lanes


class Concrete(Arrays, Domain):
    """The domain of one program of a concrete run."""

    def __init__(
        self, run: Run, turns: Turns, position: tuple[int, ...], grid: Sequence[int], strict: bool, max_work: int
    ) -> None:
        self.strict = strict
        self._run = run
        self._turns = turns
        self._position = position
        self._grid = grid
        self._max_work = max_work
        self._trips: tuple[int, ...] = ()
        self._polls = 0
        self._writes = 0
        self._reductions = 0

    def spend(self, op: Op, lanes: int) -> None:
        self._run.work += 1 + (lanes >> 11)
        if self._run.work > self._max_work:
            raise TooLong("the run is too long")

    def position(self, axis: int, *, count: bool) -> Array:
        return np.array((self._grid if count else self._position)[axis], np.int32)

    def require(self, op: Op, broken: Any, what: str, *, fatal: bool = True) -> None:
        if np.any(broken):
            if fatal:
                raise Undefined(f"{what} at {op.place}")
            self.note(op, what)
            if op.name in ("llvm.intr.assume", "tt.assert") and not self._run.false_assumption:
                self._run.false_assumption = f"{what} at {op.place}"

    def note(self, op: Op, what: str) -> None:
        if (doubt := f"{what} at {op.place}") not in self._run.doubts:
            self._run.doubts.append(doubt)

    def unmodelled(self, op: Op, what: str) -> None:
        if (gap := f"{what} at {op.place}") not in self._run.unmodelled:
            self._run.unmodelled.append(gap)

    def hinted(self, op: Op, x: Value) -> None:
        if x.type.kind != "float" and not self._tile:
            for hint in hints.false_hints(op, x.type, x.data):
                self.require(op, hint.lanes, Breach.HINT, fatal=False)

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        if op.name != "tt.dot":
            self._reductions += 1
        return super().collective(op, operands, types, combine)

    def fence(self, op: Op, block_path: tuple[int, ...], spaces: int) -> None:
        if spaces & _GLOBAL and not self._tile:
            self._run.events.append(Event("fence", self._position, op.place, trips=self._trips))

    def branch(self, op: Op, condition: Value, then: Arm, otherwise: Arm) -> list[Value]:
        if self._tile:
            return [self.select(op, condition, a, b) for a, b in zip(then(), otherwise(), strict=True)]
        self._run.steered |= bool(condition.deps | condition.mixed)
        return then() if condition.data else otherwise()

    def loop(self, loop: Loop) -> list[Value]:
        if self._tile:
            raise Unmodelled(loop.op.line, "a loop in a combining region")
        outer = self._trips
        carried = loop.initial
        self._run.steered |= any(each.deps | each.mixed for each in loop.bounds)
        counters = range(*(int(each.data) for each in loop.bounds)) if loop.bounds else itertools.count()
        for number, counter in enumerate(counters):
            self._trips = (*outer, number)
            polls_before = self._polls
            writes_before = self._writes
            trip = loop.trip(self.constant(loop.op, loop.bounds[0].type, [counter]) if loop.bounds else None, carried)
            if trip.goes_on and not trip.goes_on.data:
                carried = list(trip.results)
                break
            if trip.goes_on and writes_before == self._writes:
                stuck = all(np.array_equal(a.data, b.data) for a, b in zip(carried, trip.carried, strict=True))
                if stuck or polls_before != self._polls:
                    self._turns.wait(stuck=stuck)
            carried = trip.carried
        self._trips = outer
        return carried

    def access(self, access: Access) -> Value | None:
        op = access.op
        if self._tile:
            raise Unmodelled(op.line, "an access in a combining region")
        self._turns.step()
        type_ = access.pointer.type.pointee
        self.spend(op, 4 * type_.lanes)
        mask = access.mask
        self._run.steered |= any(each.deps | each.mixed for each in (access.pointer, mask) if each)
        unsure = np.ravel(mask.undefined) if mask and mask.undefined is not None and np.any(mask.undefined) else None
        active = self._active_lanes(access, unsure)
        operands = [to_bits(op, x).reshape(2, -1) for x in (access.value, access.compare) if x]
        if operands and unsure is not None:
            operands[0] = np.where(unsure, UNDEFINED, operands[0])
        addresses = np.ravel(access.pointer.data)
        if len(active) < type_.lanes:
            addresses = addresses.take(active)
        found = np.empty((2, type_.lanes), f"i{type_.bytes}")
        found[:] = UNDEFINED
        for buffer, chosen, offsets in by_buffer(self._run.buffers, addresses):
            if buffer is None:
                raise Undefined(f"an address is near no buffer at {op.place}")
            event = self._event(access, buffer, offsets, active[chosen])
            self.require(op, np.bitwise_or.reduce(offsets) % event.size, "an address is misaligned")
            inside = buffer.holds(offsets, event.size)
            if not inside.all():
                self.require(op, unsure is not None, Breach.MASK)
                self._out_of_bounds(event, buffer, int(inside.argmin()))
                event = replace(event, offsets=offsets[inside], lanes=event.lanes[inside])
            lanes = slice(None) if len(event.lanes) == type_.lanes else event.lanes
            if event.kind != "store":
                self._before_read(op, event, buffer)
                found[:, lanes] = buffer.read(event.offsets, event.size)
            if operands:
                event = self._write(access, event, buffer, [each[:, lanes] for each in operands], found)
            self._run.events.append(event)
        if access.atomic or op.attrs.get("isVolatile") is True:
            self._polls += 1
        return None if access.kind == "store" else from_bits(op, type_, found.reshape(2, *type_.shape))

    def _before_read(self, op: Op, event: Event, buffer: Buffer) -> None:
        """For a subclass that follows what is read."""

    def _active_lanes(self, access: Access, unsure: Array | None) -> Array:
        mask = access.mask
        if mask is None or np.all(mask.data):
            return _all_lanes(access.pointer.type.lanes)
        flags = np.ravel(mask.data) if unsure is None else np.ravel(mask.data) | unsure
        place = access.op.place
        if place not in self._run.masked_off and not flags.all():
            lane = whereabouts(self._position, self._trips, mask.type.shape, flags.argmin())
            self._run.masked_off[place] = f"the {access.kind} at {place}, {lane}, is masked off"
        return np.flatnonzero(flags)

    def _event(self, access: Access, buffer: Buffer, offsets: Array, lanes: Array) -> Event:
        op = access.op
        type_ = access.pointer.type.pointee
        return Event(
            kind=access.kind,
            program=self._position,
            place=op.place,
            buffer=buffer.name,
            size=type_.bytes,
            offsets=offsets,
            lanes=lanes,
            shape=type_.shape,
            element=type_.element,
            atomic=_VOLATILE if op.attrs.get("isVolatile") is True else access.atomic,
            trips=self._trips,
            number=access.number,
            deps=access.deps,
            mixed=union(x.mixed for x in (access.pointer, access.mask, access.value, access.compare) if x),
            line=op.source_line,
            reductions=self._reductions,
        )

    def _fault(self, kind: Symptom, event: Event, description: str) -> None:
        self._run.faults.setdefault(event.place, Fault(kind, event.place, description, (self._position,), event.line))

    def _out_of_bounds(self, event: Event, buffer: Buffer, index: int) -> None:
        extent = f"{buffer.name} has {buffer.size // event.size} elements"
        self._fault("out-of-bounds", event, f"{event.witness(index)}, touches {event.cell(index)}, and {extent}")

    def _write(self, access: Access, event: Event, buffer: Buffer, given: list[Array], found: Array) -> Event:
        """The event, with the lanes that change memory. What an atomic returns goes into `found`."""
        cells, places = buffer.cells(event.offsets, event.size)
        buffer.marks(event.size)[places] = -1
        if access.atomic:
            operation = access.atomic.operation
            old, changed = writes.update(access.op, operation, event.element, cells, places, given, self.spend)
            found[:, event.lanes] = old
        else:
            changed, clash = writes.store(cells, places, given[0])
            if clash is not None:
                both = f"{event.witness(clash)}, and another of its lanes"
                self._fault("race", event, f"{both} write different values to {event.cell(clash)}")
        if changed.any():
            self._writes += 1
            self._turns.progress()
        return replace(event, changed=changed)
