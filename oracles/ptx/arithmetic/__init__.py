"""The instructions that compute one thread's result from its own operands, after the PTX ISA.

`TABLE[opcode](types, modifiers)` gives the result's type, the operands' types and the function between them, which is
elementwise. It raises `Unknown` for any combination of types and modifiers that no line of syntax allows.
"""

from . import bits, comparisons, conversions, floats, integers
from .atomics import atomic
from .comparisons import comparison
from .integers import Carry, carry
from .syntax import Form, Function, table, take

SYNTAX = (*integers.SYNTAX, *bits.SYNTAX, *floats.SYNTAX, *comparisons.SYNTAX, *conversions.SYNTAX)
TABLE = table(SYNTAX)

__all__ = ["SYNTAX", "TABLE", "Carry", "Form", "Function", "atomic", "carry", "comparison", "take"]
