"""Targets for ONNX Runtime."""

from .model import MODEL_TARGET
from .targets import GRAPHS, OPERATORS, SPLIT

TARGETS = (SPLIT, OPERATORS, GRAPHS, MODEL_TARGET)
