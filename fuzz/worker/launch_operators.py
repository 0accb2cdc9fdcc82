"""Custom operators of PyTorch, in which libraries wrap their kernels."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import functools
from typing import Any, Callable

import torch

from .launch_torch import is_on_device, tensors_in, watching

_FOR_ANY_DEVICE = ("CompositeImplicitAutograd", "CompositeExplicitAutograd")


def _registering(impl: Callable[..., Any]) -> Callable[..., Any]:
    """`Library.impl`. The kernels of a custom operator are the script's own code, so the mode must see them.

    PyTorch dispatches every call to the CPU, where one kernel stands for those of both devices.
    """
    by_operator: dict[str, dict[str, Any]] = {}  # and then by dispatch key

    @functools.wraps(impl)
    def register(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **named: Any) -> Any:
        key = dispatch_key or library.dispatch_key or _FOR_ANY_DEVICE[0]
        is_custom = library.ns not in ("aten", "prims") and fn is not torch.library.fallthrough_kernel
        if not is_custom or key not in ("CPU", "CUDA", *_FOR_ANY_DEVICE):
            return impl(library, op_name, fn, dispatch_key, **named)
        name = op_name if isinstance(op_name, str) else op_name.name()
        name = f"{library.ns}::{name.rpartition('::')[2]}"
        if not any(_has_kernel(name, each) for each in ("CPU", *_FOR_ANY_DEVICE)):
            by_operator[name] = {}  # It may have been defined before, by a library that is gone.
        kernels = by_operator.setdefault(name, {})
        if key in _FOR_ANY_DEVICE:
            kernels["any"] = watching()(fn)
            return impl(library, op_name, kernels["any"], dispatch_key, **named)
        is_registered = "CPU" in kernels or "CUDA" in kernels
        if not is_registered and _has_kernel(name, "CPU"):  # That one is in C++, and cannot be called from ours.
            return impl(library, op_name, fn, dispatch_key, **named)
        kernels[key] = watching()(fn)
        if is_registered:
            return None
        return impl(library, op_name, functools.partial(_dispatch, kernels), "CPU", **named)

    return register


def _has_kernel(name: str, key: str) -> bool:
    return torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)


def _dispatch(kernels: dict[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    on_device = any(map(is_on_device, tensors_in([*args, *kwargs.values()])))
    keys = ("CUDA", "any", "CPU") if on_device else ("CPU", "any", "CUDA")
    return next(kernels[key] for key in keys if key in kernels)(*args, **kwargs)


def install() -> None:
    torch.library.Library.impl = _registering(torch.library.Library.impl)
