"""What goes between the ONNX Runtime targets and their adapter. The driver imports this too."""

from __future__ import annotations

from typing import Any, TypedDict

PLUGINS = {"WebGpu": "onnxruntime_ep_webgpu"}
"""The providers that may come as a package of their own, and its module."""

Feed = dict[str, Any]
"""An input set. Each value is an array, a list of arrays for a sequence, None for an absent optional, or a dict:
`Packed`, "keys" and "values" for a map, or "shape", "indices" and "values" for a sparse tensor."""


class Packed(TypedDict):
    """A tensor of a type that NumPy lacks."""

    bytes: Any  # an array of them
    type: int  # `TensorProto.DataType`
    shape: list[int]


class _ProgramExtras(TypedDict, total=False):
    constants: Feed  # initializers to guard, where the optimizer is off. It might rewrite one and keep its name.
    only: list[str]  # the inputs and initializers to guard, if not all. The others lie among zeros.
    refill: bool  # Run each input set again, with other bytes in fresh memory: see `Unsteady`.
    result_bytes: int  # A larger result comes as `ShapeOnly`. By default 256 MiB.
    folder: str  # If there is one, such a result is saved there, and comes as `InFile`.
    marks: int  # Inputs and results are as `marked.py` has them, a result with at most so many marks.


class OrtProgram(_ProgramExtras):
    model: bytes | str  # serialized, or its path
    guard: str  # the side of each input that touches an inaccessible page: "start" or "end"


class _BuildExtras(TypedDict, total=False):
    parallel: bool
    reuse: bool  # of buffers, within a run and from one to the next; on by default
    config: dict[str, str]  # session config entries
    dimensions: dict[str, int]  # symbols that the session replaces with these extents
    trace: bool  # see `Loaded`
    save: str  # a path, to which the model is written as it was loaded and optimized
    model: bytes  # in place of the program's, with the same inputs


class OrtBuild(_BuildExtras):
    level: str  # a member of `GraphOptimizationLevel`
    provider: str  # without "ExecutionProvider"
    gpu: bool
    without: list[str] | None  # optimizers to switch off


class Loaded(TypedDict):
    """The result of a load."""

    shapes: list[list[int | str | None]]  # of the outputs, as inferred. An unknown rank reads like a scalar.
    types: list[str]  # of the outputs, such as "seq(tensor(float))"
    passes: list[str]  # the graph transformers that changed the graph, if the build is traced


class Unsteady(TypedDict):
    """Stands for the results of a run that repeat with one filling of fresh memory, and change with another."""

    results: list[Any]
    refilled: list[Any]


class ShapeOnly(TypedDict):
    """Stands among the results for a tensor that is too large to send."""

    shape: list[int]


class InFile(TypedDict):
    """Stands for a large tensor, in an input set or among the results."""

    file: str  # as `numpy.save` writes it


class Kernel(TypedDict):
    """One of the CPU provider's."""

    domain: str
    op: str
    first: int  # the opsets that it serves
    last: int
    types: dict[str, str]  # for type variables or operands: the types that it takes, separated by spaces


class Schema(TypedDict):
    domain: str
    op: str
    since: int
    inputs: list[tuple[str, str, str]]  # name; type variable or type; "Single", "Optional" or "Variadic"
    outputs: list[tuple[str, str, str]]
    attributes: list[tuple[str, str, bool]]  # name; a member of `AttributeProto.AttributeType`; whether it is required
    types: dict[str, str]


class OrtFacts(TypedDict):
    opsets: dict[str, int]  # the newest that it loads, of each domain that has versions
    ir_version: int  # likewise
    kernels: list[Kernel]  # Both are empty in a build without `--gen_doc`.
    schemas: list[Schema]  # of the operators that have a kernel
    release: str
    commit: str | None
    numpy: str
    providers: dict[str, str | None]  # those installed, each with the reason why it does not work, if there is one
    vector_bits: int | None  # of one block of float32 channels in the NCHWc kernels; None if there are no such kernels
