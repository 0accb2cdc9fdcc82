"""A machine that executes the LLVM IR of a gfx942 kernel on the CPU, with the PTX machine's scheduler and memory."""

from ..ptx import Fault, Unknown
from .machine import launch
from .reader import Module, parse
from .state import WAVE

__all__ = ["WAVE", "Fault", "Module", "Unknown", "launch", "parse"]
