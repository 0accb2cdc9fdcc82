"""C programs on structs and unions with bit-fields: their layout, their meaning and their source."""

from .language import Assign, Call, Copy, Fill, If, Member, Operand, Program, Read, Record
from .layout import Layout, layout_of
from .meaning import Ending, Undefined, endings

__all__ = [
    "Assign",
    "Call",
    "Copy",
    "Ending",
    "Fill",
    "If",
    "Layout",
    "Member",
    "Operand",
    "Program",
    "Read",
    "Record",
    "Undefined",
    "endings",
    "layout_of",
]
