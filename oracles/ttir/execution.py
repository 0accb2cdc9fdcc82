"""Concrete runs: programs, their memory accesses and their control flow."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from . import integers, intervals, rules
from .arrays import BITS, Arrays, format_of, from_bits, to_bits
from .domain import Access, Arm, Atomic, Domain, Loop, Undefined, Value, union
from .interpreter import Interpreter
from .intervals import Array
from .memory import Buffer, address_of, by_buffer
from .syntax import Function, Module, Op, Type, Unmodelled
from .trace import Event, Fault
from .turns import Turns

MAX_WORK = 1_000_000
"""A unit of work is one operation, and as much again for each 2,048 lanes."""

_INTEGER_ATOMICS = {"and": "andi", "or": "ori", "xor": "xori", "add": "addi"}
_INTEGER_ATOMICS |= {"max": "maxsi", "min": "minsi", "umax": "maxui", "umin": "minui"}
_GLOBAL = rules.SPACES["global_read"] | rules.SPACES["global_write"]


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


def programs_of(grid: Sequence[int]) -> list[tuple[int, ...]]:
    """In launch order, with the first axis fastest."""
    return [each[::-1] for each in itertools.product(*map(range, (*grid, 1, 1)[2::-1]))]


def argument_values(
    domain: Domain, function: Function, arguments: Sequence[Any], addresses: Mapping[str, int]
) -> list[Value]:
    """What a kernel is called with. `addresses` are those of the buffers, by name."""
    start = Op("tt.func", function.line)
    values = []
    for given, parameter in zip(arguments, function.parameters, strict=True):
        type_ = parameter.type
        if type_.window or type_.shape:
            raise Unmodelled(function.line, "a tensor or a descriptor as a kernel's parameter")
        number = addresses[given.buffer] + given.offset if isinstance(given, Pointer) else given
        if type_.kind != "float":
            domain.require(start, number % parameter.divisibility, "an argument is not as hinted", fatal=False)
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
    if len(arguments) != len(function.parameters):
        raise ValueError(f"@{function.name} takes {len(function.parameters)} arguments, not {len(arguments)}")
    run = Run(buffers if isinstance(buffers, list) else [Buffer(name, data) for name, data in buffers.items()])
    addresses = {each.name: address_of(number) for number, each in enumerate(run.buffers)}

    def start_program(position: tuple[int, ...]) -> None:
        domain = Concrete(run, turns, position, (*grid, 1, 1)[:3], strict, max_work)
        with np.errstate(all="ignore"):
            Interpreter(module, domain).call(function, argument_values(domain, function, arguments, addresses))

    chosen = programs_of(grid) if programs is None else programs
    turns = Turns([functools.partial(start_program, each) for each in chosen], seed)
    try:
        turns.run()
    except MemoryError:
        raise TooLong("the run needs too much memory") from None
    run.waited = turns.waited
    return run


class Concrete(Arrays, Domain):
    """The domain of one program of a concrete run."""

    def __init__(
        self, run: Run, turns: Turns, position: tuple[int, ...], grid: Sequence[int], strict: bool, max_work: int
    ) -> None:
        self._run, self._turns, self._position, self._grid, self._max_work = run, turns, position, grid, max_work
        self.strict, self._trips, self._polls, self._writes = strict, tuple[int, ...](), 0, 0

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

    def hinted(self, op: Op, x: Value) -> None:
        """Divisibility is claimed for the first of each run of consecutive values."""
        if x.type.kind == "float" or self._tile:
            return
        unit, data = x.type.pointee.bytes if x.type.kind == "pointer" else 1, np.atleast_1d(x.data).astype(np.int64)
        for axis, length in enumerate(data.shape):
            rows = np.moveaxis(data, axis, -1)
            steps, places = np.diff(rows), np.arange(1, length)
            for name, claims in op.attrs.items():
                claim = claims[axis] if isinstance(claims, tuple) and axis < len(claims) else None
                if type(claim) is not int or not 0 < claim < 1 << 62:
                    continue
                if name == "tt.divisibility":
                    broken = np.any(rows[..., 0] % claim) or np.any((rows[..., 1:] % claim != 0) & (steps != unit))
                else:
                    broken = (steps != {"tt.contiguity": unit, "tt.constancy": 0}.get(name, steps)) & (
                        places % claim != 0
                    )
                self.require(op, broken, "a hint is false", fatal=False)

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
        outer, carried = self._trips, loop.initial
        self._run.steered |= any(each.deps | each.mixed for each in loop.bounds)
        counters = range(*(int(each.data) for each in loop.bounds)) if loop.bounds else itertools.count()
        for number, counter in enumerate(counters):
            self._trips, before = (*outer, number), (self._polls, self._writes)
            trip = loop.trip(self.constant(loop.op, loop.bounds[0].type, [counter]) if loop.bounds else None, carried)
            if trip.goes_on and not trip.goes_on.data:
                carried = list(trip.results)
                break
            if trip.goes_on and before[1] == self._writes:
                stuck = all(np.array_equal(a.data, b.data) for a, b in zip(carried, trip.carried, strict=True))
                if stuck or before[0] != self._polls:
                    self._turns.wait(stuck=stuck)
            carried = trip.carried
        self._trips = outer
        return carried

    def access(self, access: Access) -> Value | None:
        op, pointer, mask, run = access.op, access.pointer, access.mask, self._run
        if self._tile:
            raise Unmodelled(op.line, "an access in a combining region")
        self._turns.step()
        type_, size = pointer.type.pointee, pointer.type.pointee.bytes
        self.spend(op, 4 * type_.lanes)
        run.steered |= any(each.deps | each.mixed for each in (pointer, mask) if each)
        open_ = np.ravel(mask.undefined) if mask and np.any(mask.undefined) else None
        active = (
            np.flatnonzero(mask.data if open_ is None else np.ravel(mask.data) | open_)
            if mask
            else np.arange(type_.lanes)
        )
        if mask and len(active) < type_.lanes and op.place not in run.masked_off:
            off = Event(access.kind, self._position, op.place, lanes=np.flatnonzero(~mask.data), shape=type_.shape)
            run.masked_off[op.place] = f"{replace(off, trips=self._trips).witness(0)}, is masked off"
        atomic = Atomic("load", "relaxed", "sys") if op.attrs.get("isVolatile") is True else access.atomic
        self._polls += atomic is not None
        operands = [to_bits(op, x).reshape(2, -1) for x in (access.value, access.compare) if x]
        if open_ is not None:
            operands[0] = np.where(open_, np.array([[-1], [0]], operands[0].dtype), operands[0])
        found = np.zeros((2, type_.lanes), f"i{size}")
        found[0] = -1
        mixed = union(x.mixed for x in (pointer, mask, access.value, access.compare) if x)

        def stray() -> Exception:
            return Undefined(f"an address is near no buffer at {op.place}")

        for buffer, chosen, offsets in by_buffer(run.buffers, np.ravel(pointer.data)[active], stray):
            lanes = active[chosen]
            event = Event(access.kind, self._position, op.place, buffer.name, size, offsets, lanes, shape=type_.shape)
            event = replace(
                event,
                element=type_.element,
                atomic=atomic,
                trips=self._trips,
                number=access.number,
                deps=access.deps,
                mixed=mixed,
                line=op.source_line,
            )
            self.require(op, offsets % size, "an address is misaligned")
            if not (inside := buffer.holds(offsets, size)).all():
                self.require(op, open_ is not None, "a mask is undefined")
                first, length = inside.argmin(), buffer.size // size
                text = f"{event.witness(first)}, touches {event.cell(first)}, and {buffer.name} has {length} elements"
                run.faults.setdefault(op.place, Fault("out-of-bounds", op.place, text, (self._position,), event.line))
                event = replace(event, offsets=offsets[inside], lanes=(lanes := lanes[inside]))
            if not operands:
                found[:, lanes] = buffer.read(event.offsets, size)
            else:
                cells, places = buffer.cells(event.offsets, size)
                buffer.marks(size)[places] = -1
                given = [each[:, lanes] for each in operands]
                if access.atomic:
                    found[:, lanes], changed = self._atomic(op, access.atomic, type_, cells, places, given)
                else:
                    changed = self._store(event, cells, places, given[0])
                event = replace(event, changed=changed)
                if changed.any():
                    self._writes += 1
                    self._turns.progress()
            run.events.append(event)
        return None if access.kind == "store" else from_bits(op, type_, found.reshape(2, *type_.shape))

    def _store(self, event: Event, cells: Array, places: Array, new: Array) -> Array:
        changed = (cells[:, places] != new).any(0)
        cells[:, places] = new
        if (lost := (cells[:, places] != new).any(0)).any():
            # Lanes that disagree about one element: only certain values that differ are called a race.
            if (certain := lost & (new[0] == new[1]) & (cells[0, places] == cells[1, places])).any():
                first = certain.argmax()
                text = f"{event.witness(first)}, and another of its lanes write different values to {event.cell(first)}"
                self._run.faults.setdefault(
                    event.place, Fault("race", event.place, text, (self._position,), event.line)
                )
            cells[:, places[lost]] = [[-1], [0]]
        return changed

    def _atomic(
        self, op: Op, atomic: Atomic, type_: Type, cells: Array, places: Array, given: list[Array]
    ) -> tuple[Array, Array]:
        """What each lane finds, and whether it changes it. Lanes that meet at one element go in an unknown order."""
        _, group, counts = np.unique(places, return_inverse=True, return_counts=True)
        old, waiting, crowded = cells[:, places], np.arange(len(places)), counts[group] > 1
        while len(waiting):
            self.spend(op, len(waiting))
            now = waiting[np.unique(places[waiting], return_index=True)[1]]
            flat = Type(type_.element, (len(now),))
            present, new = cells[:, places[now]], given[0][:, now]
            a, b = from_bits(op, flat, present), from_bits(op, flat, new)
            if atomic.operation == "fadd":
                total = intervals.add(tuple(a.data), tuple(b.data), format_of(op, flat), int(counts.max()))
                new = to_bits(op, Value(flat, np.array(total)))
            elif atomic.operation == "cas":
                expected = given[1][:, now]
                unsure = (present[0] != present[1]) | (expected[0] != expected[1])
                new = np.where(unsure, [[-1], [0]], np.where(present[0] == expected[0], new, present))
            elif atomic.operation != "exch":
                unsure = (present[0] != present[1]) | (new[0] != new[1])
                result = integers.BINARY[_INTEGER_ATOMICS[atomic.operation]].value(BITS, present[0], new[0])
                new = np.where(unsure, [[-1], [0]], result)
            cells[:, places[now]] = new
            waiting = np.setdiff1d(waiting, now, assume_unique=True)
        if atomic.operation in ("cas", "exch"):
            cells[:, places[crowded]] = [[-1], [0]]
        changed = (cells[:, places] != old).any(0)
        old[:, crowded] = [[-1], [0]]
        return old, changed
