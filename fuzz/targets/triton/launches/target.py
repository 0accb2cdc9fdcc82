"""The target of findings that hold one launch of the user's own kernel."""

import base64
import hashlib
import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from .....oracles import ttir
from ....clues import Clues
from ....identity import signature_of
from ....observation import Observation, Request
from ....target import Facts, Probe, Reproduction, Target
from ....verdicts import Failure, Stage, Verdict, worst
from ....worker.triton_types import Build, TtirProgram
from .. import builds, failures
from ..system import TRITON
from .case import LaunchCase
from .examine import Reductions, examine
from .reproducer import reproducer

MAX_BYTES = 2 << 30

_Extent = Annotated[int, Field(ge=0, lt=2**31)]


class _Stored(BaseModel):
    name: str
    ttir: str
    options: dict[str, bool | int]
    arch: int
    grid: Annotated[tuple[_Extent, ...], Field(min_length=1, max_length=3)]
    arguments: list[int | str | tuple[str, int]]  # A float is in hexadecimal.
    buffers: dict[str, str]  # zlib, then base64
    programs: tuple[tuple[_Extent, _Extent, _Extent], ...] | None = None


def _packed(buffer: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(buffer.data, 1)).decode()


def _unpacked(text: str) -> np.ndarray:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(base64.b64decode(text, validate=True), MAX_BYTES)
    except zlib.error as error:
        raise ValueError(f"a buffer is damaged: {error}") from None
    if not stream.eof:
        raise ValueError("a buffer is cut short, or too large")
    return np.frombuffer(data, np.uint8)


def _argument(stored: int | str | tuple[str, int]) -> int | float | ttir.Pointer:
    if isinstance(stored, str):
        return float.fromhex(stored)
    return ttir.Pointer(*stored) if isinstance(stored, tuple) else stored


def _build(case: LaunchCase) -> Build:
    return Build(options=dict(case.options), target=builds.nvidia_target(case.arch), last="ptx")


def verdicts_on(case: LaunchCase, observation: Observation, examined: Iterable[Verdict]) -> list[Verdict]:
    return [*examined, failures.with_failure(failures.compilation(observation), subject=(case.name,))]


def _clues(case: LaunchCase, failure: Failure) -> Clues:
    kernel = (case.name,)
    if failure.stage is Stage.COMPILE:
        return Clues(kernel, template=failures.crash_cause(failure))
    if failure.blame == "system":
        return Clues(kernel, symptom="miscompile")
    if failure.place and failure.place.line is not None:
        return Clues(kernel, symptom=f"{failure.kind} line {failure.place.line}")
    return Clues(kernel)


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
        contents = [hashlib.sha256(buffer.data).hexdigest() for buffer in case.buffers.values()]
        identity = [case.grid, case.programs, repr(case.arguments), contents]  # The worker only compiles.
        return Request(TtirProgram(ttir=case.text), [identity], [_build(case)])

    def judge(self, case: LaunchCase, observation: Observation) -> list[Verdict]:
        return [worst(verdicts_on(case, observation, examine(case, observation[0].load).verdicts))]

    def encode(self, case: LaunchCase) -> Any:
        stored = _Stored(
            name=case.name,
            ttir=case.text,
            options=dict(case.options),
            arch=case.arch,
            grid=case.grid,
            arguments=[value.hex() if isinstance(value, float) else value for value in case.arguments],
            buffers={name: _packed(buffer) for name, buffer in case.buffers.items()},
            programs=case.programs,  # pyright: ignore[reportArgumentType]
        )
        return stored.model_dump(mode="json")

    def decode(self, data: Any) -> LaunchCase:
        stored = _Stored.model_validate(data)
        arguments = tuple(map(_argument, stored.arguments))
        if any(isinstance(value, ttir.Pointer) and value.buffer not in stored.buffers for value in arguments):
            raise ValueError("an argument points to no buffer")
        return LaunchCase(
            name=stored.name,
            text=stored.ttir,
            options=stored.options,
            arch=stored.arch,
            grid=stored.grid,
            arguments=arguments,
            buffers={name: _unpacked(text) for name, text in stored.buffers.items()},
            programs=stored.programs,
        )

    def settings(self, case: LaunchCase) -> Mapping[str, str]:
        options = {name: str(value) for name, value in case.options.items()}
        return {"provider": builds.on_machine(case.arch), **options}

    def size(self, case: LaunchCase) -> tuple[int, ...]:
        programs = math.prod(case.grid) if case.programs is None else len(case.programs)
        return programs, sum(int(np.count_nonzero(buffer)) for buffer in case.buffers.values())

    def simplify(self, case: LaunchCase, failure: Failure) -> Iterable[LaunchCase]:
        return failure.witness.cases if isinstance(failure.witness, Reductions) else ()

    def clues(self, case: LaunchCase, failure: Failure, probe: Probe[LaunchCase]) -> Clues:
        return _clues(case, failure)

    def reproducer(self, case: LaunchCase, what: Reproduction) -> dict[str, bytes]:
        return reproducer(case, _build(case), what)


LAUNCH_TARGET = LaunchTarget()
