"""Forward, and a backward pass that gathers the weights' gradient under locks. An argument plants a relaxed lock."""

import sys

import numpy as np
import triton
import triton.language as tl


@triton.jit
def forward(x, w, b, y, means, scales, n, eps, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        total += tl.load(x + row * n + start + at, mask=start + at < n, other=0.0).to(tl.float32)
    mean = tl.sum(total, 0) / n
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        part = tl.load(x + row * n + start + at, mask=start + at < n, other=0.0).to(tl.float32)
        part = tl.where(start + at < n, part - mean, 0.0)
        squares += part * part
    scale = 1 / tl.sqrt(tl.sum(squares, 0) / n + eps)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    for start in range(0, n, BLOCK):
        inside = start + at < n
        part = tl.load(x + row * n + start + at, mask=inside).to(tl.float32)
        result = (part - mean) * scale * tl.load(w + start + at, mask=inside) + tl.load(b + start + at, mask=inside)
        tl.store(y + row * n + start + at, result, mask=inside)


@triton.jit
def backward(x, w, dy, dx, dw, means, scales, locks, n, SEM: tl.constexpr, GROUPS: tl.constexpr, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    inside = at < n
    scale = tl.load(scales + row)
    normal = tl.where(
        inside, (tl.load(x + row * n + at, mask=inside).to(tl.float32) - tl.load(means + row)) * scale, 0.0
    )
    gradient = tl.load(dy + row * n + at, mask=inside, other=0.0).to(tl.float32)
    weighted = gradient * tl.load(w + at, mask=inside, other=0.0)
    drift = normal * tl.sum(normal * weighted, 0) / n + tl.sum(weighted, 0) / n
    tl.store(dx + row * n + at, (weighted - drift) * scale, mask=inside)
    group, share = row % GROUPS, gradient * normal
    while tl.atomic_cas(locks + group, 0, 1, sem=SEM) == 1:
        pass
    if tl.load(locks + GROUPS + group) == 0:
        tl.atomic_xchg(locks + GROUPS + group, 1, sem=SEM)
    else:
        share += tl.load(dw + group * n + at, mask=inside)
    tl.store(dw + group * n + at, share, mask=inside)
    tl.debug_barrier()
    tl.atomic_xchg(locks + group, 0, sem=SEM)


rows, n, random = 12, 1000, np.random.default_rng(0)
x, dy = (random.standard_normal((rows, n)).astype(np.float16) for _ in "ab")
w, b = (random.random(n).astype(np.float16) for _ in "ab")
y, dx, dw = np.empty_like(x), np.empty_like(x), np.empty((4, n), np.float32)
means, scales = np.empty(rows, np.float32), np.empty(rows, np.float32)
forward[(rows,)](x, w, b, y, means, scales, n, 1e-5, BLOCK=512)
normal = (x - x.mean(1, np.float32, keepdims=True)) / x.std(1, np.float32, keepdims=True)
np.testing.assert_allclose(y, normal * w + b, atol=5e-3)
sem = "relaxed" if sys.argv[1:] else "acq_rel"
backward[(rows,)](x, w, dy, dx, dw, means, scales, np.zeros(8, np.int32), n, sem, GROUPS=4, BLOCK=1024)
np.testing.assert_allclose(dw.sum(0), (dy * normal).sum(0), atol=1e-2)
