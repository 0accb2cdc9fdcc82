"""What is asked of a system, and what it did."""

import functools
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from .worker import wire
from .worker.process import FAULT_MARK

__all__ = ["Build", "Observation", "Outcome", "Request"]


@dataclass(frozen=True)
class Request:
    """A program to load once for each of `builds`, and to run on each of `inputs`: JSON data, bytes and arrays."""

    program: Any
    inputs: Sequence[Any]
    builds: Sequence[Mapping[str, Any]] = field(default_factory=lambda: [{}])
    proofs: int = 0  # verdicts beyond those of the input sets, which the driver reaches on the load's artefacts

    @functools.cached_property
    def frames(self) -> list[bytes]:
        """The program and then each input set, as they go over the wire."""
        return [wire.encode(part) for part in (self.program, *self.inputs)]

    @functools.cached_property
    def digests(self) -> list[bytes]:
        """The identity of each input set's execution, and then of each proof."""
        program = hashlib.blake2b(self.frames[0] + wire.encode(self.builds), digest_size=16).digest()
        parts = [*self.frames[1:], *(b"proof %d" % number for number in range(self.proofs))]
        return [hashlib.blake2b(program + frame, digest_size=16).digest() for frame in parts]

    @property
    def digest(self) -> bytes:
        return hashlib.blake2b(b"".join([self.frames[0], *self.digests]), digest_size=16).digest()


Status: TypeAlias = Literal["returned", "refused", "unsupported", "exhausted", "died", "timed-out", "broken"]

_HEAP_DAMAGE = re.compile(
    r"AddressSanitizer: [\w-]*(overflow|underflow|negative-size|unknown-crash)"
    r"|(malloc|free|realloc|munmap_chunk)\(\): |corrupted (size|double-linked)|double free or corruption"
)
_FAULT = re.compile(re.escape(FAULT_MARK) + r"(0x[0-9a-f]+) code (\d+)|SEGV on unknown address (0x[0-9a-f]+)")
_NULL_PAGES = 1 << 16
_SI_KERNEL = 128  # An address outside the address space, which the kernel reports as 0.


@dataclass(frozen=True)
class Outcome:
    """One step. `exhausted` is our memory cap, and `broken` a fault in the adapter or in the channel to it."""

    status: Status
    value: Any = None
    message: str = ""  # the system's error, or how it died
    log: str = ""  # the end of what it printed
    exit_code: int | None = None  # negative for a signal

    @property
    def out_of_bounds(self) -> bool:
        """Whether a death was an access outside a buffer, as against a null pointer, a trap or an abort."""
        if self.status != "died":
            return False
        if _HEAP_DAMAGE.search(self.log):
            return True
        fault = _FAULT.search(self.log)
        if fault is None or self.message in ("SIGFPE", "SIGILL"):
            return False
        return int(fault[1] or fault[3], 16) >= _NULL_PAGES or fault[2] == str(_SI_KERNEL)


@dataclass(frozen=True)
class Build:
    """One load of the program, and one outcome for each input set. If the load failed, they all repeat that."""

    load: Outcome
    runs: tuple[Outcome, ...]


Observation: TypeAlias = tuple[Build, ...]
