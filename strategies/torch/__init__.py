"""Strategies for PyTorch: single calls, index expressions, and programs to compile."""

from .calls import call_cases
from .composed import composed_cases
from .expressions import index_cases
from .programs import compile_cases

__all__ = ["call_cases", "compile_cases", "composed_cases", "index_cases"]
