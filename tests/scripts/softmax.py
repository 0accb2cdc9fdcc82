import numpy as np
import triton
import triton.language as tl


@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["columns"])})
@triton.jit
def softmax(x, out, rows, columns, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        values = tl.load(x + row * columns + at, mask=at < columns, other=-float("inf"))
        weights = tl.exp(values - tl.max(values, 0))
        tl.store(out + row * columns + at, weights / tl.sum(weights, 0), mask=at < columns)


x = np.random.default_rng(0).standard_normal((13, 781), np.float32) * 4
out = np.empty_like(x)
softmax[(4,)](x, out, *x.shape, num_warps=8)
np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-4)
