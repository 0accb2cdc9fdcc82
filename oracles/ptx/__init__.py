"""A machine that executes PTX on the CPU. It needs only NumPy, so a reproducer can import it by path as `ptx`."""

from .machine import launch
from .parser import parse
from .simt.buffers import PAGE, Span
from .simt.errors import AssertionFailed, Fault, Unknown
from .simt.grid import Touch
from .syntax import Kernel
from .tensor_maps import TensorMap

__all__ = ["PAGE", "AssertionFailed", "Fault", "Kernel", "Span", "TensorMap", "Touch", "Unknown", "launch", "parse"]
