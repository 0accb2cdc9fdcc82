"""Runs the user's script with a stand-in for the GPU's driver, which sends each launch to fencepost.

Everything up to the launch is Triton's own: the autotuner, the specialisation of arguments, and the compiler.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import inspect
import os
import runpy
import socket
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

import numpy as np
import triton
import triton.testing
from triton.backends.compiler import GPUTarget

from . import wire
from .process import die_with

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug", "sanitize_overflow")
_SHARED_BYTES = {80: 163 << 10, 86: 99 << 10, 89: 99 << 10, 90: 227 << 10}  # the most for one block
_ALIGNED = 1 << 20


def _allocation(tensor: Any) -> tuple[int, int, int]:
    """The address and size of the whole allocation that an array or tensor is a view of, and its offset there."""
    if not isinstance(tensor, np.ndarray):
        storage = tensor.untyped_storage()
        return storage.data_ptr(), storage.nbytes(), tensor.data_ptr() - storage.data_ptr() if tensor.numel() else 0
    root = tensor
    while isinstance(root.base, np.ndarray):
        root = root.base
    start, end = (getattr(np, "byte_bounds", None) or np.lib.array_utils.byte_bounds)(root)
    return start, end - start, tensor.__array_interface__["data"][0] - start


class _Array(np.ndarray):
    """What Triton asks of a tensor."""

    def data_ptr(self) -> int:
        return _ALIGNED + _allocation(self)[2]  # as a GPU's allocator would place it

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> Any:
        return self.copy()

    def copy_(self, other: Any) -> None:
        self[...] = other


def _adapted(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return (
        value.view(_Array)
        if isinstance(value, np.ndarray)
        else tuple(map(_adapted, value))
        if type(value) is tuple
        else value
    )


def _passed(source: Any, arguments: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """The arguments that have not become constants."""

    def leaves(name: str, type_: Any, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(type_, tuple):
            for at, pair in enumerate(zip(type_, value)):
                yield from leaves(f"{name}_{at}", *pair)
        elif type_ != "constexpr" and name not in source.constants:
            yield name, float(value) if type_.startswith(("fp", "bf")) else value

    for (name, type_), value in zip(source.signature.items(), arguments):
        yield from leaves(name, type_, value)


class _Driver:
    def __init__(self, line: socket.socket, arch: int, most_bytes: int) -> None:
        self._line, self._arch, self._most_bytes, self._lock = line, arch, most_bytes, threading.RLock()
        self._kernels: dict[int, dict[str, Any]] = {}  # by the id of the source, which the compiled kernel keeps alive
        self._trial = False
        self.utils = self

    def send(self, word: str, content: Any = None) -> None:
        with self._lock:
            self._line.sendall(wire.encode([word, content]))

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self._arch, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("cpu")

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        return {
            "max_shared_mem": _SHARED_BYTES[self._arch],
            "multiprocessor_count": 4,
            "max_num_regs": 65536,
            "warpSize": 32,
        }

    def load_binary(self, *_: object) -> tuple[int, ...]:
        """A module, a function, registers and spills; and in later releases the most threads."""
        wanted = inspect.getsource(triton.compiler.CompiledKernel._init_handles)
        return (1, 1, 64, 0, 1024)[: 4 + ("n_max_threads" in wanted)]

    def unload_module(self, module: object) -> None:
        pass

    def get_benchmarker(self) -> Callable[..., Any]:
        return self.benchmark

    def benchmark(self, function: Callable[[], object], *_: object, quantiles: Any = None, **__: object) -> Any:
        """Each configuration is checked once and leaves no trace. All take the same time, so the first is chosen."""
        self._trial = True
        try:
            function()
        finally:
            self._trial = False
        return [1.0] * len(quantiles) if quantiles else 1.0

    def front_end(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def make_ir(source: Any, *arguments: Any, **named: Any) -> Any:
            module = original(source, *arguments, **named)
            options = next(each for each in (*arguments, *named.values()) if hasattr(each, "num_warps"))
            given = {name: value for name in _OPTIONS if (value := getattr(options, name, None)) is not None}
            self._kernels[id(source)] = {"name": source.name, "ttir": module.str(), "options": given}
            self.send("compiling", self._kernels[id(source)])
            return module

        return make_ir

    def compiler(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def compile_(source: Any, *arguments: Any, **named: Any) -> Any:
            self._kernels.pop(id(source), None)
            try:
                compiled = original(source, *arguments, **named)
            except Exception:
                self.send("crashed" if id(source) in self._kernels else "compiled", self._kernels.get(id(source)))
                raise
            self.send("compiled")
            if id(source) in self._kernels:
                code = {"ptx": compiled.asm["ptx"], "shared": compiled.metadata.shared}
                self._kernels[id(source)]["code"] = {**code, "threads": 32 * compiled.metadata.num_warps}
            return compiled

        return compile_

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(*arguments: Any) -> None:
            kernel = {**self._kernels.get(id(source), {"name": metadata.name}), "grid": [int(n) for n in arguments[:3]]}
            try:
                if "code" not in kernel or kernel["options"].get("num_ctas", 1) > 1:
                    raise NotImplementedError("it is not a @triton.jit kernel on single blocks")
                if all(kernel["grid"]):
                    self._launch(kernel, dict(_passed(source, tuple(map(_adapted, arguments[9:])))))
            except NotImplementedError as why:
                self.send("skipped", {**kernel, "why": str(why)})

        return launch

    def _launch(self, kernel: dict[str, Any], given: dict[str, Any]) -> None:
        names: dict[int, str] = {}
        buffers, arguments = {}, []
        for name, value in given.items():
            if isinstance(value, (int, float)):
                arguments.append(value if isinstance(value, float) else int(value))
                continue
            tensor = (
                value
                if isinstance(value, np.ndarray) or hasattr(value, "untyped_storage")
                else getattr(value, "base", None)
            )
            if (
                hasattr(value, "block_shape")
                or not hasattr(tensor, "dtype")
                or str(getattr(tensor, "device", "cpu")) != "cpu"
            ):
                raise NotImplementedError(f"{name} is not a NumPy array, a CPU tensor or a number")
            start, size, offset = _allocation(tensor)
            if start not in names or not size:
                names[start] = name
            if size > len(buffers.setdefault(names[start], np.zeros(0, np.uint8))):
                buffers[names[start]] = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(start))
            arguments.append([names[start], offset])
        if sum(map(len, buffers.values())) > self._most_bytes:
            raise NotImplementedError(f"its buffers are past the limit of {self._most_bytes >> 30} GiB")
        with self._lock:
            sys.stdout.flush()
            self.send(
                "launch", {**kernel, "arguments": arguments, "buffers": list(buffers.items()), "trial": self._trial}
            )
            for name, start, data in wire.receive(self._line):
                buffers[name][start : start + len(data)] = data


def _take_over(driver: _Driver) -> None:
    triton.runtime.driver.set_active(driver)  # pyright: ignore[reportArgumentType]
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = driver.benchmark
    # No binary is needed, and the assembler refuses a script whose path is not ASCII.
    backends = importlib.import_module("triton.backends").backends
    backends["nvidia"].compiler.make_cubin = staticmethod(lambda *_: b"none")
    source = triton.compiler.ASTSource
    source.make_ir = driver.front_end(source.make_ir)
    triton.compile = triton.compiler.compile = driver.compiler(triton.compiler.compile)

    def adapting(run: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *given, **named: run(
            self, *map(_adapted, given), **{k: _adapted(v) for k, v in named.items()}
        )

    for kind in (triton.runtime.JITFunction, triton.runtime.Autotuner):
        kind.run = adapting(kind.run)


def main(control: int, parent: int, arguments: list[str]) -> None:
    die_with(parent)
    line = socket.socket(fileno=control)
    line.set_inheritable(False)
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"
    _take_over(_Driver(line, int(arguments[0]), int(arguments[1])))
    sys.argv = arguments[2:]
    sys.path.insert(0, str(Path(sys.argv[0]).absolute().parent))
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        with contextlib.suppress(AttributeError):
            while frames.tb_frame.f_code.co_filename != sys.argv[0]:  # pyright: ignore[reportOptionalMemberAccess]
                frames = frames.tb_next  # pyright: ignore[reportOptionalMemberAccess]
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
