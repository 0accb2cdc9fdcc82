"""Runs the user's script with a stand-in for the GPU's driver, which sends each launch to fencepost.

Everything up to the launch is Triton's own: the autotuner, the specialisation of arguments, and the compiler.
"""

from __future__ import annotations

import importlib
import inspect
import os
import runpy
import socket
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, Callable

import triton
import triton.testing
from triton.backends.compiler import GPUTarget

from . import launch_tools, messages
from .launch_arguments import CannotJudge, adapted, passed, with_buffers
from .launch_imports import after_import
from .launch_messages import Code, Compiled, Compiling, Crashed, Kernel, Launch, Skipped, Writes
from .process import die_with

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug", "sanitize_overflow")
_SHARED_BYTES = {80: 163 << 10, 86: 99 << 10, 89: 99 << 10, 90: 227 << 10}  # the most for one block
_LAUNCHER_PREAMBLE = 9  # A launcher's first arguments are the grid, and then the stream, function, metadata and hooks.


class _Driver:
    def __init__(self, line: socket.socket, arch: int, most_bytes: int) -> None:
        self.utils = self
        self._line = line
        self._arch = arch
        self._most_bytes = most_bytes
        self._lock = threading.RLock()
        # Both by the id of the source, which the compiled kernel keeps alive.
        self._kernels: dict[int, Kernel] = {}
        self._codes: dict[int, Code] = {}
        self._is_trial = False

    def _send(self, message: tuple[Any, ...]) -> None:
        with self._lock:
            messages.send(self._line, message)

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self._arch, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("cuda", 0)

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        return {
            "max_shared_mem": _SHARED_BYTES[self._arch],
            "multiprocessor_count": 4,
            "max_num_regs": 65536,
            "warpSize": 32,
        }

    def load_binary(self, *_: object) -> tuple[int, ...]:
        """A module, a function, registers and spills; and in later releases the most threads."""
        if "n_max_threads" in inspect.getsource(triton.compiler.CompiledKernel._init_handles):
            return 1, 1, 64, 0, 1024
        return 1, 1, 64, 0

    def unload_module(self, module: object) -> None:
        pass

    def get_benchmarker(self) -> Callable[..., Any]:
        return self.benchmark

    def benchmark(self, function: Callable[[], object], *_: object, quantiles: Any = None, **__: object) -> Any:
        """Each configuration is checked once and leaves no trace. All take the same time, so the first is chosen."""
        self._is_trial = True
        try:
            function()
        finally:
            self._is_trial = False
        return [1.0] * len(quantiles) if quantiles else 1.0

    def front_end(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def make_ir(source: Any, *arguments: Any, **named: Any) -> Any:
            module = original(source, *arguments, **named)
            options = next(value for value in (*arguments, *named.values()) if hasattr(value, "num_warps"))
            given = {name: value for name in _OPTIONS if (value := getattr(options, name, None)) is not None}
            self._kernels[id(source)] = Kernel(name=source.name, ttir=module.str(), options=given)
            self._send(Compiling(self._kernels[id(source)]))
            return module

        return make_ir

    def compiler(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def compile_(source: Any, *arguments: Any, **named: Any) -> Any:
            self._kernels.pop(id(source), None)
            self._codes.pop(id(source), None)
            try:
                compiled = original(source, *arguments, **named)
            except Exception:
                kernel = self._kernels.get(id(source))
                self._send(Crashed(kernel) if kernel else Compiled())
                raise
            self._send(Compiled())
            if id(source) in self._kernels:
                threads = 32 * compiled.metadata.num_warps
                self._codes[id(source)] = Code(
                    ptx=compiled.asm["ptx"], shared=compiled.metadata.shared, threads=threads
                )
            return compiled

        return compile_

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(*arguments: Any) -> None:
            grid = [int(extent) for extent in arguments[:3]]
            try:
                self._launch(source, grid, arguments[_LAUNCHER_PREAMBLE:])
            except CannotJudge as reason:
                self._send(Skipped(metadata.name, grid, str(reason)))

        return launch

    def _launch(self, source: Any, grid: list[int], given: tuple[Any, ...]) -> None:
        kernel = self._kernels.get(id(source))
        code = self._codes.get(id(source))
        if kernel is None or code is None or kernel["options"].get("num_ctas", 1) > 1:
            raise CannotJudge("it is not a @triton.jit kernel on single blocks")
        if not all(grid):
            return
        arguments, buffers = with_buffers(dict(passed(source, adapted(given))))
        if sum(map(len, buffers.values())) > self._most_bytes:
            raise CannotJudge(f"its buffers are past the limit of {self._most_bytes >> 30} GiB")
        with self._lock:
            sys.stdout.flush()
            self._send(Launch(kernel, code, grid, arguments, list(buffers.items()), self._is_trial))
            for name, start, data in messages.receive(self._line, Writes).spans:
                buffers[name][start : start + len(data)] = data


def _take_over_torch(arch: int) -> None:
    from . import launch_cuda, launch_torch

    launch_cuda.install(arch)
    launch_torch.install(lambda allocation: None)


def _take_over(driver: _Driver) -> None:
    launch_tools.install()
    triton.runtime.driver.set_active(driver)  # pyright: ignore[reportArgumentType]
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = driver.benchmark
    # No binary is needed, and the assembler refuses a script whose path is not ASCII.
    backends = importlib.import_module("triton.backends").backends
    backends["nvidia"].compiler.make_cubin = staticmethod(lambda *_: b"none")
    source = triton.compiler.ASTSource
    source.make_ir = driver.front_end(source.make_ir)
    triton.compile = triton.compiler.compile = driver.compiler(triton.compiler.compile)

    def adapting(run: Callable[..., Any]) -> Callable[..., Any]:
        def run_adapted(self: object, *given: Any, **named: Any) -> Any:
            return run(self, *map(adapted, given), **{name: adapted(value) for name, value in named.items()})

        return run_adapted

    for kind in (triton.runtime.JITFunction, triton.runtime.Autotuner):
        kind.run = adapting(kind.run)


def main(control: int, parent: int, arguments: list[str]) -> None:
    die_with(parent)
    line = socket.socket(fileno=control)
    line.set_inheritable(False)
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"
    arch, most_bytes, *sys.argv = arguments
    _take_over(_Driver(line, int(arch), int(most_bytes)))
    after_import("torch", lambda _: _take_over_torch(int(arch)))
    script = sys.argv[0]
    sys.path.insert(0, str(Path(script).absolute().parent))
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != script:  # Our own frames would only be in the way.
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
