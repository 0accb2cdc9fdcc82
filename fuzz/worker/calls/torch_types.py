"""What goes between the PyTorch targets and their adapter. The driver imports this too.

A tensor program is the source of a function `f`, and an input set is the list of its arguments as arrays.
"""

from __future__ import annotations

from typing import Any, TypedDict

COMPILE_STEP = "compile"
"""The `step` of a refusal by Dynamo, Inductor or Triton's compiler, as against one by the compiled code."""


def operator_of(overload: str) -> str:
    """`add` for `add.Tensor` and for `add_.Tensor`."""
    name = overload.partition(".")[0]
    return name if name.endswith("__") else name.removesuffix("_")


class TorchFacts(TypedDict):
    release: str
    commit: str
    numpy: str
    backends: list[str]  # Inductor's, as far as their compilers are installed
    no_gpu: str | None  # why there is no CUDA device
    operators: list[str]  # ATen's that have a CPU kernel, without the mark of an in-place form
    vector_bits: int | None  # the width that Inductor's C++ has by default
    vector_widths: list[int]  # those that it can be told to have on this CPU


class EagerBuild(TypedDict):
    device: str  # "cpu", "meta", "fake" or "cuda"
    gpu: bool
    layout: str  # of the first input: "contiguous", "transposed" or "strided"
    guard: str  # the side of each CPU input that touches an inaccessible page: "start" or "end"


class EagerOracle(TypedDict):
    backward: bool
    coarsest: str  # of the floating types that the program computes in


class CompileBuild(EagerBuild):
    backend: str  # "aot_eager", "cpp" or "triton"
    executor: str  # what runs a Triton kernel with no GPU: "ptx" or "ttir"
    options: dict[str, Any]  # for Inductor
    indices: dict[str, IndexSource]  # The load's artefacts are an `IndexAnalysis` for each that can be analysed.
    dynamic: bool
    eager: EagerOracle | None  # With one, each answer is a `CallReport`.
    warm: bool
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


class SurveyBuild(TypedDict):
    """Its program is the number of shares, and an input set the number of one. The result is a `Survey`."""

    task: str  # "survey"
    seconds: float


class Overload(TypedDict):
    """What a release says of one overload of an operator, such as `add.Tensor`."""

    parameters: dict[str, str]  # their types
    written: list[str]  # the parameters that it writes to
    out: str | None  # the overload that writes the same results to `out=` tensors
    in_place: str | None
    alias_of: str | None  # the only one that it calls, if it has no kernel
    traits: list[str]  # its tags; the checks that apply to it; and "composite" or "quantized", if it is
    samples: list[dict[str, Any]]  # valid arguments, in the form of `CallProgram`


Survey = dict[str, Overload]


class CallProgram(TypedDict):
    """The program of `torch-calls`, whose one input set is None. The result is a `CallReport`.

    An argument is a plain value, a list, `{"torch": NAME}`, `{"complex": [REAL, IMAG]}`, or a tensor as
    `{"values": ARRAY, "dtype": NAME, "layout": NAME}`.
    """

    op: str
    arguments: dict[str, Any]
    check: str
    twin: str  # the overload that the check holds it against, if any
    layout: str  # of the tensors that the check adds, if any
    has_values: bool
    guard: str
    hurried: bool  # The call may not be valid, so it gets little CPU time.


class CallReport(TypedDict, total=False):
    """Empty if the two forms agree. Or else a difference, or the error with which only the other form refused."""

    aspect: str  # "shape", "type", "values", "excused", "unwritten" or "refusal"
    output: int
    description: str
    element: int | None  # the flat index of a wrong value
    slack: float  # what rounding may have changed it by
