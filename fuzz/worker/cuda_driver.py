"""Launching a compiled kernel on a real GPU through the driver API, with canaries around each buffer."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from .answers import Refused
from .triton_types import GpuLaunch, GpuResults

CANARY_BYTES = 4096
CANARY = 0xA5
_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
_MAX_DYNAMIC_SHARED = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_SCRATCH_POINTERS = 2  # Triton appends up to two, and the driver reads only as many as the kernel has.


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: Any) -> None:
    """An error leaves the context unusable. The driver then replaces this process, which is the only cure."""
    code = getattr(_library(), name)(*arguments)
    if code:
        text = ctypes.c_char_p()
        _library().cuGetErrorName(code, ctypes.byref(text))
        raise Refused(f"{name}: {(text.value or b'error').decode()}", step=name, fatal=True)


def _out(kind: Any, name: str, *arguments: Any) -> Any:
    result = kind()
    _call(name, ctypes.byref(result), *arguments)
    return result


@functools.cache
def open_device() -> int:
    """The first device's compute capability, such as 90."""
    _call("cuInit", 0)
    device = _out(ctypes.c_int, "cuDeviceGet", 0)
    _call("cuCtxSetCurrent", _out(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", device))
    major = _out(ctypes.c_int, "cuDeviceGetAttribute", _MAJOR, device).value
    minor = _out(ctypes.c_int, "cuDeviceGetAttribute", _MINOR, device).value
    return 10 * major + minor


class _Buffer:
    """A copy of an array on the device, between canaries."""

    def __init__(self, array: np.ndarray, skew: int) -> None:
        start = CANARY_BYTES + skew
        self._dtype = array.dtype
        self._inside = slice(start, start + array.nbytes)
        self._image = np.full(start + array.nbytes + CANARY_BYTES, CANARY, np.uint8)
        self._image[self._inside] = np.frombuffer(array.tobytes(), np.uint8)
        self._host = ctypes.c_void_p(self._image.ctypes.data)
        self._size = ctypes.c_size_t(self._image.size)
        self._device = _out(ctypes.c_uint64, "cuMemAlloc_v2", self._size)
        _call("cuMemcpyHtoD_v2", self._device, self._host, self._size)
        self.address: int = self._device.value + start

    def take_back(self) -> tuple[np.ndarray, bool]:
        """Frees it. Returns its contents, and whether a canary was overwritten."""
        _call("cuMemcpyDtoH_v2", self._host, self._device, self._size)
        _call("cuMemFree_v2", self._device)
        canaries = np.delete(self._image, self._inside)
        return self._image[self._inside].copy().view(self._dtype), bool((canaries != CANARY).any())


def launch(binary: bytes, name: str, threads: int, shared: int, given: GpuLaunch) -> GpuResults:
    open_device()
    module = _out(ctypes.c_void_p, "cuModuleLoadData", binary)
    function = _out(ctypes.c_void_p, "cuModuleGetFunction", module, name.encode())
    _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED, shared)
    buffers: dict[str, _Buffer] = {}
    values = []
    for parameter, value in given["arguments"].items():
        if isinstance(value, np.ndarray):
            buffers[parameter] = _Buffer(value, given["skews"].get(parameter, 0))
            value = buffers[parameter].address
        values.append(ctypes.c_int64(value))  # Little-endian, so a 32-bit parameter finds its bits in the same place.
    values += [ctypes.c_int64(0) for _ in range(_SCRATCH_POINTERS)]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    grid = (*given["grid"], 1, 1)[:3]
    _call("cuLaunchKernel", function, *grid, threads, 1, 1, shared, None, pointers, None)
    _call("cuCtxSynchronize")
    results = GpuResults(buffers={}, damaged=[])
    for parameter, buffer in buffers.items():
        contents, is_damaged = buffer.take_back()
        results["buffers"][parameter] = contents
        if is_damaged:
            results["damaged"].append(parameter)
    _call("cuModuleUnload", module)
    return results
