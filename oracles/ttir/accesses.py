"""Loads, stores and atomics, through pointers, block pointers and descriptors, over any domain.

An access through a window is one through a tensor of pointers with a mask, as Triton rewrites it for sm_80.
"""

from collections.abc import Container, Sequence

from . import rules
from .domain import Access, Atomic, Breach, Domain, Value, either
from .elementwise import offset
from .moves import crossed, spread, widened
from .syntax import Op, Type

_NAN_BITS = {
    "f16": "0x7E00",
    "bf16": "0x7FC0",
    "f32": "0x7FC00000",
    "f64": "0x7FF8000000000000",
    "f8E4M3FN": "0x7F",
    "f8E5M2": "0x7E",
    "f8E4M3FNUZ": "0x80",
    "f8E5M2FNUZ": "0x80",
}
_F32_EXPONENT = 0x7F800000
_TF32_DROPPED_BITS = 13

Path = tuple[int, ...]


def made_window(domain: Domain, op: Op, xs: Sequence[Value]) -> list[Value]:
    """The parts of a new block pointer or descriptor, as `Type.parts` lists them."""
    parts = [xs[0], *(widened(domain, x) for x in xs[1:])]
    if op.name == "tt.make_tensor_descriptor":
        parts.append(domain.constant(op, rules.BOOL, [int(op.attrs.get("padding") == "nan")]))
        parts.append(domain.constant(op, rules.BOOL, [0]))
    return parts


def advanced(domain: Domain, xs: Sequence[Value], rank: int) -> list[Value]:
    """`xs` are the parts of a block pointer, then one step for each axis."""
    moved = [
        start._replace(data=start.data + widened(domain, step).data, undefined=either(start.undefined, step.undefined))
        for start, step in zip(xs[-2 * rank : -rank], xs[-rank:], strict=True)
    ]
    return [*xs[: -2 * rank], *moved]


def _perform(domain: Domain, access: Access, other: Value | None = None) -> list[Value]:
    op = access.op
    mask = access.mask
    unknown = access.pointer.undefined
    domain.accesses += 1
    if mask and mask.undefined is not None:
        # A float's atomic maximum is masked by its sign, which rounding may leave open.
        domain.require(op, mask.undefined, Breach.MASK, fatal=access.kind != "atomic")
    if unknown is not None:
        domain.require(op, unknown & mask.data if mask else unknown, Breach.ADDRESS)
    found = domain.access(access)
    if found is None or not op.results:
        return []
    if mask:
        found = domain.select(op, mask, found, other or domain.masked_off(access, found.type))
    operands = [x for x in (access.pointer, mask, access.value, access.compare, other) if x]
    return [crossed([found], *operands)[0]._replace(deps=1 << access.number)]


def through_pointers(domain: Domain, op: Op, path: Path, xs: Sequence[Value]) -> list[Value]:
    first = xs[1] if len(xs) > 1 else None
    second = xs[2] if len(xs) > 2 else None
    access = Access(op, domain.accesses, path, xs[0], None)
    match op.name:
        case "tt.load":
            return _perform(domain, access._replace(mask=first), second)
        case "tt.atomic_load":
            access = access._replace(mask=first, atomic=Atomic("load", *op.words))
        case "tt.store":
            access = access._replace(value=first, mask=second)
        case "tt.atomic_store":
            access = access._replace(value=first, mask=second, atomic=Atomic("store", *op.words))
        case "tt.atomic_rmw":
            access = access._replace(value=first, mask=second, atomic=Atomic(*op.words))
        case "tt.atomic_cas":
            access = access._replace(compare=first, value=second, atomic=Atomic("cas", *op.words))
    return _perform(domain, access)


def _run(domain: Domain, start: Value, shape: tuple[int, ...], axis: int) -> Value:
    """The indices from `start` upwards, along an axis of a tile."""
    first = spread(domain, widened(domain, start), shape)
    lanes = widened(domain, Value(Type("i32", (shape[axis],)), domain.arange(0, shape[axis])))
    return first._replace(data=first.data + spread(domain, lanes, shape, axis).data)


