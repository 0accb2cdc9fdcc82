"""Targets for PyTorch."""

from .ranges import RangesTarget
from .tensors import CompileTarget, OpsTarget

TARGETS = (OpsTarget(), RangesTarget(), CompileTarget())
