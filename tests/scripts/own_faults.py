"""Kernels with a fault of their own, each beside a sound twin. The arguments name the launches to make.

No array that a faulty launch writes is kept: `check` could not tell that later indices do not come from it.
"""

import sys

import numpy as np
import triton
import triton.language as tl

F = np.float32
LAUNCHES = {}


def launch(function):
    LAUNCHES[function.__name__] = function
    return function


def random(*shape):
    return np.random.default_rng(0).random(shape, F)


@triton.jit
def rows(x, stride, N: tl.constexpr, INDEX: tl.constexpr):
    at = tl.program_id(0).to(INDEX) * stride + tl.arange(0, N)  # wraps
    tl.store(x + at, tl.load(x + at) + 1)


@launch
def rows_past_int32():
    rows[(2**19 + 1,)](np.zeros((2**19 + 1, 4096), np.int8), 4096, N=4096, INDEX=tl.int32)


@launch
def rows_in_int64():
    rows[(3,)](np.zeros(2**31 + 4096, np.int8), 2**30, N=4096, INDEX=tl.int64)


@launch
def few_rows():
    rows[(8,)](np.zeros((8, 4096), np.int8), 4096, N=4096, INDEX=tl.int32)


@triton.jit
def starts(sums, out, n, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out + i, tl.where(i == 0, 0, tl.load(sums + i - 1, mask=i < n, other=0)), mask=i < n)  # both arms


@launch
def before_the_start():
    starts[(1,)](np.arange(5, dtype=np.int32), np.zeros(5, np.int32), 5, B=8)


@launch
def neighbour_in_a_pool():
    starts[(1,)](np.arange(64, dtype=np.int32)[16:21], np.zeros(5, np.int32), 5, B=8)


@triton.jit
def restore(p, ids, out, V: tl.constexpr):
    row = tl.program_id(0)
    at = p + row * V + tl.load(ids + row)
    old = tl.load(at)
    tl.store(at, 0.0)
    tl.store(out + row, tl.argmax(tl.load(p + row * V + tl.arange(0, V)), 0))  # reads the zero, or not
    tl.store(at, old)


@launch
def zero_and_restore():
    restore[(2,)](random(2, 1024), np.array([700, 3], np.int32), np.zeros(2, np.int32), V=1024)


@triton.jit
def shift(state, x, out, D: tl.constexpr):
    d = tl.arange(0, D)
    tile = tl.arange(0, 4)[:, None] * D + d[None, :]
    tap = tl.load(state + d)
    tl.store(state + tile, tl.load(x + tile))  # overtakes the tap
    tl.store(out + d, tap * 2)


@launch
def shifted_state():
    shift[(1,)](np.ones((4, 256), F), np.zeros((4, 256), F), np.zeros(256, F), D=256)


@triton.jit
def in_place_loss(x, label, loss, R: tl.constexpr, V: tl.constexpr):
    """One element is read by every warp, and then overwritten after a reduction of each row."""
    chosen = tl.load(x + label)
    tile = tl.arange(0, R)[:, None] * V + tl.arange(0, V)[None, :]
    logits = tl.load(x + tile)
    largest = tl.max(logits, 1)
    tl.store(x + tile, logits - largest[:, None])  # overtakes the chosen one
    tl.store(loss + tile, logits - chosen)


def _loss(count, length):
    in_place_loss[(1,)](random(count, length), count * length - 3, np.zeros((count, length), F), R=count, V=length)


@launch
def reduction_across_warps():
    _loss(1, 1024)


@launch
def reduction_by_the_only_writer():
    _loss(1, 16)


@launch
def reductions_within_warps():
    _loss(64, 16)


@triton.jit
def tally(bins, counts, B: tl.constexpr, LOADED: tl.constexpr):
    """Loaded bins are laid out anew for the atomic, and that takes a barrier."""
    i = tl.arange(0, B)
    tl.store(counts + tl.arange(0, 16), 0)
    tl.atomic_add(counts + (tl.load(bins + i) if LOADED else i % 16), 1, sem="relaxed")  # overtakes the zero


@launch
def zero_and_count():
    tally[(1,)](np.zeros(1024, np.int32), np.ones(16, np.int32), B=1024, LOADED=False)


@launch
def zero_and_count_past_a_barrier():
    tally[(1,)](np.arange(1024, dtype=np.int32) % 16, np.ones(16, np.int32), B=1024, LOADED=True)


