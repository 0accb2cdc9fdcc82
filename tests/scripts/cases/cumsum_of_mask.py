"""A running count of a mask is taken in one bit."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def k(x, o):
    i = tl.arange(0, 32)
    tl.store(o + i, tl.cumsum(tl.load(x + i) > 3, 0))


x = np.arange(32, dtype="i4") % 7
o = np.zeros(32, "i4")
k[(1,)](x, o)
assert np.array_equal(o, np.cumsum(x > 3)), o
