"""The adapter for PyTorch: eager calls, the symbolic layer, and `torch.compile`."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import shutil
import tempfile
import time
from typing import Any, Callable

import numpy as np
import torch

from .answers import Refused, Unsupported
from .guard import GuardedBuffers
from .probing import problem_of

_BUFFERS = GuardedBuffers()
_MOST_SENT = 1 << 20
_MOST_COMPILES = 3
_NO_ANSWER = (
    "DataDependent",
    "DynamicOutputShape",
    "RecompileLimit",
    "FailOnCacheLimit",
    "Unsupported",
    "NotImplemented",
)


def describe() -> dict[str, Any]:
    """What is imported here is not imported again after a crash."""
    torch.set_num_threads(1)
    # A cache that is shared between releases or processors gives spurious errors.
    name = f"fencepost-inductor-{os.getuid()}-{torch.__version__}-{torch.backends.cpu.get_cpu_capability()}"
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(tempfile.gettempdir(), name))  # noqa: PTH118
    for each in (
        "torch._subclasses.fake_tensor",
        "torch._dynamo",
        "torch._inductor.compile_fx",
        f"{__package__}.torch_ranges",
    ):
        importlib.import_module(each)
    return {
        "release": torch.__version__,
        "commit": torch.version.git_version,
        "numpy": np.__version__,
        "backends": ["cpp"] * bool(shutil.which(os.environ.get("CXX", "g++")))
        + ["triton"] * bool(importlib.util.find_spec("triton")),
        "no_gpu": problem_of(lambda: torch.zeros(1, device="cuda")) if torch.version.cuda else "this build has no CUDA",
    }


def _stored(slot: int, array: Any, build: dict[str, Any]) -> Any:
    layout, device = build["layout"] if slot == 0 and array.ndim else "", build["device"]
    whole = array.T if layout == "transposed" else array.repeat(2, -1) if layout == "strided" else array
    tensor = (
        torch.from_numpy(_BUFFERS.place(slot, whole, build["guard"]))
        if device == "cpu"
        else torch.tensor(whole, device=device.replace("fake", "cpu"))
    )
    return (
        tensor.permute(*range(array.ndim)[::-1])
        if layout == "transposed"
        else tensor[..., ::2]
        if layout == "strided"
        else tensor
    )


def _sent(value: Any, has_data: bool) -> Any:
    if isinstance(value, (list, tuple)):
        return [_sent(each, has_data) for each in value]
    if not isinstance(value, torch.Tensor):
        return np.array(value)
    if has_data and value.is_cuda:  # A kernel's failed assertion shows only now, and nothing may be left to copy.
        torch.cuda.synchronize()
    if has_data and value.numel() <= _MOST_SENT and all(0 <= each <= _MOST_SENT for each in value.shape):
        return value.cpu().clone(memory_format=torch.contiguous_format).numpy()
    return {"shape": [int(each) for each in value.shape]}


def _answered(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Exception as error:
        name, text = type(error).__name__, " ".join(str(error).split())
        text = text if len(text) < 300 else f"{text[:150]} ... {text[-150:]}"
        if any(each in name for each in _NO_ANSWER) or "not implemented for" in text:
            raise Unsupported(name) from None
        if name in ("Unknown", "Fault"):  # of the PTX machine
            return {name: text}
        if isinstance(error, MemoryError):
            raise
        raise Refused(f"{name}: {text}") from None


def _eager(function: Callable[..., Any], build: dict[str, Any]) -> Callable[[Any], Any]:
    def run(arrays: list[Any]) -> Any:
        tensors, device = [_stored(*each, build) for each in enumerate(arrays)], build["device"]
        fake = torch._subclasses.fake_tensor.FakeTensorMode() if device == "fake" else None
        tensors = [fake.from_tensor(each) for each in tensors] if fake else tensors
        with fake or (contextlib.nullcontext() if arrays else torch.device(device)):
            return _answered(lambda: _sent(function(*tensors), device in ("cpu", "cuda")))

    return run


def _compiled(function: Callable[..., Any], build: dict[str, Any]) -> Callable[[Any], Any]:
    torch._dynamo.reset()
    torch._dynamo.config.cache_size_limit = _MOST_COMPILES
    settings: dict[str, Any] = {"fx_graph_cache": False}
    if build["backend"] == "triton" and build["device"] == "cpu":
        machine = importlib.import_module(f"{__package__}.inductor_ptx")
        machine.install()
        machine.EXECUTOR[0], settings = build["executor"], {**settings, **machine.SETTINGS}
    how = {"options": settings} if build["backend"] != "aot_eager" else {"backend": "aot_eager"}
    compiled = torch.compile(function, dynamic=True, fullgraph=True, **how)

    def run(arrays: list[Any]) -> Any:
        tensors = [_stored(*each, build) for each in enumerate(arrays)]
        with torch.device(build["device"]) if build["device"] != "cpu" else contextlib.nullcontext():
            return _answered(lambda: _sent(compiled(*tensors), True))

    def timed(arrays: list[Any]) -> Any:
        start, result = time.process_time(), run(arrays)
        return {"result": result, "seconds": time.process_time() - start, "graphs": counts["unique_graphs"] - earlier}

    counts = torch._dynamo.utils.counters["stats"]
    earlier = counts["unique_graphs"]
    return timed if build.get("timed") else run


def load(program: Any, build: dict[str, Any]) -> Callable[[Any], Any]:
    if not build:
        return importlib.import_module(f"{__package__}.torch_ranges").analysed
    scope = {"torch": torch}
    exec(program, scope)
    return (_compiled if build.get("backend") else _eager)(scope["f"], build)  # pyright: ignore[reportArgumentType]
