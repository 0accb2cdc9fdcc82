"""The adapter for ONNX Runtime."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import tempfile
from pathlib import Path
from typing import Any, Callable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.

import numpy as np
import onnxruntime as ort

from .answers import Unsupported
from .calls.ort import device_options, open_session, plugin_options
from .calls.ort_types import PLUGINS, Feed, OrtBuild, OrtFacts, OrtProgram, ShapeOnly
from .guard import GuardedBuffers
from .ort_errors import answer_for
from .probing import problem_of

_BUFFERS = GuardedBuffers()
_MAX_RESULT_BYTES = 1 << 28
_SUFFIX = "ExecutionProvider"
_FATAL_ONLY = 4  # a log severity

# Workers have no onnx to build models with. Both of these are at opset 13.
# y = Add(x, x) on one float.
_TRIVIAL_MODEL = bytes.fromhex(
    "08093a370a100a01780a017812017922034164643a001201675a0f0a0178120a0a08080112040a02"
    "0801620f0a0179120a0a08080112040a02080142040a00100d"
)
# y = MaxPool<kernel_shape = [1, 1]>(x) on float[1, channels, 1, 1].
_POOL_MODEL = (
    "08093a530a260a017812017922074d6178506f6f6c2a150a0c6b65726e656c5f736861706540014001a001071201675a1b0a0178"
    "12160a14080112100a0208010a0208{channels:02x}0a0208010a02080162090a017912040a02080142040a00100d"
)


def describe() -> OrtFacts:
    commit = re.search(r"git-commit-id=(\w+)", ort.get_build_info())
    return {
        "release": ort.__version__,
        "commit": commit[1] if commit else None,
        "numpy": np.__version__,
        "providers": {name: _provider_problem(name) for name in _providers()},
        "vector_bits": _vector_bits(),
    }


def _providers() -> list[str]:
    names = [name.removesuffix(_SUFFIX) for name in ort.get_available_providers()]
    plugins = [name for name in PLUGINS if _is_plugin(name)]
    return [name for name in dict.fromkeys(names + plugins) if name != "Azure"]  # That one calls a web service.


def _is_plugin(provider: str) -> bool:
    return provider in PLUGINS and importlib.util.find_spec(PLUGINS[provider]) is not None


def _provider_problem(provider: str) -> str | None:
    """Why the provider cannot run a trivial model, if so."""
    if provider == "CPU":
        return None

    def run_trivial_model() -> None:
        options, providers = _options_and_providers(provider)
        open_session(_TRIVIAL_MODEL, options, "ORT_DISABLE_ALL", providers).run(None, {"x": np.ones(1, "f")})

    return problem_of(run_trivial_model)


def _vector_bits() -> int | None:
    """No API gives the size of an NCHWc block, but a pool gets that layout only if its channels fill whole blocks."""
    for channels in (4, 8, 16):
        if problem_of(functools.partial(_require_blocked_pool, channels)) is None:
            return 32 * channels
    return None


def _require_blocked_pool(channels: int) -> None:
    options, providers = _options_and_providers("CPU")
    with tempfile.TemporaryDirectory() as folder:
        optimized = Path(folder) / "optimized.onnx"
        options.optimized_model_filepath = str(optimized)
        open_session(bytes.fromhex(_POOL_MODEL.format(channels=channels)), options, "ORT_ENABLE_ALL", providers)
        if b"ReorderOutput" not in optimized.read_bytes():
            raise LookupError("the pool has kept its layout")


def _options_and_providers(provider: str) -> tuple[Any, list[str] | None]:
    providers: list[str] | None = [provider + _SUFFIX]
    if provider == "CPU":
        options = ort.SessionOptions()
    elif _is_plugin(provider):
        options = plugin_options(provider, PLUGINS[provider])
        providers = None
    else:
        options = device_options()
    options.log_severity_level = _FATAL_ONLY
    return options, providers


def load(program: OrtProgram, build: OrtBuild) -> Callable[[Feed], list[Any]]:
    model, level, without = program["model"], build["level"], build["without"]
    options, providers = _options_and_providers(build["provider"])
    try:
        session = open_session(model, options, level, providers, disabled_optimizers=without)
    except Exception as error:
        raise answer_for(error) from None

    def run(feed: Feed) -> list[Any]:
        guarded = {
            name: value if isinstance(value, list) else _BUFFERS.place(slot, value, program["guard"])
            for slot, (name, value) in enumerate(feed.items())
        }
        try:
            outputs = session.run(None, guarded)
        except Exception as error:
            raise answer_for(error) from None
        return [_sendable(output) for output in outputs]

    return run


def _sendable(output: Any) -> Any:
    """Beside tensors, a model may give sequences, maps and absent optionals."""
    if isinstance(output, np.ndarray):
        return ShapeOnly(shape=list(output.shape)) if output.nbytes > _MAX_RESULT_BYTES else output
    if output is None or isinstance(output, (list, dict)):
        return output
    raise Unsupported(f"an output is a {type(output).__name__}")
