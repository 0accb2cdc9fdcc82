"""Calls of every operator, from its schema and from the roles that its declaration gives its operands."""

from .cases import call_cases
from .declaring import DECLARATIONS, Call, Context, Members, body, declare, sequence, spelled
from .overloads import Overload, operator_name, overloads_of, standard_overloads

__all__ = [
    "DECLARATIONS",
    "Call",
    "Context",
    "Members",
    "Overload",
    "body",
    "call_cases",
    "declare",
    "operator_name",
    "overloads_of",
    "sequence",
    "spelled",
    "standard_overloads",
]
