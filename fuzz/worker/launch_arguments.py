"""The arguments of a script's launch, as fencepost needs to see them: numbers, and places in whole allocations."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from . import launch_arrays
from .launch_memory import Allocation
from .launch_messages import Described, TensorArgument


class CannotJudge(Exception):
    """Why a launch is skipped."""


class Argument(NamedTuple):
    name: str
    type: str
    value: Any


class Memory:
    """A launch's allocations, each named for the first argument that points into it."""

    def __init__(self) -> None:
        self.allocations: dict[str, Allocation] = {}
        self.types: dict[str, set[str]] = {}  # of the pointers into each

    def place(self, name: str, type_: str, allocation: Allocation, offset: int) -> list[Any]:
        """A pointer as a `Launch` has it. A tensor and an array may both own the same memory."""
        address, size = allocation.bounds()
        for owner, known in self.allocations.items():
            start, length = known.bounds()
            is_inside = size > 0 and start <= address and address + size <= start + length
            if known is allocation or is_inside:
                self.types[owner].add(type_)
                return [owner, address + offset - start]
            if max(start, address) < min(start + length, address + size):
                raise CannotJudge("two of its tensors overlap, and neither's storage holds the other's")
        self.allocations[name] = allocation
        self.types[name] = {type_}
        return [name, offset]


def _tensor_behind(value: Any) -> Any:
    """`triton.reinterpret` wraps one. So does a descriptor."""
    while not (value is None or isinstance(value, np.ndarray) or hasattr(type(value), "untyped_storage")):
        value = getattr(value, "base", None)
    return value


def locate(value: Any) -> tuple[Allocation, int] | None:
    tensor = _tensor_behind(value)
    if isinstance(tensor, np.ndarray):
        return launch_arrays.locate(tensor)
    if tensor is None or "torch" not in sys.modules:
        return None
    from . import launch_torch

    return launch_torch.locate(tensor)


def _descriptor_parts(name: str, type_: str, descriptor: Any) -> Iterator[Argument]:
    """As Triton's launcher passes one to a GPU that has no tensor maps. Later releases have added the flags."""
    element = type_.partition("<")[2].partition("[")[0]
    yield Argument(name, f"*{element}", descriptor.base)
    shape = [(f"{name}.shape_{axis}", int(extent)) for axis, extent in enumerate(descriptor.shape)]
    strides = [(f"{name}.stride_{axis}", int(stride)) for axis, stride in enumerate(descriptor.strides)]
    yield from (Argument(part, "i64", value) for part, value in (*shape, *strides))
    if hasattr(descriptor, "padding"):
        yield Argument(f"{name}.padding", "i1", descriptor.padding == "nan")
    if hasattr(descriptor, "round_f32_to_tf32"):
        yield Argument(f"{name}.round_f32_to_tf32", "i1", descriptor.round_f32_to_tf32)
    yield from (Argument(part, "i32", value) for part, value in shape)
    yield from (Argument(part, "i64", value) for part, value in strides)


def _leaves(name: str, type_: Any, value: Any) -> Iterator[Argument]:
    if isinstance(type_, tuple):
        for index, (member_type, member) in enumerate(zip(type_, value)):
            yield from _leaves(f"{name}_{index}", member_type, member)
    elif type_.startswith("tensordesc"):
        yield from _descriptor_parts(name, type_, value)
    else:
        yield Argument(name, type_, value)


def flattened(source: Any, values: tuple[Any, ...]) -> list[Argument]:
    """With the constants, whose type is "constexpr". Triton 3.2 lists those by name, and does not pass them all."""
    constants = {name: value for name, value in source.constants.items() if isinstance(name, str)}
    arguments = [Argument(name, "constexpr", value) for name, value in constants.items()]
    for (name, type_), value in zip(source.signature.items(), values):
        if name not in constants:
            arguments += _leaves(name, type_, value)
    return arguments


def placed(arguments: list[Argument]) -> tuple[list[Any], Memory]:
    """The arguments that have not become constants, as a `Launch` has them."""
    passed = [argument for argument in arguments if argument.type != "constexpr"]
    values: list[Any] = []
    places = {}
    for name, type_, value in passed:
        if isinstance(value, (int, float)):
            values.append(float(value) if type_.startswith(("fp", "bf")) else int(value))
        elif value is None:
            values.append(0)
        elif place := locate(value):
            places[len(values)] = place
            values.append(None)
        else:
            raise CannotJudge(f"{name} is not a NumPy array, a tensor or a number")
    memory = Memory()
    for position, (allocation, offset) in places.items():
        address = allocation.bounds()[0] + offset
        holder = max((other for other, _ in places.values() if _holds(other, allocation)), key=lambda other: other.size)
        name, type_, _ = passed[position]
        values[position] = memory.place(name, type_, holder, address - holder.bounds()[0])
    return values, memory


def _holds(outer: Allocation, inner: Allocation) -> bool:
    start, length = outer.bounds()
    address, size = inner.bounds()
    return outer is inner or (0 < size < length and start <= address and address + size <= start + length)


def _tensor_argument(name: str, tensor: Any) -> TensorArgument:
    if isinstance(tensor, np.ndarray):
        size = tensor.itemsize
        strides = [stride // size for stride in tensor.strides]
    else:
        size = tensor.element_size()
        strides = list(tensor.stride())
    return TensorArgument(name=name, shape=list(tensor.shape), strides=strides, element_size=size)


def _plain(value: Any) -> Any:
    value = getattr(value, "value", value)  # of a `tl.constexpr`
    return value if value is None or isinstance(value, (int, float, str)) else str(value)


def described(source: Any, arguments: list[Argument]) -> Described:
    passed = [argument for argument in arguments if argument.type != "constexpr"]
    tensors = {name: _tensor_behind(value) for name, _, value in passed}
    constexprs = {name: _plain(value) for name, type_, value in arguments if type_ == "constexpr"}
    declared = {parameter.name for parameter in source.fn.params if parameter.is_constexpr}
    return Described(
        names=[argument.name for argument in passed],
        types=[argument.type for argument in passed],
        tensors=[_tensor_argument(name, tensor) for name, tensor in tensors.items() if tensor is not None],
        constexprs=constexprs,
        specialised=[name for name in constexprs if name not in declared],
    )


def with_wide_integers(signature: dict[str, Any], names: list[str]) -> dict[str, Any]:
    def widened(name: str, type_: Any) -> Any:
        if not isinstance(type_, tuple):
            return "i64" if name in names and type_ != "constexpr" else type_
        members = [widened(f"{name}_{index}", member) for index, member in enumerate(type_)]
        return getattr(type_, "_make", tuple)(members)

    return {name: widened(name, type_) for name, type_ in signature.items()}


def allocations_in(value: Any) -> Iterator[Allocation]:
    if isinstance(value, tuple):
        for member in value:
            yield from allocations_in(member)
    elif place := locate(value):
        yield place[0]
