"""Targets for PyTorch."""

from .calls import CallsTarget
from .compiled import CompileTarget
from .ranges import RangesTarget
from .tensors import OpsTarget

TARGETS = (OpsTarget(), CallsTarget(), RangesTarget(), CompileTarget())
