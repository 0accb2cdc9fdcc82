"""The values that pass between nodes."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ....oracles.tensor.case import NARROW_BITS, Array, dtype_name

Values = Mapping[str, Any]
"""By name: an array, or a `Contained`."""

_CHUNK = 1 << 20  # elements
_GROSS = 1e-3  # of an output's largest value
_GROSS_ROUNDINGS = 64
_LEAST_MASK = 1e4  # the magnitude of the mildest value with which models mask a score


@dataclass(frozen=True)
class Contained:
    """A sequence, an optional or a map. Its type cannot be told from its content, which may be nothing."""

    content: Any
    type: onnx.TypeProto | None  # None if it cannot be given to a node


def content(value: Any) -> Any:
    return value.content if isinstance(value, Contained) else value


def is_narrow(value: object) -> bool:
    return isinstance(value, np.ndarray) and dtype_name(value) in NARROW_BITS


def received(result: Any, type_name: str) -> Any:
    """One of a worker's results, given the type as ONNX Runtime spells it."""
    proto = _type_named(type_name)
    if proto is None or not proto.HasField("tensor_type"):
        return Contained(result, proto)
    code = proto.tensor_type.elem_type
    dtype = helper.tensor_dtype_to_np_dtype(code)
    if isinstance(result, np.ndarray):
        return result.view(dtype) if dtype.name in NARROW_BITS else result  # An 8-bit float comes as its byte.
    if math.prod(result["shape"]) * NARROW_BITS[dtype.name] % 8:  # Only whole bytes come.
        return Contained(np.frombuffer(result["bytes"], np.uint8), None)
    return numpy_helper.to_array(onnx.TensorProto(data_type=code, dims=result["shape"], raw_data=result["bytes"]))


def _type_named(name: str) -> onnx.TypeProto | None:
    found = re.fullmatch(r"(tensor|seq|optional)\((.*)\)", name)
    if found is None:
        return None
    kind, inner = found.groups()
    if kind == "tensor":
        code = dict(onnx.TensorProto.DataType.items()).get(inner.upper())
        return helper.make_tensor_type_proto(code, None) if code else None
    element = _type_named(inner)
    if element is None:
        return None
    return helper.make_sequence_type_proto(element) if kind == "seq" else helper.make_optional_type_proto(element)


def elements(value: Any) -> int:
    value = content(value)
    if isinstance(value, list):
        return sum(map(elements, value))
    if isinstance(value, dict):
        return len(value)
    return value.size if isinstance(value, np.ndarray) else 0


def _chunks(array: Array) -> Iterator[Array]:
    flat = array.reshape(-1)
    for start in range(0, flat.size, _CHUNK):
        chunk = flat[start : start + _CHUNK]
        yield chunk.astype(np.float32) if is_narrow(chunk) else chunk


def peak(array: Array) -> float:
    return max((float(abs(chunk[np.isfinite(chunk)]).max(initial=0)) for chunk in _chunks(array)), default=0.0)


def unmasked(array: Array) -> Array:
    """Where its elements are too small to be a mask. One mask must not set the scale of all the others."""
    return abs(array) < _LEAST_MASK


def is_far(first: Any, second: Any) -> bool:
    """Whether two results differ so much that it is worth finding out why. In floats the difference must be gross."""
    first, second = content(first), content(second)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) != len(second) or any(map(is_far, first, second))
    if isinstance(first, dict) and isinstance(second, dict):
        return list(first) != list(second) or is_far(*(np.array(list(each.values())) for each in (first, second)))
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
        return type(first) is not type(second)
    if first.shape != second.shape or dtype_name(first) != dtype_name(second):
        return True
    pairs = zip(_chunks(first), _chunks(second), strict=True)
    if first.dtype.kind != "f" and not is_narrow(first):
        return not all(np.array_equal(*pair) for pair in pairs)
    share = 0.0 if is_narrow(first) else max(_GROSS, _GROSS_ROUNDINGS * float(np.finfo(first.dtype).eps))
    with np.errstate(all="ignore"):
        scale = max((peak(chunk[unmasked(chunk)]) for chunk in _chunks(first)), default=0.0)
        for expected, seen in pairs:
            slack = share * np.maximum(np.nan_to_num(abs(expected), posinf=0), scale)
            if not np.allclose(expected, seen, rtol=0, atol=slack, equal_nan=True):
                return True
    return False


def false_declaration(graph: onnx.GraphProto, values: Values) -> str | None:
    """The first shape that the graph declares and its value does not have. Optimizers may rely on such a shape."""
    symbols: dict[str, int] = {}
    for declared in (*graph.input, *graph.value_info, *graph.output):
        value, tensor = values.get(declared.name), declared.type.tensor_type
        if not isinstance(value, np.ndarray) or not tensor.HasField("shape"):
            continue
        shape = [_extent(dim, real, symbols) for dim, real in zip(tensor.shape.dim, value.shape, strict=False)]
        if len(tensor.shape.dim) != value.ndim or tuple(shape) != value.shape:
            dims = [dim.dim_param or dim.dim_value for dim in tensor.shape.dim]
            return f"the model declares {declared.name!r} as {dims}, and it is {list(value.shape)}"
    return None


def _extent(dim: onnx.TensorShapeProto.Dimension, real: int, symbols: dict[str, int]) -> int:
    if dim.dim_param:
        return symbols.setdefault(dim.dim_param, real)
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else real
