"""A script as people write them for a GPU: it asks about the device, tunes, differentiates and measures.

With an argument, the backward kernel's mask is off by one: a planted fault.
"""

import sys

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()
SLACK = len(sys.argv) - 1


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128}, num_warps=2)], key=["n"])
@triton.jit
def square(x, out, n, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = start + tl.arange(0, BLOCK)
        value = tl.load(x + at, mask=at < n)
        tl.store(out + at, value * value, mask=at < n)


@triton.jit
def square_slope(x, upstream, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, mask=at < n) * tl.load(upstream + at, mask=at < n), mask=at < n)


@triton.jit
def number_each(table, BLOCK: tl.constexpr):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    tl.store(row + tl.arange(0, BLOCK), tl.program_id(0) + 1)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        out = torch.empty_like(x)
        with torch.cuda.device(x.device):
            square[(torch.cuda.get_device_properties(x.device).multi_processor_count,)](x, out, x.numel())
        return out

    @staticmethod
    def backward(context, upstream):
        (x,) = context.saved_tensors
        out = torch.empty_like(x)
        square_slope[(triton.cdiv(x.numel(), 256),)](x, upstream.contiguous(), out, x.numel() + SLACK, BLOCK=256)
        return out


assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (8, 0)
assert triton.runtime.driver.active.get_current_target().backend == "cuda"
assert triton.runtime.driver.active.utils.get_device_properties(DEVICE.index)["max_shared_mem"] > 48 << 10

torch.cuda.manual_seed(0)
x = torch.randn(1000, device=DEVICE, requires_grad=True)
assert x.is_cuda and x.device == DEVICE and not x.cpu().is_cuda
with torch.cuda.stream(torch.cuda.Stream()):
    y = Square.apply(x)
torch.cuda.synchronize()
assert y.is_cuda and torch.equal(y, x * x)
y.sum().backward()
assert torch.equal(x.grad, 2 * x)

rows = [torch.zeros(32, dtype=torch.int32).cuda() for _ in range(3)]
number_each[(3,)](torch.tensor([row.data_ptr() for row in rows], device="cuda"), BLOCK=32)
assert [set(row.tolist()) for row in rows] == [{1}, {2}, {3}]

assert triton.testing.do_bench(lambda: Square.apply(x)) > 0
print("the script ran to its end")
