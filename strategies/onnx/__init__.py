"""Strategies for ONNX programs, as tensor Cases."""

from . import arithmetic, declared, generating, indexing, reducing, reshaping, slicing, splitting, windows  # noqa: F401 (importing them fills the table)
from .calls import call_cases
from .composed import composed_cases
from .graphs import graph_cases
from .single import operator_cases

__all__ = ["call_cases", "composed_cases", "graph_cases", "operator_cases"]
