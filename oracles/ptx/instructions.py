"""Each instruction that leaves control flow alone, as an action on a block."""

import functools

import numpy as np

from . import accesses, arithmetic, bulk, inert, matrices, mbarriers, warpgroups, warps
from .arithmetic import take
from .entries import Args, Table, require, types_and_modifiers, unknown
from .simt.errors import Fault
from .simt.steps import filled
from .simt.threads import ballot
from .state import Action, Block, Mask, Operands, address_parts, gather, scatter, with_predicate
from .syntax import Instruction
from .values import TYPES, unpack, width

_TABLE = Table({**accesses.TABLE, **matrices.TABLE, **warps.TABLE, **mbarriers.TABLE, **warpgroups.TABLE, **bulk.TABLE})
_CARRY = "carry flag"  # a predicate of each thread, which no operand can name


def decode(instruction: Instruction, operands: Operands) -> Action:
    """Raises `Unknown` unless its opcode, its modifiers and its operands are all modelled."""
    opcode = instruction.opcode
    try:
        if opcode not in _TABLE and opcode not in inert.OPCODES:
            form, carry = _form(opcode, instruction.modifiers)
            if carry.reads or carry.writes:
                return _chained(operands, form, carry, instruction.operands)
            return _computed(operands, form, instruction.operands)
        types, modifiers = types_and_modifiers(opcode, instruction.modifiers)
        entry = bulk.copy if opcode == "cp" and "bulk" in modifiers else _TABLE.get(opcode, _without_effect)
        action = entry(operands, types, modifiers, instruction.operands)
    except (LookupError, ValueError):
        raise unknown(instruction) from None
    if modifiers:
        raise unknown(instruction)
    return action


def _without_effect(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """Its operands are still read, since a missing semicolon would make the next instruction one of them."""
    for operand in args:
        if operand[0] == "[":
            operands.reader(address_parts(operand)[0], "u64")
        else:
            operands.constant(operand, "f64")
    return lambda block, mask: None


@functools.lru_cache(maxsize=1024)
def _form(opcode: str, written: tuple[str, ...]) -> tuple[arithmetic.Form, arithmetic.Carry]:
    types, modifiers = types_and_modifiers(opcode, written)
    form = arithmetic.TABLE[opcode](types, modifiers)
    carry = arithmetic.carry(opcode, written)
    if carry.writes:
        take(modifiers, "cc")
    if modifiers:
        raise ValueError(modifiers)
    return form, carry


def _chained(operands: Operands, form: arithmetic.Form, carry: arithmetic.Carry, args: Args) -> Action:
    """An instruction that reads or writes the carry flag."""
    result_type, operand_types, function = form
    target, *sources = args
    write = operands.writer(target, result_type)
    named_types = operand_types[:-1] if carry.reads else operand_types
    readers = [operands.reader(source, type_) for source, type_ in zip(sources, named_types, strict=True)]

    def chained(block: Block, mask: Mask) -> None:
        flag = block.registers.get(_CARRY, np.zeros(len(block.lanes), bool))
        values = [read(block) for read in readers]
        result = function(*values, flag) if carry.reads else function(*values)
        if carry.writes:
            result, new_flag = result
            block.registers[_CARRY] = new_flag if mask is None else np.where(mask, new_flag, flag)
        write(block, result, mask)

    return chained


def _computed(operands: Operands, form: arithmetic.Form, args: Args) -> Action:
    result_type, types, function = form
    write = operands.writer(args[0], result_type)
    readers = [operands.reader(each, type_) for each, type_ in zip(args[1:], types, strict=True)]
    if len(readers) == 2:  # The commonest case, without the cost of a list.
        left, right = readers
        return lambda block, mask: write(block, function(left(block), right(block)), mask)
    return lambda block, mask: write(block, function(*[read(block) for read in readers]), mask)


@_TABLE.entry("mov")
def _move(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """A vector on one side packs or unpacks, with its first element in the lowest bits."""
    (type_,) = types
    target, source = args
    target_count = 1 if isinstance(target, str) else len(target)
    source_count = 1 if isinstance(source, str) else len(source)
    if target_count == source_count:
        write = operands.writer(target, type_)
        read = operands.reader(source, type_)
        return lambda block, mask: write(block, read(block), mask)
    count = max(target_count, source_count)
    if count not in (2, 4):
        raise ValueError(count)
    part = f"b{width(type_) // count}"
    if source_count > 1:
        write = operands.writer(target, type_)
        readers = operands.readers(source, part, count)
        return lambda block, mask: write(block, gather(readers, block).view(TYPES[type_]).ravel(), mask)
    writers = operands.writers(target, part, count)
    read = operands.reader(source, type_)
    return lambda block, mask: scatter(writers, block, unpack(read(block), TYPES[part]), mask)


@_TABLE.entry("setp")
def _compare(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """A second destination gets the opposite, or for a packed type the upper half's result."""
    (type_,) = types
    relation = arithmetic.comparison(type_, modifiers)
    logic = take(modifiers, "and", "or", "xor")
    first, second = with_predicate(args[0])
    is_packed = type_.endswith("x2")
    if second == "_" and not logic and not is_packed:
        return _computed(operands, ("pred", [type_, type_], relation), (first, *args[1:]))
    if len(args) != (4 if logic else 3):
        raise ValueError(args)
    writers = operands.writers((first, second), "pred", 2)
    left = operands.reader(args[1], type_)
    right = operands.reader(args[2], type_)
    third = operands.reader(args[3], "pred") if logic else None

    def compare(block: Block, mask: Mask) -> None:
        result = relation(left(block), right(block))
        both = result if is_packed else np.stack([result, ~result], -1)
        if logic and third:
            both = warps.REDUCTIONS[logic](both, third(block)[:, None])
        scatter(writers, block, both, mask)

    return compare


@_TABLE.entry("activemask")
def _active_mask(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """Threads come together again as early as they can here, which is one of the behaviours that the ISA allows."""
    if types != ["b32"]:
        raise ValueError(types)
    (target,) = args
    write = operands.writer(target, "b32")
    whole = np.array(warps.WHOLE_WARP, np.uint32)
    return lambda block, mask: write(block, filled(whole, len(block.lanes)) if mask is None else ballot(mask), mask)


@_TABLE.entry("fence")
def _fence(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """Only those between proxies have an effect here."""
    if not take(modifiers, "proxy"):
        return _without_effect(operands, types, modifiers, args)
    if take(modifiers, "tensormap::generic"):
        return bulk.acquire_map(operands, args)
    require(modifiers, "async")
    if types or args:
        raise ValueError(args)
    if take(modifiers, "global", "shared") == "global":
        return _without_effect(operands, types, modifiers, args)
    return lambda block, mask: block.shared.clocks.fence(block.warps_in(mask)) if block.launch.has_proxy else None


@_TABLE.entry("trap")
def _trap(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    if types or args:
        raise ValueError(args)

    def trap(block: Block, mask: Mask) -> None:
        raise Fault("trap", "the kernel aborts")

    return trap
