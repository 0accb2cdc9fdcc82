"""The instructions and intrinsics that use memory.

gfx942 allows a load or a store at any alignment. A buffer access beyond its resource's length reads zeros and writes
nothing, which is how Triton masks one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ptx.simt.blocks import spread
from ..ptx.simt.errors import Unknown
from ..ptx.simt.memory import rounds
from ..ptx.simt.steps import Mask, pick
from ..ptx.values import Array
from .instructions import Function, side_by_side
from .intrinsics import Intrinsic, combining
from .state import Block, Computation, Operand, Operands, applied
from .types import GLOBAL_SPACES, SHARED_SPACE, Type

_WIDEST = 16
_SWIZZLED = 1 << 15  # in a resource's stride
_ORDERINGS = frozenset("volatile atomic weak syncscope unordered monotonic acquire release acq_rel seq_cst".split())  # noqa: SIM905
"""Global memory is sequentially consistent here, which satisfies them all."""
_UPDATES = {"max": "smax", "min": "smin", "fmax": "maxnum", "fmin": "minnum"}
_BUFFER_ATOMICS = ("add", "sub", "and", "or", "xor", "smin", "smax", "umin", "umax", "fadd", "fmin", "fmax", "swap")


class Place(NamedTuple):
    is_shared: bool
    locate: Callable[[Block, Mask], tuple[Array, Array]]  # the lanes that make the access, and their addresses

    def memory(self, block: Block) -> Any:
        return block.shared if self.is_shared else block.global_memory


def _pointed_to(pointer: Operand) -> Place:
    if pointer.type.space not in (*GLOBAL_SPACES, SHARED_SPACE):
        raise Unknown(f"an access to address space {pointer.type.space}")

    def locate(block: Block, mask: Mask) -> tuple[Array, Array]:
        lanes = block.lanes_in(mask)
        return lanes, pick(block.in_every_lane(pointer.read(block))[:, 0], lanes)

    return Place(pointer.type.space == SHARED_SPACE, locate)


def _in_buffer(size: int, resource: Operand, offset: Operand, scalar_offset: Operand, cache_policy: Operand) -> Place:
    """The scalar offset takes no part in the check."""
    if cache_policy.number & 8:
        raise Unknown("a swizzled buffer access")

    def locate(block: Block, mask: Mask) -> tuple[Array, Array]:
        starts, lengths = block.in_every_lane(resource.read(block)).T
        offsets = offset.read(block)[:, 0].astype(np.uint64)
        lanes = np.flatnonzero(offsets < lengths if mask is None else mask & (offsets < lengths))
        if pick(offsets + size > lengths, lanes).any():
            raise Unknown("a buffer access that is partly beyond its resource")
        return lanes, pick(starts + offsets + scalar_offset.read(block)[:, 0], lanes)

    return Place(False, locate)


def _pieces(addresses: Array, lanes: Array, size: int) -> tuple[Array, Array, int]:
    """The accesses as aligned ones: their addresses, their lanes and their size."""
    bits = int(np.bitwise_or.reduce(addresses)) | size | _WIDEST
    piece = bits & -bits
    if piece == size:
        return addresses, lanes, size
    return (
        (addresses[:, None] + np.arange(0, size, piece, dtype=addresses.dtype)).ravel(),
        lanes.repeat(size // piece),
        piece,
    )


def _bytes_of(block: Block, value: Operand, lanes: Array) -> Array:
    """A vector of flags is packed."""
    values = pick(block.in_every_lane(value.read(block)), lanes)
    return np.packbits(values, 1, "little") if value.type.bits == 1 else np.ascontiguousarray(values).view(np.uint8)


def _load(place: Place, type_: Type) -> Computation:
    size = type_.size

    def load(block: Block, mask: Mask) -> Array:
        lanes, addresses = place.locate(block, mask)
        if not len(lanes):
            return np.zeros((1, type_.length), type_.dtype)
        addresses, owners, piece = _pieces(addresses, lanes, size)
        data = place.memory(block).load(addresses, piece, owners)
        data = data.reshape(-1, size)
        values = np.unpackbits(data, 1, type_.length, "little") if type_.bits == 1 else data
        return spread(values.view(type_.dtype), lanes, block)

    return load


def _store(place: Place, value: Operand) -> Computation:
    size = value.type.size

    def store(block: Block, mask: Mask) -> None:
        lanes, addresses = place.locate(block, mask)
        if len(lanes):
            addresses, owners, piece = _pieces(addresses, lanes, size)
            stored = place.memory(block).store(addresses, _bytes_of(block, value, lanes).reshape(-1, piece), owners)
            if place.is_shared:
                block.unreleased.append(stored)

    return store


def _update(place: Place, function: Function, *values: Operand) -> Computation:
    """Gives the old value. Threads that meet at one address go in the order of their numbers."""
    type_ = values[0].type

    def update(block: Block, mask: Mask) -> Array:
        lanes, addresses = place.locate(block, mask)
        given = [_bytes_of(block, value, lanes).view(type_.dtype) for value in values]
        old = np.empty_like(given[0])
        for chosen, table, rows in place.memory(block).update(addresses, type_.size, lanes) if len(lanes) else ():
            cells = table.view(type_.dtype)
            numbers = np.arange(len(lanes))[chosen]
            for turn in rounds(rows):
                acting = numbers[turn]
                old[acting] = found = cells[rows[turn]]
                cells[rows[turn]] = function(found, *(each[acting] for each in given))
        return spread(old, lanes, block)

    return update


def _new_value(operation: str, type_: Type) -> Function:
    if operation in ("xchg", "swap"):
        return lambda old, new: new
    return combining(_UPDATES.get(operation, operation), type_)


def _swapped_if_equal(old: Array, expected: Array, new: Array) -> Array:
    return np.where(old == expected, new, old)


def _compare_and_swap(place: Place, expected: Operand, new: Operand) -> Computation:
    swap = _update(place, _swapped_if_equal, expected, new)

    def with_success(block: Block, mask: Mask) -> tuple[Array, Array]:
        old = swap(block, mask)
        return old, old == expected.read(block)

    return with_success


def instruction(opcode: str, text: Operands) -> tuple[Computation, Place]:
    """One of `OPCODES`."""
    text.skip(_ORDERINGS)
    match opcode:
        case "load":
            type_ = text.type()
            text.expect(",")
            place = _pointed_to(text.typed())
            access = _load(place, type_)
        case "store":
            value = text.typed()
            place = _pointed_to(text.typed())
            access = _store(place, value)
        case "atomicrmw":
            operation = text.next()
            place = _pointed_to(text.typed())
            value = text.typed()
            access = _update(place, _new_value(operation, value.type), value)
        case _:
            place = _pointed_to(text.typed())
            access = _compare_and_swap(place, text.typed(), text.typed())
    text.skip(_ORDERINGS)
    return access, place


def release(block: Block, mask: Mask) -> None:
    """A releasing fence, or a wait for shared memory: these lanes' stores there are complete."""
    if mask is None:
        block.unreleased.clear()
        return
    others = [(stores, changed, ~mask[stores.lanes]) for stores, changed in block.unreleased]
    block.unreleased = [(stores.where(kept), changed[kept]) for stores, changed, kept in others if kept.any()]


