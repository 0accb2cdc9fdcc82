"""What a process that runs the system does to itself: limits, a lifeline to its parent, and a report of its crash."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import sys
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1
_SA_SIGINFO, _SA_RESETHAND = 4, 0x80000000
_LINUX = sys.platform == "linux"

FAULT_MARK = "fencepost: fault at "


def die_with(parent: int) -> None:
    if _LINUX:
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # It died before the line above.
        os._exit(1)


def sanitized() -> bool:
    """Whether a sanitizer that reserves terabytes of address space is loaded."""
    return any(hasattr(_LIBC, f"__{name}_init") for name in ("asan", "msan", "tsan", "hwasan"))


def cap_address_space(extra: int) -> None:
    """Allow `extra` bytes beyond what is mapped now."""
    if not _LINUX or sanitized():
        return
    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + extra
    with contextlib.suppress(ValueError):  # The user's own limit is lower already.
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))


class _Info(ctypes.Structure):
    _fields_ = (("head", ctypes.c_int * 3), ("address", ctypes.c_size_t))


Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_Info), ctypes.c_void_p)


class Action(ctypes.Structure):
    _fields_ = (
        ("handler", Handler),
        ("mask", ctypes.c_ubyte * 128),
        ("flags", ctypes.c_uint),
        ("restorer", ctypes.c_void_p),
    )


_FRAMES = (ctypes.c_void_p * 28)()


@Handler
def _on_fault(number: int, info: ctypes._Pointer[_Info], _context: int) -> None:
    # Python in a signal handler is unsafe, but the process is lost anyway. The alarm ends it if this deadlocks.
    signal.alarm(1)
    sent_by_kernel = info.contents.head[2] > 0
    if sent_by_kernel:
        os.write(2, f"\n{FAULT_MARK}{info.contents.address:#x} code {info.contents.head[2]}\n".encode())
    _LIBC.backtrace_symbols_fd(_FRAMES, _LIBC.backtrace(_FRAMES, len(_FRAMES)), 2)
    os.kill(os.getpid(), number)


def report_faults() -> None:
    """On a fatal signal, print the faulting address and the stack before dying of it. A sanitizer does this better."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not _LINUX or sanitized() or not hasattr(_LIBC, "backtrace"):
        return
    _LIBC.backtrace(_FRAMES, 1)  # Its first call loads a library, which a handler must not do.
    for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL):
        _LIBC.sigaction(number, ctypes.byref(Action(_on_fault, flags=_SA_SIGINFO | _SA_RESETHAND)), None)
