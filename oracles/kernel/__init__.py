"""A small typed language of tile kernels as plain data, and its meaning in NumPy, independent of any compiler."""

from .interpreter import Effects, Undefined, run
from .language import Assign, Assume, Buffer, Expr, For, If, Kernel, KernelCase, Launch, Scalar, Type, While, Write
from .rules import IllTyped, check

__all__ = [
    "Assign",
    "Assume",
    "Buffer",
    "Effects",
    "Expr",
    "For",
    "If",
    "IllTyped",
    "Kernel",
    "KernelCase",
    "Launch",
    "Scalar",
    "Type",
    "Undefined",
    "While",
    "Write",
    "check",
    "run",
]
