"""Hypothesis strategies for the integers at which compilers go wrong. Each works alone in a `@given` test."""

from .integers import boundary_integers
from .shapes import shapes, wrapping_shapes
from .splits import SPLIT_KINDS, SplitVector, split_vectors

__all__ = ["SPLIT_KINDS", "SplitVector", "boundary_integers", "shapes", "split_vectors", "wrapping_shapes"]
