"""Steps that pack, reshape and reinterpret."""

import math

from ...oracles.tensor.onnx.types import TYPE_CODES
from ..sweeps import Dim, Sweep
from .operands import Step, operand

_TILES = (8, 2, 4, 16, 1, 3)


def _tiled_axes(g: Sweep, rank: int, count: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Those that are tiled, and the order of the outer ones."""
    axes = g.choose.shuffled(range(rank))[:count]
    return tuple(axes), tuple(g.choose.shuffled(range(rank)) if g.choose.one_in(2) else range(rank))


def _pack(g: Sweep, x: str) -> str | None:
    if g.rank(x) > 4:
        return None
    axes, order = _tiled_axes(g, g.rank(x), g.choose.integer(1, 2))
    tiles = tuple(g.choose.pick(_TILES) for _ in axes)
    is_whole = all(math.gcd(*g.extents(x, axis)) % tile == 0 for axis, tile in zip(axes, tiles, strict=True))
    padding = {} if is_whole and not g.choose.one_in(3) else {"padding": g.choose.pick((0, 7))}
    return g.node("pack", x, axes=axes, tiles=tiles, order=order, **padding)


def _unpack(g: Sweep, x: str) -> str | None:
    count = g.choose.integer(1, min(2, g.rank(x) // 2))
    tiles = [dim for dim in g.dims(x)[-count:] if isinstance(dim, int)]
    if g.rank(x) < 2 or len(tiles) < count:
        return None
    axes, order = _tiled_axes(g, g.rank(x) - count, count)
    trims = tuple(g.choose.integer(0, tile - 1) if g.choose.one_in(2) else 0 for tile in tiles)
    return g.node("unpack", x, axes=axes, order=order, trims=trims)


def _collapse(g: Sweep, x: str) -> str | None:
    return g.node("collapse", x, axis=g.choose.integer(0, g.rank(x) - 2))


def _expand(g: Sweep, x: str) -> str | None:
    axis = g.axis(x)
    factors = [factor for factor in (2, 4, 3, 8, 16, 1) if math.gcd(*g.extents(x, axis)) % factor == 0]
    return g.node("expand", x, axis=axis, factor=g.choose.pick(factors), outer=g.choose.integer(0, 1))


def _insert(g: Sweep, x: str) -> str | None:
    """The value is the whole, or the part."""
    choose, axis = g.choose, g.axis(x)
    offset, step = choose.pick((0, 1, 2)), choose.pick((1, 1, 2, 3))
    is_whole = choose.one_in(2)
    dims: list[Dim] = g.dims(x)
    if is_whole:
        dims[axis] = choose.integer(1, (min(g.extents(x, axis)) - 1 - offset) // step + 1)
    else:
        spare = choose.integer(0, 2)
        dims[axis] = g.dim([offset + extent * step + spare for extent in g.extents(x, axis)])
    other = operand(g, dims, g.dtype(x))
    offsets = tuple(offset if position == axis else 0 for position in range(len(dims)))
    steps = tuple(step if position == axis else 1 for position in range(len(dims)))
    return other and g.node("insert", *((x, other) if is_whole else (other, x)), offsets=offsets, steps=steps)


def _bitcast(g: Sweep, x: str) -> str | None:
    to = TYPE_CODES[g.choose.pick(("int8", "int16", "int32", "int64"))]
    return g.node("bitcast", x, to=to)


def _unpack_bits(g: Sweep, x: str) -> str | None:
    to = TYPE_CODES[g.choose.pick(("int8", "int32", "float32", "float16"))]
    bits, signed = g.choose.pick((4, 4, 2)), g.choose.integer(0, 1)
    return g.node("unpack_bits", x, bits=bits, signed=signed, to=to)


def _pack_bits(g: Sweep, x: str) -> str | None:
    return g.node("pack_bits", x, bits=g.choose.pick((4, 4, 2)))


def _narrow(g: Sweep, x: str) -> str | None:
    return g.node("narrow", x, bits=g.choose.pick((1, 4, 1, 2)), signed=g.choose.integer(0, 1))


STEPS: dict[str, Step] = {
    "pack": _pack,
    "unpack": _unpack,
    "collapse": _collapse,
    "expand": _expand,
    "insert": _insert,
    "barrier": lambda g, x: g.node("barrier", x),
    "bitcast": _bitcast,
    "unpack_bits": _unpack_bits,
    "pack_bits": _pack_bits,
    "narrow": _narrow,
}
