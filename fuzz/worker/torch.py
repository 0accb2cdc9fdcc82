"""The adapter for PyTorch: eager calls, the symbolic layer, and `torch.compile`."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable, cast

import numpy as np
import torch

from .answers import Unsupported
from .calls import torch as calls
from .calls.torch_eager import against_eager, effects
from .calls.torch_errors import answer_for, one_line
from .calls.torch_types import (
    COMPILE_STEP,
    CallReport,
    CompileBuild,
    EagerBuild,
    MachineReport,
    ShapeOnly,
    Timed,
    TorchFacts,
    operator_of,
)
from .guard import GuardedBuffers
from .probing import problem_of, vector_widths

_Run = Callable[[Any], Any]

_BUFFERS = GuardedBuffers()
_MOST_SENT = 1 << 20
_MOST_COMPILES = 3  # One fewer for a composed program, which is dearer.
_MOST_NUMPY_AXES = 32
_VECTOR_BITS = {"AVX2": 256, "AVX512": 512, "SVE256": 256, "VSX": 256, "Z VECTOR": 256}  # by ATen's CPU capability


def describe() -> TorchFacts:
    """What is imported here is not imported again after a crash."""
    torch.set_num_threads(1)
    # PyTorch replaces its thread pool at the first use after a fork. If autograd's threads race to do that, it aborts.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
    capability = torch.backends.cpu.get_cpu_capability()
    # A cache that is shared between releases or processors gives spurious errors.
    cache = f"fencepost-inductor-{os.getuid()}-{torch.__version__}-{capability}"
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path(tempfile.gettempdir()) / cache))
    _link_faster()
    for module in (
        "torch._dynamo",
        "torch._inductor.compile_fx",
        f"{__package__}.torch_ranges",
        f"{__package__}.torch_call",
    ):
        importlib.import_module(module)
    return {
        "release": torch.__version__,
        "commit": torch.version.git_version,
        "numpy": np.__version__,
        "backends": _backends(),
        "no_gpu": problem_of(lambda: torch.zeros(1, device="cuda")) if torch.version.cuda else "this build has no CUDA",
        "operators": _cpu_operators(),
        "vector_bits": _VECTOR_BITS.get(capability),
        "vector_widths": vector_widths(),  # Inductor's own list costs a compilation for each entry.
    }


def _link_faster() -> None:
    """A third of a kernel's build is GNU ld reading PyTorch's libraries. GCC looks for `ld` in COMPILER_PATH."""
    if linker := shutil.which("ld.gold"):
        folder = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]) / "gold"
        with contextlib.suppress(OSError):  # Another worker has made it, or else GCC falls back on its own.
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "ld").symlink_to(linker)
        os.environ.setdefault("COMPILER_PATH", str(folder))


def _cpu_operators() -> list[str]:
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    with_kernel = [name for name in names if torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU")]
    return sorted({operator_of(name.removeprefix("aten::")) for name in with_kernel})


def _backends() -> list[str]:
    backends = []
    if shutil.which(os.environ.get("CXX", "g++")):
        backends.append("cpp")
    if importlib.util.find_spec("triton"):
        backends.append("triton")
    return backends


def warm() -> None:
    """The first compilation at each vector width takes many times as long as the next. With a GPU it would open it."""
    if "cpp" in _backends() and not torch.cuda.is_available():
        with contextlib.suppress(Exception):  # The first case will meet the same error, and report it.
            for bits in vector_widths() or [None]:
                calls.compile_with_inductor(lambda x: x.flip(0) + 1, {"cpp.simdlen": bits})(torch.ones(3))


def load(program: Any, build: EagerBuild) -> _Run:
    if task := build.get("task"):
        return importlib.import_module(f"{__package__}.torch_{task}").load(program)
    symbolic = importlib.import_module(f"{__package__}.torch_ranges")
    if program is None:
        return symbolic.analysed
    scope: dict[str, Any] = {"torch": torch}
    exec(program, scope)
    if "backend" not in build:
        return _eager(scope["f"], build)
    build = cast(CompileBuild, build)
    run = _compiled(scope["f"], build)
    run.artefacts = symbolic.all_analysed(build["indices"])  # pyright: ignore[reportFunctionMemberAccess]
    return run


@contextlib.contextmanager
def _pytorch_answers() -> Iterator[None]:
    """Nothing of ours may run inside this, since any exception is taken for PyTorch's."""
    try:
        yield
    except Exception as error:
        raise answer_for(error) from None


def _tensors(arrays: list[Any], build: EagerBuild, convert: Callable[[int, EagerBuild, Any], Any]) -> list[Any]:
    tensors = []
    for slot, array in enumerate(arrays):
        to_tensor = functools.partial(convert, slot, build)
        layout = build["layout"] if slot == 0 and array.ndim else "contiguous"
        if layout == "transposed":
            tensors.append(calls.transposed(array, to_tensor))
        elif layout == "strided":
            tensors.append(calls.strided(array, to_tensor))
        else:
            tensors.append(to_tensor(array))
    return tensors


def _to_tensor(slot: int, build: EagerBuild, array: Any) -> Any:
    device = build["device"]
    if device == "cpu":
        return torch.from_numpy(_BUFFERS.place(slot, array, build["guard"]))
    try:
        return torch.tensor(array, device="cpu" if device == "fake" else device)
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError(one_line(error)) from None


