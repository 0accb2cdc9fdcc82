"""Targets for ONNX Runtime."""

from .composed import COMPOSED
from .model import MODEL_TARGET
from .targets import GRAPHS, OPERATORS, SPLIT

TARGETS = (SPLIT, OPERATORS, GRAPHS, COMPOSED, MODEL_TARGET)
