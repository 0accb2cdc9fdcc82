"""The forms in which an ATen operator can be called. `tensors` are all its arguments, by name."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

WIDER = {torch.float16: torch.float32, torch.float32: torch.float64, torch.int32: torch.int64}


def written_by(op: Any) -> list[str]:
    return [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]


def call_twin(twin: Any, tensors: dict[str, Any]) -> None:
    """An `out=` form takes its result's type and device from that tensor, and so lacks those parameters."""
    twin(**{x.name: tensors[x.name] for x in twin._schema.arguments if x.name in tensors})


def kernel(op: Any, tensors: dict[str, Any]) -> Any:
    results = op(**tensors)
    return [tensors[name] for name in written_by(op) if name in tensors] if results is None else results


@functools.cache
def fake_mode() -> Any:
    mode = FakeTensorMode(allow_fallback_kernels=False)
    mode.cache_enabled = False
    return mode


def fake(x: Any) -> Any:
    return FakeTensor(fake_mode(), torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta"), x.device)


def on_fake_tensors(op: Any, tensors: dict[str, Any]) -> Any:
    fakes = tree_map_only(torch.Tensor, fake, tensors)
    with fake_mode():
        return kernel(op, fakes)


def decomposed(op: Any, tensors: dict[str, Any], table: Any) -> Any:
    """Defaults are left out, as the dispatcher does when it calls Python."""
    positional, keywords = [], {}
    for x in reversed([x for x in op._schema.arguments if x.name in tensors]):
        value = tensors[x.name]
        is_default = x.has_default_value() and type(value) is type(x.default_value) and value == x.default_value
        if x.kwarg_only and not is_default:
            keywords[x.name] = value
        elif not x.kwarg_only and (positional or not is_default):
            positional.insert(0, value)
    if op not in table or (results := table[op](*positional, **keywords)) is NotImplemented:
        raise NotImplementedError
    return results


def is_differentiable(value: Any) -> bool:
    return torch.is_tensor(value) and (value.is_floating_point() or value.is_complex())


def gradients(op: Any, tensors: dict[str, Any], to_tensor: Callable[[Any, Any], Any]) -> Any:
    """Of the first three floating operands. `to_tensor(values, dtype)` makes the gradient of each result."""
    inputs = [x.requires_grad_() for x in list(filter(is_differentiable, tree_leaves(tensors)))[:3]]
    results = [x for x in tree_leaves(op(**tensors)) if torch.is_tensor(x) and x.requires_grad]
    if not results:
        raise NotImplementedError
    given = [to_tensor(np.arange(min(x.numel(), 2**16)).reshape(x.shape) % 7 - 2.0, x.dtype) for x in results]
    return torch.autograd.grad(results, inputs, given, allow_unused=True)
