"""Executing a compiled kernel, on whichever of our machines takes its code."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ....oracles import amdgpu, ptx
from ...worker.triton_types import Code
from .architectures import is_amd, name_of


def describe(arch: int | str) -> str:
    """The "provider" setting of a case that needs no GPU."""
    if is_amd(arch):
        return f"{arch}, executed by fencepost's AMD machine, which has not been compared with a GPU"
    where = f"{name_of(arch)}, executed by fencepost's PTX machine"
    return f"{where}, whose Hopper instructions have not been compared with a GPU" if arch == 90 else where


def text_of(code: Code) -> str:
    return code.get("llir", code["ptx"])


@functools.lru_cache(maxsize=8)
def _parsed(text: str, is_llvm: bool) -> ptx.Kernel | amdgpu.Module:
    return amdgpu.parse(text) if is_llvm else ptx.parse(text)


def parsed(code: Code) -> ptx.Kernel | amdgpu.Module:
    """The launches of a kernel share one parse, and the instructions that the machine decodes into it."""
    return _parsed(text_of(code), "llir" in code)


def launch(code: Code, grid: Sequence[int], arguments: Mapping[str, Any], **options: Any) -> dict[str, list[ptx.Span]]:
    """`options` are those of `ptx.launch`. Raises `ptx.Fault` and `ptx.Unknown`."""
    program = parsed(code)
    options |= {"shared": code["shared"], "threads": code["threads"]}
    if isinstance(program, amdgpu.Module):
        return amdgpu.launch(program, grid, arguments, **options)
    return ptx.launch(program, grid, arguments, scratch=code.get("scratch", 0), **options)
