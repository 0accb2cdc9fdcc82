"""Targets for ONNX Runtime."""

from .calls import CALLS
from .composed import COMPOSED
from .damaged import DAMAGED
from .huge import HUGE
from .model import MODEL_TARGET
from .targets import GRAPHS, OPERATORS, SPLIT

TARGETS = (SPLIT, OPERATORS, CALLS, GRAPHS, COMPOSED, DAMAGED, HUGE, MODEL_TARGET)
