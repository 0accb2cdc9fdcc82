"""The adapter for ONNX Runtime."""

from __future__ import annotations

import os
import re
from typing import Any, Callable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.

import numpy as np
import onnxruntime as ort

from .answers import Refused, Unsupported
from .guard import GuardedBuffers

_BUFFERS = GuardedBuffers()
_MAX_RESULT_BYTES = 1 << 28


def describe() -> dict[str, Any]:
    commit = re.search(r"git-commit-id=(\w+)", ort.get_build_info())
    return {
        "release": ort.__version__,
        "commit": commit and commit[1],
        "numpy": np.__version__,
        "providers": ort.get_available_providers(),
    }


def load(program: dict[str, Any], build: dict[str, Any]) -> Callable[[dict[str, Any]], list[Any]]:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, build["level"])
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # An arena hides overruns from the allocator and from sanitizers.
    options.log_severity_level = 4
    try:
        session = ort.InferenceSession(program["model"], options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise _answer(error) from None

    def run(feed: dict[str, Any]) -> list[Any]:
        guarded = {name: _BUFFERS.place(i, array, program["guard"]) for i, (name, array) in enumerate(feed.items())}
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
    if "NOT_IMPLEMENTED" in text:
        kernel = re.search(r"Could not find an implementation for (\w+)", text)
        return Unsupported(f"no kernel for {kernel[1]}" if kernel else "not implemented")
    if "official support" in text:
        return Unsupported("opset too new")
    if isinstance(error, MemoryError) or re.search(r"bad_alloc|Failed to allocate memory", text):
        return MemoryError(text)
    return Refused(text)
