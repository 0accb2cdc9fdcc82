"""What a launch does: which elements it reads, and what it leaves in the buffers that it writes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .language import Assign, Assume, Buffer, Expr, For, If, Kernel, Launch, Statement, While, Write
from .operations import BINARY, UNARY, Array, Lanes, Undefined, cast, exactly, summed

_MAX_OFFSET = 1 << 18
_MAX_TRIPS = 2000
_ATOMICS = {"max": np.maximum, "min": np.minimum, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}

Access = tuple[str, Array, Array]  # the buffer, each lane's offset, and which lanes are active


@dataclass
class Effects:
    """`before` has every buffer, exactly as long as the launch needs. `after` has those that it writes."""

    before: dict[str, Array] = field(default_factory=dict)
    after: dict[str, Array] = field(default_factory=dict)
    undefined: dict[str, Array] = field(default_factory=dict)  # elements of `after` that may hold anything
    trips: int = 0  # of all loops in all programs


def _executed(kernel: Kernel, launch: Launch, log: list[Access] | None = None) -> "_State":
    for scalar, value in zip(kernel.scalars, launch.arguments, strict=True):
        if (scalar.known == "one" and value != 1) or (scalar.known == "multiple-of-16" and value % 16):
            raise Undefined("an argument is not as the compiler was told")
    state = _State(kernel, launch, log)
    with np.errstate(all="ignore"):
        for position in itertools.product(*map(range, launch.grid)):
            state.position = (*position, 0)
            state.names = {
                s.name: (np.array(v, s.dtype), False) for s, v in zip(kernel.scalars, launch.arguments, strict=True)
            }
            state.execute(kernel.body)
    return state


def accesses(kernel: Kernel, launch: Launch) -> list[Access]:
    """Each load and write, in order. Raises `Undefined`."""
    _executed(kernel, launch, log := list[Access]())
    return log


def run(kernel: Kernel, launch: Launch) -> Effects:
    """Raises `Undefined`."""
    state = _executed(kernel, launch)
    with np.errstate(all="ignore"):
        effects = Effects(trips=state.trips)
        for buffer in kernel.buffers:
            effects.before[buffer.name] = initial = buffer.at(np.arange(state.lengths[buffer.name]))
            if buffer.name in state.writes:
                atomic, parts = state.writes[buffer.name]
                result = _written(initial, atomic, *map(np.concatenate, zip(*parts, strict=True)))
                effects.after[buffer.name], effects.undefined[buffer.name] = result
    return effects


def _written(initial: Array, atomic: str | None, offsets: Array, values: Array, unknown: Array) -> Lanes:
    result, undefined = initial.copy(), np.zeros(len(initial), bool)
    if atomic == "add":

        def added(start: Array, amounts: Array) -> Array:
            np.add.at(total := start.copy(), offsets, amounts)
            return total

        result, inexact = summed(added, initial.dtype, initial, values)
        undefined |= inexact
    elif atomic:
        _ATOMICS[atomic].at(result, offsets, values)
    else:
        result[offsets] = values
        unknown = unknown | (result[offsets] != values)  # Lanes that disagree about one element race for it.
    undefined[offsets[unknown]] = True
    return result, undefined


def _full(lanes: Lanes) -> Array:
    return np.broadcast_to(lanes[1], lanes[0].shape)


def _defined(lanes: Lanes, what: str) -> Array:
    if lanes[1] is not False and np.any(lanes[1]):
        raise Undefined(f"{what} is undefined")
    return lanes[0]


class _State:
    def __init__(self, kernel: Kernel, launch: Launch, log: list[Access] | None) -> None:
        self.log = log
        self.buffers = {each.name: each for each in kernel.buffers}
        self.grid, self.trips = (*launch.grid, 1), 0
        self.position: tuple[int, ...] = ()
        self.names: dict[str, Lanes] = {}
        self.lengths = dict.fromkeys(self.buffers, 0)
        self.writes: dict[str, tuple[str | None, list[tuple[Array, Array, Array]]]] = {}

    def execute(self, body: Sequence[Statement]) -> None:
        for statement in body:
            match statement:
                case Assign(name, value):
                    self.names[name] = self.evaluate(value)
                case Write(name, offset, value, mask, atomic):
                    offsets, active = self._access(name, self.evaluate(offset), mask and self.evaluate(mask))
                    part = (np.broadcast_to(each, offsets.shape)[active] for each in (offsets, *self.evaluate(value)))
                    self.writes.setdefault(name, (atomic, []))[1].append(tuple(part))  # pyright: ignore[reportArgumentType]
                case Assume(condition):
                    if not self._scalar(condition):
                        raise Undefined("an assumption is false")
                case If(condition, then, otherwise):
                    self.execute(then if self._scalar(condition) else otherwise)
                case While(condition, inner):
                    while self._scalar(condition):
                        self._trip(inner)
                case For():
                    self._loop(statement)

    def _scalar(self, expr: Expr) -> Array:
        return _defined(self.evaluate(expr), "a condition or bound")

    def _trip(self, body: Sequence[Statement]) -> None:
        self.trips += 1
        if self.trips > _MAX_TRIPS:
            raise Undefined("too many trips")
        self.execute(body)

    def _loop(self, loop: For) -> None:
        start, stop, step = map(self._scalar, (loop.start, loop.stop, loop.step))
        if step <= 0 and loop.step.op != "const":
            raise Undefined("a step that is known only at run time is not positive")
        counters, limits = range(int(start), int(stop), int(step)), np.iinfo(start.dtype)
        if counters and not limits.min <= counters[-1] + int(step) <= limits.max:
            raise Undefined("a loop's counter overflows")
        for counter in counters:
            self.names[loop.name] = np.array(counter, start.dtype), False
            self._trip(loop.body)

    def _access(self, name: str, offset: Lanes, mask: Lanes | None) -> tuple[Array, Array]:
        offsets = offset[0].astype(np.int64)
        active = np.broadcast_to(True if mask is None else _defined(mask, "a mask"), offsets.shape)
        touched = _defined((offsets[active], offset[1] is not False and _full(offset)[active]), "an address")
        if touched.size:
            if touched.min() < 0 or touched.max() >= _MAX_OFFSET:
                raise Undefined("an offset is negative or very large")
            self.lengths[name] = max(self.lengths[name], int(touched.max()) + 1)
        if self.log is not None:
            self.log.append((name, offsets, active))
        return offsets, active

    def _load(self, buffer: Buffer, offset: Lanes, mask: Lanes | None = None, other: Lanes | None = None) -> Lanes:
        offsets, active = self._access(buffer.name, offset, mask)
        values = buffer.at(offsets)
        unknown = exactly(values.astype(np.float64), values.dtype)[1] if values.dtype.kind == "f" else False
        if mask is None:
            return values, unknown
        filler, unfilled = other or (values, True)
        return np.where(active, values, filler), np.where(active, unknown, unfilled)

    def evaluate(self, expr: Expr) -> Lanes:
        if expr.op == "var":
            return self.names[str(expr.attrs[0])]
        value, undefined = self._apply(expr.op, [self.evaluate(each) for each in expr.args], expr.attrs)
        return np.asarray(value), undefined if undefined is not False and np.any(undefined) else False

    def _apply(self, op: str, args: list[Lanes], attrs: tuple[Any, ...]) -> Lanes:
        if op in BINARY:
            (a, a_unknown), (b, b_unknown) = args
            if op in ("//", "%", "cdiv"):
                _defined(args[1], "a divisor")
                _defined((a, a_unknown is not False and a_unknown & (b == -1)), "a dividend of -1")
            value, unknown = BINARY[op][0](a, b)
            return value, unknown | a_unknown | b_unknown
        match op:
            case "const":
                return np.full(attrs[2:], attrs[0], attrs[1]), False
            case "arange":
                return np.arange(attrs[0], attrs[0] + attrs[1], dtype=np.int32), False
            case "program_id" | "num_programs":
                return np.array((self.position if op == "program_id" else self.grid)[attrs[0]], np.int32), False
            case "load":
                return self._load(self.buffers[attrs[0]], *args)
            case "where":
                (chosen, unsure), (a, a_unknown), (b, b_unknown) = args
                return np.where(chosen, a, b), unsure | np.where(chosen, a_unknown, b_unknown)
            case "dot":
                dtype = np.dtype(np.int32 if args[0][0].dtype.kind == "i" else np.float32)
                value, unknown = summed(np.matmul, dtype, args[0][0], args[1][0])
                # Tensor cores read only the bits of a float32 that a float16 has.
                a, b = (_full(each) | (dtype.kind == "f" and cast(each[0], np.dtype(np.float16))[1]) for each in args)
                return value, unknown | a.any(1, keepdims=True) | b.any(0)
        x, x_unknown = args[0]
        if op in UNARY or op == "cast":
            value, unknown = UNARY[op][0](x) if op in UNARY else cast(x, np.dtype(attrs[0]))
            return value, unknown | x_unknown
        if op == "aligned":
            runs = _defined(args[0], "a hinted value").reshape(-1, attrs[0])
            if (runs[:, 0] % attrs[0]).any() or (runs != runs[:, :1] + np.arange(attrs[0])).any():
                raise Undefined("a hint is false")
            return x, False
        return _across_lanes(op, x, _full(args[0]), attrs)


def _across_lanes(op: str, x: Array, unknown: Array, attrs: tuple[Any, ...]) -> Lanes:
    moves = {
        "expand": lambda each: np.expand_dims(each, attrs[0]),
        "trans": np.transpose,
        "broadcast": lambda each: np.broadcast_to(each, attrs),
        "reshape": lambda each: each.reshape(attrs),
    }
    if op in moves:
        return moves[op](x), moves[op](unknown)
    axis = attrs[0]
    if op == "cumsum":

        def scan(each: Array) -> Array:
            return np.flip(np.flip(each, axis).cumsum(axis), axis) if attrs[1] else each.cumsum(axis)

        value, inexact = summed(scan, x.dtype, x)
        return value, inexact | (scan(unknown) > 0)
    if op == "sum":
        value, inexact = summed(lambda each: each.sum(axis), x.dtype, x)
        return value, inexact | unknown.any(axis)
    value = np.bitwise_xor.reduce(x, axis) if op == "xor_sum" else getattr(x, op)(axis)
    return value.astype(np.int32) if op.startswith("arg") else value, unknown.any(axis)
