"""One small kernel for each feature that real kernels use. Usage: fencepost check features.py -- CASE..."""

import sys

import numpy as np
import triton
import triton.language as tl

F = np.float32


@triton.jit
def asserted(x, n, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.device_assert(i < n, "past the end")
    tl.store(x + i, 1.0)


def device_assert():
    asserted[(1,)](np.zeros(64, F), 10, B=64, debug=True)


@triton.jit
def through(table, n, B: tl.constexpr):
    p = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(p + tl.arange(0, B), 1.0, mask=tl.arange(0, B) < n)


def pointer_table():  # a correct kernel, as in tutorial 08 or vLLM's LoRA
    y = np.zeros(64, F)
    through[(1,)](np.array([y.ctypes.data], np.int64), 64, B=64)
    print(y[:3])


@triton.jit
def last_wins(out):
    tl.store(out, tl.program_id(0))


def two_writers():
    last_wins[(4,)](np.full(1, -1, np.int32))


@triton.jit
def scatter(out, ids, v, B: tl.constexpr):
    i = tl.arange(0, B)
    p = out + tl.load(ids + i)
    tl.store(p, tl.load(p) + tl.load(v + i))


def duplicate_lanes():  # a scatter-add without an atomic: lanes of one store collide
    out = np.zeros(4, F)
    scatter[(1,)](out, (np.arange(128) % 4).astype(np.int32), np.arange(128, dtype=F), B=128)
    print(out)


@triton.jit
def undefined_index(table, ids, out, n, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out + i, tl.load(table + tl.load(ids + i, mask=i < n)), mask=i < n)


def undefined_address():
    undefined_index[(1,)](np.ones(10, F), np.arange(5, dtype=np.int32), np.zeros(5, F), 5, B=8)


@triton.jit
def hinted(x, y, stride, B: tl.constexpr):
    at = tl.multiple_of(tl.program_id(0) * stride, 16) + tl.arange(0, B)
    tl.store(y + at, tl.load(x + at))


def false_hint():
    hinted[(2,)](np.ones(1025, F), np.zeros(1025, F), 513, B=512)


for name in sys.argv[1:]:
    print(">>>", name, flush=True)
    globals()[name]()
