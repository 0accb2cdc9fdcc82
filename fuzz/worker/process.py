"""What a process that runs the system does to itself: limits, a lifeline to its parent, and a report of its crash."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import resource
import signal
import struct
import sys
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1
_SA_SIGINFO = 4
_SA_RESETHAND = 0x80000000
_LINUX = sys.platform == "linux"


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
    _fields_ = (
        ("signal", ctypes.c_int),
        ("errno", ctypes.c_int),
        ("code", ctypes.c_int),
        ("address", ctypes.c_size_t),
    )


Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_Info), ctypes.c_void_p)


class Action(ctypes.Structure):
    _fields_ = (
        ("handler", Handler),
        ("mask", ctypes.c_ubyte * 128),
        ("flags", ctypes.c_uint),
        ("restorer", ctypes.c_void_p),
    )


class FaultRecord:
    """Memory in which a dying child tells its parent where it faulted."""

    _LAYOUT = struct.Struct("Qi")  # the address, and `si_code`, which is positive for a signal from the kernel

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, self._LAYOUT.size)

    def put(self, address: int, code: int) -> None:
        self._LAYOUT.pack_into(self._shared, 0, address, code)

    def take(self) -> tuple[int, int] | None:
        address, code = self._LAYOUT.unpack(self._shared)
        self.put(0, 0)
        return (address, code) if code else None


_HANDLERS = []  # ctypes frees a callback that nothing refers to.


def report_faults(record: FaultRecord) -> None:
    """On a fatal signal, record the address and print the stack before dying of it. A sanitizer does this better."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not _LINUX or sanitized() or not hasattr(_LIBC, "backtrace"):
        return
    frames = (ctypes.c_void_p * 28)()

    @Handler
    def on_fault(number: int, info: ctypes._Pointer[_Info], _context: int) -> None:
        # Python in a signal handler is unsafe, but the process is lost anyway. The alarm ends it if this deadlocks.
        signal.alarm(1)
        fault = info.contents
        if fault.code > 0:
            record.put(fault.address, fault.code)
            os.write(2, f"\nfencepost: fault at {fault.address:#x} code {fault.code}\n".encode())
        _LIBC.backtrace_symbols_fd(frames, _LIBC.backtrace(frames, len(frames)), 2)
        os.kill(os.getpid(), number)

    _HANDLERS.append(on_fault)
    _LIBC.backtrace(frames, 1)  # Its first call loads a library, which a handler must not do.
    for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL):
        _LIBC.sigaction(number, ctypes.byref(Action(on_fault, flags=_SA_SIGINFO | _SA_RESETHAND)), None)


def trace_uncaught_errors() -> None:
    """Print the stack at `std::terminate`, before the abort that follows. A handler of SIGABRT could deadlock."""
    if not _LINUX or sanitized() or not hasattr(_LIBC, "backtrace"):
        return
    frames = (ctypes.c_void_p * 28)()
    handler_type = ctypes.CFUNCTYPE(None)

    @handler_type
    def on_terminate() -> None:
        _LIBC.backtrace_symbols_fd(frames, _LIBC.backtrace(frames, len(frames)), 2)
        previous()

    set_terminate = ctypes.CDLL("libstdc++.so.6")._ZSt13set_terminatePFvvE
    set_terminate.restype = handler_type
    previous = set_terminate(on_terminate)
    _HANDLERS.append(on_terminate)
