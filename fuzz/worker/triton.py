"""The adapter for Triton: it compiles stage by stage, with no GPU, driver, torch or disk cache."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import linecache
import os
import subprocess
import traceback
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

import numpy as np
import triton
import triton.language as tl
from triton._C import libtriton  # pyright: ignore[reportAttributeAccessIssue]
from triton.backends.compiler import GPUTarget

from . import cuda_driver, rewriting
from .answers import Refused, Unsupported
from .calls.triton import TtirSource, ast_source, parse_ttir, piped, pipeline
from .probing import problem_of
from .process import die_with
from .triton_code import code_of
from .triton_types import Artefacts, Build, GpuLaunch, GpuResults, KernelProgram, Splice, TtirProgram

_FILE = "<kernel>"
_WARP = 32
_VENDOR_PASSES = {"amd": "amd.passes.ttgpuir", "xpu": "intel.passes.ttir.add_remove_masks"}
_UNPARSED = "rewrite: this Triton does not parse the TTIR"
_TARGETS = [
    *(GPUTarget("cuda", arch, _WARP) for arch in (80, 86, 89, 90, 100, 103, 120)),
    *(GPUTarget("hip", arch, 64) for arch in ("gfx942", "gfx90a", "gfx950")),
    *(GPUTarget("hip", arch, _WARP) for arch in ("gfx1100", "gfx1200", "gfx1250")),
]
_CANNOT_RUN = (126, 127)  # the shell's statuses for a command that is not executable, or not found


class Compiled(NamedTuple):
    """The result of a load. Calling it launches the kernel, if it was compiled for a GPU."""

    artefacts: Artefacts
    name: str
    cubin: bytes | None

    def __call__(self, launch: GpuLaunch | None) -> GpuResults | None:
        """Without a GPU there is nothing to do here: the driver executes the PTX."""
        if self.cubin is None or launch is None:
            return None
        return cuda_driver.launch(self.cubin, self.name, self.artefacts["threads"], self.artefacts["shared"], launch)


def _look_up(path: str) -> Any:
    """What libtriton has at a dotted path. None if this release has no such thing."""
    found = libtriton
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def _language() -> list[str]:
    """The functions of `tl` as NAME, and their parameters as NAME.PARAMETER."""
    found = [f"descriptor.{name}" for name in dir(getattr(tl, "tensor_descriptor", None)) if name[0] != "_"]
    for name in tl.__all__:
        function = getattr(tl, name, None)
        function = tl.range.__init__ if name == "range" else getattr(function, "fn", function)
        if inspect.isfunction(function):
            found += [name, *(f"{name}.{each}" for each in inspect.signature(function).parameters if each[0] != "_")]
    return found


def _offers(target: GPUTarget) -> list[str] | None:
    """Its compile options, 8-bit floats and precisions of a dot. None if there is no back end for it."""
    try:
        options: Any = triton.compiler.make_backend(target).parse_options({})
    except RuntimeError:
        return None
    return [*vars(options), *options.supported_fp8_dtypes, *options.allowed_dot_input_precisions]


def describe() -> dict[str, Any]:
    with contextlib.suppress(Exception):  # Loaded once here, and not again after every crash.
        importlib.import_module("triton.compiler.code_generator")
    return {
        "release": triton.__version__,
        "numpy": np.__version__,
        "backends": ["cuda", *(vendor for vendor, path in _VENDOR_PASSES.items() if _look_up(path))],
        "range_options": list(inspect.signature(tl.range.__init__).parameters),
        "language": _language(),
        "targets": {str(target.arch): _offers(target) for target in _TARGETS},
        "no_gpu": problem_of(cuda_driver.open_device),
    }


@contextlib.contextmanager
def _replaced(path: str, replacement: Callable[..., None]) -> Iterator[None]:
    """Nothing is replaced if this release has no such function."""
    original = _look_up(path)
    if original is None:
        yield
        return
    module, _, name = path.rpartition(".")
    setattr(_look_up(module), name, replacement)
    try:
        yield
    finally:
        setattr(_look_up(module), name, original)


def _spliced(splice: Splice) -> Callable[[Any], None]:
    """A function that adds the pass `after` and then the others, as far as this release has them."""
    adders = [_look_up(path) for path in (splice["after"], *splice["passes"])]

    def add_passes(manager: Any) -> None:
        for add in filter(None, adders):
            add(manager)

    return add_passes


@contextlib.contextmanager
def _passes_of(build: Build) -> Iterator[None]:
    without = build.get("without")
    splice = build.get("splice")
    with contextlib.ExitStack() as stack:
        if without:  # First, so that a spliced pass can be switched off too.
            stack.enter_context(_replaced(without, lambda *arguments, **named: None))
        if splice:
            stack.enter_context(_replaced(splice["after"], _spliced(splice)))
        yield


def _source(program: KernelProgram | TtirProgram) -> Any:
    if "ttir" in program:
        return TtirSource(program["ttir"])  # pyright: ignore[reportGeneralTypeIssues]
    text = program["source"]
    linecache.cache[_FILE] = (len(text), None, text.splitlines(keepends=True), _FILE)
    scope = {"__name__": "kernel", "triton": triton, "tl": tl}
    exec(compile(text, _FILE, "exec"), scope)
    ones = dict.fromkeys(program["ones"], 1)
    return ast_source(scope["kernel"], program["signature"], ones, program["aligned"], program.get("near", ()))


def _is_from_front_end(error: Exception) -> bool:
    """As against setting up the back end, where an error means that we have asked wrongly."""
    return any(frame.f_code.co_name == "make_ir" for frame, _ in traceback.walk_tb(error.__traceback__))


def _front_end_refusal(error: Exception) -> Exception:
    """The front end wraps whatever its own code raises, and a bare `assert` there has no message."""
    while isinstance(error.__cause__, Exception):
        error = error.__cause__
    if isinstance(error, MemoryError):
        return error
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return Unsupported(f"the front end refuses: {lines[-1][:100]}")


def _lowered(stage: str, lower: Callable[[Any, Any], Any], module: Any, metadata: dict[str, Any]) -> Any:
    try:
        return lower(module, metadata)
    except MemoryError:
        raise
    except Exception as error:  # LLVM turns assertions and many segfaults into this.
        raise Refused(f"{stage}: {error}", step=stage) from None


def _rewritten(ttir: str, command: str, context: Any) -> Any:
    """What the command says on stderr goes to the worker's log."""
    parent = os.getpid()
    try:
        text = piped(command, ttir, preexec_fn=lambda: die_with(parent))
    except subprocess.CalledProcessError as error:
        if error.returncode in _CANNOT_RUN:
            raise Unsupported(f"the shell cannot run --rewrite {command!r}") from None
        raise Refused(f"rewrite: the command ends with status {error.returncode}", step="rewrite") from None
    try:
        return parse_ttir(text, context)
    except RuntimeError:
        raise Refused(_UNPARSED, step="rewrite") from None


