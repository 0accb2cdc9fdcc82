"""Calling IREE: one pass on a bare function, or a whole compilation and its run."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import pathlib
import re
import types
from typing import Any

import iree.runtime
import numpy as np
from iree.compiler import api, ir, passmanager

RUN_ERRORS = (RuntimeError, ValueError, IndexError)
"""What the runtime makes of a status other than OK."""


def function_pass(name: str, context: Any) -> Any:
    return passmanager.PassManager.parse(f"builtin.module(func.func({name}))", context)


def diagnostics_of(pass_manager: Any, module: Any) -> str:
    try:
        pass_manager.run(module.operation)
    except ir.MLIRError as error:
        messages = [diagnostic.message for diagnostic in error.error_diagnostics]
        return "\n".join(messages) or str(error)
    return ""


def import_onnx(model: Any, context: Any) -> str:
    from iree.compiler.extras import onnx_importer

    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=context).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    return module.get_asm()


def with_hip_spelling(flags: list[str]) -> list[str]:
    """Older releases know --iree-rocm-target as --iree-hip-target."""
    if "rocm-target=" in " ".join(api.Session().get_flags()):
        return flags
    return [flag.replace("rocm-target", "hip-target") for flag in flags]


def with_old_spellings(text: str, context: Any) -> str:
    """In older releases pack and unpack are in the tensor dialect, and sort works in its `outs`."""
    if not context.is_registered_operation("linalg.pack"):
        text = re.sub(r"linalg\.(pack|unpack)\b", r"tensor.\1", text)
    if "iree_linalg_ext.sort" in text:
        try:
            ir.Module.parse(text, context)
        except ir.MLIRError:
            return re.sub(r"(sort dimension\(\d+\)) ins(\(.*?\)) outs\(.*?\)", r"\1 outs\2", text)
    return text


def dump_flag(folder: str) -> str:
    return f"--iree-hal-dump-executable-intermediates-to={folder}"


def dumped_llvm_ir(folder: str) -> list[str]:
    return [path.read_text() for path in sorted(pathlib.Path(folder).glob("*.codegen.ll"))]


def new_session(flags: list[str]) -> Any:
    session = api.Session()
    session.context.enable_multithreading(False)
    session.set_flags(*flags)
    return session


def compile_text(session: Any, text: str, invocation: Any = None) -> bytes:
    invocation = invocation or session.invocation()
    if not invocation.parse_source(api.Source.wrap_buffer(session, text.encode())):
        raise SyntaxError("the program does not parse")
    if not invocation.execute():
        raise ValueError("it does not compile")
    output = api.Output.open_membuffer()
    invocation.output_vm_bytecode(output)
    return bytes(output.map_memory())


def stage_results() -> None:
    """`to_host` would otherwise lend the device an array that is not aligned as Vulkan demands."""
    iree.runtime.array_interop.BufferCompatibility = types.SimpleNamespace(IMPORTABLE=0)


def load_module(bytecode: bytes, config: Any) -> Any:
    module = iree.runtime.VmModule.copy_buffer(config.vm_instance, bytecode)
    return iree.runtime.load_vm_module(module, config)


def call(main: Any, arrays: list[Any]) -> list[Any]:
    returned = main(*arrays)
    results = returned if isinstance(returned, (list, tuple)) else [returned]
    return [np.array(result.to_host()) for result in results]
