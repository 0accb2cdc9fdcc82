"""PyTorch's matrix products and norms, which scripts compare their kernels with, at sizes that are meant for a GPU."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import weakref
from typing import Any, Callable

import torch

from .launch_memory import Allocation
from .launch_state import STATE

NAMES = frozenset(
    {"matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "linear", "layer_norm", "group_norm", "rms_norm"}
)

_HALVES = (torch.float16, torch.bfloat16)
_LONG = 1 << 27  # multiplications

AllocationOf = Callable[[Any], "Allocation | None"]


def _asked_type(args: Any, kwargs: dict[str, Any]) -> Any:
    """The result's type, if the call names one. Only PyTorch's kernels for CUDA take it, and autocast leaves it be."""
    return kwargs.get("out_dtype") or next((value for value in args if isinstance(value, torch.dtype)), None)


def _widened(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """A GPU sums halves as floats. A CPU does so slowly in a product, and not at all in the gradient of a norm."""
    types = {value.dtype for value in (*args, *kwargs.values()) if isinstance(value, torch.Tensor)}
    asked = _asked_type(args, kwargs)
    if asked is None and (len(types) != 1 or not types.issubset(_HALVES) or "out" in kwargs):
        return func(*args, **kwargs)

    def wide(value: Any) -> Any:
        return value.float() if isinstance(value, torch.Tensor) and value.dtype in _HALVES else value

    operands = [wide(value) for value in args if not isinstance(value, torch.dtype)]
    named = {name: wide(value) for name, value in kwargs.items() if name not in ("out", "out_dtype")}
    with torch.autocast("cpu", enabled=False):
        result = func(*operands, **named).to(asked or types.pop())
    out = kwargs.get("out")
    return result if out is None else out.resize_(result.shape).copy_(result)


def _is_long(left: Any, right: Any) -> bool:
    if type(left) is not torch.Tensor or type(right) is not torch.Tensor or left.requires_grad or right.requires_grad:
        return False
    is_valid = left.dim() == right.dim() == 2 and left.shape[1] == right.shape[0] and left.dtype == right.dtype
    return is_valid and left.numel() * right.shape[1] >= _LONG


def multiply_into(out: Any, left: Any, right: Any, allocation_of: AllocationOf, *, is_seen: bool) -> None:
    """A long product of tensors on the device is put off until it is read, if the read `is_seen`."""
    target = allocation_of(out)
    inputs = [allocation for allocation in map(allocation_of, (left, right)) if allocation]
    assert target is not None
    layout = (out.storage_offset(), out.shape, out.stride())
    dtype = out.dtype
    with torch._C.DisableTorchFunction():
        storage: Any = weakref.ref(out.untyped_storage())
    left = left.detach()
    right = right.detach()

    def multiply(allocation: Allocation) -> None:
        with torch._C.DisableTorchFunction(), torch.autocast("cpu", enabled=False):
            operands = [operand if operand.element_size() > 2 else operand.float() for operand in (left, right)]
            torch.zeros(0, dtype=dtype, device="cpu").set_(storage(), *layout).copy_(torch.matmul(*operands))

    for allocation in inputs:
        allocation.read()
    target.put_off(multiply, *inputs)
    if not (is_seen and all(allocation.is_watched for allocation in (target, *inputs))):
        target.read()
    if any(len(allocation.unknown) for allocation in inputs):
        target.forget()


def call(func: Any, name: str, args: Any, kwargs: dict[str, Any], allocation_of: AllocationOf) -> Any:
    if name not in NAMES or (torch.is_autocast_enabled("cpu") and _asked_type(args, kwargs) is None):
        return func(*args, **kwargs)
    first = allocation_of(args[0]) if args and isinstance(args[0], torch.Tensor) else None
    if not (first and first.on_device):
        return func(*args, **kwargs)
    if name in ("matmul", "__matmul__", "mm") and len(args) == 2 and not kwargs and _is_long(*args):
        left, right = args
        out = torch.empty((left.shape[0], right.shape[1]), dtype=left.dtype, device="cpu")
        allocation = allocation_of(out)
        assert allocation is not None
        allocation.on_device = True
        allocation.is_watched = True
        multiply_into(out, left, right, allocation_of, is_seen=not STATE.is_in_backward)
        return out
    return _widened(func, args, kwargs)