def after_barrier(block: Block, mask: Mask) -> None:
    """`s_barrier` does not wait for stores. One that was not released before it may land after it."""
    for stores, changed in block.unreleased:
        own = np.ones(len(changed), bool) if mask is None else mask[stores.lanes]
        if own.any():
            block.shared.record(stores.where(own), changed[own])


def _make_resource(result: Type, arguments: Sequence[Operand]) -> Computation:
    """Without swizzling, the stride only steers the cache."""
    base, stride, length, _ = arguments
    if stride.constant is not None and stride.number & _SWIZZLED:
        raise Unknown("a swizzled buffer resource")
    return applied(lambda start, size: side_by_side(start, size.astype(np.uint64)), base, length)


def _buffer_load(result: Type, arguments: Sequence[Operand]) -> Computation:
    return _load(_in_buffer(result.size, *arguments), result)


def _buffer_store(result: Type, arguments: Sequence[Operand]) -> Computation:
    value, *where = arguments
    return _store(_in_buffer(value.type.size, *where), value)


def _buffer_update(operation: str, result: Type, arguments: Sequence[Operand]) -> Computation:
    value, *where = arguments
    return _update(_in_buffer(result.size, *where), _new_value(operation, result), value)


def _buffer_swap_if_equal(result: Type, arguments: Sequence[Operand]) -> Computation:
    new, expected, *where = arguments
    return _update(_in_buffer(result.size, *where), _swapped_if_equal, expected, new)


OPCODES = ("load", "store", "atomicrmw", "cmpxchg")
BUFFER = "amdgcn.raw.ptr.buffer."
TABLE: dict[str, Intrinsic] = {
    "amdgcn.make.buffer.rsrc": _make_resource,
    f"{BUFFER}load": _buffer_load,
    f"{BUFFER}store": _buffer_store,
    f"{BUFFER}atomic.cmpswap": _buffer_swap_if_equal,
    **{f"{BUFFER}atomic.{name}": functools.partial(_buffer_update, name) for name in _BUFFER_ATOMICS},
}
