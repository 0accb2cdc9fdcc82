"""The adapter for ONNX Runtime."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
from typing import Any, Callable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.

import numpy as np
import onnxruntime as ort

from .answers import Refused, Unsupported
from .guard import GuardedBuffers
from .ort_errors import lacking
from .probing import problem_of

_BUFFERS = GuardedBuffers()
_MAX_RESULT_BYTES = 1 << 28
_SUFFIX = "ExecutionProvider"
_PLUGINS = {"WebGpu": "onnxruntime_ep_webgpu"}
# y = Add(x, x) on one float, at opset 13. Workers have no onnx to build it with.
_TRIVIAL_MODEL = bytes.fromhex(
    "08093a370a100a01780a017812017922034164643a001201675a0f0a0178120a0a08080112040a02"
    "0801620f0a0179120a0a08080112040a02080142040a00100d"
)


def describe() -> dict[str, Any]:
    commit = re.search(r"git-commit-id=(\w+)", ort.get_build_info())
    return {
        "release": ort.__version__,
        "commit": commit and commit[1],
        "numpy": np.__version__,
        "providers": {name: _probe(name) for name in _providers()},
    }


def _providers() -> list[str]:
    names = [name.removesuffix(_SUFFIX) for name in ort.get_available_providers()]
    plugins = [name for name, module in _PLUGINS.items() if importlib.util.find_spec(module)]
    return [name for name in dict.fromkeys(names + plugins) if name != "Azure"]  # That one calls a web service.


def _probe(provider: str) -> str | None:
    """Why the provider cannot run a trivial model, if so."""
    build = {"level": "ORT_DISABLE_ALL", "provider": provider}
    return (
        None
        if provider == "CPU"
        else problem_of(lambda: _session(_TRIVIAL_MODEL, build).run(None, {"x": np.ones(1, "f")}))
    )


@functools.cache
def _plugin_devices(provider: str) -> list[Any]:
    plugin = importlib.import_module(_PLUGINS[provider])
    ort.register_execution_provider_library(provider, plugin.get_library_path())
    devices = [device for device in ort.get_ep_devices() if device.ep_name == plugin.get_ep_name()]
    if not devices:
        raise RuntimeError("it finds no device")
    return devices[:1]


def _session(model: bytes | str, build: dict[str, Any]) -> ort.InferenceSession:
    options, provider = ort.SessionOptions(), build.get("provider", "CPU")
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, build["level"])
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # An arena hides overruns from the allocator and from sanitizers.
    options.log_severity_level = 4
    providers: list[str] | None = [provider + _SUFFIX]
    if provider != "CPU":  # Or the CPU quietly does the work.
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if provider in _PLUGINS and importlib.util.find_spec(_PLUGINS[provider]):
        options.add_provider_for_devices(_plugin_devices(provider), {})
        providers = None
    return ort.InferenceSession(
        model, options, providers, disabled_optimizers=build.get("without"), enable_fallback=False
    )


def load(program: dict[str, Any], build: dict[str, Any]) -> Callable[[dict[str, Any]], list[Any]]:
    """`program["model"]` is a model's bytes or its path."""
    try:
        session = _session(program["model"], build)
    except Exception as error:
        raise _answer(error) from None

    def run(feed: dict[str, Any]) -> list[Any]:
        guarded = {
            name: value if isinstance(value, list) else _BUFFERS.place(slot, value, program["guard"])
            for slot, (name, value) in enumerate(feed.items())
        }
        try:
            return [_portable(output) for output in session.run(None, guarded)]
        except Exception as error:
            raise _answer(error) from None

    return run


def _portable(output: Any) -> Any:
    if isinstance(output, np.ndarray) and output.nbytes > _MAX_RESULT_BYTES:
        return {"shape": output.shape}
    return output


def _answer(error: Exception) -> Exception:
    text = str(error)
    if reason := lacking(text):
        return Unsupported(reason)
    if isinstance(error, MemoryError) or re.search(r"bad_alloc|Failed to allocate memory", text):
        return MemoryError(text)
    return Refused(text)
