"""Whether the buffers that compiled code has left are among those that a concrete run allows.

An element that the run wrote is compared as the type that it was last written as. Every other byte must be unchanged.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .execution import Run
from .formats import FORMATS, Array, decode
from .memory import Buffer
from .syntax import Type
from .trace import Event

Span = tuple[int, int]
"""A range of a buffer's bytes, as its start and its end."""

_CHUNK = 1 << 22  # bytes that are compared at once


@dataclass(frozen=True)
class Mismatch:
    """The first wrong element of a launch's buffers. `expected` and `observed` are for people."""

    buffer: str
    element: int
    expected: str
    observed: str


@dataclass(frozen=True)
class Compared:
    """How many of the elements that a run wrote had each kind of expectation, and the first that is wrong."""

    exact: int = 0  # one number, or a NaN
    bounded: int = 0  # an interval that excludes some finite number
    open: int = 0  # nothing to compare with
    mismatch: Mismatch | None = None

    @property
    def written(self) -> int:
        return self.exact + self.bounded + self.open

    @property
    def judged(self) -> int:
        return self.exact + self.bounded


class _Elements(NamedTuple):
    """Elements of one type that a run wrote, by their sorted byte offsets."""

    type: Type
    offsets: Array
    known: bool = True  # False for the bytes that are left of a float when a narrower write has taken the rest


class _Judged(NamedTuple):
    """One flag for each element."""

    exact: Array
    open: Array
    wrong: Array


class _Wrong(NamedTuple):
    elements: int
    offset: int  # of the first
    first: Mismatch


def written_as(events: Sequence[Event], buffer: str) -> str:
    """The type that tells what an interval in this buffer means. In an i64, only exact bits count."""
    written = {each.element for each in events if each.buffer == buffer and each.kind != "load"}
    return written.pop() if len(written) == 1 else "i64"


def _distinct(offsets: Array) -> Array:
    ordered = np.sort(offsets, kind="stable")  # The lanes of an access are mostly in order already.
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def _bytes_of(offsets: Array, size: int) -> Array:
    return (offsets[:, None] + np.arange(size)).ravel()


def _last_written(writes: Sequence[Event]) -> list[_Elements]:
    """The elements that these writes to one buffer leave. No two of them overlap."""
    names = list(dict.fromkeys(event.element for event in writes))
    if len(names) == 1:
        return [_Elements(Type(names[0]), _distinct(np.concatenate([event.offsets for event in writes])))]
    latest_first = writes[::-1]
    touched = np.concatenate([_bytes_of(event.offsets, event.size) for event in latest_first])
    lengths = [len(event.offsets) * event.size for event in latest_first]
    writers = np.repeat([names.index(event.element) for event in latest_first], lengths)
    touched, latest = np.unique(touched, return_index=True)
    found = []
    for number, name in enumerate(names):
        type_ = Type(name)
        own = touched[writers[latest] == number]
        starts, counts = np.unique(own - own % type_.bytes, return_counts=True)
        found.append(_Elements(type_, starts[counts == type_.bytes]))
        remains = own[np.repeat(counts < type_.bytes, counts)]
        found.append(_Elements(Type("i8"), remains, known=type_.kind != "float"))
    return [elements for elements in found if len(elements.offsets)]


def _judge_floats(ends: Array, got: Array, element: str) -> _Judged:
    """See `intervals` for what two ends mean."""
    largest = FORMATS[element].largest
    low, high = decode(ends, element)
    value = decode(got, element)
    same_bits = ends[0] == ends[1]
    some_nan = np.isnan(low) & np.isnan(high)
    undefined = (ends[0] == -1) & (ends[1] == 0)
    interval = (low <= high) & ((low > -largest) | (high < largest)) & ~undefined
    allowed = np.where(some_nan, np.isnan(value), (low <= value) & (value <= high))
    allowed = np.where(same_bits, got == ends[0], allowed)
    open_ = ~(some_nan | interval)
    return _Judged(some_nan | (low == high), open_, ~(allowed | open_))


def _judge(elements: _Elements, ends: Array, got: Array) -> _Judged:
    if elements.type.kind == "float":
        return _judge_floats(ends, got, elements.type.element)
    exact = (ends[0] == ends[1]) & elements.known
    return _Judged(exact, ~exact, exact & (got != ends[0]))


def _described(buffer: str, offset: int, type_: Type, ends: Array, got: Array) -> Mismatch:
    index = offset // type_.bytes
    low, high, value = bits = np.array([*ends, got])
    if type_.kind == "float":
        low, high, value = decode(bits, type_.element)
    expected = f"between {low} and {high}" if low < high else f"= {high}"
    observed = f"= {value}"
    if expected == observed:  # two NaNs
        unsigned = bits.view(f"u{type_.bytes}")
        expected += f" ({unsigned[0]:#x})"
        observed += f" ({unsigned[2]:#x})"
    return Mismatch(buffer, index, f"{buffer}[{index}] {expected}", f"{buffer}[{index}] {observed}")


