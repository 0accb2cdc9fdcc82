"""Tensors of any layout, whose storage may touch an inaccessible page."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np
import torch

QUANTIZED = {torch.quint8: torch.uint8, torch.qint8: torch.int8, torch.qint32: torch.int32}


class Operand(NamedTuple):
    values: Any
    dtype: Any
    layout: str = "contiguous"


def strides_for(values: Any, layout: str) -> list[int]:
    axes = list(range(values.ndim))
    inner_first = {
        "transposed": axes,
        "column-major": axes[-2:] + axes[-3::-1],
        "channels-last": axes[1:2] + axes[:1:-1] + axes[:1],
    }.get(layout, axes[::-1])
    strides = [0] * values.ndim
    stride = 2 if layout == "strided" else 1
    for axis in inner_first:
        if layout == "overlapping" and values.size and (values == values.take([0], axis)).all():
            continue
        is_free = layout == "unit-strides" and values.shape[axis] == 1
        strides[axis] = 77 + axis if is_free else stride
        stride *= max(1, values.shape[axis]) + (layout == "padded-rows")
    return strides


def laid_out(values: Any, dtype: Any, layout: str, allocate: Callable[[int], Any]) -> Any:
    """`allocate(count)` gives that many bytes as an array. Those between the elements are NaN to a float."""
    strides = strides_for(values, layout)
    offset = 3 if layout == "offset" and values.size else 0
    count = offset + 1 + sum((n - 1) * stride for n, stride in zip(values.shape, strides)) if values.size else 0
    memory = allocate(count * dtype.itemsize)
    memory[:] = 0xFF if dtype != torch.bool else 1
    flat = torch.from_numpy(memory).view(dtype) if count else torch.empty(0, dtype=dtype)
    tensor = flat.as_strided(values.shape, strides, offset)
    tensor = tensor.conj() if layout == "conjugated" else tensor
    once = tuple(slice(None) if stride else slice(1) for stride in strides)
    tensor[once].copy_(torch.from_numpy(np.array(values[once])).to(dtype))
    return tensor


def tensor_of(values: Any, dtype: Any, layout: str, allocate: Callable[[int], Any]) -> Any:
    tensor = laid_out(values, QUANTIZED.get(dtype, dtype), layout, allocate)
    if dtype not in QUANTIZED:
        return tensor
    empty = torch._empty_affine_quantized([0], scale=0.5, zero_point=1, dtype=dtype)
    return empty.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())


def on_operands(function: Callable[[Operand], Any], argument: Any) -> Any:
    if isinstance(argument, dict):
        return {name: on_operands(function, value) for name, value in argument.items()}
    if isinstance(argument, list):
        return [on_operands(function, item) for item in argument]
    return function(argument) if isinstance(argument, Operand) else argument