def _tile(
    domain: Domain, op: Op, parts: Sequence[Value], indices: Sequence[Value], checked: Container[int]
) -> tuple[Value, Value]:
    """The pointers and the mask for a tile of indices on each axis."""
    shape = indices[0].type.shape
    pointer = spread(domain, parts[0], shape)
    mask = domain.constant(op, Type("i1", shape), [1])
    for axis, at in enumerate(indices):
        extent = spread(domain, parts[1 + axis], shape)
        stride = spread(domain, parts[1 + len(shape) + axis], shape)
        unknown = either(at.undefined, extent.undefined)
        pointer = offset(domain, pointer, Value(at.type, at.data * stride.data, either(unknown, stride.undefined)))
        if axis in checked:
            inside = mask.data & (at.data >= 0) & (at.data < extent.data)
            mask = Value(mask.type, inside, either(mask.undefined, unknown))
    return pointer, mask


def _padding(domain: Domain, op: Op, type_: Type, kind: str) -> Value:
    return domain.constant(op, type_, [_NAN_BITS[type_.element] if kind == "nan" else 0])


def through_block_pointer(domain: Domain, op: Op, path: Path, window: Type, xs: Sequence[Value]) -> list[Value]:
    rank = len(window.shape)
    parts = xs[: 1 + 3 * rank]
    indices = [_run(domain, start, window.shape, axis) for axis, start in enumerate(parts[-rank:])]
    pointer, mask = _tile(domain, op, parts, indices, op.attrs.get("boundaryCheck", ()))
    access = Access(op, domain.accesses, path, crossed([pointer], *parts)[0], mask)
    if op.name == "tt.store":
        return _perform(domain, access._replace(value=xs[-1]))
    other = _padding(domain, op, pointer.type.pointee, op.attrs["padding"]) if "padding" in op.attrs else None
    return _perform(domain, access, other)


def _rounded_to_tf32(domain: Domain, op: Op, x: Value) -> Value:
    """To the nearest, and from a tie to even. Infinities and NaNs stay as they are."""
    cast = op.derived("tt.bitcast")
    (whole,) = domain.floating(cast, "bitcast", [x], [x.type.of("i32")])

    def number(value: int) -> object:
        return domain.constant(op, whole.type, [value]).data

    is_odd = domain.bits.logical_shift(whole.data, number(_TF32_DROPPED_BITS)) & number(1)
    rounded = (whole.data + (is_odd + number((1 << _TF32_DROPPED_BITS - 1) - 1))) & number(-1 << _TF32_DROPPED_BITS)
    is_special = (whole.data & number(_F32_EXPONENT)) == number(_F32_EXPONENT)
    chosen = whole._replace(data=domain.bits.pick(is_special, whole.data, rounded))
    return domain.floating(cast, "bitcast", [chosen], [x.type])[0]._replace(deps=x.deps, mixed=x.mixed)


def through_descriptor(
    domain: Domain, op: Op, path: Path, window: Type, xs: Sequence[Value], tile: Type
) -> list[Value]:
    """`tile` is the type that is loaded or stored. It may lack the descriptor's axes of length 1."""
    count = len(window.parts)
    parts = xs[:count]
    starts = xs[count:-1] if op.name in rules.WRITES else xs[count:]
    if op.name in ("tt.descriptor_gather", "tt.descriptor_scatter"):
        indices = [spread(domain, widened(domain, starts[0]), tile.shape), _run(domain, starts[1], tile.shape, 1)]
    else:
        indices = [_run(domain, start, window.shape, axis) for axis, start in enumerate(starts)]
    pointer, mask = _tile(domain, op, parts, indices, range(len(indices)))
    if pointer.type.shape != tile.shape:
        pointer = domain.reshape(pointer, tile.shape)
        mask = domain.reshape(mask, tile.shape)
    access = Access(op, domain.accesses, path, crossed([pointer], *parts, *starts)[0], mask)
    if op.name == "tt.descriptor_reduce":
        access = access._replace(atomic=Atomic(rules.reduction_of(op, window), "release", "gpu"))
    if op.name in rules.WRITES:
        return _perform(domain, access._replace(value=xs[-1]))
    pads_with_nan, rounds = parts[-2:]
    other = _padding(domain, op, tile, "zero")
    if tile.kind == "float":
        other = domain.select(op, spread(domain, pads_with_nan, tile.shape), _padding(domain, op, tile, "nan"), other)
    found = _perform(domain, access, other)
    if not found or tile.element != "f32":
        return found
    (result,) = domain.branch(op, rounds, lambda: [_rounded_to_tf32(domain, op, found[0])], lambda: found)
    return [result._replace(deps=found[0].deps, mixed=found[0].mixed)]