def _read(data: Array, offsets: Array, size: int) -> Array:
    """The integers of this size at these offsets. One that the end of the data cuts short is filled with zeros."""
    whole = len(data) // size * size
    if offsets[-1] < whole:
        return data[:whole].view(f"i{size}")[offsets // size]
    places = _bytes_of(offsets, size)
    return np.where(places < len(data), data.take(places, mode="clip"), 0).view(f"i{size}")


def _initial(buffer: Buffer) -> Array:
    """Its bytes before the run, at least where the run did not write."""
    return buffer.initial


def _chunks(spans: Sequence[Span], size: int) -> Iterator[Span]:
    for start, end in spans:
        for first in range(start, min(end, size), _CHUNK):
            yield first, min(first + _CHUNK, end, size)


def _strays(buffer: Buffer, result: Array, written: Sequence[_Elements], spans: Sequence[Span]) -> Iterator[_Wrong]:
    """What has changed though the run did not write it."""
    initial = _initial(buffer)
    type_ = written[0].type if len(written) == 1 else Type("i64")
    for start, end in _chunks(spans, buffer.size):
        changed = initial[start:end] != result[start:end]
        for elements in written:
            size = elements.type.bytes
            first, last = np.searchsorted(elements.offsets, (start - size + 1, end))
            inside = elements.offsets[first:last] - start
            for byte in range(size):
                places = inside + byte
                changed[places[(places >= 0) & (places < len(changed))]] = False
        if changed.any():
            offsets = _distinct((start + np.flatnonzero(changed)) // type_.bytes) * type_.bytes
            before, after = (_read(data, offsets[:1], type_.bytes)[0] for data in (initial, result))
            offset = int(offsets[0])
            yield _Wrong(len(offsets), offset, _described(buffer.name, offset, type_, np.array([before] * 2), after))


def _compare_buffer(buffer: Buffer, writes: Sequence[Event], result: Array, spans: Sequence[Span]) -> Compared:
    written = _last_written(writes) if writes else []
    wrong = list(_strays(buffer, result, written, spans))
    total = exact = open_ = 0
    for elements in written:
        size = elements.type.bytes
        cells, places = buffer.cells(elements.offsets, size)
        ends = cells[:, places]
        got = _read(result, elements.offsets, size)
        judged = _judge(elements, ends, got)
        total += len(got)
        exact += int(judged.exact.sum())
        open_ += int(judged.open.sum())
        if judged.wrong.any():
            at = judged.wrong.argmax()
            offset = int(elements.offsets[at])
            first = _described(buffer.name, offset, elements.type, ends[:, at], got[at])
            wrong.append(_Wrong(int(judged.wrong.sum()), offset, first))
    found = None
    if wrong:
        first = min(wrong, key=lambda each: each.offset).first
        observed = f"{first.observed}; {sum(each.elements for each in wrong)} elements differ"
        found = Mismatch(first.buffer, first.element, first.expected, observed)
    return Compared(exact, total - exact - open_, open_, found)


def compare(run: Run, results: Mapping[str, Array], stored: Mapping[str, Sequence[Span]] | None = None) -> Compared:
    """Judge the buffers that compiled code has left.

    `stored` has, by buffer, disjoint spans that hold every byte that the code wrote. Only they, and the elements that
    the run wrote, are then read. Without it, each buffer is read whole.
    """
    writes: dict[str, list[Event]] = {buffer.name: [] for buffer in run.buffers}
    for event in run.events:
        if event.kind in ("store", "atomic") and len(event.offsets):
            writes[event.buffer].append(event)
    parts = []
    for buffer in run.buffers:
        result = np.ascontiguousarray(results[buffer.name]).reshape(-1).view(np.uint8)
        spans = [(0, buffer.size)] if stored is None else stored.get(buffer.name, ())
        with np.errstate(invalid="ignore"):
            parts.append(_compare_buffer(buffer, writes[buffer.name], result, spans))
    return Compared(
        exact=sum(part.exact for part in parts),
        bounded=sum(part.bounded for part in parts),
        open=sum(part.open for part in parts),
        mismatch=next((part.mismatch for part in parts if part.mismatch), None),
    )


def first_mismatch(run: Run, results: Mapping[str, Array]) -> Mismatch | None:
    return compare(run, results).mismatch


def mismatch(run: Run, results: Mapping[str, Array]) -> tuple[str, str] | None:
    """What a run allows and what `results` hold, at the first element of the buffers where they disagree."""
    found = first_mismatch(run, results)
    return (found.expected, found.observed) if found else None
