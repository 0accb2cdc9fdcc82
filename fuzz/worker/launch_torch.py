"""PyTorch's device "cuda", on the CPU.

Every tensor is a CPU tensor. A mode sees each call of the script, takes "cuda" out of it, and notes on the storage of
each result whether it is meant to be on the device, and whether it comes from bytes that a GPU would not hold.
"""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import Iterator
from typing import Any, Callable

import torch
import torch.utils._device
from torch.overrides import TorchFunctionMode

from . import launch_products
from .launch_imports import after_import
from .launch_memory import Allocation
from .launch_messages import Leak
from .launch_spans import NOTHING
from .launch_state import STATE

DEVICE = torch.device("cuda", 0)

_EMPTY = frozenset({"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"})
# These neither read nor write the elements of their arguments.
_OF_LAYOUT = frozenset(
    {
        *("__get__", "__len__", "__hash__", "size", "stride", "dim", "numel", "nelement", "element_size"),
        *("storage_offset", "is_contiguous", "is_floating_point", "is_complex", "data_ptr", "requires_grad_"),
        *("view", "t", "transpose", "permute", "squeeze", "unsqueeze", "expand", "detach"),
        *("zeros_like", "ones_like", "rand_like", "randn_like", "new_zeros", "new_ones", *_EMPTY),
    }
)
_OVERWRITING = frozenset({"zero_", "fill_", "copy_", "normal_", "uniform_", "random_"})
_IN_PLACE_OPERATORS = frozenset(
    f"__i{name}__"
    for name in (
        "add",
        "sub",
        "mul",
        "div",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and",
        "or",
        "xor",
        "lshift",
        "rshift",
    )
)
_SHARING = frozenset({"numpy", "__array__", "__dlpack__", "untyped_storage", "storage", "share_memory_"})
# What these give holds no mark of where it came from. Printing and comparing are left out: no launch is made of those.
_TO_INTEGERS = frozenset({"__int__", "__index__", "nonzero", "masked_select", "unique"})
_TO_NUMBERS = frozenset({"item", "tolist", "__float__", *_TO_INTEGERS, *_SHARING})

_addressed: weakref.WeakKeyDictionary[Any, dict[int, Any]] = weakref.WeakKeyDictionary()


def _storage(tensor: Any) -> Any:
    """None for a tensor that has no plain memory, such as a sparse one."""
    try:
        with torch._C.DisableTorchFunction():
            storage = tensor.untyped_storage()
    except RuntimeError:
        return None
    return storage if storage.device.type == "cpu" else None


def _note(storage: Any, *, on_device: bool, unknown: bool) -> Allocation:
    weakly: Any = weakref.ref(storage)
    allocation = Allocation(lambda: (weakly().data_ptr(), weakly().nbytes()), on_device=on_device)
    storage._fencepost = allocation
    if unknown:
        allocation.forget()
    return allocation


def allocation_of(tensor: Any) -> Allocation | None:
    """Autograd makes tensors out of the mode's sight, and may have made them of anything."""
    storage = _storage(tensor)
    if storage is None:
        return None
    if hasattr(storage, "_fencepost"):
        return storage._fencepost
    return _note(storage, on_device=STATE.is_in_backward, unknown=STATE.is_in_backward and STATE.any_unknown)


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (tuple, list)):
        for member in value:
            if isinstance(member, (torch.Tensor, tuple, list)):
                yield from tensors_in(member)


def _allocations_in(value: Any) -> list[Allocation]:
    return [allocation for allocation in map(allocation_of, tensors_in(value)) if allocation]


def _is_cuda(device: Any) -> bool:
    if isinstance(device, int):
        return True
    return torch.device(device).type == "cuda"


def is_on_device(tensor: Any) -> bool:
    allocation = allocation_of(tensor)
    return allocation is not None and allocation.on_device


def _call(func: Any, name: str, args: Any, kwargs: dict[str, Any], on_device: bool | None) -> Any:
    """`on_device` is where the results go. If it is None, they go where the arguments are."""
    given = _allocations_in([*args, *kwargs.values()])
    if on_device is None:
        on_device = any(allocation.on_device for allocation in given)
    if name in _OF_LAYOUT and "out" not in kwargs:
        unknown = func == torch.Tensor.grad.__get__ and STATE.any_unknown
        result = func(*args, **kwargs)
    else:
        unknown = _prepare(name, args, kwargs, given)
        result = launch_products.call(func, name, args, kwargs, allocation_of)
    for storage in map(_storage, tensors_in(result)):
        if storage is not None and not hasattr(storage, "_fencepost"):
            allocation = _note(storage, on_device=on_device, unknown=unknown)
            if name in _EMPTY:
                allocation.leave_unwritten()
    if name == "data_ptr" and given:
        storage = _storage(args[0])
        _addressed.setdefault(storage, {})[result - storage.data_ptr()] = args[0].dtype
    return result


def _prepare(name: str, args: Any, kwargs: dict[str, Any], given: list[Allocation]) -> bool:
    """Before a call that reads or writes elements. Returns whether its results are unknown."""
    for allocation in given:
        if name in launch_products.NAMES and "out" not in kwargs:
            allocation.read()
        else:
            allocation.change()
        if name in _SHARING:
            allocation.is_watched = False
    if not any(len(allocation.unknown) for allocation in given):
        return False
    if name in _OVERWRITING and args and args[0].is_contiguous() and args[0].nbytes == given[0].size:
        if given[0] not in given[1:]:
            given[0].unknown = NOTHING
        if not any(len(allocation.unknown) for allocation in given):
            return False
    if name in _TO_NUMBERS:
        are_floats = name not in _TO_INTEGERS and all(tensor.is_floating_point() for tensor in tensors_in(args))
        STATE.leak(Leak.DATA if are_floats else Leak.SIZES)
    is_in_place = name == "__setitem__" or name in _IN_PLACE_OPERATORS or (name[-1:] == "_" and name[-2:] != "__")
    for allocation in _allocations_in([args[:1] if is_in_place else (), kwargs.get("out")]):
        allocation.forget()
    return True


