"""Inductor's Triton back end with no GPU: each kernel is compiled for sm_80 as Inductor asks, and run on the CPU.

It imports nothing of the worker's, so that a reproducer can run it by path. Reproducers that are already published
use `install` and `SETTINGS`, and know `Fault` by its name.
"""

# pyright: reportMissingImports=false

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
import triton
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from triton.backends.compiler import GPUTarget

_TARGET = GPUTarget("cuda", 80, 32)
SETTINGS = {"cpu_backend": "triton", "triton.autotune_pointwise": False}

_executor = "ptx"  # Not a kernel's own, since Inductor keeps kernels from one compilation to the next.


class Unknown(Exception):
    """Our machine cannot say."""

    reproducer_word = "unable"


class Fault(Exception):
    """The kernel misbehaves."""

    reproducer_word = "wrong"


class Broken(Exception):
    """A defect in this module or in the machine. It says nothing of PyTorch."""

    reproducer_word = "unable"


class _AssertionFails(Exception):
    """The kernel refuses its input."""


@contextlib.contextmanager
def _our_code() -> Iterator[None]:
    """We are called from inside PyTorch, so an exception of ours would otherwise pass for its refusal."""
    try:
        yield
    except _AssertionFails:
        raise RuntimeError("a device-side assertion fails") from None
    except (Unknown, Fault, MemoryError):
        raise
    except Exception as error:
        raise Broken(f"the stand-in for a GPU raised {error!r}") from error


def is_from_compiler(error: Exception) -> bool:
    return any(
        frame.f_code is _Kernel.compile_for_target.__code__ for frame, _ in traceback.walk_tb(error.__traceback__)
    )


class _Driver:
    def get_current_target(self) -> GPUTarget:
        return _TARGET

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0


def _oracle(name: str) -> Any:
    folder = os.environ["FENCEPOST_PTX"]
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)


def _bytes_of(storage: Any) -> np.ndarray[Any, Any]:
    """A view, so that the kernel's stores reach the tensor."""
    if not storage.nbytes():
        return np.zeros(0, np.uint8)
    return np.ctypeslib.as_array((ctypes.c_uint8 * storage.nbytes()).from_address(storage.data_ptr()))


def _execute(kernel: Any, grid: Any, values: list[Any]) -> None:
    buffers = {}
    arguments = []
    for value in values:
        if hasattr(value, "untyped_storage"):
            storage = value.untyped_storage()
            name = hex(storage.data_ptr())
            offset = value.data_ptr() - storage.data_ptr() if value.numel() else 0
            buffers[name] = _bytes_of(storage)
            arguments.append(_oracle("ttir").Pointer(name, offset))
        else:
            arguments.append(value)
    if _executor == "ttir":
        _execute_ttir(kernel, grid, arguments, buffers)
    else:
        _execute_ptx(kernel, grid, arguments, buffers)


def _execute_ttir(kernel: Any, grid: Any, arguments: list[Any], buffers: dict[str, Any]) -> None:
    ttir = _oracle("ttir")
    try:
        module = ttir.read(kernel.asm.get("source") or kernel.asm["ttir"])
        run = ttir.execute(module, module.kernel(), grid, arguments, buffers)
    except (ttir.Unreadable, ttir.Undefined) as reason:
        raise Unknown(str(reason)) from None
    if run.false_assumption:
        raise _AssertionFails
    for fault in run.faults.values():
        if fault.kind == "out-of-bounds":
            raise Fault(fault.description)
    for buffer in run.buffers:
        buffers[buffer.name][:] = buffer.ends[0, : buffer.size]


def _execute_ptx(kernel: Any, grid: Any, arguments: list[Any], buffers: dict[str, Any]) -> None:
    ptx = _oracle("ptx")
    try:
        if not hasattr(kernel, "parsed"):
            kernel.parsed = ptx.parse(kernel.asm["ptx"])
    except ptx.Unknown as unknown:
        raise Unknown(str(unknown)) from None
    try:
        ptx.launch(kernel.parsed, grid, dict(enumerate(arguments)), shared=kernel.metadata.shared, buffers=buffers)
    except ptx.AssertionFailed:
        raise _AssertionFails from None
    except ptx.Fault as fault:
        raise Fault(str(fault)) from None
    except ptx.Unknown as unknown:
        raise Unknown(f"the PTX machine does not know {unknown}") from None


class _Kernel:
    """Stands where the autotuner keeps its `@triton.jit` function."""

    def __init__(self, tuner: Any) -> None:
        self._function = tuner.fn
        self._meta = tuner.triton_meta
        self._config = tuner.configs[0]
        self._compiled = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def _constants(self) -> dict[str, Any]:
        """Older releases give a constant's position, and not its name."""
        names = self._function.arg_names
        constants = {**self._meta["constants"], **self._config.kwargs}
        return {names[key] if isinstance(key, int) else key: value for key, value in constants.items()}

    def compile_for_target(self) -> Any:
        with _our_code():
            signature, attributes = self._meta["signature"], self._meta["configs"][0]
            source = triton.compiler.ASTSource(self._function, signature, self._constants(), attributes)
            options = {
                "num_warps": self._config.num_warps,
                "num_stages": self._config.num_stages,
                "debug": True,
                "sanitize_overflow": False,
            }
        return triton.compile(source, _TARGET, options)

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def launch(*values: Any, **named: Any) -> None:
            if self._compiled is None:
                self._compiled = self.compile_for_target()
            blocks = grid(named) if callable(grid) else grid
            with _our_code():
                constants = self._constants()
                passed = [value for name, value in zip(self._function.arg_names, values) if name not in constants]
                _execute(self._compiled, blocks, passed)

        return launch


def _precompile(tuner: Any, *_: object, **__: object) -> None:
    """The autotuner's path for Triton's interpreter launches its first configuration, and needs no device."""
    with _our_code():
        if not isinstance(tuner.fn, _Kernel):
            tuner.fn = _Kernel(tuner)
            tuner.triton_interpret = True
            tuner._cache_eligible = False


def install(executor: str = "ptx") -> None:
    """The executor "ttir" runs the front end's TTIR, and so leaves Triton's compiler out."""
    global _executor
    _executor = executor
    triton.runtime.driver.set_active(_Driver())  # pyright: ignore[reportArgumentType]
    CachingAutotuner.precompile = _precompile
    importlib.import_module("triton.backends").backends["nvidia"].compiler.make_cubin = staticmethod(lambda *_: b"none")
