"""A case, and how it is compiled and called."""

import hashlib
import random
from dataclasses import dataclass
from typing import Any, Literal

from ....oracles.bitfield import Program, layout_of, source
from ....oracles.bitfield.language import INPUTS
from ....oracles.bitfield.meaning import slots

_COMMON = ["-std=gnu11", "-w"]
_EMIT = ["-S", "-emit-llvm", "-fno-discard-value-names", "-O2"]
_RISCV = ["-march=rv64gc", "-mabi=lp64d"]
STAGES = ("raw IR", "optimised IR")


@dataclass(frozen=True)
class BitfieldCase:
    """`native` says that the program is for the architecture of the machine, and is run as well."""

    program: Program
    native: bool = False
    uninitialised: Literal["undef", "poison"] = "undef"
    lowering: Literal["emitted", "freeze-stores", "zero-slot", "freeze-first"] = "emitted"

    @property
    def what_if(self) -> bool:
        return (self.uninitialised, self.lowering) != ("undef", "emitted")

    @property
    def name(self) -> str:
        return "f" + hashlib.sha256(repr(self.program).encode()).hexdigest()[:12]


def builds(case: BitfieldCase) -> list[dict[str, Any]]:
    """The IR first. Today's optimiser takes an uninitialised load for undef, so a what-if has only the raw IR."""
    architecture = case.program.architecture
    emit = [*_COMMON, *_EMIT, f"--target={architecture}-linux-gnu", *_RISCV * (architecture == "riscv64")]
    found = [{"label": STAGES[0], "flags": [*emit, "-Xclang", "-disable-llvm-passes"]}]
    if not case.what_if:
        found.append({"label": STAGES[1], "flags": emit})
        found += [{"label": f"-O{n}", "flags": [*_COMMON, "-c", "-fPIC", f"-O{n}"]} for n in range(4 * case.native)]
    return found


def text(case: BitfieldCase, name: str | None = None) -> list[str]:
    return [source.PRELUDE, source.render(case.program, name or case.name)]


def calls(case: BitfieldCase) -> list[dict[str, Any]]:
    """All ones, all zeros, and two of random bits. They do not depend on the program, so that shrinking keeps them."""
    if not case.native or case.what_if:
        return []
    size, count = layout_of(case.program.record, case.program.architecture).size, slots(case.program)[0]
    fills = [lambda n: b"\xff" * n, lambda n: bytes(n), random.Random(1).randbytes, random.Random(2).randbytes]
    return [
        {"name": case.name, "in": [int.from_bytes(fill(8)) for _ in range(INPUTS)], "p": other(size), "outputs": count}
        for fill, other in zip(fills, [fills[1], fills[0], *fills[2:]], strict=True)
    ]
