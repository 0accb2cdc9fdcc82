"""Strategies for ONNX programs, as tensor Cases."""

from . import splitting as _splitting  # noqa: F401
from .single import operator_cases

__all__ = ["operator_cases"]
