"""What goes between the PyTorch targets and their adapter. The driver imports this too.

A tensor program is the source of a function `f`, and an input set is the list of its arguments as arrays.
"""

from __future__ import annotations

from typing import Any, TypedDict

COMPILE_STEP = "compile"
"""The `step` of a refusal by Dynamo, Inductor or Triton's compiler, as against one by the compiled code."""


class TorchFacts(TypedDict):
    release: str
    commit: str
    numpy: str
    backends: list[str]  # Inductor's, as far as their compilers are installed
    no_gpu: str | None  # why there is no CUDA device
    vector_bits: int | None  # the width that Inductor's C++ has by default
    vector_widths: list[int]  # those that it can be told to have on this CPU


class EagerBuild(TypedDict):
    device: str  # "cpu", "meta", "fake" or "cuda"
    gpu: bool
    layout: str  # of the first input: "contiguous", "transposed" or "strided"
    guard: str  # the side of each CPU input that touches an inaccessible page: "start" or "end"


class CompileBuild(EagerBuild):
    backend: str  # "aot_eager", "cpp" or "triton"
    executor: str  # what runs a Triton kernel with no GPU: "ptx" or "ttir"
    options: dict[str, Any]  # for Inductor
    indices: dict[str, IndexSource]  # The load's artefacts are an `IndexAnalysis` for each that can be analysed.
    seconds: float
    timed: bool  # For benchmarks: each answer is a `Timed`.


class ShapeOnly(TypedDict):
    """Stands among the results for a tensor that has no data, or too much to send."""

    shape: list[int]


class MachineReport(TypedDict, total=False):
    """Stands for all the results, with one of its keys, when the PTX machine stops a kernel."""

    unknown: str  # what the machine does not model
    fault: str  # what the kernel did wrong


class Timed(TypedDict):
    result: Any
    seconds: float
    graphs: int  # compiled so far


class IndexSource(TypedDict):
    """The input set of `torch-ranges`, whose program is None and whose build is empty."""

    source: str  # It defines `e` and `bounds`, and for loop counters `loops`.


class IndexAnalysis(TypedDict, total=False):
    """The steps that PyTorch got through. An expression is a tree of [op, args, number]."""

    built: list[Any]
    range: list[int | None]  # the lowest and the highest value; None is an open end
    simplified: list[Any]
    error: str  # the class of the exception that ended the analysis
