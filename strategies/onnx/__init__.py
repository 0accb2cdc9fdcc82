"""Strategies for ONNX programs, as tensor Cases."""

from . import arithmetic, generating, indexing, reducing, reshaping, slicing, splitting, windows  # noqa: F401 (importing them fills the table)
from .single import operator_cases

__all__ = ["operator_cases"]
