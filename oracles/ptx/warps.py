"""The instructions in which the threads that a member mask names exchange values.

Those of them that have not exited are all here: the scheduler makes them wait for each other.
"""

import functools
from collections.abc import Callable

import numpy as np

from .entries import Args, Table, one_of, require
from .simt.errors import Unknown
from .simt.shared import UNSET
from .simt.threads import ballot
from .state import Action, Block, Mask, Operands, with_predicate
from .syntax import Operand
from .values import Array, pack

TABLE = Table()
LANES = np.arange(32)
WHOLE_WARP = 0xFFFFFFFF
_UNDEFINED = np.uint32(UNSET * 0x01010101)

REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _packed(flags: Array) -> Array:
    """A last axis of 32 flags, as the bits of a word."""
    return pack(np.packbits(flags, -1, "little"))


def members(operands: Operands, operand: Operand) -> Callable[[Block, Mask], Array | None]:
    """For each lane, which lanes it meets, as (warps, 32, 32). None if each meets its whole warp."""
    read = operands.reader(operand, "b32")
    is_whole = operands.constant(operand, "b32") == WHOLE_WARP

    def among(block: Block, mask: Mask) -> Array | None:
        if mask is None and is_whole:
            return None
        present = (np.ones(len(block.lanes), bool) if mask is None else mask).reshape(-1, 32)
        words = read(block).reshape(-1, 32)
        if (words == WHOLE_WARP).all() and (present == present[:, :1]).all():
            return None
        named = (words[..., None] >> LANES.astype(np.uint32) & 1).astype(bool) & present[:, None] & present[..., None]
        if (present & ~named.diagonal(0, 1, 2)).any():
            raise Unknown("a thread that is not in its own member mask, which is undefined")
        if (named & (words[..., None] != words[:, None])).any():
            raise Unknown("threads that meet with different member masks")
        return named

    return among


def _sources(mode: str, b: Array, c: Array) -> tuple[Array, Array]:
    """The lane that each lane reads, and whether that was in range. The operands are (warps, 32)."""
    b = b.astype(np.int64) & 31
    clamp = c.astype(np.int64) & 31
    segment = c.astype(np.int64) >> 8 & 31
    first = LANES & segment
    last = first | clamp & ~segment
    source = {"up": LANES - b, "down": LANES + b, "bfly": LANES ^ b, "idx": first | b & ~segment}[mode]
    valid = source >= last if mode == "up" else source <= last
    return (np.where(valid, source, LANES) + 32 * np.arange(len(b))[:, None]).ravel(), valid.ravel()


