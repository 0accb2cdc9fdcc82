"""A plain execution of a whole grid, for its outputs. It finds no faults, and is never an oracle."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import integers, spans
from ..arrays import BITS
from ..domain import Access, Atomic, Value
from ..flow import flow_of
from ..intervals import Array
from ..memory import address_of
from ..syntax import Op, Type, Unmodelled, Unreadable, walk
from ..writes import _INTEGER_ATOMICS
from . import floats
from .batch import OPERATION, Batch, Budget, Launch, Spent
from .footprints import Footprint, by_buffer
from .lanes import Flags
from .reports import Outputs, Survey
from .tiles import as_bits

PLAIN_WORK = 10_000_000_000
_BATCH_LANES = 1 << 18  # so that a batch's tiles stay in the cache
_PAGE = 1 << 16
_MAX_COPIED = 1 << 30  # bytes
_PATIENCE = 2  # trips of a loop that only polls, with nothing written in between
_TOO_MUCH = "computing them takes too much work"


class _Waiting(Exception):
    """Some programs of a batch spin, perhaps for others that sit the loop out."""


class _Copy:
    """A buffer that may be written. Its pages are copied when they are first touched."""

    def __init__(self, original: Array) -> None:
        self.original = original
        self.bytes = np.zeros(original.size, np.uint8)
        self.present = np.zeros(-(-original.size // _PAGE), bool)

    def fetch(self, starts: Array, ends: Array) -> int:
        """Returns how many bytes had to be copied."""
        first = int(starts.min()) // _PAGE
        count = (int(ends.max()) - 1) // _PAGE + 1 - first
        present = self.present[first : first + count]
        if present.all():
            return 0
        opened = np.bincount(starts // _PAGE - first, minlength=count + 1)
        closed = np.bincount((ends - 1) // _PAGE + 1 - first, minlength=count + 1)
        missing = (np.cumsum(opened - closed)[:count] > 0) & ~present
        if (np.count_nonzero(self.present) + np.count_nonzero(missing)) * _PAGE > _MAX_COPIED:
            raise Spent
        for start, end in spans.where(missing, first):
            self.bytes[start * _PAGE : end * _PAGE] = self.original[start * _PAGE : end * _PAGE]
        present |= missing
        return int(np.count_nonzero(missing)) * _PAGE


class _Executor(Batch):
    def __init__(
        self, launch: Launch, numbers: Array, budget: Budget, copies: dict[int, _Copy], undoable: bool
    ) -> None:
        super().__init__(launch, numbers, budget)
        self._copies = copies
        self._buffers = list(launch.buffers.values())
        self._sizes = [buffer.size for buffer in self._buffers]
        self._undo: list[tuple[Array, Array, Array]] | None = [] if undoable else None
        self._polled = False  # since the last trip of an `scf.while` began
        self._changed = False
        self._idle_trips = 0

    def undo(self) -> None:
        for cells, places, old in reversed(self._undo or []):
            cells[places] = old

    def isolate(self, programs: Array, *shapes: tuple[int, ...]) -> None:
        """A batch that has written cannot start again in parts."""

    def overflowed(self, programs: Array) -> None:
        """It wraps, as on a GPU."""

    def hinted(self, op: Op, x: Value) -> None:
        """No hint is relied on."""

    def require(self, op: Op, broken: Any, what: str, *, fatal: bool = True) -> None:
        """What is undefined has some value, and the run goes on with that."""

    def poison(self, op: Op, type_: Type) -> Value:
        return self.constant(op, type_, [0])

    def computed(self, op: Op, operands: Sequence[Value], results: list[Value]) -> list[Value]:
        return [x if x.undefined is None else x._replace(undefined=None) for x in results]

    def without_meaning(self, refusal: Unmodelled, types: Sequence[Type]) -> list[Value]:
        raise refusal

    def going_round(self, op: Op) -> None:
        self._idle_trips = self._idle_trips + 1 if self._polled and not self._changed else 0
        self._polled = self._changed = False
        if self._idle_trips > _PATIENCE:
            raise _Waiting

    def _memory(self, number: int, footprint: Footprint) -> Array:
        if number not in self._copies:
            return self._buffers[number]
        base = address_of(number)
        copy = self._copies[number]
        programs = footprint.programs
        self.charge(copy.fetch(footprint.low[programs] - base, footprint.high[programs] - base))
        return copy.bytes

    def access(self, access: Access) -> Value | None:
        """A lane that is out of bounds writes nothing, and reads anything."""
        pointer = access.pointer
        type_ = pointer.type.pointee
        if self.is_combining:
            raise Unmodelled(access.op.line, "an access in a combining region")
        self.charge(10 * OPERATION)
        self._polled |= access.atomic is not None or bool(access.op.attrs.get("isVolatile"))
        mask = access.mask.data if access.mask else Flags.uniform(self, True, pointer.data.ndim)
        inside, _ = by_buffer(Footprint(pointer.data, mask, type_.bytes, self.active), self._sizes)
        sources = [(self._memory(number, footprint), number, footprint) for number, footprint in inside]
        if access.value is None:
            return self.from_bits(type_, self.gathered(type_, sources))

        shape = (len(self.active), *type_.shape)
        self.afford((4, *shape))
        operands = [np.broadcast_to(as_bits(each), shape) for each in (access.value, access.compare) if each]
        found = np.zeros(shape, operands[0].dtype) if access.atomic else None
        for memory, number, footprint in sources:
            if number not in self._copies:
                raise Unmodelled(access.op.line, "a write through a pointer that has left its buffer")
            lanes = footprint.lanes()
            chosen = ... if lanes.is_always(True) else np.broadcast_to(lanes.dense(), shape)
            places = np.broadcast_to(footprint.elements(address_of(number)), shape)[chosen]
            cells = self.cells(memory, type_)
            if self._undo is not None:
                self._undo.append((cells, places, cells[places]))
            if found is None or access.atomic is None:
                cells[places] = operands[0][chosen]
                self._changed = True
            else:
                given = [each[chosen].ravel() for each in operands]
                found[chosen] = self._atomic(access.atomic, type_, cells, places.ravel(), given).reshape(places.shape)
        return None if found is None else self.from_bits(type_, found)

    def _atomic(self, atomic: Atomic, type_: Type, cells: Array, places: Array, given: Sequence[Array]) -> Array:
        """What each lane finds. Lanes that meet at one element go in launch order."""
        self.charge(50 * len(places))
        found = np.empty(len(places), cells.dtype)
        for lanes in _rounds(places):
            self.charge(OPERATION)
            old = cells[places[lanes]]
            new = _updated(atomic.operation, type_, old, *(each[lanes] for each in given))
            cells[places[lanes]] = new
            found[lanes] = old
            self._changed |= bool((new != old).any())
        return found


def _rounds(places: Array) -> Iterator[Array]:
    """The first lane at each place, then the second, and so on."""
    order = np.argsort(places, kind="stable")
    firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
    ends = np.append(firsts[1:], len(places))
    while len(firsts):
        yield order[firsts]
        more = firsts + 1 < ends
        firsts = firsts[more] + 1
        ends = ends[more]


def _updated(operation: str, type_: Type, old: Array, value: Array, expected: Array | None = None) -> Array:
    if operation in ("exch", "store"):
        return value
    if operation == "cas":
        return np.where(old == expected, value, old)
    if operation == "fadd":
        total = floats.decoded(old, type_.element) + floats.decoded(value, type_.element)
        return floats.encoded(floats.rounded(total, type_.element), type_.element)
    return integers.BINARY[_INTEGER_ATOMICS[operation]].value(BITS, old, value)


def _execute(launch: Launch, copies: dict[int, _Copy], max_work: int) -> None:
    """A batch in which some programs wait is undone, and run again as two."""
    module = launch.module
    flow = flow_of(module)
    ops = [op for function in module.reached(launch.function.name) for op in walk(list(function.blocks.values()))]
    may_wait = any(op.name in ("scf.while", "tt.atomic_poll") or op.jumps for op in ops)
    lanes = max((module.types[each].lanes for op in ops for each in op.results if each in flow.live), default=1)
    size = max(1, _BATCH_LANES // lanes)
    budget = Budget(max_work)
    done = 0
    while done < launch.size:
        numbers = np.arange(done, min(launch.size, done + size))
        executor = _Executor(launch, numbers, budget, copies, may_wait)
        try:
            executor.run(flow)
        except _Waiting:
            if len(numbers) == 1:
                raise
            executor.undo()
            size = len(numbers) // 2
            continue
        done += len(numbers)
        expected = (max_work - budget.left) * launch.size // done
        if 2 * expected > 3 * max_work and 16 * budget.left < 15 * max_work:
            raise Spent


def compute(launch: Launch, survey: Survey, *, max_work: int = PLAIN_WORK) -> Outputs:
    """Run every program, from the memory that the launch starts with. No buffer is changed."""
    if survey.plain_work > max_work or launch.size > max_work:
        return Outputs(survey.written, declined=_TOO_MUCH)
    names = list(launch.buffers)
    copies = {names.index(name): _Copy(launch.buffers[name]) for name in survey.written}
    try:
        _execute(launch, copies, max_work)
    except (Spent, MemoryError):
        return Outputs(survey.written, declined=_TOO_MUCH)
    except _Waiting:
        return Outputs(survey.written, declined="its programs wait for later ones")
    except Unreadable as refusal:
        return Outputs(survey.written, declined=str(refusal))
    changes = [
        (names[number], start * _PAGE, copy.bytes[start * _PAGE : end * _PAGE])
        for number, copy in copies.items()
        for start, end in spans.where(copy.present)
    ]
    return Outputs(survey.written, changes)
