"""A trial: a concrete run of one program, on buffers that have no end, for comparing a function with its rewrite."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import formats
from .domain import Access, Breach, Combine, Loop, Trip, Undefined, Value
from .execution import Concrete, Run, TooLong
from .formats import Array
from .interpreter import Interpreter
from .lanes import from_bits, moved, undefined_lanes
from .memory import Buffer, Endless, address_of
from .parameters import Part, hint_on, parts_of
from .syntax import Module, Op, Type
from .turns import Turns

WORK = 6000  # as `execution` counts it
_LARGEST_FLOAT = 64
_FLOAT_STEP = 0.25


class Fill(NamedTuple):
    """Pseudo-random numbers from `low` to `high`. An integer wraps to its type; a float is a multiple of a quarter,
    and no larger than 64.
    """

    low: int
    high: int
    seed: int = 0

    def __str__(self) -> str:
        if self.low == self.high:
            return f"memory full of {self.low}"
        return f"memory random from {self.low} to {self.high} (seed {self.seed})"


@dataclass(frozen=True)
class Inputs:
    """One program's. A buffer holds small positive numbers, unless there is a `fill` or `memory` gives the bits.

    A tensor parameter is the start of the buffer of its name. A tensor of pointers points to consecutive elements.
    """

    arguments: Mapping[str, int | float]  # the parameters that are single numbers
    program: tuple[int, ...] = (0, 0, 0)
    grid: tuple[int, ...] = (1, 1, 1)
    memory: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # by parameter and byte offset
    fill: tuple[int, int, int] | None = None  # a `Fill`
    skews: Mapping[str, int] = field(default_factory=dict)  # how many bytes into its buffer a parameter points

    def __str__(self) -> str:
        parts = [f"{name} = {value}" for name, value in self.arguments.items()]
        parts += [f"{name} pointing {skew} bytes into its buffer" for name, skew in self.skews.items()]
        for name, contents in self.memory.items():
            parts += [f"{name} + {offset} bytes holds {bits}" for offset, bits in contents.items()]
        if self.fill:
            parts.append(str(Fill(*self.fill)))
        if self.grid != (1, 1, 1):
            parts.append(f"program {list(self.program)} of {list(self.grid)}")
        return ", ".join(parts)


@dataclass
class Trial(Run):
    returned: list[Value] = field(default_factory=list)
    prints: list[tuple[Op, list[Value]]] = field(default_factory=list)
    failed: Op | None = None  # the assertion that ended it
    undefined: str | None = None  # why it ended with no meaning
    choice: str | None = None  # the first place where a compiler may choose another result
    poison_divisor: Op | None = None  # the first division by poison
    inexact: bool = False  # Some lane counts as undefined only because our floats and atomics leave it open.
    most_trips: int = 0  # of any loop


def _scrambled(numbers: Array) -> Array:
    """SplitMix64."""
    x = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


class _Filled(Endless):
    def __init__(self, name: str, element: Type, given: Mapping[int, int], salt: int, fill: Fill) -> None:
        self._type = element
        self._fill = fill
        self._key = _scrambled(np.array([fill.seed << 16 | salt])).view(np.int64)
        super().__init__(name, element, given, salt)

    def fresh(self, indices: Array) -> Array:
        low, high, _ = self._fill
        noise = _scrambled(indices ^ self._key)
        if self._type.kind == "float":
            low, high = np.clip(np.array([low, high], float), -_LARGEST_FLOAT, _LARGEST_FLOAT)
            values = low + _FLOAT_STEP * (noise % np.uint64((high - low) / _FLOAT_STEP + 1))
            element = self._type.element
            return formats.encode(formats.rounded(values, formats.FORMATS[element]), element)
        values = (noise % np.uint64(high - low + 1)).view(np.int64) + low
        return (values & 1 if self._type.bits == 1 else values).astype(f"i{self._type.bytes}")


def _unknown_lanes(x: Value) -> Array:
    lanes = undefined_lanes(x)
    return np.asarray(False if lanes is None else lanes)


class _AssertionFails(Exception):
    pass


class _Alone(Turns):
    def wait(self, *, stuck: bool) -> None:
        if stuck:
            raise Undefined("the program waits for another")


class _Trying(Concrete):
    """Whatever is undefined ends the run, also where hardware would go on."""

    def __init__(self, trial: Trial, inputs: Inputs, strict: bool, work: int, deadline: float) -> None:
        super().__init__(trial, _Alone([], None), inputs.program, inputs.grid, strict, work)
        self._trial = trial
        self._deadline = deadline

    def spend(self, op: Op, lanes: int) -> None:
        super().spend(op, lanes)
        if time.monotonic() > self._deadline:
            raise TooLong("the time has run out")

    def require(self, op: Op, broken: Any, what: str, *, fatal: bool = True) -> None:
        if np.any(broken):
            raise Undefined(f"{what} at {op.place}")

    def note(self, op: Op, what: str) -> None:
        if op.name != "tt.ptr_to_int":  # Here the addresses are among the inputs.
            self._trial.choice = self._trial.choice or f"{what} at {op.place}"

    def reordered(self, op: Op, x: Value) -> Value:
        """Backwards, which shows if anything relies on the order."""
        self.note(op, "the compiler may reorder these lanes")
        return moved(x, np.flip)

    def asserted(self, op: Op, condition: Value) -> None:
        self.require(op, _unknown_lanes(condition), Breach.OPEN_ASSERTION)
        if not np.all(condition.data):
            self._trial.failed = op
            raise _AssertionFails

    def divided_by_poison(self, op: Op, lanes: Any) -> None:
        if np.any(lanes):
            self._trial.poison_divisor = self._trial.poison_divisor or op

    def printed(self, op: Op, operands: list[Value]) -> None:
        self._trial.prints.append((op, operands))

    def floating(self, op: Op, name: str, operands: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        results = super().floating(op, name, operands, types)
        for result in results:
            if (opened := _unknown_lanes(result)).any():
                for operand in operands:
                    opened = opened & ~_unknown_lanes(operand)
                self._trial.inexact |= bool(opened.any())
        return results

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        results = super().collective(op, operands, types, combine)
        if any(_unknown_lanes(each).any() for each in results):
            self._trial.inexact |= not any(_unknown_lanes(each).any() for each in operands)
        return results

    def access(self, access: Access) -> Value | None:
        found = super().access(access)
        if found and (opened := _unknown_lanes(found)).any():
            self._trial.inexact |= bool(np.any(opened & access.mask.data if access.mask else opened))
        return found

    def loop(self, loop: Loop) -> list[Value]:
        trips = 0

        def counted(counter: Value | None, carried: list[Value]) -> Trip:
            nonlocal trips
            trip = loop.trip(counter, carried)
            if trip.goes_on is None or trip.goes_on.data:
                trips += 1
                self._trial.most_trips = max(self._trial.most_trips, trips)
            return trip

        return super().loop(loop._replace(trip=counted))


def _buffer(part: Part, inputs: Inputs, salt: int) -> Buffer:
    element = Type(part.type.element)
    if element.kind == "pointer":
        element = element.pointee
    given = inputs.memory.get(part.name, {})
    if inputs.fill:
        return _Filled(part.name, element, given, salt, Fill(*inputs.fill))
    return Endless(part.name, element, given, salt)


def _argument(domain: _Trying, op: Op, part: Part, inputs: Inputs, buffers: list[Buffer], salt: int) -> Value:
    """It adds a pointer's buffer to `buffers`."""
    type_ = part.type
    if type_.kind == "pointer":
        start = address_of(len(buffers)) + inputs.skews.get(part.name, 0)
        buffers.append(_buffer(part, inputs, salt))
        return Value(type_, (start + np.arange(type_.lanes) * type_.pointee.bytes).reshape(type_.shape))
    if type_.shape:
        ends = _buffer(part, inputs, salt).read(np.arange(type_.lanes) * type_.bytes, type_.bytes)
        return from_bits(op, type_, ends.reshape(2, *type_.shape))
    return domain.constant(op, type_, [inputs.arguments[part.name]])


def run_on(
    module: Module,
    name: str | None,
    inputs: Inputs,
    names: Sequence[str] = (),
    *,
    strict: bool,
    work: int = WORK,
    deadline: float = math.inf,
) -> Trial:
    """`names` take the place of the function's own. Raises `TooLong` and `Unmodelled`."""
    function = module.kernel(name)
    trial = Trial([])
    domain = _Trying(trial, inputs, strict, work, deadline)
    arguments = []
    try:
        with np.errstate(all="ignore"):
            for salt, part in enumerate(parts_of(function, names)):
                start = hint_on(function, part)
                arguments.append(_argument(domain, start, part, inputs, trial.buffers, salt))
                domain.hinted(start, arguments[-1])
            trial.returned = Interpreter(module, domain).call(function, arguments)
    except MemoryError:
        raise TooLong("the run needs too much memory") from None
    except TooLong:
        raise
    except Undefined as reason:
        trial.undefined = str(reason)
    except _AssertionFails:
        pass
    return trial
