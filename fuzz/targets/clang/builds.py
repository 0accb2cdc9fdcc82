"""A case, and how it is compiled and called."""

import hashlib
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ....oracles.bitfield import Program, layout_of, source
from ....oracles.bitfield.language import INPUTS
from ....oracles.bitfield.meaning import slots
from ...worker.calls.clang_messages import Compilation, NativeCall

_COMMON = ["-std=gnu11", "-w"]
_EMIT_IR = ["-S", "-emit-llvm", "-fno-discard-value-names", "-O2"]
_RISCV = ["-march=rv64gc", "-mabi=lp64d"]
_LEVELS = ("-O0", "-O1", "-O2", "-O3")


@dataclass(frozen=True)
class BitfieldCase:
    """`native` says that the program is for the architecture of the machine, and is run as well."""

    program: Program
    native: bool = False
    uninitialised: Literal["undef", "poison"] = "undef"
    lowering: Literal["emitted", "freeze-stores", "zero-slot", "freeze-first"] = "emitted"

    @property
    def what_if(self) -> bool:
        return self.uninitialised != "undef" or self.lowering != "emitted"

    @property
    def name(self) -> str:
        return "f" + hashlib.sha256(repr(self.program).encode()).hexdigest()[:12]


def builds(case: BitfieldCase) -> list[Compilation]:
    """The IR first. Today's optimiser takes an uninitialised load for undef, so a what-if has only the raw IR."""
    architecture = case.program.architecture
    emit = [*_COMMON, *_EMIT_IR, f"--target={architecture}-linux-gnu"]
    if architecture == "riscv64":
        emit += _RISCV
    raw = Compilation(label="raw IR", flags=[*emit, "-Xclang", "-disable-llvm-passes"], emits_ir=True)
    if case.what_if:
        return [raw]
    optimised = Compilation(label="optimised IR", flags=emit, emits_ir=True)
    if not case.native:
        return [raw, optimised]
    native = [Compilation(label=level, flags=[*_COMMON, "-c", "-fPIC", level], emits_ir=False) for level in _LEVELS]
    return [raw, optimised, *native]


def text(case: BitfieldCase, name: str | None = None) -> list[str]:
    return [source.PRELUDE, source.render(case.program, name or case.name)]


def _ones(size: int) -> bytes:
    return b"\xff" * size


def _zeros(size: int) -> bytes:
    return bytes(size)


def calls(case: BitfieldCase) -> list[NativeCall]:
    """All ones, all zeros, and two of random bits. They do not depend on the program, so that shrinking keeps them."""
    if not case.native or case.what_if:
        return []
    size = layout_of(case.program.record, case.program.architecture).size
    outputs = slots(case.program)[0]

    def call(fill_input: Callable[[int], bytes], fill_memory: Callable[[int], bytes]) -> NativeCall:
        inputs = [int.from_bytes(fill_input(8)) for _ in range(INPUTS)]
        return NativeCall(name=case.name, inputs=inputs, p=fill_memory(size), outputs=outputs)

    first = random.Random(1).randbytes
    second = random.Random(2).randbytes
    return [call(_ones, _zeros), call(_zeros, _ones), call(first, first), call(second, second)]
