"""What the Triton targets and their adapter send each other. The driver imports this, so it must not import Triton."""

from __future__ import annotations

from typing import Any, TypedDict


class _KernelProgram(TypedDict):
    source: str
    signature: dict[str, str]
    ones: list[str]  # the parameters that are 1
    aligned: list[int]  # the positions of the parameters that are multiples of 16


class KernelProgram(_KernelProgram, total=False):
    """The source of a function named `kernel`, and what a real launch would tell the compiler."""

    near: list[int]  # the positions of the pointers whose buffers have under 2 GiB


class TtirProgram(TypedDict):
    ttir: str  # as the front end made it


class Splice(TypedDict):
    """Passes to run behind another. Each is the dotted path in libtriton of the function that adds it."""

    after: str
    passes: list[str]


class _Build(TypedDict):
    options: dict[str, Any]
    target: list[Any]  # the arguments of `GPUTarget`
    last: str  # the stage to stop after


class Build(_Build, total=False):
    gpu: bool  # Compile for the device that is present, and launch there.
    ttir: bool  # Also return the TTIR before and after the passes under test.
    without: str | None  # a pass to switch off, or "rewrite" or "setup"
    splice: Splice | None
    rewrite: str | None  # the user's shell command
    setup: str | None  # the path of the user's Python file


class _Code(TypedDict):
    ptx: str  # empty if the build stops before it, or is for another vendor
    shared: int  # bytes
    threads: int


class Code(_Code, total=False):
    """What a launch needs."""

    llir: str  # for AMD, in place of the PTX
    scratch: int  # bytes of global memory for each block
    tensor_maps: list[dict[str, Any]]  # Triton's account of each descriptor that the host must make one of


class Artefacts(Code, total=False):
    before: str
    after: str
    changed: bool  # whether the user's own pass did anything, if there is one


class GpuLaunch(TypedDict):
    """An input set for a real GPU. Its keys are also parameters of the PTX machine's `launch`."""

    grid: list[int]
    arguments: dict[str, Any]  # arrays and integers, in the compiled kernel's order
    skews: dict[str, int]  # how many bytes past a 16-byte boundary a buffer starts


class GpuResults(TypedDict):
    buffers: dict[str, Any]  # as they are afterwards
    damaged: list[str]  # the buffers whose canaries were overwritten
