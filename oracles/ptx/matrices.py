"""The instructions in which a whole warp holds a matrix, a fragment in each thread."""

import functools
from collections.abc import Callable

import numpy as np

from .arithmetic import take
from .entries import Args, Table, one_of, require
from .simt.blocks import spread
from .simt.errors import Unknown
from .simt.steps import pick
from .state import Action, Block, Mask, Operands, Reader, gather, vector
from .syntax import Operand
from .values import TYPES, Array, from_bfloat16, from_float8

TABLE = Table()
_KEPT_MATRICES = 64

SUMS = {
    "f16": ("f16", "f32"),
    "bf16": ("f32",),
    "tf32": ("f32",),
    "f64": ("f64",),
    "i8": ("s32",),
    "f8": ("f16", "f32"),
}
_SHAPES = {
    "f16": {"m16n8k8": (16, 8), "m16n8k16": (16, 16)},
    "bf16": {"m16n8k8": (16, 8), "m16n8k16": (16, 16)},
    "tf32": {"m16n8k4": (16, 4), "m16n8k8": (16, 8)},
    "f64": {"m8n8k4": (8, 4), "m16n8k4": (16, 4), "m16n8k8": (16, 8), "m16n8k16": (16, 16)},
    "i8": {"m8n8k16": (8, 16), "m16n8k16": (16, 16), "m16n8k32": (16, 32)},
    "f8": {"m16n8k16": (16, 16), "m16n8k32": (16, 32)},
}
"""For each family of factors, the rows and the depth of each shape."""
FAMILIES = {"s8": "i8", "u8": "i8", "e4m3": "f8", "e5m2": "f8"}
_PER_REGISTER = {"f16": 2, "bf16": 2, "tf32": 1, "f64": 1, "i8": 4, "f8": 4}


def _row_givers(types: list[str], modifiers: set[str]) -> tuple[int, bool, Callable[[Block, Mask], Array]]:
    """How many 8x8 matrices, whether they are transposed, and the lanes that give the address of a row of one."""
    require(modifiers, "sync", "aligned", "m8n8", "shared")
    count = int(one_of(modifiers, "x1", "x2", "x4")[1])
    if types != ["b16"]:
        raise Unknown("a matrix of other than 16-bit elements")

    def givers(block: Block, mask: Mask) -> Array:
        lanes = block.lanes_in(mask)
        return lanes if count == 4 else lanes.reshape(-1, 32)[:, : 8 * count].ravel()

    return count, bool(take(modifiers, "trans")), givers


def _transposed(matrices: Array) -> Array:
    return matrices.view(np.uint16).reshape(-1, 64).take(np.arange(64).reshape(8, 8).T.ravel(), 1)


