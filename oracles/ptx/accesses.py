"""The instructions that use memory: loads, stores, atomics, asynchronous copies, and generic addresses."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import arithmetic
from .arithmetic import take
from .entries import Args, Table, one_of, require
from .simt.blocks import spread
from .simt.errors import Unknown
from .simt.memory import REGION_BITS, Cells, rounds
from .simt.shared import UNSET
from .simt.steps import filled, pick
from .state import Action, Block, Mask, Operands, address_parts, gather, scalar, scatter
from .syntax import Operand
from .values import TYPES, Array

TABLE = Table()
SPACES = ("global", "shared", "local", "const", "param")

# A generic address is a global one, or lies in one of these windows of 4 GiB, below every buffer.
_WINDOWS = {"shared": 1 << 40, "local": 2 << 40, "const": 3 << 40, "param": 4 << 40}
_VECTORS = {"v2": 2, "v4": 4, "v8": 8}
_WIDEST = 32


def _in_window(addresses: Array, space: str) -> Array:
    return addresses >> 32 == _WINDOWS[space] >> 32


class _Generic:
    """Hands each access to the space that its address lies in."""

    def __init__(self, block: Block) -> None:
        self._block = block

    def _split(self, addresses: Array) -> Iterator[tuple[Any, Any, Array]]:
        global_memory = self._block.launch.global_memory
        if int(addresses.min()) >> REGION_BITS - 1:
            yield slice(None), global_memory, addresses
            return
        rest = np.ones(len(addresses), bool)
        for space in _WINDOWS:
            chosen = _in_window(addresses, space)
            if chosen.any():
                rest &= ~chosen
                yield chosen, MEMORIES[space](self._block), addresses[chosen].astype(np.uint32)
        if rest.any():
            yield rest, global_memory, addresses[rest]

    def load(self, addresses: Array, size: int, lanes: Array, used: int | None = None) -> Array:
        data = np.empty((len(addresses), size), np.uint8)
        for chosen, memory, own in self._split(addresses):
            if memory is self._block.launch.global_memory:
                data[chosen] = memory.load(own, size, lanes[chosen], used)
            else:
                data[chosen] = memory.load(own, size, lanes[chosen])
        return data

    def store(self, addresses: Array, data: Array, lanes: Array) -> None:
        for chosen, memory, own in self._split(addresses):
            memory.store(own, data[chosen], lanes[chosen])

    def update(self, addresses: Array, size: int, lanes: Array, used: int | None = None) -> Iterator[Cells]:
        for chosen, memory, own in self._split(addresses):
            numbers = np.arange(len(addresses))[chosen]
            for cells in memory.update(own, size, lanes[chosen], used):
                yield cells._replace(chosen=numbers[cells.chosen])


MEMORIES: dict[str, Callable[[Block], Any]] = {
    "global": lambda block: block.launch.global_memory,
    "shared": lambda block: block.shared,
    "local": lambda block: block.local,
    "const": lambda block: block.const,
    "param": lambda block: block.arguments,
    "generic": _Generic,
}


@TABLE.entry("cvta")
def _convert_address(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    from_generic = take(modifiers, "to")
    space = one_of(modifiers, "global", *_WINDOWS)
    if types != ["u64"]:
        raise Unknown("a generic address of other than 64 bits")
    target, source = args
    write = operands.writer(target, "u64")
    read = operands.reader(source, "u64")
    window = _WINDOWS.get(space, 0)
    addend = np.uint64(-window % (1 << 64) if from_generic else window)
    return lambda block, mask: write(block, read(block) + addend, mask)


@TABLE.entry("isspacep")
def _is_in_space(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    space = one_of(modifiers, "global", *_WINDOWS)
    if types:
        raise ValueError(types)
    target, source = args
    write = operands.writer(target, "pred")
    read = operands.reader(source, "u64")

    def test(addresses: Array) -> Array:
        if space != "global":
            return _in_window(addresses, space)
        return ~np.any([_in_window(addresses, window) for window in _WINDOWS], 0)

    return lambda block, mask: write(block, test(read(block)), mask)


def without_policy(operands: Operands, modifiers: set[str], args: Args) -> Args:
    """There are no caches here, so their policy is only checked to be an operand."""
    if not take(modifiers, "L2::cache_hint"):
        return args
    operands.reader(args[-1], "b64")
    return args[:-1]


def _shape(types: list[str], modifiers: set[str]) -> tuple[str, str, int, int]:
    """An access's space, its type, how many of that it moves, and how many bytes those are."""
    (type_,) = types
    count = _VECTORS.get(take(modifiers, *_VECTORS) or "", 1)
    size = count * TYPES[type_].itemsize
    if type_ == "pred" or size > _WIDEST:
        raise Unknown(f"an access to {count} of {type_}")
    return take(modifiers, *SPACES) or "generic", type_, count, size


