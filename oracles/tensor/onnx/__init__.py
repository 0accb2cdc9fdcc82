"""ONNX's operators: one entry each, with its validity rules, result shape and values, as the spec gives them."""

from ..operator import Dialect
from . import splitting
from .registry import OPERATORS

__all__ = ["ONNX", "splitting"]

ONNX = Dialect(OPERATORS)
