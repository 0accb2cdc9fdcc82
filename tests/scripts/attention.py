"""Causal attention with an online softmax."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def attention(q, k, v, out, length, scale, TM: tl.constexpr, TN: tl.constexpr, D: tl.constexpr):
    head = tl.program_id(1).to(tl.int64) * length * D
    rows, features = tl.program_id(0) * TM + tl.arange(0, TM), tl.arange(0, D)
    queries = tl.load(q + head + rows[:, None] * D + features[None, :])
    peak, mass = tl.full([TM], -float("inf"), tl.float32), tl.zeros([TM], tl.float32)
    total = tl.zeros([TM, D], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TM, TN):
        columns = tl.multiple_of(start, TN) + tl.arange(0, TN)
        tile = head + columns[:, None] * D + features[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + tile))) * (scale * 1.44269504)
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + tile), total * decay[:, None])
        peak = higher
    tl.store(out + head + rows[:, None] * D + features[None, :], (total / mass[:, None]).to(tl.float16))


q, k, v = (np.random.default_rng(seed).standard_normal((2, 256, 64)).astype(np.float16) for seed in range(3))
out = np.empty_like(q)
attention[(2, 2)](q, k, v, out, 256, 0.125, TM=128, TN=64, D=64, num_warps=4, num_stages=3)
weights = np.tril(np.exp(q.astype(np.float32) @ k.astype(np.float32).swapaxes(1, 2) * 0.125))
np.testing.assert_allclose(out, weights / weights.sum(2, keepdims=True) @ v, atol=5e-3)