def _bytes_in_bounds(operands: Operands, address: Operand, space: str, size: int) -> int | None:
    """How much of an access must be in bounds, if not all.

    LLVM makes an atomic that the device lacks from a load and `atom.cas` of the aligned word around it. That word may
    reach past either end of a buffer, whose allocation is always whole words.
    """
    return 1 if size == 4 and space in ("global", "generic") and address in operands.swapped_words else None


def _parameter(operands: Operands, address: Operand, size: int) -> tuple[str, slice]:
    name, offset = address_parts(address)
    variable = operands.function.variables.get(name)
    if variable is None or variable.space != "param":
        raise Unknown(f"parameter {name}")
    if not 0 <= offset <= variable.size - size:
        raise Unknown(f"{size} bytes at byte {offset} of parameter {name}")
    return name, slice(offset, offset + size)


def _is_argument(operands: Operands, name: str) -> bool:
    return operands.is_entry and any(name == parameter.name for parameter in operands.function.parameters)


def call_parameter(block: Block, key: str) -> Array:
    if key not in block.parameters:
        raise Unknown("a parameter that nothing has written")
    return block.parameters[key]


def set_call_parameter(block: Block, key: str, size: int, part: slice, data: Array, mask: Mask) -> None:
    if key not in block.parameters:
        block.parameters[key] = np.full((len(block.lanes), size), UNSET, np.uint8)
    np.copyto(block.parameters[key][:, part], data, where=True if mask is None else mask[:, None])