@functools.lru_cache(maxsize=256)
def _fixed_sources(mode: str, b: int, c: int, lanes: int) -> tuple[Array, Array]:
    return _sources(mode, np.full((lanes // 32, 32), b), np.full((lanes // 32, 32), c))


@TABLE.entry("shfl")
def _shuffle(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """What is read from a lane that takes no part is undefined, and is given as a register that was never written."""
    require(modifiers, "sync")
    mode = one_of(modifiers, "up", "down", "bfly", "idx")
    if types != ["b32"]:
        raise ValueError(types)
    target, a, b, c, member_mask = args
    value, in_range = with_predicate(target)
    write_value = operands.writer(value, "b32")
    write_in_range = operands.writer(in_range, "pred")
    read_a, read_b, read_c = (operands.reader(each, "b32") for each in (a, b, c))
    fixed = [int(each) for each in (operands.constant(b, "b32"), operands.constant(c, "b32")) if each is not None]
    among = members(operands, member_mask)

    def shuffle(block: Block, mask: Mask) -> None:
        if len(fixed) == 2:
            sources, valid = _fixed_sources(mode, *fixed, len(block.lanes))
        else:
            sources, valid = _sources(mode, read_b(block).reshape(-1, 32), read_c(block).reshape(-1, 32))
        values = read_a(block).take(sources)
        named = among(block, mask)
        if named is not None:
            values = np.where(named.reshape(-1, 32)[block.lanes, sources & 31], values, _UNDEFINED)
        write_value(block, values, mask)
        write_in_range(block, valid, mask)

    return shuffle


@TABLE.entry("redux")
def _reduce(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "sync")
    (type_,) = types
    names = {"b32": ("and", "or", "xor"), "u32": ("add", "min", "max"), "s32": ("add", "min", "max")}[type_]
    operation = one_of(modifiers, *names)
    target, source, member_mask = args
    write = operands.writer(target, type_)
    read = operands.reader(source, type_)
    among = members(operands, member_mask)

    def reduce(block: Block, mask: Mask) -> None:
        values = read(block).reshape(-1, 32)
        named = among(block, mask)
        if named is None:
            write(block, REDUCTIONS[operation].reduce(values, -1, values.dtype).repeat(32), mask)
            return
        limits = np.iinfo(values.dtype)
        neutral = {"min": limits.max, "max": limits.min, "and": limits.max}.get(operation, 0)
        terms = np.where(named, values[:, None], values.dtype.type(neutral))
        write(block, REDUCTIONS[operation].reduce(terms, -1, values.dtype).ravel(), mask)

    return reduce


def _words(named: Array | None, block: Block) -> Array:
    return np.full(len(block.lanes), WHOLE_WARP, np.uint32) if named is None else _packed(named).ravel()


@TABLE.entry("vote")
def _vote(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "sync")
    (type_,) = types
    mode = one_of(modifiers, *{"b32": ("ballot",), "pred": ("all", "any", "uni")}[type_])
    target, source, member_mask = args
    write = operands.writer(target, type_)
    read = operands.reader(source, "pred")
    among = members(operands, member_mask)

    def vote(block: Block, mask: Mask) -> None:
        voters = _words(among(block, mask), block)
        ayes = ballot(read(block)) & voters
        every = ayes == voters
        some = ayes != 0
        write(block, {"ballot": ayes, "all": every, "any": some, "uni": every | ~some}[mode], mask)

    return vote


@TABLE.entry("match")
def _match(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "sync")
    mode = one_of(modifiers, "any", "all")
    target, source, member_mask = args
    value, agreed = with_predicate(target)
    if types not in (["b32"], ["b64"]) or (mode == "any" and agreed != "_"):
        raise ValueError(types)
    write_value = operands.writer(value, "b32")
    write_agreed = operands.writer(agreed, "pred")
    read = operands.reader(source, types[0])
    among = members(operands, member_mask)

    def match(block: Block, mask: Mask) -> None:
        values = read(block).reshape(-1, 32)
        everyone = _words(among(block, mask), block)
        alike = _packed(values[..., None] == values[:, None]).ravel() & everyone
        write_value(block, alike if mode == "any" else np.where(alike == everyone, alike, 0), mask)
        write_agreed(block, alike == everyone, mask)

    return match


@TABLE.entry("elect")
def _elect(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """The ISA says only that the choice is always the same. Here it is the lowest lane."""
    require(modifiers, "sync")
    if types:
        raise ValueError(types)
    target, member_mask = args
    value, is_leader = with_predicate(target)
    write_value = operands.writer(value, "b32")
    write_is_leader = operands.writer(is_leader, "pred")
    among = members(operands, member_mask)

    def elect(block: Block, mask: Mask) -> None:
        named = among(block, mask)
        leaders = np.zeros(len(block.lanes), np.uint32) if named is None else named.argmax(2).ravel().astype(np.uint32)
        write_value(block, leaders, mask)
        write_is_leader(block, leaders == block.lanes & 31, mask)

    return elect


@TABLE.entry("bar")
def _meet(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """`bar.warp.sync`. The other barriers are in `barriers.py`."""
    require(modifiers, "warp", "sync")
    if types:
        raise ValueError(types)
    (member_mask,) = args
    among = members(operands, member_mask)

    def meet(block: Block, mask: Mask) -> None:
        among(block, mask)

    return meet
