"""A matmul through descriptors that the host makes, and one that the kernel makes. Its sizes fill no whole tile."""

import numpy as np
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def matmul(a, b, out, m, n, k):
    rows = tl.program_id(0) * 64
    total = tl.zeros((64, 64), tl.float32)
    for step in range(0, k, 32):
        total = tl.dot(a.load([rows, step]), b.load([step, 0]), total)
    tl.make_tensor_descriptor(out, [m, n], [n, 1], [64, 64]).store([rows, 0], total)


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
random = np.random.default_rng(0)
a, b = (torch.tensor(random.integers(-3, 4, shape), device="cuda").half() for shape in ((100, 168), (168, 56)))
out = torch.empty((100, 56), device="cuda")
matmul[(2,)](TensorDescriptor.from_tensor(a, [64, 32]), TensorDescriptor.from_tensor(b, [32, 64]), out, 100, 56, 168)
assert torch.equal(out, a.float() @ b.float())
