"""A subset of LLVM IR with undef, poison and freeze, over byte memory. It needs only Z3, for reproducers."""

from .lowerings import LOWERINGS
from .memory import Region
from .reader import parse
from .refinement import Bits, Outcome, Violation, check
from .syntax import Outside
from .words import Word

__all__ = ["LOWERINGS", "Bits", "Outcome", "Outside", "Region", "Violation", "Word", "check", "parse"]
