"""Values of every kind into and out of ONNX Runtime, and what the heap has to do with them."""

from __future__ import annotations

import ctypes
import math
import re
from typing import Any, Callable

import numpy as np
import onnxruntime as ort

from .guard import fill_fresh_memory


def ort_value(value: Any, place: Callable[[Any], Any]) -> Any:
    """It reads a tensor, plain or packed, in the memory that `place` puts it in."""
    if not isinstance(value, dict):
        return ort.OrtValue.ortvalue_from_numpy(place(value))
    if not hasattr(ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise NotImplementedError("a tensor of a type that NumPy lacks is not supported in this release")
    # It takes the shape from the array, so that of a type under a byte has to claim more memory than there is.
    words = place(value["bytes"]).view(np.uint16 if value["type"] == 16 else np.uint8)
    strides = np.empty(value["shape"], words.dtype).strides
    view = np.lib.stride_tricks.as_strided(words, value["shape"], strides)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(view, value["type"])


def as_input(value: Any, place: Callable[[Any], Any]) -> Any:
    """For any value of a `Feed`. The members of a sequence or a map are copied, so guards would see nothing."""
    if isinstance(value, np.ndarray):
        return value.astype(object) if value.dtype.kind in "UO" else place(value)
    if isinstance(value, list):
        return [as_input(member, np.array) for member in value]
    if value is None or "bytes" in value:
        return value and ort_value(value, place)
    if "keys" in value:
        return dict(zip(value["keys"].ravel().tolist(), value["values"].ravel().tolist()))
    shape, values, indices = value["shape"].flatten(), value["values"].flatten(), np.array(value["indices"], ndmin=1)
    sparse = ort.SparseTensor.sparse_coo_from_numpy(shape, values, indices, ort.OrtDevice.make("cpu", 0))
    return ort.OrtValue.ort_value_from_sparse_tensor(sparse)


def packed_bits(type_name: str) -> int:
    """The width of a tensor's elements if `run` cannot return them, or else 0."""
    found = re.fullmatch(r"tensor\((?:bfloat(16)|float(4)e2m1|u?int([24]))\)", type_name)
    return int(found[found.lastindex or 0]) if found else 0


def results_of(session: Any, feed: dict[str, Any]) -> list[Any]:
    """A result of a type that NumPy lacks comes as its shape and its whole bytes."""
    widths = [packed_bits(output.type) for output in session.get_outputs()]
    if not any(widths):
        return session.run(None, feed)
    values = {
        name: ort_value(value, lambda x: x) if isinstance(value, np.ndarray) else value for name, value in feed.items()
    }
    results = []
    for value, bits in zip(session.run_with_ort_values(None, values), widths):
        if bits:
            size = math.prod(value.shape()) * bits // 8
            results.append({"shape": value.shape(), "bytes": ctypes.string_at(value.data_ptr(), size) if size else b""})
        else:
            results.append(np.array(value.numpy()))
    return results


def same_bits(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) and first.dtype.kind != "O":
        return first.shape == second.shape and first.tobytes() == second.tobytes()
    if isinstance(first, list):
        return len(first) == len(second) and all(map(same_bits, first, second))
    return repr(np.asarray(first).tolist()) == repr(np.asarray(second).tolist())


def refilled_results(run: Callable[[], list[Any]], results: list[Any]) -> list[Any] | None:
    """What `run` gives when fresh memory is all ones, which as a float is NaN, if that alone changes its results."""
    fill_fresh_memory(0xFF)
    try:
        refilled = run()
    finally:
        fill_fresh_memory(0x5A)  # as MALLOC_PERTURB_=165 has it
    return None if same_bits(results, refilled) or not same_bits(results, run()) else refilled
