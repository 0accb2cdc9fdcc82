"""A block's 16 barriers: `bar` and `barrier`, with `sync`, `arrive` and `red`. Warps arrive whole."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .arithmetic import take
from .entries import one_of, types_and_modifiers, unknown
from .errors import Fault, Unknown
from .state import Action, Block, Mask, Operands, Reader
from .syntax import Instruction, Operand
from .values import Array

_BARRIERS = 16


class Barrier(NamedTuple):
    """One instruction."""

    number: Reader
    threads: Reader | None  # how many it waits for, if not the whole block
    waits: bool
    aligned: bool
    is_plain: bool  # whether every thread names the same barrier, for the whole block
    reduce: Action | None


def decode(instruction: Instruction, operands: Operands) -> Barrier:
    types, modifiers = types_and_modifiers(instruction.opcode, instruction.modifiers)
    aligned = instruction.opcode == "bar" or bool(take(modifiers, "aligned"))
    args = instruction.operands
    reduce = None
    try:
        mode = one_of(modifiers, "sync", "arrive", "red")
        if mode == "red":
            type_ = types.pop()
            operation = one_of(modifiers, *{"u32": ("popc",), "pred": ("and", "or")}[type_])
            reduce = _reduction(operands, operation, type_, args[0], args[-1])
            args = args[1:-1]
    except (LookupError, ValueError):
        raise unknown(instruction) from None
    if types or modifiers or len(args) not in ((2,) if mode == "arrive" else (1, 2)):
        raise unknown(instruction)
    number = operands.constant(args[0], "u32")
    return Barrier(
        number=operands.reader(args[0], "u32"),
        threads=operands.reader(args[1], "u32") if len(args) == 2 else None,
        waits=mode != "arrive",
        aligned=aligned,
        is_plain=len(args) == 1 and number is not None and int(number) < _BARRIERS,
        reduce=reduce,
    )


def _reduction(operands: Operands, operation: str, type_: str, target: Operand, source: Operand) -> Action:
    write = operands.writer(target, type_)
    read = operands.reader(source, "pred")

    def reduce(block: Block, mask: Mask) -> None:
        threads = block.launch.threads
        present = (np.ones(len(block.lanes), bool) if mask is None else mask).reshape(-1, threads)
        ayes = (read(block).reshape(-1, threads) & present).sum(1, np.uint32)
        result = {"popc": ayes, "and": ayes == present.sum(1), "or": ayes > 0}[operation]
        write(block, result.repeat(threads), mask)

    return reduce


class Arrival(NamedTuple):
    warp: int
    address: int
    barrier: Barrier
    clock: Array


@dataclass
class Phase:
    """One use of one barrier, from its first arrival to its last."""

    count: int | None
    arrivals: list[Arrival] = field(default_factory=list)

    def is_complete(self, live_warps: set[int], threads: int) -> bool:
        """A barrier that waits only for threads that have exited is released."""
        if 32 * len(self.arrivals) == self.count:
            return True
        return (self.count or 0) <= threads and live_warps <= {arrival.warp for arrival in self.arrivals}


def _same_in_warp(values: Array, what: str) -> int:
    if (values != values[0]).any():
        raise Unknown(f"a barrier whose {what} differs within a warp")
    return int(values[0])


def arrive(phases: dict[int, Phase], block: Block, lanes: Array, address: int, barrier: Barrier) -> None:
    """`lanes` are those of one warp that have not exited."""
    warp = int(lanes[0]) // 32
    number = _same_in_warp(barrier.number(block)[lanes], "number")
    count = None if barrier.threads is None else _same_in_warp(barrier.threads(block)[lanes], "count")
    if number >= _BARRIERS:
        raise Unknown(f"barrier {number}")
    if count is not None and (count == 0 or count % 32):
        raise Unknown(f"a barrier for {count} threads")
    phase = phases.setdefault(number, Phase(count))
    if (phase.count or block.launch.threads) != (count or block.launch.threads):
        raise Unknown(f"barrier {number} with different counts, which is undefined")
    for earlier in phase.arrivals:
        if earlier.warp == warp:
            raise Unknown(f"a warp that arrives twice at barrier {number}, which is undefined")
        if earlier.address != address and count is None and barrier.aligned and earlier.barrier.aligned:
            raise Fault("divergent-barrier", "the warps of a block wait at different barrier instructions")
        if earlier.address != address and (barrier.reduce or earlier.barrier.reduce):
            raise Unknown("a reduction across different barrier instructions")
    phase.arrivals.append(Arrival(warp, address, barrier, block.shared.release(warp)))
