"""The adapter for Triton: it compiles stage by stage, with no GPU, driver, torch or disk cache."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import linecache
import tempfile
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
import triton
import triton.language as tl
from triton._C import libtriton  # pyright: ignore[reportAttributeAccessIssue]
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.compiler.errors import CompilationError

from . import cuda_driver, rewriting
from .answers import Refused, Unsupported
from .probing import problem_of

_FILE = "<kernel>"
_BEFORE_3_3 = "constants" in inspect.signature(ASTSource).parameters
_LANGUAGE = getattr(getattr(importlib.import_module("triton.backends.compiler"), "Language", None), "TRITON", None)


def _owner(path: str) -> tuple[Any, str]:
    """For a dotted path in libtriton: what holds it, or None if this release has no such thing, and its name."""
    *steps, name = path.split(".")
    owner = libtriton
    for step in steps:
        owner = getattr(owner, step, None)
    return owner if hasattr(owner, name) else None, name


def describe() -> dict[str, Any]:
    vendors = {"amd": "amd.passes.ttgpuir", "xpu": "intel.passes.ttir.add_remove_masks"}
    with contextlib.suppress(Exception):  # Loaded once here, and not again after every crash.
        importlib.import_module("triton.compiler.code_generator")
    return {
        "release": triton.__version__,
        "numpy": np.__version__,
        "backends": ["cuda", *(name for name, path in vendors.items() if _owner(path)[0])],
        "range_options": list(inspect.signature(tl.range.__init__).parameters),
        "no_gpu": problem_of(cuda_driver.open_device),
    }


def _source(program: dict[str, Any]) -> ASTSource:
    linecache.cache[_FILE] = (len(program["source"]), None, program["source"].splitlines(True), _FILE)
    scope = {"__name__": "kernel", "triton": triton, "tl": tl}
    exec(compile(program["source"], _FILE, "exec"), scope)
    types, ones, aligned = program["signature"], dict.fromkeys(program["ones"], 1), program["aligned"]
    if _BEFORE_3_3:
        descriptor = importlib.import_module("triton.backends.compiler").AttrsDescriptor
        hints = descriptor.from_dict(
            {"arg_properties": {"tt.divisibility": aligned, "tt.equal_to": []}, "cls": "AttrsDescriptor"}
        )
        return ASTSource(scope["kernel"], {k: v for k, v in types.items() if k not in ones}, ones, hints)
    return ASTSource(scope["kernel"], types, ones, {(position,): [["tt.divisibility", 16]] for position in aligned})


@contextlib.contextmanager
def _replaced(path: str | None, make: Callable[[Any], Any]) -> Iterator[None]:
    owner, name = _owner(path) if path else (None, "")
    if owner is None:
        yield
        return
    original = getattr(owner, name)
    setattr(owner, name, make(original))
    try:
        yield
    finally:
        setattr(owner, name, original)


def _followed_by(paths: list[str]) -> Callable[[Any], Any]:
    def make(original: Any) -> Any:
        return lambda manager: [
            original(manager),
            *(getattr(*found)(manager) for found in map(_owner, paths) if found[0]),
        ]

    return make


def _accepted(function: Callable[..., Any], **offered: Any) -> Any:
    """Call it with those of the arguments that this release's version of it takes."""
    return function(**{name: offered[name] for name in inspect.signature(function).parameters if name in offered})


def _parsed(text: str, context: Any, refusal: type[Exception]) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".ttir", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        try:
            module = libtriton.ir.parse_mlir_module(file.name, context)
        except RuntimeError:
            raise refusal("rewrite: this Triton does not parse the TTIR") from None
    module.context = context
    return module


def compile_stages(program: dict[str, Any], build: dict[str, Any], last: str) -> dict[str, Any]:
    target = GPUTarget(*build["target"])
    backend: Any = make_backend(target)
    source = None if "ttir" in program else _source(program)
    options = backend.parse_options(dict(build["options"]))
    context, stages, metadata = libtriton.ir.context(), {}, {"target": target, **options.__dict__}
    libtriton.ir.load_dialects(context)
    backend.load_dialects(context)
    _accepted(backend.add_stages, stages=stages, options=options, language=_LANGUAGE)
    functions = _accepted(backend.get_codegen_implementation, options=options)
    try:
        module = (
            _parsed(program["ttir"], context, Unsupported)
            if source is None
            else _accepted(
                source.make_ir,
                target=target,
                options=options,
                codegen_fns=functions,
                module_map=backend.get_module_map(),
                context=context,
            )
        )
    except CompilationError as error:
        while isinstance(error.__cause__, Exception):
            error = error.__cause__
        raise Unsupported(f"the front end refuses: {str(error).strip().splitlines()[-1][:100]}") from None
    results, texts = {}, {"before": module.str()} if build.get("ttir") else {}
    splice = build.get("splice") or {"after": None, "passes": []}
    with (
        _replaced(build.get("without"), lambda _: lambda *a, **k: None),
        _replaced(splice["after"], _followed_by(splice["passes"])),
    ):
        for stage, lower in stages.items():
            try:
                module = results[stage] = lower(module, metadata)
            except MemoryError:
                raise
            except Exception as error:  # LLVM turns assertions and many segfaults into this.
                raise Refused(f"{stage}: {error}") from None
            if stage == "ttir" and texts:
                texts["after"] = module.str()
                if build.get("rewrite"):
                    module = _parsed(rewriting.piped(build["rewrite"], texts["after"]), context, Refused)
                    texts = {"before": texts["after"], "after": module.str()}
                    texts["changed"] = rewriting.differ(texts["before"], texts["after"])
            if stage == last:
                break
    code = {"ptx": results.get("ptx"), "shared": metadata.get("shared", 0), "threads": 32 * metadata["num_warps"]}
    return {**texts, **code, "name": metadata.get("name", ""), "cubin": results.get("cubin")}


class _Compiled:
    def __init__(self, compiled: dict[str, Any], gpu: bool) -> None:
        self._cubin = compiled["cubin"] if gpu else None
        self._name = compiled["name"]
        self.artefacts = {key: value for key, value in compiled.items() if key != "cubin"}

    def __call__(self, given: dict[str, Any]) -> Any:
        """Without a GPU there is nothing to do here: the driver executes the PTX."""
        return (
            self._cubin
            and given
            and cuda_driver.launch(self._cubin, self._name, self.artefacts["threads"], self.artefacts["shared"], given)
        )


def load(program: dict[str, Any], build: dict[str, Any]) -> _Compiled:
    if build.get("gpu"):
        build = {**build, "target": ["cuda", cuda_driver.open_device(), 32]}
    last = "cubin" if build.get("gpu") else build["last"]
    plain = _SETUP.without(program, build, last, build["setup"]) if build.get("setup") else None
    if plain and build.get("without") == "setup":
        return _Compiled(plain, bool(build.get("gpu")))
    compiled = compile_stages(program, build, last)
    if plain and "after" in plain and not build.get("rewrite"):
        changed = rewriting.differ(plain["after"], compiled["after"]) or plain["ptx"] != compiled["ptx"]
        compiled = {**compiled, "before": plain["after"], "changed": changed}
    return _Compiled(compiled, bool(build.get("gpu")))


_SETUP = rewriting.Setup(compile_stages)