@triton.jit
def row_max(x, out, n, B: tl.constexpr, DISCARD: tl.constexpr):
    i = tl.arange(0, B)
    bias = tl.load(x + i, mask=i < n)
    row = tl.load(x + i, mask=i < n)  # no other
    if DISCARD:
        row = tl.where(i < n, row, -1000.0)
    tl.store(out, tl.max(row + tl.where(i < n, bias, 0.0), 0))


@launch
def masked_off_in_a_maximum():
    row_max[(1,)](-np.arange(1, 101, dtype=F), np.zeros(1, F), 100, B=128, DISCARD=False)


@launch
def masked_off_and_discarded():
    row_max[(1,)](-np.arange(1, 101, dtype=F), np.zeros(1, F), 100, B=128, DISCARD=True)


@triton.jit
def weighted(x, w, out, n, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out, tl.sum(tl.load(x + i, mask=i < n, other=0.0) * tl.load(w + i, mask=i < n), 0))


@launch
def masked_off_times_zero():
    weighted[(1,)](np.arange(100, dtype=F), np.ones(100, F), np.zeros(1, F), 100, B=128)


@triton.jit
def gather(table, ids, out, n, B: tl.constexpr, GUARD: tl.constexpr):
    i = tl.arange(0, B)
    index = tl.load(ids + i, mask=i < n)  # an index
    if GUARD:
        found = tl.load(table + index, mask=(index >= 0) & (index < 10), other=0.0)
    else:
        found = tl.load(table + index)  # the lookup
    tl.store(out + i, found, mask=i < n)


@launch
def masked_off_index():
    gather[(1,)](np.ones(10, F), np.arange(5, dtype=np.int32), np.zeros(5, F), 5, B=8, GUARD=False)


@launch
def masked_off_index_that_is_checked():
    gather[(1,)](np.ones(10, F), np.arange(5, dtype=np.int32), np.zeros(5, F), 5, B=8, GUARD=True)


@launch
def padding_index():
    gather[(1,)](np.ones(100, F), np.array([3, 5, -1, 7], np.int32), np.zeros(4, F), 4, B=4, GUARD=False)


@triton.jit
def flagged(flags, out, n):
    at = tl.program_id(0)
    if tl.load(flags + at, mask=at < n) > 0:  # a flag
        tl.store(out + at, 1.0)


@launch
def masked_off_condition():
    flagged[(4,)](np.ones(3, np.int32), np.zeros(4, F), 3)


@triton.jit
def copy(x, y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + i, tl.load(x + i, mask=i < n), mask=i < n)  # the copy


@launch
def tail_never_written():
    y = np.empty(300, F)
    copy[(2,)](np.ones(300, F), y, 256, B=128)
    copy[(3,)](y, np.empty(300, F), 300, B=128)


@launch
def all_written():
    y = np.empty(300, F)
    copy[(3,)](np.ones(300, F), y, 300, B=128)
    copy[(3,)](y, np.empty(300, F), 300, B=128)


@launch
def many_blocks():
    copy[(8,)](np.ones(1024, F), np.ones(1024, F), 1024, B=128)


