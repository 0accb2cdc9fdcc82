"""The adapter for IREE: one pass on a bare function, or a whole compilation and its run."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import functools
import importlib
import importlib.util
import tempfile
import types
from pathlib import Path
from typing import Any

import iree.runtime as runtime
import numpy as np
from iree.compiler import api, ir, passmanager, version

from .answers import Refused
from .probing import problem_of


def describe() -> dict[str, Any]:
    return {
        "release": version.VERSION.partition("rc")[0] if ".dev" not in version.VERSION else version.VERSION,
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
def _manager(name: str) -> Any:
    return passmanager.PassManager.parse(f"builtin.module(func.func({name}))", _context())


def _checked(given: dict[str, str]) -> str:
    """The pass's complaint, if any. A text that does not parse is our fault, and raises."""
    module = ir.Module.parse(given["text"], _context())
    try:
        _manager(given["pass"]).run(module.operation)
    except ir.MLIRError as error:
        return "\n".join(each.message for each in error.error_diagnostics) or str(error)
    return ""


def _imported(model: bytes) -> str:
    onnx, importer = (importlib.import_module(each) for each in ("onnx", "iree.compiler.extras.onnx_importer"))
    info = importer.ModelInfo(onnx.load_from_string(model))
    module = info.create_module(context=_context()).operation
    importer.NodeImporter.define_function(info.main_graph, module).import_all()
    return module.get_asm()


def _note(errors: list[str], diagnostic: Any) -> bool:
    if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
        errors.append(" ".join(diagnostic.message.split())[:300])
    return True


class _Compiled:
    def __init__(self, text: str, build: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory(prefix="fencepost-") as folder:
            session = api.Session()
            session.context.enable_multithreading(False)
            old = not any("rocm-target=" in each for each in session.get_flags())
            flags = [each.replace("rocm-target", "hip-target") if old else each for each in build["flags"]]
            session.set_flags(*flags, *[f"--iree-hal-dump-executable-intermediates-to={folder}"] * build["dump"])
            invocation, output = session.invocation(), api.Output.open_membuffer()
            errors: list[str] = []
            handler = session.context.attach_diagnostic_handler(functools.partial(_note, errors))
            parsed = invocation.parse_source(api.Source.wrap_buffer(session, text.encode()))
            compiled = parsed and invocation.execute()
            handler.detach()
            if not compiled:
                raise (Refused if parsed else ValueError)(errors[0] if errors else "it does not compile")
            invocation.output_vm_bytecode(output)
            self._binary, self._driver, self._main = bytes(output.map_memory()), build["driver"], None
            self.artefacts = [each.read_text() for each in sorted(Path(folder).glob("*.codegen.ll"))]

    def __call__(self, arrays: list[Any]) -> list[Any]:
        try:
            if self._main is None:
                context = runtime.SystemContext(config=_config(self._driver))
                context.add_vm_module(module := runtime.VmModule.copy_buffer(context.instance, self._binary))
                self._main = context.modules[module.name]["main"]
            results = self._main(*(np.array(each) for each in arrays))
            return [np.array(each.to_host()) for each in (results if isinstance(results, (list, tuple)) else [results])]
        except (RuntimeError, ValueError, IndexError) as error:
            raise Refused(f"at run time: {error}") from None


@functools.cache
def _config(driver: str) -> Any:
    # `to_host` would otherwise lend the device an array that is not aligned as Vulkan demands.
    runtime.array_interop.BufferCompatibility = types.SimpleNamespace(IMPORTABLE=0)  # pyright: ignore
    return runtime.Config(driver)


def load(program: Any, build: dict[str, Any]) -> Any:
    if not build:
        return _checked
    return _Compiled(_imported(program) if isinstance(program, bytes) else program, build)
