"""What goes between the ONNX Runtime targets and their adapter. The driver imports this too."""

from __future__ import annotations

from typing import Any, TypedDict

PLUGINS = {"WebGpu": "onnxruntime_ep_webgpu"}
"""The providers that may come as a package of their own, and its module."""

Feed = dict[str, Any]
"""An input set: for each name an array, or a list of arrays for a sequence."""


class OrtProgram(TypedDict):
    model: bytes | str  # serialized, or its path
    guard: str  # the side of each input that touches an inaccessible page: "start" or "end"


class OrtBuild(TypedDict):
    level: str  # a member of `GraphOptimizationLevel`
    provider: str  # without "ExecutionProvider"
    gpu: bool
    without: list[str] | None  # optimizers to switch off


class ShapeOnly(TypedDict):
    """Stands among the results for a tensor that is too large to send."""

    shape: list[int]


class OrtFacts(TypedDict):
    release: str
    commit: str | None
    numpy: str
    providers: dict[str, str | None]  # those installed, each with the reason why it does not work, if there is one
    vector_bits: int | None  # of one block of float32 channels in the NCHWc kernels; None if there are no such kernels
