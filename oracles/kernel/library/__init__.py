"""The functions of `triton.language` that have no effect: for each its type rule, its meaning and its spelling."""

from . import addresses, collectives, elementwise, moves, products
from .operation import Operation

LIBRARY: dict[str, Operation] = {
    **elementwise.TABLE,
    **moves.TABLE,
    **collectives.TABLE,
    **products.TABLE,
    **addresses.TABLE,
}
HELPERS = {**elementwise.HELPERS, **collectives.HELPERS}
"""The source of each function that a spelling names."""

__all__ = ["HELPERS", "LIBRARY", "Operation"]
