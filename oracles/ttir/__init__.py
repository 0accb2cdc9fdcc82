"""Triton's IR: a reader, and one interpreter for concrete runs, proofs and facts. It needs no Triton.

What is named here needs only NumPy, so a reproducer can import it by path as `ttir`. `proofs` and `facts` need Z3.
"""

from .comparison import Inputs, difference
from .domain import Undefined
from .execution import Pointer, Run, execute
from .races import Policy, races
from .reader import read
from .results import Mismatch, first_mismatch, mismatch
from .syntax import Module, Unmodelled, Unreadable
from .trace import Event, Fault

__all__ = [
    "Event",
    "Fault",
    "Inputs",
    "Mismatch",
    "Module",
    "Pointer",
    "Policy",
    "Run",
    "Undefined",
    "Unmodelled",
    "Unreadable",
    "difference",
    "execute",
    "first_mismatch",
    "mismatch",
    "races",
    "read",
]
