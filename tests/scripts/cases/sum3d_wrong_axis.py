"""A product of two tiles, summed along the axis that the argument names. Triton 3.6 makes a TF32 dot of either.

A second argument scales the tiles.
"""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def summed(x, y, out, AXIS: tl.constexpr):
    tile = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + tile, tl.sum(tl.load(x + tile)[:, :, None] * tl.load(y + tile)[None, :, :], AXIS))


axis, scale = [*sys.argv[1:], "1"][:2]
x, y = np.random.default_rng(0).standard_normal((2, 256), np.float32) * float(scale)
summed[(1,)](x, y, np.zeros(256, np.float32), int(axis))
