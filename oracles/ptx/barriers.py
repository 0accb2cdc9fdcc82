"""A block's 16 barriers: `bar` and `barrier`, with `sync`, `arrive` and `red`. Warps arrive whole."""

import numpy as np

from .arithmetic import take
from .entries import one_of, types_and_modifiers, unknown
from .simt.phases import BARRIERS
from .simt.steps import Barrier
from .state import Action, Block, Mask, Operands
from .syntax import Instruction, Operand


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
        is_plain=len(args) == 1 and number is not None and int(number) < BARRIERS,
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
