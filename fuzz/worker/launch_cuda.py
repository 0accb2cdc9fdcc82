"""`torch.cuda`, for one device on which all work is done as soon as it is asked for."""

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

from __future__ import annotations

import collections
import contextlib
import os
import types
from typing import Any, Callable

import torch

from .launch_devices import DEVICES, MILLISECONDS, REGISTERS
from .launch_torch import DEVICE

_HIP_RELEASE = "6.4.0"
_CUDA_RELEASE = "12.8"
_DO_NOTHING = (
    *("init", "_lazy_init", "_lazy_call", "synchronize", "set_device", "set_stream", "empty_cache", "ipc_collect"),
    *("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached", "seed", "seed_all"),
    *("reset_accumulated_memory_stats", "set_per_process_memory_fraction", "set_sync_debug_mode"),
)
_ARE_ZERO = (
    *("current_device", "memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"),
    "utilization",
)


def _giving(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class _Scope(contextlib.ContextDecorator):
    """There is one device, and order needs no streams."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *details: object) -> None:
        pass


class _Event:
    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    record = wait = synchronize = _giving(None)
    query = _giving(True)
    elapsed_time = _giving(MILLISECONDS)


class _Stream(_Scope):
    cuda_stream = 0
    device = DEVICE
    device_index = 0
    priority = 0
    wait_event = wait_stream = synchronize = _giving(None)
    query = _giving(True)
    is_capturing = _giving(False)

    def record_event(self, event: _Event | None = None) -> _Event:
        return event or _Event()


class _Graph:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("fencepost does not model CUDA graphs")


_CpuGenerator = torch.Generator


class _AnyGenerator(type(_CpuGenerator)):
    def __instancecheck__(cls, instance: object) -> bool:  # pyright: ignore[reportSelfClsParameterName]
        return isinstance(instance, _CpuGenerator)


class _Generator(_CpuGenerator, metaclass=_AnyGenerator):
    def __new__(cls, device: Any = "cpu") -> Any:
        return _CpuGenerator()


def _properties(arch: int | str) -> types.SimpleNamespace:
    device = DEVICES[arch]
    return types.SimpleNamespace(
        name=device.name,
        gcnArchName=arch if device.backend == "hip" else device.name,
        major=device.capability[0],
        minor=device.capability[1],
        total_memory=device.memory,
        multi_processor_count=device.multiprocessors,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=device.threads,
        regs_per_multiprocessor=REGISTERS,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=device.shared,
        shared_memory_per_multiprocessor=device.shared + 1024,
        warp_size=device.warp,
        L2_cache_size=40 << 20,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def _members(arch: int | str) -> dict[str, Any]:
    """The device draws from the CPU's generator. Dynamo, as it is imported, wants each function to be another."""
    device = DEVICES[arch]
    stream = _Stream()
    return {
        **{name: _giving(None) for name in _DO_NOTHING},
        **{name: _giving(0) for name in _ARE_ZERO},
        **{name: _giving(True) for name in ("is_available", "is_bf16_supported", "is_tf32_supported")},
        **dict.fromkeys(("device", "device_of", "stream", "StreamContext"), _Scope),
        **dict.fromkeys(("Stream", "ExternalStream"), _Stream),
        **{name: _giving(stream) for name in ("current_stream", "default_stream")},
        "manual_seed": _seed,
        "manual_seed_all": lambda seed: _seed(seed),
        "Event": _Event,
        "CUDAGraph": _Graph,
        "device_count": _giving(1),
        "is_current_stream_capturing": _giving(False),
        "get_device_capability": _giving(device.capability),
        "get_device_name": _giving(device.name),
        "get_device_properties": _giving(_properties(arch)),
        "get_arch_list": lambda: [arch if device.backend == "hip" else f"sm_{arch}"],
        "mem_get_info": _giving((device.memory, device.memory)),
        "memory_stats": lambda device=None: collections.defaultdict(int),
        "memory_summary": _giving(""),
        "initial_seed": lambda: torch.initial_seed(),
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
        "set_rng_state_all": lambda states: torch.set_rng_state(next(iter(states))),
    }


def _for_cpu_too(setter: Callable[..., None]) -> Callable[..., None]:
    def set_both(*args: Any) -> None:
        setter(*args)
        if args[0] == "cuda":
            setter("cpu", *args[1:])

    return set_both


def _stand_in_for_accelerator(members: dict[str, Any]) -> None:
    """PyTorch's build for CUDA asks the real driver through these, as in every step of an optimiser."""
    members = {
        **{name: member for name, member in members.items() if isinstance(member, types.FunctionType)},
        **{name: _giving(0) for name in ("current_device_index", "current_device_idx")},
        **{name: _giving(None) for name in ("set_device_index", "set_device_idx")},
        "current_accelerator": _giving(torch.device("cuda")),
        "device_index": _Scope,
        "get_memory_info": members["mem_get_info"],
    }
    del members["get_device_capability"]  # It means something else there.
    for name, member in members.items():
        if hasattr(torch.accelerator, name):
            setattr(torch.accelerator, name, _another(member))


def _another(member: Any) -> Any:
    """Dynamo wants each function to be another."""
    return member if isinstance(member, type) else lambda *args, **kwargs: member(*args, **kwargs)


def install(arch: int | str) -> None:
    # Inductor would take the tensors for a GPU's, so `torch.compile` runs its function as it is.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    members = _members(arch)
    for name, member in members.items():
        setattr(torch.cuda, name, member)
        for module in (torch.cuda.memory, torch.cuda.random):
            if hasattr(module, name):
                setattr(module, name, member)
    vars(torch.cuda.nvtx).update(dict.fromkeys(("range_push", "range_pop", "mark"), _giving(0)), range=_Scope)
    if DEVICES[arch].backend == "hip":
        vars(torch.version).update(cuda=None, hip=torch.version.hip or _HIP_RELEASE)
    else:
        vars(torch.version).update(cuda=torch.version.cuda or _CUDA_RELEASE, hip=None)
    vars(torch).update(
        Generator=_Generator,
        set_autocast_enabled=_for_cpu_too(torch.set_autocast_enabled),
        set_autocast_dtype=_for_cpu_too(torch.set_autocast_dtype),
    )
    if hasattr(torch, "accelerator"):
        _stand_in_for_accelerator(members)
