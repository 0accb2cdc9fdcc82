import numpy as np
import triton
import triton.language as tl


@triton.jit
def dropout(x, out, n, p, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.rand(seed, at) > p
    tl.store(out + at, tl.where(kept, tl.load(x + at, mask=at < n) / (1 - p), 0.0), mask=at < n)


x = np.random.default_rng(0).random(5000, np.float32) + 1
out = np.empty_like(x)
dropout[(5,)](x, out, x.size, 0.25, 123, BLOCK=1024)
assert 0.2 < (out == 0).mean() < 0.3
np.testing.assert_allclose(out[out != 0], x[out != 0] / 0.75, rtol=1e-6)
