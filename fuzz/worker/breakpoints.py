"""Block coverage of an unmodified x86-64 library: an `int3` on each block, taken away at its first hit.

A block costs one trap in a whole run, and nothing after that. The handler is machine code, since Python cannot run in a
signal handler and the user's machine need have no C compiler.
"""

from __future__ import annotations

import ctypes
import mmap
import signal
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .process import Action, Handler

_LIBC = ctypes.CDLL(None, use_errno=True)
WRAPPED = ("sigaction", "sigprocmask", "pthread_sigmask")
_STUB_BYTES = 64
_INT3 = 0xCC
_SA_SIGINFO = 4
# The log's first word counts the hits. Its last two say how far the driver and the server have read.
_COUNT, _READ_BY_DRIVER, _READ_BY_SERVER = 0, -2, -1
_RWX = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC


class Mapping(NamedTuple):
    path: str
    address: int


def mapped(name: str) -> Mapping | None:
    """The loaded library whose file name starts with `name`."""
    for line in Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines():
        fields = line.split(maxsplit=5)
        if len(fields) == 6 and Path(fields[5]).name.startswith(name) and int(fields[2], 16) == 0:
            return Mapping(fields[5], int(fields[0].partition("-")[0], 16))
    return None


def _handler(text: int, size: int, pristine: int, log: int, mask: int) -> bytes:
    """`void handler(int, siginfo_t *, ucontext_t *rdx)`. The log is a count, and then a ring of offsets."""

    def code(hexadecimal: str, layout: str = "", *values: int) -> bytes:
        return bytes.fromhex(hexadecimal) + struct.pack(f"<{layout}", *values)

    ours = [
        code("408830"),  # mov [rax], sil: the original byte
        code("488982a8000000"),  # mov [rdx + 168], rax: resume at it
        code("48bf", "Q", log),  # mov rdi, log
        code("b801000000"),  # mov eax, 1
        code("f00fc107"),  # lock xadd [rdi], eax
        code("25", "I", mask),  # and eax, mask
        code("894c8704"),  # mov [rdi + 4 + 4 * rax], ecx
        code("c3"),  # ret
    ]
    inside = [
        code("48be", "Q", pristine),  # mov rsi, pristine
        code("0fb6340e"),  # movzx esi, byte [rsi + rcx]
        code("4080fecc"),  # cmp sil, 0xcc
        code("74", "B", sum(map(len, ours))),  # je foreign
        *ours,
    ]
    whole = [
        code("488b82a8000000"),  # mov rax, [rdx + 168]: the saved RIP
        code("48ffc8"),  # dec rax
        code("48b9", "q", -text),  # mov rcx, -text
        code("4801c1"),  # add rcx, rax
        code("4881f9", "I", size),  # cmp rcx, size
        code("73", "B", sum(map(len, inside))),  # jae foreign
        *inside,
        code("cc"),  # foreign: int3. SIGTRAP is blocked here, so the kernel ends the process with it.
    ]
    return b"".join(whole)


def _wrapper(name: str) -> bytes:
    """One of `WRAPPED`, but with no effect on SIGTRAP. LLVM replaces its handler, and blocks it to close a file."""
    real = bytes.fromhex("48b8") + struct.pack("<Q", ctypes.cast(getattr(_LIBC, name), ctypes.c_void_p).value)
    if name == "sigaction":
        # cmp edi, 5; jne real; xor eax, eax; ret; real: mov rax, function; jmp rax
        return bytes.fromhex("83ff05 7503 31c0 c3") + real + bytes.fromhex("ffe0")
    # sub rsp, 136; test rsi, rsi; jz real; mov rax, [rsi]; btr rax, 4; mov [rsp], rax; mov rsi, rsp
    copy = bytes.fromhex("4881ec88000000 4885f6 740f 488b06 480fbaf004 48890424 4889e6")
    # real: mov rax, function; call rax; add rsp, 136; ret
    return copy + real + bytes.fromhex("ffd0 4881c488000000 c3")


def _protect(address: int, size: int, rights: int) -> None:
    start = address - address % mmap.PAGESIZE
    if _LIBC.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(address + size - start), rights):
        raise OSError(ctypes.get_errno(), "this system does not let code be written to")


class Breakpoints:
    """Made in the server, and inherited by its children. `scan` is what `runner/blocks.py` found in the library."""

    def __init__(self, library: Mapping, scan: Any) -> None:
        path, base = library
        address, offset, size = map(int, scan["text"])
        sites = scan["sites"]
        self._pristine = np.memmap(path, np.uint8, "r", offset, (size,))
        self._text = np.ctypeslib.as_array((ctypes.c_ubyte * size).from_address(base + address))
        if not np.array_equal(self._text, self._pristine):
            raise OSError(0, "the library in memory differs from its file")
        capacity = 1 << (2 * len(sites)).bit_length()
        self._log = np.frombuffer(mmap.mmap(-1, 4 * (capacity + 3)), np.uint32)
        self._ring = self._log[1:-2]
        code = b"".join(_wrapper(name).ljust(_STUB_BYTES) for name in WRAPPED)
        code += _handler(base + address, size, self._pristine.ctypes.data, self._log.ctypes.data, capacity - 1)
        self._code = np.frombuffer(mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE), np.uint8)
        self._code[: len(code)] = np.frombuffer(code, np.uint8)
        _protect(self._code.ctypes.data, len(code), mmap.PROT_READ | mmap.PROT_EXEC)
        _protect(base + address, size, _RWX)
        for number, function in enumerate(WRAPPED):
            for slot in map(int, scan[function]):
                _protect(base + slot, 8, mmap.PROT_READ | mmap.PROT_WRITE)
                ctypes.c_uint64.from_address(base + slot).value = self._code.ctypes.data + number * _STUB_BYTES
        action = Action(Handler(self._code.ctypes.data + len(WRAPPED) * _STUB_BYTES), flags=_SA_SIGINFO)
        _LIBC.sigaction(signal.SIGTRAP, ctypes.byref(action), None)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # Never freed: the library still traps as Python exits.
        self._text[sites] = _INT3

    def _since(self, cursor: int) -> Any:
        start = int(self._log[cursor])
        self._log[cursor] = self._log[_COUNT]
        return self._ring[np.arange(start, self._log[cursor]) % len(self._ring)]

    def newly_hit(self) -> Any:
        """The blocks first hit since the last call, in this child or in one that died."""
        return self._since(_READ_BY_DRIVER) if self._log[_COUNT] != self._log[_READ_BY_DRIVER] else None

    def before_fork(self) -> None:
        """Spare the next child the traps that earlier ones took."""
        sites = self._since(_READ_BY_SERVER)
        self._text[sites] = self._pristine[sites]
