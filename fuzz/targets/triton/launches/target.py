"""The target of findings that hold one launch of the user's own kernel."""

import base64
import hashlib
import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from .....oracles import ttir
from .....oracles.ttir import memory
from ....clues import Clues
from ....identity import signature_of
from ....observation import Observation, Request
from ....target import Facts, Probe, Reproduction, Target
from ....verdicts import Failure, Stage, Verdict, worst
from ....worker.triton_types import Build, TtirProgram
from .. import builds, failures, machines
from ..architectures import gpu_target
from ..system import TRITON
from .case import LARGE, LaunchCase, Spans
from .examine import examine
from .reproducer import reproducer
from .rules import rule_of, wording_of
from .simpler import Reductions

MAX_BYTES = 2 << 30

_Extent = Annotated[int, Field(ge=0, lt=2**63)]
_Spans = dict[str, list[tuple[_Extent, _Extent]]]
_OPTIONAL = ("unwritten", "unknown", "sizes", "support")


class _Stored(BaseModel):
    name: str
    ttir: str
    options: dict[str, bool | int]
    arch: int | Literal["gfx942"]
    grid: Annotated[tuple[_Extent, ...], Field(min_length=1, max_length=3)]
    arguments: list[int | str | tuple[str, int]]  # A float is in hexadecimal.
    buffers: dict[str, str]  # zlib, then base64
    programs: tuple[tuple[_Extent, _Extent, _Extent], ...] | None = None
    unwritten: _Spans = {}
    unknown: _Spans = {}
    # Of a large buffer: its size, and the spans whose bytes are in `buffers`. The others are zero.
    sizes: dict[str, Annotated[int, Field(ge=0, lt=1 << memory.REGION_BITS - 1)]] = {}
    support: _Spans = {}


def _packed(buffer: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(np.ascontiguousarray(buffer).data, 1)).decode()


def _unpacked(text: str) -> np.ndarray:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(base64.b64decode(text, validate=True), MAX_BYTES)
    except zlib.error as error:
        raise ValueError(f"a buffer is damaged: {error}") from None
    if not stream.eof:
        raise ValueError("a buffer is cut short, or too large")
    return np.frombuffer(data, np.uint8)


def _listed(spans: Spans) -> _Spans:
    return {name: [(int(start), int(end)) for start, end in each] for name, each in spans.items() if len(each)}


def _buffer(stored: _Stored, name: str) -> np.ndarray:
    contents = _unpacked(stored.buffers[name])
    if name not in stored.sizes:
        return contents
    filled = stored.support.get(name, [])
    if sum(end - start for start, end in filled) != len(contents):
        raise ValueError("a buffer's contents do not fit its spans")
    try:
        return memory.assembled(stored.sizes[name], filled, contents)
    except MemoryError:
        raise ValueError("a buffer is too large for this machine") from None


def _check_spans(spans: Spans, sizes: Mapping[str, int]) -> None:
    for name, each in spans.items():
        edges = [edge for span in each for edge in span]
        if name not in sizes or edges != sorted(edges) or max(edges, default=0) > sizes[name]:
            raise ValueError(f"the spans of {name} are not in order inside a buffer")


def _digest(case: LaunchCase, name: str) -> list[Any]:
    filled, contents = case.contents(name)
    marked = [
        np.array(each, np.int64).tobytes()
        for each in (filled, case.unwritten.get(name, ()), case.unknown.get(name, ()))
    ]
    return [len(case.buffers[name]), *(hashlib.sha256(part).hexdigest() for part in (contents.data, *marked))]


def _argument(stored: int | str | tuple[str, int]) -> int | float | ttir.Pointer:
    if isinstance(stored, str):
        return float.fromhex(stored)
    return ttir.Pointer(*stored) if isinstance(stored, tuple) else stored


def _build(case: LaunchCase) -> Build:
    return Build(options=dict(case.options), target=gpu_target(case.arch), last=builds.executed_stage(case.arch))


def verdicts_on(case: LaunchCase, observation: Observation, examined: Iterable[Verdict]) -> list[Verdict]:
    return [*examined, failures.with_failure(failures.compilation(observation), subject=(case.name,))]


