"""Copies by the tensor memory accelerator (`cp.async.bulk.tensor`), and making their maps in a kernel.

Global memory is read or written when a copy starts. Shared memory belongs to the copy until it is seen to complete.
"""

import re
from collections.abc import Callable

import numpy as np

from . import arithmetic, mbarriers, tensor_maps
from .accesses import MEMORIES, without_policy
from .arithmetic import take
from .entries import Args, Table, one_of, require
from .simt.errors import Fault, Unknown
from .simt.memory import rounds
from .simt.proxy import UNIT
from .state import Action, Block, Mask, Operands, scalar
from .syntax import Operand
from .tensor_maps import LAYOUT, Box
from .values import TYPES, Array

TABLE = Table()
_TENSOR = re.compile(r"\[([%\w$]+),\{([^{}]*)\}\]")
_MAP_UNITS = np.arange(0, tensor_maps.SIZE, UNIT, dtype=np.uint64)
_REDUCTIONS = ("add", "min", "max", "inc", "dec", "and", "or", "xor")


def _by_one(lane: int, count: int) -> Array:
    return np.full(count, lane)


def _read_map(block: Block, space: str, address: int, lane: int) -> Array:
    addresses = _MAP_UNITS + np.uint64(address)
    return MEMORIES[space](block).load(addresses, UNIT, _by_one(lane, len(addresses))).ravel()


def _write_map(block: Block, space: str, address: int, lane: int, encoded: Array) -> None:
    addresses = _MAP_UNITS + np.uint64(address)
    MEMORIES[space](block).store(addresses, encoded.reshape(-1, UNIT), _by_one(lane, len(addresses)))


def _replace(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "tile", "b1024")
    field = one_of(modifiers, *LAYOUT.names or ())
    space = take(modifiers, "shared", "global") or "generic"
    place, *ordinal, source = args
    if len(ordinal) != LAYOUT[field].ndim or types != [f"b{8 * LAYOUT[field].base.itemsize}"]:
        raise ValueError(args)
    index = (0, *map(operands.number, ordinal))
    addresses = operands.address(place, space)
    values = operands.reader(source, types[0])

    def replace(block: Block, mask: Mask) -> None:
        for lane in block.lanes_in(mask).tolist():
            address = int(addresses(block)[lane])
            encoded = _read_map(block, space, address, lane)
            encoded.view(LAYOUT)[field][index] = values(block)[lane]
            _write_map(block, space, address, lane, encoded)

    return replace


