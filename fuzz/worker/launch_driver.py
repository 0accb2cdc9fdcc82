"""A stand-in for Triton's driver of the GPU.

Everything up to the launch is Triton's own: the autotuner, the specialisation of arguments, and the compiler.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import inspect
import math
import threading
import uuid
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

import triton
import triton.testing
from triton.backends.compiler import GPUTarget

from .launch_arguments import with_wide_integers
from .launch_arrays import adapted
from .launch_devices import DEVICES, MILLISECONDS, REGISTERS
from .launch_launcher import Binary, Launcher
from .launch_messages import Compiled, Compiling, Crashed, Judge, Kernel, Purpose
from .triton_code import code_of

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "debug", "sanitize_overflow")
_OPTIONS += ("matrix_instr_nonkdim", "kpack", "waves_per_eu")  # AMD's
_LAUNCHER_PREAMBLE = 9  # A launcher's first arguments are the grid, and then the stream, function, metadata and hooks.
_BENCHMARKS = ("do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton")

_ir = importlib.import_module("triton._C.libtriton").ir


class _FrontEnd(NamedTuple):
    """A call of it, without the context, which is large."""

    source: Any
    make_ir: Callable[..., Any]
    arguments: dict[str, Any]


@functools.cache
def _reports_most_threads() -> bool:
    return "n_max_threads" in inspect.getsource(triton.compiler.CompiledKernel._init_handles)


class Driver:
    def __init__(self, judge: Judge, launcher: Launcher, arch: int | str) -> None:
        self.utils = self
        self._judge = judge
        self._launcher = launcher
        self._arch = arch
        self._device = DEVICES[arch]
        self._lock = threading.RLock()
        self._compiling: Kernel | None = None
        self._binaries: dict[str, Binary] = {}  # by Triton's hash
        self._front_ends: dict[str, _FrontEnd] = {}  # by the TTIR that each made
        self._trials = 0  # by the autotuner that is at work

    def get_current_target(self) -> GPUTarget:
        return GPUTarget(self._device.backend, self._arch, self._device.warp)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        pass

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return self._device.capability

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("cuda", 0)

    def get_device_interface(self) -> Any:
        return importlib.import_module("torch").cuda

    def get_empty_cache_for_benchmark(self) -> Any:
        return importlib.import_module("torch").zeros(1, device="cuda")

    def clear_cache(self, cache: object) -> None:
        pass

    def set_printf_fifo_size(self, size: int) -> None:
        pass

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        return {
            "max_shared_mem": self._device.shared,
            "multiprocessor_count": self._device.multiprocessors,
            "max_num_regs": REGISTERS,
            "warpSize": self._device.warp,
            "max_threads_per_sm": self._device.threads,
            "arch": self._arch,
            "sm_clock_rate": 1_410_000,
            "mem_clock_rate": 1_593_000,
            "mem_bus_width": 5120,
        }

    def load_binary(self, *_: object) -> tuple[int, ...]:
        """A module, a function, registers and spills; and in later releases the most threads."""
        return (1, 1, 64, 0, 1024) if _reports_most_threads() else (1, 1, 64, 0)

    def unload_module(self, module: object) -> None:
        pass

    def get_benchmarker(self) -> Callable[..., Any]:
        return self.benchmark

    @contextlib.contextmanager
    def _launching_for(self, purpose: Purpose, *, wants_outputs: bool) -> Iterator[None]:
        launcher = self._launcher
        before = (launcher.purpose, launcher.wants_outputs)
        if launcher.purpose != "trial":
            launcher.purpose = purpose
            launcher.wants_outputs = launcher.wants_outputs and wants_outputs
        try:
            yield
        finally:
            launcher.purpose, launcher.wants_outputs = before

    def benchmark(
        self,
        fn: Callable[[], object],
        warmup: object = None,
        rep: object = None,
        grad_to_none: Any = None,
        quantiles: Any = None,
        return_mode: str = "mean",
        **_: object,
    ) -> Any:
        """It runs the function once, and everything takes the same time."""
        for tensor in grad_to_none or ():
            tensor.grad = None
        with self._launching_for("benchmark", wants_outputs=False):
            fn()
        if quantiles is not None and len(quantiles) > 1:
            return [MILLISECONDS] * len(quantiles)
        return [MILLISECONDS] if quantiles is None and return_mode == "all" else MILLISECONDS

    def tuner(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **named: Any) -> Any:
            self._trials = 0
            return original(*arguments, **named)

        return run

    def trial(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """Each configuration is checked and leaves no trace. The first wins, and its launch is then a repeat."""

        def bench(*arguments: Any, **named: Any) -> Any:
            self._trials += 1
            with self._launching_for("trial", wants_outputs=self._trials == 1):
                return original(*arguments, **named)

        return bench

    def front_end(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def make_ir(source: Any, *arguments: Any, **named: Any) -> Any:
            module = original(source, *arguments, **named)
            bound = inspect.signature(original).bind(source, *arguments, **named).arguments
            options = {name: value for name in _OPTIONS if (value := getattr(bound["options"], name, None)) is not None}
            text = module.str()
            kept = {name: value for name, value in bound.items() if name not in ("self", "context")}
            self._front_ends[text] = _FrontEnd(source, original, kept)
            self._compiling = Kernel(name=source.name, ttir=text, options=options)
            self._judge.tell(Compiling(self._compiling))
            return module

        return make_ir

    def widened(self, ttir: str, names: list[str]) -> str | None:
        if ttir not in self._front_ends:
            return None
        source, make_ir, arguments = self._front_ends[ttir]
        if any(each.name in names and each.annotation_type not in ("", "i64", "u64") for each in source.fn.params):
            return None  # Triton keeps a declared type, whatever the value.
        source = copy.copy(source)
        source.signature = with_wide_integers(source.signature, names)
        context = _ir.context()
        _ir.load_dialects(context)
        triton.compiler.make_backend(self.get_current_target()).load_dialects(context)
        try:
            return make_ir(source, context=context, **arguments).str()
        except Exception:  # The front end runs the user's own code.
            return None

    def compiler(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def compile_(*arguments: Any, **named: Any) -> Any:
            with self._lock:
                self._compiling = None
                try:
                    compiled = original(*arguments, **named)
                except Exception:
                    if self._compiling:
                        self._launcher.hear(self._judge.crashed(Crashed(self._compiling)))
                    raise
                finally:
                    self._judge.tell(Compiled())
                self._note(compiled)
                return compiled

        return compile_

    def _note(self, compiled: Any) -> None:
        """If the front end did not run, the kernel came from Triton's cache, or from a file."""
        if self._compiling and "llir" in compiled.asm:
            metadata = compiled.metadata
            code = code_of(compiled.asm, metadata._asdict())
            self._binaries[metadata.hash] = Binary(metadata.hash, self._compiling, code)

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(*arguments: Any) -> None:
            grid = [int(extent) for extent in arguments[:3]]
            values = adapted(arguments[_LAUNCHER_PREAMBLE:])
            binary = self._binaries.get(metadata.hash)
            if math.prod(grid) <= 0:  # Triton's own launcher does nothing then.
                return
            with self._lock:
                if binary is None:
                    self._launcher.skip(metadata.name, grid, values, "it is not a @triton.jit kernel")
                elif binary.kernel["options"].get("num_ctas", 1) > 1:
                    self._launcher.skip(metadata.name, grid, values, "clusters of blocks are not modelled")
                else:
                    self._launcher.launch(binary, grid, source, values)

        return launch


