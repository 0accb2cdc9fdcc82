"""Generators for operators that move or relabel elements."""

import math
from collections.abc import Iterator

from ..chooser import Chooser
from ..shapes import extent, wrapping_factors
from .draft import Draft, Operands, drafts


@drafts("Identity Size Shape")
def whole_tensor(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank()

    def bound() -> int | None:
        if not g.has("start") or g.one_in(3):
            return None
        return g.beyond(-rank, rank) if g.one_in(3) else g.integer(-rank, rank)

    start, end = bound(), bound()
    for _ in g.sweep():
        yield g.call(g.data(g.shape(rank), dtype, extreme=True), start=start, end=end)


def factors(choose: Chooser, size: int, rank: int) -> list[int]:
    """`rank` extents, at least one, whose product is `size`."""
    if size == 0:
        return choose.shuffled([0, *(extent(choose) for _ in range(rank - 1))])
    extents = []
    for _ in range(rank - 1):
        extents.append(choose.pick([each for each in range(1, size + 1) if size % each == 0]))
        size //= extents[-1]
    return [*extents, size]


@drafts("Reshape")
def reshape(g: Draft) -> Iterator[Operands]:
    dtype, rank, new_rank = g.dtype(), g.rank(), g.rank()
    allowzero = g.pick((None, 1)) if g.has("allowzero") else None
    for _ in g.sweep():
        shape = g.shape(rank)
        size = math.prod(shape)
        target = factors(g.choose, size, new_rank) if new_rank or size != 1 else []
        for axis in range(min(len(target), rank) if not allowzero else 0):
            target[axis] *= target[axis] != shape[axis] or not g.one_in(2)
        if target and (g.one_in(2) or (size == 0 and not allowzero)):
            target[target.index(0) if size == 0 and 0 in target else g.integer(0, len(target) - 1)] = -1
        if g.breaks(2):
            match g.integer(0, 5):
                case 0:
                    target = g.bent([abs(each) for each in target])
                case 1:
                    target = [*target, -1, *[-1] * (-1 not in target)]
                case 2:
                    target = g.pick(([-size, -1], [-2, -max(size // 2, 1)], [min(g.negative(), -2), *target[1:]]))
                case 3:
                    target = g.shuffled([0, -1, *target[:1]])
                case _:
                    target = wrapping_factors(g.choose, size, g.pick((64, 64, 32))) + [-1] * g.one_in(4)
        elif size == 0 and g.one_in(4):
            target = [*target, g.huge(), *[g.huge()] * g.one_in(2)]
        yield g.call(g.data(shape, dtype), shape=target, allowzero=allowzero)


@drafts("Flatten")
def flatten(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank()
    axis = g.beyond(-rank, rank) if g.breaks() else g.pick([*range(rank + 1), *range(-rank, 0)])
    for _ in g.sweep():
        yield g.call(g.data(g.shape(rank), dtype), axis=axis)


@drafts("Squeeze")
def squeeze(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank()
    written, chosen = (None, []) if g.one_in(4) else g.axes(rank, least=1)
    for _ in g.sweep():
        shape = [1 if axis in chosen and not g.breaks() else each for axis, each in enumerate(g.shape(rank))]
        yield g.call(g.data(shape, dtype), axes=written)


@drafts("Unsqueeze")
def unsqueeze(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank(1, 5)
    written, chosen = g.axes(rank, least=1)
    for _ in g.sweep():
        yield g.call(g.data(g.shape(rank - len(chosen)), dtype), axes=written)


@drafts("Transpose")
def transpose(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank() + g.one_in(3) * 2
    perm = g.shuffled(range(rank)) if rank and not g.one_in(5) else None
    if perm and g.breaks(3):
        if g.one_in(2):
            perm = g.shuffled(range(g.other(rank) or rank + 1))
        else:
            perm[-1] = perm[0] if rank > 1 and g.one_in(2) else g.beyond(0, rank - 1)
    for _ in g.sweep():
        yield g.call(g.data(g.shape(rank), dtype), perm=perm)


@drafts("Concat")
def concat(g: Draft) -> Iterator[Operands]:
    dtype, rank, count = g.dtype(), g.rank(1), g.pick((2, 2, 1, 3, 4))
    written, axis = g.axis(rank)
    for _ in g.sweep():
        shape = g.shape(rank)
        shapes = [[*shape[:axis], g.extent(), *shape[axis + 1 :]] for _ in range(count)]
        yield g.call(*(g.data(g.bent(each) if g.breaks(3) else each, dtype) for each in shapes), axis=written)


def _enlarged(g: Draft, numbers: list[int], factor: int) -> None:
    """Now and then one entry becomes negative, or one or two become huge."""
    if numbers and g.breaks(3):
        axis, style = g.integer(0, len(numbers) - 1), g.integer(0, 3)
        numbers[axis] = g.negative() if style == 0 else g.huge(factor)
        if style == 3 and len(numbers) > 1:
            numbers[axis], numbers[axis - 1] = wrapping_factors(g.choose, g.integer(0, 4), 64)


@drafts("Tile")
def tile(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank()
    for _ in g.sweep():
        shape, repeats = g.shape(rank), [g.pick((1, 2, 1, 2, 3, 0)) for _ in range(rank)]
        _enlarged(g, repeats, g.pick([*shape, math.prod(shape)]))
        yield g.call(g.data(shape, dtype), repeats=g.miscounted(repeats, 1) if g.breaks(8) else repeats)


@drafts("Expand")
def expand(g: Draft) -> Iterator[Operands]:
    dtype, rank = g.dtype(), g.rank()
    for _ in g.sweep():
        whole = g.shape(rank)
        shape, target = g.broadcast_part(whole), g.broadcast_part(whole)
        if g.one_in(3):
            target = [1] * (1 + rank - len(target)) + target
        _enlarged(g, target, math.prod(shape))
        yield g.call(g.data(shape, dtype), shape=g.bent([abs(n) for n in target]) if g.breaks(5) else target)


@drafts("DepthToSpace SpaceToDepth")
def blocks(g: Draft) -> Iterator[Operands]:
    dtype, block = g.pick(("float32", g.dtype())), g.pick((2, 2, 1, 3))
    mode = g.pick((None, "CRD", "DCR")) if g.has("mode") else None
    mode = "RCD" if mode and g.breaks(10) else mode
    written = g.pick((0, -block, g.huge(2), *(2**bits for bits in (12, 16, 32)))) if g.breaks(3) else block
    for _ in g.sweep():
        n, c, h, w = (min(each, 3) for each in g.shape(4))
        shape = [n, c * block**2, h, w] if g.op == "DepthToSpace" else [n, c, h * block, w * block]
        if written > 2**10 and g.one_in(2):  # Nothing but an empty axis is divisible by it.
            shape = [n, 0, h, w] if g.op == "DepthToSpace" else [n, c, 0, 0]
        yield g.call(g.data(g.bent(shape) if g.breaks(2) else shape, dtype), blocksize=written, mode=mode)
