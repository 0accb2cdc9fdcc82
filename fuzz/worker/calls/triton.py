"""Compiling with Triton, a stage at a time. It needs no GPU, driver, torch or disk cache."""

from __future__ import annotations

import inspect
import subprocess
import tempfile
from typing import Any, Callable

import triton
from triton._C.libtriton import ir  # pyright: ignore[reportMissingImports]
from triton.backends import compiler


# Parameters differ between releases.
def call_with_accepted(function: Callable[..., Any], **offered: Any) -> Any:
    return function(**{name: offered[name] for name in inspect.signature(function).parameters if name in offered})


# What a launch would tell the compiler: `ones` are the arguments that are 1, and `aligned` the multiples of 16.
# For AMD, `near` are the pointers to under 2 GiB.
def ast_source(kernel: Any, types: dict[str, str], ones: dict[str, int], aligned: list[int], near: Any = ()) -> Any:
    hints = {(position,): [["tt.divisibility", 16]] for position in aligned}
    for position in near:
        hints.setdefault((position,), []).append(["tt.pointer_range", 32])
    if "constants" in inspect.signature(triton.compiler.ASTSource).parameters:  # Triton 3.2
        hints = compiler.AttrsDescriptor.from_dict(  # pyright: ignore[reportAttributeAccessIssue]
            {"arg_properties": {"tt.divisibility": aligned, "tt.equal_to": []}, "cls": "AttrsDescriptor"}
        )
        types = {name: type_ for name, type_ in types.items() if name not in ones}
    return triton.compiler.ASTSource(kernel, types, ones, hints)


def parse_ttir(text: str, context: Any) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".ttir", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.context = context
    return module


class TtirSource:
    """Stands for an ASTSource whose front end has already run."""

    def __init__(self, text: str) -> None:
        self.text = text
        if hasattr(compiler, "Language"):
            self.language = compiler.Language.TRITON

    def make_ir(self, context: Any) -> Any:
        return parse_ttir(self.text, context)


def pipeline(source: Any, target: Any, options: Any) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The start of triton.compile, without its cache: the front end's TTIR, the stages that lower it, and metadata."""
    backend: Any = triton.compiler.make_backend(target)
    options = backend.parse_options(dict(options))
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    stages: dict[str, Any] = {}
    call_with_accepted(backend.add_stages, stages=stages, options=options, language=getattr(source, "language", None))
    module = call_with_accepted(
        source.make_ir,
        target=target,
        options=options,
        codegen_fns=call_with_accepted(backend.get_codegen_implementation, options=options),
        module_map=backend.get_module_map(),
        context=context,
    )
    return module, stages, {"target": target, **options.__dict__}


def piped(command: str, text: str, **popen: Any) -> str:
    done = subprocess.run(command, shell=True, input=text.encode(), stdout=subprocess.PIPE, check=True, **popen)
    return done.stdout.decode(errors="replace")
