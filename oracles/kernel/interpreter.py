"""What a launch does: which elements it reads, and what it leaves in the buffers that it writes."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .dtypes import holds_floats, numpy_dtype
from .language import (
    Assign,
    Assume,
    Barrier,
    Call,
    Expr,
    For,
    If,
    Kernel,
    Launch,
    Return,
    Statement,
    Store,
    While,
    Write,
)
from .library import LIBRARY
from .library.addresses import WINDOWS
from .memory import Access, Memory
from .operations import BINARY, UNARY, Array, Lanes, Undefined, defined, exactly

_MAX_TRIPS = 2000


@dataclass
class Effects:
    """`before` has every buffer, exactly as long as the launch needs. `after` has those that it writes."""

    before: dict[str, Array] = field(default_factory=dict)
    after: dict[str, Array] = field(default_factory=dict)
    undefined: dict[str, Array] = field(default_factory=dict)  # elements of `after` that may hold anything
    trips: int = 0  # of all loops in all programs
    boundaries: frozenset[str] = frozenset()  # those that it meets, of "empty-loop" and "negative-dividend"


class _Returned(Exception):
    pass


def _executed(kernel: Kernel, launch: Launch, log: list[Access] | None = None) -> "_State":
    arguments = list(zip(kernel.scalars, launch.arguments, strict=True))
    for scalar, value in arguments:
        if (scalar.known == "one" and value != 1) or (scalar.known == "multiple-of-16" and value % 16):
            raise Undefined("an argument is not as the compiler was told")
    state = _State(Memory(kernel.buffers, log), launch)
    with np.errstate(all="ignore"):
        for position in itertools.product(*map(range, launch.grid)):
            state.position = (*position, 0, 0)
            state.names = {scalar.name: (np.array(value, scalar.dtype), False) for scalar, value in arguments}
            state.call(kernel.body)
    return state


def accesses(kernel: Kernel, launch: Launch) -> list[Access]:
    """Each load and write, in order. Raises `Undefined`."""
    _executed(kernel, launch, log := list[Access]())
    return log


def run(kernel: Kernel, launch: Launch) -> Effects:
    """Raises `Undefined`."""
    state = _executed(kernel, launch)
    effects = Effects(trips=state.trips, boundaries=frozenset(state.boundaries))
    with np.errstate(all="ignore"):
        for name, before, after in state.memory.results():
            effects.before[name] = before
            if after:
                effects.after[name], effects.undefined[name] = after
    return effects


class _State:
    def __init__(self, memory: Memory, launch: Launch) -> None:
        self.memory = memory
        self.grid = (*launch.grid, 1, 1)
        self.trips = 0
        self.boundaries: set[str] = set()
        self.position: tuple[int, ...] = ()
        self.names: dict[str, Lanes] = {}

    def call(self, body: Sequence[Statement]) -> None:
        with contextlib.suppress(_Returned):
            self._execute(body)

    def _execute(self, body: Sequence[Statement]) -> None:
        for statement in body:
            match statement:
                case Assign(name, value):
                    self.names[name] = self._evaluate(value)
                case Write(name, offset, value, mask, atomic):
                    pointers = self._pointers(name, self._evaluate(offset))
                    self.memory.store(pointers, self._evaluate(value), mask and self._evaluate(mask), atomic)
                case Store():
                    self._store(statement)
                case Assume(condition):
                    if not self._scalar(condition):
                        raise Undefined("an assumption is false")
                case If(condition, then, otherwise):
                    self._execute(then if self._scalar(condition) else otherwise)
                case While(condition, inner):
                    while self._scalar(condition):
                        self._trip(inner)
                case For():
                    self._loop(statement)
                case Call(inner):
                    self.call(inner)
                case Return():
                    raise _Returned
                case Barrier():
                    pass

    def _scalar(self, expr: Expr) -> Array:
        return defined(self._evaluate(expr), "a condition or bound")

    def _trip(self, body: Sequence[Statement]) -> None:
        self.trips += 1
        if self.trips > _MAX_TRIPS:
            raise Undefined("too many trips")
        self._execute(body)

    def _loop(self, loop: For) -> None:
        start, stop, step = map(self._scalar, (loop.start, loop.stop, loop.step))
        if step <= 0 and loop.step.op != "const":
            raise Undefined("a step that is known only at run time is not positive")
        counters, limits = range(int(start), int(stop), int(step)), np.iinfo(start.dtype)
        if counters and not limits.min <= counters[-1] + int(step) <= limits.max:
            raise Undefined("a loop's counter overflows")
        if not counters:
            self.boundaries.add("empty-loop")
        for counter in counters:
            self.names[loop.name] = np.array(counter, start.dtype), False
            self._trip(loop.body)

    def _pointers(self, buffer: object, offset: Lanes) -> Lanes:
        return LIBRARY["offset"].meaning([(self.memory.start_of(str(buffer)), False), offset])

    def _window(self, place: Expr) -> tuple[Lanes, Lanes]:
        """Its pointers, and its mask."""
        pointers, inside, last = self._evaluate(place)[0]
        self.memory.declare(int(last.flat[0]), is_described=place.op != "block_window")
        return (pointers, False), (inside.astype(bool), False)

    def _store(self, store: Store) -> None:
        if store.place.op in WINDOWS:
            pointers, mask = self._window(store.place)
            corner = store.place.args[1:]
            if any((self._evaluate(each)[0] < 0).any() for each in corner):
                raise Undefined("the hardware refuses a store through a descriptor at a negative offset")
        else:
            pointers, mask = self._evaluate(store.place), store.mask and self._evaluate(store.mask)
        self.memory.store(pointers, self._evaluate(store.value), mask, store.atomic)

    def _read_window(self, place: Expr) -> Lanes:
        """Lanes outside the tensor are zero."""
        pointers, mask = self._window(place)
        values, unknown = self.memory.load(pointers, mask)
        return np.where(mask[0], values, np.zeros((), values.dtype)), unknown & mask[0]

    def _exchange(self, operation: str, pointers: Lanes, value: Lanes, last: Lanes | None = None) -> Lanes:
        mask = None if operation == "cas" else last
        old = self.memory.old_values(pointers, mask)
        if operation == "cas" and last:
            is_swapped = old[0] == value[0]
            value = np.where(is_swapped, last[0], old[0]), value[1] | last[1]
        self.memory.store(pointers, value, mask, None if operation in ("xchg", "cas") else operation)
        return old

    def _evaluate(self, expr: Expr) -> Lanes:
        if expr.op == "var":
            return self.names[str(expr.attrs[0])]
        if expr.op == "read" and expr.args[0].op in WINDOWS:
            value, undefined = self._read_window(expr.args[0])
        else:
            value, undefined = self._apply(expr.op, [self._evaluate(each) for each in expr.args], expr.attrs)
        return np.asarray(value), undefined if undefined is not False and np.any(undefined) else False

    def _apply(self, op: str, args: list[Lanes], attrs: tuple[Any, ...]) -> Lanes:
        if op in BINARY:
            (a, a_unknown), (b, b_unknown) = args
            if op in ("//", "%", "cdiv"):
                defined(args[1], "a divisor")
                defined((a, a_unknown is not False and a_unknown & (b == -1)), "a dividend of -1")
                if a.ndim and a.min() < 0:
                    self.boundaries.add("negative-dividend")
            value, unknown = BINARY[op][0](a, b)
            return value, unknown | a_unknown | b_unknown
        if op in UNARY:
            value, unknown = UNARY[op][0](args[0][0])
            return value, unknown | args[0][1]
        match op:
            case "const":
                value = np.full(attrs[2:], attrs[0], numpy_dtype(attrs[1]))
                return value, holds_floats(value.dtype) and exactly(np.array(attrs[0], np.float64), value.dtype)[1]
            case "arange":
                return np.arange(attrs[0], attrs[0] + attrs[1], dtype=np.int32), False
            case "program_id" | "num_programs":
                return np.array((self.position if op == "program_id" else self.grid)[attrs[0]], np.int32), False
            case "pointer":
                return self.memory.start_of(attrs[0]), False
            case "load":
                return self.memory.load(self._pointers(attrs[0], args[0]), *args[1:])
            case "read":
                return self.memory.load(*args)
            case "exchange":
                return self._exchange(attrs[0], *args)
            case "where":
                (chosen, unsure), (a, a_unknown), (b, b_unknown) = args
                return np.where(chosen, a, b), unsure | np.where(chosen, a_unknown, b_unknown)
            case "aligned" | "repeated":
                return _hinted(op, args[0], attrs[0])
            case _:
                return LIBRARY[op].meaning(args, *attrs)


def _hinted(hint: str, x: Lanes, length: int) -> Lanes:
    runs = defined(x, "a hinted value").reshape(-1, length)
    if hint == "aligned":
        holds = not (runs[:, 0] % length).any() and (runs == runs[:, :1] + np.arange(length)).all()
    else:
        holds = (runs == runs[:, :1]).all()
    if not holds:
        raise Undefined("a hint is false")
    return x
