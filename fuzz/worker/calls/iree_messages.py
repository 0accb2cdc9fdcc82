"""What IREE's targets and its adapter send each other. It does not import IREE."""

from __future__ import annotations

from typing import TypedDict

IMPORT = "import"
"""`Refused.step` for a refusal of the ONNX importer."""


class PassCheck(TypedDict):
    """An input set of `iree-alloc`, whose build is empty. Its result is the pass's diagnostics, or "" for none."""

    text: str
    pass_name: str


class Compilation(TypedDict):
    """A build of `iree-bounds`, whose program is MLIR text or the bytes of an ONNX model.

    An input set and its results are lists of arrays. The artefacts are the LLVM IR texts of the executables.
    """

    flags: list[str]
    driver: str | None  # None if it is only compiled
    gpu: bool
    keeps_llvm_ir: bool
