"""Launching a compiled kernel on a real GPU through the driver API, with canaries around each buffer."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from .answers import Refused

CANARY_BYTES, CANARY = 4096, 0xA5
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
        raise Refused(f"{name}: {(text.value or b'error').decode()}")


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
    major, minor = (_out(ctypes.c_int, "cuDeviceGetAttribute", each, device).value for each in (_MAJOR, _MINOR))
    return 10 * major + minor


def launch(binary: bytes, name: str, threads: int, shared: int, given: dict[str, Any]) -> dict[str, Any]:
    """Returns each buffer as it is afterwards, and the names of those whose canaries were overwritten."""
    open_device()
    module = _out(ctypes.c_void_p, "cuModuleLoadData", binary)
    function = _out(ctypes.c_void_p, "cuModuleGetFunction", module, name.encode())
    _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED, shared)
    buffers, values = {}, []
    for key, value in given["arguments"].items():
        if isinstance(value, np.ndarray):
            start = CANARY_BYTES + given["skews"].get(key, 0)
            image = np.full(start + value.nbytes + CANARY_BYTES, CANARY, np.uint8)
            image[start : start + value.nbytes] = np.frombuffer(value.tobytes(), np.uint8)
            address = _out(ctypes.c_uint64, "cuMemAlloc_v2", ctypes.c_size_t(image.size))
            _call("cuMemcpyHtoD_v2", address, ctypes.c_void_p(image.ctypes.data), ctypes.c_size_t(image.size))
            buffers[key] = address, image, slice(start, start + value.nbytes)
            value = address.value + start
        values.append(ctypes.c_int64(value))  # Little-endian, so a 32-bit parameter finds its bits in the same place.
    values += [ctypes.c_int64(0) for _ in range(_SCRATCH_POINTERS)]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    _call("cuLaunchKernel", function, *(*given["grid"], 1, 1)[:3], threads, 1, 1, shared, None, pointers, None)
    _call("cuCtxSynchronize")
    after, damaged = {}, []
    for key, (address, image, inside) in buffers.items():
        _call("cuMemcpyDtoH_v2", ctypes.c_void_p(image.ctypes.data), address, ctypes.c_size_t(image.size))
        _call("cuMemFree_v2", address)
        after[key] = image[inside].copy().view(given["arguments"][key].dtype)
        damaged += [key] * bool((np.delete(image, inside) != CANARY).any())
    _call("cuModuleUnload", module)
    return {"buffers": after, "damaged": damaged}
