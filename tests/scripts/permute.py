"""A store that is read back in reverse. With an argument there is no barrier between: a planted fault."""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def reverse(x, scratch, out, BARRIER: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(scratch + at, tl.load(x + at) + 1)
    if BARRIER:
        tl.debug_barrier()
    tl.store(out + at, tl.load(scratch + BLOCK - 1 - at))


x = np.arange(1024, dtype=np.int32)
out = np.empty_like(x)
reverse[(1,)](x, np.zeros_like(x), out, not sys.argv[1:], 1024)
assert (out == x[::-1] + 1).all()