@TABLE.entry("tensormap")
def _tensor_map(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    if take(modifiers, "replace"):
        return _replace(operands, types, modifiers, args)
    require(modifiers, "cp_fenceproxy", "global", "shared", "tensormap::generic", "sync", "aligned")
    target, source, size = args
    if types or operands.number(size) != tensor_maps.SIZE:
        raise ValueError(size)
    targets = operands.address(target, "global")
    sources = operands.address(source, "shared")

    def publish(block: Block, mask: Mask) -> None:
        for lane in block.lanes_in(mask)[::32].tolist():
            address = int(targets(block)[lane])
            _write_map(block, "global", address, lane, _read_map(block, "shared", int(sources(block)[lane]), lane))
            block.pending.unacquired.add(address)

    return publish


def acquire_map(operands: Operands, args: Args) -> Action:
    """`fence.proxy.tensormap`. The releasing form has no operands."""
    if not args:
        return lambda block, mask: None
    place, size = args
    if operands.number(size) != tensor_maps.SIZE:
        raise ValueError(size)
    addresses = operands.address(place, "generic")
    return lambda block, mask: block.pending.unacquired.difference_update(
        addresses(block)[block.lanes_in(mask)].tolist()
    )


def _boxes(
    operands: Operands, tensor: Operand, place: Operand, rank: int, *, is_stored: bool
) -> Callable[[Block, int], Box]:
    """The box that a lane names."""
    parts = _TENSOR.fullmatch(scalar(tensor))
    if parts is None:
        raise ValueError(tensor)
    maps = operands.reader(parts[1], "u64")
    coordinates = operands.readers(tuple(parts[2].split(",")), "s32", rank)
    starts = operands.address(place, "shared")

    def box(block: Block, lane: int) -> Box:
        address = int(maps(block)[lane])
        if address in block.pending.unacquired:
            raise Fault("race", "a tensor copy uses a map that no proxy fence has acquired")
        encoded = _read_map(block, "generic", address, lane)
        corner = [int(read(block)[lane]) for read in coordinates]
        return tensor_maps.box_at(encoded, corner, int(starts(block)[lane]), is_stored=is_stored)

    return box


def _load(operands: Operands, rank: int, args: Args) -> Action:
    place, tensor, barrier_place = args
    box_of = _boxes(operands, tensor, place, rank, is_stored=False)
    barriers = operands.address(barrier_place, "shared")

    def load(block: Block, mask: Mask) -> None:
        for lane in block.lanes_in(mask).tolist():
            box = box_of(block, lane)
            lanes = _by_one(lane, len(box.shared))
            data = np.empty((len(lanes), UNIT), np.uint8)
            reading = box.inside > 0
            if reading.any():
                data[reading] = block.global_memory.load(
                    box.addresses[reading], UNIT, lanes[reading], box.inside[reading]
                )
            data = np.where(np.arange(UNIT) < box.inside[:, None], data, box.filler)
            operation = block.shared.proxy_store("a tensor copy", box.shared, data, lanes)
            barrier = mbarriers.used(block, int(barriers(block)[lane]), lanes[:1])
            barrier.copying.append(operation)
            barrier.bytes_missing -= data.size
            barrier.settle()

    return load


def _elements(box: Box, data: Array) -> tuple[Array, Array]:
    """The addresses and the bytes of those that are in the tensor."""
    size = TYPES[box.type].itemsize
    starts = np.arange(0, UNIT, size)
    inside = starts < box.inside[:, None]
    return (box.addresses[:, None] + starts.astype(np.uint64))[inside], data.reshape(len(data), -1, size)[inside]


def _reduce(block: Block, box: Box, operation: str, data: Array, lane: int) -> None:
    addresses, values = _elements(box, data)
    type_ = f"b{8 * values.shape[1]}" if operation in ("and", "or", "xor") else box.type
    function = arithmetic.atomic(operation, type_, {"noftz"}, "global")
    for chosen, table, rows in block.global_memory.update(addresses, values.shape[1], _by_one(lane, len(addresses))):
        cells = table.view(TYPES[type_])
        given = values[chosen].view(TYPES[type_])
        for turn in rounds(rows):
            cells[rows[turn]] = function(cells[rows[turn]], given[turn])


def _store(operands: Operands, rank: int, operation: str | None, args: Args) -> Action:
    tensor, place = args
    box_of = _boxes(operands, tensor, place, rank, is_stored=True)

    def store(block: Block, mask: Mask) -> None:
        for lane in block.lanes_in(mask).tolist():
            box = box_of(block, lane)
            lanes = _by_one(lane, len(box.shared))
            data, number = block.shared.proxy_load("a tensor copy", ("store", lane), box.shared, lanes)
            block.pending.stores[lane].open.append(number)
            if not box.inside.any():
                continue
            if operation:
                _reduce(block, box, operation, data, lane)
            else:
                addresses, values = _elements(box, data)
                block.global_memory.store(addresses, values, _by_one(lane, len(addresses)))

    return store


def _commit(block: Block, mask: Mask) -> None:
    for lane, groups in block.pending.stores.items():
        if mask is None or mask[lane]:
            groups.commit()


def _wait(keep: int) -> Action:
    def wait(block: Block, mask: Mask) -> None:
        for lane, groups in block.pending.stores.items():
            if mask is None or mask[lane]:
                block.shared.proxy.complete(groups.wait(keep), [lane >> 5])

    return wait


def copy(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """`cp.async.bulk` and `cp.reduce.async.bulk`. Waiting only for a copy to have read is the same here."""
    require(modifiers, "async", "bulk")
    if types:
        raise ValueError(types)
    if not args and take(modifiers, "commit_group"):
        return _commit
    if len(args) == 1 and take(modifiers, "wait_group"):
        take(modifiers, "read")
        return _wait(operands.number(args[0]))
    if not take(modifiers, "tensor"):
        raise Unknown("cp.async.bulk without a tensor map")
    require(modifiers, "shared", "global")
    take(modifiers, "tile")
    rank = int(one_of(modifiers, "1d", "2d", "3d", "4d", "5d")[0])
    args = without_policy(operands, modifiers, args)
    if take(modifiers, "mbarrier::complete_tx::bytes"):
        return _load(operands, rank, args)
    require(modifiers, "bulk_group")
    return _store(operands, rank, one_of(modifiers, *_REDUCTIONS) if take(modifiers, "reduce") else None, args)
