"""Whether an undefined value matters: the launch is run with one filling and with another, and the two are compared.

Only a certain difference counts: two results that no rounding can reconcile, or a fault that one filling brings. So a
value that `tl.where` discards, or that is stored only under its own mask, is no fault.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from . import formats
from .intervals import Array
from .trace import Event, Fault, Rule, Symptom
from .watched import Filling, Launch, Source, Watched, watch

_FILLINGS = (Filling(1, 3.0), Filling(1 << 30, 30000.0), Filling(-1 << 30, -30000.0))
_NAN = Filling(-1, math.nan)  # Fresh memory may well hold one, which spreads even where it is multiplied by zero.
_MOST_PROGRAMS = 4
_SPARE_WORK = 2000


def _differ(one: Array, other: Array, element: str) -> Array:
    """Both have two ends for each element. Only `other` may have been filled with NaN."""
    if element not in formats.FORMATS:
        return (one[0] == one[1]) & (other[0] == other[1]) & (one[0] != other[0])
    with np.errstate(invalid="ignore"):
        low, high = formats.decode(one, element)
        other_low, other_high = formats.decode(other, element)
        is_number = low <= high
        other_is_number = other_low <= other_high
        apart = is_number & other_is_number & ((high < other_low) | (other_high < low))
        return apart | (is_number & np.isnan(other_low) & np.isnan(other_high))


def _other_result(zeros: Watched, filled: Watched) -> str | None:
    """A write that leaves an element as it was, such as one that puts an uninitialised value back, is no result."""
    pairs = {one.name: (one, other) for one, other in zip(zeros.buffers, filled.buffers, strict=True)}
    for event in itertools.chain(reversed(filled.events), reversed(zeros.events)):
        if event.changed.any():
            one, other = (buffer.read(event.offsets, event.size) for buffer in pairs[event.buffer])
            differing = _differ(one, other, event.element) & event.changed
            if differing.any():
                index = differing.argmax()
                return f"{event.cell(index)}, which the {event.kind} at {event.place} writes"
    return None


def _steered(one: Event | None, other: Event | None) -> str | None:
    if one is None or other is None or (one.place, one.trips) != (other.place, other.trips):
        event = one or other
        return event and f"whether the {event.kind} at {event.place} is made"
    if not np.array_equal(one.lanes, other.lanes):
        return f"the mask of the {one.kind} at {one.place}"
    if not np.array_equal(one.offsets, other.offsets):
        return f"the address of the {one.kind} at {one.place}"
    return None


def _consequence(zeros: Watched, filled: Watched) -> tuple[Symptom, str] | None:
    """The kind of fault, and what the value decides."""
    for key, fault in filled.faults.items():
        if key not in zeros.faults and fault.kind != "race":
            decided = "an address or a mask" if fault.kind == "out-of-bounds" else "a claim of the kernel's"
            return fault.kind, f"{decided}: with some values, {fault.description}"
    result = None if filled.stopped or zeros.stopped else _other_result(zeros, filled)
    if result is None:
        return None
    steps = itertools.starmap(_steered, itertools.zip_longest(zeros.events, filled.events))
    steered = next(filter(None, steps), None)
    return "wrong-result", f"{steered}, and so {result}" if steered else result


def _narrowed(launch: Launch, run: Watched) -> Launch:
    """To the programs in which an undefined value has come out, unless they may need the others."""
    if run.waited or any(event.atomic and event.atomic.semantics != "relaxed" for event in run.events):
        return launch
    suspects = [run.stopped_in, *run.open_writers.values()]
    programs = list(dict.fromkeys(filter(None, suspects)))[:_MOST_PROGRAMS]
    return replace(launch, programs=sorted(programs, key=lambda program: program[::-1]))


def faults_of_undefined(launch: Launch, run: Watched, *, distrust: bool = False) -> Iterator[Fault]:
    """One for each of the run's sources of undefined values that makes a difference."""
    if not run.sources or not (run.stopped or run.open_writers):
        return
    launch = _narrowed(launch, run)
    zeros = watch(launch, {}, distrust=distrust)
    launch = replace(launch, max_work=2 * zeros.work + _SPARE_WORK)

    def consequence(sources: list[Source], filling: Filling) -> tuple[Symptom, str] | None:
        return _consequence(zeros, watch(launch, dict.fromkeys(sources, filling), distrust=distrust))

    sources = [source for source in run.sources if source in zeros.sources]
    telling = _FILLINGS
    if len(sources) > len(_FILLINGS):  # A first look at all together saves most of the runs.
        telling = [filling for filling in _FILLINGS if consequence(sources, filling)]
    for source in sources:
        tried = (*telling, _NAN) if source.rule is Rule.UNINITIALISED else telling
        if found := next(filter(None, (consequence([source], filling) for filling in tried)), None):
            kind, decided = found
            description = f"{zeros.sources[source]}, and its value decides {decided}"
            yield Fault(kind, source.op.place, description, tuple(launch.chosen), source.op.source_line, source.rule)
