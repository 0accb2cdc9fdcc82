"""The arguments of a script's launch: NumPy arrays and CPU tensors, as Triton and as fencepost need to see them."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_ALIGNED = 1 << 20


class CannotJudge(Exception):
    """Why a launch is skipped."""


class _Allocation(NamedTuple):
    """The whole allocation that an array or tensor is a view of."""

    address: int
    size: int
    offset: int  # of the view


def _allocation(tensor: Any) -> _Allocation:
    if not isinstance(tensor, np.ndarray):
        storage = tensor.untyped_storage()
        offset = tensor.data_ptr() - storage.data_ptr() if tensor.numel() else 0
        return _Allocation(storage.data_ptr(), storage.nbytes(), offset)
    root = tensor
    while isinstance(root.base, np.ndarray):
        root = root.base
    byte_bounds = getattr(np, "byte_bounds", None) or np.lib.array_utils.byte_bounds  # NumPy 2 moved it.
    start, end = byte_bounds(root)
    return _Allocation(start, end - start, tensor.__array_interface__["data"][0] - start)


class _Array(np.ndarray):
    """What Triton asks of a tensor."""

    def data_ptr(self) -> int:
        return _ALIGNED + _allocation(self).offset  # as a GPU's allocator would place it

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> Any:
        return self.copy()

    def copy_(self, other: Any) -> None:
        self[...] = other


def adapted(value: Any) -> Any:
    """NumPy's values in the forms that Triton takes."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if type(value) is tuple:
        return tuple(map(adapted, value))
    return value


def passed(source: Any, arguments: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """The arguments that have not become constants, by name."""

    def leaves(name: str, type_: Any, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(type_, tuple):
            for index, (member_type, member) in enumerate(zip(type_, value)):
                yield from leaves(f"{name}_{index}", member_type, member)
        elif type_ != "constexpr" and name not in source.constants:
            yield name, float(value) if type_.startswith(("fp", "bf")) else value

    for (name, type_), value in zip(source.signature.items(), arguments):
        yield from leaves(name, type_, value)


def with_buffers(given: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as a `Launch` has them, and a view of each allocation's bytes, named for its first argument."""
    arguments: list[Any] = []
    buffers: dict[str, Any] = {}
    names_by_address: dict[int, str] = {}
    for name, value in given.items():
        if isinstance(value, (int, float)):
            arguments.append(value if isinstance(value, float) else int(value))
            continue
        address, size, offset = _allocation(_tensor_behind(name, value))
        if address not in names_by_address or not size:
            names_by_address[address] = name
        owner = names_by_address[address]
        if size > len(buffers.setdefault(owner, np.zeros(0, np.uint8))):
            buffers[owner] = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
        arguments.append([owner, offset])
    return arguments, buffers


def _tensor_behind(name: str, value: Any) -> Any:
    """`triton.reinterpret` wraps one. So does a descriptor, which is not modelled."""
    is_tensor = isinstance(value, np.ndarray) or hasattr(value, "untyped_storage")
    tensor = value if is_tensor else getattr(value, "base", None)
    is_descriptor = hasattr(value, "block_shape")
    if is_descriptor or not hasattr(tensor, "dtype") or str(getattr(tensor, "device", "cpu")) == "meta":
        raise CannotJudge(f"{name} is not a NumPy array, a CPU tensor or a number")
    return tensor
