"""ONNX's operators: one entry each, with its validity rules, result shape and values, as the spec gives them."""

from ..operator import Dialect
from . import (  # noqa: F401 (importing them fills the table)
    arithmetic,
    conversion,
    convolution,
    generating,
    indexing,
    linear,
    pooling,
    reducing,
    reshaping,
    resizing,
    slicing,
    splitting,
)
from .registry import OPERATORS

__all__ = ["ONNX"]

ONNX = Dialect(OPERATORS)
