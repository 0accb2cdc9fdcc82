"""The adapter for IREE: one pass on a bare function, or a whole compilation and its run."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import functools
import importlib
import importlib.util
import tempfile
from pathlib import Path
from typing import Any, Callable

import iree.runtime as runtime
import numpy as np
from iree.compiler import api, ir, version

from .answers import Refused, Unsupported
from .calls import iree as calls
from .calls.iree_messages import IMPORT, Compilation, PassCheck
from .probing import problem_of

_LONGEST_ERROR = 300


def describe() -> dict[str, Any]:
    return {
        "release": version.VERSION if ".dev" in version.VERSION else version.VERSION.partition("rc")[0],
        "commit": version.REVISIONS.get("IREE"),
        "numpy": np.__version__,
        "folders": [str(Path(api.__file__).parent), tempfile.gettempdir()],
        "onnx": importlib.util.find_spec("onnx") is not None,
        "missing": {name: problem_of(functools.partial(runtime.Config, name)) for name in ("vulkan", "cuda")},
    }


@functools.cache
def _context() -> Any:
    """Making one takes hundreds of times as long as a check."""
    context = ir.Context()
    context.enable_multithreading(False)
    return context


@functools.cache
def _pass_manager(name: str) -> Any:
    return calls.function_pass(name, _context())


def _check(check: PassCheck) -> str:
    """A text that does not parse is our fault, and raises."""
    module = ir.Module.parse(check["text"], _context())
    return calls.diagnostics_of(_pass_manager(check["pass_name"]), module)


def _one_line(message: object) -> str:
    return " ".join(str(message).split())[:_LONGEST_ERROR]


def _import(serialized: bytes) -> str:
    """The model is valid, so the importer's errors are IREE's answer, and so is a text of its that does not parse."""
    model = importlib.import_module("onnx").load_from_string(serialized)
    try:
        from iree.compiler.extras.onnx_importer import OnnxImportError
    except (ImportError, AttributeError) as error:
        raise Unsupported(f"IREE's importer does not load beside this onnx: {_one_line(error)}") from None
    try:
        text = calls.import_onnx(model, _context())
        ir.Module.parse(text, _context())
    except (OnnxImportError, ir.MLIRError) as error:
        raise Refused(_one_line(error), step=IMPORT) from None
    return text


def _session(flags: list[str]) -> Any:
    flags = calls.with_hip_spelling(flags)
    try:
        return calls.new_session(flags)
    except ValueError as error:  # A back end's flags are there only if the back end was built.
        raise Unsupported(f"this IREE lacks a flag: {_one_line(error)}") from None


def _compile(text: str, flags: list[str]) -> bytes:
    errors: list[str] = []

    def note(diagnostic: Any) -> bool:
        if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
            errors.append(_one_line(diagnostic.message))
        return True

    session = _session(flags)
    with session.context.attach_diagnostic_handler(note):
        try:
            return calls.compile_text(session, text)
        except SyntaxError:
            raise SyntaxError(f"the MLIR that fencepost wrote does not parse: {'; '.join(errors)}") from None
        except ValueError as error:  # A pass has failed, or its result cannot be serialized.
            raise Refused(errors[0] if errors else _one_line(error)) from None


@functools.cache
def _config(driver: str | None) -> Any:
    calls.stage_results()
    return runtime.Config(driver)


class _Compiled:
    def __init__(self, text: str, build: Compilation) -> None:
        self._driver = build["driver"]
        self._main = None
        with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
            flags = [*build["flags"], calls.dump_flag(folder)] if build["keeps_llvm_ir"] else build["flags"]
            self._bytecode = _compile(text, flags)
            self.artefacts = calls.dumped_llvm_ir(folder)

    def __call__(self, input_set: list[Any]) -> list[Any]:
        arrays = [np.array(array) for array in input_set]  # Those from the wire are read-only.
        try:
            if self._main is None:
                self._main = calls.load_main(self._bytecode, _config(self._driver))
            return calls.call(self._main, arrays)
        except calls.RUN_ERRORS as error:
            raise Refused(f"at run time: {error}", fatal=self._driver == "cuda") from None


def load(program: str | bytes, build: Compilation) -> Callable[[Any], Any]:
    if not build:
        return _check
    text = _import(program) if isinstance(program, bytes) else program
    return _Compiled(text, build)