@TABLE.entry("ldmatrix")
def _load_matrix(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """The 32 words of a matrix, row by row, go to the 32 threads."""
    count, is_transposed, givers = _row_givers(types, modifiers)
    target, source = args
    writers = operands.writers(target, "b32", count)
    address = operands.address(source, "shared")

    def load(block: Block, mask: Mask) -> None:
        lanes = givers(block, mask)
        rows = block.shared.load(pick(address(block), lanes), 16, lanes)
        words = (_transposed(rows) if is_transposed else rows).view(np.uint32).reshape(-1, count, 32)
        receivers = block.lanes_in(mask)
        for write, fragments in zip(writers, words.swapaxes(0, 1).reshape(count, -1), strict=True):
            write(block, spread(fragments, receivers, block), mask)

    return load


@TABLE.entry("stmatrix")
def _store_matrix(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    count, is_transposed, givers = _row_givers(types, modifiers)
    target, source = args
    address = operands.address(target, "shared")
    readers = operands.readers(source, "b32", count)

    def store(block: Block, mask: Mask) -> None:
        lanes = givers(block, mask)
        fragments = pick(gather(readers, block), block.lanes_in(mask)).view(np.uint32)
        words = np.ascontiguousarray(fragments.reshape(-1, 32, count).swapaxes(1, 2))
        rows = (_transposed(words) if is_transposed else words).view(np.uint8).reshape(-1, 16)
        block.shared.store(pick(address(block), lanes), rows, lanes)

    return store


@TABLE.entry("movmatrix")
def _transpose(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "sync", "aligned", "m8n8", "trans")
    if types != ["b16"]:
        raise Unknown("a matrix of other than 16-bit elements")
    target, source = args
    write = operands.writer(target, "b32")
    read = operands.reader(source, "b32")
    return lambda block, mask: write(block, _transposed(read(block).copy()).view(np.uint32).ravel(), mask)


@functools.cache
def _values_of(type_: str) -> Array:
    """The number that each pattern of 8 or 16 bits stands for."""
    halves = np.arange(1 << 16, dtype=np.uint16)
    bytes_ = np.arange(1 << 8, dtype=np.uint8)
    if type_ == "f16":
        values = halves.view(np.float16)
    elif type_ == "bf16":
        values = from_bfloat16(halves)
    elif type_ in ("e4m3", "e5m2"):
        values = from_float8(bytes_, type_)
    else:
        values = bytes_.view(TYPES[type_])
    return values.astype(np.float64)


def numbers(words: Array, type_: str) -> Array:
    """The values in each register, along the last axis. float64 holds them, and their products unless they are f64."""
    if type_ == "f64":
        return words.view(np.float64)
    if type_ == "tf32":  # The low 13 bits are not read.
        return (words & 0xFFFFE000).view(np.float32).astype(np.float64)
    table = _values_of(type_)
    return table.take(words.view(np.uint8 if len(table) == 1 << 8 else np.uint16), mode="wrap")


def _factor(operands: Operands, operand: Operand, type_: str, rows: int, depth: int) -> Reader:
    """A, or the transpose of B, as (warps, rows, depth).

    Four neighbouring threads hold one of 8 rows. With 16 rows, odd registers hold the lower 8. Both factors have their
    depth in the same order, which is not the ISA's, and gives the same products.
    A fragment is used by many instructions in a row, so the block keeps the latest matrices.
    """
    halves = rows // 8
    steps = depth // (4 * _PER_REGISTER[FAMILIES.get(type_, type_)])
    readers = operands.readers(operand, "b64" if type_ == "f64" else "b32", halves * steps)
    key = (operands.function.name, vector(operand, halves * steps), type_, rows)

    def matrix(block: Block) -> Array:
        registers = [read(block) for read in readers]
        kept = block.matrices.get(key)
        if kept and all(now is then for now, then in zip(registers, kept[0], strict=True)):
            return kept[1]
        words = np.empty((len(block.lanes) // 32, halves, 32, steps), registers[0].dtype)
        for index, register in enumerate(registers):
            words[:, index % halves, :, index // halves] = register.reshape(-1, 32)
        if len(block.matrices) >= _KEPT_MATRICES:
            del block.matrices[next(iter(block.matrices))]
        block.matrices[key] = (registers, numbers(words, type_).reshape(-1, rows, depth))
        return block.matrices[key][1]

    return matrix


def _as_registers(values: Array, type_: str) -> Array:
    """A thread holds two neighbours in a row of each half: (halves, 2, warps, 32) as (registers, lanes)."""
    if type_ == "f16":
        return np.ascontiguousarray(values.transpose(0, 2, 3, 1)).view(np.uint32).reshape(len(values), -1)
    return values.view(f"u{values.itemsize}").reshape(2 * len(values), -1)


def _from_registers(words: Array, type_: str, halves: int) -> Array:
    if type_ == "f16":
        return words.view(np.float16).reshape(halves, -1, 32, 2).transpose(0, 3, 1, 2)
    return words.view(TYPES[type_]).reshape(halves, 2, -1, 32)


@TABLE.entry("mma")
def _multiply_accumulate(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """The ISA leaves the order and the rounding of a sum open. Here it is made in float64, and rounded once more."""
    require(modifiers, "sync", "aligned")
    *layouts, d_type, a_type, b_type, c_type = types
    if layouts != ["row", "col"]:
        raise ValueError(layouts)
    family = FAMILIES.get(a_type, a_type)
    if family != FAMILIES.get(b_type, b_type) or d_type != c_type or d_type not in SUMS[family]:
        raise ValueError(types)
    rows, depth = _SHAPES[family][one_of(modifiers, *_SHAPES[family])]
    saturates = family == "i8" and take(modifiers, "satfinite")
    halves = rows // 8
    count = halves if d_type == "f16" else 2 * halves
    word = "b64" if family == "f64" else "b32"
    d, a, b, c = args
    writers = operands.writers(d, word, count)
    left = _factor(operands, a, a_type, rows, depth)
    right = _factor(operands, b, b_type, 8, depth)
    addends = operands.readers(c, word, count)

    def multiply(block: Block, mask: Mask) -> None:
        product = np.matmul(left(block), right(block).swapaxes(1, 2))
        total = product.reshape(-1, halves, 32, 2).transpose(1, 3, 0, 2).copy()
        total += _from_registers(np.concatenate([read(block) for read in addends]), c_type, halves)
        if family == "i8":
            total = (total.clip(-(1 << 31), (1 << 31) - 1) if saturates else total).astype(np.int64)
        for write, value in zip(writers, _as_registers(total.astype(TYPES[d_type]), d_type), strict=True):
            write(block, value, mask)

    return multiply
