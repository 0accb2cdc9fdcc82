"""Block pointers and descriptors, and the windows that they stand at."""

import math
from collections.abc import Sequence

from ...oracles.kernel.dtypes import numpy_dtype
from ...oracles.kernel.language import Assign, Expr, Type
from ...oracles.kernel.library.addresses import TMA_ALIGNMENT
from .builder import Builder
from .indices import axis_order
from .spans import Span, from_zero, number, plus, times

_LARGEST_BOX = 256


def pointer(buffer: str) -> Expr:
    return Expr("pointer", (), (buffer,))


def enclosing_loop(g: Builder) -> int | None:
    """The depth of one, of this function, before which something may be set up."""
    depths = []
    for depth, scope in enumerate(g.scopes):
        if scope.kind in ("loop", "while"):
            depths.append(depth)
        elif scope.kind == "noinline":
            depths.clear()
    return g.pick(depths[::-1][:1] * 3 + depths) if depths else None


def can_describe(g: Builder, type_: Type) -> bool:
    """Triton documents descriptors for two axes and more."""
    if len(type_.shape) < 2 or not g.has("make_tensor_descriptor") or max(type_.shape) > _LARGEST_BOX:
        return False
    return type_.shape[-1] * numpy_dtype(type_.dtype).itemsize >= TMA_ALIGNMENT


def can_point_at(g: Builder, type_: Type) -> bool:
    return bool(type_.shape) and g.has("load.boundary_check")


def _extent(g: Builder, box: int, tiles: int) -> Span:
    """Of a tensor, around a whole number of boxes."""
    whole = box * tiles
    if g.one_in(3):
        return number(max(1, whole - g.pick((0, 0, 1, box // 2))))
    return g.scalar([max(1, whole + step) for step in (0, -1, 1, -box // 2, -box + 1)])


def _shape_and_strides(
    g: Builder, box: Sequence[int], tiles: Sequence[int], order: Sequence[int]
) -> tuple[list[Span], list[Span]]:
    """Every stride but the shortest is a multiple of 16."""
    shape = [_extent(g, *pair) for pair in zip(box, tiles, strict=True)]
    strides = [number(1)] * len(box)
    for outer, inner in zip(order[-2::-1], order[::-1], strict=False):
        least = -(-strides[inner].high * shape[inner].high // 16) * 16
        strides[outer] = g.specialised([least, least + 16], "multiple-of-16", "s") if g.one_in(2) else number(least)
    return shape, strides


def _expressions(*groups: Sequence[Span]) -> list[Expr]:
    return [each.expr for group in groups for each in group]


def descriptor(g: Builder, buffer: str, box: tuple[int, ...], tiles: Sequence[int]) -> Expr:
    """Most often it is made before the loops that use it."""
    depth = enclosing_loop(g)
    with g.before(len(g.scopes) if depth is None or g.one_in(6) else depth):
        shape, strides = _shape_and_strides(g, box, tiles, range(len(box)))
        return g.named(Expr("descriptor", (pointer(buffer), *_expressions(shape, strides[:-1])), box), "d")


def descriptor_window(g: Builder, buffer: str, type_: Type, corner: Sequence[Span], tiles: Sequence[int]) -> Expr:
    operands = (descriptor(g, buffer, type_.shape, tiles), *_expressions(corner))
    return Expr("descriptor_window", operands, (numpy_dtype(type_.dtype).itemsize,))


def _block(g: Builder, buffer: str, box: tuple[int, ...], corner: Sequence[Span], tiles: Sequence[int]) -> Expr:
    order = axis_order(g, len(box))
    shape, strides = _shape_and_strides(g, box, tiles, order)
    digits = "".join(map(str, order[::-1]))
    return g.named(Expr("block", (pointer(buffer), *_expressions(shape, strides, corner)), (digits, *box)), "b")


def block_window(g: Builder, buffer: str, type_: Type, corner: Sequence[Span], tiles: Sequence[int]) -> Expr:
    return Expr("block_window", (_block(g, buffer, type_.shape, corner, tiles),), tuple(range(len(corner))))


def advancing_window(g: Builder, buffer: str, type_: Type, depth: int) -> Expr:
    """Of a block pointer that the loop at this depth carries."""
    with g.before(depth):
        block = _block(g, buffer, type_.shape, *moving_corner(g, type_.shape))
    axis = g.integer(0, len(type_.shape) - 1)
    steps = [number(extent if each == axis else 0) for each, extent in enumerate(type_.shape)]
    g.scopes[depth].ending.append(Assign(str(block.attrs[0]), Expr("advance", (block, *_expressions(steps)))))
    return Expr("block_window", (block,), tuple(range(len(type_.shape))))


def moving_corner(g: Builder, box: tuple[int, ...]) -> tuple[list[Span], list[int]]:
    """Each loop, and the program, moves it along an axis. Also, how many boxes the tensor should have along each."""
    corner = [number(0)] * len(box)
    for step in (g.program(), *g.counters):
        axis = g.integer(0, len(box) - 1)
        corner[axis] = plus(corner[axis], times(step if g.one_in(4) else from_zero(step), number(box[axis])))
    most = 4 if math.prod(box) <= 4096 and len(box) < 3 else 2
    return corner, [min(most, max(start.high, 0) // extent + 1) for start, extent in zip(corner, box, strict=True)]