@triton.jit
def merge(y, n, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(y + i, tl.where(i < n, 1.0, tl.load(y + i)))


@launch
def uninitialised_put_back():
    merge[(1,)](np.empty(128, F), 100, B=128)


@triton.jit
def scaled(y, beta, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(y + i, 1.0 + beta * tl.load(y + i))  # times zero


@launch
def uninitialised_times_zero():
    scaled[(1,)](np.empty(128, F), 0.0, B=128)


@triton.jit
def quotients(x, out, n, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out + i, 100 // tl.load(x + i, mask=i < n, other=0), mask=i < n)  # the division


@launch
def zero_divisor():
    quotients[(1,)](np.arange(5, dtype=np.int32), np.zeros(5, np.int32), 5, B=8)


@launch
def zero_divisor_masked_off():
    quotients[(1,)](np.arange(1, 6, dtype=np.int32), np.zeros(5, np.int32), 5, B=8)


@triton.jit
def tiles(out, n, size):
    tl.store(out, tl.cdiv(n, size))  # in the library


@launch
def zero_tile():
    tiles[(1,)](np.zeros(1, np.int32), 100, 0)


@launch
def overflow_in_debug():
    tiles[(1,)](np.zeros(1, np.int32), 2**31 - 2, 64, debug=True)


@triton.jit
def aligned(x, y, stride, B: tl.constexpr):
    at = tl.multiple_of(tl.program_id(0) * stride, 16) + tl.arange(0, B)  # the multiple
    tl.store(y + at, tl.load(x + at))


@launch
def odd_stride():
    aligned[(2,)](np.ones(1025, F), np.zeros(1025, F), 513, B=512)


@launch
def even_stride():
    aligned[(2,)](np.ones(1040, F), np.zeros(1040, F), 528, B=512)


@triton.jit
def clamped(x, y, n, B: tl.constexpr):
    i = tl.arange(0, B)
    at = tl.max_contiguous(tl.multiple_of(tl.where(i < n, i, 0), B), B)
    tl.store(y + i, tl.load(x + at), mask=i < n)


@launch
def hint_false_on_a_discarded_tail():
    clamped[(1,)](np.arange(496, dtype=F), np.zeros(496, F), 496, B=512)


@triton.jit
def scattered(x, ids, y, B: tl.constexpr):
    i = tl.arange(0, B)
    at = tl.max_contiguous(tl.multiple_of(tl.load(ids + i), 4), 4)  # the run
    tl.store(y + i, tl.load(x + at))


@launch
def indices_not_contiguous():
    scattered[(1,)](np.arange(2048, dtype=F), 4 * np.arange(512, dtype=np.int32), np.zeros(512, F), B=512)


@triton.jit
def claims(x, n, least, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.assume(n >= least)  # the assumption
    tl.device_assert(i < n, "past the end")  # the assertion
    tl.store(x + i, 1.0)


@launch
def false_assumption():
    claims[(1,)](np.zeros(64, F), 64, 65, B=64)


@launch
def failed_assertion():
    claims[(1,)](np.zeros(10, F), 10, 0, B=64, debug=True)


@launch
def assertion_not_compiled():
    claims[(1,)](np.zeros(64, F), 10, 0, B=64)


@triton.jit
def ones(y):
    tl.store(y + tl.program_id(1), 1.0)  # the second axis


@launch
def tall_grid():
    ones[(1, 65536)](np.zeros(65536, F))


@triton.jit
def unknowable(x, y):
    i = tl.arange(0, 128)
    tl.store(y + i, tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(x + i)], tl.int32, True, 1))


@launch
def nothing_to_compare():
    unknowable[(1,)](np.ones(128, np.int32), np.zeros(128, np.int32))


@triton.jit
def half_known(x, y):
    unknowable(x, y)
    tl.store(y + 128, 1)


@launch
def little_to_compare():
    half_known[(1,)](np.ones(128, np.int32), np.zeros(129, np.int32))


@launch
def nothing_written():
    copy[(2,)](np.ones(4, F), np.ones(4, F), 0, B=128)


@triton.jit
def running_count(x, out):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.cumsum(tl.load(x + i) > 3, 0))


@launch
def count_of_a_mask():
    running_count[(1,)](np.arange(32, dtype=np.int32) % 7, np.zeros(32, np.int32))


@triton.jit
def parities(x, out):
    i = tl.arange(0, 32)
    flags = tl.load(x + i) > 3
    tl.store(out + i, tl.cumsum(flags, 0, dtype=tl.int1))
    tl.store(out + 32, tl.sum(flags, dtype=tl.int1))
    tl.store(out + 33, tl.reduce(flags, 0, tl.standard._sum_combine))


@launch
def parity_on_request():
    parities[(1,)](np.arange(32, dtype=np.int32) % 7, np.zeros(34, np.int32))


@triton.jit
def short_dot(x, y, out, B: tl.constexpr):
    """With more threads than lanes, several warps hold the sum. Each may fuse other products, and round otherwise."""
    i = tl.arange(0, B)
    tl.store(out, tl.sum(tl.load(x + i) * tl.load(y + i), 0))


@launch
def sums_rounded_differently():
    for x, y in np.random.default_rng(0).standard_normal((6, 2, 64), F):
        short_dot[(1,)](x.copy(), y.copy(), np.zeros(1, F), B=64)


@triton.jit
def sum_of_sines(x, out, B: tl.constexpr):
    tile = tl.arange(0, B)[:, None] * B + tl.arange(0, B)[None, :]
    sines = tl.sin(tl.load(x + tile))
    tl.store(out + tile, sines)
    tl.store(out + B * B, tl.sum(sines))


@launch
def sines_summed_over_all_axes():
    x = np.random.default_rng(0).standard_normal((16, 16), F) * 10
    out = np.zeros(257, F)
    sum_of_sines[(1,)](x, out, B=16)
    np.testing.assert_allclose(out, [*np.sin(x).ravel(), np.sin(x).sum()], atol=1e-4)


for name in sys.argv[1:]:
    LAUNCHES[name]()
