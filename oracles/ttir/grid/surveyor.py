"""One batch of a survey. It computes only what steers and what may divide by zero, and writes nothing.

A value that it cannot know, such as what an atomic returns, is undefined. A branch on one takes both arms and a mask
made of one leaves every lane, so the accesses that are checked include all that can happen. An address made of one
cannot be checked, and is a gap.
"""

import functools
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import hints
from ..domain import Access, Breach, Value
from ..flow import Flow
from ..intervals import Array
from ..memory import address_of
from ..syntax import Op, Type, Unmodelled
from ..wraps import INT32_REACH
from .batch import OPERATION, Batch, Budget, Launch
from .costs import block_costs
from .footprints import Footprint, by_buffer
from .lanes import Flags, expanded_size, lifted
from .overlaps import bytes_by_owner, touching
from .records import MAX_RUNS, Records, Touch
from .reports import Behaviour, Suspicion
from .sums import Integers

_MAX_ELEMENTS = 1 << 21  # of one array
_CHUNK = 1 << 19  # elements of one array, after a batch has been cut up to fit
_WORTH_ISOLATING = 1 << 18
_MAY_WRAP = frozenset({"arith.addi", "arith.subi", "arith.muli", "arith.shli", "arith.trunci"})
_FOLLOWED = (Breach.CONDITION, Breach.MASK, Breach.ADDRESS)  # `branch`, `loop` and `access` see the same lanes.
_OPEN_CLAIMS = (Breach.OPEN_ASSERTION, Breach.OPEN_ASSUMPTION)
_THROUGH, _FULL, _PARTIAL, _EMPTY = range(4)  # a pass through a block, and what an access's mask leaves
_FEWEST = 4  # plus the number of lanes that it leaves
_WITHOUT_OTHER = 2  # the operands of such a load: its pointer and its mask


class Split(Exception):
    """The batch is cheaper in these parts, each of which starts again."""

    def __init__(self, parts: Sequence[Array]) -> None:
        super().__init__()
        self.parts = parts


@dataclass(frozen=True)
class Setting:
    """What all the batches of a survey share. `unwritten` and `unknown` have the edges of their spans."""

    flow: Flow
    writable: frozenset[str]
    unwritten: Mapping[str, Array]
    unknown: Mapping[str, Array]
    stale: frozenset[Op]  # loads that may read what the launch writes


@functools.lru_cache(maxsize=1 << 12)
def _weight(number: int, state: int) -> int:
    return random.Random(number << 32 | state).getrandbits(63) | 1


@functools.lru_cache(maxsize=32)
def _weights(count: int) -> Array:
    return np.random.default_rng(count).integers(1 << 62, size=count) * 2 + 1


