"""Calling PyTorch on tensors, eagerly or compiled."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

from typing import Any, Callable

import torch
from torch._subclasses.fake_tensor import FakeTensorMode


def transposed(array: Any, to_tensor: Callable[[Any], Any]) -> Any:
    """The same values, as a view of their transpose."""
    return to_tensor(array.T).permute(*reversed(range(array.ndim)))


def strided(array: Any, to_tensor: Callable[[Any], Any]) -> Any:
    """The same values, as every second element of a longer tensor."""
    return to_tensor(array.repeat(2, -1))[..., ::2]


def call_with_default_device(device: str, function: Callable[..., Any], *tensors: Any) -> Any:
    with torch.device(device):
        return function(*tensors)


def call_on_fake_tensors(function: Callable[..., Any], *tensors: Any) -> Any:
    mode = FakeTensorMode()
    fakes = [mode.from_tensor(tensor) for tensor in tensors]
    with mode:
        return function(*fakes)


def compile_with_inductor(
    function: Callable[..., Any], options: dict[str, Any], dynamic: bool = True
) -> Callable[..., Any]:
    return torch.compile(function, dynamic=dynamic, fullgraph=True, options={"fx_graph_cache": False, **options})


def allow_sizes_from_data(allowed: bool = True) -> None:
    torch._dynamo.config.capture_scalar_outputs = allowed
    torch._dynamo.config.capture_dynamic_output_shape_ops = allowed


def compile_without_inductor(function: Callable[..., Any], dynamic: bool = True) -> Callable[..., Any]:
    return torch.compile(function, dynamic=dynamic, fullgraph=True, backend="aot_eager")


def read_back(tensor: Any) -> Any:
    """A view that reaches outside its storage faults only when it is read."""
    return tensor.cpu().clone(memory_format=torch.contiguous_format)


def has_vectors(bits: int) -> bool:
    """Inductor writes scalar code if it is asked for a width that this CPU lacks."""
    from torch._inductor.cpu_vec_isa import valid_vec_isa_list

    return any(isa.bit_width() == bits for isa in valid_vec_isa_list())