def _compile(program: KernelProgram | TtirProgram, build: Build) -> Compiled:
    source = _source(program)
    try:
        # The first module owns the MLIR context, and so is kept to the end.
        first, stages, metadata = pipeline(source, GPUTarget(*build["target"]), build["options"])
    except Exception as error:
        if not _is_from_front_end(error):
            raise
        if isinstance(source, TtirSource) and isinstance(error, RuntimeError):
            raise Unsupported(_UNPARSED) from None
        raise _front_end_refusal(error) from None
    artefacts = Artefacts(ptx="", shared=0, threads=0)
    wants_ttir = build.get("ttir")
    command = build.get("rewrite")
    if wants_ttir:
        artefacts["before"] = first.str()
    module: Any = first
    results = {}
    with _passes_of(build):
        for stage, lower in stages.items():
            module = _lowered(stage, lower, module, metadata)
            if stage == "ttir" and command:
                artefacts["before"] = module.str()
                module = _rewritten(artefacts["before"], command, first.context)
                artefacts["changed"] = rewriting.differ(artefacts["before"], module.str())
            if stage == "ttir" and wants_ttir:
                artefacts["after"] = module.str()
            if stage in ("llir", "ptx", "cubin"):
                results[stage] = module
            if stage == build["last"]:
                break
    artefacts = Artefacts(**{**artefacts, **code_of(results, metadata)})
    return Compiled(artefacts, metadata.get("name", ""), cubin=results["cubin"] if build.get("gpu") else None)


_SETUP = rewriting.Setup(_compile)


def _compile_with_setup(program: KernelProgram | TtirProgram, build: Build, path: str) -> Compiled:
    """What the user's file changes shows against a process that has not run it."""
    fields = _SETUP.compile_without(path, program, build)
    if fields is None:
        return _compile(program, build)
    plain = Compiled(*fields)
    if build.get("without") == "setup":
        return plain
    compiled = _compile(program, build)
    old, new = plain.artefacts, compiled.artefacts
    if "after" in old and "after" in new and not build.get("rewrite"):
        new["before"] = old["after"]
        new["changed"] = rewriting.differ(old["after"], new["after"]) or any(
            old.get(stage) != new.get(stage) for stage in ("ptx", "llir")
        )
    return compiled


def load(program: KernelProgram | TtirProgram, build: Build) -> Compiled:
    if build.get("gpu"):
        build = {**build, "target": ["cuda", cuda_driver.open_device(), _WARP], "last": "cubin"}
    setup = build.get("setup")
    return _compile_with_setup(program, build, setup) if setup else _compile(program, build)