def _adapting(run: Callable[..., Any]) -> Callable[..., Any]:
    def run_adapted(self: object, *given: Any, **named: Any) -> Any:
        return run(self, *map(adapted, given), **{name: adapted(value) for name, value in named.items()})

    return run_adapted


def _take_over_backend(backend: Any) -> None:
    # No binary is needed, and NVIDIA's assembler refuses a script whose path is not ASCII.
    backend.make_cubin = backend.make_hsaco = staticmethod(lambda *_: b"none")
    # Whichever cache the script chooses, this run neither takes another's kernels from it nor spoils them.
    this_run = uuid.uuid4().hex
    backend.hash = lambda self: f"{self.target}-{this_run}"


def take_over(driver: Driver) -> None:
    active: Any = driver
    triton.runtime.driver.set_active(active)
    if hasattr(triton.runtime.driver, "_default"):
        triton.runtime.driver._default = active
    for name in _BENCHMARKS:
        setattr(triton.testing, name, driver.benchmark)
    _take_over_backend(type(triton.compiler.make_backend(driver.get_current_target())))
    source = triton.compiler.ASTSource
    source.make_ir = driver.front_end(source.make_ir)
    triton.compile = triton.compiler.compile = driver.compiler(triton.compiler.compile)
    tuner: Any = triton.runtime.Autotuner
    tuner._bench = driver.trial(tuner._bench)
    tuner.run = _adapting(driver.tuner(tuner.run))
    triton.runtime.JITFunction.run = _adapting(triton.runtime.JITFunction.run)
