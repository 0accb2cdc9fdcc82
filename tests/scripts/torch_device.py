"""What scripts ask of PyTorch's device "cuda". The argument is the architecture that it should claim."""

import io
import sys
import threading

import torch
import triton
import triton.language as tl
import triton.profiler as proton
from torch.utils.checkpoint import checkpoint

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def scale(x, out, factor, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < n) * factor, mask=at < n)


def scaled(x, factor):
    assert x.is_cuda and x.device == DEVICE
    out = torch.empty(x.shape, device=x.device)
    scale[(triton.cdiv(x.numel(), 128),)](x.contiguous(), out, factor, x.numel(), BLOCK=128)
    return out


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return scaled(x, 3.0)

    @staticmethod
    def backward(ctx, gradient):
        return scaled(gradient, 3.0)


def places():
    host = torch.arange(4.0)
    assert host.device.type == "cpu" and not host.is_cuda and host.cpu() is host
    for moved in (host.cuda(), host.to("cuda"), host.to(0), host.to(device=DEVICE), torch.as_tensor(host, device=0)):
        assert moved.is_cuda and moved.device == DEVICE and moved.to(DEVICE) is moved and (moved + 1)[1:].is_cuda
        moved.cpu().zero_()
        moved += 1
        assert moved.tolist() == [1, 2, 3, 4] and host.tolist() == [0, 1, 2, 3]
    layer = torch.nn.Linear(4, 4).to("cuda", torch.float16)
    layer(moved.half()).sum().backward()
    assert layer.weight.is_cuda and layer.weight.grad.is_cuda
    torch.optim.Adam(layer.parameters()).step()
    with torch.device("cuda"):
        assert torch.ones(2).is_cuda and not torch.ones(2, device="cpu").is_cuda
    assert not torch.ones(2, pin_memory=True).is_cuda and torch.ones(2, device="meta").device.type == "meta"
    made = []
    thread = threading.Thread(target=lambda: made.append(torch.ones(2, device="cuda").is_cuda))
    thread.start()
    thread.join()
    assert made == [True]


def the_device():
    assert torch.cuda.is_available() and torch.cuda.get_device_capability() == divmod(int(sys.argv[1]), 10)
    assert torch.cuda.get_device_properties(DEVICE).multi_processor_count > 0
    assert torch.accelerator.current_accelerator().type == "cuda" and torch.accelerator.current_device_index() == 0
    start, end = (torch.cuda.Event(enable_timing=True) for _ in "ab")
    with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.device(0):
        start.record()
        end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0 and torch.cuda.max_memory_allocated() >= 0
    drawn = [torch.rand(4, device="cuda", generator=torch.Generator("cuda").manual_seed(1)) for _ in "ab"]
    assert torch.equal(*drawn)
    with torch.autocast("cuda"):
        assert (drawn[0][None] @ drawn[1][:, None]).dtype == torch.float16
    assert (drawn[0][None] @ drawn[1][:, None]).dtype == torch.float32


def long_products():
    """They are put off, which must not show."""
    left = torch.ones(512, 512, device="cuda", dtype=torch.float16)
    product = left @ left
    left.zero_()
    assert product.is_cuda and product.dtype == torch.float16 and (product == 512).all()
    huge = torch.empty(1 << 14, 1 << 14, device="cuda", dtype=torch.float16)
    assert triton.testing.do_bench(lambda: huge @ huge) > 0


def products_of_another_type():
    halves = torch.full((2, 2), 256.0, device="cuda", dtype=torch.float16)
    total = torch.mm(halves, halves, torch.float32)
    with torch.autocast("cuda"):
        torch.addmm(total, halves, halves, out_dtype=torch.float32, out=total)
    assert total.is_cuda and total.dtype == torch.float32 and (total == 1 << 18).all()


def gradient_of_a_norm():
    """Summed in halves, it would stop growing at 2,048."""
    x = torch.randn(20_000, 8, device="cuda", dtype=torch.float16)
    weight, bias = torch.ones(2, 8, device="cuda", dtype=torch.float16).unbind()
    torch.nn.functional.layer_norm(x, [8], weight, bias.requires_grad_()).backward(torch.ones_like(x))
    assert (bias.grad == 20_000).all()


def kernels():
    x = torch.randn(300, device="cuda", requires_grad=True)
    proton.start("profile")
    with proton.scope("triple"):
        y = Triple.apply(x)
    proton.finalize()
    (2 * y).sum().backward()
    assert torch.equal(y, 3 * x) and x.grad.is_cuda and (x.grad == 6).all()
    out = torch.zeros(300, device="cuda")
    compiled = scale.warmup(x, out, 2.0, 300, BLOCK=512, grid=(1,))
    compiled._init_handles()
    compiled[(1, 1, 1)](x, out, 2.0, 300, 512)
    assert torch.equal(out, 2 * x)


def loading():
    file = io.BytesIO()
    torch.save(torch.arange(4.0), file)
    for place in ("cuda", "cpu"):
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=place)
        assert loaded.device.type == place and loaded.tolist() == [0, 1, 2, 3]


def checkpoints():
    x = torch.zeros(4, device="cuda", requires_grad=True)
    checkpoint(torch.sin, x, use_reentrant=False).sum().backward()
    assert x.grad.tolist() == [1] * 4


def custom_operators():
    def twice(x: torch.Tensor) -> torch.Tensor:
        return scaled(x, 2.0)

    x = torch.ones(4, device="cuda")
    anywhere = torch.library.custom_op("tests::anywhere", twice, mutates_args=())
    on_device = torch.library.custom_op("tests::on_device", twice, mutates_args=(), device_types="cuda")
    torch.library.define("tests::either", "(Tensor x) -> Tensor")
    torch.library.impl("tests::either", "cuda", twice)
    torch.library.impl("tests::either", "cpu", lambda x: 3 * x)
    for operator in (anywhere, on_device, torch.ops.tests.either):
        assert operator(x).is_cuda and operator(x).tolist() == [2] * 4
    assert torch.ops.tests.either(x.cpu()).tolist() == [3] * 4


places()
loading()
checkpoints()
custom_operators()
the_device()
long_products()
products_of_another_type()
gradient_of_a_norm()
kernels()
