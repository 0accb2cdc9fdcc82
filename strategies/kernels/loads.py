"""The ways to read a tile: at offsets, through pointers that move or are chosen, and through windows."""

from collections.abc import Callable

import numpy as np

from ...oracles.kernel.dtypes import is_float, numpy_dtype
from ...oracles.kernel.language import LOAD_OPTIONS, Assign, Expr, If, Type, const
from ..integers import boundary
from . import tensors
from .builder import Builder
from .indices import index, read_offsets, step_between_tiles, usable
from .masks import mask
from .spans import cast, op
from .tensors import pointer


def constant(g: Builder, dtype: str, shape: tuple[int, ...] = ()) -> Expr:
    if is_float(dtype):
        return const(g.pick((1, 2, 0, -1, 0.5, 3, -0.25)), dtype, shape)
    info = np.iinfo(dtype)
    value = boundary(g.choose, info.min, info.max) if g.one_in(6) else g.pick((1, 2, 0, 3, 7, 16, -1, -4))
    return const(max(value, info.min), dtype, shape)


def _pointers(g: Builder, type_: Type, fresh_buffer: Callable[[], str], *, plain: bool) -> Expr:
    """Into one buffer, or chosen between two."""

    def into_one() -> Expr:
        base = pointer(fresh_buffer())
        if g.one_in(4):
            base = op("offset", base, read_offsets(g, ()))
        return op("offset", base, read_offsets(g, type_.shape, plain=plain))

    match g.weighted((("one", 10), ("lanes", 1), ("scalar", 1), ("base", 1), ("branch", 1))):
        case "lanes":
            return op("where", mask(g, type_.shape), into_one(), into_one())
        case "scalar":
            return op("where", mask(g, ()), into_one(), into_one())
        case "base":
            base = op("where", mask(g, ()), pointer(fresh_buffer()), pointer(fresh_buffer()))
            return op("offset", base, read_offsets(g, type_.shape, plain=plain))
        case "branch":
            chosen = g.named(into_one(), "a")
            other = op("offset", chosen, step_between_tiles(g, type_.shape)) if g.one_in(2) else into_one()
            g.emit(If(mask(g, ()), (Assign(str(chosen.attrs[0]), other),)))
            return chosen
        case _:
            return into_one()


def _advanced(g: Builder, start: Callable[[], Expr], shape: tuple[int, ...], depth: int) -> Expr:
    """Pointers that the loop at this depth carries, and moves on every trip or on some."""
    with g.before(depth):
        moving = g.named(start(), "a")
    amount = step_between_tiles(g, shape)
    match g.weighted((("constant", 6), ("argument", 2), ("wide", 1))):
        case "argument":
            step = g.specialised([amount, 16], g.pick(("multiple-of-16", None)), "s").expr
        case "wide":
            step = const(amount, "int64")
        case _:
            step = const(amount)
    move = Assign(str(moving.attrs[0]), op("offset", moving, step))
    with g.before(depth + 1):
        g.scopes[depth].ending.append(If(mask(g, ()), (move,)) if g.one_in(10) else move)
    return moving


def _guards(g: Builder, type_: Type, other: Callable[[], Expr], *, plain: bool) -> list[Expr]:
    """A mask, and what stands in for the lanes that it leaves out. With `plain`, none is left undefined."""
    if not g.one_in(3 if plain else 2):
        return []
    guard = mask(g, type_.shape)
    match g.weighted((("zero", 3), ("constant", 2), ("other", 0 if plain else 4), ("nothing", 0 if plain else 1))):
        case "zero":
            return [guard, const(0, type_.dtype)]
        case "constant":
            return [guard, const(1, type_.dtype) if plain else constant(g, type_.dtype)]
        case "other":
            return [guard, other()]
        case _:
            return [guard]


def _rows(g: Builder, buffer: str, type_: Type) -> Expr:
    count, width = type_.shape
    described = tensors.descriptor(g, buffer, (1, width), (count, 2))
    rows = usable(g, index(g, count, most_steps=1))
    operands = (described, cast(rows, "int32"), const(g.pick((0, width))))
    return Expr("descriptor_rows", operands, (numpy_dtype(type_.dtype).itemsize,))


def can_pick_rows(g: Builder, type_: Type) -> bool:
    if len(type_.shape) != 2 or not g.has("descriptor.gather") or not tensors.can_describe(g, type_):
        return False
    size = numpy_dtype(type_.dtype).itemsize
    return size <= 4 and type_.shape[0] >= 8 and type_.shape[1] * size >= 32


def load(g: Builder, type_: Type, other: Callable[[], Expr], *, plain: bool = False, small: bool = False) -> Expr:
    """`plain` offsets are those of a strided tensor. `other` makes a value of this type."""
    dtype, shape = type_
    depth = tensors.enclosing_loop(g)
    is_windowed = plain or g.one_in(3)
    blocks = is_windowed and tensors.can_point_at(g, type_)
    style = g.weighted(
        (
            ("offsets", 8),
            ("pointers", 3),
            ("moving", 0 if depth is None else 5),
            ("moving base", 0 if depth is None else 1),
            ("descriptor", g.descriptor_weight if is_windowed and tensors.can_describe(g, type_) else 0),
            ("rows", 1 if is_windowed and can_pick_rows(g, type_) else 0),
            ("block", 1 if blocks else 0),
            ("advancing", 2 if blocks and depth is not None and g.carries_blocks(depth) else 0),
        )
    )

    def fresh_buffer() -> str:
        return g.buffer(dtype, small=small, aligned=style in ("descriptor", "rows"))

    match style:
        case "descriptor":
            return op("read", tensors.descriptor_window(g, fresh_buffer(), type_, *tensors.moving_corner(g, shape)))
        case "rows":
            return op("read", _rows(g, fresh_buffer(), type_))
        case "block":
            return op("read", tensors.block_window(g, fresh_buffer(), type_, *tensors.moving_corner(g, shape)))
        case "advancing" if depth is not None:
            return op("read", tensors.advancing_window(g, fresh_buffer(), type_, depth))
        case "moving" if depth is not None:
            place = _advanced(g, lambda: _pointers(g, type_, fresh_buffer, plain=plain), shape, depth)
        case "moving base" if depth is not None:
            base = _advanced(g, lambda: pointer(fresh_buffer()), shape, depth)
            place = op("offset", base, read_offsets(g, shape, plain=plain))
        case "pointers":
            place = _pointers(g, type_, fresh_buffer, plain=plain)
        case _:
            offsets = read_offsets(g, shape, plain=plain)
            return Expr("load", (offsets, *_guards(g, type_, other, plain=plain)), (fresh_buffer(),))
    options = (g.pick(list(LOAD_OPTIONS)),) if g.one_in(8) else ()
    return Expr("read", (place, *_guards(g, type_, other, plain=plain)), options)
