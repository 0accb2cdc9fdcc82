"""The instructions in which the 32 threads of a warp exchange values. Arrays here are (warps, 32, ...)."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from .errors import Unknown
from .values import TYPES, Array, from_bfloat16, pack, unpack

LANES = np.arange(32)
_GROUP, _MEMBER = LANES >> 2, LANES & 3


def shuffle_sources(mode: str, b: Array, c: Array) -> tuple[Array, Array]:
    """The lane that each lane reads, and whether that was in range."""
    b, clamp, segment = b.astype(np.int64) & 31, c.astype(np.int64) & 31, c.astype(np.int64) >> 8 & 31
    first = LANES & segment
    last = first | clamp & ~segment
    source = {"up": LANES - b, "down": LANES + b, "bfly": LANES ^ b, "idx": first | b & ~segment}[mode]
    valid = source >= last if mode == "up" else source <= last
    return np.where(valid, source, LANES), valid


def members(masks: Array) -> Array:
    """For each lane, which lanes its member mask names: (warps, 32, 32)."""
    return (masks[..., None] >> LANES.astype(np.uint32) & 1).astype(bool)


REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def redux(operation: str, values: Array, masks: Array) -> Array:
    if (masks == 0xFFFFFFFF).all():
        return REDUCTIONS[operation].reduce(values, -1, values.dtype, keepdims=True).repeat(32, -1)
    info = np.iinfo(values.dtype)
    neutral = {"min": info.max, "max": info.min, "and": ~values.dtype.type(0)}.get(operation, 0)
    return REDUCTIONS[operation].reduce(np.where(members(masks), values[:, None], neutral), -1, values.dtype)


def vote(mode: str, predicates: Array, masks: Array) -> Array:
    among = members(masks)
    ayes = among & predicates[:, None]
    if mode == "ballot":
        return pack(np.packbits(ayes, -1, "little"))
    every, some = (ayes == among).all(-1), ayes.any(-1)
    return {"all": every, "any": some, "uni": every | ~some}[mode]


def rows_to_fragments(rows: Array, transposed: bool) -> Array:
    """ldmatrix: 8x8 matrices of 16 bits, (warps, count, 8, 8), as one register for each matrix, (count, warps, 32)."""
    matrices = rows.swapaxes(-1, -2) if transposed else rows
    return pack(matrices.reshape(*rows.shape[:2], 32, 2)).swapaxes(0, 1)


def fragments_to_rows(fragments: Array, transposed: bool) -> Array:
    matrices = unpack(fragments.swapaxes(0, 1), TYPES["b16"]).reshape(fragments.shape[1], -1, 8, 8)
    return matrices.swapaxes(-1, -2) if transposed else matrices


def _numbers(registers: Sequence[Array], type_: str) -> Array:
    """What each thread holds, as (warps, 32, registers, values in a register)."""
    bits = np.stack(registers, -1)
    if type_ == "tf32":  # The low 13 bits are not read.
        return (bits & 0xFFFFE000).view(np.float32)[..., None].astype(np.float64)
    values = unpack(bits, TYPES[type_])
    return (from_bfloat16(values) if type_ == "bf16" else values).astype(np.float64 if "f" in type_ else np.int64)


def multiply_accumulate(shape: str, types: Sequence[str]) -> Callable[..., list[Array]]:
    """mma.m16n8kK.row.col, from the registers of A, B and C to those of D."""
    d_type, a_type, b_type, c_type = types
    if not shape.startswith("m16n8k") or a_type not in ("f16", "bf16", "tf32", "s8", "u8"):
        raise Unknown(f"mma.{shape} of {a_type}")
    depth, packed = int(shape[6:]), 4 // TYPES[a_type].itemsize

    @functools.cache
    def places(registers: int) -> tuple[Array, Array]:
        """A register holds `packed` neighbours along K. Odd ones of A are 8 rows down; later ones further along K."""
        index = np.arange(registers)[:, None]
        return _GROUP[:, None, None] + 0 * index, _MEMBER[:, None, None] * packed + np.arange(packed) + 0 * index

    def multiply(a: Sequence[Array], b: Sequence[Array], c: Sequence[Array]) -> list[Array]:
        left, right = _numbers(a, a_type), _numbers(b, b_type)
        warps = len(left)
        matrix_a, matrix_b = np.zeros((warps, 16, depth), left.dtype), np.zeros((warps, depth, 8), right.dtype)
        (rows, along), index = places(len(a)), np.arange(len(a))[:, None]
        matrix_a[:, rows + 8 * (index & 1), along + 4 * packed * (index >> 1)] = left
        (columns, along), index = places(len(b)), np.arange(len(b))[:, None]
        matrix_b[:, along + 4 * packed * index, columns] = right
        index = np.arange(4)
        product = (matrix_a @ matrix_b)[:, _GROUP[:, None] + 8 * (index >> 1), 2 * _MEMBER[:, None] + (index & 1)]
        result = (product + _numbers(c, c_type).reshape(warps, 32, 4)).astype(TYPES[d_type])
        return list(np.moveaxis(pack(result.reshape(warps, 32, -1, 4 // result.itemsize)), -1, 0))

    return multiply
