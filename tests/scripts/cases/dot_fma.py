"""The smallest case: tl.sum(a * b) over fewer lanes than threads."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def dot(x, g, out, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out, tl.sum(tl.load(x + i) * tl.load(g + i), 0))


r = np.random.default_rng(0)
for _ in range(6):
    dot[(1,)](r.standard_normal(64, np.float32), r.standard_normal(64, np.float32), np.zeros(1, np.float32), 64)
