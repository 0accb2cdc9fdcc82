"""A histogram of a row reduction. Triton 3.4 miscounts, because its lanes are replicated."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def counted(x, y, out):
    i = tl.arange(0, 16)
    tile = i[:, None] * 16 + i[None, :]
    best = tl.max(tl.dot(tl.load(x + tile), tl.load(y + tile)), 1).to(tl.int32)
    tl.store(out + tl.arange(0, 32), tl.histogram(best, 32))


counted[(1,)](np.diag(np.arange(16)).astype(np.float16), np.eye(16, dtype=np.float16), np.zeros(32, np.int32))
