"""With an argument, a plain store takes the place of the atomic: a planted fault."""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def split_k(a, b, c, m, n, k, ATOMIC: tl.constexpr, TILE: tl.constexpr, TK: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], tl.float32)
    for start in range(tl.program_id(2) * TK, k, TK * tl.num_programs(2)):
        inner = start + tl.arange(0, TK)
        x = tl.load(a + i * k + inner[None, :], mask=(i < m) & (inner[None, :] < k), other=0.0)
        total += tl.dot(x, tl.load(b + inner[:, None] * n + j, mask=(j < n) & (inner[:, None] < k), other=0.0))
    if ATOMIC:
        tl.atomic_add(c + i * n + j, total, mask=(i < m) & (j < n), sem="relaxed")
    else:
        tl.store(c + i * n + j, tl.load(c + i * n + j, mask=(i < m) & (j < n)) + total, mask=(i < m) & (j < n))


m, n, k, random = 80, 64, 304, np.random.default_rng(0)
a, b, c = random.standard_normal((m, k), np.float32), random.standard_normal((k, n), np.float32), np.zeros((m, n), "f4")
split_k[(2, 1, 4)](a, b, c, m, n, k, ATOMIC=not sys.argv[1:], TILE=64, TK=32)
np.testing.assert_allclose(c, a @ b, atol=0.2)
