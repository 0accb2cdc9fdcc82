"""With an argument, the mask is off by one: a planted fault."""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, SLACK: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n + SLACK
    tl.store(out + at, tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


if __name__ == "__main__":
    n = 20_001
    x, y = np.random.default_rng(0).standard_normal((2, n), np.float32)
    x, y, out = x.copy(), y.copy(), np.empty_like(x)
    add[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, y, out, n, SLACK=len(sys.argv) - 1, BLOCK=1024)
    assert (out == x + y).all()
