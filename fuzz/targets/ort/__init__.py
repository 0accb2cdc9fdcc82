"""Targets for ONNX Runtime."""

from .targets import TARGETS

__all__ = ["TARGETS"]
