"""A concrete run that also looks for the kernel's own faults, and for where undefined values come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import front_end, hints, spans
from .arrays import to_bits
from .domain import Access, Breach, Combine, Undefined, Value
from .execution import MAX_WORK, Concrete, Run, programs_of, run_programs
from .flow import flow_of
from .intervals import Array
from .memory import UNDEFINED, Buffer, by_buffer
from .spans import Span
from .syntax import Module, Op, Type, Unreadable
from .trace import Event, Fault, Rule, Symptom, whereabouts
from .turns import Turns
from .wraps import INT32_REACH, Wraps

Program = tuple[int, ...]

_DIVISIONS = {f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")}


@dataclass(frozen=True)
class Launch:
    module: Module
    grid: Sequence[int]
    arguments: Sequence[Any]
    buffers: Mapping[str, Array]
    programs: Sequence[Program] | None = None  # those to run, if not all
    unwritten: Mapping[str, Sequence[Span]] = field(default_factory=dict)  # Nothing has initialised these bytes.
    unknown: Mapping[str, Sequence[Span]] = field(default_factory=dict)  # On a GPU, these may hold something else.
    tf32_sums: bool = False  # The compiler may have made a TF32 dot of a sum of products.
    max_work: int = MAX_WORK
    is_cuda: bool = True  # whether the limits of CUDA's grids hold

    @property
    def chosen(self) -> Sequence[Program]:
        return programs_of(self.grid) if self.programs is None else self.programs


class Source(NamedTuple):
    """An operation that gives undefined lanes. A call of Triton's library, such as `tl.cdiv`, counts as one."""

    rule: Rule
    op: Op


class Filling(NamedTuple):
    """A value for undefined lanes, which is one that a GPU may leave there."""

    integer: int
    real: float

    def of(self, type_: Type) -> int | float:
        if type_.kind == "float":
            return self.real
        largest = (1 << max(type_.bits - 1, 1)) - 1
        return max(-largest, min(self.integer, largest))


ZERO = Filling(0, 0.0)


@dataclass
class Watched(Run):
    sources: dict[Source, str] = field(default_factory=dict)  # each with its first undefined lane, for people
    latent: dict[str, Fault] = field(default_factory=dict)  # hints that may be false only on lanes that are discarded
    open_writers: dict[str, Program] = field(default_factory=dict)  # by place, the first to write an undefined value
    read_unknown: bool = False
    stopped: Undefined | Unreadable | None = None  # why it did not end
    stopped_in: Program | None = None


def watch(launch: Launch, fillings: Mapping[Source, Filling] | None = None, *, distrust: bool = False) -> Watched:
    """Run a launch as far as it has a meaning.

    With `fillings`, each source gives its filling, or else zero, in the place of undefined lanes. With `distrust`, the
    unknown bytes are undefined.
    """
    run = Watched([Buffer(name, data) for name, data in launch.buffers.items()])
    unwritten = {name: spans.edges_of(each) for name, each in launch.unwritten.items() if len(each)}
    unknown = {name: spans.edges_of(each) for name, each in launch.unknown.items() if len(each)}
    terms = _Terms(launch, unwritten, unknown, fillings, distrust)

    def domain(turns: Turns, position: Program) -> _Watcher:
        run.stopped_in = position
        return _Watcher(run, turns, position, terms)

    try:
        run_programs(run, launch.module, launch.module.kernel(), launch.arguments, launch.chosen, domain)
    except (Undefined, Unreadable) as reason:
        run.stopped = reason
    else:
        run.stopped_in = None
    return run


class _Terms(NamedTuple):
    """What all the programs of a run share."""

    launch: Launch
    unwritten: Mapping[str, Array]
    unknown: Mapping[str, Array]
    fillings: Mapping[Source, Filling] | None
    distrust: bool


