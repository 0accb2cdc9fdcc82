"""A machine that executes PTX on the CPU. It needs only NumPy, so a reproducer can import it by path as `ptx`."""

from .errors import Fault, Unknown
from .machine import Touch, launch
from .parser import Kernel, parse

__all__ = ["Fault", "Kernel", "Touch", "Unknown", "launch", "parse"]
