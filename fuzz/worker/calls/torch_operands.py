"""Tensors of any layout, whose storage may touch an inaccessible page."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import functools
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


def tensor_of(operand: Operand, allocate: Callable[[int], Any]) -> Any:
    """`allocate(count)` gives that many bytes as an array. Those between the elements are NaN to a float."""
    values, dtype, layout = operand
    stored = QUANTIZED.get(dtype, dtype)
    strides = strides_for(values, layout)
    offset = 3 if layout == "offset" else 0
    count = (
        offset + 1 + sum((extent - 1) * stride for extent, stride in zip(values.shape, strides)) if values.size else 0
    )
    memory = allocate(count * stored.itemsize)
    memory[:] = 0xFF if stored != torch.bool else 1
    flat = torch.from_numpy(memory).view(stored) if count else torch.empty(0, dtype=stored)
    tensor = flat.as_strided(values.shape, strides, offset if count else 0)
    if layout == "conjugated" and tensor.is_complex():
        tensor = tensor.conj()
    if count:
        once = tuple(slice(None) if stride else slice(1) for stride in strides)
        tensor[once].copy_(torch.from_numpy(np.array(values[once])).to(stored))
    if dtype in QUANTIZED:
        empty = torch._empty_affine_quantized([0], scale=0.5, zero_point=1, dtype=dtype)
        return empty.set_(flat.untyped_storage(), tensor.storage_offset(), values.shape, strides)
    return tensor


def on_operands(function: Callable[[Operand], Any], argument: Any) -> Any:
    if isinstance(argument, dict):
        return {name: on_operands(function, value) for name, value in argument.items()}
    if isinstance(argument, list):
        return [on_operands(function, item) for item in argument]
    return function(argument) if isinstance(argument, Operand) else argument


def call(op: Any, arguments: dict[str, Any], stand_in: Any = None) -> Any:
    """Defaults are left out, as the dispatcher does when it calls Python."""
    positional, keywords = [], {}
    for name, is_keyword, default in reversed(parameters_of(op)):
        if name not in arguments or (is_default(arguments[name], default) and (is_keyword or not positional)):
            continue
        if is_keyword:
            keywords[name] = arguments[name]
        else:
            positional.insert(0, arguments[name])
    return (stand_in or op)(*positional, **keywords)


@functools.cache
def parameters_of(op: Any) -> list[tuple[str, bool, Any]]:
    return [(x.name, x.kwarg_only, x.default_value if x.has_default_value() else ...) for x in op._schema.arguments]


def is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default
