"""The ways to write a result: to places of its own, or by an atomic update of shared ones."""

import math
from typing import get_args

from ...oracles.kernel.language import ATOMIC_OPTIONS, STORE_OPTIONS, Atomic, Expr, Store, Type, Write
from ...oracles.kernel.rules import can_update
from . import tensors
from .builder import Builder
from .indices import read_offsets, slot, write_offsets
from .masks import mask
from .spans import Span, cast, number, op, times


def atomics_for(g: Builder, dtype: str) -> list[Atomic]:
    if dtype == "bfloat16" and not g.has("atomic_add.bfloat16"):
        return []
    return [atomic for atomic in get_args(Atomic) if can_update(atomic, dtype)]


def write_at_offsets(g: Builder, result: Expr, type_: Type, *, through_pointers: bool = False) -> None:
    dtype, shape = type_
    atomics = atomics_for(g, dtype)
    offsets = None if atomics and g.one_in(6) else write_offsets(g, shape)
    atomic = None
    if offsets is None:
        if not atomics:
            return write_at_offsets(g, cast(result, "float32"), Type("float32", shape))
        atomic = g.pick(atomics)
        offsets = read_offsets(g, shape, plain=not g.one_in(3))
    guard = mask(g, shape) if g.one_in(4) else None
    buffer = g.buffer(dtype, written=True)
    if not through_pointers:
        return g.emit(Write(buffer, offsets, result, guard, atomic))
    base = tensors.pointer(buffer)
    if g.one_in(4):
        base = op("where", mask(g, ()), base, tensors.pointer(g.buffer(dtype, written=True)))
    options = (g.pick(list(ATOMIC_OPTIONS if atomic else STORE_OPTIONS)),) if g.one_in(2) else ()
    return g.emit(Store(op("offset", base, offsets), result, guard, atomic, options))


def _descriptor_atomic(g: Builder, dtype: str) -> Atomic | None:
    """Of those that every target with descriptors has."""
    if not g.has("descriptor.atomic_add") or not g.one_in(4):
        return None
    if dtype in ("int32", "uint32"):
        return g.pick(get_args(Atomic))
    return "add" if dtype in ("float32", "float16") else None


def _write_window(g: Builder, result: Expr, type_: Type, place: Span, *, is_described: bool) -> None:
    axis = g.integer(0, len(type_.shape) - 1)
    corner = [times(place, number(extent if each == axis else 0)) for each, extent in enumerate(type_.shape)]
    tiles = [place.high + 1 if each == axis else 1 for each in range(len(corner))]
    buffer = g.buffer(type_.dtype, written=True, aligned=is_described)
    if is_described:
        window = tensors.descriptor_window(g, buffer, type_, corner, tiles)
        g.emit(Store(window, result, atomic=_descriptor_atomic(g, type_.dtype)))
    else:
        g.emit(Store(tensors.block_window(g, buffer, type_, corner, tiles), result))


def write(g: Builder, result: Expr, type_: Type) -> None:
    place = slot(g, 2 * math.prod(type_.shape))
    style = g.weighted(
        (
            ("offsets", 10),
            ("pointers", 2),
            ("descriptor", g.descriptor_weight if place and tensors.can_describe(g, type_) else 0),
            ("block", 1 if place and tensors.can_point_at(g, type_) else 0),
        )
    )
    if place and style in ("descriptor", "block"):
        _write_window(g, result, type_, place, is_described=style == "descriptor")
    else:
        write_at_offsets(g, result, type_, through_pointers=style == "pointers")
