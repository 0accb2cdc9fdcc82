"""Triton's IR: a reader, and one interpreter for concrete runs, proofs and facts. It needs no Triton.

What is named here needs only NumPy, so a reproducer can import it by path as `ttir`. `proofs` and `facts` need Z3.
"""

from . import lowered
from .comparison import Inputs, difference
from .domain import Undefined
from .execution import Pointer, Run, execute
from .faults import Inspection, inspect
from .races import Policy, races
from .reader import read
from .results import Compared, Mismatch, compare, first_mismatch, mismatch
from .syntax import Module, Unmodelled, Unreadable
from .trace import Event, Fault, Rule
from .watched import Launch

__all__ = [
    "Compared",
    "Event",
    "Fault",
    "Inputs",
    "Inspection",
    "Launch",
    "Mismatch",
    "Module",
    "Pointer",
    "Policy",
    "Rule",
    "Run",
    "Undefined",
    "Unmodelled",
    "Unreadable",
    "compare",
    "difference",
    "execute",
    "first_mismatch",
    "inspect",
    "lowered",
    "mismatch",
    "races",
    "read",
]
