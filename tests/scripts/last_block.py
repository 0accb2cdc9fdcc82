"""The last program to finish sums what all have stored. A relaxed atomic stands between each store and its release."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def last_block(parts, statistics, count, out):
    lanes = tl.arange(0, 256)
    tl.store(parts + tl.program_id(0) * 256 + lanes, lanes + tl.program_id(0))
    tl.atomic_add(statistics + lanes, 1, sem="relaxed")
    if tl.atomic_add(count, 1, sem="acq_rel") == 1:
        tl.store(out + lanes, tl.load(parts + lanes) + tl.load(parts + 256 + lanes))


out = np.zeros(256, np.int32)
last_block[(2,)](np.zeros(512, np.int32), np.zeros(256, np.int32), np.zeros(1, np.int32), out)
assert (out == 2 * np.arange(256) + 1).all()
