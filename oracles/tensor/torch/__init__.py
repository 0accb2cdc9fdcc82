"""PyTorch's operators. Where its documentation is silent and no result is absurd, nothing is demanded."""

from ..operator import Dialect
from . import computing, indexing, sizing, views  # noqa: F401 (importing them fills the table)
from .registry import OPERATORS

__all__ = ["TORCH"]

TORCH = Dialect(OPERATORS)
