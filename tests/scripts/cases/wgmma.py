"""A plain 64x64 tl.dot: fencepost check wgmma.py --arch 90"""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def mm(a, b, c, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


mm[(1,)](np.ones((64, 64), np.float16), np.ones((64, 64), np.float16), np.zeros((64, 64), np.float32), 64)
