"""Calling ONNX Runtime. ORT_DISABLE_TELEMETRY must be set before this is imported."""

from __future__ import annotations

import functools
import importlib
from typing import Any

import onnxruntime as ort


def open_session(model: Any, options: Any, level: str, providers: list[str] | None, **settings: Any) -> Any:
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # An arena hides overruns from the allocator and from sanitizers.
    return ort.InferenceSession(model, options, providers, enable_fallback=False, **settings)


def set_execution(options: Any, parallel: bool, reuse: bool, config: dict[str, str]) -> Any:
    if parallel:
        options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
        options.inter_op_num_threads = 2
    options.enable_mem_reuse = reuse
    options.enable_mem_pattern = reuse
    for key, value in config.items():
        options.add_session_config_entry(key, value)
    return options


def with_initializers(options: Any, values: dict[str, Any]) -> Any:
    """A session then reads these in place of the model's own. They must outlive it."""
    for name, value in values.items():
        options.add_initializer(name, value)
    return options


def fix_dimensions(options: Any, extents: dict[str, int]) -> Any:
    for symbol, extent in extents.items():
        options.add_free_dimension_override_by_name(symbol, extent)
    return options


def device_options() -> Any:
    """With its fallback on, the CPU would quietly do the work."""
    options = ort.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return options


@functools.cache
def plugin_device(provider: str, module: str) -> Any:
    plugin = importlib.import_module(module)
    ort.register_execution_provider_library(provider, plugin.get_library_path())
    for device in ort.get_ep_devices():
        if device.ep_name == plugin.get_ep_name():
            return device
    raise RuntimeError("it finds no device")


def plugin_options(provider: str, module: str) -> Any:
    options = device_options()
    options.add_provider_for_devices([plugin_device(provider, module)], {})
    return options
