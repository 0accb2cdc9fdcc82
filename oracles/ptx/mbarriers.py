"""`mbarrier`: a barrier in shared memory that counts arrivals, and the bytes of asynchronous copies.

Its state is kept beside the memory. Initialising or invalidating one is a store there, and every other use a load, so
that they race as other accesses do.
"""

from collections.abc import Iterator

import numpy as np

from .arithmetic import take
from .entries import Args, Table, one_of, require
from .pending import Mbarrier
from .simt.errors import Fault, Unknown
from .state import Action, Block, Mask, Operands, Reader
from .syntax import Instruction
from .values import Array

TABLE = Table()
_SIZE = 8
_MOST = (1 << 20) - 1  # arrivals in a phase, and bytes
_STAMP = 0xBA551E5 << 32  # With a count added, it is unlike any data.


def _by_address(addresses: Array, lanes: Array) -> Iterator[tuple[int, Array]]:
    used = addresses.take(lanes)
    if (used == used[0]).all():
        yield int(used[0]), lanes
    else:
        for address in np.unique(used).tolist():
            yield address, lanes[used == address]


def _stamp(block: Block, address: int, lanes: Array) -> Array:
    block.pending.initialisations += 1
    stamp = np.array([_STAMP + block.pending.initialisations], np.uint64).view(np.uint8)
    block.shared.store(np.full(len(lanes), address), np.tile(stamp, (len(lanes), 1)), lanes, is_data=False)
    return stamp


def used(block: Block, address: int, lanes: Array) -> Mbarrier:
    """The barrier that these lanes use."""
    found = block.shared.load(np.full(len(lanes), address), _SIZE, lanes, is_data=False)[0]
    barrier = block.pending.mbarriers.get(address)
    if barrier is None:
        raise Fault("race", f"a thread uses an mbarrier that is not initialised, at byte {address} of shared memory")
    if found.tobytes() != barrier.stamp.tobytes():
        raise Fault("race", f"a thread uses an mbarrier that was overwritten, at byte {address} of shared memory")
    return barrier


def _warps_of(lanes: Array) -> list[int]:
    return np.unique(lanes >> 5).tolist()


def _initialise(operands: Operands, modifiers: set[str], args: Args) -> Action:
    place, count = args
    addresses = operands.address(place, "shared")
    counts = operands.reader(count, "u32")

    def initialise(block: Block, mask: Mask) -> None:
        for address, lanes in _by_address(addresses(block), block.lanes_in(mask)):
            expected = int(counts(block)[lanes[0]])
            if not 0 < expected <= _MOST:
                raise Unknown(f"an mbarrier for {expected} arrivals")
            block.pending.mbarriers[address] = Mbarrier(expected, _stamp(block, address, lanes), missing=expected)

    return initialise


def _invalidate(operands: Operands, modifiers: set[str], args: Args) -> Action:
    (place,) = args
    addresses = operands.address(place, "shared")

    def invalidate(block: Block, mask: Mask) -> None:
        for address, lanes in _by_address(addresses(block), block.lanes_in(mask)):
            _stamp(block, address, lanes)
            block.pending.mbarriers.pop(address, None)

    return invalidate


def _expect(operands: Operands, modifiers: set[str], args: Args) -> Action:
    place, amount = args
    addresses = operands.address(place, "shared")
    amounts = operands.reader(amount, "u32")
    take(modifiers, "relaxed")

    def expect(block: Block, mask: Mask) -> None:
        for address, lanes in _by_address(addresses(block), block.lanes_in(mask)):
            barrier = used(block, address, lanes)
            barrier.bytes_missing += int(amounts(block)[lanes].sum())
            barrier.settle()

    return expect


def _arrive(operands: Operands, modifiers: set[str], args: Args) -> Action:
    """The state that it returns is the number of the phase."""
    expects = bool(take(modifiers, "expect_tx"))
    target, place, *rest = args
    (last,) = rest if rest or expects else ("1",)
    write = operands.writer(target, "b64")
    addresses = operands.address(place, "shared")
    amounts = operands.reader(last, "u32")

    def arrive(block: Block, mask: Mask) -> None:
        states = np.zeros(len(block.lanes), np.uint64)
        for address, lanes in _by_address(addresses(block), block.lanes_in(mask)):
            barrier = used(block, address, lanes)
            barrier.release(block.shared.clocks.release(_warps_of(lanes)))
            for lane, amount in zip(lanes.tolist(), amounts(block)[lanes].tolist(), strict=True):
                states[lane] = barrier.phase
                barrier.bytes_missing += amount if expects else 0
                barrier.missing -= 1 if expects else amount
                if barrier.missing < 0:
                    raise Fault("trap", f"too many arrivals at the mbarrier at byte {address} of shared memory")
                barrier.settle()
        write(block, states, mask)

    return arrive


def _completion(operands: Operands, has_parity: bool, args: Args) -> Reader:
    """For each lane, whether the phase that it names is complete. That of a barrier which does not exist is not."""
    addresses = operands.address(args[1], "shared")
    phases = operands.reader(args[2], "u32" if has_parity else "b64")

    def is_complete(block: Block) -> Array:
        named = addresses(block)
        parities = phases(block) & 1
        complete = np.zeros(len(named), bool)
        for address in block.pending.mbarriers.keys() & set(named.tolist()):
            complete |= (named == address) & (parities != block.pending.mbarriers[address].phase & 1)
        return complete

    return is_complete


def condition(instruction: Instruction, operands: Operands) -> Reader:
    """What a `try_wait` waits for."""
    return _completion(operands, "parity" in instruction.modifiers, instruction.operands)


def _wait(operands: Operands, modifiers: set[str], args: Args) -> Action:
    """A fourth operand is a time limit."""
    if len(args) not in (3, 4):
        raise ValueError(args)
    is_complete = _completion(operands, bool(take(modifiers, "parity")), args)
    write = operands.writer(args[0], "pred")
    addresses = operands.address(args[1], "shared")

    def wait(block: Block, mask: Mask) -> None:
        complete = is_complete(block)
        for address, lanes in _by_address(addresses(block), block.lanes_in(mask)):
            barrier = used(block, address, lanes)
            warps = _warps_of(lanes[complete[lanes]])
            if warps and barrier.released is not None:
                block.shared.clocks.acquire(warps, barrier.released)
                block.shared.proxy.complete(barrier.copied, warps)
        write(block, complete, mask)

    return wait


_OPERATIONS = {"init": _initialise, "inval": _invalidate, "arrive": _arrive, "try_wait": _wait, "test_wait": _wait}


@TABLE.entry("mbarrier")
def _mbarrier(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "shared")
    if types != ["b64"]:
        raise ValueError(types)
    if modifiers.isdisjoint(_OPERATIONS):
        require(modifiers, "expect_tx")
        return _expect(operands, modifiers, args)
    return _OPERATIONS[one_of(modifiers, *_OPERATIONS)](operands, modifiers, args)
