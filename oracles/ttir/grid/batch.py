"""Many programs in step. Where they disagree about a branch or a trip, those that do not take it sit it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..domain import Arm, Combine, Loop, Trip, Value
from ..execution import argument_values
from ..flow import Flow
from ..interpreter import Interpreter
from ..intervals import Array
from ..memory import address_of, is_blank
from ..syntax import Function, Module, Op, Type, Unmodelled
from .footprints import Footprint
from .lanes import Flags, expanded_size, lifted
from .reports import Program
from .sums import Integers
from .tiles import Tiles

OPERATION = 6000
"""What an operation costs whatever its size. A unit of work is one element of one array, or about a nanosecond."""


class Spent(Exception):
    """More work than was allowed."""


@dataclass
class Budget:
    left: int

    def charge(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise Spent


@dataclass(frozen=True)
class Launch:
    """`arguments` has a number or a `Pointer` for each part of each parameter. `buffers` are arrays of bytes."""

    module: Module
    function: Function
    grid: tuple[int, ...]  # with three axes
    arguments: Sequence[Any]
    buffers: Mapping[str, Array]

    @property
    def size(self) -> int:
        return self.grid[0] * self.grid[1] * self.grid[2]

    def position(self, number: Any) -> tuple[Any, Any, Any]:
        """Programs are numbered in launch order, with the first axis fastest."""
        rest, x = divmod(number, self.grid[0])
        z, y = divmod(rest, self.grid[1])
        return x, y, z

    def program(self, number: Any) -> Program:
        return self.position(int(number))


class Batch(Tiles):
    """The programs with these `numbers`. A subclass gives memory its meaning."""

    def __init__(self, launch: Launch, numbers: Array, budget: Budget) -> None:
        super().__init__()
        self.launch = launch
        self.numbers = numbers
        self.budget = budget
        self.active = np.ones(len(numbers), bool)
        self.op = Op("tt.func", launch.function.line)  # that is running
        self._combining: tuple[int, Array] | None = None  # how many programs have given lanes, and the active ones

    def run(self, flow: Flow) -> None:
        launch = self.launch
        addresses = {name: address_of(number) for number, name in enumerate(launch.buffers)}
        with np.errstate(all="ignore"):
            values = argument_values(self, launch.function, launch.arguments, addresses)
            Interpreter(launch.module, self, flow).call(launch.function, values)

    def spend(self, op: Op, lanes: int) -> None:
        self.op = op
        self.budget.charge(OPERATION)

    def charge(self, work: int) -> None:
        self.budget.charge(work)

    def afford(self, *shapes: tuple[int, ...]) -> None:
        self.budget.charge(expanded_size(shapes))

    def position(self, axis: int, *, count: bool) -> Integers:
        extent = self.launch.grid[axis]
        if count or extent == 1:
            return Integers.of(self, np.array([extent if count else 0]).astype(np.int32))
        return Integers.of(self, self.launch.position(self.numbers)[axis].astype(np.int32))

    def note(self, op: Op, what: str) -> None:
        """Any of the compiler's choices will do."""

    def fence(self, op: Op, block_path: tuple[int, ...], spaces: int) -> None:
        """All the lanes of a program are in step."""

    def combined(self, combine: Combine, left: list[Value], right: list[Value], programs: int) -> list[Value]:
        if self._combining:
            raise Unmodelled(self.op.line, "a reduction or a scan inside another")
        outer = self.active
        self._combining = (programs, outer)
        self.active = np.ones(1, bool)
        results = combine(left, right)
        self._combining = None
        self.active = outer
        return results

    @property
    def is_combining(self) -> bool:
        return self._combining is not None

    def by_program(self, flags: Array) -> Array:
        """For each program of the batch, whether it is active and has a flag. In a combining region, it has many."""
        if self._combining is None:
            return flags & self.active
        programs, active = self._combining
        return active & (flags.reshape(programs, -1).any(1) if len(flags) > 1 else flags)

    def cells(self, memory: Array, type_: Type) -> Array:
        """A buffer's bytes as integers of the type's size."""
        return memory[: memory.size - memory.size % type_.bytes].view(f"i{type_.bytes}")

    def gathered(self, type_: Type, sources: Sequence[tuple[Array, int, Footprint]]) -> Array:
        """The bits that a load finds. Each source is a buffer's bytes, its number, and the lanes that are inside it."""
        bits = np.zeros((1,) * (1 + len(type_.shape)), f"i{type_.bytes}")
        for memory, number, footprint in sources:
            if is_blank(memory):
                continue
            elements = footprint.elements(address_of(number))
            self.budget.charge(3 * elements.size)
            found = self.cells(memory, type_).take(elements, mode="clip")
            bits = found if len(sources) == 1 else np.where(footprint.lanes().dense(), found, bits)
        return bits

    def _with_only(self, programs: Array, run: Callable[[], Any]) -> Any:
        outer = self.active
        self.active = programs
        result = run()
        self.active = outer
        return result

    def _merged(self, op: Op, programs: Array, a: Sequence[Value], b: Sequence[Value]) -> list[Value]:
        """`a` for these programs, and `b` for the others."""
        merged = []
        for first, second in zip(a, b, strict=True):
            chooser = Value(first.type.of("i1"), Flags(self, [lifted(programs, 1 + len(first.type.shape))]))
            merged.append(self.select(op, chooser, first, second))
        return merged

    def branch(self, op: Op, condition: Value, then: Arm, otherwise: Arm) -> list[Value]:
        """A program whose condition is undefined takes both arms."""
        holds = condition.data.dense()
        either_way = np.zeros(1, bool) if condition.undefined is None else condition.undefined.programs()
        first = self.active & (holds | either_way)
        second = self.active & (~holds | either_way)
        if not second.any():
            return then()
        if not first.any():
            return otherwise()
        a = self._with_only(first, then)
        b = self._with_only(second, otherwise)
        merged = self._merged(op, first, a, b)
        if not either_way.any():
            return merged
        return [
            x if one.data is other.data and one.undefined is other.undefined else self._blurred(x, either_way)
            for x, one, other in zip(merged, a, b, strict=True)
        ]

    def _blurred(self, x: Value, programs: Array) -> Value:
        """Undefined in these programs."""
        flags = Flags.of(self, lifted(programs, 1 + len(x.type.shape)))
        return x._replace(undefined=flags if x.undefined is None else x.undefined | flags)

    def loop(self, loop: Loop) -> list[Value]:
        outer = self.active
        results = self._counted(loop) if loop.bounds else self._conditional(loop)
        self.active = outer
        return results

    def _counted(self, loop: Loop) -> list[Value]:
        outer = self.active
        type_ = loop.bounds[0].type
        start, end, step = (each.data.exact() for each in loop.bounds)
        endless = np.zeros(1, bool)
        for bound in loop.bounds:
            if bound.undefined is not None:
                endless = endless | bound.undefined.programs()
        distance = (end - start).view(np.uint64)
        trips = np.where((start < end) & (step > 0), (distance - 1) // step.view(np.uint64) + 1, 0)
        trips = np.where(outer & ~endless, trips, 0)
        shared = int(trips.min(where=outer, initial=trips.max()))  # Every active program makes so many.
        carried = loop.initial
        for number in range(int(trips.max())):
            self.active = outer if number < shared else trips > number
            counter = self.value(type_, (start + number * step).astype(f"i{type_.bytes}"))
            after = loop.trip(counter, carried).carried
            carried = after if number < shared else self._merged(loop.op, self.active, after, carried)
        if endless.any():
            self._any_trip(loop, endless, self._blurred(loop.bounds[0], endless), carried)
            carried = [self._blurred(each, endless) for each in carried]
        return carried

    def _any_trip(self, loop: Loop, programs: Array, counter: Value | None, carried: list[Value]) -> Trip:
        """One trip on undefined values stands for all those of a loop whose length is not known."""
        self.active = programs
        return loop.trip(counter, [self._blurred(each, programs) for each in carried])

    def _conditional(self, loop: Loop) -> list[Value]:
        carried = loop.initial
        results = None
        while True:
            trip = loop.trip(None, carried)
            assert trip.goes_on is not None
            entered = self.active
            going = entered & trip.goes_on.data.dense()
            passed = list(trip.results)
            if trip.goes_on.undefined is not None and (endless := trip.goes_on.undefined.programs()).any():
                self._any_trip(loop, endless, None, trip.carried)
                passed = [self._blurred(each, endless) for each in passed]
                going = going & ~endless
            results = passed if results is None else self._merged(loop.op, entered, passed, results)
            if not going.any():
                return results
            self.active = going
            self.going_round(loop.op)
            carried = trip.carried

    def going_round(self, op: Op) -> None:
        """The active programs start another trip of an `scf.while`."""
