"""The adapter for IREE: one pass on a bare function, or a whole compilation and its run."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import bisect
import contextlib
import ctypes
import functools
import importlib
import importlib.util
import itertools
import pickle
import re
import tempfile
from pathlib import Path
from typing import Any, Callable

import iree.runtime as runtime
import numpy as np
from iree.compiler import api, ir, version
from iree.compiler.api import ctypes_dl

from .answers import Refused, Unsupported
from .calls import iree as calls
from .calls.iree_messages import IMPORT, Call, Compilation, Function, PassCheck
from .probing import problem_of, vector_widths

_LONGEST_ERROR = 300
_ERROR = 2  # IREE_COMPILER_DIAGNOSTIC_SEVERITY_ERROR
_DiagnosticCallback = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
_LOCATION = re.compile(r"(?:loc\(.*?\)|(?P<file>\S+):(?P<line>\d+):\d+): ")
# It outlives a child, so that a kernel's death does not cost its whole module's compilation again.
_LAST_COMPILED = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115


def describe() -> dict[str, Any]:
    return {
        "release": version.VERSION if ".dev" in version.VERSION else version.VERSION.partition("rc")[0],
        "commit": version.REVISIONS.get("IREE"),
        "numpy": np.__version__,
        "folders": [str(Path(api.__file__).parent), tempfile.gettempdir()],
        "flags": [flag.partition("=")[0] for flag in api.Session().get_flags()],
        "vector_widths": vector_widths(),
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


def _compile(texts: list[str], flags: list[str]) -> bytes:
    """Errors come through the C API. A Python handler on the context crashes in 3.0, at the second one."""
    errors: list[str] = []
    lines: list[int] = []

    @_DiagnosticCallback
    def note(severity: int, address: int, length: int, _: int) -> None:
        if severity == _ERROR:
            first_line = ctypes.string_at(address, length).decode(errors="replace").partition("\n")[0]  # Notes follow.
            location = _LOCATION.match(first_line)
            errors.append(_one_line(first_line[location.end() if location else 0 :]))
            if location and location["file"] == "source.mlir":
                lines.append(int(location["line"]))

    module = calls.with_old_spellings("".join(texts), _context())
    session = _session(flags)
    invocation = session.invocation()
    enable_diagnostics = ctypes_dl._dylib.ireeCompilerInvocationEnableCallbackDiagnostics
    enable_diagnostics(ctypes.c_void_p(invocation._inv_p), 0, note, None)
    try:
        return calls.compile_text(session, module, invocation)
    except SyntaxError:
        raise SyntaxError(f"the MLIR that fencepost wrote does not parse: {'; '.join(errors)}") from None
    except ValueError as error:  # A pass has failed, or its result cannot be serialized.
        last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
        part = bisect.bisect_left(last_lines[:-1], lines[0]) if lines and lines[0] else None
        raise Refused(errors[0] if errors else _one_line(error), part=part) from None


def _bytecode_and_llvm_ir(program: list[Function], build: Compilation) -> tuple[bytes, list[str]]:
    _LAST_COMPILED.seek(0)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        request, compiled = pickle.loads(_LAST_COMPILED.read())
        if request == (program, build):
            return compiled
    texts = []
    for position, function in enumerate(program):
        source = "" if function in program[:position] else function["source"]
        texts.append(_import(source) if isinstance(source, bytes) else source)
    with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
        keeps_llvm_ir = build["keeps_llvm_ir"] and (build["also_if_shared"] or len(program) == 1)
        flags = [*build["flags"], calls.dump_flag(folder)] if keeps_llvm_ir else build["flags"]
        compiled = _compile(texts, flags), calls.dumped_llvm_ir(folder)
    _LAST_COMPILED.seek(0)
    _LAST_COMPILED.truncate()
    _LAST_COMPILED.write(pickle.dumps(((program, build), compiled)))
    return compiled


@functools.cache
def _config(driver: str | None) -> Any:
    calls.stage_results()
    return runtime.Config(driver)


class _Compiled:
    def __init__(self, program: list[Function], build: Compilation) -> None:
        self._driver = build["driver"]
        self._module = None
        self._bytecode, self.artefacts = _bytecode_and_llvm_ir(program, build)

    def __call__(self, call: Call) -> list[Any]:
        arrays = [np.array(array) for array in call["arrays"]]  # Those from the wire are read-only.
        try:
            if self._module is None:
                self._module = calls.load_module(self._bytecode, _config(self._driver))
            return calls.call(self._module[call["function"]], arrays)
        except calls.RUN_ERRORS as error:
            raise Refused(f"at run time: {error}", fatal=self._driver == "cuda") from None


def load(program: list[Function], build: Compilation) -> Callable[[Any], Any]:
    return _Compiled(program, build) if build else _check
