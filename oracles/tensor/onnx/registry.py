"""The table that the operator modules fill.

A meaning takes the node's inputs by position and its attributes by name. An operand that moved from attribute to
input between opsets has one parameter, which serves both.
"""

from ..operator import Operator, table

OPERATORS: dict[str, Operator] = {}
operator = table(OPERATORS)

# Groups of names that many entries share.
VALUES = "large-values non-finite"
NAN = "the spec does not order NaN"
