"""A machine that executes PTX on the CPU. It needs only NumPy, so a reproducer can import it by path as `ptx`."""

from .buffers import PAGE, Span
from .errors import AssertionFailed, Fault, Unknown
from .machine import Touch, launch
from .parser import parse
from .syntax import Kernel

__all__ = ["PAGE", "AssertionFailed", "Fault", "Kernel", "Span", "Touch", "Unknown", "launch", "parse"]
