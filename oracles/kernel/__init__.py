"""A typed language of tile kernels as plain data, and its meaning in NumPy, independent of any compiler."""

from .interpreter import Effects, run
from .language import (
    Assign,
    Assume,
    Barrier,
    Buffer,
    Call,
    Expr,
    For,
    If,
    Kernel,
    KernelCase,
    Launch,
    Return,
    Scalar,
    Store,
    Type,
    While,
    Write,
)
from .operations import Undefined
from .rules import check
from .shapes import IllTyped

__all__ = [
    "Assign",
    "Assume",
    "Barrier",
    "Buffer",
    "Call",
    "Effects",
    "Expr",
    "For",
    "If",
    "IllTyped",
    "Kernel",
    "KernelCase",
    "Launch",
    "Return",
    "Scalar",
    "Store",
    "Type",
    "Undefined",
    "While",
    "Write",
    "check",
    "run",
]
