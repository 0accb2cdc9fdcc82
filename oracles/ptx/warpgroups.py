"""`wgmma`: four warps multiply matrices that lie in shared memory, and each gets 16 rows of the product.

The registers have their results at once: where one is used before `wgmma.wait_group`, or written with no `wgmma.fence`
after, `ptxas` adds the wait or the fence. Shared memory is read until a warp of the group has waited.
"""

import functools
from typing import NamedTuple

import numpy as np

from .arithmetic import take
from .entries import Args, Table, one_of, require
from .matrices import FAMILIES, SUMS, numbers
from .simt.errors import Unknown
from .simt.proxy import UNIT
from .state import Action, Block, Mask, Operands, Reader, gather
from .tensor_maps import swizzled
from .values import TYPES, Array

TABLE = Table()
_DEPTH_BYTES = 32  # of one instruction, whatever the type
_SPANS = (UNIT, 128, 64, 32)  # of each swizzle in bytes, by a descriptor's top bits
_ADDRESS = 0x3FFF


class _Factor(NamedTuple):
    type: str
    rows: int  # M for A, and N for B
    is_transposed: bool  # whether neighbours in memory are neighbours along those, and not along K
    sign: int


@functools.lru_cache(maxsize=1024)
def _units(descriptor: int, rows: int, is_transposed: bool) -> Array:
    """The addresses of a matrix's units, by the ISA's canonical layouts: (rows, 2), or transposed (16, rows / 8)."""
    if descriptor >> 49 & 7:
        raise Unknown("a matrix descriptor with a base offset")
    start, leading, stride = ((descriptor >> shift & _ADDRESS) * UNIT for shift in (0, 16, 32))
    span = _SPANS[descriptor >> 62]
    lines, length = (16, 2 * rows) if is_transposed else (rows, _DEPTH_BYTES)
    line = np.arange(lines)[:, None]
    byte = np.arange(0, length, UNIT)
    if is_transposed and span == UNIT:
        leading, stride = stride, leading
    return swizzled(start + line % 8 * span + line // 8 * stride + byte % span + byte // span * leading, span)


def _matrix(data: Array, factor: _Factor) -> Array:
    """From its units, as (rows, K)."""
    values = numbers(data.view(np.uint32).reshape(16 if factor.is_transposed else factor.rows, -1), factor.type)
    return values.T if factor.is_transposed else values


def _from_shared(block: Block, descriptors: Array, warps: list[int], factor: _Factor, *, is_left: bool) -> Array:
    """Each warp reads all of B, and its own rows of A."""
    named = descriptors.reshape(-1, 32)[warps]
    if (named != named[0, 0]).any():
        raise Unknown("a matrix descriptor that differs within a warpgroup")
    units = _units(int(named[0, 0]), factor.rows, factor.is_transposed)
    first_lanes = 32 * np.array(warps)
    if is_left and len(warps) == 4:
        owners = np.repeat(first_lanes, 2)[None] if factor.is_transposed else np.repeat(first_lanes, 16)[:, None]
        addresses, lanes = units.ravel(), np.broadcast_to(owners, units.shape).ravel()
    else:
        addresses, lanes = np.tile(units.ravel(), len(warps)), first_lanes.repeat(units.size)
    data, operation = block.shared.proxy_load("wgmma", ("wgmma", warps[0]), addresses, lanes)
    for warp in warps:
        block.pending.products[warp].open.append(operation)
    return _matrix(data[: units.size], factor)


def _from_registers(readers: list[Reader], block: Block, type_: str) -> Array:
    """As (warps, 16, K). Four neighbouring threads hold one of 8 rows, and odd registers the lower 8."""
    words = gather(readers, block).view(np.uint32).reshape(-1, 8, 4, 2, 2)
    return numbers(np.ascontiguousarray(words.transpose(0, 4, 1, 3, 2)).reshape(-1, 16, 8), type_)


def _as_fragments(products: Array) -> Array:
    """(warps, 16, N) as a row for each thread: of every 8 columns, two neighbours in each half."""
    warps, _, columns = products.shape
    return products.reshape(warps, 2, 8, columns // 8, 4, 2).transpose(0, 2, 4, 3, 1, 5).reshape(32 * warps, -1)


def _factors(operands: Operands, types: list[str], columns: int, options: Args, in_registers: bool) -> list[_Factor]:
    """`options` are the signs, and then for 16-bit types which of those in memory are transposed."""
    family = FAMILIES.get(types[0], types[0])
    given = [operands.number(option) for option in options]
    signs = [1, 1] if family == "i8" else [given.pop(0), given.pop(0)]
    if family in ("f16", "bf16"):
        transposed = [0 if in_registers else given.pop(0), given.pop(0)]
    else:
        transposed = [0, 0]
    if given or not {*signs} <= {1, -1} or not {*transposed} <= {0, 1}:
        raise ValueError(options)
    return [_Factor(*fields) for fields in zip(types, (64, columns), map(bool, transposed), signs, strict=True)]


def _multiply(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    """As for `mma`, the sum is made in float64 and rounded once."""
    d_type, a_type, b_type = types
    family = FAMILIES.get(a_type, a_type)
    if family != FAMILIES.get(b_type, b_type) or family == "f64" or d_type not in SUMS[family]:
        raise ValueError(types)
    depth = _DEPTH_BYTES // TYPES[a_type].itemsize
    shapes = {f"m64n{columns}k{depth}": columns for columns in range(8, 257, 8)}
    columns = shapes[one_of(modifiers, *shapes)]
    saturates = family == "i8" and take(modifiers, "satfinite")
    d, a, b, accumulates, *options = args
    in_registers = not isinstance(a, str)
    left, right = _factors(operands, [a_type, b_type], columns, tuple(options), in_registers)
    count = columns * TYPES[d_type].itemsize // 8
    writers = operands.writers(d, "b32", count)
    addends = operands.readers(d, "b32", count)
    a_readers = operands.readers(a, "b32", 4) if in_registers else [operands.reader(a, "b64")]
    b_descriptors = operands.reader(b, "b64")
    keeps_sum = operands.reader(accumulates, "pred")

    def multiply(block: Block, mask: Mask) -> None:
        active = block.warps_in(mask)
        products = np.zeros((len(block.lanes) // 32, 16, columns))
        in_threads = _from_registers(a_readers, block, a_type) if in_registers else None
        for group in sorted({warp // 4 for warp in active}):
            warps = [warp for warp in active if warp // 4 == group]
            if in_threads is None:
                whole = _from_shared(block, a_readers[0](block), warps, left, is_left=True)
                rows = whole.reshape(4, 16, depth)[[warp % 4 for warp in warps]]
            else:
                rows = in_threads[warps]
            products[warps] = rows @ _from_shared(block, b_descriptors(block), warps, right, is_left=False).T
        total = _as_fragments(products) * (left.sign * right.sign)
        total += np.where(keeps_sum(block)[:, None], gather(addends, block).view(TYPES[d_type]), 0)
        if family == "i8":
            total = (total.clip(-(1 << 31), (1 << 31) - 1) if saturates else total).astype(np.int64)
        words = np.ascontiguousarray(total.astype(TYPES[d_type], order="C").view(np.uint32).T)
        for write, value in zip(writers, words, strict=True):
            write(block, value, mask)

    return multiply


def _commit(block: Block, mask: Mask) -> None:
    for warp in block.warps_in(mask):
        block.pending.products[warp].commit()


def _wait(keep: int) -> Action:
    def wait(block: Block, mask: Mask) -> None:
        for warp in block.warps_in(mask):
            block.shared.proxy.complete(block.pending.products[warp].wait(keep), [warp])

    return wait


@TABLE.entry("wgmma")
def _wgmma(operands: Operands, types: list[str], modifiers: set[str], args: Args) -> Action:
    require(modifiers, "sync", "aligned")
    match one_of(modifiers, "mma_async", "fence", "commit_group", "wait_group"), types, args:
        case "mma_async", _, _:
            return _multiply(operands, types, modifiers, args)
        case "fence", [], ():
            return lambda block, mask: None
        case "commit_group", [], ():
            return _commit
        case "wait_group", [], (keep,):
            return _wait(operands.number(keep))
        case _:
            raise ValueError(args)
