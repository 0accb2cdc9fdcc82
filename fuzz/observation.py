"""What is asked of a system, and what it did."""

import functools
import hashlib
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypedDict

from .worker import wire
from .worker.messages import Status

__all__ = ["Build", "Observation", "Outcome", "Request"]


class Needs(TypedDict, total=False):
    """The keys of a request's builds that the engine reads. The others are between a target and its adapter."""

    gpu: bool  # It opens a device, so its address space is not capped and it gets more time.
    seconds: float  # for one step, if it needs more than the system's default
    warm: bool  # The adapter's `warm()` runs first, in the process that the others are forked from.
    memory: int  # bytes that it may take, if that is more than the user allows every other
    address_space: int  # bytes that it maps beyond those, and never writes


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


# What glibc's allocator and AddressSanitizer print.
_HEAP_DAMAGE = re.compile(
    r"AddressSanitizer: [\w-]*(overflow|underflow|negative-size|unknown-crash)"
    r"|(malloc|free|realloc|munmap_chunk)\(\): |corrupted (size|double-linked)|double free or corruption"
)
_SANITIZER_FAULT = re.compile(r"SEGV on unknown address (0x[0-9a-f]+)")
_FRAME = re.compile(r"([^/\s()]+)\((\S*\+0x[0-9a-f]+)\)")  # as `backtrace_symbols_fd` prints it
# Our fault handler's frames, and the libraries that any code calls.
INTERPRETER_LIBRARIES = ("libffi", "_ctypes", "libpython", "python")
_COMMON_LIBRARIES = (*INTERPRETER_LIBRARIES, "libc.", "libstdc++", "libgcc", "libpthread")
_SITE_FRAMES = 3
_NULL_PAGES = 1 << 16
_SI_KERNEL = 128  # An address outside the address space, which the kernel reports as 0.


class Fault(NamedTuple):
    """What the kernel said of the signal that a process died of."""

    address: int
    code: int  # `si_code`


@dataclass(frozen=True)
class Outcome:
    """One step. `exhausted` is our memory cap, and `broken` a fault in the adapter or in the channel to it."""

    status: Status
    value: Any = None
    message: str = ""  # the system's error, or how it died
    log: str = ""  # the end of what it printed
    exit_code: int | None = None  # negative for a signal
    fault: Fault | None = None
    step: str = ""  # the part of the system that refused, if its adapter says
    adapter_raised: bool = False  # It is `broken` by an exception of ours, whose traceback is `message`.

    def died_of(self, *signals: int) -> bool:
        return self.exit_code is not None and -self.exit_code in signals

    @property
    def frames(self) -> list[str]:
        """Those of the system's own code when it died, innermost first. They compare only within one build."""
        frames = _FRAME.findall(self.log) if self.status == "died" else []
        # A handler returns to one place in the C library. If that is there twice, the system's own handler ran first.
        signal_return = next((frame for frame in frames if not frame[0].startswith(INTERPRETER_LIBRARIES)), None)
        if signal_return and signal_return[0].startswith("libc."):
            frames = frames[len(frames) - frames[::-1].index(signal_return) :]
        return [f"{library}({offset})" for library, offset in frames if not library.startswith(_COMMON_LIBRARIES)]

    @property
    def site(self) -> str:
        """Where it died."""
        return " < ".join(self.frames[:_SITE_FRAMES])

    @property
    def out_of_bounds(self) -> bool:
        """Whether a death was an access outside a buffer, as against a null pointer, a trap or an abort."""
        if self.status != "died":
            return False
        if _HEAP_DAMAGE.search(self.log):
            return True
        if self.died_of(signal.SIGFPE, signal.SIGILL):
            return False
        if self.fault:
            return self.fault.address >= _NULL_PAGES or self.fault.code == _SI_KERNEL
        report = _SANITIZER_FAULT.search(self.log)
        return report is not None and int(report[1], 16) >= _NULL_PAGES


@dataclass(frozen=True)
class Build:
    """One load of the program, and one outcome for each input set. If the load failed, they all repeat that."""

    load: Outcome
    runs: tuple[Outcome, ...]

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return self.load, *self.runs


Observation: TypeAlias = tuple[Build, ...]


def adapter_traceback(observation: Observation) -> str | None:
    """That of the first exception that our own code raised in the worker, if any did."""
    outcomes = (outcome for build in observation for outcome in build.outcomes)
    return next((outcome.message for outcome in outcomes if outcome.adapter_raised), None)
