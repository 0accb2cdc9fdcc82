"""Kernels launched on small tensors, for `check --up-to`. Usage: growing.py CASE..."""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def program(axis: tl.constexpr, WIDE: tl.constexpr):
    number = tl.program_id(axis)
    if WIDE:
        number = number.to(tl.int64)
    return number


@triton.jit
def scale_rows(x, y, row_stride, COLUMNS: tl.constexpr, WIDE: tl.constexpr):
    offsets = program(0, WIDE) * row_stride + tl.arange(0, COLUMNS)
    tl.store(y + offsets, 2 * tl.load(x + offsets))


def rows(wide):
    x = np.ones((6, 512), np.int8)
    scale_rows[(6,)](x, np.zeros_like(x), 512, COLUMNS=512, WIDE=wide)


@triton.jit
def scale_widened_late(x, row_stride, COLUMNS: tl.constexpr):
    offsets = (tl.program_id(0) * row_stride).to(tl.int64) + tl.arange(0, COLUMNS)
    tl.store(x + offsets, 2 * tl.load(x + offsets))


def widened_late(wide):
    scale_widened_late[(6,)](np.ones((6, 512), np.int8), 512, COLUMNS=512)


@triton.jit
def negate(x, y, n, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    offsets = program(0, WIDE) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(y + offsets, -tl.load(x + offsets, inside), inside)


def flat(wide):
    x = np.ones((30, 50), np.float32)
    negate[(triton.cdiv(x.size, 256),)](x, np.zeros_like(x), x.size, BLOCK=256, WIDE=wide)


@triton.jit
def sum_rows(x, sums, columns, row_stride, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    row = program(0, WIDE)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, columns.to(row.dtype), BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        total += tl.load(x + row * row_stride + offsets, offsets < columns, other=0.0)
    tl.store(sums + row, tl.sum(total))


def loop(wide):
    sum_rows[(5,)](np.ones((5, 300), np.float32), np.zeros(5, np.float32), 300, 300, BLOCK=128, WIDE=wide)


@triton.jit
def multiply(a, b, c, M, N, K, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    m = program(0, WIDE) * BLOCK + tl.arange(0, BLOCK)[:, None]
    n = program(1, WIDE) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros([BLOCK, BLOCK], tl.float32)
    for start in range(0, K.to(m.dtype), BLOCK):
        k = start + tl.arange(0, BLOCK)
        left = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + k[:, None] * N + n, (k[:, None] < K) & (n < N), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + m * N + n, total, (m < M) & (n < N))


def matmul(wide):
    a, b, c = np.ones((40, 70), np.float16), np.ones((70, 20), np.float16), np.zeros((40, 20), np.float32)
    multiply[(3, 2)](a, b, c, 40, 20, 70, BLOCK=16, WIDE=wide)


@triton.jit
def look_up(table, ids, found, COLUMNS: tl.constexpr, WIDE: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    row = tl.load(ids + token)
    if WIDE:
        row = row.to(tl.int64)
    columns = tl.arange(0, COLUMNS)
    tl.store(found + token * COLUMNS + columns, tl.load(table + row * COLUMNS + columns))


def embedding(wide):
    table, found = np.ones((11, 64), np.float16), np.zeros((3, 64), np.float16)
    look_up[(3,)](table, np.array([4, 0, 9], np.int32), found, COLUMNS=64, WIDE=wide)


@triton.jit
def look_up_keys(table, ids, found, COLUMNS: tl.constexpr, WIDE: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    row = tl.load(ids + token)
    if WIDE:
        row = row.to(tl.int64)
    columns = tl.arange(0, COLUMNS)
    tl.store(found + token * COLUMNS + columns, tl.load(table + row * 2 * COLUMNS + columns))


def keys(wide):
    """It takes the first half of a row, and so never the table's last element."""
    table, found = np.ones((11, 64), np.float16), np.zeros((3, 32), np.float16)
    look_up_keys[(3,)](table, np.array([4, 0, 9], np.int32), found, COLUMNS=32, WIDE=wide)


@triton.jit
def pack(x, lengths, PARTS: tl.constexpr, WIDE: tl.constexpr):
    each = tl.load(lengths + tl.arange(0, PARTS))
    if WIDE:
        each = each.to(tl.int64)
    tl.store(x + tl.cumsum(each, 0).to(tl.int64), 1)


def packed(wide):
    pack[(1,)](np.zeros(20, np.int8), np.ones(8, np.int32), PARTS=8, WIDE=wide)


@triton.jit
def mark_longest(x, lengths, PARTS: tl.constexpr):
    longest = tl.max(tl.minimum(tl.load(lengths + tl.arange(0, PARTS)), 20))
    tl.store(x + (longest - 1) * 64 + tl.arange(0, 64), 1)


def counted_from_one(wide):
    """It is sound, but the solver cannot tell, and with zeros for `lengths` it would leave `x`."""
    mark_longest[(1,)](np.zeros((20, 64), np.int8), np.ones(8, np.int32), PARTS=8)


@triton.jit
def scatter_hashed(x, buckets, BLOCK: tl.constexpr):
    offsets = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    hashed = (offsets.to(tl.int32) * 1103515245) & 63
    tl.atomic_add(buckets + hashed, tl.load(x + offsets))


def hashed(wide):
    scatter_hashed[(5,)](np.ones((5, 32), np.int32), np.zeros(64, np.int32), BLOCK=32)


@triton.jit
def sum_share(x, partial, rows, share, COLUMNS: tl.constexpr, WIDE: tl.constexpr):
    columns = tl.arange(0, COLUMNS)
    first = program(0, WIDE) * share
    total = tl.zeros([COLUMNS], tl.float32)
    for row in range(first, tl.minimum(first + share, rows)):
        total += tl.load(x + row * COLUMNS + columns)
    tl.store(partial + tl.program_id(0) * COLUMNS + columns, total)


def shares(wide):
    """A fixed number of programs share the rows."""
    sum_share[(4,)](np.ones((10, 32), np.float32), np.zeros((4, 32), np.float32), 10, 3, COLUMNS=32, WIDE=wide)


def constant_share(wide):
    """Only `partial` could grow with the grid, since Triton makes a constant of a share of 1."""
    x = np.ones((3, 32), np.float32)
    sum_share[(4,)](x, np.zeros((4, 32), np.float32), tl.constexpr(3), 1, COLUMNS=32, WIDE=wide)


@triton.jit
def fill_tile(x, COLUMNS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    tl.store(x + rows * COLUMNS + columns, 1, columns < COLUMNS)


def tiles(wide):
    """The second axis of the grid is 1, and many formulas give that."""
    fill_tile[(1, 1)](np.zeros((16, 12), np.int8), COLUMNS=12, BLOCK=16)


@triton.jit
def negate_until(x, n, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    start = program(0, WIDE) * BLOCK
    while start < n:
        offsets = start + tl.arange(0, BLOCK)
        tl.store(x + offsets, -tl.load(x + offsets, offsets < n), offsets < n)
        start += tl.num_programs(0).to(start.dtype) * BLOCK


def strided(wide):
    negate_until[(4,)](np.ones(1500, np.float32), 1500, BLOCK=128, WIDE=wide)


@triton.jit
def negate_declared(x, n: tl.int32, BLOCK: tl.constexpr):
    offsets = program(0, True) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, -tl.load(x + offsets, offsets < n), offsets < n)


def declared(wide):
    negate_declared[(8,)](np.ones(1000, np.float32), 1000, BLOCK=128)


@triton.jit
def first_of_segment(x, y, lengths, COLUMNS: tl.constexpr):
    segment = tl.program_id(0)
    start = tl.sum(tl.load(lengths + tl.arange(0, 8), tl.arange(0, 8) < segment, 0), 0)
    columns = tl.arange(0, COLUMNS)
    tl.store(y + segment.to(tl.int64) * COLUMNS + columns, tl.load(x + start * COLUMNS + columns))


def segments(wide):
    first_of_segment[(6,)](np.ones((20, 64), np.float32), np.ones((6, 64), np.float32), np.ones(6, np.int32), 64)


@triton.jit
def fill_batch(x, batch_stride, COLUMNS: tl.constexpr):
    tl.store(x + tl.program_id(1) * batch_stride + program(0, True) * COLUMNS + tl.arange(0, COLUMNS), 1)


def batch_of_one(wide):
    fill_batch[(10, 1)](np.zeros((1, 10, 64), np.int8), 640, COLUMNS=64)


def unexplained(wide):
    """The count follows no shape."""
    for size, count in ((1000, 700), (2000, 1100)):
        x = np.ones(size, np.float32)
        negate[(8,)](x, np.zeros_like(x), count, BLOCK=256, WIDE=wide)


def one_tile(wide):
    x = np.ones(100, np.float32)
    negate_tile[(1,)](x, 100, BLOCK=128)


@triton.jit
def negate_tile(x, n, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(x + offsets, -tl.load(x + offsets, offsets < n), offsets < n)


if __name__ == "__main__":
    for case in sys.argv[1:]:
        name, _, width = case.partition("-")
        globals()[name](width == "64")
