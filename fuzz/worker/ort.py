"""The adapter for ONNX Runtime."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import operator
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.

import numpy as np
import onnxruntime as ort

from . import ort_schemas
from .answers import Refused, Unsupported
from .calls.marked import marked_array, marks_of
from .calls.ort import device_options, fix_dimensions, open_session, plugin_options, set_execution, with_initializers
from .calls.ort_types import PLUGINS, Feed, InFile, Loaded, OrtBuild, OrtFacts, OrtProgram, ShapeOnly, Unsteady
from .calls.ort_values import as_input, ort_value, refilled_results, results_of
from .guard import GuardedBuffers
from .ort_errors import answer_for
from .probing import problem_of
from .process import trace_uncaught_errors

_BUFFERS = GuardedBuffers()
_MAX_RESULT_BYTES = 1 << 28
_SUFFIX = "ExecutionProvider"
_FATAL_ONLY = 4  # log severities
_INFORMATIVE = 1
_MODIFIED = re.compile(rb"GraphTransformer (\w+) modified: 1")
_HIGHEST_VERSION = 64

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
    trace_uncaught_errors()  # A failed bounds check of a span ends there.
    commit = re.search(r"git-commit-id=(\w+)", ort.get_build_info())
    kernels = ort_schemas.kernels()
    return {
        "opsets": {domain: _newest_opset(domain) for domain in ("", "ai.onnx.ml")},
        "ir_version": _newest_ir_version(),
        "kernels": kernels,
        "schemas": ort_schemas.schemas(kernels),
        "release": ort.__version__,
        "commit": commit[1] if commit else None,
        "numpy": np.__version__,
        "providers": {name: _provider_problem(name) for name in _providers()},
        "vector_bits": _vector_bits(),
    }


def _loads(model: bytes) -> bool:
    options, providers = _options_and_providers("CPU")
    try:
        open_session(model, options, "ORT_DISABLE_ALL", providers)
    except Exception:
        return False
    return True


def _newest_ir_version() -> int:
    """The trivial model starts with that field, in two bytes."""
    versions = range(_TRIVIAL_MODEL[1], _HIGHEST_VERSION)
    return next((each for each in versions if not _loads(bytes([0x08, each + 1]) + _TRIVIAL_MODEL[2:])), versions.stop)


def _newest_opset(domain: str) -> int:
    """A build may have schemas of an opset that it does not load yet."""

    def is_refused(version: int) -> bool:
        # One more `opset_import`, in protobuf's encoding. The trivial model ends with its own, of six bytes.
        name = domain.encode()
        entry = bytes([0x42, len(name) + 4, 0x0A, len(name), *name, 0x10, version])
        return not _loads((_TRIVIAL_MODEL if domain else _TRIVIAL_MODEL[:-6]) + entry)

    oldest = 1 if domain else 18
    return next((version for version in range(oldest, _HIGHEST_VERSION) if is_refused(version + 1)), _HIGHEST_VERSION)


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


class _Session:
    """Calling it runs one input set."""

    def __init__(self, program: OrtProgram, build: OrtBuild) -> None:
        self._program = program
        self._build = build
        constants = program.get("constants", {}) if build["level"] == "ORT_DISABLE_ALL" else {}
        # The session reads these in place for as long as it lives.
        self._constants = self._converted(constants, ort_value, "constant")
        self._session = self._open(_FATAL_ONLY)
        shapes = [output.shape for output in self._session.get_outputs()]
        types = [output.type for output in self._session.get_outputs()]
        self.artefacts = Loaded(shapes=shapes, types=types, passes=self._passes() if build.get("trace") else [])

    def __call__(self, feed: Feed) -> list[Any] | Unsteady:
        if most_marks := self._program.get("marks"):
            results = self._run({name: marked_array(**tensor) for name, tensor in feed.items()})
            return [marks_of(result, most_marks) for result in results]
        # They are kept: a sequence among the results may point into them, and is sent only after this call.
        self._inputs = self._converted({name: _mapped(value) for name, value in feed.items()}, as_input, "input")
        run = functools.partial(self._run, self._inputs)
        results = run()
        most = self._program.get("result_bytes", _MAX_RESULT_BYTES)
        sendable = [_sendable(result, most, self._program.get("folder")) for result in results]
        if self._program.get("refill") and all(map(operator.is_, sendable, results)):
            with contextlib.suppress(Refused):  # A kernel with a state may refuse a second run.
                if refilled := refilled_results(run, results):
                    return Unsteady(results=sendable, refilled=[_sendable(result, most) for result in refilled])
        return sendable

    def _run(self, inputs: dict[str, Any]) -> list[Any]:
        try:
            return results_of(self._session, inputs)
        except Exception as error:
            raise answer_for(error) from None

    def _converted(self, feed: Feed, convert: Callable[..., Any], kind: str) -> dict[str, Any]:
        try:
            return {
                name: convert(value, functools.partial(self._place, (kind, slot), name))
                for slot, (name, value) in enumerate(feed.items())
            }
        except RuntimeError as error:  # It checks a sparse or packed tensor as it takes it.
            raise answer_for(error) from None

    def _place(self, slot: object, name: str, array: Any) -> Any:
        if name in self._program.get("only", [name]):
            return _BUFFERS.place(slot, array, self._program["guard"])
        return _BUFFERS.cushion(array)

    def _open(self, severity: int) -> Any:
        build = self._build
        options, providers = _options_and_providers(build["provider"])
        options.log_severity_level = severity
        options.optimized_model_filepath = build.get("save", "")
        set_execution(options, build.get("parallel", False), build.get("reuse", True), build.get("config", {}))
        fix_dimensions(options, build.get("dimensions", {}))
        with_initializers(options, self._constants)
        try:
            model = build.get("model", self._program["model"])
            return open_session(model, options, build["level"], providers, disabled_optimizers=build["without"])
        except Exception as error:
            raise answer_for(error) from None

    def _passes(self) -> list[str]:
        """From the log of a second load. The first kept its own, which a death would have needed."""
        with tempfile.TemporaryFile() as log:
            with _errors_to(log):
                self._open(_INFORMATIVE)
            log.seek(0)
            return sorted({name.decode() for name in _MODIFIED.findall(log.read())})


load = _Session


@contextlib.contextmanager
def _errors_to(file: IO[bytes]) -> Iterator[None]:
    saved = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _mapped(value: Any) -> Any:
    return np.load(value["file"], mmap_mode="r") if isinstance(value, dict) and "file" in value else value


def _sendable(output: Any, most: int = _MAX_RESULT_BYTES, folder: str | None = None) -> Any:
    """Beside tensors, a model may give sequences, maps and absent optionals."""
    if isinstance(output, np.ndarray) and output.nbytes > most and folder:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            np.save(file.file, output.astype(str) if output.dtype.kind == "O" else output)
        return InFile(file=file.name)
    if isinstance(output, np.ndarray):
        return ShapeOnly(shape=list(output.shape)) if output.nbytes > most else output
    if output is None or isinstance(output, (list, dict)):
        return output
    raise Unsupported(f"an output is a {type(output).__name__}")
