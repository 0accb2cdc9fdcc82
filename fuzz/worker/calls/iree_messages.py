"""What IREE's targets and its adapter send each other. It does not import IREE."""

from __future__ import annotations

from typing import Any, TypedDict

IMPORT = "import"
"""`Refused.step` for a refusal of the ONNX importer."""


class PassCheck(TypedDict):
    """An input set of `iree-alloc`, whose build is empty. Its result is the pass's diagnostics, or "" for none."""

    text: str
    pass_name: str


class Function(TypedDict):
    """A program of `iree-bounds` is a list of these, which are compiled as one module."""

    name: str
    source: str | bytes  # MLIR text, or an ONNX model, which is then the only one


class Call(TypedDict):
    """An input set. Its results are a list of arrays."""

    function: str
    arrays: list[Any]


class Compilation(TypedDict):
    """A build of `iree-bounds`. The artefacts are the LLVM IR texts of the executables."""

    flags: list[str]
    driver: str | None  # None if it is only compiled
    gpu: bool
    keeps_llvm_ir: bool
    also_if_shared: bool  # Else it keeps it only for a program of one function.
    model: str  # a digest of the ONNX model, if there is one, so that no other case has the same build