@TABLE.entry("ld", "ldu")
def _load(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    space, type_, count, size = _shape(types, modifiers)
    target, source = without_policy(operands, modifiers, args)
    writers = operands.writers(target, type_, count)
    dtype = TYPES[type_]
    if space == "param" and operands.register(address_parts(source)[0]) is None:
        name, part = _parameter(operands, source, size)
        key = operands.key(name)

        def load_argument(block: Block, mask: Mask) -> None:
            values = block.launch.arguments[name][part].view(dtype)
            for index, write in enumerate(writers):
                write(block, filled(values[index : index + 1], len(block.lanes)), mask)

        def load_parameter(block: Block, mask: Mask) -> None:
            scatter(writers, block, call_parameter(block, key)[:, part].copy().view(dtype), mask)

        return load_argument if _is_argument(operands, name) else load_parameter
    address = operands.address(source, space)
    memory = MEMORIES[space]
    used = _bytes_in_bounds(operands, source, space, size)
    options = () if used is None else (used,)

    def load(block: Block, mask: Mask) -> None:
        lanes = block.lanes_in(mask)
        data = memory(block).load(pick(address(block), lanes), size, lanes, *options)
        scatter(writers, block, spread(data.view(dtype), lanes, block), mask)

    return load


@TABLE.entry("st")
def _store(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    space, type_, count, size = _shape(types, modifiers)
    target, source = without_policy(operands, modifiers, args)
    readers = operands.readers(source, type_, count)
    if space == "param":
        name, part = _parameter(operands, target, size)
        if _is_argument(operands, name):
            raise Unknown(f"a store to the kernel's parameter {name}")
        key = operands.key(name)
        whole = operands.function.variables[name].size
        return lambda block, mask: set_call_parameter(block, key, whole, part, gather(readers, block), mask)
    address = operands.address(target, space)
    memory = MEMORIES[space]

    def store(block: Block, mask: Mask) -> None:
        lanes = block.lanes_in(mask)
        memory(block).store(pick(address(block), lanes), pick(gather(readers, block), lanes), lanes)

    return store


@TABLE.entry("red")
def _reduce(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    if modifiers & {"cas", "exch"}:
        raise Unknown("a `red` that exchanges")
    count = max(_VECTORS.get(name, 1) for name in ("", *modifiers))
    return _atomic(operands, types, modifiers, (("_",) * count, *args))


@TABLE.entry("atom")
def _atomic(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """Threads that meet at one address go in the order of their numbers."""
    space, type_, count, size = _shape(types, modifiers)
    operation = one_of(modifiers, "add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas")
    target, place, *sources = without_policy(operands, modifiers, args)
    if len(sources) != (2 if operation == "cas" else 1):
        raise Unknown(f"an atomic {operation} of {len(sources)} values")
    on_shared = arithmetic.atomic(operation, type_, set(modifiers), "shared") if space != "global" else None
    on_global = arithmetic.atomic(operation, type_, modifiers, "global")
    element = TYPES[type_.removesuffix("x2")]
    writers = operands.writers(target, type_, count)
    inputs = [operands.readers(source, type_, count) for source in sources]
    address = operands.address(place, space)
    memory = MEMORIES[space]
    used = _bytes_in_bounds(operands, place, space, size) if operation == "cas" else None

    def atomic(block: Block, mask: Mask) -> None:
        lanes = block.lanes_in(mask)
        addresses = pick(address(block), lanes)
        given = [pick(gather(readers, block), lanes).view(element) for readers in inputs]
        old = np.empty_like(given[0])
        for chosen, table, rows in memory(block).update(addresses, size, lanes, used):
            cells = table.view(element)
            numbers = np.arange(len(lanes))[chosen]
            is_shared = space == "shared" or _in_window(addresses[numbers[0]], "shared")
            function = on_shared if on_shared and is_shared else on_global
            for turn in rounds(rows):
                acting = numbers[turn]
                old[acting] = found = cells[rows[turn]]
                cells[rows[turn]] = function(found, *(values[acting] for values in given))
        scatter(writers, block, spread(old.view(TYPES[type_]), lanes, block), mask)

    return atomic


@TABLE.entry("cp")
def _copy(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "async")
    if types:
        raise ValueError(types)
    if not args and take(modifiers, "commit_group"):
        return lambda block, mask: block.copies.commit(mask)
    if len(args) == 1 and take(modifiers, "wait_group"):
        keep = operands.number(args[0])
        if keep < 0:
            raise ValueError(keep)
        return lambda block, mask: block.copies.wait(keep, mask)
    if not args and take(modifiers, "wait_all"):

        def wait_all(block: Block, mask: Mask) -> None:
            block.copies.commit(mask)
            block.copies.wait(0, mask)

        return wait_all
    require(modifiers, "shared", "global")
    args = without_policy(operands, modifiers, args)
    if modifiers or len(args) not in (3, 4):
        raise ValueError(args)
    return _start_copy(operands, args)


def _start_copy(operands: Operands, args: Args) -> Action:
    """A fourth operand is how many bytes to read, or a predicate that says to read none. The rest are zeros."""
    target = operands.address(args[0], "shared")
    source = operands.address(args[1], "global")
    size = operands.number(args[2])
    if size not in (4, 8, 16):
        raise Unknown(f"an asynchronous copy of {size} bytes")
    ignores = operands.register(scalar(args[-1]).removeprefix("!")) == TYPES["pred"]
    last = operands.reader(args[-1], "pred" if ignores else "u32")

    def copy(block: Block, mask: Mask) -> None:
        memory = block.launch.global_memory
        lanes = block.lanes_in(mask)
        addresses = pick(source(block), lanes)
        used = pick(np.where(last(block), 0, size) if ignores else last(block), lanes)
        if (used == size).all():
            data = memory.load(addresses, size, lanes)
        elif int(used.max()) > size:
            raise Unknown("an asynchronous copy that reads more than it writes, which is undefined")
        else:
            data = np.zeros((len(lanes), size), np.uint8)
            reading = used > 0
            if reading.any():
                data[reading] = memory.load(addresses[reading], size, lanes[reading], used[reading])
                data[np.arange(size) >= used[:, None]] = 0
        block.copies.start(pick(target(block), lanes), data, lanes)

    return copy
