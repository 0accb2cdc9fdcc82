"""Small kernels, each with the fault of a public report. Usage: fencepost check faults.py -- CASE..."""

import sys

import numpy as np
import triton
import triton.language as tl

F = np.float32


@triton.jit
def rows(x, y, stride, N: tl.constexpr):  # Liger 251/1335: program_id * stride is int32
    at = tl.program_id(0) * stride + tl.arange(0, N)
    tl.store(y + at, tl.load(x + at) + 1)


def i32_small():
    x = np.zeros((8, 4096), np.int8)
    rows[(8,)](x, x, 4096, N=4096)


def i32_real():  # the smallest tensor that shows it: 2**31 + 4096 one-byte elements, never touched
    n = 2**19 + 1
    x = np.zeros((n, 4096), np.int8)
    rows[(n,)](x, x, 4096, N=4096)


@triton.jit
def starts(cu, out, n, B: tl.constexpr):  # vllm-ascend 16275: tl.where evaluates both arms
    i = tl.arange(0, B)
    tl.store(out + i, tl.where(i == 0, 0, tl.load(cu + i - 1, mask=i < n, other=0)), mask=i < n)


def where_arm():
    starts[(1,)](np.arange(5, dtype=np.int32), np.zeros(5, np.int32), 5, B=8)


def where_arm_view():  # the tensor is a slice of a pool, as servers have it
    pool = np.arange(64, dtype=np.int32)
    starts[(1,)](pool[16:21], np.zeros(5, np.int32), 5, B=8)


@triton.jit
def zero_restore(p, ids, out, V: tl.constexpr):  # vLLM 23829: zero one entry, read the row, put it back
    r = tl.program_id(0)
    t = tl.load(ids + r)
    old = tl.load(p + r * V + t)
    tl.store(p + r * V + t, 0.0)
    tl.store(out + r, tl.argmax(tl.load(p + r * V + tl.arange(0, V)), 0))
    tl.store(p + r * V + t, old)


def race_restore():
    zero_restore[(2,)](
        np.random.default_rng(0).random((2, 1024), F), np.array([700, 3], np.int32), np.zeros(2, np.int32), V=1024
    )


@triton.jit
def shift_state(state, x, out, D: tl.constexpr):  # TensorRT-LLM 17539, SGLang 16899: 1-D read, 2-D overwrite
    d = tl.arange(0, D)
    k = tl.arange(0, 4)[:, None]
    tap = tl.load(state + d)
    tl.store(state + k * D + d[None, :], tl.load(x + k * D + d[None, :]))
    tl.store(out + d, tap * 2)


def race_state():
    shift_state[(1,)](np.ones((4, 256), F), np.zeros((4, 256), F), np.zeros(256, F), D=256)


@triton.jit
def row_max(x, out, n, B: tl.constexpr):  # vLLM 9014, SGLang 27074: no `other`, and the lanes reach a reduction
    i = tl.arange(0, B)
    tl.store(out, tl.max(tl.load(x + i, mask=i < n), 0))


def no_other():
    out = np.zeros(1, F)
    row_max[(1,)](-np.arange(1, 101, dtype=F), out, 100, B=128)
    print("max of -1..-100 =", out)


@triton.jit
def copy(x, y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + i, tl.load(x + i, mask=i < n), mask=i < n)


def uninit():  # FLA 892: the tail of an `empty` output is never written, and the next launch reads it
    y = np.empty(300, F)
    copy[(2,)](np.ones(300, F), y, 256, B=128)
    copy[(3,)](y, np.empty(300, F), 300, B=128)


@triton.jit
def window(p, v, out, lo, T: tl.constexpr):  # vLLM 30887: weight 0 times a stale NaN outside the window
    t = tl.arange(0, T)
    tl.store(out, tl.sum(tl.where(t >= lo, tl.load(p + t), 0.0) * tl.load(v + t), 0))


def nan_window():
    v = np.ones(64, F)
    v[:8] = np.nan
    out = np.zeros(1, F)
    window[(1,)](np.ones(64, F), v, out, 16, T=64)
    print(out)


@triton.jit
def unmasked(x, y, B: tl.constexpr):  # a tail with no mask
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + i, tl.load(x + i))


def tail_even():
    unmasked[(8,)](np.ones(1024, F), np.ones(1024, F), B=128)


def tail_odd():
    unmasked[(8,)](np.ones(1000, F), np.ones(1000, F), B=128)


@triton.jit
def gather(table, ids, out, B: tl.constexpr):  # vllm-ascend 8531: the pad token -1 is used as an index
    i = tl.arange(0, B)
    tl.store(out + i, tl.load(table + tl.load(ids + i)))


def pad_index():
    gather[(1,)](np.ones(100, F), np.array([3, 5, -1, 7], np.int32), np.zeros(4, F), B=4)


def big_grid():  # CUDA refuses grid[1] or grid[2] over 65535
    one[(1, 70000)](np.zeros(70000, F))


@triton.jit
def one(y):
    tl.store(y + tl.program_id(1), 1.0)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(">>>", name, flush=True)
        globals()[name]()