class _Watcher(Concrete):
    _run: Watched

    def __init__(self, run: Watched, turns: Turns, position: Program, terms: _Terms) -> None:
        launch = terms.launch
        super().__init__(run, turns, position, (*launch.grid, 1, 1)[:3], strict=False, max_work=launch.max_work)
        self.tf32_sums = launch.tf32_sums
        self._shared = terms
        self._indices = flow_of(launch.module).indices
        self._wraps = Wraps() if any(buffer.size > INT32_REACH for buffer in run.buffers) else None
        self._last_in_source: Op | None = None

    def spend(self, op: Op, lanes: int) -> None:
        if op.source:
            self._last_in_source = op
        super().spend(op, lanes)

    def _site(self, op: Op) -> Op:
        """The operation that is running, or the kernel's call that led to it if it is in Triton's library."""
        return op if op.source else self._last_in_source or op

    def _where(self, flags: Any) -> str:
        """The first of these lanes, for people."""
        return whereabouts(self._position, self._trips, np.shape(flags), np.argmax(flags))

    def _own_fault(self, rule: Rule, kind: Symptom, op: Op, description: str) -> Fault:
        return Fault(kind, op.place, description, (self._position,), op.source_line, rule)

    def _report(self, fault: Fault) -> None:
        self._run.faults.setdefault(f"{fault.rule} {fault.place}", fault)

    def require(self, op: Op, broken: Any, what: str, *, fatal: bool = True) -> None:
        super().require(op, broken, what, fatal=fatal)
        site = self._site(op)
        if what is Breach.ASSUMPTION and np.any(broken) and not self._tile:
            description = f"the tl.assume at {site.place} is false in {self._where(broken)}"
            self._report(self._own_fault(Rule.ASSUMPTION, "wrong-result", site, description))
        elif what is Breach.ASSERTION and np.any(broken) and not self._tile:
            message = op.attrs.get("message", "")
            description = f"the assertion {message!r} at {site.place} fails in {self._where(broken)}"
            self._report(self._own_fault(Rule.ASSERTION, "crash", site, description))
            raise Undefined(description)  # A GPU stops here too, so what would follow is no fault.

    def hinted(self, op: Op, x: Value) -> None:
        """Kernels often clamp the tail of a tile, hint the whole, and discard the tail. The first lane is no tail."""
        super().hinted(op, x)
        if x.type.kind == "float" or self._tile or np.any(x.undefined):
            return
        for hint in hints.false_hints(op, x.type, x.data, lenient=True):
            where = self._where(hint.lanes.reshape(x.type.shape))
            description = f"tl.{hints.SPELLINGS[hint.name]}(..., {hint.claim}) of the value from {op.place}"
            description += f" is false in {where}"
            if x.type.kind == "integer":
                description += f", where the value is {np.ravel(x.data)[hint.lanes.argmax()]}"
            fault = self._own_fault(Rule.HINT, "wrong-result", op, description)
            if hint.lanes.flat[0]:
                self._report(fault)
            else:
                self._run.latent.setdefault(op.place, fault)

    def collective(self, op: Op, operands: list[Value], types: Sequence[Type], combine: Combine) -> list[Value]:
        site = self._site(op)
        if not self._tile and front_end.loses_count(self._shared.launch.module, site, op, operands[0]):
            description = f"in the front end's TTIR, the sum of flags at {site.place} has one bit, so that 1 + 1 is 0"
            self._report(self._own_fault(Rule.ONE_BIT_SUM, "wrong-result", site, description))
        return super().collective(op, operands, types, combine)

    def _filling(self, source: Source, type_: Type) -> Value | None:
        fillings = self._shared.fillings
        return None if fillings is None else self.constant(source.op, type_, [fillings.get(source, ZERO).of(type_)])

    def masked_off(self, access: Access, type_: Type) -> Value:
        source = Source(Rule.MASKED_OFF, access.op)
        if source not in self._run.sources and access.mask and not np.all(access.mask.data):
            lane = f"the {access.kind} at {access.op.place}, {self._where(~access.mask.data)}"
            self._run.sources[source] = f"{lane}, is masked off and has no `other`"
        return self._filling(source, type_) or super().masked_off(access, type_)

    def computed(self, op: Op, operands: Sequence[Value], results: list[Value]) -> list[Value]:
        if self._tile or len(results) != 1:
            return results
        if self._wraps and op.results[0] in self._indices:
            self._wraps.follow(op, operands, results[0])
        if op.name in _DIVISIONS and results[0].undefined is not None:
            return [self._divided(op, operands[1], results[0])]
        return results

    def _divided(self, op: Op, divisor: Value, result: Value) -> Value:
        by_zero = np.asarray(divisor.data == 0)
        if divisor.undefined is not None:
            by_zero = by_zero & ~divisor.undefined
        if not by_zero.any():
            return result
        source = Source(Rule.DIVISION, self._site(op))
        if source not in self._run.sources:
            self._run.sources[source] = f"the division at {source.op.place}, {self._where(by_zero)}, is by zero"
        filling = self._filling(source, result.type)
        if filling is None:
            return result
        filled = self.select(op, Value(result.type.of("i1"), by_zero), filling, result)
        return filled._replace(deps=result.deps, mixed=result.mixed)

    def _as_at_first(self, edges: Array | None, event: Event, buffer: Buffer) -> Array | None:
        """Which of the event's lanes are in these spans, at elements that this launch has not written; if any is."""
        if edges is None or not (lanes := spans.contain(edges, event.offsets)).any():
            return None
        _, places = buffer.cells(event.offsets[lanes], event.size)
        lanes[lanes] = buffer.marks(event.size)[places] == 0
        return lanes if lanes.any() else None

    def _before_read(self, op: Op, event: Event, buffer: Buffer) -> None:
        lanes = self._as_at_first(self._shared.unwritten.get(buffer.name), event, buffer)
        if lanes is not None:
            source = Source(Rule.UNINITIALISED, op)
            if source not in self._run.sources:
                first = lanes.argmax()
                self._run.sources[source] = f"{event.witness(first)}, reads {event.cell(first)}, which is uninitialised"
            filling = self._filling(source, Type(event.element, (1,)))
            cells, places = buffer.cells(event.offsets[lanes], event.size)
            cells[:, places] = to_bits(op, filling) if filling else UNDEFINED
        lanes = self._as_at_first(self._shared.unknown.get(buffer.name), event, buffer)
        if lanes is not None:
            self._run.read_unknown = True
            if self._shared.distrust:
                cells, places = buffer.cells(event.offsets[lanes], event.size)
                cells[:, places] = UNDEFINED

    def _write(self, access: Access, event: Event, buffer: Buffer, given: list[Array], found: Array) -> Event:
        event = super()._write(access, event, buffer, given, found)
        is_news = self._run.sources and event.place not in self._run.open_writers
        if is_news and (buffer.read(event.offsets, event.size) == UNDEFINED).all(0).any():
            self._run.open_writers[event.place] = self._position
        return event

    def access(self, access: Access) -> Value | None:
        fault = self._wrap_in(access)
        if fault is None:
            return super().access(access)
        self._report(fault)
        raise Undefined(fault.description)  # What it would go on to overrun or to race with is the same fault.

    def _wrap_in(self, access: Access) -> Fault | None:
        """A lane whose address has wrapped, and whose true one is inside a buffer: the kernel meant that one."""
        wrapped = self._wraps.of(access.pointer) if self._wraps else None
        if wrapped is None:
            return None
        type_ = access.pointer.type
        size = type_.pointee.bytes
        differs = np.ravel(wrapped.true != wrapped.data)
        lanes = np.flatnonzero(differs & np.ravel(access.mask.data) if access.mask else differs)
        for buffer, chosen, offsets in by_buffer(self._run.buffers, np.ravel(wrapped.true)[lanes]):
            if buffer and (inside := buffer.holds(offsets, size)).any():
                meant = int(offsets[inside][0])
                lane = lanes[chosen][inside][0]
                reached = meant + int(np.ravel(wrapped.data)[lane] - np.ravel(wrapped.true)[lane])
                where = whereabouts(self._position, self._trips, type_.shape, lane)
                description = (
                    f"the 32-bit offset from {wrapped.origin.place} wraps, so the {access.kind} at {access.op.place}, "
                    f"{where}, touches {buffer.name}[{reached // size}] and not {buffer.name}[{meant // size}]"
                )
                return self._own_fault(Rule.WRAP, "out-of-bounds", wrapped.origin, description)
        return None
