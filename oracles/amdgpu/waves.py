"""The intrinsics in which the 64 threads of a wave exchange values, after AMD's CDNA 3 instruction set.

They never wait. The threads that take part are those that have come to the instruction together.
"""

import functools
import re
from collections.abc import Sequence

import numpy as np

from ..ptx.simt.errors import Unknown
from ..ptx.simt.steps import Mask
from ..ptx.values import Array, from_bfloat16
from .intrinsics import Intrinsic, float8_values
from .state import WAVE, Block, Computation, Operand
from .types import Type

_LANE = np.arange(WAVE)
_NONE = -1  # a lane that has no source
MFMA = re.compile(r"amdgcn\.mfma\.[fi]\d\d\.(\d+)x\1x(\d+)\.?(f16|bf16\.1k|f32|xf32|f64|i8|[fb][pf]8\.[fb][pf]8)")


def _by_wave(block: Block, operand: Operand) -> Array:
    """As (waves, lanes, elements)."""
    return block.in_every_lane(operand.read(block)).reshape(len(block.lanes) // WAVE, WAVE, -1)


def _active(block: Block, mask: Mask) -> Array:
    return (np.ones(len(block.lanes), bool) if mask is None else mask).reshape(-1, WAVE)


def _fetched(block: Block, mask: Mask, operand: Operand, sources: Array, otherwise: Array | int = 0) -> Array:
    """From a lane of the same wave. If there is none, or it takes no part, `otherwise`."""
    starts = block.lanes[::WAVE, None]
    lanes = (starts + sources).ravel()
    values = block.in_every_lane(operand.read(block)).take(lanes, 0)
    is_valid = np.broadcast_to(sources != _NONE, (len(starts), WAVE)).ravel()
    return np.where((is_valid if mask is None else is_valid & mask[lanes])[:, None], values, otherwise)


def _read_first_lane(result: Type, arguments: Sequence[Operand]) -> Computation:
    (x,) = arguments
    return lambda block, mask: _fetched(block, None, x, _active(block, mask).argmax(1)[:, None].repeat(WAVE, 1))


def _read_lane(result: Type, arguments: Sequence[Operand]) -> Computation:
    x, lane = arguments
    return lambda block, mask: _fetched(block, None, x, _by_wave(block, lane)[..., 0] % WAVE)


def _pull(result: Type, arguments: Sequence[Operand]) -> Computation:
    """`ds.bpermute`. A lane is named by four times its number."""
    address, x = arguments
    return lambda block, mask: _fetched(block, mask, x, _by_wave(block, address)[..., 0] // 4 % WAVE)


def _push(result: Type, arguments: Sequence[Operand]) -> Computation:
    """`ds.permute`. Of several that name one lane, the highest wins."""
    address, x = arguments

    def push(block: Block, mask: Mask) -> Array:
        lanes = block.lanes_in(mask)
        targets = (block.lanes[::WAVE, None] + _by_wave(block, address)[..., 0] // 4 % WAVE).ravel()
        values = np.zeros((len(block.lanes), 1), np.uint32)
        values[targets[lanes]] = block.in_every_lane(x.read(block))[lanes]
        return values

    return push


def _in_quads(selectors: int) -> Array:
    return _LANE & ~3 | selectors >> 2 * (_LANE & 3) & 3


def _swizzle(result: Type, arguments: Sequence[Operand]) -> Computation:
    x, pattern = arguments
    bits = pattern.number
    if bits >= 0xC000:
        raise Unknown(f"ds.swizzle with the pattern {bits:#x}")
    in_halves = _LANE & 32 | (_LANE & bits & 31 | bits >> 5 & 31) ^ bits >> 10 & 31
    sources = _in_quads(bits) if bits & 0x8000 else in_halves
    return lambda block, mask: _fetched(block, mask, x, sources)


def _dpp_sources(control: int) -> Array:
    """A row is 16 lanes."""
    row, column, amount = _LANE & ~15, _LANE & 15, control & 15
    if control < 0x100:
        return _in_quads(control)
    by_amount = {
        0x100: np.where(column + amount < 16, _LANE + amount, _NONE),
        0x110: np.where(column >= amount, _LANE - amount, _NONE),
        0x120: row | column - amount & 15,
        0x150: row | amount,
    }
    fixed = {
        0x130: np.where(_LANE < WAVE - 1, _LANE + 1, _NONE),
        0x134: (_LANE + 1) % WAVE,
        0x138: _LANE - 1,
        0x13C: (_LANE - 1) % WAVE,
        0x140: _LANE ^ 15,
        0x141: _LANE ^ 7,
        0x142: row - 1,
        0x143: np.where(_LANE >= 32, 31, _NONE),
    }
    return fixed[control] if control in fixed else by_amount[control - amount]


def _update_dpp(result: Type, arguments: Sequence[Operand]) -> Computation:
    """A lane whose row or bank is off keeps the old value. So does one with no source, unless it is to get zero."""
    old, x, control, rows, banks, zeroes = arguments
    sources = _dpp_sources(control.number)
    is_on = (rows.number >> _LANE // 16 & banks.number >> _LANE // 4 % 4 & 1).astype(bool)

    def update(block: Block, mask: Mask) -> Array:
        kept = old.read(block)
        moved = _fetched(block, mask, x, sources, 0 if zeroes.number else kept)
        return np.where(is_on[block.lanes % WAVE, None], moved, kept)

    return update


def _ballot(result: Type, arguments: Sequence[Operand]) -> Computation:
    (flag,) = arguments

    def ballot(block: Block, mask: Mask) -> Array:
        flags = _by_wave(block, flag)[..., 0] & _active(block, mask)
        return np.packbits(flags, 1, "little").view(np.uint64).repeat(WAVE, 0).astype(result.dtype)

    return ballot


def _count_below(first: int, result: Type, arguments: Sequence[Operand]) -> Computation:
    """`mbcnt`: the set bits for lower lanes than one's own, in a word that starts at lane `first`."""
    word, start = arguments
    below = ((1 << np.clip(_LANE - first, 0, 32)) - 1).astype(np.uint32)
    return lambda block, mask: start.read(block) + np.bitwise_count(word.read(block) & below[block.lanes % WAVE, None])


def _factor(values: Array, type_: str) -> Array:
    """The numbers in each lane's operand."""
    values = np.ascontiguousarray(values)
    match type_:
        case "bf16.1k":
            values = from_bfloat16(values)
        case "xf32":  # The low 13 bits are not read.
            values = (values.view(np.uint32) & 0xFFFFE000).view(np.float32)
        case "i8":
            values = values.view(np.int8)
        case "fp8" | "bf8":
            values = float8_values(type_)[values.view(np.uint8)]
    return values.astype(np.float64)


def _as_lanes(products: Array, side: int, is_double: bool) -> Array:
    """(waves, rows, columns) as a row for each lane, which has one column.

    Groups of lanes take turns at the rows: four at a time, or of doubles one.
    """
    run = 1 if is_double else 4
    groups = WAVE // side
    return products.reshape(len(products), -1, groups, run, side).transpose(0, 2, 4, 1, 3).reshape(-1, side // groups)


def multiply(name: re.Match[str], result: Type, arguments: Sequence[Operand]) -> Computation:
    """`mfma`. A lane has part of one row of A, and of one column of B. The sum is made in float64.

    The 4x4 forms do 16 products, one in every four lanes, and may let several of them share one A.
    """
    side, depth, types = int(name[1]), int(name[2]), name[3]
    a_type, b_type = types.split(".") if types[:3] in ("fp8", "bf8") else (types, types)
    a, b, c, sharing, shared_block, lane_pattern = arguments
    if lane_pattern.number or (side != 4 and (sharing.number or shared_block.number)):
        raise Unknown(f"{name[0]} with a broadcast")
    if result.length != (4 if side == 4 else side * side // WAVE):
        raise Unknown(f"instruction llvm.{name[0]}")
    a_blocks = np.arange(16) >> sharing.number << sharing.number | shared_block.number

    def product(block: Block, mask: Mask) -> Array:
        active = _active(block, mask)
        if (active != active[:, :1]).any():
            raise Unknown("a wave-wide instruction in part of a wave")
        left, right = _factor(_by_wave(block, a), a_type), _factor(_by_wave(block, b), b_type)
        if side == 4:
            left, right = left.reshape(-1, 16, 4, depth)[:, a_blocks], right.reshape(-1, 16, 4, depth)
            total = (right @ left.swapaxes(2, 3)).reshape(-1, 4)
        else:
            left, right = (
                x.reshape(len(x), WAVE // side, side, -1).swapaxes(1, 2).reshape(-1, side, depth) for x in (left, right)
            )
            total = _as_lanes(left @ right.swapaxes(1, 2), side, types == "f64")
        if types == "i8":
            return (total + c.read(block).view(np.int32)).astype(np.int64).astype(np.uint32)
        return (total + c.read(block)).astype(result.dtype)

    return product


TABLE: dict[str, Intrinsic] = {
    "amdgcn.readfirstlane": _read_first_lane,
    "amdgcn.readlane": _read_lane,
    "amdgcn.ds.bpermute": _pull,
    "amdgcn.ds.permute": _push,
    "amdgcn.ds.swizzle": _swizzle,
    "amdgcn.update.dpp": _update_dpp,
    "amdgcn.ballot": _ballot,
    "amdgcn.mbcnt.lo": functools.partial(_count_below, 0),
    "amdgcn.mbcnt.hi": functools.partial(_count_below, 32),
}