def _clues(case: LaunchCase, failure: Failure) -> Clues:
    kernel = (case.name,)
    if failure.stage is Stage.COMPILE:
        return Clues(kernel, template=failures.crash_cause(failure))
    rule = rule_of(failure)
    if failure.blame == "system":
        return Clues(kernel, symptom=rule.value if rule else "miscompile", summary=wording_of(rule).summary)
    line = f" line {failure.place.line}" if failure.place and failure.place.line is not None else ""
    if rule:
        return Clues(kernel, symptom=f"{rule}{line}", summary=wording_of(rule).summary)
    return Clues(kernel, symptom=f"{failure.kind}{line}" if line else "")


def id_of(case: LaunchCase, failure: Failure) -> str:
    """It needs no further runs, and shrinking does not change it."""
    return signature_of(TRITON.name, _clues(case, failure), failure.kind).id


class LaunchTarget(Target[LaunchCase]):
    name = "triton-launch"
    summary = "A launch of the user's own kernel"
    system = TRITON
    searches = False
    shrink_runs = 6

    def strategy(self, facts: Facts, options: Mapping[str, str]) -> st.SearchStrategy[LaunchCase]:
        return st.nothing()

    def render(self, case: LaunchCase) -> Request:
        contents = [_digest(case, name) for name in case.buffers]
        identity = [case.grid, case.programs, repr(case.arguments), contents]  # The worker only compiles.
        return Request(TtirProgram(ttir=case.text), [identity], [_build(case)])

    def judge(self, case: LaunchCase, observation: Observation) -> list[Verdict]:
        return [worst(verdicts_on(case, observation, examine(case, observation[0].load).verdicts))]

    def encode(self, case: LaunchCase) -> Any:
        large = {name: case.contents(name) for name, buffer in case.buffers.items() if len(buffer) > LARGE}
        stored = _Stored(
            name=case.name,
            ttir=case.text,
            options=dict(case.options),
            arch=case.arch,  # pyright: ignore[reportArgumentType]
            grid=case.grid,
            arguments=[value.hex() if isinstance(value, float) else value for value in case.arguments],
            buffers={
                name: _packed(large[name][1] if name in large else buffer) for name, buffer in case.buffers.items()
            },
            programs=case.programs,  # pyright: ignore[reportArgumentType]
            unwritten=_listed(case.unwritten),
            unknown=_listed(case.unknown),
            sizes={name: len(case.buffers[name]) for name in large},
            support=_listed({name: filled for name, (filled, _) in large.items()}),
        )
        return stored.model_dump(mode="json", exclude={key for key in _OPTIONAL if not getattr(stored, key)})

    def decode(self, data: Any) -> LaunchCase:
        stored = _Stored.model_validate(data)
        arguments = tuple(map(_argument, stored.arguments))
        if any(isinstance(value, ttir.Pointer) and value.buffer not in stored.buffers for value in arguments):
            raise ValueError("an argument points to no buffer")
        _check_spans(stored.support, stored.sizes)
        buffers = {name: _buffer(stored, name) for name in stored.buffers}
        for spans in (stored.unwritten, stored.unknown):
            _check_spans(spans, {name: len(buffer) for name, buffer in buffers.items()})
        return LaunchCase(
            name=stored.name,
            text=stored.ttir,
            options=stored.options,
            arch=stored.arch,
            grid=stored.grid,
            arguments=arguments,
            buffers=buffers,
            programs=stored.programs,
            unwritten=stored.unwritten,
            unknown=stored.unknown,
            support={name: stored.support.get(name, []) for name in stored.sizes},
        )

    def settings(self, case: LaunchCase) -> Mapping[str, str]:
        options = {name: str(value) for name, value in case.options.items()}
        return {"provider": machines.describe(case.arch), **options}

    def size(self, case: LaunchCase) -> tuple[int, ...]:
        programs = math.prod(case.grid) if case.programs is None else len(case.programs)
        return programs, sum(int(np.count_nonzero(case.contents(name)[1])) for name in case.buffers)

    def simplify(self, case: LaunchCase, failure: Failure) -> Iterable[LaunchCase]:
        return failure.witness.of(case) if isinstance(failure.witness, Reductions) else ()

    def clues(self, case: LaunchCase, failure: Failure, probe: Probe[LaunchCase]) -> Clues:
        return _clues(case, failure)

    def reproducer(self, case: LaunchCase, what: Reproduction) -> dict[str, bytes]:
        return reproducer(case, _build(case), what)


LAUNCH_TARGET = LaunchTarget()
