"""Tiled and autotuned, in the type that the argument names."""

import sys

import ml_dtypes  # noqa: F401
import numpy as np
import triton
import triton.language as tl


@triton.autotune(
    [
        triton.Config({"TM": 128, "TN": 128, "TK": 32}, num_warps=4, num_stages=4),
        triton.Config({"TM": 64, "TN": 32, "TK": 64}, num_warps=2, num_stages=3),
    ],
    key=["m", "n", "k"],
)
@triton.jit
def matmul(a, b, c, m, n, k, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    across = tl.cdiv(n, TN)
    rows = tl.program_id(0) // across * TM + tl.arange(0, TM)
    columns = tl.program_id(0) % across * TN + tl.arange(0, TN)
    inner = tl.arange(0, TK)
    left = a + (rows % m)[:, None] * k + inner[None, :]
    right = b + inner[:, None] * n + (columns % n)[None, :]
    total = tl.zeros([TM, TN], tl.float32)
    for step in range(tl.cdiv(k, TK)):
        remaining = inner < k - step * TK
        x, y = tl.load(left, mask=remaining[None, :], other=0.0), tl.load(right, mask=remaining[:, None], other=0.0)
        total = tl.dot(x, y, total)
        left += TK
        right += TK * n
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), mask=inside)


m, n, k, random = 144, 160, 208, np.random.default_rng(0)
a, b = (random.standard_normal(shape).astype(sys.argv[1]) for shape in ((m, k), (k, n)))
c = np.empty((m, n), a.dtype)
matmul[lambda meta: (triton.cdiv(m, meta["TM"]) * triton.cdiv(n, meta["TN"]),)](a, b, c, m, n, k)
np.testing.assert_allclose(c.astype(np.float32), a.astype(np.float32) @ b.astype(np.float32), rtol=1e-2, atol=1e-3)
