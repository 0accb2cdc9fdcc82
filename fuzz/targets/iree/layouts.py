"""Packing, reshapes, bitcasts and sub-byte types, as MLIR."""

from collections.abc import Callable, Sequence

from .builder import Builder, Index, Value, bits_of, dynamic, listed


def _tiling(axes: Sequence[int], tiles: Sequence[Index], order: Sequence[int]) -> str:
    outer = "" if list(order) == sorted(order) else f"outer_dims_perm = {list(order)} "
    return f"{outer}inner_dims_pos = {list(axes)} inner_tiles = [{listed(tiles)}]"


def _pack(
    builder: Builder,
    element: str,
    x: Value,
    axes: tuple[int, ...],
    tiles: tuple[int, ...],
    order: tuple[int, ...],
    padding: int | None = None,
) -> Value:
    outer = list(x.dims)
    for axis, tile in zip(axes, tiles, strict=True):
        outer[axis] = builder.arith("divsi", builder.arith("addi", outer[axis], tile - 1), tile)
    empty = builder.empty(element, [*(outer[axis] for axis in order), *tiles])
    padded = "" if padding is None else f" padding_value({builder.scalar(padding, element)} : {element})"
    operation = f"linalg.pack {x.name}{padded} {_tiling(axes, tiles, order)} into {empty.name} : {x.type} ->"
    return builder.emit_tensor(operation, element, empty.dims)


def _unpack(
    builder: Builder, element: str, x: Value, axes: tuple[int, ...], order: tuple[int, ...], trims: tuple[int, ...]
) -> Value:
    tiles = x.dims[len(order) :]
    dims = [x.dims[order.index(axis)] for axis in range(len(order))]
    for axis, tile, trim in zip(axes, tiles, trims, strict=True):
        dims[axis] = builder.arith("subi", builder.arith("muli", dims[axis], tile), trim)
    empty = builder.empty(element, dims)
    operation = f"linalg.unpack {x.name} {_tiling(axes, tiles, order)} into {empty.name} : {x.type} ->"
    return builder.emit_tensor(operation, element, dims)


def _groups(rank: int, axis: int) -> list[list[int]]:
    """The axes of the higher rank, with `axis` and the next together."""
    return [[axis, axis + 1] if other == axis else [other] for other in range(rank) if other != axis + 1]


def _collapse(builder: Builder, element: str, x: Value, axis: int) -> Value:
    dims = [*x.dims[:axis], builder.arith("muli", x.dims[axis], x.dims[axis + 1]), *x.dims[axis + 2 :]]
    return builder.emit_tensor(f"tensor.collapse_shape {x.name} {_groups(x.rank, axis)} : {x.type} into", element, dims)


def _expand(builder: Builder, element: str, x: Value, axis: int, factor: int, outer: int) -> Value:
    rest = builder.arith("divsi", x.dims[axis], factor)
    dims = [*x.dims[:axis], *((factor, rest) if outer else (rest, factor)), *x.dims[axis + 1 :]]
    shape = f"{_groups(x.rank + 1, axis)} output_shape [{listed(dims)}]"
    return builder.emit_tensor(f"tensor.expand_shape {x.name} {shape} : {x.type} into", element, dims)


def _insert(
    builder: Builder, element: str, x: Value, part: Value, offsets: tuple[int, ...], steps: tuple[int, ...]
) -> Value:
    return builder.insert_slice(part, x, offsets, steps)


def _shaped(value: Value) -> str:
    """The flow dialect's types come with their dynamic extents."""
    return f"{value.type}{{{listed(dynamic(value.dims))}}}" if dynamic(value.dims) else value.type


def _barrier(builder: Builder, element: str, x: Value) -> Value:
    """It hides the dynamic extents too, so they are given again."""
    hidden = builder.emit_tensor(f"util.optimization_barrier {x.name} :", element, x.dims)
    if not dynamic(x.dims):
        return hidden
    return hidden._replace(name=builder.emit(f"flow.tensor.tie_shape {hidden.name} : {_shaped(hidden)}"))


def _bitcast(builder: Builder, element: str, x: Value, to: int = 0) -> Value:
    before, after = bits_of(x.element), bits_of(element)
    if before > after:
        row = builder.arith("muli", x.dims[-1], before // after)
    else:
        row = builder.arith("divsi", x.dims[-1], after // before)
    result = Value("", element, (*x.dims[:-1], row))
    return result._replace(name=builder.emit(f"flow.tensor.bitcast {x.name} : {_shaped(x)} -> {_shaped(result)}"))


def _unpack_bits(builder: Builder, element: str, x: Value, bits: int, signed: int, to: int) -> Value:
    return builder.converted(_bitcast(builder, f"i{bits}", x), element, signed=bool(signed))


def _pack_bits(builder: Builder, element: str, x: Value, bits: int) -> Value:
    return _bitcast(builder, element, builder.converted(x, f"i{bits}"))


def _narrow(builder: Builder, element: str, x: Value, bits: int, signed: int) -> Value:
    stored = _barrier(builder, f"i{bits}", builder.converted(x, f"i{bits}"))
    return builder.converted(stored, element, signed=bool(signed))


WRITERS: dict[str, Callable[..., Value]] = {
    "pack": _pack,
    "unpack": _unpack,
    "collapse": _collapse,
    "expand": _expand,
    "insert": _insert,
    "barrier": _barrier,
    "bitcast": _bitcast,
    "unpack_bits": _unpack_bits,
    "pack_bits": _pack_bits,
    "narrow": _narrow,
}
