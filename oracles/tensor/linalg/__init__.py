"""MLIR's structured operations and IREE's extensions, beside ONNX's operators. Their names are in lower case.

Only valid programs are modelled: any other operand or attribute ends in `Undecided`.
"""

from ..onnx import ONNX
from ..operator import Dialect
from . import control, extensions, layouts, structured  # noqa: F401 (importing them fills the table)
from .registry import OPERATORS

__all__ = ["LINALG", "OPERATORS"]

LINALG = Dialect({**ONNX.operators, **OPERATORS}, flags=ONNX.flags)