class Surveyor(Batch):
    def __init__(self, launch: Launch, numbers: Array, budget: Budget, setting: Setting, records: Records) -> None:
        super().__init__(launch, numbers, budget)
        self._setting = setting
        self._records = records
        self._names = list(launch.buffers)
        self._sizes = [buffer.size for buffer in launch.buffers.values()]
        self._costs = block_costs(launch.module)
        self._blocks = {end: number for number, end in enumerate(self._costs)}
        self._suspects: dict[tuple[Suspicion, str], Array] = {}
        self._touches: list[Touch] = []
        self._runs = records.runs
        self._unknowns: dict[str, None] = {}  # why some values are not known
        self._hint_is_false: dict[tuple[Op, int], bool] = {}
        self._signatures = np.zeros(len(numbers), np.int64)  # a sum of one weight for each thing that a program does
        self._first_with: dict[int, int] = {}  # by weight, a place in the batch
        self._careful_work = np.zeros(len(numbers), np.int64)
        self._plain_work = 0
        self._writers = np.zeros(len(numbers), bool)

    def survey(self) -> None:
        """Suspects are recorded even if the batch does not get to its end."""
        records = self._records
        try:
            self.run(self._setting.flow)
        finally:
            for key, programs in self._suspects.items():
                records.suspects[key].append(self.numbers[programs])
        records.touches += self._touches
        records.runs = self._runs
        records.plain_work += self._plain_work
        for weight, place in self._first_with.items():
            records.novel.setdefault(weight, int(self._signatures[place]))
        signatures, firsts, counts = np.unique(self._signatures, return_index=True, return_counts=True)
        self.charge(OPERATION * len(signatures))
        for signature, first, count in zip(signatures.tolist(), firsts.tolist(), counts.tolist(), strict=True):
            program = self.launch.program(self.numbers[first])
            new = Behaviour(program, 0, int(self._careful_work[first]), bool(self._writers[first]))
            known = records.behaviours.get(signature, new)
            records.behaviours[signature] = known._replace(total=known.total + count)

    def _suspect(self, kind: Suspicion, op: Op, programs: Array | None) -> None:
        if programs is not None and (programs := self.by_program(programs)).any():
            self._suspects[kind, op.place] = self._suspects.get((kind, op.place), False) | programs

    def _gap(self, what: str, op: Op) -> None:
        cause = next(iter(self._unknowns), "an undefined value")
        self._records.gaps[f"{what} at {op.place}, which may depend on {cause}"] = None

    def _did(self, number: int, state: int, programs: Array) -> None:
        """`number` is that of a block that they have been through, or the line of an access."""
        weight = _weight(number, state)
        self._signatures += programs * weight
        if weight not in self._first_with and programs.any():
            self._first_with[weight] = int(programs.argmax())

    def spend(self, op: Op, lanes: int) -> None:
        super().spend(op, lanes)
        if (cost := self._costs.get(op)) and not self.is_combining:
            self.charge(3 * len(self.active))
            self._did(self._blocks[op], _THROUGH, self.active)
            self._careful_work += self.active * cost.careful
            self._plain_work += int(np.count_nonzero(self.active)) * cost.plain

    def afford(self, *shapes: tuple[int, ...]) -> None:
        size = expanded_size(shapes)
        if size > _MAX_ELEMENTS and len(self.numbers) > 1 and any(shape[0] > 1 for shape in shapes):
            raise Split(np.array_split(self.numbers, min(len(self.numbers), size // _CHUNK)))
        self.charge(size)

    def isolate(self, programs: Array, *shapes: tuple[int, ...]) -> None:
        is_minority = not self.is_combining and 2 * np.count_nonzero(programs) <= len(self.numbers)
        if is_minority and expanded_size(shapes) > _WORTH_ISOLATING:
            raise Split([self.numbers[programs], self.numbers[~programs]])

    def overflowed(self, programs: Array) -> None:
        """A wrapped address is checked like any other. It can fall short of its element only in a huge buffer."""
        if self.op.name in _MAY_WRAP and max(self._sizes, default=0) > INT32_REACH:
            self._suspect("wrap", self.op, programs)

    def computed(self, op: Op, operands: Sequence[Value], results: list[Value]) -> list[Value]:
        return [
            x._replace(undefined=None) if x.undefined is not None and x.undefined.is_always(False) else x
            for x in results
        ]

    def poison(self, op: Op, type_: Type) -> Value:
        """Its data is 1, which is harmless as a divisor or a step."""
        return self.constant(op, type_, [1])._replace(undefined=Flags.uniform(self, True, 1 + len(type_.shape)))

    def _unknown(self, type_: Type, cause: str) -> Value:
        self._unknowns[cause] = None
        return self.poison(self.op, type_)

    def without_meaning(self, refusal: Unmodelled, types: Sequence[Type]) -> list[Value]:
        return [self._unknown(each, f"{refusal.problem}, which is not modelled") for each in types]

    def require(self, op: Op, broken: Any, what: str, *, fatal: bool = True) -> None:
        if not isinstance(broken, Flags):  # of an argument
            broken = Flags.uniform(self, bool(broken), 1)
        if broken.is_always(False) or (self._unknowns and what in _FOLLOWED):
            return
        programs = broken.programs()
        if self._unknowns and what in _OPEN_CLAIMS:
            if programs.any():
                self._gap("what is claimed", op)
        else:
            self._suspect("undefined", op, programs)

    def hinted(self, op: Op, x: Value) -> None:
        """Programs whose lanes differ by a multiple of every claim keep the hint alike, so one stands for them all."""
        if not isinstance(x.data, Integers) or self.is_combining:
            return
        programs = self.active
        if x.undefined is not None and (open_ := x.undefined.programs()).any():
            programs = programs & ~open_
            self._gap("the hint", op)
        arrays = [term.wide for term in x.data.terms]
        modulus = math.lcm(*(claim for claim in op.attrs.get("tt.divisibility", ()) if 0 < claim < 1 << 62))
        rows = [each.reshape(len(each), -1) for each in arrays]
        self.charge(sum(2 * each.size for each in rows) + 20 * len(programs))
        keys = sum(row[:, 0] for row in rows) % min(modulus, 1 << 62) + np.zeros(len(programs), np.int64)
        for array, row in zip(arrays, rows, strict=True):
            keys += (row - row[:, :1]) @ _weights(row.shape[1]) * (hash(array.shape[1:]) | 1)
        places = np.flatnonzero(programs)
        distinct, firsts = np.unique(keys[places], return_index=True)
        for key, place in zip(distinct.tolist(), places[firsts].tolist(), strict=True):
            if (op, key) not in self._hint_is_false:
                self.charge(10 * (OPERATION + x.type.lanes))
                lanes = np.broadcast_to(sum(each[place % len(each)] for each in arrays), x.type.shape)
                self._hint_is_false[op, key] = any(hints.false_hints(op, x.type, lanes, lenient=True))
        false = [key for key in distinct.tolist() if self._hint_is_false[op, key]]
        if false:
            self._suspect("false-hint", op, programs & np.isin(keys, false))

    def access(self, access: Access) -> Value | None:
        op = access.op
        pointer = access.pointer
        type_ = pointer.type.pointee
        if self.is_combining:
            raise Unmodelled(op.line, "an access in a combining region")
        self.charge(10 * (OPERATION + len(self.active)))
        mask: Flags = access.mask.data if access.mask else Flags.uniform(self, True, pointer.data.ndim)
        if access.mask and access.mask.undefined is not None:
            mask |= access.mask.undefined
        lost = np.zeros_like(self.active) if pointer.undefined is None else (pointer.undefined & mask).programs()
        if lost.any():
            self._gap(f"the addresses of the {access.kind}", op)
            self._records.writes_anywhere |= access.kind != "load"

        whole = Footprint(pointer.data, mask, type_.bytes, self.active & ~lost)
        if access.mask:
            full = whole.full()
            self._did(op.line, _FULL, full)
            self._did(op.line, _PARTIAL, whole.programs & ~full)
            self._did(op.line, _EMPTY, self.active & ~whole.programs)
            if op.name == "tt.load" and len(op.operands) == _WITHOUT_OTHER:
                self._note_fewest_lanes(access, whole, whole.programs & ~full)
        if access.kind != "load":
            self._writers |= whole.programs
        self._suspect("misaligned", op, whole.misaligned())
        inside, strays = by_buffer(whole, self._sizes)
        self._suspect("out-of-bounds", op, strays)
        for number, footprint in inside:
            self._record(access, number, footprint)
            if access.kind != "store" and not (access.atomic and access.atomic.operation == "store"):
                unwritten = self._reading(self._setting.unwritten, number, footprint)
                self._suspect("unwritten", op, unwritten)
                if unwritten is not None and self._steers(op):
                    self._unknowns[f"the unwritten bytes that are read at {op.place}"] = None
                    lost = lost | unwritten
        if not self._steers(op):
            return None
        if access.atomic or op.attrs.get("isVolatile") or op in self._setting.stale:
            return self._unknown(type_, f"what the launch itself writes for {op.place} to read")
        return self._loaded(op, type_, inside, lost)

    def _note_fewest_lanes(self, access: Access, footprint: Footprint, partial: Array) -> None:
        """The programs with the most undefined lanes are the likeliest to let one reach a result."""
        if np.count_nonzero(partial) > 1:
            counts = footprint.lane_counts(access.pointer.type.lanes)
            fewest = int(counts[partial].min())
            if fewest < counts[partial].max():
                self._did(access.op.line, _FEWEST + fewest, partial & (counts == fewest))

    def _steers(self, op: Op) -> bool:
        return not self._setting.flow.live.isdisjoint(op.results)

    def _record(self, access: Access, number: int, footprint: Footprint) -> None:
        name = self._names[number]
        if access.kind == "load" and name not in self._setting.writable:
            return
        base = address_of(number)
        start, end = footprint.hull()
        runs = footprint.runs(base, MAX_RUNS - self._runs)
        if runs is not None:
            self._runs += len(runs.starts)
            if access.kind == "store" and not access.atomic:
                stored = footprint.size * footprint.lane_counts(access.pointer.type.lanes)
                self._suspect("clash", access.op, bytes_by_owner(runs, len(self.numbers)) < stored)
            runs = runs._replace(owners=self.numbers[runs.owners])
        is_atomic = access.atomic is not None or bool(access.op.attrs.get("isVolatile"))
        kind = ("atomic" if access.kind != "load" else "atomic load") if is_atomic else access.kind
        self._touches.append(Touch(access.op, kind, name, start - base, end - base, runs))

    def _reading(self, spans: Mapping[str, Array], number: int, footprint: Footprint) -> Array | None:
        """The programs that touch these spans, if any."""
        edges = spans.get(self._names[number])
        if edges is None:
            return None
        base = address_of(number)
        programs = footprint.programs & touching(edges, footprint.low - base, footprint.high - base)
        if not programs.any():
            return None
        runs = Footprint(footprint.pointer, footprint.mask, footprint.size, programs).runs(base, MAX_RUNS)
        if runs is not None:
            programs = np.zeros_like(programs)
            programs[runs.owners[touching(edges, runs.starts, runs.ends)]] = True
        return programs if programs.any() else None

    def _loaded(self, op: Op, type_: Type, inside: Sequence[tuple[int, Footprint]], lost: Array) -> Value:
        """A lane that is out of bounds reads anything: its program is a suspect already."""
        for number, footprint in inside:
            base = address_of(number)
            start, end = footprint.hull()
            self._records.steering.append(Touch(op, "load", self._names[number], start - base, end - base, None))
            if (unknown := self._reading(self._setting.unknown, number, footprint)) is not None:
                self._unknowns[f"the outputs of an earlier launch, which are not known and are read at {op.place}"] = (
                    None
                )
                lost = lost | unknown
        bits = self.gathered(
            type_, [(self.launch.buffers[self._names[number]], number, each) for number, each in inside]
        )
        return self.from_bits(type_, bits, Flags.of(self, lifted(lost, bits.ndim)) if lost.any() else None)
