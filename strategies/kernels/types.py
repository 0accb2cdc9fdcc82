"""The types of a computation's values. Its tiles share a few extents, so that one value fits where another does."""

import math

from ...oracles.kernel.dtypes import FLOAT8S, FLOATS, INTEGERS
from ...oracles.kernel.language import Type
from .builder import Builder

# Compilers vectorise only where a thread has several elements, so most rows are longer than a block has threads.
_PER_THREAD = (4, 4, 2, 2, 4, 8, 1)
_SHORT = (8, 4, 16, 32, 2, 8, 4, 16, 64, 1)
_SQUARISH = (64, 32, 64, 16, 32, 128, 64, 16)
_LONGEST_ROW = 2048
_MOST_ELEMENTS = 8192


def begin_computation(g: Builder, *, has_matrices: bool) -> None:
    """Of rows or of matrices. The time to compile grows with each thread's share of a tile, so that is limited."""
    g.has_matrices = has_matrices
    if g.has_matrices:
        g.extents = [g.pick(_SQUARISH) for _ in range(3)]
        share = g.pick((32,) * 7 + (64,))
    else:
        g.extents = [min(g.pick(_PER_THREAD) * g.threads, _LONGEST_ROW)] * 2 + [g.pick(_SHORT), g.pick(_SHORT)]
        share = g.pick((4, 4, 8, 8, 4, 16))
    g.most_elements = min(share * g.threads, _MOST_ELEMENTS)
    g.descriptor_weight = g.pick((1, 1, 4, 60))
    g.sizes = []
    g.scopes[0].names = {}


def any_dtype(g: Builder) -> str:
    float8s = [dtype for dtype in FLOAT8S if g.has(dtype)]
    if float8s and g.one_in(24):
        return g.pick(float8s)
    return g.pick(("int32",) * 7 + ("float32",) * 8 + ("float16", "bfloat16", *INTEGERS, *FLOATS))


def with_axis(g: Builder, shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    """With one more, as long as the limit on a tile allows."""
    extent = min(g.pick(g.extents), max(1, g.most_elements // math.prod(shape)))
    return (*shape[:axis], extent, *shape[axis:])


def any_type(g: Builder) -> Type:
    if g.has_matrices:
        rank = g.weighted(((2, 14), (1, 2), (3, 1), (0, 1)))
        dtype = any_dtype(g) if g.one_in(3) else g.pick(("float32",) * 6 + ("int32", "float16"))
    else:
        rank = g.weighted(((1, 9), (2, 4), (0, 4), (3, 1)))
        dtype = any_dtype(g)
    shape: tuple[int, ...] = ()
    for _ in range(rank):
        shape = with_axis(g, shape, 0 if g.has_matrices else g.integer(0, len(shape)))
    return Type(dtype, shape)
