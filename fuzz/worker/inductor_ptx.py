"""Inductor's Triton back end with no GPU: each kernel is compiled for sm_80 as Inductor asks, and run on the CPU.

It imports nothing of the worker's, so that a reproducer can run it by path.
"""

# pyright: reportMissingImports=false

from __future__ import annotations

import ctypes
import importlib
import os
import sys
from typing import Any, Callable

import numpy as np
import triton
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from triton.backends.compiler import GPUTarget

_TARGET = GPUTarget("cuda", 80, 32)
SETTINGS = {"cpu_backend": "triton", "triton.autotune_pointwise": False}
EXECUTOR = ["ptx"]  # or "ttir", which runs the front end's TTIR and so leaves Triton's compiler out


class Unknown(Exception):
    """Our machine cannot say."""


class Fault(Exception):
    """The kernel misbehaves."""


class _Driver:
    def get_current_target(self) -> GPUTarget:
        return _TARGET

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0


def _execute(kernel: Any, grid: Any, given: list[Any]) -> None:
    sys.path += [each for each in [os.environ["FENCEPOST_PTX"]] if each not in sys.path]
    ptx, ttir = map(importlib.import_module, ("ptx", "ttir"))
    buffers, arguments = {}, []
    for each in given:
        if hasattr(each, "untyped_storage"):
            start, size = each.untyped_storage().data_ptr(), each.untyped_storage().nbytes()
            buffers[hex(start)] = (
                np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(start)) if size else np.zeros(0, np.uint8)
            )
            each = ttir.Pointer(hex(start), each.data_ptr() - start if each.numel() else 0)
        arguments.append(each)
    if EXECUTOR[0] == "ttir":
        try:
            module = ttir.read(kernel.asm.get("source") or kernel.asm["ttir"])
            run = ttir.execute(module, module.kernel(), grid, arguments, buffers)
        except (ttir.Unreadable, ttir.Undefined) as reason:
            raise Unknown(str(reason)) from None
        if any("assumption" in each for each in run.doubts):
            raise RuntimeError("a device-side assertion fails")
        for fault in run.faults.values():
            if fault.kind == "out-of-bounds":
                raise Fault(fault.description)
        for each in run.buffers:
            buffers[each.name][:] = each.ends[0, : each.size]
        return
    kernel.parsed = getattr(kernel, "parsed", None) or ptx.parse(kernel.asm["ptx"])
    try:
        ptx.launch(kernel.parsed, grid, dict(enumerate(arguments)), shared=kernel.metadata.shared, buffers=buffers)
    except ptx.Fault as fault:
        raise Fault(str(fault)) from None
    except ptx.Unknown as unknown:
        if "__assertfail" in kernel.asm["ptx"] and any(each in str(unknown) for each in ("assert", ".param", "call")):
            raise RuntimeError("a device-side assertion fails") from None
        raise Unknown(f"the PTX machine does not know {unknown}") from None


class _Kernel:
    """Stands where the autotuner keeps its `@triton.jit` function."""

    def __init__(self, tuner: Any) -> None:
        self._function, self._meta, self._config, self._compiled = tuner.fn, tuner.triton_meta, tuner.configs[0], None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def launch(*given: Any, **named: Any) -> None:
            constants = {**self._meta["constants"], **self._config.kwargs}
            constants = {self._function.arg_names[k] if isinstance(k, int) else k: v for k, v in constants.items()}
            if self._compiled is None:
                source = triton.compiler.ASTSource(
                    self._function, self._meta["signature"], constants, self._meta["configs"][0]
                )
                options = {"num_warps": self._config.num_warps, "num_stages": self._config.num_stages}
                self._compiled = triton.compile(source, _TARGET, {**options, "debug": True, "sanitize_overflow": False})
            passed = [each for name, each in zip(self._function.arg_names, given) if name not in constants]
            _execute(self._compiled, grid(named) if callable(grid) else grid, passed)

        return launch


def install() -> None:
    """The autotuner's path for Triton's interpreter launches its first configuration, and needs no device."""

    def precompile(tuner: Any, *_: object, **__: object) -> None:
        if not isinstance(tuner.fn, _Kernel):
            tuner.fn, tuner.triton_interpret, tuner._cache_eligible = _Kernel(tuner), True, False

    triton.runtime.driver.set_active(_Driver())  # pyright: ignore[reportArgumentType]
    CachingAutotuner.precompile = precompile
    importlib.import_module("triton.backends").backends["nvidia"].compiler.make_cubin = staticmethod(lambda *_: b"none")