def _sendable(value: Any, has_data: bool) -> Any:
    if isinstance(value, (list, tuple)):
        return [_sendable(item, has_data) for item in value]
    if not isinstance(value, torch.Tensor):
        return np.array(value)
    with _pytorch_answers():
        if has_data and value.is_cuda:  # A kernel's failed assertion shows only now, and nothing may be left to copy.
            torch.cuda.synchronize()
        shape = list(map(int, value.shape))
        count = value.numel()
    if has_data and count <= _MOST_SENT and all(0 <= extent <= _MOST_SENT for extent in shape):
        with _pytorch_answers():
            copy = calls.read_back(value)
        if _numpy_can_hold(shape, copy.element_size()):
            return copy.numpy()
    return ShapeOnly(shape=shape)


def _numpy_can_hold(shape: list[int], element_size: int) -> bool:
    """NumPy limits the product of the other extents even where one is zero."""
    return len(shape) <= _MOST_NUMPY_AXES and element_size * math.prod(filter(None, shape)) <= sys.maxsize


def _eager(function: Callable[..., Any], build: EagerBuild) -> _Run:
    device = build["device"]

    def run(arrays: list[Any]) -> Any:
        tensors = _tensors(arrays, build, _to_tensor)
        with _pytorch_answers():
            if device == "fake":
                results = calls.call_on_fake_tensors(function, *tensors)
            elif tensors:
                results = function(*tensors)
            else:
                results = calls.call_with_default_device(device, function)
        return _sendable(results, has_data=device in ("cpu", "cuda"))

    return run


def _compiled(function: Callable[..., Any], build: CompileBuild) -> _Run:
    torch._dynamo.reset()
    torch._dynamo.config.cache_size_limit = _MOST_COMPILES - bool(build["eager"])
    device = build["device"]
    options = build["options"]
    machine = None
    if build["backend"] == "triton" and device == "cpu":
        machine = importlib.import_module(f"{__package__}.inductor_ptx")
        machine.install(build["executor"])
        options = {**options, **machine.SETTINGS}
    calls.allow_sizes_from_data(build["eager"] is not None)
    if build["backend"] == "aot_eager":
        compiled = calls.compile_without_inductor(function, build["dynamic"])
    else:
        compiled = calls.compile_with_inductor(function, options, build["dynamic"])
    if device != "cpu":
        function = functools.partial(calls.call_with_default_device, device, function)
        compiled = functools.partial(calls.call_with_default_device, device, compiled)

    oracle = build["eager"]
    backward = oracle is not None and oracle["backward"]
    backend_has_failed = False

    def eager(arrays: list[Any]) -> list[Any]:
        """Its results may be views of its inputs, so those are not in the guarded slots."""
        tensors = _tensors(arrays, build, lambda slot, build, array: torch.tensor(array.copy(), device=device))
        try:
            return effects(function, tensors, backward)
        except Exception as error:
            raise Unsupported(f"eager PyTorch refuses it ({type(error).__name__})") from None

    def run(arrays: list[Any]) -> Any:
        nonlocal backend_has_failed
        if backend_has_failed:  # PyTorch would compile again for each input set, and most likely fail again.
            raise Unsupported("it did not compile for an earlier input set")
        expected = eager(arrays) if oracle else []
        tensors = _tensors(arrays, build, _to_tensor)
        try:
            results = effects(compiled, tensors, backward) if oracle else compiled(*tensors)
        except Exception as error:
            report = _machine_report(machine, error) if machine else None
            if report:
                return report
            backend_has_failed = isinstance(error, torch._dynamo.exc.BackendCompilerFailed)
            raise answer_for(error, _step_of(error, machine)) from None
        if oracle is None:
            return _sendable(results, has_data=True)
        difference = against_eager(expected, results, arrays, eager, getattr(torch, oracle["coarsest"]))
        return [CallReport(**difference._asdict()) if difference else CallReport()]

    return _timed(run) if build["timed"] else run


def _machine_report(machine: Any, error: Exception) -> MachineReport | None:
    """None for an error of PyTorch's or Triton's. Raises a defect of the stand-in, even if PyTorch has wrapped it."""
    if isinstance(error, machine.Unknown):
        return MachineReport(unknown=one_line(error))
    if isinstance(error, machine.Fault):
        return MachineReport(fault=one_line(error))
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, machine.Broken):
            raise cause
        cause = cause.__context__
    return None


def _step_of(error: Exception, machine: Any) -> str:
    """The stand-in compiles a kernel when it is first launched, after Dynamo has finished."""
    if isinstance(error, torch._dynamo.exc.TorchDynamoException) or (machine and machine.is_from_compiler(error)):
        return COMPILE_STEP
    return ""


def _timed(run: _Run) -> Callable[[Any], Timed]:
    counts = torch._dynamo.utils.counters["stats"]
    earlier_graphs = counts["unique_graphs"]

    def timed_run(arrays: list[Any]) -> Timed:
        start = time.process_time()
        result = run(arrays)
        seconds = time.process_time() - start
        return Timed(result=result, seconds=seconds, graphs=counts["unique_graphs"] - earlier_graphs)

    return timed_run