def _moved(tensor: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`Tensor.to`. Between the host and the device it always copies."""
    first = args[0] if args else kwargs.get("device")
    if isinstance(first, torch.Tensor):
        to_device = is_on_device(first)
    elif first is not None and not isinstance(first, torch.dtype):
        to_device = _is_cuda(first)
        if to_device and args:
            args = ("cpu", *args[1:])
        elif to_device:
            kwargs = {**kwargs, "device": "cpu"}
    else:
        to_device = is_on_device(tensor)
    if to_device != is_on_device(tensor):
        kwargs = {**kwargs, "copy": True}
    return _call(torch.Tensor.to, "to", (tensor, *args), kwargs, to_device)


def _cuda(tensor: Any, device: object = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _moved(tensor, ("cuda",), kwargs)


def _cpu(tensor: Any, **kwargs: Any) -> Any:
    return _moved(tensor, ("cpu",), kwargs)


def _device(*args: Any, **kwargs: Any) -> torch.device:
    is_index = len(args) == 1 and isinstance(args[0], int)
    return torch.device("cuda", *args) if is_index else torch.device(*args, **kwargs)


_tensor: Any = torch.Tensor
_REPLACED: dict[Any, Callable[..., Any]] = {
    _tensor.to: lambda tensor, *args, **kwargs: _moved(tensor, args, kwargs),
    _tensor.cuda: _cuda,
    _tensor.cpu: _cpu,
    _tensor.type_as: lambda tensor, other: _moved(tensor, (other,), {}),
    _tensor.pin_memory: lambda tensor, *args, **kwargs: _moved(tensor, (), {"copy": True}),
    _tensor.record_stream: lambda tensor, stream: None,
    _tensor.get_device: lambda tensor: 0 if is_on_device(tensor) else -1,
    _tensor.device.__get__: lambda tensor: DEVICE if is_on_device(tensor) else tensor.device,
    _tensor.is_cuda.__get__: is_on_device,
    _tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not is_on_device(tensor),
    torch.device: _device,
    torch._C._nn._parse_to: torch._C._nn._parse_to,
}


class _Mode(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func in _REPLACED:
            return _REPLACED[func](*args, **kwargs)
        device = kwargs.get("device")
        default = torch.utils._device.CURRENT_DEVICE  # Its own mode lies under this one, and comes too late.
        if device is None and default is not None and func in torch.utils._device._device_constructors():
            device = kwargs["device"] = default
        on_device = None if device is None else _is_cuda(device)
        if on_device:
            kwargs["device"] = "cpu"
        kwargs.pop("pin_memory", None)
        name = getattr(func, "__name__", "")
        if on_device is not None and name in ("as_tensor", "asarray"):
            return _moved(_call(func, name, args, kwargs, None), (device,), {})
        return _call(func, name, args, kwargs, on_device)


_MODE = _Mode()


def _is_watching() -> bool:
    """The mode is off inside a call that it handles, such as that of a custom operator."""
    return _MODE in torch.overrides._get_current_function_mode_stack()


@contextlib.contextmanager
def watching() -> Iterator[None]:
    with contextlib.nullcontext() if _is_watching() else _MODE:
        yield


def _in_backward(run: Callable[..., Any]) -> Callable[..., Any]:
    """`backward` is a call that the mode handles, and it calls the script's own autograd functions."""

    @functools.wraps(run)
    def run_watched(*args: Any, **kwargs: Any) -> Any:
        before = STATE.is_in_backward
        STATE.is_in_backward = True
        try:
            with watching():
                return run(*args, **kwargs)
        finally:
            STATE.is_in_backward = before

    return run_watched


def _restored(storage: Any, location: str) -> Any:
    """For `torch.load`. None leaves the storage to PyTorch's own rules."""
    if not location.startswith("cuda"):
        return None
    _note(storage, on_device=True, unknown=STATE.any_unknown)
    return storage


def _compare_no_devices(checkpoint: Any) -> None:
    """It describes each saved tensor twice, and only once in the mode's sight."""
    checks = getattr(checkpoint, "_allowed_determinism_checks_to_fns", {})
    checks["default"] = lambda tensor: {"shape": tensor.shape, "dtype": tensor.dtype}


def addressed() -> Iterator[tuple[Allocation, dict[int, Any]]]:
    """Each allocation that the script has asked for addresses in, with the type of the tensor at each offset."""
    for storage, offsets in list(_addressed.items()):
        yield storage._fencepost, offsets


def locate(tensor: Any) -> tuple[Allocation, int] | None:
    """A tensor's allocation, and its offset there."""
    allocation = allocation_of(tensor)
    if allocation is None:
        return None
    return allocation, tensor.storage_offset() * tensor.element_size() if tensor.numel() else 0


def install() -> None:
    STATE.is_watching = _is_watching
    autograd: Any = torch.autograd
    autograd._engine_run_backward = _in_backward(autograd._engine_run_backward)

    torch.serialization.register_package(0, lambda storage: None, _restored)
    after_import("torch.utils.checkpoint", _compare_no_devices)

    thread: Any = threading.Thread
    run_thread = thread._bootstrap_inner

    def run_thread_watched(self: threading.Thread) -> None:
        with watching():  # Each thread has its own modes.
            run_thread(self)

    thread._bootstrap_inner = run_thread_watched
    _MODE.__enter__()
